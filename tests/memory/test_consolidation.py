import pytest
from msgspec.structs import replace

from edge_runtime.memory.blob import Blob
from edge_runtime.memory.consolidation import redundant
from edge_runtime.memory.learners import make_learner
from edge_runtime.memory.records import DETAIL_VERSION
from tests.memory.made_up import DEFAULT, SPACE, Parts, adds, classes_of, share, undo


def consolidated(records, keep):
    return classes_of([*records, undo(redundant(classes_of(records), keep, DEFAULT, SPACE))])


@pytest.mark.parametrize("keep", [1, 2, 5, 32])
def test_leaves_as_many_as_asked_and_nothing_more_to_do(keep):
    parts, sizes = Parts(0), {"a": 600, "b": 33, "c": 32, "d": 1}
    left = consolidated(adds({c: parts.images(parts.kind(), n) for c, n in sizes.items()}), keep)
    assert {c: len(left[c]) for c in sizes} == {c: min(n, keep) for c, n in sizes.items()}
    assert redundant(left, keep, DEFAULT, SPACE) == []


@pytest.mark.parametrize("seed", range(3))
def test_keeps_a_rare_look_and_the_corrections(seed):
    parts = Parts(seed)
    good, turned, bad = (parts.kind() for _ in range(3))
    taught = {"good": parts.images(good, 300) + parts.images(turned, 6)}
    taught["bad"] = parts.images(bad, 900)
    corrections = parts.images(good, 2) + parts.images(parts.kind(), 1)
    left = consolidated(adds(taught) + adds({"bad": corrections}, clock=1), 32)
    classifier = make_learner(DEFAULT, SPACE).fit(left, 50)
    assert share(classifier, corrections, "bad") == 1
    for kind, label in ((good, "good"), (turned, "good"), (bad, "bad")):
        assert share(classifier, parts.images(kind, 40), label) >= 0.9


def test_of_too_many_corrections_the_latest_stay():
    parts = Parts(0)
    records = adds({"good": parts.images(parts.kind(), 200)})
    oddities = [parts.images(parts.kind(), 1)[0] for _ in range(12)]
    for clock, image in enumerate(oddities, 1):
        records += adds({"good": [image]}, clock)
    assert {add.embedding for add in consolidated(records, 16)["good"]} >= set(oddities[-4:])


@pytest.mark.parametrize("detailed", [10, 40])
def test_examples_with_detail_stay_before_the_others(detailed):
    parts = Parts(0)
    records = adds({"good": parts.images(parts.kind(), 200)})
    records[:detailed] = [
        replace(add, detail=Blob(bytes([0, DETAIL_VERSION]))) for add in records[:detailed]
    ]
    left = consolidated(records, 32)["good"]
    assert (len(left), sum(bool(add.detail) for add in left)) == (32, min(detailed, 32))
