"""Renaming and deleting a class."""

import pytest
from msgspec.structs import replace

from edge_runtime.errors import UsageError
from edge_runtime.inspection.results import Verdict
from edge_runtime.station.teaching.selection import Selection
from tests.stations import decide, examples, opened, records_of, teach


def set_up(station):
    station.recipes.set_class("good", "ada", verdict="pass")
    station.recipes.set_class("dent", "ada", class_id=2, verdict="fail")


@pytest.fixture
def box(station, peer):
    teach(station, "good")
    teach(station, "dent")
    peer.peers.receive(records_of(station), "a")
    set_up(station)
    set_up(peer)
    return station


def answers(station):
    return [(one.verdict, one.class_id) for one in (decide(station, k) for k in ("good", "dent"))]


@pytest.mark.parametrize(("old", "new"), [("good", "OK"), ("dent", "Delle"), ("good", "GOOD")])
def test_a_rename_keeps_number_verdict_batches_and_teachers_on_every_box(box, peer, old, new):
    before, taught = answers(box), examples(box, old)
    assert box.classes.rename("default", old, new, "bob").examples == 12
    peer.peers.receive(records_of(box), "a")
    for station in (box, peer):
        assert examples(station, new) == [replace(add, label=new) for add in taught]
        assert (answers(station), decide(station, old).label) == (before, new)
        assert station.health.status().problems == []
    assert peer.health.status().checksum == box.health.status().checksum


def test_after_a_rename_the_old_name_is_free_and_all_survives_compaction(tmp_path):
    with opened(tmp_path) as station:
        batch = teach(station, "good").batch
        station.recipes.set_class("good", "ada", verdict="pass")
        station.classes.rename("default", "good", "OK", "ada")
        teach(station, "good", look="gear")
        station.database.compact()
    with opened(tmp_path) as station:
        assert station.health.status().classes == {"good": 12, "OK": 12}
        assert [decide(station, look).verdict for look in ("good", "gear")] == [
            Verdict.PASS,
            Verdict.RECOGNISED,
        ]
        assert station.undoing.undo(Selection(batch=batch), "ada").undone == 12
        assert station.health.status().classes == {"good": 12}


def test_a_rollback_takes_a_rename_back_on_every_box(box, peer):
    saved, before = box.checkpoints.save("ada"), answers(box)
    box.classes.rename("default", "dent", "Delle", "ada")
    peer.peers.receive(records_of(box), "a")
    box.checkpoints.rollback(str(saved.id), "default", "ada")
    peer.peers.receive(records_of(box), "a")
    for station in (box, peer):
        assert station.health.status().classes == {"dent": 12, "good": 12}
        assert answers(station) == before


@pytest.mark.parametrize(
    ("old", "new", "cause"), [("dent", "GOOD", "already"), ("x", "y", "no class")]
)
def test_a_rename_that_would_join_classes_or_names_none_is_refused(box, old, new, cause):
    with pytest.raises(UsageError, match=cause):
        box.classes.rename("default", old, new, "ada")


def test_a_deleted_class_leaves_no_rule_and_no_earlier_label(box):
    teach(box, "odd")
    box.teaching.relabel(Selection(label="odd"), "dent", "ada")
    assert box.classes.delete("default", "DENT", "ada").examples == 24
    assert [row.label for row in box.recipes.classes()] == ["good"]
    assert box.health.status().problems == []


def test_a_passing_class_with_no_examples_is_a_problem(box):
    box.teaching.relabel(Selection(label="good"), "OK", "ada")
    [problem] = box.health.status().problems
    assert "set to pass, but have no examples: good." in problem


def test_a_failing_class_that_is_relabelled_to_a_new_name_still_fails(box):
    batch = box.teaching.relabel(Selection(label="dent"), "Delle", "ada").batch
    assert (decide(box, "dent").label, decide(box, "dent").verdict) == ("Delle", Verdict.FAIL)
    box.undoing.undo(Selection(batch=batch), "ada")
    assert answers(box)[1] == (Verdict.FAIL, 2)


def test_a_relabel_gives_no_verdict_to_a_class_that_exists_or_gets_only_some(box):
    one = Selection(ids=(examples(box, "dent")[0].id.hex(),))
    box.teaching.relabel(one, "odd", "ada")
    box.teaching.relabel(Selection(label="dent"), "odd", "ada")
    assert decide(box, "dent").verdict == Verdict.RECOGNISED
