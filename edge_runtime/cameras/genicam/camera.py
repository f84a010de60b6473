"""The daemon's side of a GenICam camera. Every frame is triggered: by the box, or by a sensor."""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable

from edge_runtime.cameras.camera import CONNECTING, Frame, FrameCount, SensorFrame
from edge_runtime.cameras.capture.link import (
    Armed,
    CaptureJob,
    Fault,
    Grab,
    Message,
    Select,
    Triggered,
)
from edge_runtime.cameras.process import CaptureProcess
from edge_runtime.errors import CameraError
from edge_runtime.settings.camera import CameraSettings
from edge_runtime.vision.pixels import Pixels

log = logging.getLogger(__name__)

_LINE_RUNS_S = 3.0
"""A preview takes no frame of its own this soon after a trigger, as it could delay the next."""
_CHANGEOVER = f"the recipe's features are being set; {CONNECTING}"


class GenicamCamera:
    simulated = False

    def __init__(self, settings: CameraSettings) -> None:
        self.on_frame: Callable[[SensorFrame], None] = lambda _: None
        self._settings = settings
        self._name = f"genicam:{settings.split_source()[1]}"
        self._fault: str | None = CONNECTING
        self._selected = self._armed = 1
        self._count = FrameCount(0, 0)
        self._newest: Frame | None = None
        self._triggered = -math.inf
        self._answer: tuple[Triggered, Pixels | None] | None = None
        self._changed = threading.Condition()
        self._turn = threading.Lock()
        self._process = CaptureProcess(
            CaptureJob(settings, 0), self._receive, greeting=lambda: Select(self._selected)
        )

    @property
    def fault(self) -> str | None:
        reason = self._fault or (None if self._is_armed_for(self._selected) else _CHANGEOVER)
        return reason and f"{self._name}: {reason}"

    @property
    def count(self) -> FrameCount:
        is_counting = self._settings.trigger == "hardware" and not self.fault
        return self._count if is_counting else FrameCount(0, 0)

    def select(self, recipe: int) -> None:
        self._selected = recipe
        self._process.send(Select(recipe))

    def grab(self, after: float, deadline: float) -> Frame:
        return self.grab_for(self._selected, after, deadline)

    def grab_for(self, recipe: int, after: float, deadline: float) -> Frame:
        if self._settings.trigger == "hardware":
            if (newest := self.preview()) and self._is_armed_for(recipe):
                return newest
            raise CameraError(
                self.fault or f"{self._name}: run a part of this recipe past it first"
            )
        self._triggered = time.monotonic()
        return self._fire(recipe, deadline)

    def preview(self) -> Frame | None:
        is_due = not self._newest or time.monotonic() > self._triggered + _LINE_RUNS_S
        if is_due and self._settings.trigger != "hardware" and not self.fault:
            with contextlib.suppress(CameraError):
                self._fire(self._selected, time.monotonic() + self._settings.deadline_ms / 1000)
        return None if self.fault else self._newest

    def close(self) -> None:
        self._process.close()

    def _is_armed_for(self, recipe: int) -> bool:
        return self._settings.features_for(recipe) == self._settings.features_for(self._armed)

    def _fire(self, recipe: int, deadline: float) -> Frame:
        with self._turn, self._changed:
            asked = time.monotonic()

            def answer() -> tuple[Triggered, Pixels | None] | None:
                return self._answer if self._answer and self._answer[0].wanted == asked else None

            if not self._fault:
                self._process.send(Grab(asked, recipe))
                self._changed.wait_for(lambda: self._fault or answer(), deadline - asked)
            reason = self._fault or "no frame came within deadline_ms"
            if found := answer():
                if found[1] is not None:
                    return Frame(found[1])
                reason = found[0].loss
        raise CameraError(f"{self._name}: {reason}")

    def _receive(self, message: Message, pixels: Pixels | None) -> None:
        with self._changed:
            if isinstance(message, Fault):
                self._fault, self._newest = message.reason, None
            elif isinstance(message, Armed):
                if message.cause:
                    log.warning("%s: a new series of frames begins: %s", self._name, message.cause)
                self._count = FrameCount(self._count.series + 1, message.number)
                self._armed, self._fault, self._newest = message.recipe, None, None
            elif isinstance(message, Triggered):
                self._answer = message, pixels
                self._newest = self._newest if pixels is None else Frame(pixels)
            self._changed.notify_all()
        if isinstance(message, Triggered) and message.number:
            self._count = count = FrameCount(self._count.series, message.number)
            recipe, loss = self._selected, message.loss
            if not self._is_armed_for(recipe):
                pixels, loss = None, "it was taken during a changeover, with the old features"
            frame = None if pixels is None else Frame(pixels)
            self.on_frame(SensorFrame(count, message.arrived, recipe, frame, loss))
