import threading

import cv2
import numpy as np
import pytest
from asyncua import ua

from edge_runtime.cameras.camera import Frame
from edge_runtime.cameras.drawing import draw
from edge_runtime.errors import StoreError
from edge_runtime.inspection.editing import PlaceChange
from edge_runtime.inspection.results import ErrorCode, Verdict
from edge_runtime.plc.tags import Command, CommandStatus
from edge_runtime.station.access.users import Role
from edge_runtime.station.production import recent
from edge_runtime.station.teaching.selection import Selection
from tests.boxes import until
from tests.plc.rig import call


def number(rig, label, class_id):
    rig.station.recipes.set_class(label, "tester", class_id=class_id)


def test_teach_takes_the_named_result_s_frame_and_undo_is_exact(rig):
    rig.learn("nut")
    number(rig, "gear", 4)
    before = rig.station.health.status().digest
    with rig.plc() as plc:
        rig.camera.show("gear")
        gear = plc.trigger().tags
        rig.camera.show("nut")
        plc.trigger()
        assert plc.teach(gear["Id"], 4) == CommandStatus.IN_EFFECT
        assert plc.status()["MemoryChecksum"] != gear["MemoryChecksum"]
        rig.camera.show("gear")
        assert plc.trigger().tags["ClassId"] == 4
        assert plc.teach(gear["Id"], 4) == CommandStatus.IN_EFFECT
        assert rig.classes() == {"nut": 12, "gear": 1}
        assert plc.undo(gear["Id"]) == CommandStatus.IN_EFFECT
        assert plc.undo(gear["Id"]) == CommandStatus.NOTHING_TO_UNDO
        assert plc.status()["MemoryChecksum"] == gear["MemoryChecksum"]
    assert rig.station.health.status().digest == before


def test_undoing_a_correction_restores_the_first_label(rig):
    number(rig, "good", 1)
    number(rig, "bad", 2)
    with rig.plc() as plc:
        result_id = plc.trigger().tags["Id"]
        plc.teach(result_id, 1)
        plc.teach(result_id, 2)
        assert rig.classes() == {"bad": 1}
        plc.undo(result_id)
        assert rig.classes() == {"good": 1}
        rig.station.undoing.undo(Selection(label="good"), "tester")
        assert plc.undo(result_id) == CommandStatus.NOTHING_TO_UNDO


def test_an_undo_that_needs_an_engineer_says_so_and_is_left_to_its_author(rig):
    rig.learn("nut", verdict="pass")
    rig.station.recipes.set_class("dent", "tester", class_id=2, verdict="fail")
    rig.station.users.put("ada", Role.OPERATOR, "correct horse", "tester")
    with rig.plc() as author, rig.plc(user="ada", password="correct horse") as other:
        result_id = author.trigger().tags["Id"]
        assert author.teach(result_id, 2) == CommandStatus.IN_EFFECT
        assert other.undo(result_id) == CommandStatus.NEEDS_ENGINEER
        assert rig.classes() == {"nut": 11, "dent": 1}
        assert author.undo(result_id) == CommandStatus.IN_EFFECT
    assert rig.classes() == {"nut": 12}


def test_refusals_teach_nothing(rig, monkeypatch):
    monkeypatch.setattr(recent, "TEACHABLE", 2)
    for label, class_id in [("good", 1), ("dent", 2), ("scratch", 2)]:
        number(rig, label, class_id)
    with rig.plc() as plc:
        expired, usable = plc.trigger().tags["Id"], plc.trigger().tags["Id"]
        rig.camera.fault = "unplugged"
        frameless = plc.trigger().tags["Id"]
        assert plc.teach(expired, 1) == CommandStatus.EXPIRED
        assert plc.teach(frameless, 1) == CommandStatus.NO_FRAME
        assert plc.teach(usable, 2) == CommandStatus.SHARED_CLASS
        assert plc.teach(usable, 3) == plc.teach(usable, 0) == CommandStatus.UNKNOWN_CLASS
    assert rig.classes() == {}


def test_teaching_is_acknowledged_only_once_stored_and_never_delays_a_part(rig, monkeypatch):
    number(rig, "nut", 1)
    disk = threading.Event()

    def failing_commit(*_, **__):
        disk.wait()
        raise StoreError("the disk failed")

    with rig.plc() as plc:
        result_id = plc.trigger().tags["Id"]
        monkeypatch.setattr(rig.station.database, "commit", failing_commit)
        plc.write(Command=1, CommandResultId=result_id, CommandClassId=1, CommandId=1)
        assert plc.trigger().verdict == Verdict.UNKNOWN
        assert plc.status()["CommandStatus"] == CommandStatus.RUNNING
        disk.set()
        until(lambda: plc.status()["CommandStatus"] == CommandStatus.NOT_STORED)


def test_under_a_pin_teaching_is_stored_but_not_in_effect(rig):
    number(rig, "nut", 1)
    rig.station.checkpoints.pin(None, "tester")
    with rig.plc() as plc:
        tags = plc.trigger().tags
        assert plc.teach(tags["Id"], 1) == CommandStatus.PINNED
        assert plc.status()["MemoryChecksum"] == tags["MemoryChecksum"]
    assert rig.classes() == {"nut": 1}


