"""`trace`, `recall` and `history`."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import click
from msgspec.structs import replace

from edge_runtime.cli import common
from edge_runtime.cli.filters import with_filter
from edge_runtime.errors import UsageError
from edge_runtime.inspection.results import Result
from edge_runtime.station.production import wording
from edge_runtime.station.production.pictures import by_class
from edge_runtime.station.production.recall import RecallList
from edge_runtime.station.production.search import MARKS, Filter
from edge_runtime.station.production.spreadsheet import write_results
from edge_runtime.station.production.trace import MOST_AT_ONCE, every
from edge_runtime.station.station import Operations
from edge_runtime.text import counted, moment, some

_RECALLED_SHOWN = 20
_csv_option = click.option(
    "--csv", type=Path, metavar="FILE", help="Write all that match, for a spreadsheet."
)
_pictures_option = click.option(
    "--pictures", type=Path, metavar="FOLDER", help="Copy their saved frames into class folders."
)


def results_table(results: Iterable[Result]) -> str:
    head = "When Part Result Verdict Class Reason Deviation Score Recipe Checksum Error Mark"
    rows = (
        (
            moment(r.when), r.serial or r.part_id, r.id, r.verdict.word, r.label,
            r.reason.word if r.reason else None, wording.shown(r.deviation, ".2f"),
            f"{r.score:.2f}", r.recipe, r.checksum, int(r.error) or None, r.mark or None,
        )
        for r in results
    )  # fmt: skip
    return common.table(head.split(), rows)


def _export(station: Operations, wanted: Filter, csv: Path | None, pictures: Path | None) -> None:
    if csv:
        with csv.open("wb") as file:
            count = write_results(file, every(station.trace, wanted))
        common.warn(f"Wrote {counted(count, 'result')} to {csv}.")
    if pictures:
        count, entries = 0, every(station.trace, replace(wanted, pictured=True))
        for path, content in by_class(station.trace.picture_folder(), entries):
            (pictures / path).parent.mkdir(parents=True, exist_ok=True)
            (pictures / path).write_bytes(content)
            count += 1
        advice = "" if count else " Pictures are saved only with keep_images or [pictures]."
        common.warn(f"Wrote {counted(count, 'picture')} to {pictures}.{advice}")


@click.command()
@click.argument("part", required=False)
@with_filter
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True)
@_csv_option
@_pictures_option
@common.json_option
@common.with_station(read_only=True)
def trace(
    station: Operations,
    part: str | None,
    wanted: Filter,
    limit: int,
    csv: Path | None,
    pictures: Path | None,
    as_json: bool,
) -> None:
    """Show the latest results, or those of PART, which is a PartId or a serial."""
    wanted = replace(wanted, part=part, include=MARKS)
    _export(station, wanted, csv, pictures)
    found = station.trace.newest(wanted, limit)
    if as_json:
        common.print_json([entry.as_json() for entry in found.entries])
    elif found.entries:
        click.echo(results_table(entry.result for entry in found.entries))
    else:
        common.say("No such result.")
    if not found.more:
        for caveat in wording.of_gaps(found.gaps):
            common.warn(caveat)
    elif not csv and (not as_json or limit > MOST_AT_ONCE):
        common.warn(f"There are more: raise --limit (up to {MOST_AT_ONCE}), or use --csv.")


@click.command()
@click.argument("number", type=click.IntRange(1, 2**53), required=False)
@_csv_option
@_pictures_option
@common.json_option
@common.with_station(read_only=True)
def recall(
    station: Operations, number: int | None, csv: Path | None, pictures: Path | None, as_json: bool
) -> None:
    """List the changes that stopped examples counting, or the parts that passed under one's."""
    if number is None:
        if csv or pictures:
            raise UsageError("say which recall to export; `edge-runtime recall` lists them")
        _list_recalls(station, as_json)
        return
    found, wanted = station.trace.recall(number), Filter(recall=number, include=MARKS)
    _export(station, wanted, csv, pictures)
    if as_json:  # Piece by piece, since there may be millions.
        sys.stdout.write(common.as_json(found).removesuffix("}") + ', "passed": [')
        for index, entry in enumerate(every(station.trace, wanted)):
            sys.stdout.write(", " * bool(index) + common.as_json(entry.as_json()))
        sys.stdout.write("]}\n")
        return
    common.say(f"{moment(found.recall.when)}: {found.recall.who} {found.recall.what}")
    latest = station.trace.newest(wanted, _RECALLED_SHOWN).entries
    show_recall(found, [entry.result for entry in latest])


def show_recall(found: RecallList, latest: Sequence[Result]) -> None:
    for sentence in wording.of_recall(found):
        common.say(sentence)
    if latest:
        click.echo(results_table(latest[:_RECALLED_SHOWN]))
        common.say(f"For the whole list: edge-runtime recall {found.recall.id} --csv FILE")


def _list_recalls(station: Operations, as_json: bool) -> None:
    recalls = station.trace.recalls()
    if as_json:
        common.print_json(recalls)
        return
    rows = ((r.id, moment(r.when), r.who, r.examples, some(r.labels), r.what) for r in recalls)
    click.echo(common.table(("Recall", "When", "Who", "Examples", "Classes", "Change"), rows))


@click.command()
@common.json_option
@common.with_station(read_only=True)
def history(station: Operations, as_json: bool) -> None:
    """Show who changed recipes, strictness, pins and users, and when."""
    events = station.recipes.history()
    if as_json:
        common.print_json(events)
    else:
        click.echo(
            common.table(("When", "Who", "What"), ((moment(e.when), e.who, e.what) for e in events))
        )
