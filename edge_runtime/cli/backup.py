"""`backup` and `restore`. They reach the destination as the user, not as the sandboxed daemon."""

import os
import sys
from pathlib import Path

import click
from msgspec import structs

from edge_runtime.box.instances import config_for
from edge_runtime.cli import common
from edge_runtime.errors import EdgeRuntimeError, StoreError, UsageError
from edge_runtime.settings.loading import load_settings
from edge_runtime.settings.schema import Settings
from edge_runtime.station.control.opening import open_station, sole_writer
from edge_runtime.station.history.backups import to_merge
from edge_runtime.station.history.carry_over import carried_over, is_in_use
from edge_runtime.station.line.running_recipe import recipe_to_run
from edge_runtime.station.state.notes import Notes
from edge_runtime.store.backup.accounts import USER
from edge_runtime.store.backup.encryption import read_passphrase
from edge_runtime.store.backup.manifest import Manifest
from edge_runtime.store.backup.opening import open_target
from edge_runtime.store.backup.restoring import fetch, install
from edge_runtime.store.backup.saving import SAME_DISK, StoreCopy, save
from edge_runtime.store.backup.series import BackupSeries, describe, the_backup_in
from edge_runtime.store.disk import Disk
from edge_runtime.store.reading import read_store
from edge_runtime.store.replay import Replay
from edge_runtime.store.store import FOLDER

_PASSPHRASE = "EDGE_RUNTIME_PASSPHRASE"

passphrase_file_option = click.option(
    "--passphrase-file",
    type=Path,
    metavar="FILE",
    help=f"Holds the passphrase for keys, certificates and passwords. Or set {_PASSPHRASE}.",
)


@click.command()
@click.argument("dest", required=False)
@passphrase_file_option
@click.option("--ask-passphrase", is_flag=True, help="Type the passphrase.")
@common.json_option
@common.with_settings
def backup(
    settings: Settings,
    dest: str | None,
    passphrase_file: Path | None,
    ask_passphrase: bool,
    as_json: bool,
) -> None:
    """Copy the model, memory, recipes, users and settings to a folder or URL.

    DEST defaults to `to` under [backup] in the settings. Only what changed is sent; what is
    there already is checked. Keys, certificates and passwords, users' too, go only
    under a passphrase.
    """
    target = open_target(settings.backup.to if dest is None else dest, settings.backup)
    disk, nothing = Disk(settings.data / FOLDER), f"there is nothing to back up in {settings.data}"
    if not disk.names():
        raise StoreError(nothing)

    def state() -> StoreCopy:
        if (found := read_store(disk)) is None:
            raise StoreError(nothing)
        contents = found.contents
        return StoreCopy(found.seal.commit, contents.records, contents.notes, found.damage)

    passphrase: str | None
    if ask_passphrase:
        passphrase = click.prompt("Passphrase", hide_input=True, confirmation_prompt=True, err=True)
    else:
        passphrase = _passphrase(passphrase_file, settings)
    saved = save(target, settings, state, passphrase, thorough=True)
    if as_json:
        common.print_json(saved)
    else:
        common.say(
            f"Backed up {saved.records} records to {saved.to}; sent {saved.uploaded / 1e6:.1f} MB."
        )
    if saved.left_out:
        common.warn(f"Not sent without --ask-passphrase: {', '.join(saved.left_out)}.")
    if saved.same_disk:
        common.warn(SAME_DISK)


