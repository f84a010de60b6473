"""`plc`, with its commands `export` and `force`."""

from pathlib import Path

import click

from edge_runtime.cli import common
from edge_runtime.cli.certificates import certificate, pending, trust, trusted, untrust
from edge_runtime.cli.simulate import simulate
from edge_runtime.inspection.results import Verdict
from edge_runtime.settings.schema import Settings
from edge_runtime.station.station import Operations

_FORCEABLE = [verdict.word for verdict in Verdict if verdict > Verdict.PASS]


@click.group()
def plc() -> None:
    """Commission and secure the PLC interface."""


for _command in (simulate, pending, trusted, trust, untrust, certificate):
    plc.add_command(_command)


@plc.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
@common.json_option
@common.with_settings
def export(settings: Settings, folder: Path, as_json: bool) -> None:
    """Write the tags and the PLC's program into FOLDER, for OPC UA, Modbus and Logix."""
    from edge_runtime.plc.export import exported_files

    written = {
        kind: (folder / name, content) for kind, (name, content) in exported_files(settings).items()
    }
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in written.values():
        path.write_bytes(content)
        if not as_json:
            common.say(str(path))
    if as_json:
        common.print_json({kind: str(path) for kind, (path, _) in written.items()})


@plc.command()
@click.argument("verdict", type=click.Choice([*_FORCEABLE, "off"], case_sensitive=False))
@click.option("--parts", type=click.IntRange(1, 1000), default=1, show_default=True)
@common.with_station(read_only=True)
def force(station: Operations, verdict: str, parts: int) -> None:
    """Give the next parts a verdict that is not pass, to prove the reject gate."""
    if verdict == "off":
        station.inspecting.force(Verdict.FAIL, 0, common.who())
        common.say("No verdict is forced.")
    else:
        station.inspecting.force(Verdict[verdict.upper()], parts, common.who())
        common.say(
            f"The next {parts} parts get {verdict}."
            if parts > 1
            else f"The next part gets {verdict}."
        )
