"""The capture process: opens the camera, serves it until it fails, and opens it again."""

import contextlib
import os
import queue
import signal
import socket
import threading
import time
from collections.abc import Callable, Generator
from functools import partial

import cv2

from edge_runtime.cameras.capture import ffmpeg, link, v4l2
from edge_runtime.cameras.capture.clock import LostSync
from edge_runtime.cameras.capture.link import (
    CLOSE_S,
    OPEN_TIMEOUT_S,
    STALL_S,
    CaptureJob,
    Fault,
    Message,
)
from edge_runtime.cameras.capture.relay import BadFrame, Exposure, relay
from edge_runtime.cameras.freezing import KeyFrames
from edge_runtime.cameras.login import LoginRefused, after_refusals
from edge_runtime.errors import CameraError

RETRY_S = 1.0


def _listen(daemon: socket.socket, asked: queue.SimpleQueue[Message]) -> None:
    """Ends the process when the daemon goes, even while a driver call hangs."""
    try:
        while True:
            asked.put(link.receive(daemon)[0])
    finally:
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
        time.sleep(CLOSE_S)
        os._exit(0)


def _server(
    job: CaptureJob, daemon: socket.socket, asked: queue.SimpleQueue[Message], log: int
) -> Callable[[], None]:
    """Each call opens the camera, and serves it until it fails."""
    kind, target = job.settings.split_source()
    if kind == "genicam":
        from edge_runtime.cameras.genicam.serving import Server

        return Server(job.settings, daemon, asked).serve
    key_frames = KeyFrames()
    sources: dict[str, Callable[[], Generator[Exposure | BadFrame | Fault]]] = {
        "v4l2": partial(v4l2.frames, job),
        "video": partial(ffmpeg.recorded, target),
    }
    frames = sources.get(kind, partial(ffmpeg.live, job, key_frames, log))

    def serve() -> None:
        with contextlib.closing(frames()) as opened:
            relay(opened, daemon, asked)

    return serve


def main() -> None:
    daemon = socket.socket(fileno=0)
    job, _ = link.receive(daemon)
    assert isinstance(job, CaptureJob)
    log, log_input = os.pipe2(os.O_NONBLOCK)
    os.dup2(log_input, 1)
    os.dup2(log_input, 2)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    asked: queue.SimpleQueue[Message] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(daemon, asked), daemon=True).start()
    cv2.setNumThreads(1)
    serve, refusals = _server(job, daemon, asked, log), 0
    while True:
        began = time.monotonic()
        try:
            serve()
        except LoginRefused as refusal:
            refusals += 1
            reason, pause = after_refusals(refusals, refusal)
        except (CameraError, LostSync) as error:
            reason, pause = str(error), RETRY_S
            if time.monotonic() > began + OPEN_TIMEOUT_S + STALL_S:  # It had let this box in.
                refusals = 0
        link.send(daemon, Fault(reason, pause + OPEN_TIMEOUT_S + STALL_S))
        time.sleep(pause)


if __name__ == "__main__":
    try:
        main()
    finally:
        os._exit(0)
