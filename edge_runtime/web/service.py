"""Serves the page beside the line, on a thread and an event loop of its own."""

import asyncio
import logging
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError

from edge_runtime.errors import EdgeRuntimeError
from edge_runtime.station.station import Station
from edge_runtime.web.connections import Connections
from edge_runtime.web.dispatch import application
from edge_runtime.web.listening import Listener, listen
from edge_runtime.web.page import Page

log = logging.getLogger(__name__)
# A request that is not HTTP is the client's business, and anyone could fill the log with them.
log.addFilter(
    lambda entry: not (entry.exc_info and isinstance(entry.exc_info[1], HttpProcessingError))
)

_IDLE_CONNECTION_S = 30
_WATCH_S = 0.5


@contextmanager
def serve(station: Station) -> Iterator[Page]:
    """The line comes first: a page that cannot be served is a problem in `status`, no more."""
    with ExitStack() as stack:
        page = stack.enter_context(Page(station))
        try:
            listener = listen(station.settings)
        except EdgeRuntimeError as error:
            page.fail(error)
        else:
            page.url, stop = listener.url, Future[None]()
            thread = threading.Thread(
                target=asyncio.run, args=(_run(page, listener, stop),), name="web", daemon=True
            )
            thread.start()
            stack.callback(thread.join)
            stack.callback(stop.set_result, None)
            log.info("the page is at %s", page.url)
        yield page


async def _run(page: Page, listener: Listener, stop: Future[None]) -> None:
    connections, app = Connections(), application(page, listener.names)
    app.middlewares.insert(0, connections.middleware())
    runner = web.AppRunner(
        app,
        access_log=None,
        logger=log,
        auto_decompress=False,
        keepalive_timeout=_IDLE_CONNECTION_S,
        shutdown_timeout=1,
    )
    try:
        with listener.socket:
            await runner.setup()
            assert runner.server
            async with asyncio.TaskGroup() as tasks:
                accepting = tasks.create_task(connections.accept(listener, runner.server))
                watching = tasks.create_task(_watch(page))
                await asyncio.shield(asyncio.wrap_future(stop))
                watching.cancel()
                accepting.cancel()
    except Exception as error:
        log.exception("the page's server failed")
        page.fail(error)
    await runner.cleanup()


async def _watch(page: Page) -> None:
    while True:
        page.last_verdict.refresh()
        page.shown_parts.expire()
        await asyncio.sleep(_WATCH_S)
