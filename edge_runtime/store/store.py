"""The one writer of the journal.

A commit appends on a block boundary, syncs, renames the seal and syncs the folder. It never
writes to a block that holds acknowledged data. Compaction and the repair of rot write a new
journal, with a seal of its own, and rename it into place.

A journal of format 1 needs no conversion. Each group names its format, so commits of format 2 are
appended to it, and the next compaction writes all of it anew.
"""

import os
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

from msgspec import structs

from edge_runtime.errors import StoreError
from edge_runtime.memory.records import Record
from edge_runtime.store.codec import Encoder, JournalEntry, LiveSize
from edge_runtime.store.damage import Damage
from edge_runtime.store.detail_on_disk import DetailOnDisk, is_damaged
from edge_runtime.store.disk import Disk, File
from edge_runtime.store.entries import Note, Stored
from edge_runtime.store.reading import JOURNAL, SET_ASIDE, read_store
from edge_runtime.store.replay import Contents, first_header
from edge_runtime.store.seal import PREFIX, Seal

FOLDER = "store"
LEAST_WASTE = 1 << 20
"""Fewer bytes than this are not worth a compaction."""

_DRAFT = "journal.draft"
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
_NO_JOURNAL = Seal("", 0, 0, 0)


def open_store(folder: Path, *, read_only: bool = False) -> tuple["Store", Contents]:
    """`folder` is the data folder. The caller sees to it that there is one writer."""
    return open_on(Disk(folder / FOLDER), read_only=read_only)


def open_on(disk: Disk, *, read_only: bool = False) -> tuple["Store", Contents]:
    store = Store(disk, read_only)
    return store, store._load()


