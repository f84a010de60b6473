"""What the daemon and its capture process say to each other.

The link is a packet socket. The daemon sends one `CaptureJob`, then a `Grab` for each frame.
Pixels travel in a memory file that rides on a message: the daemon maps it, and copies nothing.
Times are `time.monotonic`.
"""

import math
import mmap
import os
import socket
import weakref

import numpy as np
from msgspec import Struct, msgpack

from edge_runtime.settings.camera import CameraSettings
from edge_runtime.vision.pixels import Pixels

OPEN_TIMEOUT_S = 8.0
STALL_S = 3.0
CLOSE_S = 0.5
"""How long the process may take to release its camera."""
_PACKET_BYTES = 2**17


class CaptureJob(Struct, tag=True):
    settings: CameraSettings
    """May hold a password, which is why they are not on the process's command line."""
    max_delay: float


class Grab(Struct, tag=True):
    """Asks for a frame taken after this time."""

    after: float
    recipe: int = 0


class Select(Struct, tag=True):
    recipe: int


class Seen(Struct, tag=True):
    """A free-running camera's frame. It has pixels only where it answers a `Grab`."""

    taken: float
    shape: tuple[int, ...] = ()


class Fault(Struct, tag=True):
    reason: str
    silent_for: float = STALL_S
    """The process counts as hung if it says nothing more for this long."""


class Alive(Struct, tag=True):
    """Announces a slow call. See `Fault.silent_for`."""

    silent_for: float


class Armed(Struct, tag=True):
    """A GenICam camera waits for triggers, with this recipe's features."""

    recipe: int
    number: int = 0
    """The next frame gets the number after it."""
    cause: str = ""


class Triggered(Struct, tag=True):
    """A GenICam camera's frame: for the `Grab` of that time, or with a number, for a sensor."""

    arrived: float
    shape: tuple[int, ...] = ()
    wanted: float = 0
    number: int = 0
    loss: str = ""


Message = CaptureJob | Grab | Select | Seen | Fault | Alive | Armed | Triggered
_DECODER: msgpack.Decoder[Message] = msgpack.Decoder(Message)


class SharedPixels:
    """Memory that the daemon can map. Once it is sent, nothing may write to it again."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.file = os.memfd_create("frame")
        weakref.finalize(self, os.close, self.file)
        os.ftruncate(self.file, math.prod(shape))
        self.pixels = _mapped(self.file, shape, mmap.PROT_READ | mmap.PROT_WRITE)


def _mapped(file: int, shape: tuple[int, ...], access: int) -> Pixels:
    memory = mmap.mmap(file, math.prod(shape), mmap.MAP_SHARED | mmap.MAP_POPULATE, access)
    return np.frombuffer(memory, np.uint8).reshape(shape)


def shared_copy(pixels: Pixels) -> SharedPixels:
    shared = SharedPixels(pixels.shape)
    shared.pixels[:] = pixels
    return shared


def send(link: socket.socket, message: Message, shared: SharedPixels | None = None) -> None:
    socket.send_fds(link, [msgpack.encode(message)], [shared.file] if shared else [])


def receive(link: socket.socket) -> tuple[Message, Pixels | None]:
    packet, files, _, _ = socket.recv_fds(link, _PACKET_BYTES, 1)
    if not packet:
        raise ConnectionResetError
    message = _DECODER.decode(packet)
    if not (isinstance(message, Seen | Triggered) and files):
        return message, None
    try:
        return message, _mapped(files[0], message.shape, mmap.PROT_READ)
    finally:
        os.close(files[0])
