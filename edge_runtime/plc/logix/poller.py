"""Polls a Logix controller's control array, and writes the status and the result to it."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import Any

from edge_runtime.plc.driver import Driver, Grant
from edge_runtime.plc.link import ConnectedClient, LinkReport
from edge_runtime.plc.logix.arrays import FROM_BOX, MORE_FROM_BOX, TO_BOX, TagArray
from edge_runtime.plc.logix.controller import Controller, LinkFault
from edge_runtime.plc.logix.session import LogixSession
from edge_runtime.settings.logix import LogixSettings
from edge_runtime.station.access.users import ROLE_NAMES

log = logging.getLogger(__name__)

RETRY_S = 1.0
LONGEST_CALL_S = 5.0
STOPPED_S = 1.0
"""A program whose count stands still for this long has stopped, and starts a new session."""


@asynccontextmanager
async def serve(driver: Driver, settings: LogixSettings) -> AsyncIterator[Callable[[], LinkReport]]:
    """It does not wait for the controller, which may be switched on later."""
    with ThreadPoolExecutor(1, "plc-logix") as thread:
        poller = LogixPoller(driver, settings, thread)
        task = asyncio.create_task(poller.run())
        try:
            yield poller.report
        finally:
            poller.stop()
            await task


class LogixPoller:
    """Lives on the driver's event loop. Only the calls to the controller run on `thread`."""

    def __init__(self, driver: Driver, settings: LogixSettings, thread: ThreadPoolExecutor) -> None:
        self._driver = driver
        self._settings = settings
        self._thread = thread
        self._host = settings.address()[0]
        self._name = f"the Logix controller at {self._host}"
        self._grant = Grant(ROLE_NAMES[settings.role], f"logix {self._host}")
        self._controller: Controller
        self._session: LogixSession | None = None
        self._fault = "it has not answered yet"
        self._is_stopping = False
        self._woken = asyncio.Event()
        self._written: dict[str, list[int]] = {}
        self._writes = 0
        driver.watchers.append(lambda: self._woken.set() if self._session else None)

    def stop(self) -> None:
        self._is_stopping = True
        self._woken.set()

    def report(self) -> LinkReport:
        session, fault = self._session, self._fault
        if session and session.is_denied:
            fault = f"{self._driver.owner_name() or 'another client'} owns the trigger"
        clients = (
            [ConnectedClient(session.client, "Logix", self._host, self._grant)] if session else []
        )
        problems = [f"The Logix controller at {self._host} cannot trigger: {fault}."]
        summary = f"Logix at {self._host}, {'connected' if session else 'not connected'}"
        return LinkReport("logix", summary, clients, problems if fault else [])

    async def run(self) -> None:
        while not self._is_stopping:
            self._controller = Controller(self._settings)
            try:
                await self._poll()
            except LinkFault as fault:
                self._fail(str(fault))
            except Exception:
                log.exception("the Logix link failed")
                self._fail("a fault in this program, which the log describes")
            await self._call(self._controller.close)
            self._woken.clear()
            await self._pause(RETRY_S)

    async def _poll(self) -> None:
        self._written = {}
        for array in (FROM_BOX, MORE_FROM_BOX):
            await self._call(self._controller.read, array)  # A wrong type or size is named here.
        count, counted_at = None, time.monotonic()
        while not self._is_stopping:
            elements = await self._call(self._controller.read, TO_BOX)
            now = time.monotonic()
            if now - counted_at > STOPPED_S:
                self._fail("its program does not run the box's routine")
            if elements[0] == elements[-1] != count:
                if count is not None:
                    self._running_session().take(TO_BOX.unpack(elements))
                count, counted_at = elements[0], now
            self._woken.clear()
            await self._publish()
            await self._pause(self._settings.poll_ms / 1000)
            await self._publish()
        self._leave()
        await self._publish()

    async def _publish(self) -> None:
        """With no session the arrays are zero, so no old pass stands in the controller."""
        tags = self._driver.view(self._session.client) if self._session else None
        # A result's places must be there before the result says that it is complete.
        for array in (MORE_FROM_BOX, FROM_BOX):
            await self._write(array, array.pack(tags) if tags else [0] * array.size)

    async def _write(self, array: TagArray, elements: list[int]) -> None:
        if elements != self._written.get(array.suffix):
            count = self._writes = self._writes % 2**30 + 1
            await self._call(self._controller.write, array, [count, *elements[1:-1], count])
            self._written[array.suffix] = elements

    def _running_session(self) -> LogixSession:
        if self._session is None:
            log.info("connected to %s", self._name)
            silence_ms = self._settings.silence_ms
            self._session = LogixSession(self._driver, self._name, silence_ms, self._grant)
            self._fault = ""
            self._driver.pushing.add("logix")
        return self._session

    def _fail(self, fault: str) -> None:
        if fault != self._fault:
            log.warning("%s cannot trigger: %s", self._name, fault)
        self._fault = fault
        self._leave()

    def _leave(self) -> None:
        if self._session:
            self._driver.handshake.leave(self._session.client)
        self._session = None
        self._driver.pushing.discard("logix")

    async def _pause(self, seconds: float) -> None:
        """A change of the tags ends it early."""
        if not self._is_stopping:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._woken.wait()

    async def _call(self, function: Callable[..., Any], *arguments: object) -> Any:
        loop = asyncio.get_running_loop()
        timer = loop.call_later(LONGEST_CALL_S, self._controller.abort)
        try:
            return await loop.run_in_executor(self._thread, function, *arguments)
        finally:
            timer.cancel()
