"""Naming the parts in the review queue."""

from collections import defaultdict
from collections.abc import Sequence

from edge_runtime.inspection.recipe import Recipe
from edge_runtime.inspection.results import Outcome, Verdict
from edge_runtime.memory.records import fold
from edge_runtime.station.access.users import Role
from edge_runtime.station.teaching.waiting import Unnamed
from edge_runtime.web.api.shots import Named, Picked, sources, teach_from
from edge_runtime.web.questions import Outdated
from edge_runtime.web.routes import Call, InRecipe, route

_SURELY_PASSES = 0.85
"""A waiting part keeps only some of its patches, and so deviates up to an eighth less. One that the
line would still reject must not be offered as good."""


class Naming(Named, kw_only=True):
    recognised: bool = False
    """Only while the box takes them all for this class."""


def _shown(item: Unnamed) -> object:
    fields = ("when", "part_id", "serial", "place", "reason")
    return {"image": item.sample.source.hex(), **{name: getattr(item, name) for name in fields}}


def _is_sure(outcome: Outcome) -> bool:
    if outcome.verdict is Verdict.PASS:
        return (outcome.deviation or 0) <= _SURELY_PASSES
    return outcome.label is not None


def _recognised(call: Call, recipe: Recipe, items: Sequence[Unnamed]) -> dict[bytes, Outcome]:
    """By source, those that the box has learned since."""
    found: dict[bytes, Outcome] = {}
    for one in call.station.inspecting.inspector(recipe.choice).places:
        samples = [item.sample for item in items if item.place == one.place.name]
        samples = [sample for sample in samples if sample.view == one.place.view]
        pairs = zip(samples, one.decide(samples), strict=True)
        found |= {sample.source: outcome for sample, outcome in pairs if _is_sure(outcome)}
    return found


@route("GET", "/api/review", Role.VIEWER)
def review(call: Call, given: InRecipe) -> object:
    from edge_runtime.memory.insight import look_alikes

    queue, recipe = call.page.review, call.recipe(given)
    items = queue.listed(recipe)[::-1]
    # Naming some of a group often teaches the box the rest, which then need only be confirmed.
    outcomes = _recognised(call, recipe, items)
    named: defaultdict[tuple[str | None, str | None], list[Unnamed]] = defaultdict(list)
    for item in items:
        outcome = outcomes.get(item.sample.source)
        named[(outcome.label, outcome.verdict.word) if outcome else (None, None)].append(item)
    unknown, space = named.pop((None, None), []), call.station.snapshots.space_of(recipe)
    alike = look_alikes([item.sample.embedding for item in unknown], space)
    groups = [((None, None), [unknown[index] for index in group]) for group in alike]
    return {
        "total": len(items),
        "capacity": queue.capacity,
        "dropped": queue.dropped,
        "groups": [
            {"now": label, "verdict": verdict, "items": [_shown(item) for item in members]}
            for (label, verdict), members in (*groups, *named.items())
        ],
    }


@route("POST", "/api/review/teach", Role.OPERATOR)
def name(call: Call, given: Naming) -> object:
    queue, recipe = call.page.review, call.recipe(given)
    if given.recognised:
        outcomes = _recognised(call, recipe, queue.pick(recipe, sources(given)))
        labels = [fold(outcome.label or "") for outcome in outcomes.values()]
        if labels != [fold(given.label)] * len(set(given.images)):
            raise Outdated(f"the box no longer takes all of these for {given.label}; refresh")
    return teach_from(queue, call, given)


@route("POST", "/api/review/dismiss", Role.OPERATOR)
def dismiss(call: Call, given: Picked) -> object:
    late = call.page.review.dismiss(call.recipe(given).product, sources(given), call.who)
    return {"dismissed": len(given.images) - len(late), "late": late}
