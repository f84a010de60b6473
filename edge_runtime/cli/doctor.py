"""`doctor`."""

import sys

import click

from edge_runtime.cli import common
from edge_runtime.settings.schema import Settings
from edge_runtime.text import plain

_COLOURS = {"ok": "green", "warn": "yellow", "fail": "red"}


@click.command()
@click.option("--cameras", is_flag=True, help="Also list the GenICam cameras, by a broadcast.")
@common.json_option
@common.with_settings
def doctor(settings: Settings, cameras: bool, as_json: bool) -> None:
    """Check the model, accelerator, camera, disk, clock, ports, certificates and broker.

    It is safe while the line runs. The exit status is 1 if a check fails.
    """
    from edge_runtime.box.doctor import examine

    diagnoses = []
    for check, (state, text) in examine(settings, cameras):
        diagnoses.append({"check": check, "state": state, "text": text})
        if not as_json:
            click.echo(f"{click.style(f'{state:5}', _COLOURS[state])}{check:13}{plain(text)}")
    healthy = all(one["state"] != "fail" for one in diagnoses)
    if as_json:
        common.print_json({"ok": healthy, "findings": diagnoses})
    sys.exit(0 if healthy else 1)
