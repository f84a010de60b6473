"""Reads an RTSP stream or a video file, with the FFmpeg inside OpenCV."""

import contextlib
import os
import resource
import time
from collections.abc import Generator, Iterator
from typing import cast

import cv2

from edge_runtime.cameras.camera import CONNECTING, FROZEN, UNTRUSTED
from edge_runtime.cameras.capture.clock import StreamClock
from edge_runtime.cameras.capture.link import OPEN_TIMEOUT_S, CaptureJob, Fault, shared_copy
from edge_runtime.cameras.capture.relay import BadFrame, Exposure, require_readable
from edge_runtime.cameras.freezing import KeyFrames
from edge_runtime.cameras.login import WRONG_PASSWORD, LoginRefused
from edge_runtime.errors import CameraError
from edge_runtime.vision.pixels import Pixels

# FFmpeg's log quotes URLs, passwords and all, so only these words of ours leave the process.
_COMPLAINTS = {
    b"failed: 401": LoginRefused(WRONG_PASSWORD),
    b"failed: 403": LoginRefused("it forbids this user the stream"),
    b"failed: 404": CameraError("it has no stream at that path"),
    b"certificate verify failed": CameraError(UNTRUSTED),
    b"Connection refused": CameraError("nothing listens there; check the address and the port"),
    b"No route to host": CameraError("it is unreachable; check its cable, power and address"),
    b"Failed to resolve": CameraError("its name is unknown; use its IP address"),
}
# Over UDP a lost packet smears the picture without any error.
_RTSP_OPTIONS = "rtsp_transport;tcp|analyzeduration;500000|tls_verify;1"


def recorded(path: str) -> Generator[Exposure, None, None]:
    """Plays a file at its own speed, again and again."""
    require_readable(path)
    with _opened(path, None) as capture:
        period = 1 / max(capture.get(cv2.CAP_PROP_FPS), 1)
        due = time.monotonic()
        while capture.grab() or (capture.set(cv2.CAP_PROP_POS_FRAMES, 0) and capture.grab()):
            due = max(due + period, time.monotonic())
            time.sleep(max(due - time.monotonic(), 0))
            yield Exposure(due, lambda: shared_copy(_pixels(capture)))
    raise CameraError("it holds no frames")


def live(
    job: CaptureJob, key_frames: KeyFrames, log: int
) -> Generator[Exposure | Fault, None, None]:
    os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = _RTSP_OPTIONS
    with _opened(job.settings.split_source()[1], log) as capture:
        clock = StreamClock(job.max_delay)

        def pixels() -> Pixels:
            key_frames.note_motion(found := _pixels(capture))
            return found

        while True:
            blocked = _times_blocked()
            if not capture.grab():
                raise CameraError("its frames stopped; check its cable and power")
            now, awaited = time.monotonic(), _times_blocked() > blocked
            taken = clock.date(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, now, awaited)
            is_key = capture.get(cv2.CAP_PROP_FRAME_TYPE) == ord("I")
            with contextlib.suppress(BadFrame):
                if is_key and job.settings.frozen_check and key_frames.is_due(now):
                    key_frames.compare(_pixels(capture), now)
                elif key_frames.frozen:
                    pixels()
            if key_frames.frozen or taken is None:
                yield Fault(FROZEN if key_frames.frozen else CONNECTING)
            else:
                yield Exposure(taken, lambda: shared_copy(pixels()))


@contextlib.contextmanager
def _opened(target: str, log: int | None) -> Iterator[cv2.VideoCapture]:
    _read_log(log)
    options = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, int(OPEN_TIMEOUT_S * 1000)]
    options += [cv2.CAP_PROP_N_THREADS, 1]  # Each further thread holds back one more frame.
    capture = cv2.VideoCapture(target, cv2.CAP_FFMPEG, options)
    if not capture.isOpened():
        logged = _read_log(log)
        errors = (error for words, error in _COMPLAINTS.items() if words in logged)
        raise next(errors, CameraError("it gives no video that can be read")).with_traceback(None)
    try:
        yield capture
    finally:
        capture.release()


def _read_log(log: int | None) -> bytes:
    with contextlib.suppress(BlockingIOError):
        return b"" if log is None else os.read(log, 65536)
    return b""


def _pixels(capture: cv2.VideoCapture) -> Pixels:
    decoded, pixels = capture.retrieve()
    if not decoded:
        raise BadFrame("its frames cannot be decoded")
    return cast(Pixels, pixels)


def _times_blocked() -> int:
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
