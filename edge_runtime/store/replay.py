"""Reads a journal back: everything intact, and an exact account of what is not. No I/O.

Entries are numbered from 0 and the seal counts them, so a missing number is a loss.
"""

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Struct

from edge_runtime.memory.blob import Blob
from edge_runtime.store import frames
from edge_runtime.store.codec import (
    FORMAT,
    FrameKind,
    JournalEntry,
    LiveSize,
    detail_of,
    from_plain,
    unpack,
)
from edge_runtime.store.damage import Damage
from edge_runtime.store.entries import Note, Stored
from edge_runtime.store.seal import Seal

OnDetail = Callable[[Blob, int], None]
"""Is told of each add's detail as it is read, and where it ends in the file."""


class Contents(Struct):
    records: list[Stored] = []
    """Each id once, in commit order."""
    notes: dict[str, Note] = {}


class Header(Struct, frozen=True):
    space: str
    """Of the adds that format 1 wrote into this journal; empty where it wrote none."""
    journal: str
    commit: int


class Replay(Struct):
    space: str
    seal: Seal
    contents: Contents
    live_size: LiveSize
    damage: Damage
    """What earlier starts noted, and what was found now."""
    rotten: bool
    """Damage was found now, in this file."""


def first_header(read: frames.Read, size: int) -> Header:
    """Raises ValueError where there is none, or it is of a newer format."""
    for payload, _ in filter(None, frames.scan(read, size)):
        kind, _, body = unpack(payload)
        if kind == FrameKind.HEADER:
            return _header(body)
    raise ValueError("no part of it is a readable journal")


def replay(
    read: frames.Read,
    size: int,
    header: Header,
    seal: Seal | None,
    on_detail: OnDetail | None = None,
) -> Replay:
    """Without a seal the whole file is taken as acknowledged, and that counts as damage."""
    scan = _Scan(header)
    scan.read(frames.scan(read, seal.length if seal else size), on_detail)
    places, unnamed = scan.places, 0
    as_of = seal.commit if seal else None
    if seal is None:
        seal = Seal(header.journal, scan.commit, scan.count, size)
        places += 1
        unnamed += not scan.ends_whole

    records: dict[bytes, Stored] = {}
    notes: dict[str, Note] = {}
    noted = Damage()
    arrivals = {}
    for serial in range(seal.entries):
        entry = scan.entries.get(serial)
        if isinstance(entry, Stored):
            records.setdefault(entry.record.id, entry)
        elif isinstance(entry, Note):
            notes[entry.key] = entry
        elif isinstance(entry, Damage):
            noted = entry
        elif name := scan.names.get(serial):
            arrivals[name[0]] = (name[1], name[2])
        else:
            unnamed += 1
    if arrivals or unnamed:
        places = max(places, 1)

    damage = noted.plus(Damage(arrivals, unnamed, places, as_of=as_of)).healed_by(records)
    contents = Contents(
        sorted(records.values(), key=attrgetter("commit")),
        {key: note for key, note in notes.items() if note.value is not None},
    )
    return Replay(header.space, seal, contents, scan.live_size, damage, rotten=places > 0)


def _header(body: Any) -> Header:
    if body["format"] > FORMAT:
        raise ValueError(
            f"it has format {body['format']}, and this release reads up to format {FORMAT}; "
            "install a newer edge-runtime"
        )
    return msgspec.convert(body, Header)


class _Scan:
    def __init__(self, header: Header) -> None:
        self._journal, self._space = header.journal, header.space
        self.entries: dict[int, JournalEntry] = {}
        self.names: dict[int, tuple[bytes, int, bool] | None] = {}
        """Only for entries that are missing."""
        self.live_size = LiveSize()
        self.places = 0
        self.commit = 0
        self.count = 0
        self.ends_whole = False

    def read(self, scanned: Iterable[tuple[bytes, int] | None], on_detail: OnDetail | None) -> None:
        entries = self.entries
        kind = None
        for frame in scanned:
            if frame is None:
                self.places += 1
                kind = None
                continue
            payload, end = frame
            kind, serial, body = unpack(payload)
            if kind == FrameKind.HEADER:
                header = _header(body)
                self.commit = max(self.commit, header.commit)
                self.places += header.journal != self._journal
            elif kind == FrameKind.NAMES:
                self.names |= {
                    at: name for at, name in enumerate(body, serial) if at not in entries
                }
                self.count = serial + len(body)
            elif serial not in entries:
                entries[serial] = entry = from_plain(kind, body, self._space)
                self.live_size.add(entry, len(payload))
                if on_detail and (detail := detail_of(entry)) and payload.endswith(detail.read()):
                    on_detail(detail, end)
        self.count = max(self.count, max(entries, default=-1) + 1)
        self.ends_whole = kind == FrameKind.NAMES
