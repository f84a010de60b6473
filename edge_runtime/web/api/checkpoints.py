"""Checkpoints, the pin, and backups."""

import tempfile
import zipfile
from pathlib import Path
from typing import IO

import msgspec

from edge_runtime.errors import EdgeRuntimeError
from edge_runtime.station.access.users import Role
from edge_runtime.web.downloads import download
from edge_runtime.web.questions import Asked, expect, version_of
from edge_runtime.web.routes import Arguments, Call, Content, InRecipe, route


class Saving(Arguments):
    name: str = ""


class OneCheckpoint(Arguments):
    checkpoint: int


class Pinning(Asked, kw_only=True):
    checkpoint: int | None = None
    """Default: the present state."""


class RollbackTarget(InRecipe, kw_only=True):
    checkpoint: int
    product: str | None = None
    """Default: the recipe's."""


class PlannedRollback(RollbackTarget, kw_only=True):
    version: str | None = None


def _product(call: Call, given: RollbackTarget) -> str:
    return given.product or call.recipe(given).product


@route("GET", "/api/checkpoints", Role.VIEWER)
def checkpoints(call: Call) -> object:
    pin = call.station.snapshots.overview().pin
    return {"pinned": pin and pin.id, "items": call.station.checkpoints.every()[::-1]}


@route("POST", "/api/checkpoints/save", Role.ENGINEER)
def save(call: Call, given: Saving) -> object:
    return call.station.checkpoints.save(call.who, given.name.strip())


@route("POST", "/api/checkpoints/delete", Role.ENGINEER)
def delete(call: Call, given: OneCheckpoint) -> None:
    call.station.checkpoints.delete(str(given.checkpoint), call.who)


@route("POST", "/api/checkpoints/pin", Role.ENGINEER)
def pin(call: Call, given: Pinning) -> object:
    reference = None if given.checkpoint is None else str(given.checkpoint)
    checkpoints = call.station.checkpoints
    if reference and (harm := checkpoints.harm_of_pin(reference, call.station.line.recipe)):
        given.ask(harm)
    return checkpoints.pin(reference, call.who)


@route("POST", "/api/checkpoints/unpin", Role.ENGINEER)
def unpin(call: Call) -> None:
    call.station.checkpoints.unpin(call.who)


@route("POST", "/api/checkpoints/rollback/plan", Role.ENGINEER)
def plan_rollback(call: Call, given: RollbackTarget) -> object:
    checkpoints, reference = call.station.checkpoints, str(given.checkpoint)
    plan = checkpoints.plan_rollback(reference, product := _product(call, given))
    return msgspec.structs.asdict(plan) | {
        "product": product,
        "products": checkpoints.products_with_changed_recipes(reference),
        "version": version_of(plan),
    }


@route("POST", "/api/checkpoints/rollback", Role.ENGINEER)
def rollback(call: Call, given: PlannedRollback) -> object:
    checkpoints, chosen = call.station.checkpoints, (str(given.checkpoint), _product(call, given))
    with call.station.snapshots.unchanged():
        expect(given.version, lambda: checkpoints.plan_rollback(*chosen), "what this would undo")
        return checkpoints.rollback(*chosen, call.who)


@route("POST", "/api/backup/mirror", Role.ENGINEER, "bulk")
def mirror(call: Call) -> None:
    if (mirror_now := call.station.backups.mirror_now) is None:
        raise EdgeRuntimeError("there is nowhere to back up to; set `to` under [backup]")
    mirror_now()


@route("POST", "/api/backup/download", Role.ENGINEER, "bulk")
def download_backup(call: Call) -> Content:
    from edge_runtime.store.backup import saving
    from edge_runtime.store.backup.encryption import read_passphrase
    from edge_runtime.store.backup.target import Folder

    settings, state = call.station.settings, call.station.backups.state
    passphrase = read_passphrase(settings.backup.passphrase_file)

    def write(archive: IO[bytes]) -> None:
        with tempfile.TemporaryDirectory() as name, zipfile.ZipFile(archive, "w") as zipped:
            saving.save(Folder(Path(name)), settings, state, passphrase, thorough=False)
            for file in sorted(filter(Path.is_file, Path(name).rglob("*"))):
                zipped.write(file, file.relative_to(name))
                file.unlink()

    return download("backup.zip", "application/zip", write)
