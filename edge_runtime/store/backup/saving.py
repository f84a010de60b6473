"""Makes a backup: the missing parts first, then the manifest, and only then any removal.

A backup replaces an earlier one only if it has all that the earlier one had. Otherwise it gets a
folder of its own, so a second box of the same name, or a wiped one, never costs a backup.
"""

import fcntl
import hashlib
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, structs

from edge_runtime.errors import StoreError
from edge_runtime.memory.records import Revoke
from edge_runtime.settings.schema import Settings
from edge_runtime.store.backup import mounts, packs
from edge_runtime.store.backup.accounts import logins_in, without_logins
from edge_runtime.store.backup.box_files import MODEL, BoxFiles, gather
from edge_runtime.store.backup.encryption import Secrets, encrypt
from edge_runtime.store.backup.manifest import FORMAT, PART, Encrypted, Manifest, Pack, StoredPart
from edge_runtime.store.backup.series import BackupSeries, manifest_name, series_of, stem_of
from edge_runtime.store.backup.target import BackupTarget, Folder
from edge_runtime.store.codec import JournalEntry
from edge_runtime.store.codec import pack as pack_plain
from edge_runtime.store.damage import Damage
from edge_runtime.store.entries import Note, Stored
from edge_runtime.store.store import FOLDER

SAME_DISK = "The backup is on the same disk as the data folder, and would be lost with it."

_LOCK_TIMEOUT_S = 120
_LARGE_NOTE_BYTES = 4096


class StoreCopy(NamedTuple):
    commit: int
    records: Sequence[Stored]
    notes: Mapping[str, Note]
    damage: Damage


class Saved(Struct, frozen=True):
    to: str
    commit: int
    when: int
    records: int
    uploaded: int
    """Bytes."""
    left_out: tuple[str, ...]
    """Secrets that were not saved, for want of a passphrase."""
    same_disk: bool


def save(
    target: BackupTarget,
    settings: Settings,
    state: Callable[[], StoreCopy],
    passphrase: str | None,
    *,
    thorough: bool,
) -> Saved:
    """`thorough` reads back the parts that are there already, and replaces any that rotted.

    `state` is called once this backup has the lock, so that it cannot be older than the last.
    """
    same_disk = False
    if isinstance(target, Folder):
        mounts.require_mounted(target.root)
        target.make(target.root)
        same_disk = mounts.on_same_disk(target.root, settings.data)
    with _backup_lock(target.root if isinstance(target, Folder) else settings.data / FOLDER):
        upload = _Upload(target, settings.name, state(), thorough)
        box_files = gather(settings)
        made = upload.run(box_files, passphrase)
    left_out = () if passphrase else made.left_out
    return Saved(
        upload.series.name,
        made.commit,
        made.when,
        made.record_count,
        upload.sent,
        left_out,
        same_disk,
    )


