"""A line at full speed on real daemons, with everything else going on around it.

The camera replays a known sequence, so each result has one right answer. Recipe 1's product is
taught all the while, from an HMI and from a peer. Recipe 2's is not, and has two places. It must
give the very scores that `classify` gave beforehand. Both recipes check for defects.
"""

import asyncio
import itertools
import json
import math
import threading
import time
import urllib.error
import urllib.request
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import NamedTuple

import cv2
import psutil

from edge_runtime.api import Sensor
from edge_runtime.cameras.drawing import draw
from edge_runtime.inspection.results import Verdict
from edge_runtime.plc.client import SimulatedPlc
from edge_runtime.plc.tags import FOLDERS, CommandStatus
from edge_runtime.station.access.identity import own_identity
from tests.boxes import Box, until
from tests.brokers import Mosquitto
from tests.needs import free_port
from tests.plc.peers import Libmodbus

CLASSES = {"nut": (1, Verdict.PASS), "bolt": (2, Verdict.FAIL), "washer": (3, Verdict.FAIL)}
BELT = [kind for _ in range(7) for kind in CLASSES]
TAUGHT, FIXED = 1, 2
PLACES = {"wide": (0.05, 0.05, 0.9, 0.9), "narrow": (0.15, 0.05, 0.7, 0.9)}
FAULTS = ("torn", "lost", "duplicate", "mismatched", "error")
_REMEMBERED = 2000
_SAMPLES = 20
_NO_RESULT = {tag.name: tag.zero for tag in FOLDERS["Result"]}


def order(number):
    """The `PartId` and recipe of the part that comes `number`th, from 0."""
    return 1000 + number, FIXED if number % 5 < 2 else TAUGHT


class Checker:
    """Checks each result. `reference` is `classify`'s answer to each frame under `FIXED`."""

    def __init__(self, reference, boot_id):
        self.counts, self.complaints = Counter(), []
        self.latest = None
        self._reference, self._boot_id = reference, boot_id
        self._by_id, self._onlooker_reads, self._first = {}, deque(), {}

    def answered(self, tags):
        number = self.counts["triggers"]
        self.counts["triggers"] += 1
        if self.latest and tags["Id"] != self.latest[0]["Id"] + 1:
            self.add_fault("duplicate", f"{tags} follows {self.latest[0]}")
        if tags["ErrorCode"]:
            self.add_fault("error", tags)
        elif not self._fits(tags, number):
            self.add_fault("mismatched", f"{tags} for part {number}, a {BELT[number % len(BELT)]}")
        self.counts["unknown"] += tags["Verdict"] == Verdict.UNKNOWN
        self.latest = tags, BELT[number % len(BELT)]
        self._by_id[tags["Id"]] = tags
        self._by_id.pop(tags["Id"] - _REMEMBERED, None)
        while self._onlooker_reads and self._onlooker_reads[0]["Id"] <= tags["Id"]:
            read = self._onlooker_reads.popleft()
            self.counts["onlooker's reads"] += 1
            if read != self._by_id.get(read["Id"], _NO_RESULT):
                self.add_fault("torn", read)

    def read_by_onlooker(self, tags):
        """What another client read at some moment: it must be one whole result, or none."""
        self._onlooker_reads.append(tags)

    def add_fault(self, fault, what, count=1):
        self.counts[fault] += count
        if len(self.complaints) < 20:
            self.complaints.append(f"{fault}: {what}")

    def _fits(self, tags, number):
        frame, name, score = number % len(BELT), tags["ClassName"], tags["Score"]
        verdict = Verdict(tags["Verdict"]).word
        if tags["Recipe"] == FIXED:
            known = self._reference[frame]
        else:
            if len(self._first) > _REMEMBERED:
                self._first.clear()
            answer = {"label": name, "verdict": verdict, "score": score}
            known = self._first.setdefault((tags["MemoryChecksum"], frame), answer)
        class_id, ruled = CLASSES.get(name, (0, None))
        return (
            (name, verdict) == (known["label"] or "", known["verdict"])
            and abs(score - known["score"]) < 1e-3
            and name in (BELT[frame], "")
            and (tags["PartId"], tags["Recipe"], tags["BootId"]) == (*order(number), self._boot_id)
            and tags["ClassId"] == class_id
            # With no name it is unknown, or has a defect.
            and tags["Verdict"] in ((ruled,) if name else (Verdict.UNKNOWN, Verdict.FAIL))
        )


class Usage(NamedTuple):
    seconds: float
    triggers: int
    reconnects: int
    changes: int
    heap_mb: float
    """The most after any part since the last row, since one reading swings by tens of megabytes
    with each fit. Without mapped files, whose pages the kernel may drop at any time."""
    files: int
    threads: int


def heap_mb(processes):
    return sum(held.rss - held.shared for held in (one.memory_info() for one in processes)) / 1e6


