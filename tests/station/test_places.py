import json

import pytest
from msgspec.structs import replace

from edge_runtime.errors import NeedsEngineer, UsageError
from edge_runtime.inspection.editing import PlaceChange
from edge_runtime.inspection.geometry import Mask
from edge_runtime.inspection.locating.reference import locator_from
from edge_runtime.inspection.results import Reason, Verdict
from edge_runtime.inspection.samples import Observation
from edge_runtime.station.teaching import corrections
from tests.inspection.scenes import bracket, scene
from tests.stations import opened, sample

LEFT, RIGHT = (0, 0, 0.4, 0.4), (0.5, 0, 0.4, 0.4)


def place(station, name, confirmed=False, **fields):
    change = PlaceChange(name, **fields)
    return station.recipes.set_places([change], "tester", number=1, confirmed=confirmed).recipe


def part(station, *looks, number=0):
    """One sample for each place."""
    places = station.recipes.choose(number=1).all_places
    return tuple(
        replace(
            sample(look, f"{one.name}{number}"),
            crop=one.view[0],
            outline=one.view[1],
            place=one.taught_as,
        )
        for look, one in zip(looks, places, strict=True)
    )


def teach(station, label, *looks, only=None):
    labels = corrections.labels_by_place(station.recipes.choose(number=1), label, only)
    for number in range(12):
        examples = corrections.examples_of(part(station, *looks, number=number), labels)
        station.teaching.teach("default", examples, "tester", settle=number == 11)


def inspect(station, *looks):
    return station.inspecting.decide(1, [Observation(part(station, *looks))])[0]


def verdicts(station, *looks):
    return [one.verdict.word for one in inspect(station, *looks).places]


def checksum(station, number=1):
    return station.health.status(recipe=number).checksum


@pytest.fixture
def bottle(station):
    place(station, "cap", region=LEFT)
    place(station, "label", region=RIGHT, masks=(Mask((0.5, 0, 0.1, 0.1)),))
    teach(station, "good", "cap", "label")
    station.recipes.set_class("good", "tester", verdict="pass")
    return station


@pytest.fixture
def tray(station):
    place(station, "a", region=LEFT, expect="red")
    place(station, "b", region=RIGHT, like="A", expect="blue")
    teach(station, "good", "red", "blue")
    return station


def test_each_place_has_its_own_classes_and_the_worst_decides(bottle):
    assert inspect(bottle, "cap", "label").verdict is Verdict.PASS
    assert "pass" not in verdicts(bottle, "label", "cap")
    teach(bottle, "torn", "cap", "torn", only="label")
    bottle.recipes.set_class("torn", "tester", place="label", verdict="fail")
    assert verdicts(bottle, "cap", "torn") == ["pass", "fail"]
    assert inspect(bottle, "cap", "torn").label == "torn"
    assert [row.label for row in bottle.recipes.classes(place="cap")] == ["good"]


def test_limits_widen_with_the_number_of_places(bottle):
    of_two = inspect(bottle, "label", "label").places[0].deviation
    bottle.recipes.delete_place(1, "label", "tester", confirmed=True)
    assert inspect(bottle, "label").deviation / of_two == pytest.approx(1.057, abs=0.005)


def test_a_verdict_with_no_place_holds_in_every_place(bottle):
    bottle.recipes.set_class("good", "tester", place="cap", verdict="none")
    assert verdicts(bottle, "cap", "label") == ["recognised", "pass"]
    assert bottle.recipes.classes()[0].verdict == "varies"
    bottle.recipes.set_class("good", "tester", place="cap", verdict="pass")
    bottle.recipes.set_class("good", "tester", verdict="fail")
    assert verdicts(bottle, "cap", "label") == ["fail", "fail"]


def test_a_correction_teaches_only_the_place_that_was_wrong(bottle):
    def corrected(label, *looks):
        recipe, result = bottle.recipes.choose(number=1), inspect(bottle, *looks)
        return corrections.labels_for(recipe, result, part(bottle, *looks), label, None)

    assert corrected("torn", "cap", "torn") == {1: "torn"}
    assert corrected("good", "new cap", "label") == {0: "good"}
    with pytest.raises(UsageError, match="which place"):
        corrected("torn", "cap", "label")


def test_a_place_outside_the_frame_neither_passes_nor_is_taught(bottle):
    cap, label = part(bottle, "cap", "label")
    [result] = bottle.inspecting.decide(1, [Observation((cap, replace(label, outside=True)))])
    assert (result.verdict, result.reason) == (Verdict.UNKNOWN, Reason.OUTSIDE)
    with pytest.raises(UsageError, match="not wholly in the frame"):
        bottle.teaching.teach("default", [("good", replace(label, outside=True))], "tester")


