"""`checkpoint`."""

from pathlib import Path

import click
import msgspec

from edge_runtime.api import Sensor
from edge_runtime.cli import common
from edge_runtime.cli.records import tally_table
from edge_runtime.station.history.validation import labelled_images
from edge_runtime.station.state.retention import Checkpoint
from edge_runtime.station.station import Operations
from edge_runtime.text import moment


def _report(mark: Checkpoint, sentence: str, as_json: bool) -> None:
    if as_json:
        common.print_json(msgspec.structs.asdict(mark))
    else:
        common.say(sentence)


@click.group()
def checkpoint() -> None:
    """A checkpoint is the memory and the recipes at one moment. One is taken after each change."""


@checkpoint.command()
@click.argument("name", default="")
@click.option("--validation", type=Path, metavar="FOLDER", help="Score it on these class folders.")
@common.json_option
@common.with_sensor()
def save(sensor: Sensor, name: str, validation: Path | None, as_json: bool) -> None:
    """Keep the present state until it is deleted."""
    recipe, checkpoints = sensor.recipe(), sensor.station.checkpoints
    examples = labelled_images(sensor.sampler, validation, recipe) if validation else []
    mark = checkpoints.save(common.who(), name)
    if examples:
        mark = checkpoints.score(str(mark.id), recipe.product, examples, common.who())
    score = "" if mark.score is None else f", which scores {mark.score:.1%}"
    _report(mark, f"Saved checkpoint {mark.id}, {mark.name}{score}.", as_json)


@checkpoint.command("list")
@common.json_option
@common.with_station(read_only=True)
def list_(station: Operations, as_json: bool) -> None:
    """List the checkpoints, oldest first."""
    marks, pinned = station.checkpoints.every(), station.health.status().pinned
    if as_json:
        common.print_json([{**msgspec.structs.asdict(m), "pinned": m.id == pinned} for m in marks])
        return
    rows = (
        (
            f"{mark.id} (pinned)" if mark.id == pinned else mark.id,
            mark.name or None,
            moment(mark.when),
            mark.who,
            None if mark.score is None else f"{mark.score:.1%}",
            mark.change,
        )
        for mark in marks
    )
    click.echo(common.table(("Checkpoint", "Name", "When", "Who", "Score", "After"), rows))


@checkpoint.command()
@click.argument("reference", metavar="[CHECKPOINT]", required=False)
@common.json_option
@common.with_station()
def pin(station: Operations, reference: str | None, as_json: bool) -> None:
    """Run the line on CHECKPOINT, or on the present state, whatever is taught or synced later."""
    mark = station.checkpoints.pin(reference, common.who())
    _report(mark, f"The line runs on checkpoint {mark.id} until it is unpinned.", as_json)


@checkpoint.command()
@common.json_option
@common.with_station()
def unpin(station: Operations, as_json: bool) -> None:
    """Run the line on the present memory again."""
    mark = station.checkpoints.unpin(common.who())
    if as_json:
        common.print_json({"unpinned": mark and mark.id})
    else:
        common.say("The line runs on the present memory." if mark else "The line was not pinned.")


@checkpoint.command()
@click.argument("reference", metavar="CHECKPOINT")
@common.yes_option
@common.json_option
@common.with_sensor()
def rollback(sensor: Sensor, reference: str, yes: bool, as_json: bool) -> None:
    """Make one product as it was at CHECKPOINT, here and on every peer."""
    product, checkpoints = sensor.recipe().product, sensor.station.checkpoints
    plan = checkpoints.plan_rollback(reference, product)
    for heading, tallies in (("would lose", plan.lost), ("would get back", plan.regained)):
        if tallies:
            click.echo(f"Every box {heading}:\n{tally_table(tallies)}", err=True)
    if plan.recipes:
        common.warn(f"On this box, recipe {', '.join(map(str, plan.recipes))} goes back too.")
    if plan.lost or plan.regained or plan.recipes:
        common.confirm(f"Roll {product} back to checkpoint {plan.checkpoint.id}?", yes)
        plan = checkpoints.rollback(str(plan.checkpoint.id), product, common.who())
    if as_json:
        common.print_json(plan)
    else:
        common.say(f"{product} is as it was at checkpoint {plan.checkpoint.id}.")
    common.warn_if_pinned(plan.pinned)


@checkpoint.command()
@click.argument("reference", metavar="CHECKPOINT")
@common.with_station()
def delete(station: Operations, reference: str) -> None:
    """Forget CHECKPOINT. The present memory is not affected."""
    station.checkpoints.delete(reference, common.who())
