"""A PLC triggers the daemon over OPC UA while its RTSP server is frozen, killed and restarted."""

import itertools
import json
from collections import Counter
from functools import partial

import cv2

from edge_runtime import Sensor
from edge_runtime.cameras.drawing import draw
from edge_runtime.inspection.results import ErrorCode, Verdict
from edge_runtime.plc.client import SimulatedPlc
from edge_runtime.station.control.opening import open_station
from tests.cameras.numbered import HEIGHT, WIDTH, exposed, rtsp_camera, until

DEADLINE_MS = 1500
SCENES = {
    part: cv2.resize(draw(part, 0), (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
    for part in ("bolt", "nut", "washer")
}


class Belt:
    """Brings another part before each trigger, so a stale frame names the wrong one."""

    def __init__(self):
        self._parts = itertools.cycle(SCENES)
        self._part = next(self._parts)
        self.verdicts = Counter()

    def scene(self, _):
        return exposed(SCENES[self._part])

    def trigger(self, plc):
        self._part = next(self._parts)
        result = plc.trigger()
        self.verdicts[result.verdict.word] += 1
        if result.verdict == Verdict.ERROR:
            assert result.tags["ErrorCode"] in (ErrorCode.CAMERA, ErrorCode.DEADLINE)
        else:
            assert result.tags["ClassName"] == self._part
        return result.verdict

    def runs(self, plc):
        for _ in SCENES:
            until(lambda: self.trigger(plc) != Verdict.ERROR)
        until(lambda: plc.status()["Ready"])

    def stands(self, plc, until_the_camera_says):
        def failed_and_said():
            assert self.trigger(plc) == Verdict.ERROR
            return until_the_camera_says()

        until(failed_and_said)
        status = plc.status()
        assert not status["Ready"] and status["ErrorCode"] == ErrorCode.CAMERA


def test_no_stale_result_no_pass_and_no_restart(make_box, parts, tmp_path):
    belt = Belt()
    with rtsp_camera(tmp_path, belt.scene) as server:
        box = make_box(camera={"source": server.url, "deadline_ms": DEADLINE_MS})
        # The stream is smaller and more compressed than the taught pictures.
        box.run("recipe", "set", "1", "--defects", "off", "--strictness", "0")
        with Sensor(config=box.settings) as sensor:
            sensor.learn(parts / "train")
            for part in SCENES:
                sensor.set_class(part, verdict="pass")
        box.start()

        def says(words):
            with open_station(box.settings) as station:
                return words in (station.health.status().camera.fault or "")

        with SimulatedPlc(box.endpoint) as plc:
            boot = plc.status()["BootId"]
            belt.runs(plc)
            for fail, symptom, mend in (
                (server.freeze, "127.0.0.1", server.thaw),  # Its backlog comes down the same link.
                (server.freeze, "stopped answering", server.thaw),
                (server.kill, "nothing listens there", server.start),
            ):
                fail()
                belt.stands(plc, partial(says, symptom))
                mend()
                belt.runs(plc)
            assert plc.status()["BootId"] == boot
        shown = json.dumps(box.json("status")) + box.run("doctor", expect=None).stdout
    assert belt.verdicts["pass"] >= 4 * len(SCENES)
    assert "s3cr3t" not in shown + box.log.read_text()
