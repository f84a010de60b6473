"""Examples count only through the region that they were taught through."""

import pytest

from edge_runtime.errors import NeedsEngineer
from edge_runtime.inspection.geometry import WHOLE
from edge_runtime.inspection.results import ErrorCode, Verdict
from edge_runtime.station.teaching.selection import Selection
from tests.stations import decide, records_of, teach

HALF = (0.0, 0.0, 0.5, 1.0)


@pytest.fixture
def box(station):
    for label, verdict in (("good", "pass"), ("dent", "fail")):
        teach(station, label)
        station.recipes.set_class(label, "ada", verdict=verdict)
    return station


def move(station, region, **options):
    station.recipes.change(1, "ada", region=region, confirmed=True, **options)


def test_nothing_passes_until_every_class_is_taught_through_the_new_region(box):
    move(box, HALF)
    assert box.health.status().stale == ["dent", "good"]
    teach(box, "good", start=20, crop=HALF)
    assert decide(box, "good", crop=HALF).error == ErrorCode.STALE_EXAMPLES
    [problem] = box.health.status().problems
    assert "nothing passes: dent." in problem

    teach(box, "dent", start=20, crop=HALF)
    assert box.health.status().problems == []
    assert {add.crop for adds in box.snapshots.live(1).classes[""].values() for add in adds} == {
        HALF
    }
    assert decide(box, "good", crop=HALF).label == "good"


def test_an_engineer_can_confirm_that_two_regions_show_the_same_view(box):
    move(box, HALF)
    before = box.health.status().checksum
    box.recipes.change(1, "ada", same_view=True)
    assert decide(box, "good", crop=HALF).verdict == Verdict.PASS
    assert box.health.status().checksum != before
    move(box, (0, 0, 0.3, 1))
    assert box.health.status().stale == ["dent", "good"]


@pytest.mark.parametrize("remedy", ["teach again", "undo"])
def test_a_peer_s_other_region_is_named_and_can_be_put_right(box, peer, remedy):
    peer.peers.receive(records_of(box), "a")
    teach(peer, "good", start=20, crop=HALF)
    box.peers.receive(records_of(peer), "b")
    assert box.health.status().stale == ["good"]
    assert decide(box, "good").verdict == Verdict.ERROR
    if remedy == "undo":
        box.undoing.undo(Selection(origin="b"), "ada")
    else:
        assert "good" not in box.teaching.sources(1)[0]
        assert teach(box, "good").learned == 12
    assert decide(box, "good").verdict == Verdict.PASS


def test_two_recipes_of_one_product_can_each_have_their_region(box):
    box.recipes.change(2, "ada", product="default", region=HALF, confirmed=True)
    for label in ("good", "dent"):
        teach(box, label, start=20, crop=HALF)
    assert [box.health.status(recipe=number).stale for number in (1, 2)] == [[], []]


def test_a_change_back_counts_and_asks_about_the_examples_that_it_makes_stale(box):
    move(box, HALF)
    teach(box, "good", 7, start=20, crop=HALF)
    assert box.recipes.stale_after(1, WHOLE) == 7
    with pytest.raises(NeedsEngineer, match="7 examples"):
        box.recipes.change(1, "ada", region=WHOLE)
    move(box, WHOLE)
    assert box.health.status().stale == ["good"]
