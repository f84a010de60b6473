"""Reads a V4L2 device.

OpenCV's reader is not used: it answers a damaged frame with the previous picture, and forces its
own size and frame rate on the camera.
"""

import ctypes
import errno
import mmap
import os
import select
import time
import zlib
from collections import deque
from collections.abc import Generator
from fcntl import ioctl
from functools import partial

import cv2
import numpy as np

from edge_runtime.cameras.camera import CONNECTING, FROZEN
from edge_runtime.cameras.capture import videodev as v4l2
from edge_runtime.cameras.capture.clock import StreamClock
from edge_runtime.cameras.capture.link import CaptureJob, Fault, SharedPixels, shared_copy
from edge_runtime.cameras.capture.raw import BAYER, SHORT, Layout, convert
from edge_runtime.cameras.capture.relay import BadFrame, Exposure, require_readable
from edge_runtime.cameras.freezing import fingerprint
from edge_runtime.errors import CameraError, ImageError
from edge_runtime.settings.camera import CameraSettings
from edge_runtime.vision.jpeg import decode_jpeg
from edge_runtime.vision.pixels import Pixels

_BUFFERS = 4
_JPEG = ("MJPG", "JPEG")
_BAYER_NAMES = {
    "RG": ("RGGB", "RG10", "RG12", "RG16"),
    "GR": ("GRBG", "BA10", "BA12", "GR16"),
    "GB": ("GBRG", "GB10", "GB12", "GB16"),
    "BG": ("BA81", "BG10", "BG12", "BYR2"),
}
_LAYOUTS = {
    "GREY": Layout(),
    **{f"Y{bits}": Layout(1, bits) for bits in (10, 12, 14, 16)},
    "YUYV": Layout(2, 8, cv2.COLOR_YUV2BGR_YUYV),
    "UYVY": Layout(2, 8, cv2.COLOR_YUV2BGR_UYVY),
    "NV12": Layout(1, 8, cv2.COLOR_YUV2BGR_NV12, 1.5),
    "NV21": Layout(1, 8, cv2.COLOR_YUV2BGR_NV21, 1.5),
    "YU12": Layout(1, 8, cv2.COLOR_YUV2BGR_I420, 1.5),
    "YV12": Layout(1, 8, cv2.COLOR_YUV2BGR_YV12, 1.5),
    "BGR3": Layout(3),
    "RGB3": Layout(3, 8, cv2.COLOR_RGB2BGR),
    **dict.fromkeys(("XR24", "AR24"), Layout(4, 8, cv2.COLOR_BGRA2BGR)),
    **{
        name: Layout(1, bits, BAYER[order])
        for order, names in _BAYER_NAMES.items()
        for name, bits in zip(names, (8, 10, 12, 16), strict=True)
    },
}
_MODES = "see v4l2-ctl --list-formats-ext"
_UNUSABLE = "it is in use, or is no capture device; see v4l2-ctl --list-devices"


