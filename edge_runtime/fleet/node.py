"""One box's part in the protocol. It has no socket, thread or clock of its own.

A push is only a shortcut. What makes boxes converge is that each announces a summary of its
records, and pulls from any peer whose summary may hold more.

Tell the node what happened, then call `poll`, and again by the time that it returns.
"""

import random
from collections import deque
from collections.abc import Callable, Iterable, Sequence

from msgspec import Raw

from edge_runtime.errors import UsageError
from edge_runtime.fleet import messages
from edge_runtime.fleet.catch_up import CatchUp
from edge_runtime.fleet.channel import Channel, Wire
from edge_runtime.fleet.drops import DropReason, Drops
from edge_runtime.fleet.envelope import Envelope
from edge_runtime.fleet.intake import Intake
from edge_runtime.fleet.messages import (
    Busy,
    Compare,
    Compared,
    Fetch,
    Fetched,
    Hello,
    Push,
    RecordKind,
)
from edge_runtime.fleet.roster import Peer
from edge_runtime.fleet.sync_set import LocalStore, SyncSet, kind_of
from edge_runtime.memory.records import Record
from edge_runtime.store.packing import size_of, unpack_record

_MOST_QUEUED = 4096
_MOST_QUEUED_BYTES = 8 << 20
"""Half of what a peer buffers. Peers pull what is not pushed."""
_GATHER_S = 5.0
"""The longest that fetched records wait for their group to fill."""
_NO_ROOM_RETRY_S = 0.02
_MOST_NAMES = 1000


class Node:
    def __init__(
        self,
        name: str,
        envelope: Envelope,
        store: LocalStore,
        clock: Callable[[], float],
        rng: random.Random,
    ) -> None:
        self.sync_set = SyncSet(store)
        self.intakes = Intake(self.sync_set), Intake(self.sync_set)
        self.catch_up = CatchUp(self.sync_set, self.intakes, rng)
        self.drops = Drops()
        self.channel: Channel | None = None
        self.last_by_name: dict[str, Peer] = {}
        """Outlives sessions, so that a box that went away is still listed."""
        self._name = name
        self._envelope = envelope
        self._clock = clock
        self._rng = rng
        self._lost = frozenset(store.lost())
        self._unpushed: deque[Record] = deque()
        self._unpushed_bytes = 0

    @property
    def refusal(self) -> str:
        """Why the store takes no more of the peers' records."""
        return self.intakes[RecordKind.REVOKES].refusal or self.intakes[RecordKind.ADDS].refusal

    def connect(self, session: bytes, wire: Wire) -> None:
        self.disconnect()
        self.channel = Channel(session, wire, self._envelope, self.drops, self._rng, self._clock())

    def disconnect(self) -> None:
        for peer in self.channel.roster.peers.values() if self.channel else ():
            peer.gone = True
        self.channel = None
        self._unpushed.clear()
        self._unpushed_bytes = 0
        self.catch_up.abandon()

    def committed(self, records: Sequence[Record]) -> None:
        """Records that became durable on this box other than through the node."""
        self.sync_set.insert(records)
        lost, sources = frozenset(self.sync_set.store.lost()), self.catch_up.sources
        if self.channel and not lost <= self._lost:  # Damage was found just now.
            for peer in self.channel.roster.peers.values():
                peer.asked_for_lost = False
                if peer.hello:
                    sources.offer(peer, peer.hello, self.channel.fleet_size, self._clock())
        self._lost = lost
        count = len(self._unpushed) + len(records)
        size = self._unpushed_bytes + sum(map(size_of, records))
        if self.channel and count <= _MOST_QUEUED and size <= _MOST_QUEUED_BYTES:
            self._unpushed_bytes = size
            self._unpushed += sorted(records, key=kind_of)

    def hear(self, topic: str, payload: bytes) -> None:
        channel, now = self.channel, self._clock()
        if channel is None or (heard := channel.hear(topic, payload, now)) is None:
            return
        peer, message = heard
        match message:
            case Hello():
                self._meet(peer, message)
                self.catch_up.sources.offer(peer, message, channel.fleet_size, now)
            case Push():
                self._take(message.records, now)
            case Compare() | Fetch():
                if channel.wire.has_room and self.catch_up.sources.may_serve(peer, message, now):
                    channel.send(self.sync_set.answer(message), peer)
                else:
                    channel.send(Busy(message.number), peer)
            case Compared() | Fetched() | Busy():
                if isinstance(message, Fetched):
                    self._take(message.records, now + _GATHER_S)
                self.catch_up.hear(peer, message, now)

    def poll(self) -> float:
        # Requests go first, so that their replies travel while a group is being committed.
        self._pull()
        now = self._clock()
        if any(intake.due <= now for intake in self.intakes):
            for intake in self.intakes:
                intake.flush(now)
            self.catch_up.stop_refused()
            return now
        due = min(intake.due for intake in self.intakes)
        if channel := self.channel:
            due = min(due, self.catch_up.due, channel.roster.expire(now), self._send(channel, now))
        return due

    def _pull(self) -> None:
        if self.channel:
            for peer, request in self.catch_up.requests(self._clock()):
                self.channel.send(request, peer)

    def _send(self, channel: Channel, now: float) -> float:
        while self._unpushed and channel.wire.has_room:
            packed, used = messages.pack_records(self._unpushed)
            channel.send(Push(packed))
            for _ in range(used):
                self._unpushed_bytes -= size_of(self._unpushed.popleft())
        if self._unpushed:
            # A hello now would make peers pull what is about to be pushed.
            return now + _NO_ROOM_RETRY_S
        is_pulling, sync_set = self.catch_up.peer is not None, self.sync_set
        hello = Hello(
            self._name, sync_set.summary, is_pulling, bool(self.refusal), sync_set.store.waiting()
        )
        channel.announce(hello, not is_pulling, now)
        return channel.hello_due

    def _meet(self, peer: Peer, hello: Hello) -> None:
        peer.hello = hello
        self.last_by_name.pop(hello.name, None)
        self.last_by_name[hello.name] = peer
        if len(self.last_by_name) > _MOST_NAMES:
            del self.last_by_name[next(iter(self.last_by_name))]

    def _take(self, records: Iterable[Raw], due: float) -> None:
        for packed in records:
            try:
                record = unpack_record(bytes(packed))
                self.sync_set.store.check(record)
            except (ValueError, UsageError) as error:
                self.drops.note(DropReason.BAD_RECORD, self._clock(), str(error))
            else:
                self.intakes[kind_of(record)].put(record, due)
