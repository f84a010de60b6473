"""One session's subscriptions: asyncua's service, within limits, over the session's own view."""

import asyncio
import itertools
import math
import secrets
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from asyncua import ua

from edge_runtime.plc.opcua import limits
from edge_runtime.plc.opcua.asyncua_internals import Report, SessionSubscriptions
from edge_runtime.plc.opcua.connection import ServiceRequest
from edge_runtime.plc.opcua.nodes import own_path
from edge_runtime.plc.opcua.refusal import Code, Refusal
from edge_runtime.plc.tags import Value

Tags = dict[str, Value]
Reader = Callable[[Tags, ua.NodeId, int], ua.DataValue]

_LONGEST_PUBLISHING_MS = 3_600_000
_KEEP_ALIVE_MS = 1000
"""For a client that leaves the choice to the server."""
_ids = itertools.count(1 + secrets.randbelow(2**30))
"""OPC UA wants a subscription's id to be unique on the server, and to start at random."""


@dataclass(slots=True)
class _Watch:
    node: ua.NodeId
    attribute: int
    report: Report
    last: object = None


class _Publish(NamedTuple):
    request: ServiceRequest
    acknowledged: list[ua.StatusCode]
    arrived: float


class _SessionView:
    """The nodes as one session sees them, and those of them that it watches."""

    def __init__(self, tags: Callable[[], Tags], read: Reader) -> None:
        self.watches: dict[int, _Watch] = {}
        self._tags, self._read = tags, read
        self._handles = itertools.count(1)

    def read(self, node: ua.NodeId, attribute: int) -> ua.DataValue:
        return self._read(self._tags(), node, attribute)

    def watch(self, node: ua.NodeId, attribute: int, to: Report) -> tuple[ua.StatusCode, int]:
        status = self.read(node, attribute).StatusCode
        if len(self.watches) >= limits.MONITORED_ITEMS:
            status = ua.StatusCode(Code.BadTooManyMonitoredItems)
        handle = next(self._handles)
        if status.is_good():
            self.watches[handle] = _Watch(node, attribute, to)
        return status, handle

    def unwatch(self, handle: int) -> None:
        self.watches.pop(handle, None)

    async def report(self) -> None:
        """Nothing here suspends, so one notification carries all the tags that changed together."""
        tags, second = self._tags(), int(time.time())
        for handle, watch in list(self.watches.items()):
            # Besides the tags only the server's clock changes.
            now = tags.get(own_path(watch.node), second)
            if now != watch.last:
                watch.last = now
                await watch.report(handle, self._read(tags, watch.node, watch.attribute))


class Subscriptions:
    def __init__(self, tags: Callable[[], Tags], read: Reader) -> None:
        self._loop = asyncio.get_running_loop()
        self._view = _SessionView(tags, read)
        self.publisher = SessionSubscriptions(self._view)
        self._queued: deque[_Publish] = deque()
        self._late: dict[int, None] = {}
        self._reporting: asyncio.Task[None] | None = None

    @property
    def is_watching(self) -> bool:
        return bool(self._view.watches)

    def notify(self) -> None:
        if self._view.watches and (self._reporting is None or self._reporting.done()):
            self._reporting = self._loop.create_task(self._view.report())

    async def create(self, asked: ua.CreateSubscriptionParameters) -> ua.CreateSubscriptionResult:
        return await self.publisher.create(next(_ids), _revised(asked), self._take, self._send)

    def modify(self, asked: ua.ModifySubscriptionParameters) -> ua.ModifySubscriptionResult:
        return self.publisher.modify_subscription(_revised(asked))

    async def delete(self, ids: list[int]) -> list[ua.StatusCode]:
        results: list[ua.StatusCode] = await self.publisher.delete_subscriptions(ids)
        if not self.publisher.ids:
            self.dismiss(Code.BadNoSubscription)
        return results

    async def close(self) -> None:
        await self.delete(self.publisher.ids)

    def dismiss(self, code: int) -> None:
        while self._queued:
            self._queued.popleft().request.fail(code)

    async def publish(self, request: ServiceRequest, acknowledgements: list[Any]) -> None:
        _, acknowledged = self.publisher.publish(acknowledgements)
        publish = _Publish(request, acknowledged, time.monotonic())
        for number in list(self._late):
            del self._late[number]
            if await self.publisher.publish_late(number, publish):
                return
        self._queued.append(publish)
        if len(self._queued) > 2 * limits.SUBSCRIPTIONS:
            self._queued.popleft().request.fail(Code.BadTooManyPublishRequests)

    def _take(self, number: int) -> _Publish | None:
        while self._queued:
            publish = self._queued.popleft()
            timeout_ms = publish.request.header.TimeoutHint
            if not 0 < timeout_ms < (time.monotonic() - publish.arrived) * 1000:
                return publish
            publish.request.fail(Code.BadTimeout)
        self._late[number] = None
        return None

    async def _send(self, result: ua.PublishResult, publish: _Publish) -> None:
        result.Results = publish.acknowledged
        publish.request.answer(ua.PublishResponse(Parameters=result))


def bound_items(items: list[Any]) -> None:
    """Brings monitored items' parameters within the limits, in place."""
    for item in items:
        asked = item.RequestedParameters
        asked.QueueSize = int(limits.clamp(asked.QueueSize, 1, limits.QUEUE_SIZE))
        if isinstance(asked.Filter, ua.AggregateFilter):
            raise Refusal(Code.BadMonitoredItemFilterUnsupported)
        if not isinstance(asked.Filter, ua.DataChangeFilter | ua.EventFilter):
            asked.Filter = None


def _revised(asked: Any) -> Any:
    interval = asked.RequestedPublishingInterval = limits.clamp(
        asked.RequestedPublishingInterval, limits.SHORTEST_PUBLISHING_MS, _LONGEST_PUBLISHING_MS
    )
    keep_alive = asked.RequestedMaxKeepAliveCount or math.ceil(_KEEP_ALIVE_MS / interval)
    asked.RequestedMaxKeepAliveCount = keep_alive
    asked.RequestedLifetimeCount = max(
        asked.RequestedLifetimeCount,
        3 * keep_alive,
        math.ceil(limits.SHORTEST_SUBSCRIPTION_MS / interval),
    )
    return asked
