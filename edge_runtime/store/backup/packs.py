"""Cuts the records into packs, so that a change alters few of them. No I/O.

A hash of each record's id decides whether a pack ends after it. The cuts therefore stay where they
are when records come and go elsewhere, and need no memory of earlier backups. The records after
the last cut go into smaller packs, so that a single teach uploads only a handful of them. A large
record ends a pack more often, so that packs are of about one size whatever they hold.
"""

import hashlib
import zlib
from collections.abc import Iterator, Sequence

from edge_runtime.store import frames
from edge_runtime.store.backup.manifest import Pack
from edge_runtime.store.codec import Encoder, JournalEntry
from edge_runtime.store.entries import Stored
from edge_runtime.store.packing import size_of
from edge_runtime.store.replay import Header, Replay, replay
from edge_runtime.store.seal import Seal

_MEAN_SIZES = (512, 64, 8)
_MAX_SIZE = 2048
_UNIT_BYTES = 2500
"""Sizes count records of this many bytes."""


def cut(records: Sequence[Stored]) -> Iterator[Sequence[Stored]]:
    start = 0
    for mean in _MEAN_SIZES:
        size = 0
        for end in range(start + 1, len(records) + 1):
            record = records[end - 1].record
            units = max(size_of(record) // _UNIT_BYTES, 1)
            size += units
            if zlib.crc32(record.id) % mean < units or size >= _MAX_SIZE:
                yield records[start:end]
                start, size = end, 0
    if start < len(records):
        yield records[start:]


def fingerprint(records: Sequence[Stored]) -> str:
    """Records never change, so this tells what a pack holds without encoding it."""
    digest = hashlib.sha256()
    for stored in records:
        digest.update(b"%b%d,%d;" % (stored.record.id, stored.commit, stored.held))
    return digest.hexdigest()[:32]


def encode(entries: Sequence[JournalEntry], journal: str) -> bytes:
    return b"".join(Encoder(Seal(journal, 0, 0, 0)).encode(entries))


def decode(pack: Pack, content: bytes, space: str) -> Replay:
    """What is intact, and what is lost, as for the journal."""
    seal = Seal(pack.journal, 0, pack.entries, pack.size)
    return replay(frames.reader(content), len(content), Header(space, pack.journal, 0), seal)