class _Device:
    def __init__(self, file: int, settings: CameraSettings) -> None:
        self._file = file
        ioctl(file, v4l2.QUERYCAP, found := v4l2.Capability())
        can = found.device_caps if found.capabilities & v4l2.CAP_DEVICE_CAPS else found.capabilities
        if not can & (v4l2.CAP_SINGLE_PLANE | v4l2.CAP_MULTI_PLANE):
            raise CameraError(_UNUSABLE)
        self._has_planes = not can & v4l2.CAP_SINGLE_PLANE
        self._type = v4l2.TYPE_MULTI_PLANE if self._has_planes else v4l2.TYPE_SINGLE_PLANE
        self._plane = v4l2.Plane()
        self._set_format(settings)
        if settings.fps:
            self._set_rate(settings.fps)
        ioctl(
            file, v4l2.REQBUFS, given := v4l2.RequestBuffers(_BUFFERS, self._type, v4l2.MEMORY_MMAP)
        )
        self._memory = [self._map(index) for index in range(given.count)]
        ioctl(file, v4l2.STREAMON, ctypes.c_uint32(self._type))

    def close(self) -> None:
        """The driver keeps the camera for as long as a buffer is mapped."""
        self._memory.clear()

    def _set_format(self, settings: CameraSettings) -> None:
        ioctl(self._file, v4l2.G_FMT, mode := v4l2.Format(self._type))
        pix = mode.fmt.pix
        code = int.from_bytes(settings.pixel_format.upper().ljust(4).encode(), "little")
        wanted = {"width": settings.width, "height": settings.height}
        wanted["pixelformat"] = code if settings.pixel_format else 0
        wanted = {name: value for name, value in wanted.items() if value}
        if any(getattr(pix, name) != value for name, value in wanted.items()):
            # With one side given, the driver picks its nearest mode to the present shape.
            scale = settings.width / max(pix.width, 1) or settings.height / max(pix.height, 1) or 1
            shape = {"width": round(pix.width * scale), "height": round(pix.height * scale)}
            for name, value in (shape | wanted | {"bytesperline": 0}).items():
                setattr(pix, name, value)
            ioctl(self._file, v4l2.S_FMT, mode)
        self.width, self.height = pix.width, pix.height
        self.format = pix.pixelformat.to_bytes(4, "little").decode("latin-1").strip()
        self._stride = pix.colorspace if self._has_planes else pix.bytesperline
        if any(getattr(pix, name) != value for name, value in wanted.items()):
            raise CameraError(
                "it does not offer that width, height and pixel_format; its nearest is "
                f"{self.width} x {self.height} {self.format}; {_MODES}"
            )
        if self.format not in (*_JPEG, *_LAYOUTS):
            raise CameraError(
                f"its format {self.format} is not read, as each frame must stand alone; "
                f"set pixel_format to MJPG, YUYV or GREY; {_MODES}"
            )

    def _set_rate(self, fps: float) -> None:
        rate = v4l2.StreamParameters(self._type, numerator=1000, denominator=round(fps * 1000))
        try:
            ioctl(self._file, v4l2.S_PARM, rate)
        except OSError as error:
            raise CameraError(f"its frame rate cannot be set ({error.strerror})") from None
        given = rate.denominator / max(rate.numerator, 1)
        if abs(given - fps) > fps / 100:
            raise CameraError(f"it does not offer that fps; its nearest is {given:g}; {_MODES}")

    def _buffer(self, index: int = 0) -> v4l2.Buffer:
        buffer = v4l2.Buffer(index, self._type, memory=v4l2.MEMORY_MMAP)
        if self._has_planes:
            buffer.m, buffer.length = ctypes.addressof(self._plane), 1
        return buffer

    def _map(self, index: int) -> mmap.mmap:
        ioctl(self._file, v4l2.QUERYBUF, buffer := self._buffer(index))
        place = self._plane if self._has_planes else buffer
        memory = mmap.mmap(self._file, place.length, offset=place.m & 0xFFFFFFFF)
        self.give_back(index)
        return memory

    def take(self) -> tuple[v4l2.Buffer, Pixels, bool]:
        """The next frame, its bytes, and whether it had to be waited for."""
        buffer, awaited = self._buffer(), False
        while True:
            try:
                began = time.monotonic()
                ioctl(self._file, v4l2.DQBUF, buffer)
                awaited |= time.monotonic() > began + 0.001  # Not every driver obeys O_NONBLOCK.
                break
            except BlockingIOError:
                awaited = True
                select.select([self._file], [], [])
        used = (self._plane if self._has_planes else buffer).bytesused
        return buffer, np.frombuffer(self._memory[buffer.index], np.uint8)[:used], awaited

    def give_back(self, index: int) -> None:
        ioctl(self._file, v4l2.QBUF, self._buffer(index))

    def convert(self, data: Pixels) -> SharedPixels:
        if layout := _LAYOUTS.get(self.format):
            stride = max(self._stride, layout.row_bytes(self.width))
            return convert(data, layout, self.width, self.height, stride)
        try:
            if decoded := decode_jpeg(data.tobytes(), lambda *_: 1):
                return shared_copy(decoded.pixels)
        except ImageError:
            pass
        raise BadFrame("its frames are damaged; check the cable, or lower the resolution")


def frames(job: CaptureJob) -> Generator[Exposure | BadFrame | Fault, None, None]:
    require_readable(path := job.settings.split_source()[1])
    file, device = None, None
    try:
        file = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        device = _Device(file, job.settings)
        yield from _frames(device, job)
    except OSError as error:
        if error.errno == errno.ENOSPC:
            raise CameraError(
                "its USB bus is full; use MJPG, a lower rate or another port"
            ) from None
        stopped = "its frames stopped; check its cable and power"
        raise CameraError(stopped if device else _UNUSABLE) from None
    finally:
        if device:
            device.close()
        if file is not None:
            os.close(file)


def _frames(device: _Device, job: CaptureJob) -> Generator[Exposure | BadFrame | Fault, None, None]:
    clock = StreamClock(job.max_delay)
    recent: deque[bytes | int] = deque(maxlen=2 * _BUFFERS)
    """A stuck driver hands out each of its buffers again, in turn."""
    while True:
        buffer, data, awaited = device.take()
        taken = clock.date(buffer.seconds + buffer.microseconds / 1e6, time.monotonic(), awaited)
        seen = fingerprint(data.tobytes()) if device.format in _JPEG else zlib.crc32(data.data)
        if taken is None:
            yield Fault(CONNECTING)
        elif buffer.flags & v4l2.FLAG_ERROR:
            yield BadFrame(SHORT)
        elif seen in recent and job.settings.frozen_check:
            yield BadFrame(FROZEN)
        else:
            yield Exposure(taken, partial(device.convert, data))
        recent.append(seen)
        device.give_back(buffer.index)
