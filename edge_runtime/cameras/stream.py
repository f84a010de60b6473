"""A camera that runs free, read by a capture process: USB, RTSP or a video file."""

import contextlib
import math
import threading
import time

from edge_runtime.cameras.camera import CONNECTING, Frame
from edge_runtime.cameras.capture.link import CaptureJob, Fault, Grab, Message, Seen
from edge_runtime.cameras.process import CaptureProcess
from edge_runtime.errors import CameraError
from edge_runtime.vision.pixels import Pixels

PREVIEW_S = 0.5


class StreamCamera:
    def __init__(self, job: CaptureJob, name: str) -> None:
        self.simulated = job.settings.split_source()[0] == "video"
        self._name = name
        self._deadline = job.settings.deadline_ms / 1000
        self._changed = threading.Condition()
        self._fault: str | None = CONNECTING
        self._seen = -math.inf
        self._held: tuple[float, Frame] | None = None
        self._process = CaptureProcess(job, self._receive)

    @property
    def fault(self) -> str | None:
        reason = self._fault
        if reason is None and time.monotonic() - self._seen > self._deadline:
            reason = "its newest frame is older than deadline_ms; it has stalled or is too slow"
        return reason and f"{self._name}: {reason}"

    def grab(self, after: float, deadline: float) -> Frame:
        def fresh() -> Frame | None:
            return self._held[1] if self._held and self._held[0] > after else None

        with self._changed:
            if not self._fault and not fresh():
                self._process.send(Grab(after))
                self._changed.wait_for(lambda: self._fault or fresh(), deadline - time.monotonic())
            if frame := fresh():
                return frame
        raise CameraError(self.fault or f"{self._name}: no fresh frame came within deadline_ms")

    def preview(self) -> Frame | None:
        with contextlib.suppress(CameraError):
            return None if self.fault else self.grab(self._seen, time.monotonic() + PREVIEW_S)
        return None

    def close(self) -> None:
        self._process.close()

    def _receive(self, message: Message, pixels: Pixels | None) -> None:
        with self._changed:
            if isinstance(message, Fault):
                self._fault, self._held = message.reason, None
                self._changed.notify_all()
            elif isinstance(message, Seen):
                self._seen, self._fault = message.taken, None
                if pixels is not None:
                    self._held = message.taken, Frame(pixels)
                    self._changed.notify_all()
