"""`recipe`."""

from functools import partial
from pathlib import Path
from typing import IO, Any

import click
import msgspec

from edge_runtime.api import Sensor, locator_of
from edge_runtime.cli import common, values
from edge_runtime.cli.classes import print_classes
from edge_runtime.cli.place import print_places
from edge_runtime.errors import UsageError
from edge_runtime.inspection.editing import parse_region
from edge_runtime.inspection.recipe import MAX_RECIPE, Recipe
from edge_runtime.memory.records import Region
from edge_runtime.settings.model import MODEL_NAMES
from edge_runtime.settings.schema import Settings
from edge_runtime.station.control.opening import open_station
from edge_runtime.station.setup.transfer import MAX_FILE_BYTES
from edge_runtime.station.station import Operations
from edge_runtime.text import counted
from edge_runtime.vision.model import obtain

_NUMBER = click.IntRange(1, MAX_RECIPE)


def _as_json(recipe: Recipe) -> dict[str, Any]:
    return msgspec.structs.asdict(recipe) | {"locator": recipe.locator and recipe.locator.as_json()}


def _print_recipes(recipes: list[Recipe]) -> None:
    rows = (
        (
            one.number or None,
            one.product,
            one.name or None,
            counted(len(one.places), "place")
            if one.places
            else values.area_text(one.all_places[0]),
            values.strictness_text(one.strictness),
            one.model,
        )
        for one in recipes
    )
    click.echo(common.table(("Recipe", "Product", "Name", "Region", "Strictness", "Model"), rows))


def _print_recipe(station: Operations, recipe: Recipe) -> None:
    _print_recipes([recipe])
    if recipe.locator:
        common.say(f"Located by {recipe.locator}. Regions refer to its pose.")
    if recipe.places:
        click.echo()
        print_places(station.recipes.places(number=recipe.number))


@click.group()
def recipe() -> None:
    """A recipe is a product, the places to look at, and each class's number and verdict."""


@recipe.command("list")
@common.json_option
@common.with_station(read_only=True)
def list_(station: Operations, as_json: bool) -> None:
    """List the recipes."""
    if as_json:
        common.print_json(list(map(_as_json, station.recipes.every())))
    else:
        _print_recipes(station.recipes.every())


@recipe.command()
@click.argument("number", type=_NUMBER, required=False)
@common.json_option
@common.with_sensor(read_only=True)
def show(sensor: Sensor, number: int | None, as_json: bool) -> None:
    """Show a recipe with its classes."""
    chosen = sensor.station.recipes.choose(number=number) if number else sensor.recipe()
    rows = sensor.station.recipes.classes(chosen.product, chosen.number or None)
    if as_json:
        common.print_json({**_as_json(chosen), "classes": rows})
        return
    _print_recipe(sensor.station, chosen)
    click.echo()
    print_classes(rows)


@recipe.command("set")
@click.argument("number", type=_NUMBER)
@click.option("--product", metavar="NAME", help="Changing it clears the numbers and verdicts.")
@click.option("--name", help="A name for people.")
@values.area_options
@click.option("--locate", metavar="IMAGE", help="A good part in its reference pose. Or off.")
@click.option("--pattern", type=parse_region, metavar="L,T,W,H", help="[default: the part itself]")
@click.option("--angle", "degrees", type=float, metavar="0..180", help="How far it may turn.")
@click.option("--model", type=click.Choice(MODEL_NAMES), help="Each needs its own teaching.")
@common.yes_option
@common.json_option
@common.with_settings
def set_(
    settings: Settings,
    number: int,
    locate: str | None,
    pattern: Region | None,
    yes: bool,
    as_json: bool,
    **fields: Any,
) -> None:
    """Make or change recipe NUMBER."""
    station = click.get_current_context().with_resource(open_station(settings, False))
    if fields["model"]:  # First, so that a box which cannot fetch it runs on as it was.
        obtain(settings.model.choosing(fields["model"]), settings.data)
    if locate is not None and locate.lower() != "off":
        fields["locator"] = locator_of(station.inspecting.sample_bits(), locate, pattern)
    elif pattern:
        raise UsageError("--pattern needs --locate IMAGE, since the picture is not kept")
    elif locate:
        fields["locator"] = "off"
    changed = common.with_confirmation(
        lambda sure: station.recipes.change(number, common.who(), confirmed=sure, **fields), yes
    )
    if as_json:
        common.print_json(_as_json(changed.recipe))
    else:
        _print_recipe(station, changed.recipe)
    common.warn_if_pinned(changed.pinned)


@recipe.command()
@click.argument("number", type=_NUMBER)
@click.option("--output", "-o", type=Path, metavar="FILE", required=True)
@click.option("--examples", is_flag=True, help="With its examples, for a box outside the fleet.")
@common.with_station(read_only=True)
def export(station: Operations, number: int, output: Path, examples: bool) -> None:
    """Write recipe NUMBER to one file, with all that decides its verdicts."""
    output.write_bytes(station.transfers.export(number, examples))
    common.say(f"Wrote {output}. On another box: edge-runtime recipe import {output.name}")


@recipe.command("import")
@click.argument("file", type=click.File("rb"))
@click.option("--as", "number", type=_NUMBER, metavar="N", help="Under another number.")
@common.yes_option
@common.json_option
@common.with_station()
def import_(
    station: Operations, file: IO[bytes], number: int | None, yes: bool, as_json: bool
) -> None:
    """Take a recipe from FILE, after showing what will change."""
    run = partial(station.transfers.import_, file.read(MAX_FILE_BYTES + 1), common.who(), number)
    done = run()
    for change in done.changes or ["Nothing changes."]:
        (common.warn if as_json else common.say)(change)
    if not done.done:
        common.confirm(f"Import recipe {done.recipe}?", yes)
        done = run(confirmed=True)
    if as_json:
        common.print_json(done)
    else:
        common.say(f"Recipe {done.recipe} has the MemoryChecksum {done.checksum}.")
    if done.difference:
        common.warn(f"That is not the first box's: {done.difference}.")
    common.warn_if_pinned(done.pinned)


@recipe.command("run")
@click.argument("number", type=_NUMBER)
@common.with_station()
def run_(station: Operations, number: int) -> None:
    """Change the line over to recipe NUMBER, where no PLC owns the trigger."""
    station.inspecting.run(number, common.who())
    when = "runs" if station.inspecting.is_running() else "will start with"
    common.say(f"The line {when} recipe {number}.")


@recipe.command()
@click.argument("number", type=_NUMBER)
@common.yes_option
@common.with_station()
def delete(station: Operations, number: int, yes: bool) -> None:
    """Delete recipe NUMBER. Its product's examples stay."""
    common.confirm(
        f"Delete recipe {number}, for {station.recipes.choose(number=number).product}?", yes
    )
    station.recipes.delete(number, common.who())