def test_a_new_mask_needs_teaching_again_and_a_deleted_place_a_yes(bottle):
    with pytest.raises(NeedsEngineer, match="12 examples"):
        place(bottle, "label", masks=())
    place(bottle, "label", masks=(), confirmed=True)
    assert bottle.health.status().stale == ["good at label"]
    with pytest.raises(NeedsEngineer, match="Nothing will inspect cap"):
        bottle.recipes.delete_place(1, "CAP", "tester")


def test_like_places_share_classes_and_each_expects_its_own(tray):
    assert verdicts(tray, "red", "blue") == ["pass", "pass"]
    assert [one.reason for one in inspect(tray, "blue", "red").places] == [Reason.WRONG_CLASS] * 2
    tray.recipes.set_class("blue", "tester", verdict="pass")
    assert verdicts(tray, "blue", "blue") == ["fail", "pass"]
    tray.classes.rename("default", "blue", "navy", "tester")
    assert verdicts(tray, "red", "blue") == ["pass", "pass"]


def test_every_deciding_fact_is_in_the_checksum(tray):
    seen = [checksum(tray)]
    for fields in (
        {"expect": "red"},
        {"turn": 90},
        {"region": (0.6, 0, 0.4, 0.4)},
        {"strictness": 9},
    ):
        place(tray, "b", **fields)
        seen.append(checksum(tray))
    picture = scene((bracket, 0.5, 0.5, 0))
    for fields in (
        {"locator": locator_from(picture)},
        {"degrees": 10},
        {"locator": locator_from(picture, (0.3, 0.3, 0.3, 0.4))},
    ):
        tray.recipes.change(1, "tester", same_view=True, **fields)
        seen.append(checksum(tray))
    assert len(set(seen)) == len(seen)


@pytest.mark.parametrize(
    ("name", "fields", "cause"),
    [
        ("c", {}, "needs a region"),
        ("c", {"region": LEFT, "like": "z"}, "no place 'z'"),
        ("c", {"region": (0, 0, 0.1, 0.4), "like": "a"}, "has its size"),
        ("a", {"like": "b"}, "must stay a place"),
        ("b", {"round": True}, "set them there"),
        ("a", {"masks": (Mask(LEFT),)}, "cover the whole region"),
        ("a", {"turn": float("nan")}, "a turn is from"),
        ("", {"region": LEFT}, "has named places"),
    ],
)
def test_a_wrong_place_is_refused(station, name, fields, cause):
    place(station, "a", region=LEFT)
    before = place(station, "b", region=RIGHT, like="a")
    with pytest.raises(UsageError, match=cause):
        place(station, name, **fields)
    assert station.recipes.choose(number=1) == before


def test_a_recipe_has_at_most_32_places(station):
    changes = [PlaceChange(f"p{number}", LEFT) for number in range(32)]
    station.recipes.set_places(changes, "tester")
    with pytest.raises(UsageError, match="at most 32"):
        place(station, "more", region=LEFT)


def test_an_import_gives_the_same_checksum_whatever_was_there(bottle, tmp_path):
    bottle.recipes.change(
        1, "tester", locator=locator_from(scene((bracket, 0.5, 0.5, 0))), same_view=True
    )
    learner = replace(bottle.settings.learner, strictness=70)
    with opened(tmp_path / "b", learner=learner) as other:
        place(other, "cap", region=RIGHT)
        teach(other, "old", "old")
        bare = other.transfers.import_(bottle.transfers.export(1), "tester")
        assert "examples differ" in bare.difference
        file = bottle.transfers.export(1, examples=True)
        plan = other.transfers.import_(file, "tester")
        assert {"Adds place label.", "Undoes 12 examples: 12 of old."} <= set(plan.changes)
        assert not plan.done and checksum(other) != plan.checksum
        assert other.transfers.import_(file, "tester", confirmed=True).difference is None
        assert other.transfers.import_(file, "tester").changes == []
    with opened(tmp_path / "b", learner=learner) as other:
        assert checksum(other) == checksum(bottle) == plan.checksum
        assert verdicts(other, "cap", "label") == ["pass", "pass"]


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        (["format"], "edge-runtime recipe 2", "later release"),
        (["space"], "other:00", "another|model"),
        (["recipe", "places", 0, "blur"], 3, "blur, which this release does not know"),
        (["recipe", "places", 0, "region"], [0, 0, 2, 2], "does not fit"),
        (["recipe", "places", 0, "name"], "LABEL", "same name"),
        (["recipe", "rules", "good", "label"], "bad", "wrong key"),
        (["examples", 0, "embedding"], "AAAA", "record"),
        (["examples", 0, "place"], "lid", "no place"),
    ],
)
def test_a_wrong_file_changes_nothing(bottle, peer, path, value, cause):
    inner = file = json.loads(bottle.transfers.export(1, examples=True))
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = value
    commit = peer.database.revision.commit
    with pytest.raises(UsageError, match=cause):
        peer.transfers.import_(json.dumps(file).encode(), "tester", confirmed=True)
    assert peer.database.revision.commit == commit
