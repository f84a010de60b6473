"""A short run of `tools/soak/triggers.py`, and proof that its checks can fail."""

import pytest

from edge_runtime.inspection.results import Verdict
from tests.plc.soak import BELT, CLASSES, FAULTS, Checker, Soak, Usage, failures, order

BOOT = 77


def test_a_busy_line_s_memory_stays_flat(tmp_path):
    """Without detail, whose caches take a longer run to fill."""
    soak = Soak(tmp_path, teach_every_s=0.2, defects=False)
    checker = soak.run(triggers=1000, seconds=5, reconnects=40)
    assert failures(checker, soak.usage, most_mb=20) == []


def test_a_busy_line_gets_every_result_right(tmp_path):
    soak = Soak(tmp_path, teach_every_s=0.2)
    checker = soak.run(triggers=400, seconds=5, reconnects=40)
    assert checker.complaints == []
    counts = checker.counts
    assert counts["reconnects"] == 40 and counts["unknown"] < counts["triggers"] / 2
    assert all(counts[one] for one in ("HMI's commands", "peer's changes", "onlooker's reads"))
    assert counts["heat maps shown"] and counts["pictures kept"]


def right(number):
    name, (part_id, recipe) = BELT[number % len(BELT)], order(number)
    return {
        "Id": 50 + number, "PartId": part_id, "Recipe": recipe, "BootId": BOOT, "ErrorCode": 0,
        "MemoryChecksum": 9, "ClassName": name, "ClassId": CLASSES[name][0],
        "Verdict": CLASSES[name][1], "Score": 0.5,
    }  # fmt: skip


@pytest.mark.parametrize(
    ("wrong", "read", "faults"),
    [
        ({}, {}, []),
        ({"Id": 52}, {"Id": 52}, ["duplicate"]),
        ({}, {"Verdict": Verdict.PASS}, ["torn"]),
        ({"ErrorCode": 2}, {"ErrorCode": 2}, ["error"]),
        *(
            (wrong, wrong, ["mismatched"])
            for wrong in ({"PartId": 1}, {"Score": 0.6}, {"Verdict": 1}, right(0) | {"Id": 51})
        ),
    ],
)
def test_the_checker_names_what_is_wrong(wrong, read, faults):
    checker = Checker(
        [{"label": name, "score": 0.5, "verdict": CLASSES[name][1].word} for name in BELT], BOOT
    )
    checker.answered(right(0))
    checker.read_by_onlooker(right(1) | read)
    checker.answered(right(1) | wrong)
    assert [fault for fault in FAULTS if checker.counts[fault]] == faults


def test_a_leak_fails_the_run():
    usage = [Usage(n, n, n, n, heap_mb=100 + 2 * n, files=20 + n, threads=9) for n in range(20)]
    assert failures(Checker([], BOOT), usage, 10) == ["heap_mb grew by 20.0", "files grew by 10.0"]
