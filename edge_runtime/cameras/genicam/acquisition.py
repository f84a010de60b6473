"""Receives a camera's frames, from one start of acquisition to its stop."""

import ctypes
import socket
import time
import zlib
from typing import NamedTuple

import psutil

from edge_runtime.cameras.camera import FROZEN
from edge_runtime.cameras.capture.link import SharedPixels
from edge_runtime.cameras.capture.raw import convert
from edge_runtime.cameras.capture.relay import BadFrame
from edge_runtime.cameras.genicam.aravis import call
from edge_runtime.cameras.genicam.pixel_formats import layout_of

_INCOMPLETE = "the frame is incomplete; check the cable, or slow the camera's packets with GevSCPD"
_SAMPLE_STEP = 61
"""One byte in this many is enough to tell two exposures apart."""


def _enlarge_socket(port: int, size: int) -> None:
    """Aravis would do so only after the first packet, when the first frame is overflowing it."""
    for one in psutil.Process().net_connections("udp4"):
        if one.laddr and one.laddr.port == port:
            with socket.fromfd(one.fd, socket.AF_INET, socket.SOCK_DGRAM) as stream:
                stream.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, min(size, 2**30))


class Received(NamedTuple):
    frame_id: int | None
    """None for an incomplete frame."""
    arrived: float
    shared: SharedPixels | None
    loss: str = ""
    """Why there are no pixels."""


class Acquisition:
    """Aravis writes into memory that the daemon can map, so grey and BGR frames are not copied."""

    def __init__(self, camera: int, is_gige: bool, frozen_check: bool) -> None:
        self._layout = layout_of(call("arv_camera_get_string", camera, "PixelFormat"))
        self._size = call("arv_camera_get_payload", camera)
        self._stream = call("arv_camera_create_stream", camera, None, None)
        self._memory: dict[int, SharedPixels] = {}
        self._handed_over = 0
        self._frozen_check = frozen_check
        self._last_checksum = -1
        if is_gige:
            _enlarge_socket(call("arv_gv_stream_get_port", self._stream), 4 * self._size)

    def close(self) -> None:
        call("g_object_unref", self._stream)

    def add_buffer(self) -> None:
        memory = SharedPixels((self._size,))
        buffer = call("arv_buffer_new", self._size, memory.pixels.ctypes.data)
        self._memory[buffer] = memory
        call("arv_stream_push_buffer", self._stream, buffer)

    def receive(self, timeout: float) -> Received | None:
        for _ in range(self._handed_over):  # Only now, so that it delayed no frame.
            self.add_buffer()
        self._handed_over = 0
        buffer = call("arv_stream_timeout_pop_buffer", self._stream, int(timeout * 1e6))
        if not buffer:
            return None
        frame_id, arrived, memory = None, time.monotonic(), self._memory[buffer]
        try:
            if call("arv_buffer_get_status", buffer):
                raise BadFrame(_INCOMPLETE)
            frame_id = call("arv_buffer_get_frame_id", buffer)
            arrived -= max(time.time() - call("arv_buffer_get_system_timestamp", buffer) / 1e9, 0)
            received = Received(frame_id, arrived, self._pixels(buffer, memory))
        except BadFrame as error:
            received = Received(frame_id, arrived, None, str(error))
        if received.shared is memory:
            del self._memory[buffer]
            call("g_object_unref", buffer)
            self._handed_over += 1
        else:
            call("arv_stream_push_buffer", self._stream, buffer)
        return received

    def _pixels(self, buffer: int, memory: SharedPixels) -> SharedPixels:
        size, padding = ctypes.c_size_t(), ctypes.c_int()
        if not (address := call("arv_buffer_get_image_data", buffer, ctypes.byref(size))):
            raise BadFrame("it sent something other than a picture")
        call("arv_buffer_get_image_padding", buffer, ctypes.byref(padding), None)
        width, height = (
            call(f"arv_buffer_get_image_{side}", buffer) for side in ("width", "height")
        )
        start, layout = address - memory.pixels.ctypes.data, self._layout
        data = memory.pixels[start : start + size.value]
        checksum = zlib.crc32(data[::_SAMPLE_STEP].tobytes())
        if checksum == self._last_checksum and self._frozen_check:
            raise BadFrame(FROZEN)
        self._last_checksum = checksum
        count = height * layout.row_bytes(width)
        is_as_wanted = layout.bits == 8 and layout.to_bgr is None and not padding.value
        if is_as_wanted and not start and count <= len(data):
            memory.pixels = data[:count].reshape(layout.shape(width, height))
            return memory
        return convert(data, layout, width, height, layout.row_bytes(width) + padding.value)
