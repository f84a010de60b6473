"""An HTTP camera: a snapshot URL, or an MJPEG stream.

Neither says when a picture was taken, and some cameras answer with the one that they took for an
earlier request. So a trigger throws those away while it waits out the camera's delay, and then
takes the first picture that differs from the one it began with. Each picture has a connection of
its own: no backlog can build up, and a late answer is closed with its connection.
"""

import asyncio
import contextlib
import re
import threading
import time
from collections.abc import Callable, Coroutine
from urllib.parse import unquote, urlsplit

import aiohttp

from edge_runtime.cameras.address import public_url
from edge_runtime.cameras.camera import CONNECTING, FROZEN, UNTRUSTED, Frame
from edge_runtime.cameras.freezing import fingerprint
from edge_runtime.cameras.http_reply import as_text, first_picture, quote
from edge_runtime.cameras.image_files import require_picture
from edge_runtime.cameras.login import WRONG_PASSWORD, LoginRefused, after_refusals
from edge_runtime.errors import CameraError, ImageError
from edge_runtime.settings.camera import CameraSettings
from edge_runtime.vision.images import file_at_depth

PROBE_S = 1.0
LONGEST_PROBE_S = 10.0
_REPEAT_S = 0.05
_REFUSALS = {401: WRONG_PASSWORD, 403: "it forbids this user the picture"}
_ABOUT_LOGIN = re.compile(r"(?i)log ?[io]n|passw|auth|denied|credential|locked")


