"""Runs one pull after another, until no peer may hold more than this box."""

import itertools
import random
from collections.abc import Sequence
from typing import NamedTuple

from edge_runtime.fleet.intake import Intake
from edge_runtime.fleet.messages import Busy, PeerReply, PeerRequest, RecordKind
from edge_runtime.fleet.pull import Pull
from edge_runtime.fleet.roster import Peer
from edge_runtime.fleet.sources import Sources
from edge_runtime.fleet.sync_set import SyncSet


class _Running(NamedTuple):
    peer: Peer
    pull: Pull
    covers: dict[RecordKind, bytes]
    """The peer's fingerprints that are covered if the pull ends well."""


class CatchUp:
    def __init__(self, sync_set: SyncSet, intakes: Sequence[Intake], rng: random.Random) -> None:
        self.sources = Sources(sync_set, rng)
        self._sync_set = sync_set
        self._intakes = intakes
        self._numbers = itertools.count()
        self._running: _Running | None = None

    @property
    def peer(self) -> Peer | None:
        running = self._running
        return running.peer if running else None

    @property
    def due(self) -> float:
        return self._running.pull.due if self._running else self.sources.due

    def requests(self, now: float) -> list[tuple[Peer, PeerRequest]]:
        running = self._running or self._start(now)
        if running is None:
            return []
        peer, pull, covers = running
        requests = pull.requests(now) if pull.kinds else []
        if not pull.kinds:
            for fingerprint in covers.values():
                self._sync_set.cover(fingerprint)
            peer.silences = 0
            peer.asked_for_lost |= RecordKind.ADDS in covers
        elif pull.unanswered or peer.gone:
            self.sources.back_off(peer, now, silent=True)
        else:
            return [(peer, request) for request in requests]
        self.abandon()
        return []

    def hear(self, peer: Peer, reply: PeerReply, now: float) -> None:
        running = self._running
        if running is None or running.peer is not peer or not running.pull.awaits(reply.number):
            return
        if isinstance(reply, Busy):
            self.sources.back_off(peer, now, silent=False)
            self.abandon()
        else:
            running.pull.hear(reply, now)

    def abandon(self) -> None:
        """What has arrived is kept, and committed at once."""
        self._running = None
        self._commit_soon()

    def stop_refused(self) -> None:
        """Call it after each flush. Revokes are still fetched when adds are refused."""
        if self._running is None:
            return
        _, pull, covers = self._running
        if self._intakes[RecordKind.REVOKES].refusal:
            self.abandon()
        elif self._intakes[RecordKind.ADDS].refusal and pull.kinds[0] is RecordKind.ADDS:
            del covers[RecordKind.ADDS]
            pull.next_kind()

    def _commit_soon(self) -> bool:
        ready = [intake for intake in self._intakes if intake.pending and not intake.refusal]
        for intake in ready:
            intake.due = 0
        return bool(ready)

    def _kinds(self) -> list[RecordKind]:
        """Those that the store takes. Adds are never compared alone: one that a peer revokes
        during the pass is not fetched, and is covered only by fetching that revoke."""
        if self._intakes[RecordKind.REVOKES].refusal:
            return []
        return [RecordKind.REVOKES] if self._intakes[RecordKind.ADDS].refusal else list(RecordKind)

    def _start(self, now: float) -> _Running | None:
        sync_set, kinds = self._sync_set, self._kinds()
        lost = sync_set.store.lost() if RecordKind.ADDS in kinds else ()

        def has_more(peer: Peer) -> bool:
            return bool(lost and not peer.asked_for_lost) or any(
                peer.hello and sync_set.may_lack(kind, peer.hello.summary) for kind in kinds
            )

        # Until what has arrived is committed, this box's own summary is out of date.
        if self._commit_soon():
            return None
        if (peer := self.sources.choose(has_more, now)) and peer.hello:
            wanted = () if peer.asked_for_lost else lost
            pull = Pull(kinds, sync_set.indexes, self._lacks, wanted, self._numbers, now)
            covers = {kind: peer.hello.summary.fingerprints[kind] for kind in kinds}
            self._running = _Running(peer, pull, covers)
        return self._running

    def _lacks(self, kind: RecordKind, record_id: bytes) -> bool:
        is_pending = record_id in self._intakes[kind].pending
        return not is_pending and self._sync_set.lacks(kind, record_id)
