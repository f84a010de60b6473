"""One box's backups: a folder in the destination, with numbered manifests and their parts."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress

from edge_runtime.errors import StoreError, UsageError
from edge_runtime.store.backup import manifest, packs
from edge_runtime.store.backup.manifest import Manifest, NewerBackup, Pack, StoredPart
from edge_runtime.store.backup.target import BackupTarget
from edge_runtime.store.damage import Damage
from edge_runtime.store.replay import Contents, Replay

_MANIFEST = re.compile(r"manifest-(\d{8})", re.ASCII)
_FOLDER = re.compile(r"(.+)-[0-9a-f]{6}")


class BackupSeries:
    def __init__(self, target: BackupTarget, folder: str) -> None:
        self.target = target
        self.name = f"{target.name.rstrip('/')}/{folder}".rstrip("/")
        self._prefix = f"{folder}/" if folder else ""
        self.sizes = target.sizes(folder)
        self.numbers = sorted(int(m[1]) for name in self.sizes if (m := _MANIFEST.fullmatch(name)))
        self.latest: Manifest | None = None
        self.skipped = 0
        """Manifests after `latest` that were cut short or have rotted."""
        for number in reversed(self.numbers):
            self.latest = manifest.decode(self.read(manifest_name(number)))
            if self.latest:
                break
            self.skipped += 1

    def read(self, name: str) -> bytes:
        return self.target.read(self._prefix + name)

    def write(self, name: str, content: bytes) -> None:
        self.target.write(self._prefix + name, content)
        self.sizes[name] = len(content)

    def remove(self, name: str) -> None:
        self.target.remove(self._prefix + name)

    def intact(self, part: StoredPart) -> bytes | None:
        content = self.read(part.name)
        return content if StoredPart.of(content).sha256 == part.sha256 else None

    def unpack(self, pack: Pack, space: str) -> Replay:
        try:
            return packs.decode(pack, self.read(pack.name), space)
        except (ValueError, TypeError, KeyError) as error:
            raise StoreError(f"cannot read {self.name}/{pack.name}: {error}") from None

    def contents(self, of: Manifest, records: Sequence[Pack]) -> tuple[Contents, Damage]:
        """The damage has `places` only where the backup itself has rotted."""
        contents, damage = Contents(), Damage()
        for pack in (*records, *of.note_packs):
            found = self.unpack(pack, of.space)
            contents.records += found.contents.records
            contents.notes |= found.contents.notes
            damage = damage.plus(found.damage)
        return contents, damage


def manifest_name(number: int) -> str:
    return f"manifest-{number:08}"


def stem_of(box: str) -> str:
    """The start of a box's folder name, in letters that every file system takes."""
    return re.sub(r"[^a-z0-9]+", "-", box.lower()).strip("-") or "box"


def series_of(target: BackupTarget, box: str) -> list[tuple[BackupSeries, Manifest]]:
    """The readable backups that boxes of this name have made here, highest commit first."""
    found = []
    for folder in target.sizes():
        if (match := _FOLDER.fullmatch(folder)) and match[1] == stem_of(box):
            with suppress(NewerBackup):
                series = BackupSeries(target, folder)
                if series.latest and series.latest.box == box:
                    found.append((series, series.latest))
    return sorted(found, key=lambda pair: -pair[1].commit)


def the_backup_in(target: BackupTarget) -> tuple[BackupSeries, Manifest]:
    """`target` is one box's folder, or a destination in which only one box was taught anything."""
    top = BackupSeries(target, "")
    folders = sorted(filter(_FOLDER.fullmatch, top.sizes))
    every = [top] if top.numbers else [BackupSeries(target, folder) for folder in folders]
    every = [series for series in every if series.numbers]
    # A box whose card was wiped makes an empty backup beside its old one.
    taught = [series for series in every if not series.latest or series.latest.records] or every
    if not taught:
        raise StoreError(f"there is no backup in {target.name}")
    if len(taught) > 1:
        choices = "".join(f"\n  {series.name}  {describe(series.latest)}" for series in taught)
        raise UsageError(f"{target.name} holds several backups. Name one of:{choices}")
    if taught[0].latest is None:
        raise StoreError(f"the backup in {taught[0].name} is damaged: no manifest can be read")
    return taught[0], taught[0].latest


def describe(backup: Manifest | None) -> str:
    if backup is None:
        return "damaged"
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(backup.when))
    return f"box {backup.box}, {backup.record_count} records, {when}"
