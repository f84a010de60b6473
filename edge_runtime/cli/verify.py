"""`verify`."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from edge_runtime.cli import common
from edge_runtime.errors import EdgeRuntimeError, ModelError, StoreError
from edge_runtime.memory.records import Add
from edge_runtime.memory.space import Space
from edge_runtime.settings.schema import Settings
from edge_runtime.station.control.opening import open_station
from edge_runtime.station.state import retention
from edge_runtime.station.state.admission import fits, known_spaces
from edge_runtime.station.state.notes import Notes
from edge_runtime.store.backup.opening import open_target
from edge_runtime.store.backup.restoring import fetch
from edge_runtime.store.backup.series import describe, the_backup_in
from edge_runtime.store.damage import Damage
from edge_runtime.store.disk import Disk
from edge_runtime.store.reading import read_store
from edge_runtime.store.replay import Contents, Replay
from edge_runtime.store.store import FOLDER
from edge_runtime.vision.model import exported_model, model_folder, read_model, space_of


@click.command()
@click.option("--backup", "source", metavar="SOURCE", help="Check this backup instead.")
@click.option(
    "--repair", is_flag=True, help="Rewrite a damaged store, and heal it from the mirror."
)
@common.json_option
@common.with_settings
def verify(settings: Settings, source: str | None, repair: bool, as_json: bool) -> None:
    """Read every byte of the store and the model from the disk, and report any damage.

    It changes nothing unless you ask for --repair, and is safe while the daemon runs.
    """
    if source is not None and repair:
        raise click.UsageError("--repair is for the store; `edge-runtime backup` mends a backup")
    if source is None:
        what, contents, damage, problems = _check_box(settings, repair)
    else:
        what, contents, damage, problems = _check_backup(settings, source)
    if as_json:
        common.print_json(
            {
                "ok": not problems,
                "records": len(contents.records),
                "notes": len(contents.notes),
                "damaged_places": damage.places,
                "lost": damage.losses,
                "lost_ids": [lost.hex() for lost in damage.lost],
                "set_aside": damage.set_aside,
                "problems": problems,
            }
        )
    else:
        intact = f"{len(contents.records)} records and {len(contents.notes)} notes are intact"
        common.say(f"{what}: {intact}{'.' if problems else '; none is lost.'}")
    for problem in problems:
        common.warn(problem)
    if damage.set_aside and not problems:
        common.warn(
            "The store was damaged before, and is whole again. "
            "Replace the card; `edge-runtime acknowledge` clears this notice."
        )
    sys.exit(1 if problems else 0)


def _check_box(settings: Settings, repair: bool) -> tuple[str, Contents, Damage, list[str]]:
    if not settings.data.is_dir():
        raise EdgeRuntimeError(f"there is no data folder {settings.data}")
    disk, spaces = Disk(settings.data / FOLDER), known_spaces(space_of(settings.model))
    if repair and _needs_repair(disk):
        with open_station(settings) as station:
            station.backups.rewrite()
            station.backups.heal_from_mirror()
    found = read_store(disk, uncached=True)
    problems = list(_damaged_models(model_folder(settings.data)))
    if found is None:
        return str(settings.data), Contents(), Damage(), problems
    problems += [
        *_damage_found(found),
        *_inconsistencies(found.contents, spaces),
    ]
    return str(settings.data), found.contents, found.damage, problems


def _needs_repair(disk: Disk) -> bool:
    try:
        found = read_store(disk, uncached=True)
    except StoreError:
        return True
    return found is not None and bool(found.rotten or found.damage.losses)


def _check_backup(settings: Settings, source: str) -> tuple[str, Contents, Damage, list[str]]:
    series, manifest = the_backup_in(open_target(source, settings.backup))
    found = fetch(series, manifest, None)
    faults = found.problems + ["its newest manifest cannot be read"] * bool(series.skipped)
    if found.damage.places:
        faults.append(f"records or notes are damaged in {found.damage.places} places")
    problems = [f"The backup is damaged: {fault}. Back up again to mend it." for fault in faults]
    return f"{series.name} ({describe(manifest)})", found.contents, found.damage, problems


def _damage_found(found: Replay) -> Iterator[str]:
    damage = found.damage
    if found.rotten:
        yield (
            f"The journal is damaged (places: {damage.places}). Run `edge-runtime verify "
            "--repair` before any restart: a running daemon can still write it out whole."
        )
    if damage.losses:
        yield (
            f"Records known to be lost: {len(damage.lost)}; unknown entries: {damage.unnamed}. "
            "A peer, the mirror or `edge-runtime restore` brings them back; "
            "`edge-runtime acknowledge` gives them up."
        )


def _inconsistencies(contents: Contents, spaces: dict[str, Space]) -> Iterator[str]:
    for stored in contents.records:
        if isinstance(stored.record, Add) and not fits(stored.record, spaces):
            yield f"Record {stored.record.id.hex()} has an embedding of the wrong size."
    notes = Notes(contents.notes)
    for mark in filter(None, {*retention.checkpoints(notes), retention.pinned(notes)}):
        if retention.has_lost_recipes(mark, notes):
            yield f"Checkpoint {mark.id} has lost its recipes."


def _damaged_models(folder: Path) -> Iterator[str]:
    for path in sorted(folder.glob("*.tflite")):
        try:
            exported_model(path, read_model(path))
        except ModelError as error:
            yield f"{error}."
