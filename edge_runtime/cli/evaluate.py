"""`evaluate`."""

import sys
from functools import partial
from pathlib import Path

import click
import msgspec

from edge_runtime.api import Sensor
from edge_runtime.cli import common
from edge_runtime.cli.evaluation import summary
from edge_runtime.cli.evaluation.page import PICTURE_PX, page
from edge_runtime.errors import ImageError, UsageError
from edge_runtime.station.evaluation.evaluator import Evaluation
from edge_runtime.station.evaluation.trade_off import suggested
from edge_runtime.station.teaching.bulk import Item

_ROWS_SHOWN = 12


@click.command()
@click.argument("folder", required=False, type=Path)
@click.option("--sweep", is_flag=True, help="Also try strictnesses from 0 to 100.")
@click.option(
    "--target-escapes",
    type=click.FloatRange(0, 100),
    metavar="PERCENT",
    help="Suggest a strictness at which at most this many bad parts pass.",
)
@click.option(
    "--target-rejects",
    type=click.FloatRange(0, 100),
    metavar="PERCENT",
    help="Suggest a strictness at which at most this many good parts are rejected.",
)
@click.option(
    "--report",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Write a self-contained HTML page with plots and heat maps. Implies --sweep.",
)
@common.as_is_option
@common.json_option
@common.with_sensor(read_only=True)
def evaluate(
    sensor: Sensor,
    folder: Path | None,
    sweep: bool,
    target_escapes: float | None,
    target_rejects: float | None,
    report: Path | None,
    as_is: bool,
    as_json: bool,
) -> None:
    """Measure how many bad parts would pass, the accuracy, confusions and unknowns.

    FOLDER holds a folder for each class, with images that were not taught. Without it, the
    figures are cross-validated from the memory, and likely mislabels are listed.
    """
    if report and not report.parent.is_dir():
        raise UsageError(f"the report cannot be written: there is no folder {report.parent}")
    targets = [None if one is None else one / 100 for one in (target_escapes, target_rejects)]
    has_target = targets != [None, None]
    sweep = sweep or has_target or bool(report)
    with common.progress([folder] if folder else [], "Evaluating") as bar:
        on_image = partial(common.count_image, bar)
        done = sensor.evaluate(folder, sweep=sweep, as_is=as_is, on_image=on_image)
    point = suggested(done.curve, *targets) if has_target else None
    if as_json:
        common.print_json(msgspec.structs.asdict(done) | {"suggested": point})
    else:
        _print_summary(done)
        if has_target:
            click.echo()
            common.say(summary.suggestion(done, point))
    for warning in done.warnings:
        common.warn(warning)
    if report:
        report.write_text(page(done, partial(_paint, sensor)), encoding="utf-8")
    sys.exit(1 if done.failures else 0)


def _print_summary(done: Evaluation) -> None:
    common.say(summary.subject(done))
    click.echo()
    first, *others = summary.figures(done)
    click.echo(common.table(first, others))
    parts = (summary.places, summary.classes, summary.confusions, summary.errors, summary.sweep)
    for title, head, rows, note in (*(part(done) for part in parts), *summary.advice(done)):
        if rows:
            click.echo(f"\n{title}\n{common.table(head, rows[:_ROWS_SHOWN])}")
            if len(rows) > _ROWS_SHOWN:
                click.echo(f"and {len(rows) - _ROWS_SHOWN} more; see --report or --json")
            if note:
                click.echo(note)


def _paint(sensor: Sensor, image: Path) -> bytes:
    [(_, said)] = sensor.outcomes([Item(str(image), image)])
    if isinstance(said, ImageError):
        raise said
    return sensor.sampler.paint(image, said, PICTURE_PX)
