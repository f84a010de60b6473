"""Save, pin and roll back to checkpoints."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from edge_runtime.errors import EdgeRuntimeError, UsageError
from edge_runtime.inspection.fitting import Fitter
from edge_runtime.inspection.recipe import Recipe
from edge_runtime.inspection.samples import Observation, Sample
from edge_runtime.memory.records import Add, Record, Rename, clean_name, fold
from edge_runtime.station.evaluation.scores import balanced_accuracy
from edge_runtime.station.line.prepared import PreparedInspectors
from edge_runtime.station.operation import operation
from edge_runtime.station.state.database import Database, new_batch
from edge_runtime.station.state.retention import PIN, Checkpoint, checkpoints, pinned, setup_of
from edge_runtime.station.state.snapshots import EMPTIED, Emptied, Snapshots
from edge_runtime.station.teaching.undo import Tally, tally


class Rollback(Struct, frozen=True):
    checkpoint: Checkpoint
    lost: list[Tally]
    """What every box would lose, by the box that taught it."""
    regained: list[Tally]
    recipes: list[int]
    """This box's recipes that go back too."""
    pinned: bool


def _is_same_example(one: Add, other: Add) -> bool:
    return fold(one.label) == fold(other.label) and Sample.of(one) == Sample.of(other)


class Checkpoints:
    def __init__(
        self, database: Database, snapshots: Snapshots, prepared: PreparedInspectors
    ) -> None:
        self._database = database
        self._snapshots = snapshots
        self._prepared = prepared

    @operation
    def every(self) -> list[Checkpoint]:
        """Oldest first."""
        return checkpoints(self._database.notes)

    @operation
    def find(self, reference: str | None = None) -> Checkpoint:
        """By number or name; the newest where None."""
        for mark in reversed(self.every()):
            if reference is None or fold(reference) in (str(mark.id), fold(mark.name) or None):
                return mark
        raise EdgeRuntimeError(
            f"there is no checkpoint {reference or 'yet'}; see `edge-runtime checkpoint list`"
        )

    @operation
    def save(self, who: str, name: str = "") -> Checkpoint:
        """A saved checkpoint stays until it is deleted."""
        database = self._database
        with database.writing:
            name = clean_name(name or f"saved-{database.revision.commit + 1}", "checkpoint's name")
            if name.isdecimal():
                raise UsageError(f"{name} would read as a checkpoint's number; add a letter")
            if any(fold(mark.name) == fold(name) for mark in self.every()):
                raise UsageError(f"a checkpoint is named {name!r} already")
            database.commit(who, change="saved")
            saved = replace(self.find(), name=name)
            database.commit(who, notes={saved.key: saved})
        return saved

    @operation
    def score(
        self, reference: str, product: str, examples: Sequence[tuple[str, Observation]], who: str
    ) -> Checkpoint:
        """Record how well a checkpoint names labelled images of one product."""
        database = self._database
        inspector = Fitter().fit(self._snapshots.at(self.find(reference), product))
        inspections = inspector.decide([observation for _, observation in examples])
        score = balanced_accuracy(
            (label, one.label) for (label, _), one in zip(examples, inspections, strict=True)
        )
        with database.writing:
            scored = replace(self.find(reference), score=score)
            database.commit(who, notes={scored.key: scored})
        return scored

    @operation
    def delete(self, reference: str, who: str) -> None:
        with self._database.writing:
            mark, pin = self.find(reference), pinned(self._database.notes)
            if pin and pin.id == mark.id:
                raise EdgeRuntimeError(f"the line runs on checkpoint {mark.id}; unpin it first")
            self._database.commit(
                who, notes={mark.key: None}, event=f"deleted checkpoint {mark.id}"
            )

    @operation
    def pin(self, reference: str | None, who: str) -> Checkpoint:
        """Run the line on a checkpoint, or with None on the present state, until `unpin`."""
        with self._database.writing:
            mark = self.save(who) if reference is None else self.find(reference)
            self._database.commit(who, notes={PIN: mark}, event=f"pinned checkpoint {mark.id}")
        self._prepared.settle()
        return mark

    @operation
    def unpin(self, who: str) -> Checkpoint | None:
        with self._database.writing:
            if pin := pinned(self._database.notes):
                self._database.commit(who, notes={PIN: None}, event=f"unpinned checkpoint {pin.id}")
        self._prepared.settle()
        return pin

    @operation
    def plan_rollback(self, reference: str, product: str) -> Rollback:
        with self._database.writing:
            mark = self.find(reference)
            return self._summary(mark, *self._difference(mark, product))

    @operation
    def rollback(self, reference: str, product: str, who: str) -> Rollback:
        """Make one product as it was at a checkpoint, through new records, so that peers follow."""
        database = self._database
        with database.writing:
            mark = self.find(reference)
            lost, regained, recipes = self._difference(mark, product)
            renames = self._renames_since(mark, product)
            batch = new_batch()
            records: list[Record] = [replace(add, **database.stamp(who, batch)) for add in regained]
            records += database.revokes([*lost, *renames], who, batch)
            if records or recipes:
                what = f"rolled {product} back to checkpoint {mark.id}"
                notes = {recipe.key: recipe for recipe in recipes} | self._refilled(mark, product)
                database.commit(who, records, notes, change=what, event=what)
        self._prepared.settle()
        return self._summary(mark, lost, regained, recipes)

    def harm_of_pin(self, reference: str, number: int) -> str | None:
        """What pinning a checkpoint would do to a line that runs this recipe, if it stops it."""
        database, mark = self._database, self.find(reference)
        then, now = setup_of(mark, database.notes).numbered(number), database.setup.numbered(number)
        if then is None:
            return f"The line runs recipe {number}, which did not exist then. It would stop."
        if now and fold(then.product) != fold(now.product):
            return f"The line runs recipe {number}, which was for product {then.product} then."
        classes = self._snapshots.at(mark, then.product).classes
        passed = any(classes.values()) and all(one.ruled("pass") for one in then.all_places)
        if now and any(one.ruled("pass") for one in now.all_places) and not passed:
            return f"The line runs recipe {number}, which passed no part then. It would reject all."
        return None

    def products_with_changed_recipes(self, reference: str) -> list[str]:
        now = self._database.setup
        then = setup_of(self.find(reference), self._database.notes).recipes
        return list(dict.fromkeys(old.product for old in then if old != now.numbered(old.number)))

    def _refilled(self, mark: Checkpoint, product: str) -> dict[str, object]:
        """The note of emptied classes, without those that get their examples back."""
        if not (emptied := self._database.notes.get(EMPTIED, Emptied)):
            return {}
        then = self._database.timeline.at(mark.revision).examples(product)
        back = {(fold(product), fold(add.label)) for add in then}
        return {EMPTIED: [one for one in emptied if one not in back] or None}

    def _renames_since(self, mark: Checkpoint, product: str) -> list[Rename]:
        timeline = self._database.timeline
        return [
            rename
            for rename in timeline.live.renames()
            if fold(rename.product) == fold(product)
            and not mark.revision.sees(timeline.stored[rename.id])
        ]

    def _difference(
        self, mark: Checkpoint, product: str
    ) -> tuple[list[Add], list[Add], list[Recipe]]:
        database = self._database
        live = database.timeline.live
        if renames := self._renames_since(mark, product):
            live = live.after(product, database.revokes(renames, "", ""))
        then = database.timeline.at(mark.revision).examples(product)
        missing = {(add.scope, add.source): add for add in then}
        lost = []
        for image in [(add.scope, add.source) for add in live.examples(product)]:
            wanted = missing.get(image)
            for rival in reversed(live.rivals(*image)):
                if wanted and _is_same_example(rival, wanted):
                    del missing[image]
                    break
                lost.append(rival)
        setup = setup_of(mark, database.notes)
        recipes = []
        serving = {one.number for both in (setup, database.setup) for one in both.serving(product)}
        for old in (one for one in setup.recipes if one.number in serving):
            if old.number in setup.not_understood:
                raise UsageError(
                    f"a later release wrote recipe {old.number} of checkpoint {mark.id}; "
                    "upgrade this box to roll back to it"
                )
            now = database.setup.numbered(old.number)
            if setup.strictness(old) != database.setup.strictness(old):
                old = replace(old, strictness=setup.strictness(old))
            if now != old:
                recipes.append(old)
        return lost, list(missing.values()), recipes

    def _summary(
        self, mark: Checkpoint, lost: Sequence[Add], regained: Sequence[Add], recipes: list[Recipe]
    ) -> Rollback:
        numbers = [recipe.number for recipe in recipes]
        return Rollback(mark, tally(lost), tally(regained), numbers, self._database.is_pinned)
