"""Which of a later release's records stop a recipe.

They are never applied. That is safe only where applying one could not have turned a part away, so
any other stops the recipe, until the box is upgraded or an engineer acknowledges it.
"""

from edge_runtime.inspection.recipe import Recipe
from edge_runtime.memory.record_set import RecordSet
from edge_runtime.memory.records import LaterRecord, fold
from edge_runtime.station.state.database import Database
from edge_runtime.station.state.timeline import Revision

ACKNOWLEDGED = "later-acknowledged"
"""The note that holds the revision up to which these records were acknowledged."""


def not_understood(database: Database) -> list[LaterRecord]:
    """Those that would be in effect, and those that wait for review."""
    with database.reading:
        waiting = (stored.record for stored in database.timeline.waiting)
        return [
            *database.timeline.live.later(),
            *(r for r in waiting if isinstance(r, LaterRecord)),
        ]


def unacknowledged(memory: RecordSet, database: Database) -> list[LaterRecord]:
    acknowledged = database.notes.get(ACKNOWLEDGED, Revision) or Revision(0, 0)
    return [
        one for one in memory.later() if not acknowledged.sees(database.timeline.stored[one.id])
    ]


def could_reject(record: LaterRecord, recipe: Recipe, space: str, memory: RecordSet) -> bool:
    """Goes by the fields that this release knows, whose meaning never changes."""
    product = fold(recipe.product)
    if not any(place.ruled("pass") for place in recipe.all_places):
        return False
    match record.fields:
        case {"product": str(other)} if fold(other) != product:
            return False
        case {"kind": "add", "space": str(other)} if other != space:
            return False
        case {"kind": "add", "label": str(label)}:
            name = fold(str(record.fields.get("place", "")))
            places = (one for one in recipe.all_places if fold(one.taught_as) == name)
            return any(place.rule(label).verdict != "pass" for place in places)
        case {"kind": "revoke", "targets": [*targets]}:
            renames = {rename.id: rename for rename in memory.renames()}
            named = (memory.get(id_) or renames.get(id_) for id_ in targets if type(id_) is bytes)
            return any(one and fold(one.product) == product for one in named)
    return True