class Store:
    def __init__(self, disk: Disk, read_only: bool) -> None:
        self.damage = Damage()
        self.details = DetailOnDisk()
        self._disk = disk
        self._space = ""
        self._writable = not read_only
        self._seal = _NO_JOURNAL
        self._live_size = LiveSize()
        self._salvage: list[JournalEntry] | None = None
        """What was read from a rotten journal that has yet to be replaced."""
        self._settled = False
        """The folder is known to hold, durably, the journal and its seal, and no leftovers."""
        self._failed_seal: Seal | None = None
        """The seal of a commit that failed, which the folder may show in place of the right one."""

    @property
    def last_commit(self) -> int:
        return self._seal.commit

    @property
    def size(self) -> int:
        return self._seal.length

    def wants_compaction(self, droppable: int = 0) -> bool:
        """True once compaction would free more than it writes, or has damage to take out.

        `droppable` is the bytes of the records that the caller would leave out.
        """
        kept = self._live_size.total - droppable
        return self.size - kept > max(kept, LEAST_WASTE) or self.details.is_damaged

    def commit(
        self, records: Sequence[Record], notes: Sequence[Note] = (), held: bool = False
    ) -> int:
        """All or nothing, and durable on return. See `Damage.arrivals` for lost records."""
        number = self.last_commit + 1
        arrivals = self.damage.arrivals
        stored = (Stored(record, *arrivals.get(record.id, (number, held))) for record in records)
        with self._writing():
            damage = self.damage.healed_by({record.id for record in records})
            entries: Iterable[JournalEntry] = chain(stored, notes)
            if damage.unnamed:
                keys = {*damage.rewritten, *(note.key for note in notes)}
                damage = structs.replace(damage, rewritten=tuple(sorted(keys)))
                entries = chain(entries, [damage])
            self._append(entries, number)
        self.damage = damage
        return number

    def amend_damage(self, **fields: object) -> None:
        with self._writing():
            self._write_damage(structs.replace(self.damage, **fields))

    def acknowledge_damage(self) -> None:
        with self._writing():
            self._write_damage(Damage())

    def compact(
        self, records: Iterable[Stored], notes: Iterable[Note], last_commit: int = 0
    ) -> list[Stored]:
        """Replaces everything. `last_commit` is for records that come with numbers of their own.

        Gives the records written. An add whose detail is damaged is lost, as it is at a start.
        """
        with self._writing():
            kept, lost = [], {}
            for stored in records:
                if is_damaged(stored):
                    lost[stored.record.id] = stored.commit, stored.held
                else:
                    kept.append(stored)
            damage = (
                self._set_aside(self.damage.plus(Damage(lost, places=1))) if lost else self.damage
            )
            self._rewrite(chain(kept, notes), max(self.last_commit, last_commit), damage)
        return kept

    def close(self) -> None:
        self._writable = False
        self.details.on_damage = None

    def _load(self) -> Contents:
        found = read_store(self._disk, self.details)
        if found is None:
            return Contents()
        self._seal, self._live_size, self.damage = found.seal, found.live_size, found.damage
        self._space = found.space
        if found.rotten:
            self._salvage = [*found.contents.records, *found.contents.notes.values()]
        # A full or read-only disk must not stop the line. The next commit tries again.
        with suppress(StoreError), self._writing():
            pass
        return found.contents

    @contextmanager
    def _writing(self) -> Iterator[None]:
        if not self._writable:
            raise StoreError(f"{self._disk.folder} is not open for writing")
        try:
            self._prepare()
            yield
        except BaseException as error:
            self._settled = False
            if not isinstance(error, Exception):
                # Ctrl-C can strike between any two lines. Leave it as a kill would.
                self.close()
                raise
            with suppress(OSError):
                self._settle()
            if isinstance(error, OSError):
                raise StoreError(
                    f"cannot write to {self._disk.folder}: {error.strerror or error}. "
                    "Nothing was changed. Free space or repair the disk, then try again"
                ) from error
            if isinstance(error, ValueError | TypeError | OverflowError):
                raise StoreError(f"this cannot be stored: {error}") from error
            raise

    def _prepare(self) -> None:
        if self._seal == _NO_JOURNAL:
            self._disk.make_folder()
            self._disk.sync_parent()
            self._rewrite((), 0, self.damage)
        elif self._salvage is not None:
            self._rewrite(self._salvage, self.last_commit, self._set_aside(self.damage))
        elif not self._settled:
            self._settle()

    def _set_aside(self, damage: Damage) -> Damage:
        name, names = SET_ASIDE + self._seal.journal, self._disk.names()
        if JOURNAL not in names:
            return damage
        if name not in names:
            self._disk.link(JOURNAL, name)
        return structs.replace(damage, set_aside=(*damage.set_aside, name))

    def _write_damage(self, damage: Damage) -> None:
        if damage != self.damage:
            self._append([damage], self.last_commit)
            self.damage = damage

    def _append(self, entries: Iterable[JournalEntry], number: int) -> None:
        encoder = Encoder(self._seal._replace(commit=number), self._space)
        if not self._journal_is_ours():
            raise StoreError(
                f"{self._disk.folder / JOURNAL} was wiped or replaced while in use. If it was "
                "wiped, `edge-runtime verify --repair` writes it again from the daemon's memory"
            )
        with self._disk.open(JOURNAL, os.O_WRONLY) as file:
            _write(file, encoder, entries)
            file.sync()
        self._failed_seal = encoder.seal
        self._disk.rename(self._seal.name, encoder.seal.name)
        self._disk.sync_folder()
        self._seal, self._failed_seal = encoder.seal, None
        self._live_size.extend(encoder.live_size)
        self._place_details(encoder)

    def _rewrite(self, entries: Iterable[JournalEntry], number: int, damage: Damage) -> None:
        encoder = Encoder(Seal(secrets.token_hex(8), number, 0, 0))
        with self._disk.open(_DRAFT, _CREATE) as file:
            _write(file, encoder, chain([damage] if damage != Damage() else [], entries))
            file.sync()
        with self._disk.open(encoder.seal.name, _CREATE):
            pass
        self._disk.sync_folder()
        self._disk.rename(_DRAFT, JOURNAL)
        self._seal, self._live_size, self.damage = encoder.seal, encoder.live_size, damage
        self._space, self._salvage = "", None
        self.details.start_journal()
        self._place_details(encoder)
        self._settle()

    def _place_details(self, encoder: Encoder) -> None:
        if encoder.details:
            with suppress(OSError), self._disk.open(JOURNAL, os.O_RDONLY) as file:
                for detail, end in encoder.details:
                    self.details.place(file, detail, end, check=True)

    def _settle(self) -> None:
        """Makes the folder agree with `_seal`, after a start, a rewrite or a failure.

        The sync comes first: until then, power loss can bring back a seal or a journal that
        needs what is removed here. At a start it also makes durable what a killed process left.
        """
        disk = self._disk
        if self._failed_seal and self._failed_seal.name in disk.names():
            disk.rename(self._failed_seal.name, self._seal.name)
        disk.sync_folder()
        self._failed_seal = None
        disk.remove(_DRAFT)
        if self._salvage is not None or not self._journal_is_ours():
            return
        for name in disk.names():
            if name.startswith(PREFIX) and name != self._seal.name:
                disk.remove(name)
        with disk.open(JOURNAL, os.O_WRONLY) as file:
            if file.size() > self._seal.length:
                file.truncate(self._seal.length)
        self._settled = True

    def _journal_is_ours(self) -> bool:
        with suppress(FileNotFoundError, ValueError), self._disk.open(JOURNAL, os.O_RDONLY) as file:
            return first_header(file.read, file.size()).journal == self._seal.journal
        return False


def _write(file: File, encoder: Encoder, entries: Iterable[JournalEntry]) -> None:
    offset = encoder.seal.length
    for piece in encoder.encode(entries):
        file.write(offset, piece)
        offset += len(piece)