class SubscribingPlc(SimulatedPlc):
    def subscribe(self):
        subscription = self.link.run(self.link.client.create_subscription(50, self))
        nodes = [self.link.client.get_node(tag.node_id) for tag in FOLDERS["Result"]]
        self.link.run(subscription.subscribe_data_change(nodes))

    def datachange_notification(self, *_):
        pass

    def drop_connection(self):
        """The session and its subscription are left behind, for the box to clear away."""
        self.link.client.uaclient.protocol.transport.abort()
        self.link.run(asyncio.sleep(0.01))


class LibmodbusLink:
    """libmodbus, as `SimulatedPlc` wants a link."""

    def __init__(self, port, by_word):
        self._port, self._by_word = port, by_word

    def connect(self):
        self._peer = Libmodbus(self._port, self._by_word)

    def close(self):
        self._peer.close()

    def read(self, folder):
        return list(self._peer.read(folder).values())

    def write(self, values):
        control = {path.removeprefix("Control."): value for path, value in values.items()}
        return "" if self._peer.write(**control) else "a write"


class Soak(ExitStack):
    def __init__(self, folder, teach_every_s=1.0, modbus=False, defects=True):
        """With `modbus`, the PLC is libmodbus. The other clients use OPC UA either way."""
        super().__init__()
        self._folder, self._teach_every_s = folder, teach_every_s
        self._defects = "on" if defects else "off"
        self._stop = threading.Event()
        self._modbus_port = free_port() if modbus else None
        self.usage = []

    def run(self, triggers, seconds, reconnects, on_usage=lambda _: None):
        """Until both `triggers` and `seconds` are reached. Gives the checker."""
        with self:
            self._set_up()
            with ThreadPoolExecutor(4) as pool:
                clients = self._onlooker, self._hmi, self._peer, self._page
                self._clients = [pool.submit(client) for client in clients]
                try:
                    self._drive(triggers, seconds, reconnects, on_usage)
                finally:
                    self._stop.set()
            for client in self._clients:
                client.result()
            self._check_the_end()
        return self.checker

    def _set_up(self):
        folder = self._folder
        train = {f"train/{k}/{seed}.jpg": (k, seed) for k in CLASSES for seed in range(12)}
        belt = {f"belt/{at:02}.jpg": (kind, 100 + at) for at, kind in enumerate(BELT)}
        for name, part in (train | belt).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(folder / name), draw(*part))
        mqtt = self.enter_context(Mosquitto(folder / "broker")).table()
        self.box = box = self.enter_context(
            Box(
                folder / "line",
                camera={"source": f"replay:{folder / 'belt'}"},
                opcua={"anonymous_role": "teach"},
                trace={"log_mb": 2},
                keep_images=True,
                pictures={"one_pass_in": 10, "quota_mb": 5},
                mqtt=mqtt,
            )
        )
        self.peer = self.enter_context(Box(folder / "peer", mqtt=mqtt)).start()
        if self._modbus_port:
            box.configure(modbus={"listen": f"127.0.0.1:{self._modbus_port}"})
        box.start()
        box.run("recipe", "set", TAUGHT, "--defects", self._defects)
        box.run("recipe", "set", FIXED, "--product", "fixed", "--defects", self._defects)
        with Sensor(config=box.config, recipe=FIXED) as sensor:
            for name, region in PLACES.items():
                sensor.set_place(name, region=region)
        for recipe in (TAUGHT, FIXED):
            with Sensor(config=box.config, recipe=recipe) as sensor:
                sensor.learn(folder / "train")
                for name, (number, verdict) in CLASSES.items():
                    sensor.set_class(name, id=number, verdict=verdict.word)
        box.run("user", "add", "soak", "--role", "viewer", "--no-password")
        self._token = box.run("user", "token", "soak").stdout.strip()
        self._identity = own_identity(folder, "plc")
        box.run("plc", "trust", self._identity.path)
        with self._plc(0) as plc:
            reference = box.classify(folder / "belt", "--recipe", FIXED)
            self.checker = Checker(reference, plc.wait_until_ready()["BootId"])
            plc.trigger_id = 2**32 - 20  # So that the ids wrap.
            self._inspect(plc)

    def _drive(self, triggers, seconds, reconnects, on_usage):
        counts, started = self.checker.counts, time.monotonic()

        def progress():
            goals = (counts["triggers"], triggers), (time.monotonic() - started, seconds)
            return min(done / goal for done, goal in goals if goal)

        family, peak_mb = self._family(), 0
        for turn in range(reconnects + 1):
            with self._plc(turn) as plc:
                counts["reconnects"] = turn
                if turn % 5 == 0 and not self._modbus_port:
                    plc.subscribe()
                while True:
                    self._inspect(plc)
                    peak_mb = max(peak_mb, heap_mb(family))
                    done = min(progress(), (turn + 1) / (reconnects + 1))
                    if done * _SAMPLES >= len(self.usage) + 1:
                        self.usage.append(self._measure(time.monotonic() - started, peak_mb))
                        on_usage(self.usage[-1])
                        family, peak_mb = self._family(), 0
                    for client in self._clients:
                        if client.done():
                            client.result()
                    if progress() >= (turn + 1) / (reconnects + 1):
                        break
                if turn % 3 == 0 and not self._modbus_port:
                    plc.drop_connection()

    def _plc(self, turn):
        if self._modbus_port:
            return SimulatedPlc(LibmodbusLink(self._modbus_port, by_word=turn % 3 == 1))
        return SubscribingPlc(self.box.endpoint, identity=self._identity if turn % 2 else None)

    def _inspect(self, plc):
        """A trigger that gets no result raises, which ends the run."""
        part_id, recipe = order(self.checker.counts["triggers"])
        tags = plc.trigger(part_id, recipe).tags
        self.checker.answered(tags)
        if part_id % 4 == 0:  # As a PLC that writes every cycle.
            plc.write(TriggerId=tags["TriggerId"], PartId=part_id, Recipe=recipe)

    def _family(self):
        daemon = psutil.Process(self.box.process.pid)
        return [daemon, *daemon.children(recursive=True)]

    def _measure(self, seconds, peak_mb):
        daemon, counts = psutil.Process(self.box.process.pid), self.checker.counts
        return Usage(
            seconds,
            counts["triggers"],
            counts["reconnects"],
            counts["HMI's commands"] + counts["peer's changes"],
            peak_mb,
            daemon.num_fds(),
            daemon.num_threads(),
        )

    def _onlooker(self):
        with SimulatedPlc(self.box.endpoint) as onlooker:
            while not self._stop.wait(0.003):
                self.checker.read_by_onlooker(onlooker.read("Result"))

    def _hmi(self):
        """Teaches the latest part under its true class, and undoes that."""
        with SimulatedPlc(self.box.endpoint) as hmi:
            while not self._stop.wait(self._teach_every_s):
                while (latest := self.checker.latest)[0]["Recipe"] != TAUGHT:
                    if self._stop.wait(0.001):
                        return
                result_id, number = latest[0]["Id"], CLASSES[latest[1]][0]
                assert hmi.teach(result_id, number) == CommandStatus.IN_EFFECT
                self._stop.wait(self._teach_every_s)
                assert hmi.undo(result_id) == CommandStatus.IN_EFFECT
                self.checker.counts["HMI's commands"] += 2

    def _peer(self):
        """Teaches a class that is never on the belt, and keeps its last ten examples."""
        batches, seeds = deque(), itertools.count()
        with Sensor(config=self.peer.config) as sensor:
            while not self._stop.wait(2 * self._teach_every_s):
                batches.append(sensor.learn(draw("gear", next(seeds)), "gear", bgr=True).batch)
                self.checker.counts["peer's changes"] += 1
                if len(batches) > 10:
                    sensor.undo(batch=batches.popleft())
                    self.checker.counts["peer's changes"] += 1

    def _page(self):
        """The requests of the page's Run view, at its pace."""
        commit = None
        for turn in itertools.count():
            live = json.loads(self._get("live"))
            self._get("camera.jpg")
            if images := {part["image"] for part in live["parts"] if part["image"]}:
                self._get(f"thumbnails?images={','.join(images)}")
            if live["parts"]:
                with suppress(urllib.error.HTTPError):  # The line may have outrun the page.
                    self._get(f"part?result={live['parts'][0]['id']}&glance=true")
                    self.checker.counts["heat maps shown"] += 1
            if commit != (commit := live["commit"]):
                self._get("recipes")
            if turn % 20 == 0:
                self._get("status")
            if self._stop.wait(0.25):
                return

    def _get(self, path):
        url = f"http://{self.box.tables['web']['listen']}/api/{path}"
        request = urllib.request.Request(url, headers={"Authorization": f"Bearer {self._token}"})
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=60) as response:
            self.checker.counts["page's requests"] += 1
            return response.read()

    def _check_the_end(self):
        """The box's counters and log must agree with the PLC, and the peer with the box."""
        checker, box = self.checker, self.box
        with SimulatedPlc(box.endpoint) as plc:
            if missed := plc.status()["MissedTriggers"]:
                checker.add_fault("lost", f"{missed} triggers were refused", missed)
        [last] = box.json("trace", checker.latest[0]["PartId"])
        if last["id"] != checker.latest[0]["Id"]:
            checker.add_fault("duplicate", f"the trace ends with {last}")
        checker.counts["pictures kept"] = len(list((box.data / "pictures").rglob("*.jpg")))
        until(lambda: len({one.json("status")["digest"] for one in (box, self.peer)}) == 1, "sync")
        assert "Traceback" not in box.log.read_text(), box.log.read_text()


def growth(usage):
    """From the second quarter's highest figures to the last quarter's: caches fill in the first."""
    quarter = math.ceil(len(usage) / 4)
    early, late = usage[quarter : 2 * quarter], usage[-quarter:]
    return {
        name: max(getattr(one, name) for one in late) - max(getattr(one, name) for one in early)
        for name in ("heap_mb", "files", "threads")
    }


def failures(checker, usage, most_mb):
    most = {"heap_mb": most_mb, "files": 8, "threads": 8}
    grown = [f"{name} grew by {by:.1f}" for name, by in growth(usage).items() if by > most[name]]
    return checker.complaints + grown
