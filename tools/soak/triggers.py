"""Triggers a real daemon over OPC UA or Modbus, checks every result, and shows the daemon's memory.

Meanwhile the PLC reconnects, an HMI teaches and undoes, a peer syncs its own teaching through
Mosquitto, results are logged, pictures are saved, and the page polls. One recipe has two places.
The run lasts until both --triggers and --minutes are reached.
"""

import tempfile
from pathlib import Path

import click

from tests.plc.soak import FAULTS, Soak, Usage, failures, growth


def show(values):
    print("".join(f"{value:>12}" for value in values), flush=True)


@click.command(help=__doc__)
@click.option("--triggers", type=click.IntRange(100), default=100_000, show_default=True)
@click.option("--minutes", type=click.FloatRange(0), default=0, show_default=True)
@click.option("--reconnects", type=click.IntRange(0), default=2000, show_default=True)
@click.option("--most-mb", default=10.0, show_default=True, help="The growth that fails the run.")
@click.option("--modbus", is_flag=True, help="The PLC is libmodbus.")
@click.option("--defects/--no-defects", default=True, help="Without, many triggers are quicker.")
def main(triggers, minutes, reconnects, most_mb, modbus, defects):
    with tempfile.TemporaryDirectory() as folder:
        soak = Soak(Path(folder), modbus=modbus, defects=defects)
        show(Usage._fields)
        checker = soak.run(
            triggers, minutes * 60, reconnects, lambda usage: show(round(one, 1) for one in usage)
        )
    for what in [*(name for name in checker.counts if name not in FAULTS), *FAULTS]:
        print(f"{what:20}{checker.counts[what]:>9}")
    for name, by in growth(soak.usage).items():
        print(f"{'growth of ' + name:20}{round(by, 1):>9}")
    if found := failures(checker, soak.usage, most_mb):
        raise click.ClickException("\n".join(found))


if __name__ == "__main__":
    main()
