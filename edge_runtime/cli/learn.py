"""`learn`."""

import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NoReturn

import click

from edge_runtime.api import Sensor
from edge_runtime.cli import common
from edge_runtime.errors import EdgeRuntimeError, UsageError
from edge_runtime.inspection.recipe import GOOD, Recipe
from edge_runtime.memory.records import fold
from edge_runtime.text import counted, some


def _warn_of_every_place(recipe: Recipe, labels: Iterable[str]) -> None:
    """A part is seldom bad in every place, and its sound places would then fail good parts."""
    others = [
        label
        for label in labels
        if fold(label) != GOOD and recipe.unnamed.rule(label).verdict != "pass"
    ]
    if others and len(recipe.places) > 1:
        common.warn(
            f"Every place was taught as {some(others)}. If only one place shows that, undo this "
            "batch and teach it with --place NAME."
        )


@click.command()
@click.argument("paths", nargs=-1, type=Path)
@click.option("--label", metavar="NAME", help="Teach all of PATHS as this class.")
@click.option("--place", metavar="NAME", help="Teach this place alone.  [default: every place]")
@click.option(
    "--again", is_flag=True, help="Teach the kept frames, after a change of region or model."
)
@common.as_is_option
@common.yes_option
@common.json_option
@common.with_sensor()
def learn(
    sensor: Sensor,
    paths: tuple[Path, ...],
    label: str | None,
    place: str | None,
    again: bool,
    as_is: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Teach a folder of class folders, or images under --label.

    An image that is taught already under that label is skipped, so a job that was interrupted
    can simply be run again.
    """
    if again and (paths or label or place):
        raise UsageError("--again takes no PATHS, --label or --place")
    if again:
        _learn_again(sensor, as_json)
    if not paths:
        raise UsageError("give the images or folders to teach, or --again")
    with common.progress(paths, "Learning") as bar:
        on_image = partial(common.count_image, bar)
        confirms = partial(common.confirm_effect, yes=yes)
        done = sensor.learn(
            paths, label, place=place, as_is=as_is, confirmed=confirms, on_image=on_image
        )
    counts = {"learned": done.learned, "skipped": done.skipped, "failed": len(done.failures)}
    if as_json:
        common.print_json(
            {"batch": done.batch, **counts, "pinned": done.pinned, "classes": done.classes}
        )
    else:
        common.say(", ".join(f"{count} {what}" for what, count in counts.items()) + ".")
        if done.classes:
            click.echo(common.table(("Class", "Images"), done.classes.items()))
        if done.learned:
            common.say(f"To take it back: edge-runtime undo --batch {done.batch}")
    if done.learned and place is None:
        _warn_of_every_place(sensor.recipe(), done.classes)
    common.warn_if_pinned(done.pinned)
    if not any(counts.values()):
        raise EdgeRuntimeError(f"there are no images in {', '.join(map(str, paths))}")
    sys.exit(1 if done.failures else 0)


def _learn_again(sensor: Sensor, as_json: bool) -> NoReturn:
    done = sensor.learn_again()
    for failure in done.failures:
        common.warn(f"{failure.image}: {failure.cause}")
    if as_json:
        common.print_json(done)
    else:
        common.say(f"{counted(done.frames, 'frame')} taught again, {len(done.failures)} failed.")
        if done.left_out:
            common.say("These examples have no kept frame, or no place to go to. Show them again:")
            click.echo(common.table(("Class", "Examples"), done.left_out.items()))
        if done.frames:
            common.say(f"To take it back: edge-runtime undo --batch {done.batch}")
    common.warn_if_pinned(done.pinned)
    sys.exit(1 if done.failures else 0)
