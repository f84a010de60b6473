"""`model`, with its commands `export`, `import`, `info` and `measure`."""

import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_runtime.cli import common
from edge_runtime.cli.compare import compare
from edge_runtime.errors import ImageError, ModelError
from edge_runtime.files import write_atomic
from edge_runtime.image_paths import find_images, read_image
from edge_runtime.settings.schema import Settings
from edge_runtime.vision.model import exported_model, install, read_model
from edge_runtime.vision.spec import Model, ModelSpec, built_in, specs

if TYPE_CHECKING:
    from edge_runtime.vision.pixels import Pixels

_existing = click.Path(exists=True, path_type=Path)
_name_option = click.option(
    "--name", type=click.Choice(specs()), help="The model.  [default: as set]"
)


@click.group()
def model() -> None:
    """Compare, export, import and describe the models."""


model.add_command(compare)


@model.command()
@_name_option
@click.option("--output", "-o", type=Path, metavar="PATH", default=".", help="A file or a folder.")
@click.option(
    "--weights",
    type=_existing,
    multiple=True,
    help="A folder with model.safetensors: no download. For precise, DINOv2's, then MobileNet's.",
)
@click.option("--calibrate", type=_existing, help="Measure the ranges on this folder of images.")
@click.option("--save-ranges", type=Path, metavar="FILE", help="Keep what --calibrate measured.")
@common.json_option
@common.with_settings
def export(
    settings: Settings,
    name: str | None,
    output: Path,
    weights: tuple[Path, ...],
    calibrate: Path | None,
    save_ranges: Path | None,
    as_json: bool,
) -> None:
    """Build the int8 model as a file, for a box with no internet or for a vendor's compiler."""
    from edge_runtime.vision.export import build, calibration

    if save_ranges and not calibrate:
        raise click.UsageError("--save-ranges needs --calibrate")
    spec = specs()[name or settings.model.name]
    ranges, failed = None, list[Path]()
    if calibrate:
        images = _calibration_images(calibrate, spec.input_size, failed)
        ranges = calibration.measure(spec, build.load_layers(spec, weights), images)
    content = build.export(spec, weights, ranges)
    path = output if output.suffix and not output.is_dir() else output / spec.file_name
    try:
        _check(built_in(path, spec), content)
    except ModelError as error:
        advice = "; calibrate on more, and more varied, images" if calibrate else ""
        raise ModelError(f"{error}. It was not written{advice}") from None
    if save_ranges and ranges:
        write_atomic(save_ranges, calibration.encode_ranges(ranges), 0o644)
    write_atomic(path, content, 0o644)
    _report(path, spec, as_json, "Exported")
    sys.exit(1 if failed else 0)


@model.command("import")
@click.argument("file", type=Path)
@common.json_option
@common.with_settings
def import_(settings: Settings, file: Path, as_json: bool) -> None:
    """Check an exported model, and put it in the data folder."""
    content = read_model(file)
    found = exported_model(file, content)
    if found is None or not isinstance(spec := found.kind, ModelSpec):
        raise ModelError(
            f"{file} did not come from `edge-runtime model export`, or is cut short. For a model "
            "of your own, set `file` in [model]; for a vendor compiler's build, `compiled`"
        )
    _check(found, content)
    _report(install(spec, content, settings.data), spec, as_json, "Imported")
    if spec != specs()[settings.model.name] or settings.model.file:
        common.warn("A recipe runs it after `edge-runtime recipe set N --model`.")


@model.command()
@_name_option
@common.json_option
@common.with_settings
def info(settings: Settings, name: str | None, as_json: bool) -> None:
    """Show the model and what runs it, after checking both on the golden image."""
    _describe(settings, name, as_json, measure_again=False)


@model.command()
@_name_option
@common.json_option
@common.with_settings
def measure(settings: Settings, name: str | None, as_json: bool) -> None:
    """Have accelerator = "auto" choose again. Stop the daemon first: it may hold the device."""
    _describe(settings, name, as_json, measure_again=True)


def _describe(settings: Settings, name: str | None, as_json: bool, measure_again: bool) -> None:
    from edge_runtime.vision.embedder import open_named

    embedder = open_named(settings.model, name, settings.data, measure_again=measure_again)
    found = embedder.model
    with closing(embedder):
        facts = {
            "space": found.space.name,
            "file": str(found.path),
            "input_size": found.input_size,
            "embedding_bytes": found.space.size,
            "accelerator": embedder.accelerator,
            "reason": embedder.reason,
        }
    if as_json:
        common.print_json(facts)
    else:
        for key, value in facts.items():
            common.say(f"{key.replace('_', ' ').capitalize():17}{value}")


def _calibration_images(folder: Path, size: int, failed: list[Path]) -> Iterator["Pixels"]:
    from edge_runtime.vision.images import prepare

    with common.progress([folder], "Calibrating") as bar:
        for path in find_images(folder):
            try:
                yield prepare(read_image(path), size, None).pixels
            except ImageError as error:
                failed.append(path)
                common.warn(f"{path}: {error}")
            bar.update()


def _check(model: Model, content: bytes) -> None:
    from edge_runtime.vision.cpu import checked_network

    checked_network(model, content, threads=1)


def _report(path: Path, spec: ModelSpec, as_json: bool, done: str) -> None:
    if as_json:
        common.print_json({"file": str(path), "space": spec.space.name})
    else:
        common.say(f"{done} {spec.space.name} to {path}")
