"""`demo`."""

import signal
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import click
import msgspec

from edge_runtime.cli import common
from edge_runtime.settings.schema import Settings
from edge_runtime.text import plain


@click.command()
@click.argument("folder", type=Path, required=False)
@click.option("--serve", is_flag=True, help="Keep the line running, and print a link to its page.")
@common.json_option
@common.with_settings
def demo(settings: Settings, folder: Path | None, serve: bool, as_json: bool) -> None:
    """Show the whole system on this machine, on drawn parts or on FOLDER's class folders.

    It runs in a temporary folder. Of this box's own data and settings it uses only the model.
    """
    from edge_runtime.api import Sensor
    from edge_runtime.cameras.drawing import PARTS
    from edge_runtime.demo import assembly, material, scratch
    from edge_runtime.demo.tour import Tour
    from edge_runtime.vision.model import obtain

    def say(text: str) -> None:
        click.echo("\n".join(map(plain, text.split("\n"))), err=as_json)

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Either one stops the daemons.
    images = material.from_folder(folder) if folder else material.drawn()
    for line in images.unreadable:
        common.warn(line)
    model = msgspec.structs.replace(settings.model, file=obtain(settings.model, settings.data).path)
    with ExitStack() as stack:
        temporary = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="edge-runtime-")))
        tour = Tour(stack, temporary, images, model, say)
        for job in () if folder else (scratch, assembly):
            with Sensor(config=Settings(data=temporary / job.__name__, model=model)) as sensor:
                tour.figures |= job.show(sensor, say)
        tour.run()
        with suppress(KeyboardInterrupt):
            if serve:
                source = None if folder else f"simulator:{','.join(PARTS)}"
                tour.figures["link"] = tour.serve(source)
                say(f"\nThe line runs on, with OPC UA at {tour.box.endpoint}. Ctrl-C stops it.")
                say(f"This link signs in once, within 10 minutes:\n  {tour.figures['link']}")
            if as_json:
                common.print_json(tour.figures)
            if serve:
                signal.pause()
    sys.exit(1 if images.unreadable else 0)
