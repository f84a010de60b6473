"""Renames and deletes a class: its examples on every box, and its rules on this one."""

from msgspec import Struct
from msgspec.structs import replace

from edge_runtime.errors import UsageError
from edge_runtime.inspection.recipe import Recipe, Rule
from edge_runtime.memory.records import Rename, clean_name, fold
from edge_runtime.station.line.prepared import PreparedInspectors
from edge_runtime.station.operation import operation
from edge_runtime.station.state.database import Database, new_batch
from edge_runtime.station.teaching import guard
from edge_runtime.station.teaching.renaming import class_labels, with_renamed


class ClassChanged(Struct, frozen=True):
    label: str
    examples: int
    pinned: bool


class ClassEditor:
    def __init__(self, database: Database, prepared: PreparedInspectors) -> None:
        self._database = database
        self._prepared = prepared

    @operation
    def rename(self, product: str, label: str, new_label: str, who: str) -> ClassChanged:
        """The examples keep their ids, batches and teachers, and the class its number and
        verdict. Renaming it back undoes it."""
        database, new = self._database, clean_name(new_label)
        with database.writing:
            old = self._existing(product, label)
            if fold(new) != fold(old) and (taken := class_labels(database, product).get(fold(new))):
                raise UsageError(
                    f"there is a class {taken!r} already. To join the two, relabel the examples "
                    "of one"
                )
            examples = self._count(product, old)
            if new != old:
                stamp = database.stamp(who, new_batch())
                record = Rename(**stamp, product=clean_name(product, "product"), old=old, new=new)
                recipes = (
                    with_renamed(r, {old: new}, set()) for r in database.setup.serving(product)
                )
                what = f"renamed class {old} to {new} ({product})"
                notes = {recipe.key: recipe for recipe in recipes}
                database.commit(who, [record], notes, change=what, event=what)
        self._prepared.settle()
        return ClassChanged(new, examples, database.is_pinned)

    @operation
    def delete(self, product: str, label: str, who: str, confirmed: bool = False) -> ClassChanged:
        """Revokes its examples with their earlier labels, so that none returns to another class."""
        database = self._database
        with database.writing:
            label, live = self._existing(product, label), database.timeline.live
            gone = [
                rival
                for add in live.examples(product)
                for rival in live.rivals(add.scope, add.source)
                if fold(label) in (fold(add.label), fold(rival.label))
            ]
            examples = self._count(product, label)
            revokes = database.revokes(gone, who, new_batch())
            if not confirmed:
                guard.require_engineer(guard.newly_passing(database, revokes))
            notes = {one.key: _without(one, label) for one in database.setup.serving(product)}
            what = f"deleted class {label} ({product})"
            database.commit(who, revokes, notes, change=what, event=what)
        self._prepared.settle()
        return ClassChanged(label, examples, database.is_pinned)

    def _existing(self, product: str, label: str) -> str:
        if found := class_labels(self._database, product).get(fold(label)):
            return found
        raise UsageError(f"product {product!r} has no class {label!r}")

    def _count(self, product: str, label: str) -> int:
        live = self._database.timeline.live
        return sum(live.count((scope, fold(label))) for scope in live.scopes(product))


def _without(recipe: Recipe, label: str) -> Recipe:
    def others(rules: dict[str, Rule]) -> dict[str, Rule]:
        return {key: rule for key, rule in rules.items() if key != fold(label)}

    places = tuple(replace(place, rules=others(place.rules)) for place in recipe.places)
    return replace(recipe, rules=others(recipe.rules), places=places)
