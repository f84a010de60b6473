"""The capture process's side: sets a recipe's features, and hands over each triggered frame."""

import contextlib
import queue
import socket
import time
from typing import NoReturn

from edge_runtime.cameras.capture import link
from edge_runtime.cameras.capture.link import (
    Alive,
    Armed,
    Grab,
    Message,
    Select,
    Triggered,
)
from edge_runtime.cameras.genicam.acquisition import Received
from edge_runtime.cameras.genicam.counter import FrameCounter, first_id
from edge_runtime.cameras.genicam.device import Device
from edge_runtime.errors import CameraError
from edge_runtime.settings.camera import CameraSettings

_SLOWEST_CALL_S = 15.0
"""Aravis retries a silent camera for seconds, and opening one reads its whole description."""
_CHECK_S = 0.25
_POLL_S = 0.02
_TEST_FRAMES = 6
_TEST_TIMEOUT_S = 1.0, 10.0
_SOFTWARE_BUFFERS, _HARDWARE_BUFFERS = 2, 8
_SKIPPED = "the camera took this frame, but it never came"


class Server:
    def __init__(
        self, settings: CameraSettings, daemon: socket.socket, asked: queue.SimpleQueue[Message]
    ) -> None:
        self._settings = settings
        self._daemon = daemon
        self._asked = asked
        self._allowed = settings.deadline_ms / 1000
        self._selected: int | None = None
        self._grab: Grab | None = None
        self._checked = 0.0

    def serve(self) -> NoReturn:
        """Until CameraError. Everything is set again on each connection."""
        while self._selected is None or not self._asked.empty():
            self._listen(None)
        self._expect_silence()
        with contextlib.closing(Device(self._settings.split_source()[1])) as device:
            device.take_over()
            is_tested = False
            while True:
                recipe = self._next_recipe()
                self._expect_silence()
                device.set_features(self._settings.features_for(recipe))
                if self._settings.trigger == "hardware":
                    self._pass_on_frames(device, recipe, self._test_frames(device, recipe))
                else:
                    if not is_tested:
                        self._test_frames(device, recipe)
                    is_tested = True
                    self._answer_grabs(device, recipe)

    def _listen(self, timeout: float | None) -> None:
        with contextlib.suppress(queue.Empty):
            message = self._asked.get(timeout=timeout)
            if isinstance(message, Select):
                self._selected = message.recipe
            elif isinstance(message, Grab):
                self._grab = message

    def _expect_silence(self, longer: float = 0) -> None:
        link.send(self._daemon, Alive(_SLOWEST_CALL_S + longer))

    def _check(self, device: Device) -> None:
        if time.monotonic() > self._checked + _CHECK_S:
            self._expect_silence()
            device.require_control()
            self._checked = time.monotonic()

    def _set_trigger(self, device: Device, recipe: int, source: str) -> None:
        device.set_trigger(source)
        if source != "Software":  # `set_trigger` resets features such as TriggerActivation.
            features = self._settings.features_for(recipe).items()
            device.set_features({key: one for key, one in features if key.startswith("Trigger")})

    def _next_recipe(self) -> int:
        """A waiting `Grab` goes before the line's selection."""
        return self._grab.recipe if self._grab else self._selected or 0

    def _has_same_features(self, recipe: int, other: int | None) -> bool:
        return self._settings.features_for(recipe) == self._settings.features_for(other or 0)

    def _test_frames(self, device: Device, recipe: int) -> int:
        """Proves that whole frames get through. Gives the first id of the next acquisition."""
        self._set_trigger(device, recipe, "Software")
        shortest, longest = _TEST_TIMEOUT_S
        timeout = min(max(self._allowed, shortest), longest)
        earlier = None
        for _ in range(_TEST_FRAMES):
            self._expect_silence(timeout)
            with device.acquiring(1, frozen_check=False) as acquisition:
                device.fire()
                received = acquisition.receive(timeout)
            frame_id = received.frame_id if received and received.shared else None
            if frame_id is None and (problem := device.packet_problem()):
                raise CameraError(problem)
            if earlier is not None and frame_id is not None:
                return first_id(earlier, frame_id)
            earlier = frame_id
        raise CameraError(
            "its test frames do not come whole; check the MTU of each switch, this box's firewall "
            "and the cable, and that the exposure is shorter than deadline_ms"
        )

    def _answer_grabs(self, device: Device, recipe: int) -> None:
        """Until other features are needed, or it is in doubt which trigger a frame is for."""
        self._set_trigger(device, recipe, "Software")
        counter = None
        with device.acquiring(_SOFTWARE_BUFFERS, self._settings.frozen_check) as acquisition:
            link.send(self._daemon, Armed(recipe))
            while self._has_same_features(recipe, self._next_recipe()):
                if acquisition.receive(0):
                    raise CameraError("it takes pictures unasked; check its trigger features")
                grab, self._grab = self._grab, None
                if grab is None:
                    self._check(device)
                    self._listen(_CHECK_S)
                elif time.monotonic() < grab.after + self._allowed:
                    self._expect_silence(self._allowed)
                    device.fire()
                    if (received := acquisition.receive(self._allowed)) is None:
                        device.require_control()
                        return
                    if counter is None and received.frame_id is not None:
                        counter = FrameCounter(received.frame_id)
                    if counter and counter.advance(received.frame_id) != 0:
                        return
                    self._hand_over(received, wanted=grab.after)

    def _pass_on_frames(self, device: Device, recipe: int, next_id: int) -> None:
        """Until other features are needed."""
        self._set_trigger(device, recipe, self._settings.trigger_line)
        counter, last = FrameCounter(next_id), time.monotonic()
        missed = self._missed_pulses(device)
        with device.acquiring(_HARDWARE_BUFFERS, self._settings.frozen_check) as acquisition:
            link.send(self._daemon, Armed(recipe, counter.number))
            while self._has_same_features(recipe, self._selected):
                if received := acquisition.receive(_POLL_S):
                    before, missed = missed, self._missed_pulses(device)
                    is_after_pause = received.arrived > last + self._allowed / 2
                    skipped, last = counter.advance(received.frame_id), received.arrived
                    for number in range(counter.number - (skipped or 0), counter.number):
                        link.send(self._daemon, Triggered(last, number=number, loss=_SKIPPED))
                    if broken := _break_in_count(skipped, is_after_pause, missed != before):
                        if skipped is None and received.frame_id is not None:
                            counter = FrameCounter(received.frame_id)
                            counter.advance(received.frame_id)
                        link.send(self._daemon, Armed(recipe, counter.number - 1, broken))
                    self._hand_over(received, number=counter.number)
                    self._checked = time.monotonic()  # A frame is proof enough.
                self._check(device)
                self._listen(0)

    def _missed_pulses(self, device: Device) -> int:
        name = self._settings.missed_counter
        return device.read(name) if name else 0

    def _hand_over(self, received: Received, wanted: float = 0, number: int = 0) -> None:
        shape = received.shared.pixels.shape if received.shared else ()
        message = Triggered(received.arrived, shape, wanted, number, received.loss)
        link.send(self._daemon, message, received.shared)


def _break_in_count(skipped: int | None, is_after_pause: bool, missed_a_pulse: bool) -> str:
    """Why a PLC that counts its sensor's pulses may now be out of step."""
    if missed_a_pulse:
        return "the camera ignored a pulse that came while it was busy"
    if skipped is None:
        return "the camera's frame numbers jumped"
    # During the pause, the PLC may have set its count to a number that was already behind.
    return "a frame was lost before a pause" if skipped and is_after_pause else ""
