"""Serves a camera that runs free. Every frame is read, which keeps the buffers empty, but only a
wanted one is converted and handed over.
"""

import os
import queue
import socket
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from edge_runtime.cameras.capture import link
from edge_runtime.cameras.capture.link import Fault, Grab, Message, Seen, SharedPixels
from edge_runtime.errors import CameraError

_CHECK_S = 1.0
"""A frame is converted this often even with no trigger, so that damage shows as a fault."""


class Exposure(NamedTuple):
    taken: float
    convert: Callable[[], SharedPixels]
    """Valid until the next frame is read. Raises BadFrame."""


class BadFrame(CameraError):
    """One frame cannot be used. The next may be sound."""


def require_readable(path: str) -> None:
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
    except FileNotFoundError:
        raise CameraError("it is not there; plug it in, or correct [camera] source") from None
    except OSError as error:
        raise CameraError(
            f"{error.strerror}; this user needs access (for a camera, the group video)"
        ) from None


def relay(
    frames: Iterable[Exposure | BadFrame | Fault],
    daemon: socket.socket,
    asked: queue.SimpleQueue[Message],
) -> None:
    wanted: list[float] = []
    checked, bad_since = 0.0, None
    for frame in frames:
        while not asked.empty():
            if isinstance(grab := asked.get(), Grab):
                wanted.append(grab.after)
        now = time.monotonic()
        if isinstance(frame, Exposure):
            is_wanted = any(after < frame.taken for after in wanted)
            try:
                is_due = is_wanted or bad_since or now > checked + _CHECK_S
                shared = frame.convert() if is_due else None
            except BadFrame as error:
                frame = error
            else:
                checked, bad_since = now if shared else checked, None
                wanted = [after for after in wanted if after >= frame.taken]
                if shared and is_wanted:
                    link.send(daemon, Seen(frame.taken, shared.pixels.shape), shared)
                else:
                    link.send(daemon, Seen(frame.taken))
        if isinstance(frame, BadFrame):
            bad_since = bad_since or now
            if now > bad_since + _CHECK_S:
                link.send(daemon, Fault(str(frame)))
        elif isinstance(frame, Fault):
            link.send(daemon, frame)
