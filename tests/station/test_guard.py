"""No failing example comes to pass without an engineer, on this box or by a peer."""

import pytest

from edge_runtime.errors import NeedsEngineer
from edge_runtime.inspection.results import Verdict
from edge_runtime.station.teaching.selection import Selection
from tests.stations import decide, examples, records_of, sample, teach


@pytest.fixture
def box(station, peer):
    teach(station, "good", 40)
    teach(station, "dent")
    for label, verdict in (("good", "pass"), ("dent", "fail")):
        station.recipes.set_class(label, "ada", verdict=verdict)
    peer.peers.receive(records_of(station), "a")
    return station


def all_but_one(station):
    return Selection(ids=tuple(add.id.hex() for add in examples(station, "dent")[1:]))


def sync(source, target):
    target.peers.receive(records_of(source), "peer")


def test_a_peer_s_relabel_into_a_passing_class_is_held_and_the_rest_is_not(box, peer):
    peer.teaching.relabel(all_but_one(peer), "good", "bob")
    teach(peer, "crack")
    sync(peer, box)
    status = box.health.status()
    assert status.classes == {"crack": 12, "dent": 12, "good": 40}
    assert status.waiting_for_review == 11
    assert "would let failing examples pass" in status.problems[0]
    assert decide(box, "dent").verdict == Verdict.FAIL

    held = box.peers.held()
    assert held.effects[0].failing_now_pass
    box.peers.reject("ada", held)
    sync(box, peer)
    assert peer.health.status().digest == box.health.status().digest
    assert box.health.status().problems == []


def test_a_held_change_that_its_teacher_takes_back_waits_no_more(box, peer):
    batch = peer.teaching.relabel(all_but_one(peer), "good", "bob").batch
    sync(peer, box)
    peer.undoing.undo(Selection(batch=batch), "bob")
    sync(peer, box)
    assert box.health.status().waiting_for_review == 0


def test_a_detour_through_a_third_class_or_a_rename_is_held_too(box, peer):
    peer.teaching.relabel(all_but_one(peer), "other", "bob")
    sync(peer, box)
    peer.teaching.relabel(Selection(label="other"), "good", "bob")
    sync(peer, box)
    assert box.health.status().classes["good"] == 40

    box.recipes.set_class("fine", "ada", verdict="pass")
    peer.classes.rename("default", "dent", "fine", "bob")
    sync(peer, box)
    assert "fine" not in box.health.status().classes


def test_removing_a_correction_is_held_where_the_part_would_pass(box, peer):
    taught = box.teaching.teach("default", [("dent", sample("good", 0))], "ada")
    assert decide(box, "good").verdict == Verdict.FAIL
    sync(box, peer)
    peer.undoing.undo(Selection(batch=taught.batch), "bob")
    sync(peer, box)
    assert decide(box, "good").verdict == Verdict.FAIL
    box.peers.accept("ada")
    assert decide(box, "good").verdict == Verdict.PASS


def test_removing_failing_examples_that_would_still_not_pass_is_not_held(box, peer):
    peer.undoing.undo(all_but_one(peer), "bob")
    sync(peer, box)
    assert box.health.status().classes["dent"] == 1


def test_on_the_box_it_needs_a_confirmation_of_the_effect(box):
    with pytest.raises(NeedsEngineer, match=r"11 failing examples would pass.*11 of dent"):
        box.teaching.relabel(all_but_one(box), "good", "bob")
    with pytest.raises(NeedsEngineer, match="12 failing examples"):
        teach(box, "good", look="dent")
    assert box.teaching.relabel(all_but_one(box), "good", "ada", confirmed=True).learned == 11


def test_only_its_teacher_may_undo_a_correction_unconfirmed(box):
    taught = box.teaching.teach("default", [("dent", sample("good", 0))], "ada")
    correction = Selection(batch=taught.batch)
    plan = box.undoing.effect(correction)
    assert [(one.label, one.count) for one in plan.returning + plan.would_pass] == [
        ("good", 1),
        ("dent", 1),
    ]
    with pytest.raises(NeedsEngineer):
        box.undoing.undo(correction, "bob")
    assert box.undoing.undo(correction, "ada").undone == 1


def test_a_correction_is_guarded_after_a_detour_through_a_class_with_no_verdict(box):
    unseen = sample("good", 99)
    box.teaching.teach("default", [("dent", unseen)], "ada")
    box.teaching.teach("default", [("other", unseen)], "bob")
    [other] = examples(box, "other")
    both = box.database.timeline.live.rivals(other.scope, other.source)
    with pytest.raises(NeedsEngineer, match="1 of dent"):
        box.undoing.undo(Selection(ids=tuple(add.id.hex() for add in both)), "bob")
