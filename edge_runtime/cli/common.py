"""The options, questions and output that commands share."""

import functools
import json
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
import msgspec

from edge_runtime.box.instances import config_for
from edge_runtime.errors import NeedsEngineer, UsageError
from edge_runtime.settings.loading import load_settings
from edge_runtime.text import plain

if TYPE_CHECKING:
    from tqdm import tqdm

    from edge_runtime.station.teaching.bulk import Failure

T = TypeVar("T")
Command = Callable[..., None]

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON alone.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask.")
as_is_option = click.option(
    "--as-is", is_flag=True, help="The folders are classes, whatever their names."
)


def with_settings(command: Command) -> Command:
    """Adds --data and --config, and passes `settings`."""

    @click.option("--data", type=Path, metavar="DIR", help="The data folder.")
    @click.option("--config", type=Path, metavar="FILE", help="The settings file.")
    @functools.wraps(command)
    def wrapped(data: Path | None, config: Path | None, **options: Any) -> None:
        command(settings=load_settings(config or config_for(data), data), **options)

    return wrapped


def with_station(read_only: bool = False) -> Callable[[Command], Command]:
    """Adds --data and --config, and passes the open `station`."""

    def decorate(command: Command) -> Command:
        @with_settings
        @functools.wraps(command)
        def wrapped(settings: Any, **options: Any) -> None:
            from edge_runtime.station.control.opening import open_station

            with open_station(settings, read_only) as station:
                command(station=station, **options)

        return wrapped

    return decorate


def with_sensor(read_only: bool = False) -> Callable[[Command], Command]:
    """Adds --data, --config, --product and --recipe, and passes the open `sensor`."""

    def decorate(command: Command) -> Command:
        @with_settings
        @click.option("--product", metavar="NAME", help="The product.  [default: default]")
        @click.option("--recipe", type=click.IntRange(1, 65535), metavar="N", help="The recipe.")
        @functools.wraps(command)
        def wrapped(settings: Any, product: str | None, recipe: int | None, **options: Any) -> None:
            from edge_runtime.api import Sensor

            with Sensor(
                config=settings, product=product, recipe=recipe, read_only=read_only
            ) as sensor:
                command(sensor=sensor, **options)

        return wrapped

    return decorate


def who() -> str:
    from edge_runtime.api import current_user

    return current_user()


def say(text: str) -> None:
    click.echo(plain(text))


def warn(text: str) -> None:
    click.echo(plain(text), err=True)


def warn_if_pinned(is_pinned: bool) -> None:
    if is_pinned:
        warn("The line is unchanged: it is pinned. `edge-runtime checkpoint unpin` releases it.")


def as_json(value: object) -> str:
    return json.dumps(msgspec.to_builtins(value))


def print_json(value: object) -> None:
    click.echo(as_json(value))


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [list(head), *(["-" if cell is None else plain(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def confirm(question: str, yes: bool) -> None:
    """Asks on stderr. No answer, as from a script, is a usage error that names --yes."""
    if yes:
        return
    click.echo(f"{plain(question)} [y/N] ", nl=False, err=True)
    answer = sys.stdin.readline()
    if not answer:
        click.echo(err=True)
        raise UsageError("nothing was changed: this needs an answer, or --yes")
    if answer.strip().lower() not in ("y", "yes"):
        raise click.Abort


def confirm_effect(effect: str, yes: bool) -> bool:
    """For a change that would let failing examples pass. It is shown even under --yes."""
    warn(effect)
    confirm("Go on?", yes)
    return True


def with_confirmation(change: Callable[[bool], T], yes: bool) -> T:
    """Calls `change` unconfirmed, and once more where it needs and gets a confirmation."""
    try:
        return change(False)
    except NeedsEngineer as effect:
        return change(confirm_effect(str(effect), yes))


def progress(paths: Iterable[Path], doing: str) -> "tqdm[Any]":
    """A bar over the images under `paths`, shown only on a terminal."""
    from tqdm import tqdm

    from edge_runtime.image_paths import find_images

    shown = sys.stderr.isatty()
    total = sum(1 for path in paths for _ in find_images(path)) if shown else None
    return tqdm(total=total, desc=doing, unit=" images", disable=not shown, leave=False)


def count_image(bar: "tqdm[Any]", failure: "Failure | None") -> None:
    bar.update()
    if failure:
        bar.write(plain(f"{failure.image}: {failure.cause}"), sys.stderr)


def read_password(twice: bool = False) -> str:
    """Asked for on a terminal, or else a line of standard input."""
    if sys.stdin.isatty():
        return str(click.prompt("Password", hide_input=True, confirmation_prompt=twice, err=True))
    return sys.stdin.readline().rstrip("\r\n")
