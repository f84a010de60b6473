"""`fleet`."""

from typing import Any

import click
import msgspec

from edge_runtime.cli import common
from edge_runtime.cli.records import tally_table
from edge_runtime.fleet.key import key_id, new_key, read_key
from edge_runtime.settings.schema import Settings
from edge_runtime.station.control.opening import open_station
from edge_runtime.station.peers.held import HeldChanges
from edge_runtime.station.station import Operations
from edge_runtime.text import plain

_SHIFTS_SHOWN = 20


@click.group()
def fleet() -> None:
    """Boxes with the same [mqtt] settings and key share everything that is taught."""


@fleet.command()
@common.json_option
@click.option("--data", hidden=True, expose_value=False)
@click.option("--config", hidden=True, expose_value=False)
def key(as_json: bool) -> None:
    """Print a new fleet key. Whoever holds it can change what passes on every box."""
    if as_json:
        common.print_json({"key": new_key()})
    else:
        click.echo(new_key())


@fleet.command()
@common.json_option
@common.with_settings
def status(settings: Settings, as_json: bool) -> None:
    """List the peers, their last contact, and whether each is in step."""
    with open_station(settings, read_only=True) as station:
        box = station.health.status()
    state = box.interfaces.get("fleet") or _unlinked(settings, box.running)
    state |= {name: getattr(box, name) for name in ("digest", "waiting_for_review", "problems")}
    if as_json:
        common.print_json(state)
        return
    common.say(f"Fleet   {state['summary']}")
    if "key_id" in state:
        common.say(f"Key id  {state['key_id']}")
    if waiting := state["waiting_for_review"]:
        common.say(f"Review  {waiting} changes wait for `edge-runtime fleet accept`")
    if rows := [
        (
            peer["name"],
            f"{peer['seconds_since_contact']:.0f} s ago",
            peer["state"],
            peer["waiting_for_review"] or None,
        )
        for peer in state["peers"]
    ]:
        click.echo("\n" + common.table(("Peer", "Last contact", "State", "Under review"), rows))
    if drops := [(why, state["dropped"][why], t) for why, t in state["dropped_because"].items()]:
        click.echo("\n" + common.table(("Dropped", "Messages", "Why"), drops))
    for problem in state["problems"]:
        common.say(f"Problem: {problem}")


def _unlinked(settings: Settings, is_running: bool) -> dict[str, Any]:
    state: dict[str, Any] = {"connected": False, "peers": [], "dropped": {}, "dropped_because": {}}
    if settings.mqtt is None:
        return state | {"summary": "none: the settings have no [mqtt] table"}
    if not settings.mqtt.syncs:
        return state | {"summary": "none: this box only sends its results to the broker"}
    why = "restart the daemon to join it" if is_running else "the daemon is not running"
    return state | {
        "summary": f"{settings.mqtt.fleet} on {settings.mqtt.broker}: {why}",
        "key_id": key_id(read_key(settings.mqtt.key_file)).hex(),
    }


@fleet.command()
@click.option("--dry-run", is_flag=True, help="Only show the changes.")
@common.yes_option
@common.json_option
@common.with_station()
def accept(station: Operations, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Show the peers' waiting changes and their effect on this box, then put them in effect.

    Changes that arrive while the question is open go on waiting.
    """
    review, accepted = station.peers.held(), 0
    _show(review, to_stderr=as_json)
    if review.changes and not dry_run:
        common.confirm(f"Accept these {review.changes} changes?", yes)
        accepted = station.peers.accept(common.who(), review)
    box = station.health.status()
    if as_json:
        outcome = {"accepted": accepted, "waiting_for_review": box.waiting_for_review}
        common.print_json(msgspec.structs.asdict(review) | outcome)
    elif not review.changes:
        common.say("No change is waiting.")
    else:
        common.say(f"Accepted {accepted} changes; {box.waiting_for_review} are waiting.")
    if accepted:
        common.warn_if_pinned(bool(box.pinned))


@fleet.command()
@common.yes_option
@common.json_option
@common.with_station()
def reject(station: Operations, yes: bool, as_json: bool) -> None:
    """Show the peers' waiting changes, then take them back on every box of the fleet."""
    review, rejected = station.peers.held(), 0
    _show(review, to_stderr=as_json)
    if review.changes:
        common.confirm(f"Take these {review.changes} changes back on EVERY box?", yes)
        rejected = station.peers.reject(common.who(), review)
    if as_json:
        common.print_json(msgspec.structs.asdict(review) | {"rejected": rejected})
    else:
        common.say(f"Rejected {rejected} changes." if rejected else "No change is waiting.")


def _show(review: HeldChanges, to_stderr: bool) -> None:
    def show(sentence: str, table: str = "") -> None:
        click.echo(f"{plain(sentence)}\n{table}" + "\n" * bool(table), err=to_stderr)

    for verb, tallies in (("gain", review.added), ("lose", review.removed)):
        if tallies:
            show(f"This box would {verb}:", tally_table(tallies))
    for effect in review.effects:
        rows = [
            (
                shift.taught_as,
                shift.count,
                _answer(shift.label_before, shift.verdict_before),
                _answer(shift.label_after, shift.verdict_after),
            )
            for shift in effect.shifts[:_SHIFTS_SHOWN]
        ]
        where = f"Recipe {effect.recipe}" if effect.recipe else f"Product {effect.product}"
        show(
            f"{where}: {sum(shift.count for shift in effect.shifts)} of the "
            f"{effect.examples} examples tried would get another answer.",
            common.table(("Taught as", "Examples", "Now", "Then"), rows) if rows else "",
        )
        if passing := len(effect.failing_now_pass):
            show(
                f"WARNING: {passing} examples of failing classes would PASS under {where.lower()}."
            )
    for product, label in review.emptied:
        show(
            f"WARNING: the failing class {label} of {product} would be empty, so results would be "
            "`error` until `edge-runtime acknowledge`."
        )


def _answer(label: str | None, verdict: str) -> str:
    return verdict if label is None else f"{label} ({verdict})"
