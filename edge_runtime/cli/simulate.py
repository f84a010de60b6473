"""`plc simulate`."""

import statistics
import time
from collections import Counter
from typing import TYPE_CHECKING

import click

from edge_runtime.cli import common
from edge_runtime.errors import UsageError
from edge_runtime.inspection.results import ErrorCode
from edge_runtime.settings.addresses import with_port
from edge_runtime.settings.opcua import OpcuaSettings
from edge_runtime.settings.schema import Settings

if TYPE_CHECKING:
    from edge_runtime.plc.client import Reading, SimulatedPlc

_LOOPBACKS = {"0.0.0.0": "127.0.0.1", "::": "::1"}
"""How to reach a server that listens on every address."""


@click.command()
@click.option("--count", "-n", type=click.IntRange(1), default=20, show_default=True)
@click.option("--interval-ms", type=click.IntRange(0), default=0, help="A pause between parts.")
@click.option("--recipe", type=click.IntRange(1, 65535), metavar="N", help="Change over first.")
@click.option("--modbus", is_flag=True, help="Over Modbus TCP, and not OPC UA.")
@click.option("--endpoint", metavar="URL", help="Another box.  [default: this one]")
@click.option("--encrypt/--no-encrypt", default=None, help="[default: off loopback]")
@click.option("--user", metavar="NAME", help="Sign in. The password is asked for.")
@common.json_option
@common.with_settings
def simulate(
    settings: Settings,
    count: int,
    interval_ms: int,
    recipe: int | None,
    modbus: bool,
    endpoint: str | None,
    encrypt: bool | None,
    user: str | None,
    as_json: bool,
) -> None:
    """Act as the PLC: trigger parts, and report verdicts and latency."""
    if modbus and (endpoint or encrypt or user):
        raise UsageError("--endpoint, --encrypt and --user are for OPC UA, and not for --modbus")
    parts: list[Reading] = []
    client = _over_modbus(settings) if modbus else _over_opcua(settings, endpoint, encrypt, user)
    with client:
        for part_id in range(1, count + 1):
            time.sleep(interval_ms / 1000 if parts else 0)
            parts.append(client.trigger(part_id, recipe))
    _report(parts, as_json)


def _over_modbus(settings: Settings) -> "SimulatedPlc":
    from edge_runtime.plc.client import SimulatedPlc
    from edge_runtime.plc.link import require_extra

    if not settings.modbus:
        raise UsageError("Modbus is off; add a [modbus] table to the settings, and restart")
    require_extra("modbus", "pymodbus")
    from edge_runtime.plc.modbus.client import ModbusClient

    host = settings.modbus.address()[0]
    return SimulatedPlc(ModbusClient(settings.modbus, _LOOPBACKS.get(host, host)))


def _over_opcua(
    settings: Settings, endpoint: str | None, encrypt: bool | None, user: str | None
) -> "SimulatedPlc":
    from edge_runtime.plc.client import SimulatedPlc
    from edge_runtime.station.access.identity import own_identity

    try:
        target = OpcuaSettings(endpoint=endpoint) if endpoint else settings.opcua
    except ValueError as error:
        raise UsageError(f"--{error}") from None
    host, port = target.address()
    url = f"opc.tcp://{with_port(_LOOPBACKS.get(host, host), port)}"
    encrypt = not target.is_open if encrypt is None else encrypt
    identity = own_identity(settings.data, "simulated-plc") if encrypt else None
    password = common.read_password() if user else ""
    return SimulatedPlc(url, user=user, password=password, identity=identity)


def _report(parts: "list[Reading]", as_json: bool) -> None:
    times = sorted(part.latency_ms for part in parts)
    latency = {
        "median": statistics.median(times),
        "p99": times[len(times) * 99 // 100],
        "max": times[-1],
    }
    if as_json:
        verdicts = Counter(part.verdict.word for part in parts)
        results = [part.tags for part in parts]
        common.print_json(
            {
                "triggers": len(parts),
                "verdicts": verdicts,
                "latency_ms": latency,
                "results": results,
            }
        )
        return
    kinds = Counter((p.verdict.word, p.tags["ClassName"], p.tags["ErrorCode"]) for p in parts)
    rows = [
        (count, verdict, name or None, f"{code}: {ErrorCode(code).meaning}" if code else None)
        for (verdict, name, code), count in kinds.most_common()
    ]
    click.echo(common.table(("Parts", "Verdict", "Class", "Error"), rows))
    figures = ", ".join(f"{name} {value:.1f} ms" for name, value in latency.items())
    common.say(f"Latency from write to result, over {len(parts)} triggers: {figures}")
