"""`classify`."""

import json
import sys
from collections import Counter
from pathlib import Path

import click
import msgspec

from edge_runtime.api import Classified, Sensor
from edge_runtime.cli import common
from edge_runtime.errors import EdgeRuntimeError, ImageError, UsageError
from edge_runtime.image_paths import find_images
from edge_runtime.station.teaching.bulk import Item
from edge_runtime.text import plain

_LONGEST_NAME = 60


class _HeatMapWriter:
    """Names each picture after its image's path below the folder that was given."""

    def __init__(self, folder: Path, inputs: tuple[Path, ...]) -> None:
        for given in map(Path.resolve, inputs):
            if folder.resolve().is_relative_to(given) or given.parent == folder.resolve():
                raise UsageError(f"{folder} is among the images; give --heatmaps another folder")
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._inputs = folder, inputs
        self._written: Counter[str] = Counter()

    def write(self, image: Path, jpeg: bytes) -> None:
        given = next(one for one in self._inputs if image.is_relative_to(one))
        name = "_".join((*image.relative_to(given).parts[:-1], image.stem))[-_LONGEST_NAME:]
        self._written[name] += 1
        repeat = f" ({self._written[name]})" if self._written[name] > 1 else ""
        (self._folder / f"{name}{repeat}.jpg").write_bytes(jpeg)


@click.command()
@click.argument("paths", nargs=-1, required=True, type=Path)
@click.option(
    "--heatmaps",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Write each image there as a JPEG, with its heat map.",
)
@common.json_option
@common.with_sensor(read_only=True)
def classify(sensor: Sensor, paths: tuple[Path, ...], heatmaps: Path | None, as_json: bool) -> None:
    """Classify files, and folders with all below them, as the line would."""
    items = (Item(str(image), image) for path in paths for image in find_images(path))
    writer = _HeatMapWriter(heatmaps, paths) if heatmaps else None
    answered = failed = taught = 0
    with common.progress(paths, "Classifying") as bar:
        write = print if bar.disable else bar.write
        for item, outcome in sensor.outcomes(items):
            bar.update()
            result = Classified.of(item, outcome)
            if result.error:
                failed += 1
                bar.write(plain(f"{result.image}: {result.error}"), sys.stderr)
            if not isinstance(outcome, ImageError):
                answered += 1
                if writer:
                    writer.write(Path(item.name), sensor.sampler.paint(item.image, outcome))
                taught += bool(result.nearest or result.error or result.deviation)
                write(json.dumps(msgspec.to_builtins(result)) if as_json else _line(result))
    if not answered + failed:
        raise EdgeRuntimeError(f"there are no images in {', '.join(map(str, paths))}")
    if answered and not taught:
        product = sensor.recipe().product
        common.warn(f"Nothing is taught for product {product!r} in {sensor.settings.data}.")
    sys.exit(1 if failed else 0)


def _line(result: Classified) -> str:
    name = result.label or (f"(nearest: {result.nearest})" if result.nearest else "")
    deviation = "" if result.deviation is None else f"{result.deviation:.2f}"
    places = ", ".join(place.name for place in result.places if place.reason)
    reason = (result.reason or "") + f" at {places}" * bool(places)
    return plain(
        f"{result.verdict:<10}  {result.score:5.2f}  {name:<24}  {deviation:>5}  {reason:<13}  "
        f"{result.image}"
    )
