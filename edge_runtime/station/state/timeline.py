"""The records on this box, with the commit that brought each, and the memory at any commit."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from edge_runtime.memory.record_set import RecordSet
from edge_runtime.memory.records import Record, Revoke
from edge_runtime.store.entries import Stored


class Revision(NamedTuple):
    """The memory as it stood at a commit."""

    commit: int
    accepted: int
    """Records held for review count if they arrived by this commit."""

    def sees(self, stored: Stored) -> bool:
        return stored.commit <= (self.accepted if stored.held else self.commit)


class Timeline:
    def __init__(self, records: Iterable[Stored], accepted: int) -> None:
        self.stored: dict[bytes, Stored] = {}
        self.live = RecordSet()
        self.waiting: list[Stored] = []
        self.clock = 0
        self.accepted = accepted
        self._revokes_of: dict[bytes, tuple[Stored, ...]] = {}
        for stored in records:
            self.insert(stored)

    def insert(self, stored: Stored) -> None:
        record = stored.record
        self.stored[record.id] = stored
        self.clock = max(self.clock, record.clock)
        if isinstance(record, Revoke):
            for target in record.targets:
                self._revokes_of[target] = (*self._revokes_of.get(target, ()), stored)
        if stored.held and stored.commit > self.accepted:
            self.waiting.append(stored)
        else:
            self.live.insert(record)
            if self.waiting and isinstance(record, Revoke):  # Its teacher took it back.
                gone = set(record.targets)
                self.waiting = [one for one in self.waiting if one.record.id not in gone]

    def accept(self, commit: int) -> None:
        self.accepted = commit
        for stored in self.waiting:
            if stored.commit <= commit:
                self.live.insert(stored.record)
        self.waiting = [stored for stored in self.waiting if stored.commit > commit]

    def revoked(self, record_id: bytes) -> bool:
        """Whether any stored revoke names it, even one that waits for review."""
        return record_id in self._revokes_of

    def lacks(self, record: Record) -> bool:
        if record.id in self.stored:
            return False
        return isinstance(record, Revoke) or not self.revoked(record.id)

    def at(self, revision: Revision) -> RecordSet:
        return RecordSet(stored.record for stored in self.stored.values() if revision.sees(stored))

    def droppable(self, revisions: Sequence[Revision]) -> list[Stored]:
        """The revoked adds that none of `revisions` still sees unrevoked."""
        return [
            stored
            for target, revokes in self._revokes_of.items()
            if (stored := self.stored.get(target))
            and not isinstance(stored.record, Revoke)
            and not any(one.sees(stored) and not any(map(one.sees, revokes)) for one in revisions)
        ]

    def needed(self, revisions: Sequence[Revision]) -> list[Stored]:
        dropped = {stored.record.id for stored in self.droppable(revisions)}
        return [stored for id_, stored in self.stored.items() if id_ not in dropped]

    def keep_only(self, kept: Iterable[Stored]) -> None:
        self.stored = {stored.record.id: stored for stored in kept}
        self.waiting = [stored for stored in self.waiting if stored.record.id in self.stored]