class _Upload:
    def __init__(self, target: BackupTarget, box: str, state: StoreCopy, thorough: bool) -> None:
        if state.damage.unnamed:
            raise StoreError(
                "no backup is made while the store has losses that it cannot name, since it "
                "might replace a whole one. See `edge-runtime verify`"
            )
        self._box, self._state, self._thorough = box, state, thorough
        self._records_by_pack = {packs.fingerprint(cut): cut for cut in packs.cut(state.records)}
        ours = (series for series, old in series_of(target, box) if self._continues(series, old))
        self.series = next(ours, None) or self._new_series(target)
        self.sent = 0

    def run(self, box_files: BoxFiles, passphrase: str | None) -> Manifest:
        series, old = self.series, self.series.latest
        secrets, logins = old.secrets if old else None, logins_in(self._state.notes)
        if passphrase:
            secrets = self._encrypted(box_files.secrets(logins), passphrase, secrets)
        old_packs = {pack.journal: pack for pack in old.records} if old else {}
        notes, *large_notes = self._note_packs()
        new = Manifest(
            format=FORMAT,
            box=self._box,
            when=int(time.time()),
            space=old.space if old else "",
            commit=self._state.commit,
            records=tuple(self._pack(name, old_packs.get(name)) for name in self._records_by_pack),
            notes=notes,
            large_notes=tuple(large_notes),
            files={name: self._put(data) for name, data in box_files.contents(MODEL).items()},
            settings=box_files.settings,
            paths=box_files.paths,
            left_out=(*box_files.secret_names(), *logins),
            secrets=secrets,
        )
        if old and not series.skipped and structs.replace(new, when=old.when) == old:
            return old
        number = max(series.numbers, default=0) + 1
        self._write(manifest_name(number), new.encode())

        # The backup before this one stays too, in case this manifest rots.
        kept = {manifest_name(number), *(part.name for part in new.parts())}
        if old and old.format < FORMAT:  # Format 1 holds password hashes, so it is not kept.
            self._write(manifest_name(number + 1), new.encode())
            kept.add(manifest_name(number + 1))
        elif old:
            kept.add(manifest_name(series.numbers[-1 - series.skipped]))
            kept.update(part.name for part in old.parts())
        for name in sorted(series.sizes.keys() - kept):
            if name.startswith(("manifest-", PART)):
                series.remove(name)
        return new

    def _continues(self, series: BackupSeries, old: Manifest) -> bool:
        """Whether `old` is an earlier state of this very store."""
        state = self._state
        if old.commit > state.commit:
            return False
        for pack in old.records:
            if pack.journal not in self._records_by_pack:
                for stored in series.unpack(pack, old.space).contents.records:
                    if not self._accounts_for(stored, series):
                        return False
        if old.commit < state.commit:
            return True
        ours, theirs = map(without_logins, (state.notes, series.contents(old, ())[0].notes))
        return all(
            key in ours and pack_plain(note.value) == pack_plain(ours[key].value)
            for key, note in theirs.items()
        )

    def _accounts_for(self, stored: Stored, series: BackupSeries) -> bool:
        record_id = stored.record.id
        if record_id in self._state.damage.arrivals:
            raise StoreError(
                f"{series.name} holds records that this store has lost. Get them back first: "
                f"edge-runtime restore --merge {series.name}"
            )
        if record_id in self._commits:
            return self._commits[record_id] == stored.commit
        return record_id in self._revoked

    @cached_property
    def _commits(self) -> dict[bytes, int]:
        return {stored.record.id: stored.commit for stored in self._state.records}

    @cached_property
    def _revoked(self) -> set[bytes]:
        records = (stored.record for stored in self._state.records)
        return {target for each in records if isinstance(each, Revoke) for target in each.targets}

    def _new_series(self, target: BackupTarget) -> BackupSeries:
        """Its name is repeatable, so that a first upload that was cut goes on where it was."""
        first = self._state.records[0].record.id if self._state.records else b""
        suffixes = (hashlib.sha256(b"%b%d" % (first, n)).hexdigest()[:6] for n in count())
        while True:
            folder = f"{stem_of(self._box)}-{next(suffixes)}"
            if all(name.startswith(PART) or "." in name for name in target.sizes(folder)):
                return BackupSeries(target, folder)

    def _encrypted(self, secrets: Secrets, passphrase: str, old: Encrypted | None) -> Encrypted:
        salt = old.salt if old else os.urandom(16)
        part = self._put(encrypt(secrets, passphrase, salt))
        return Encrypted(part.sha256, part.size, salt)

    def _note_packs(self) -> list[Pack]:
        """The small notes together, and then each large one by itself."""
        state = self._state
        small: list[JournalEntry] = []
        large: list[list[JournalEntry]] = []
        for _, note in sorted(without_logins(state.notes).items()):
            if len(pack_plain(note.value)) < _LARGE_NOTE_BYTES:
                small.append(note)
            else:
                large.append([note])
        if state.damage.arrivals:
            small.append(Damage(state.damage.arrivals))
        return [self._put_pack(entries, "notes") for entries in (small, *large)]

    def _pack(self, name: str, old: Pack | None) -> Pack:
        if old and self._is_uploaded(old):
            return old
        return self._put_pack(self._records_by_pack[name], name)

    def _put_pack(self, entries: Sequence[JournalEntry], name: str) -> Pack:
        part = self._put(packs.encode(entries, name))
        return Pack(part.sha256, part.size, name, len(entries))

    def _put(self, content: bytes) -> StoredPart:
        part = StoredPart.of(content)
        if not self._is_uploaded(part):
            self._write(part.name, content)
        return part

    def _is_uploaded(self, part: StoredPart) -> bool:
        if self.series.sizes.get(part.name) != part.size:
            return False
        return not self._thorough or self.series.intact(part) is not None

    def _write(self, name: str, content: bytes) -> None:
        self.series.write(name, content)
        self.sent += len(content)


@contextmanager
def _backup_lock(folder: Path) -> Iterator[None]:
    """Keeps the mirror and the `backup` command from removing each other's parts."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise StoreError(f"cannot open {folder}: {error.strerror}") from None
    try:
        deadline = time.monotonic() + _LOCK_TIMEOUT_S
        while not _try_lock(descriptor):
            if time.monotonic() > deadline:
                raise StoreError("another backup is under way; try again later")
            time.sleep(0.1)
        yield
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    with suppress(OSError):  # Some network file systems cannot lock a folder at all.
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True
