"""The line as it runs: its state, the live image, and the recent parts."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta

from edge_runtime.inspection.results import Reason, Verdict
from edge_runtime.station.access.users import Role
from edge_runtime.station.line.listeners import Part
from edge_runtime.web.api.parts import shown
from edge_runtime.web.api.recipes import outlines
from edge_runtime.web.routes import Arguments, Call, Content, InRecipe, route

_STRIP = 12
_MOST_THUMBNAILS = 64


class Images(Arguments):
    images: Annotated[
        str, Meta(pattern=rf"^[0-9a-f]{{32}}(,[0-9a-f]{{32}}){{0,{_MOST_THUMBNAILS - 1}}}\Z")
    ]


class Forcing(Arguments):
    verdict: Literal["fail", "unknown", "error", "recognised"]
    parts: Annotated[int, Meta(ge=0, le=1000)]


class Inspect(InRecipe):
    trial: bool = False


def _why_unknown(parts: Sequence[Part]) -> str | None:
    """The reason that most of the unknown parts share, where it says more than that they are."""
    reasons = Counter(p.result.reason for p in parts if p.result.verdict is Verdict.UNKNOWN)
    reason = max(reasons, key=reasons.__getitem__, default=Reason.UNRECOGNISED)
    return None if reason is Reason.UNRECOGNISED else reason.meaning


@route("GET", "/api/live", Role.VIEWER, "loop")
def live(call: Call, given: InRecipe) -> object:
    page, line = call.page, call.station.line
    commit, setup, pin, held_changes = call.station.snapshots.overview()
    state = line.state()
    # The PLC may ask for a recipe that does not exist, and the page must show just that.
    recipe = setup.numbered(state.recipe if given.recipe is None else given.recipe)
    running = call.station.prepared.peek(state.recipe)
    parts = call.station.production.recent.newest(_STRIP)
    figures = call.station.production.figures()
    figures["unknowns"]["why"] = _why_unknown(parts)
    return {
        "box": call.station.settings.name,
        "now": call.station.clock.wall(),
        "line": state._asdict(),
        "region": running and running.recipe.region,
        "outlines": outlines(running.recipe) if running else [],
        "simulated": line.camera.simulated,
        "trigger": line.settings.trigger,
        "trigger_owner": line.trigger_owner(),
        "commit": commit,
        "pinned": pin and (pin.name or str(pin.id)),
        "unknown_parts": len(page.review.under(recipe)) if recipe else 0,
        "to_review": bool(running and page.review.under(running.recipe)),
        "held_changes": held_changes,
        "parts": [shown(part) for part in parts],
        "current": page.last_verdict.is_current(parts[0] if parts else None),
        **figures,
    }


@route("GET", "/api/camera.jpg", Role.VIEWER)
def camera(call: Call) -> Content:
    if picture := call.page.preview.latest():
        return Content(picture.jpeg, "image/jpeg", {"ETag": f'"{picture.tag}"'})
    return Content(b"", "image/jpeg", status=204)


@route("GET", "/api/thumbnails", Role.VIEWER)
def thumbnails(call: Call, given: Images) -> object:
    return {
        key: call.page.review.thumbnails.jpeg(bytes.fromhex(key)) for key in given.images.split(",")
    }


@route("POST", "/api/inspect", Role.OPERATOR)
def inspect(call: Call, given: Inspect) -> object:
    part = call.station.line.inspect(
        "capture" if given.trial else "page", call.recipe(given).number
    )
    if given.trial:
        call.page.shown_parts.tried(part)
    return shown(part)


@route("POST", "/api/counters/reset", Role.OPERATOR, "loop")
def reset_counters(call: Call) -> None:
    call.station.production.reset(call.who)


@route("POST", "/api/force", Role.ENGINEER)
def force(call: Call, given: Forcing) -> None:
    call.station.inspecting.force(Verdict[given.verdict.upper()], given.parts, call.who)
