"""`class`."""

from typing import Any

import click
import msgspec

from edge_runtime.api import Sensor
from edge_runtime.cli import common
from edge_runtime.errors import UsageError
from edge_runtime.memory.records import fold
from edge_runtime.station.setup.editor import ClassRow
from edge_runtime.text import counted


def print_classes(rows: list[ClassRow]) -> None:
    click.echo(
        common.table(("Class", "Number", "Verdict", "Examples"), map(msgspec.structs.astuple, rows))
    )


def _delete_class(sensor: Sensor, name: str, yes: bool, as_json: bool) -> None:
    where = ", here and on every other box of the fleet" * sensor.settings.in_fleet
    common.confirm(
        f"Delete class {name} of {sensor.recipe().product} with its examples{where}?", yes
    )
    done = common.with_confirmation(lambda sure: sensor.delete_class(name, confirmed=sure), yes)
    if as_json:
        common.print_json(done)
    else:
        common.say(f"Deleted {done.label}, with {counted(done.examples, 'example')}.")
    common.warn_if_pinned(done.pinned)


@click.command("class")
@click.argument("name")
@click.option("--id", "class_id", type=int, metavar="N", help="0: a number made from the name.")
@click.option("--verdict", type=click.Choice(["pass", "fail", "none"], case_sensitive=False))
@click.option("--place", metavar="NAME", help="In this place alone.  [default: every place]")
@click.option("--rename", metavar="NEW", help="Its number, verdict and history follow.")
@click.option(
    "--delete", is_flag=True, help="Revoke its examples, and drop its number and verdict."
)
@common.yes_option
@common.json_option
@common.with_sensor()
def class_(
    sensor: Sensor,
    name: str,
    class_id: int | None,
    verdict: Any,
    place: str | None,
    rename: str | None,
    delete: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Set the number and verdict that the PLC gets for a class, show them, or rename it."""
    if place is not None and (delete or rename is not None):
        raise UsageError("a class is renamed or deleted in every place; leave out --place")
    if delete:
        if (class_id, verdict, rename) != (None, None, None):
            raise UsageError("--delete goes with no other change")
        _delete_class(sensor, name, yes, as_json)
        return
    if rename is not None:
        renamed = sensor.rename_class(name, rename)
        name = renamed.label
        common.warn_if_pinned(renamed.pinned)
    if (class_id, verdict) != (None, None):
        changed = sensor.set_class(name, place=place, id=class_id, verdict=verdict)
        common.warn_if_pinned(changed.pinned)
    chosen = sensor.recipe()
    rows = sensor.station.recipes.classes(chosen.product, chosen.number or None, place)
    blank = ClassRow(name, chosen.unnamed.class_number(name), "recognised", 0)
    row = next((row for row in rows if fold(row.label) == fold(name)), blank)
    if as_json:
        common.print_json({**msgspec.structs.asdict(row), "recipe": chosen.number})
    else:
        common.say(f"Recipe {chosen.number or 'none'}, product {chosen.product}:")
        print_classes([row])
    if not row.examples:
        common.warn(f"{row.label!r} has no examples yet. Check the spelling, or teach it.")
