"""The journal's entries as msgpack, and their layout in groups. No I/O.

A group has two halves, each starting on a block of its own. The first holds the entries. The
second holds a copy of all but the adds, and the records' names. One bad block therefore costs
only adds, and says which.
"""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import Any

import msgpack
import msgspec

from edge_runtime.memory.blob import Blob
from edge_runtime.memory.records import Add, from_fields, to_fields
from edge_runtime.store import frames
from edge_runtime.store.damage import Damage
from edge_runtime.store.entries import Note, Stored
from edge_runtime.store.seal import Seal

FORMAT = 2

_GROUP_ENTRIES = 512
_GROUP_BYTES = 2 << 20
_FORMAT_1_ADD = {
    "kind", "id", "clock", "who", "origin", "when", "batch",
    "product", "label", "crop", "source", "embedding",
}  # fmt: skip

JournalEntry = Stored | Note | Damage


class FrameKind(IntEnum):
    HEADER = 0
    RECORD = 1
    NOTE = 2
    DAMAGE = 3
    NAMES = 4


def pack(plain: Any) -> bytes:
    return msgpack.packb(plain)


def unpack(payload: bytes) -> Any:
    return msgpack.unpackb(payload, strict_map_key=False)


def to_plain(entry: JournalEntry) -> tuple[FrameKind, Any]:
    if isinstance(entry, Stored):
        return FrameKind.RECORD, (entry.commit, entry.held, to_fields(entry.record))
    kind = FrameKind.NOTE if isinstance(entry, Note) else FrameKind.DAMAGE
    return kind, msgspec.structs.asdict(entry)


def from_plain(kind: int, body: Any, space: str = "") -> JournalEntry:
    """Raises ValueError or TypeError where this is not an entry.

    Adds of format 1 name no space: they are of the `space` in their journal's header.
    """
    if kind == FrameKind.RECORD:
        commit, held, fields = body
        if space and fields["kind"] == "add" and fields.keys() == _FORMAT_1_ADD:
            fields["space"] = space
        return Stored(from_fields(fields), commit, held)
    if kind == FrameKind.NOTE:
        return msgspec.convert(body, Note)
    if kind == FrameKind.DAMAGE:
        return msgspec.convert(body, Damage, builtin_types=(bytes,))
    raise ValueError(f"unknown kind of entry {kind!r}")


def detail_of(entry: JournalEntry) -> Blob | None:
    if isinstance(entry, Stored) and isinstance(entry.record, Add):
        return entry.record.detail
    return None


class LiveSize:
    """About how many bytes the entries so far take, without padding and overwritten notes."""

    def __init__(self) -> None:
        self.total = 0
        self._notes: dict[str, int] = {}

    def add(self, entry: JournalEntry, payload_size: int) -> None:
        size = (payload_size + frames.OVERHEAD) * (2 if _kept_twice(entry) else 1)
        if isinstance(entry, Note):
            self._overwrite(entry.key, 0 if entry.value is None else size)
        else:
            self.total += size

    def extend(self, later: "LiveSize") -> None:
        self.total += later.total - sum(later._notes.values())
        for key, size in later._notes.items():
            self._overwrite(key, size)

    def _overwrite(self, key: str, size: int) -> None:
        self.total += size - self._notes.get(key, 0)
        self._notes[key] = size


class Encoder:
    """Continues a journal from `seal`, which then follows the bytes given out."""

    def __init__(self, seal: Seal, space: str = "") -> None:
        """`space` is that of the format 1 adds that the journal holds already."""
        self.seal = seal
        self.live_size = LiveSize()
        self.details: list[tuple[Blob, int]] = []
        """Those of the adds so far, each with where its frame ends."""
        header = {"format": FORMAT, "space": space, "journal": seal.journal, "commit": seal.commit}
        self._header = pack((FrameKind.HEADER, 0, header))

    def encode(self, entries: Iterable[JournalEntry]) -> Iterator[bytes]:
        """At least one group. Raises ValueError, TypeError or OverflowError for an entry that
        could not be read back, since it would make the whole store unreadable."""
        group: list[tuple[JournalEntry, bytes]] = []
        size = 0
        for serial, entry in enumerate(entries, self.seal.entries):
            if len(group) == _GROUP_ENTRIES or size >= _GROUP_BYTES:
                yield from self._group(group)
                group, size = [], 0
            group.append((entry, payload := _checked_payload(serial, entry)))
            size += len(payload)
        yield from self._group(group)

    def _group(self, entries: list[tuple[JournalEntry, bytes]]) -> Iterator[bytes]:
        first = self.seal.entries
        payloads, copies = [], []
        end = self.seal.length + frames.OVERHEAD + len(self._header)
        names: list[tuple[bytes, int, bool] | None] = []
        for entry, payload in entries:
            payloads.append(payload)
            end += frames.OVERHEAD + len(payload)
            if detail := detail_of(entry):
                self.details.append((detail, end))
            if _kept_twice(entry):
                copies.append(payload)
            names.append(
                (entry.record.id, entry.commit, entry.held) if isinstance(entry, Stored) else None
            )
            self.live_size.add(entry, len(payload))
        self.seal = self.seal._replace(entries=first + len(entries))
        yield self._half(payloads)
        yield self._half([*copies, pack((FrameKind.NAMES, first, names))])

    def _half(self, payloads: list[bytes]) -> bytes:
        start = self.seal.length
        half = bytearray()
        for payload in (self._header, *payloads):
            half += frames.frame(payload, start + len(half))
        half += frames.padding(len(half))
        self.seal = self.seal._replace(length=start + len(half))
        return bytes(half)


def _kept_twice(entry: JournalEntry) -> bool:
    return not (isinstance(entry, Stored) and isinstance(entry.record, Add))


def _checked_payload(serial: int, entry: JournalEntry) -> bytes:
    kind, body = to_plain(entry)
    payload = pack((kind, serial, body))
    if len(payload) > frames.MAX_PAYLOAD:
        raise ValueError(f"it takes {len(payload)} bytes; the limit is {frames.MAX_PAYLOAD}")
    from_plain(kind, unpack(payload)[2])
    return payload
