"""Bounds the open connections, so that the line always has descriptors left.

A new connection is never refused, or one client could keep all others out. At the limit it replaces
the connection that has been idle longest, of the address that has the most.
"""

import asyncio
import logging
import socket
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from edge_runtime.web.listening import Listener

log = logging.getLogger(__name__)

MOST_CONNECTIONS = 200

_HANDSHAKE_S = 10
_PAUSE_S = 0.5
_BACKLOG = 1024


@dataclass(eq=False)
class _Connection:
    socket: socket.socket
    host: str
    opening: asyncio.Task[None] | None = None
    transport: asyncio.Transport | None = None
    busy: bool = False

    async def open(self, listener: Listener, server: web.Server) -> None:
        with suppress(OSError):  # A failed TLS handshake is the client's business.
            self.transport, _ = await asyncio.get_running_loop().connect_accepted_socket(
                server,
                self.socket,
                ssl=listener.tls,
                ssl_handshake_timeout=_HANDSHAKE_S if listener.tls else None,
            )

    def abort(self) -> None:
        if self.transport:
            self.transport.abort()
        elif self.opening:
            self.opening.cancel()


class Connections:
    """For the web thread alone."""

    def __init__(self) -> None:
        self._open: dict[int, _Connection] = {}
        """By descriptor, the least lately used first."""

    async def accept(self, listener: Listener, server: web.Server) -> None:
        loop = asyncio.get_running_loop()
        listener.socket.setblocking(False)
        listener.socket.listen(_BACKLOG)
        while True:
            try:
                accepted, (host, *_) = await loop.sock_accept(listener.socket)
            except OSError as error:
                log.warning("the page cannot take a connection: %s", error.strerror)
                await asyncio.sleep(_PAUSE_S)
                continue
            self._make_room()
            connection = self._open[accepted.fileno()] = _Connection(accepted, host)
            connection.opening = loop.create_task(connection.open(listener, server))
            await asyncio.sleep(0)  # Lets the replaced connection close before the next accept.

    def middleware(self) -> Middleware:
        @web.middleware
        async def noting(request: web.Request, handler: Handler) -> web.StreamResponse:
            own = request.get_extra_info("socket")
            if not (own and (connection := self._open.pop(own.fileno(), None))):
                return await handler(request)
            self._open[own.fileno()], connection.busy = connection, True
            try:
                return await handler(request)
            finally:
                connection.busy = False

        return noting

    def _make_room(self) -> None:
        self._open = {key: one for key, one in self._open.items() if one.socket.fileno() == key}
        if len(self._open) >= MOST_CONNECTIONS:
            held = Counter(one.host for one in self._open.values())
            leaving = min(self._open.values(), key=lambda one: (-held[one.host], one.busy))
            del self._open[leaving.socket.fileno()]
            leaving.abort()
