"""The demo's steps. Every figure that it reports is measured as it runs."""

import json
import random
import signal
import statistics
import time
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec

from edge_runtime.api import Sensor
from edge_runtime.demo.local_box import LocalBox, until
from edge_runtime.demo.material import Material, belt
from edge_runtime.errors import EdgeRuntimeError
from edge_runtime.fleet.key import new_key
from edge_runtime.fleet.local_broker import local_broker
from edge_runtime.inspection.results import Verdict
from edge_runtime.plc.client import Reading, SimulatedPlc
from edge_runtime.plc.tags import CommandStatus
from edge_runtime.settings.model import ModelSettings
from edge_runtime.station.access.users import Role

_NEW_CLASS_ID = 100


def _named(inspections: list[Reading], label: str) -> int:
    return sum(one.tags["ClassName"] == label for one in inspections)


def _unknown(inspections: list[Reading]) -> int:
    return sum(one.verdict == Verdict.UNKNOWN for one in inspections)


class Tour:
    def __init__(
        self,
        stack: ExitStack,
        folder: Path,
        material: Material,
        model: ModelSettings,
        say: Callable[[str], None],
    ) -> None:
        self._material = material
        self._say = say
        self._parts = [(kind.label, image) for kind in material.known for image in kind.shown]
        random.Random(0).shuffle(self._parts)
        self.figures: dict[str, Any] = {}
        shared: dict[str, Any] = {"model": msgspec.structs.asdict(model)}
        try:
            url = stack.enter_context(local_broker(folder / "broker"))
            (folder / "fleet.key").write_text(new_key())
            shared["mqtt"] = {"url": url, "fleet": "demo", "key_file": folder / "fleet.key"}
        except EdgeRuntimeError as error:
            say(f"One box only, since {error}.")
        new = material.new
        images = [*(image for _, image in self._parts), *new.taught, *new.shown]
        self.box = stack.enter_context(
            LocalBox(
                folder / "box-a",
                camera={"source": belt(folder / "belt-a", images)},
                opcua={"anonymous_role": "teach"},
                **shared,
            )
        )
        self._peer = None
        if "mqtt" in shared:
            camera = {"source": belt(folder / "belt-b", new.shown)}
            self._peer = stack.enter_context(LocalBox(folder / "box-b", camera=camera, **shared))

    def run(self) -> None:
        self.box.start()
        if self._peer:
            self._peer.start()
        with Sensor(config=self.box.config) as sensor:
            status = sensor.status()
            self.figures |= {key: status[key] for key in ("model", "accelerator")}
            self._say(f"\nBox A runs {status['model']}, int8, on {status['accelerator']}.")
            self._teach(sensor)
            with SimulatedPlc(self.box.endpoint) as plc:
                self._inspect(plc)
                self._meet_new_part(sensor, plc)
            if self._peer:
                self._ask_peer(sensor, self._peer)
        self._kill_and_restart()

    def _teach(self, sensor: Sensor) -> None:
        kinds = self._material.known
        self._say(f"\nTeach {', '.join(kind.label for kind in kinds)}.")
        started = time.perf_counter()
        learned = sum(sensor.learn(kind.taught, kind.label).learned for kind in kinds)
        self._say(f"  {learned} images learned in {time.perf_counter() - started:.1f} s.")
        for number, kind in enumerate(kinds, 1):
            sensor.set_class(kind.label, id=number, verdict="pass" if number == 1 else "fail")
        self._say(f"  The recipe passes {kinds[0].label}, and fails the others.")

    def _inspect(self, plc: SimulatedPlc) -> None:
        count = len(self._parts)
        self._say(f"\nA simulated PLC triggers {count} unseen parts over OPC UA.")
        plc.wait_until_ready()
        seen = [plc.trigger(part_id) for part_id in range(1, count + 1)]
        right = sum(
            one.tags["ClassName"] == label
            for one, (label, _) in zip(seen, self._parts, strict=True)
        )
        unknown, latencies = _unknown(seen), [one.latency_ms for one in seen]
        latency = statistics.median(latencies)
        self._say(
            f"  Accuracy {right / count:.1%}: {right} right, {unknown} unknown, "
            f"{count - right - unknown} misnamed or rejected as defects."
        )
        self._say(
            f"  Latency, trigger to result: median {latency:.1f} ms, worst {max(latencies):.1f} ms."
        )
        self.figures |= {"parts": count, "accuracy": right / count, "latency_ms": latency}

    def _meet_new_part(self, sensor: Sensor, plc: SimulatedPlc) -> None:
        new = self._material.new
        self._say(f"\nA new kind of part arrives: {new.label}.")
        first = [plc.trigger() for _ in new.taught]
        self._say(f"  {_unknown(first)} of {len(first)} come up unknown.")
        sensor.set_class(new.label, id=_NEW_CLASS_ID, verdict="fail")
        for one in first:
            if (answer := plc.teach(one.tags["Id"], _NEW_CLASS_ID)) != CommandStatus.IN_EFFECT:
                raise EdgeRuntimeError(f"teaching from the PLC was refused: {answer.name}")
        later = [plc.trigger() for _ in new.shown]
        recognised = _named(later, new.label)
        self._say(f"  The PLC teaches them. {recognised} of the next {len(later)} are recognised.")
        self.figures |= {
            "new_unknown": _unknown(first) / len(first),
            "new_recognised": recognised / len(later),
        }

    def _ask_peer(self, sensor: Sensor, peer: LocalBox) -> None:
        new = self._material.new
        self._say("\nBox B was taught nothing, but shares box A's memory over MQTT.")
        with Sensor(config=peer.config) as other, SimulatedPlc(peer.endpoint) as plc:
            digest = sensor.status()["digest"]
            until(lambda: other.status()["digest"] == digest, "box B to be in step")
            checksum = other.status()["checksum"]
            until(lambda: plc.status()["MemoryChecksum"] == checksum, "box B's classifier")
            recognised = _named([plc.trigger() for _ in new.shown], new.label)
        self._say(f"  It recognises {new.label} {recognised} times of {len(new.shown)}.")
        self.figures["peer_recognised"] = recognised / len(new.shown)
        peer.stop()  # So that the next step shows box A's own memory.

    def _kill_and_restart(self) -> None:
        self._say("\nBox A is killed with SIGKILL, and started again.")
        with SimulatedPlc(self.box.endpoint) as plc:
            before = plc.status()["MemoryChecksum"]
        self.box.stop(signal.SIGKILL)
        started = time.perf_counter()
        with SimulatedPlc(self.box.start().endpoint) as plc:
            after = plc.wait_until_ready()["MemoryChecksum"]
            self._say(f"  Ready after {time.perf_counter() - started:.1f} s.")
            if after != before:
                raise EdgeRuntimeError(f"the memory changed: checksum {before} became {after}")
            new = self._material.new
            for _ in (*self._parts, *new.taught):  # The belt has started again.
                plc.trigger()
            seen = [plc.trigger() for _ in new.shown]
        recognised = _named(seen, new.label)
        self._say(
            f"  It remembers: the same MemoryChecksum, {after}, and {new.label} is recognised "
            f"{recognised} times of {len(seen)}."
        )
        self.figures["remembered"] = recognised / len(seen)

    def serve(self, source: str | None) -> str:
        """Leaves box A inspecting `source`, or its belt, and returns a link that signs in."""
        self.box.stop()
        camera = {"trigger": "continuous", "interval_ms": 800} | (
            {"source": source} if source else {}
        )
        self.box.configure(camera=camera, opcua={"anonymous_role": "trigger"})
        self.box.start()
        if self._peer:
            self._peer.start()
        with Sensor(config=self.box.config) as sensor:
            sensor.station.users.put("demo", Role.ENGINEER, None, "demo")
            token = sensor.station.users.new_token("demo", "demo")
            address = f"{sensor.status()['web']['url'].rstrip('/')}/api/sign-in-link"
        request = urllib.request.Request(
            address, method="POST", headers={"Authorization": f"Bearer {token}"}
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return str(json.load(reply)["url"])
