"""`place`."""

from typing import Any

import click

from edge_runtime.api import Sensor
from edge_runtime.cli import common, values
from edge_runtime.station.setup.editor import PlaceRow
from edge_runtime.text import counted


def print_places(rows: list[PlaceRow]) -> None:
    cells = (
        (
            bit,
            row.name or None,
            values.area_text(row),
            row.like or None,
            row.expect or None,
            values.strictness_text(row.strictness),
            "on" if row.defects else "off",
            row.examples,
        )
        for bit, row in enumerate(rows)
    )
    head = ("Bit", "Place", "Region", "Like", "Expects", "Strictness", "Defects", "Examples")
    click.echo(common.table(head, cells))


def _show(sensor: Sensor, as_json: bool) -> None:
    (common.print_json if as_json else print_places)(sensor.places())


@click.group()
def place() -> None:
    """A place is a named region with its own classes. A part passes if every place does."""


@place.command("list")
@common.json_option
@common.with_sensor(read_only=True)
def list_(sensor: Sensor, as_json: bool) -> None:
    """List the recipe's places, in the order of their bits for the PLC."""
    _show(sensor, as_json)


@place.command("set")
@click.argument("name")
@values.area_options
@click.option("--like", metavar="PLACE", help="Share its examples, size and masks. Or none.")
@click.option("--expect", metavar="CLASS", help="The one class that passes here. Or none.")
@common.yes_option
@common.json_option
@common.with_sensor()
def set_(sensor: Sensor, name: str, yes: bool, as_json: bool, **fields: Any) -> None:
    """Make or change place NAME. The first named place replaces the recipe's unnamed one."""
    fields |= {key: "" for key in ("like", "expect") if (fields[key] or "").lower() == "none"}
    replaced = sum(row.examples for row in sensor.places() if not row.name)
    changed = common.with_confirmation(
        lambda sure: sensor.set_place(name, confirmed=sure, **fields), yes
    )
    _show(sensor, as_json)
    common.warn_if_pinned(changed.pinned)
    if replaced:
        common.warn(f"The unnamed place's {counted(replaced, 'example')} no longer count.")


@place.command()
@click.argument("name")
@common.yes_option
@common.json_option
@common.with_sensor()
def delete(sensor: Sensor, name: str, yes: bool, as_json: bool) -> None:
    """Delete place NAME. Its examples stay."""
    changed = common.with_confirmation(lambda sure: sensor.delete_place(name, confirmed=sure), yes)
    _show(sensor, as_json)
    common.warn_if_pinned(changed.pinned)
