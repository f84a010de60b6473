"""Keeps a capture process running, and replaces it when it hangs or dies."""

import contextlib
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable

from edge_runtime.cameras.capture import link
from edge_runtime.cameras.capture.link import (
    CLOSE_S,
    OPEN_TIMEOUT_S,
    STALL_S,
    Alive,
    CaptureJob,
    Fault,
    Message,
)
from edge_runtime.vision.pixels import Pixels

START_S = 30.0 + OPEN_TIMEOUT_S
RESTART_S = 1.0
MOST_STUCK = 3
"""A process stuck in the kernel outlives SIGKILL. No new one starts while this many do."""


class CaptureProcess:
    """`on_message` is called on its thread, also with a `Fault` when the process is lost."""

    def __init__(
        self,
        job: CaptureJob,
        on_message: Callable[[Message, Pixels | None], None],
        greeting: Callable[[], Message] | None = None,
    ) -> None:
        """Each new process is sent the job, and then the greeting."""
        self._greeting = greeting
        self._job = job
        self._on_message = on_message
        self._closed = threading.Event()
        self._link: socket.socket | None = None
        self._linking = threading.Lock()
        self._thread = threading.Thread(target=self._supervise, name="camera", daemon=True)
        self._thread.start()

    def send(self, message: Message) -> None:
        """A broken link is reported through `on_message`."""
        with self._linking, contextlib.suppress(OSError):
            if self._link:
                link.send(self._link, message)

    def close(self) -> None:
        self._closed.set()
        with self._linking:
            if self._link:
                self._link.shutdown(socket.SHUT_RDWR)
        self._thread.join()

    def _supervise(self) -> None:
        killed: list[subprocess.Popen[bytes]] = []
        while not self._closed.is_set():
            killed = [process for process in killed if process.poll() is None]
            if len(killed) >= MOST_STUCK:
                self._fail("its driver is stuck; plug it in again, or restart the box")
            else:
                try:
                    killed.append(self._run())
                except OSError as error:
                    self._fail(f"the capture process cannot start: {error.strerror}")
            self._closed.wait(RESTART_S)

    def _run(self) -> subprocess.Popen[bytes]:
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with ours:
            with theirs:
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "edge_runtime.cameras.capture_main"],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                    start_new_session=True,
                )
            try:
                self._follow(ours)
            except TimeoutError:
                self._fail("it stopped answering; check its cable and power")
            except OSError:
                self._fail("its capture process ended, and is being started again")
            finally:
                with self._linking:
                    self._link = None
        for _ in range(2):  # With its link closed, it first gets time to release the camera.
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(CLOSE_S)
            process.kill()
        return process

    def _follow(self, ours: socket.socket) -> None:
        link.send(ours, self._job)
        ours.settimeout(START_S)
        with self._linking:
            self._link = ours
            if self._greeting:
                link.send(ours, self._greeting())
        while not self._closed.is_set():
            message, pixels = link.receive(ours)
            ours.settimeout(message.silent_for if isinstance(message, Fault | Alive) else STALL_S)
            self._on_message(message, pixels)

    def _fail(self, reason: str) -> None:
        self._on_message(Fault(reason), None)
