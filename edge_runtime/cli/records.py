"""`records`, `undo`, `relabel` and `consolidate`."""

import functools
from typing import Any

import click

from edge_runtime.api import Sensor
from edge_runtime.cli import common
from edge_runtime.cli.trace import show_recall
from edge_runtime.station.teaching.selection import Selection
from edge_runtime.station.teaching.undo import Tally
from edge_runtime.text import counted, moment


def _with_selection(command: common.Command) -> common.Command:
    @click.option("--batch", metavar="ID", help="Taught by one job, as `learn` printed it.")
    @click.option("--id", "ids", multiple=True, metavar="ID", help="One example. Repeatable.")
    @click.option("--label", metavar="NAME", help="Of this class.")
    @click.option("--origin", metavar="BOX", help="Taught on this box.")
    @functools.wraps(command)
    def wrapped(
        sensor: Sensor, batch: str, ids: tuple[str, ...], label: str, origin: str, **options: Any
    ) -> None:
        command(sensor=sensor, selection=sensor.selection(batch, ids, label, origin), **options)

    return wrapped


def tally_table(tallies: list[Tally]) -> str:
    rows = ((one.origin, one.product, one.label, one.count) for one in tallies)
    return common.table(("Taught on", "Product", "Class", "Examples"), rows)


@click.command()
@click.option("--limit", type=click.IntRange(1), default=100, show_default=True)
@common.json_option
@common.with_sensor(read_only=True)
@_with_selection
def records(sensor: Sensor, selection: Selection, limit: int, as_json: bool) -> None:
    """List the examples that count, newest first: who taught what, when and where.

    `evaluate` flags those that are likely mislabelled.
    """
    total, examples = sensor.station.teaching.examples(selection, 0, limit)
    if as_json:
        common.print_json({"total": total, "records": examples})
        return
    rows = ((e.id, e.product, e.label, e.batch, e.who, e.origin, moment(e.when)) for e in examples)
    click.echo(common.table(("Id", "Product", "Class", "Batch", "Who", "Box", "When"), rows))
    if total > limit:
        common.say(f"and {total - limit} more; raise --limit to see them")


@click.command()
@common.yes_option
@common.json_option
@common.with_sensor()
@_with_selection
def undo(sensor: Sensor, selection: Selection, yes: bool, as_json: bool) -> None:
    """Revoke the examples that match every option given, here and on every peer."""
    if not yes:
        plan = sensor.station.undoing.effect(selection)
        click.echo(tally_table(plan.examples), err=True)
        for heading, tallies in (
            ("These go back to an earlier label:", plan.returning),
            ("These failing examples would PASS:", plan.would_pass),
        ):
            if tallies:
                click.echo(f"\n{heading}\n{tally_table(tallies)}", err=True)
        examples = counted(sum(one.count for one in plan.examples), "example")
        where = ", here and on every other box of the fleet" * plan.reaches_peers
        common.confirm(f"Undo {examples}{where}?", yes)
    change = functools.partial(sensor.station.undoing.undo, selection, common.who())
    done = common.with_confirmation(change, yes=True)
    if as_json:
        common.print_json(done)
    else:
        common.say(f"{done.undone} undone.")
        if done.recall and (done.recall.parts or done.recall.gaps):
            show_recall(done.recall, done.passed)
    common.warn_if_pinned(done.pinned)


@click.command()
@click.argument("new_label")
@common.yes_option
@common.json_option
@common.with_sensor()
@_with_selection
def relabel(sensor: Sensor, selection: Selection, new_label: str, yes: bool, as_json: bool) -> None:
    """Give the examples that match every option the label NEW_LABEL.

    They take on the number and verdict of that class, but a whole failing class still fails under
    a new name. `class --rename` keeps both.
    """
    change = functools.partial(sensor.station.teaching.relabel, selection, new_label, common.who())
    done = common.with_confirmation(change, yes)
    if as_json:
        common.print_json(done)
    else:
        common.say(
            f"{done.learned} relabelled. To take it back: edge-runtime undo --batch {done.batch}"
        )
    common.warn_if_pinned(done.pinned)


@click.command()
@click.option("--keep", type=click.IntRange(1), default=32, show_default=True, help="A class.")
@click.option("--label", metavar="NAME", help="Only this class.")
@common.yes_option
@common.json_option
@common.with_sensor()
def consolidate(sensor: Sensor, keep: int, label: str | None, yes: bool, as_json: bool) -> None:
    """Revoke redundant examples, here and on every peer, keeping variety and corrections.

    Automatic checkpoints go too, since they would hold on to the space. To keep a way back,
    first run `edge-runtime checkpoint save`.
    """
    product = sensor.recipe().product
    common.confirm(
        f"Reduce {label or 'each class'} of {product} to {keep} examples? Only a saved "
        "checkpoint or a backup can bring the others back.",
        yes,
    )
    done = sensor.station.teaching.consolidate(product, keep, common.who(), label)
    if as_json:
        common.print_json(done)
        return
    common.say(
        f"{sum(done.removed.values())} removed from {len(done.removed)} classes. The store went "
        f"from {done.bytes_before / 1e6:.1f} MB to {done.bytes_after / 1e6:.1f} MB."
    )
    if done.removed and done.saved_checkpoints:
        common.say(
            f"{done.saved_checkpoints} saved or pinned checkpoints still hold their examples."
        )
