"""The production record, and the trigger for an MES."""

import zipfile
from contextlib import suppress
from typing import IO, Annotated, Any, Literal

import msgspec
from msgspec import Meta, structs

from edge_runtime.errors import EdgeRuntimeError, UsageError
from edge_runtime.inspection.results import clean_serial
from edge_runtime.station.access.users import Role
from edge_runtime.station.production import pictures, spreadsheet, wording
from edge_runtime.station.production.report_page import page_of
from edge_runtime.station.production.rows import Entry
from edge_runtime.station.production.search import MARKS, WORDS, Filter, filter_of
from edge_runtime.station.production.trace import every
from edge_runtime.station.teaching.bulk import learn_again
from edge_runtime.web.downloads import download
from edge_runtime.web.routes import Arguments, Call, Content, InRecipe, route

Id = Annotated[int, Meta(ge=0, lt=2**32)]
_CSV = "text/csv; charset=utf-8"


class Triggering(InRecipe):
    serial: str = ""
    part_id: Id = 0


class Filtered(Arguments):
    since: str | None = None
    until: str | None = None
    shift: str | None = None
    part: str | None = None
    recipe: Id | None = None
    product: str | None = None
    verdict: str | None = None
    label: str | None = None
    reason: str | None = None
    place: str | None = None
    recall: Id | None = None
    pictured: bool = False
    include: str | None = None
    """Marks, with commas."""

    def wanted(self, call: Call, usual: tuple[str, ...] = MARKS) -> Filter:
        given = {name: getattr(self, name) for name in Filtered.__struct_fields__}
        include = usual if self.include is None else tuple(filter(None, self.include.split(",")))
        return filter_of(given | {"include": include}, call.station.trace.now())


class Results(Filtered):
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50
    since_id: Id | None = None
    before_id: Id | None = None


class Reported(Filtered):
    format: Literal["json", "csv", "html"] = "json"


class WantedPicture(Arguments):
    id: Id
    heatmap: bool = False


class Recalled(Arguments):
    recall: Id


@route("POST", "/api/trigger", Role.TRIGGER)
def trigger(call: Call, given: Triggering) -> object:
    line, serial = call.station.line, clean_serial(given.serial)
    if owner := line.trigger_owner():
        raise EdgeRuntimeError(f"{owner} owns the trigger")
    return line.inspect("http", call.recipe(given).number, given.part_id, serial).result.as_json()


@route("GET", "/api/results", Role.VIEWER)
def results(call: Call, given: Results) -> object:
    trace, wanted = call.station.trace, given.wanted(call)
    if given.since_id is None:
        found = trace.newest(wanted, given.limit, given.before_id)
    elif given.before_id is None:
        found = trace.since_id(wanted, given.limit, given.since_id)
    else:
        raise UsageError("give since_id or before_id, not both")
    folder = trace.picture_folder()

    def shown(entry: Entry) -> dict[str, Any]:
        frame, heat_map = (folder / pictures.name_of(entry.result, heat) for heat in (False, True))
        return entry.as_json() | {"picture": frame.exists(), "heatmap": heat_map.exists()}

    return {
        "items": [shown(entry) for entry in found.entries],
        "more": found.more,
        "gaps": found.gaps,
        "notes": list(wording.of_gaps(found.gaps)),
    }


@route("GET", "/api/results/choices", Role.VIEWER)
def choices(call: Call) -> object:
    return {
        "shifts": call.station.trace.shifts,
        "verdicts": list(WORDS["verdict"]),
        "reasons": list(WORDS["reason"]),
        "saves_pictures": call.station.production.pictures.is_on,
        "keeps_frames": call.station.frames.is_on,
    }


@route("GET", "/api/results/picture.jpg", Role.VIEWER)
def picture(call: Call, given: WantedPicture) -> Content:
    trace = call.station.trace
    if result := trace.result(given.id):
        with suppress(FileNotFoundError):
            path = trace.picture_folder() / pictures.name_of(result, given.heatmap)
            return Content(path.read_bytes(), "image/jpeg")
    raise EdgeRuntimeError(
        f"result {given.id} has no saved {'heat map' if given.heatmap else 'picture'}"
    )


@route("GET", "/api/results.csv", Role.VIEWER, "bulk")
def results_csv(call: Call, given: Filtered) -> Content:
    entries = every(call.station.trace, given.wanted(call))
    return download("results.csv", _CSV, lambda file: spreadsheet.write_results(file, entries))


@route("GET", "/api/results/pictures.zip", Role.VIEWER, "bulk")
def pictures_zip(call: Call, given: Filtered) -> Content:
    trace = call.station.trace
    entries = every(trace, structs.replace(given.wanted(call), pictured=True))

    def write(file: IO[bytes]) -> None:
        with zipfile.ZipFile(file, "w") as zipped:
            for path, content in pictures.by_class(trace.picture_folder(), entries):
                zipped.writestr(str(path), content)

    return download("pictures.zip", "application/zip", write)


@route("GET", "/api/report", Role.VIEWER, "bulk")
def report(call: Call, given: Reported) -> object:
    made = call.station.trace.report(given.wanted(call, usual=()))
    if given.format == "csv":
        return download("report.csv", _CSV, lambda file: spreadsheet.write_report(file, made))
    if given.format == "html":
        page = page_of(made).encode()
        return download("report.html", "text/html; charset=utf-8", lambda file: file.write(page))
    return msgspec.to_builtins(made) | {"notes": list(wording.caveats(made))}


@route("GET", "/api/recalls", Role.VIEWER)
def recalls(call: Call) -> object:
    return {"items": call.station.trace.recalls()}


@route("GET", "/api/recall", Role.VIEWER)
def recall(call: Call, given: Recalled) -> object:
    found = call.station.trace.recall(given.recall)
    return structs.asdict(found) | {"notes": list(wording.of_recall(found))}


@route("POST", "/api/teach-again", Role.ENGINEER, "bulk")
def teach_again(call: Call, given: InRecipe) -> object:
    station = call.station
    return learn_again(
        station.teaching, station.frames, station.sampler(), call.recipe(given), call.who
    )