class HttpCamera:
    """Between triggers it fetches a picture now and then, for `fault` and for the preview."""

    simulated = False

    def __init__(self, url: str, max_delay: float, settings: CameraSettings) -> None:
        self._name = public_url(url)
        self._typed_url = url
        parts = urlsplit(url)
        self._url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        self._login = unquote(parts.username or ""), unquote(parts.password or "")
        self._digest = [aiohttp.DigestAuthMiddleware(*self._login)] if parts.username else []
        self._basic: dict[str, str] = {}
        self._login_untried = bool(parts.username or "=" in parts.path + parts.query)
        self._refusals = 0
        self._max_delay = max_delay
        self._settings = settings
        self._probe_timeout = min(settings.deadline_ms / 1000 - max_delay, LONGEST_PROBE_S)
        self._next_probe = 0.0
        self._last_fingerprint = b""
        self._changed = time.monotonic()
        self._is_frozen = False
        self.fault: str | None = f"{self._name}: {CONNECTING}"
        self._newest: Frame | None = None
        self._loop = asyncio.new_event_loop()
        self._turn = asyncio.Lock()  # Small cameras serve one connection at a time.
        self._probing = self._loop.create_task(self._keep_probing())
        self._thread = threading.Thread(target=self._run, name="camera", daemon=True)
        self._thread.start()

    def grab(self, after: float, deadline: float) -> Frame:
        if fault := self.fault:
            raise CameraError(fault)
        taking = self._take_in_turn(after + self._max_delay, deadline)
        return asyncio.run_coroutine_threadsafe(taking, self._loop).result()

    def preview(self) -> Frame | None:
        return self._newest

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def _run(self) -> None:
        self._loop.run_forever()
        self.fault = f"{self._name}: closed"
        tasks = asyncio.all_tasks(self._loop)
        for task in tasks:
            task.cancel()
        self._loop.run_until_complete(asyncio.wait(tasks))
        self._loop.close()

    async def _keep_probing(self) -> None:
        while True:
            with contextlib.suppress(CameraError):
                async with self._turn:
                    if time.monotonic() >= self._next_probe:
                        await self._attempt(self._probe, time.monotonic() + self._probe_timeout)
            await asyncio.sleep(self._next_probe - time.monotonic())

    async def _probe(self) -> bytes:
        picture = await self._fetch()
        unchanged = time.monotonic() - self._changed
        if self._is_frozen or unchanged > max(self._settings.deadline_ms / 1000, 1.5 * PROBE_S):
            require_picture(picture)  # Junk that repeats is reported as junk, not as frozen.
            raise CameraError(FROZEN)
        return picture

    async def _take_in_turn(self, start: float, deadline: float) -> Frame:
        try:
            async with asyncio.timeout_at(deadline):
                await self._turn.acquire()
        except TimeoutError:
            raise CameraError(f"{self._name}: it is still busy with an earlier picture") from None
        try:
            if self.fault:
                raise CameraError(self.fault)
            return await self._attempt(lambda: self._take(start), deadline)
        finally:
            self._turn.release()

    async def _take(self, start: float) -> bytes:
        buffered, first, took = self._settings.buffered_frames, self._last_fingerprint, 0.0
        for count in range(buffered):
            if count == buffered - 1:  # The camera refills its buffer as this reply ends.
                await asyncio.sleep(start - took - time.monotonic())
            asked = time.monotonic()
            await self._fetch()
            took = time.monotonic() - asked
            first = first if count else self._last_fingerprint
        await asyncio.sleep(start - time.monotonic())
        while True:
            picture = await self._fetch()
            self._is_frozen = self._settings.frozen_check and self._last_fingerprint == first
            if not self._is_frozen:
                return picture
            await asyncio.sleep(_REPEAT_S)

    async def _attempt(
        self, work: Callable[[], Coroutine[None, None, bytes]], deadline: float
    ) -> Frame:
        """Sets `fault` by how it ends. aiohttp's messages quote the URL, so none is passed on."""
        pause = PROBE_S
        try:
            async with asyncio.timeout_at(deadline):
                picture = await work()
            require_picture(picture)
        except TimeoutError:
            late = "no picture came in time; check its cable and power, or raise deadline_ms"
            reason = FROZEN if self._is_frozen else late
        except aiohttp.ClientSSLError:
            reason = UNTRUSTED
        except aiohttp.ClientConnectorError:
            reason = "it is unreachable; check its cable, power, address and port"
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, ValueError):
            reason = "its answer broke off or is not a picture over HTTP"
        except LoginRefused as refusal:
            self._refusals += 1
            reason, pause = after_refusals(self._refusals, refusal)
        except ImageError as error:
            reason = f"it sent no picture that can be read: {error}"
        except CameraError as error:
            reason = str(error)
        else:
            self._refusals, self._login_untried = 0, False
            self.fault, self._newest = None, Frame(file_at_depth(picture, self._settings.bits))
            return self._newest
        finally:
            self._next_probe = time.monotonic() + pause
        self.fault, self._newest = f"{self._name}: {reason}", None
        raise CameraError(self.fault)

    async def _fetch(self) -> bytes:
        body = await self._request()
        if (text := as_text(body)) is not None:
            said = f'it sent no picture but "{quote(text, self._typed_url)}"'
            # Some refuse a login with a bare number, so any text may be a refusal.
            kind = LoginRefused if self._login_untried or _ABOUT_LOGIN.search(text) else CameraError
            raise kind(f"{said}; use its snapshot or MJPEG URL, and check the login")
        found = fingerprint(body)
        if found != self._last_fingerprint or not self._settings.frozen_check:
            self._last_fingerprint, self._changed, self._is_frozen = found, time.monotonic(), False
        return body

    async def _request(self) -> bytes:
        headers = {"Cache-Control": "no-cache", "Connection": "close"} | self._basic
        async with (
            aiohttp.ClientSession(middlewares=self._digest) as session,
            session.get(self._url, headers=headers, allow_redirects=False) as reply,
        ):
            challenge = reply.headers.get("WWW-Authenticate", "").lower()
            if reply.status == 401 and self._digest and challenge.startswith("basic"):
                # Basic shows the password to the network, so it is sent only when asked for.
                self._basic = {"Authorization": aiohttp.encode_basic_auth(*self._login)}
                self._digest = []
            elif reply.status in _REFUSALS:
                raise LoginRefused(_REFUSALS[reply.status])
            elif reply.status == 404:
                raise CameraError("it has no picture at that path")
            elif reply.status != 200:
                raise CameraError(f"it said HTTP {reply.status}")
            else:
                return await first_picture(reply)
        return await self._request()