@click.command()
@click.argument("source")
@click.option("--merge", is_flag=True, help="Only add its records to this box's.")
@click.option("--salvage", is_flag=True, help="Restore what is intact of a damaged backup.")
@passphrase_file_option
@common.yes_option
@common.json_option
@click.option("--data", type=Path, metavar="DIR", help="The data folder.")
@click.option("--config", type=Path, metavar="FILE", help="The settings file; it need not exist.")
def restore(
    source: str,
    merge: bool,
    salvage: bool,
    passphrase_file: Path | None,
    yes: bool,
    as_json: bool,
    data: Path | None,
    config: Path | None,
) -> None:
    """Make this box the one that SOURCE holds: model, memory, recipes, pin, users and settings.

    Stop the daemon first, unless you only --merge. What is replaced is kept in the data folder.
    """
    if merge and salvage:
        raise UsageError("a damaged backup cannot be merged: it could bring back what was undone")
    config = config or config_for(data)
    is_new = config is not None and not merge and not config.exists()
    settings = load_settings(None if is_new else config, data)
    if config:
        settings = structs.replace(settings, file=config.absolute())
    series, manifest = the_backup_in(open_target(source, settings.backup))
    if series.skipped:
        common.warn("The newest backup was cut short or is damaged; this is the one before it.")
    if merge:
        _merge(settings, series, manifest, as_json)
        return

    passphrase = _passphrase(passphrase_file, settings)
    if manifest.secrets and passphrase is None and sys.stdin.isatty():
        question = "Passphrase (none restores without keys)"
        passphrase = click.prompt(question, "", hide_input=True, show_default=False, err=True)
    with sole_writer(settings.data):
        _replace(settings, series, manifest, passphrase, salvage, yes, as_json)


def _passphrase(file: Path | None, settings: Settings) -> str | None:
    given = read_passphrase(file) if file else os.environ.get(_PASSPHRASE)
    return read_passphrase(settings.backup.passphrase_file) if given is None else given


def _merge(settings: Settings, series: BackupSeries, manifest: Manifest, as_json: bool) -> None:
    with open_station(settings) as station:
        contents, damage = series.contents(manifest, manifest.records)
        if damage.places and damage.losses:
            raise StoreError(f"{series.name} is damaged, so nothing was merged; back up again")
        lost, who = frozenset(station.backups.damage().lost), f"the backup of {manifest.box}"
        merged = sum(station.backups.merge(batch, who) for batch in to_merge(contents, lost))
        station.backups.finish_merge()
        pinned = bool(station.health.status().pinned)
    if as_json:
        common.print_json({"box": manifest.box, "merged": merged, "pinned": pinned})
    else:
        common.say(f"Added {merged} new records from {describe(manifest)}.")
    common.warn_if_pinned(pinned)


def _replace(
    settings: Settings,
    series: BackupSeries,
    manifest: Manifest,
    passphrase: str | None,
    salvage: bool,
    yes: bool,
    as_json: bool,
) -> None:
    fetched = fetch(series, manifest, passphrase)
    problems = "; ".join(fetched.problems)
    if problems and not salvage:
        raise StoreError(
            f"{series.name} is damaged ({problems}), so nothing was changed. "
            "--salvage restores the rest"
        )
    own, holds = _store_in(settings.data)
    if holds:
        common.confirm(f"{settings.data} holds {holds}. Replace it with {describe(manifest)}?", yes)
    fetched = carried_over(fetched, own)
    recipe = recipe_to_run(Notes(fetched.contents.notes))
    file = settings.file or settings.data / "config.toml"
    aside = install(fetched, settings.data, file)
    if as_json:
        common.print_json(
            {
                "box": manifest.box,
                "when": manifest.when,
                "records": len(fetched.contents.records),
                "settings": None if manifest.settings is None else str(file),
                "recipe": recipe or None,
                "replaced": aside and str(aside),
                "left_out": fetched.left_out,
            }
        )
    else:
        common.say(f"Restored {describe(manifest)}, into {settings.data}.")
        if manifest.settings is not None:
            common.say(f"Its settings are in {file}.")
        if recipe != 1:
            common.say(f"The line will run recipe {recipe or 'none, until one is named'}.")
        if aside:
            common.say(f"What was here before is in {aside}.")
    if fetched.left_out:
        why = "need the passphrase" if manifest.secrets else "were backed up with no passphrase"
        common.warn(f"Not restored, since secrets {why}: {', '.join(fetched.left_out)}.")
    if any(name.startswith(USER) for name in fetched.left_out):
        common.warn("Those users cannot sign in until `edge-runtime user add` sets a password.")
    if problems:
        raise EdgeRuntimeError(f"the backup was damaged: {problems}")


def _store_in(data: Path) -> tuple[Replay | None, str]:
    """The store, where it can be read, and what it holds, in words. That is empty for nothing."""
    try:
        found = read_store(Disk(data / FOLDER))
    except StoreError:
        return None, "a store that cannot be read"
    if found is None or not is_in_use(found.contents):
        return found, ""
    return found, f"a store with {len(found.contents.records)} records, and its recipes and users"