def test_methods_classify_and_teach_and_leave_the_result_tags_alone(rig):
    rig.learn("nut", class_id=7, verdict="pass")
    with rig.plc() as plc, rig.client() as scada:
        held = plc.trigger().tags
        verdict, class_id, name, score, error, result_id = call(*scada, "Classify")
        assert (verdict, class_id, name, score, error) == (1, 7, "nut", held["Score"], 0)
        assert call(*scada, "Teach", result_id, " Écrou ") == CommandStatus.IN_EFFECT
        assert rig.classes() == {"nut": 11, "Écrou": 1}
        assert call(*scada, "Teach", result_id, "") == CommandStatus.UNKNOWN_CLASS
        assert call(*scada, "Undo", result_id) == CommandStatus.IN_EFFECT
        assert (rig.classes(), plc.read("Result")) == ({"nut": 12}, held)


def test_a_supplied_image_is_cropped_as_a_frame_is(rig):
    region = (0.1, 0.1, 0.8, 0.8)
    rig.station.recipes.change(1, "tester", region=region)
    rig.learn("nut", crop=region, verdict="pass")
    image = cv2.imencode(".bmp", draw("nut", 0))[1].tobytes()
    with rig.plc() as plc, rig.client() as scada:
        verdict, _, name, score, _ = call(*scada, "ClassifyImage", image, 0)
        assert (verdict, name) == (Verdict.PASS, "nut")
        assert np.isclose(score, plc.trigger().tags["Score"], atol=1e-4)
        assert call(*scada, "ClassifyImage", b"junk", 1)[::4] == [4, ErrorCode.IMAGE]
        assert call(*scada, "ClassifyImage", image, 9)[::4] == [4, ErrorCode.UNKNOWN_RECIPE]


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ((1,), "BadArgumentsMissing"),
        ((1, "a", 2), "BadTooManyArguments"),
        ((-1, "a"), "BadInvalidArgument"),
        ((1, ["a"]), "BadInvalidArgument"),
    ],
)
def test_wrong_arguments_are_refused(rig, arguments, error):
    with rig.client() as scada, pytest.raises(ua.UaStatusCodeError, match=error):
        call(*scada, "Teach", *arguments)


def test_each_place_has_its_bit_and_class_and_is_taught_alone(rig):
    def show(left, right, seed=0):
        rig.camera.frame = Frame(np.hstack([draw(left, seed), draw(right, seed)]))
        return plc.trigger().tags

    def taught(place):
        return {row.label: row.examples for row in rig.station.recipes.classes(place=place)}

    halves = {"left": (0, 0, 0.5, 1), "right": (0.5, 0, 0.5, 1)}
    rig.station.recipes.set_places([PlaceChange(*one) for one in halves.items()], "tester")
    rig.station.recipes.set_class("nut", "tester", class_id=1, verdict="pass")
    rig.station.recipes.set_class("gear", "tester", class_id=2, verdict="fail")
    with rig.plc() as plc, rig.client() as scada:
        ids = [show("nut", "nut", seed)["Id"] for seed in range(12)]
        rig.station.teach_results(ids, "nut", "tester")
        good, bad = show("nut", "nut"), show("nut", "gear")
        assert (good["Verdict"], good["FailedPlaces"], bad["FailedPlaces"]) == (1, 0, 0b10)
        for result, place in ((bad, 3), (good, 0)):
            asked = {"CommandResultId": result["Id"], "CommandClassId": 2, "CommandPlace": place}
            assert plc.command(Command.TEACH, **asked) == CommandStatus.UNKNOWN_PLACE
        asked = {"CommandResultId": bad["Id"], "CommandClassId": 2, "CommandPlace": 2}
        assert plc.command(Command.TEACH, **asked) == CommandStatus.IN_EFFECT
        assert (taught("left")["gear"], taught("right")["gear"]) == (0, 1)
        result_id = show("nut", "gear")["Id"]
        assert list(plc.read("Places").values())[:4] == [result_id, 1, 2, 0]

        *outputs, classes, result_id = call(*scada, "Inspect", "S-1")
        assert (outputs[0], outputs[-1], classes) == (Verdict.FAIL, 0b10, [1, 2])
        assert rig.station.line.part(result_id).result.serial == "S-1"
        image = cv2.imencode(".png", rig.camera.frame.image)[1].tobytes()
        assert call(*scada, "InspectImage", image, 0)[-2:] == [0b10, [1, 2]]
        assert call(*scada, "Inspect", "S\n1")[4] == ErrorCode.BAD_SERIAL
        assert call(*scada, "TeachPlace", result_id, "spare", "LEFT") == CommandStatus.IN_EFFECT
        assert ("spare" in taught("left"), "spare" in taught("right")) == (True, False)
        assert call(*scada, "ResetCounters") == CommandStatus.IN_EFFECT
        assert plc.read("Counters")["Parts"] == 0
