"""Finds the changes that would let this box's failing examples pass.

A failing example that stays in its class keeps failing, so only those that leave it are tried.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from edge_runtime.errors import NeedsEngineer
from edge_runtime.inspection.fitting import Fitter
from edge_runtime.inspection.recipe import Recipe
from edge_runtime.inspection.results import ErrorCode, Verdict
from edge_runtime.inspection.samples import Sample
from edge_runtime.inspection.snapshot import snapshot_of
from edge_runtime.memory.record_set import Changes
from edge_runtime.memory.records import Add, Record
from edge_runtime.station.state.database import Database
from edge_runtime.text import counted, some


def newly_passing(database: Database, records: Sequence[Record]) -> list[Add]:
    """The failing examples that would pass after `records`. Hold the `writing` lock."""
    recipes = [recipe for recipe in database.setup.recipes if database.failing(recipe)]
    changes = database.timeline.live.changes(records) if recipes else []
    found = (add for recipe in recipes for add in _under(recipe, database, records, changes))
    return list({add.id: add for add in found}.values())


def in_words(examples: Sequence[Add]) -> str:
    counts = Counter(add.label for add in examples).most_common()
    classes = some([f"{count} of {label}" for label, count in counts])
    return f"{counted(len(examples), 'failing example')} would pass after this ({classes})."


def require_engineer(examples: Sequence[Add]) -> None:
    if examples:
        raise NeedsEngineer(f"{in_words(examples)} An engineer must confirm it.")


def _under(
    recipe: Recipe, database: Database, records: Sequence[Record], changes: Changes
) -> Iterator[Add]:
    live, space = database.timeline.live, database.space_of(recipe)
    removed: dict[int, list[Add]] = {}
    for index, place in enumerate(recipe.all_places):
        scope = recipe.scope(place, space.name)
        for now, then in changes if place.ruled("pass") else ():
            if now is None or now.scope != scope or place.rule(now.label).verdict == "pass":
                continue
            # By its earlier labels too, or a detour through a third class would do it.
            rivals = reversed(live.rivals(scope, now.source))
            failing = next((add for add in rivals if place.rule(add.label).verdict == "fail"), None)
            if failing and then is None and failing.view in place.views:
                removed.setdefault(index, []).append(failing)
            elif failing and then and place.rule(then.label).verdict == "pass":
                yield failing
    if removed:
        after = snapshot_of(live.after(recipe.product, records), database.setup, recipe, space)
        places = Fitter().fit(replace(after, fault=ErrorCode.NONE)).places
        for index, adds in removed.items():
            outcomes = places[index].decide([Sample.of(add) for add in adds])
            pairs = zip(adds, outcomes, strict=True)
            yield from (add for add, outcome in pairs if outcome.verdict is Verdict.PASS)
