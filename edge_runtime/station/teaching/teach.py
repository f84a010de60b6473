"""Teach, relabel, list and consolidate. Each returns once it is durable and in effect."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from edge_runtime.errors import EdgeRuntimeError, UsageError
from edge_runtime.inspection.recipe import Choice, Recipe
from edge_runtime.inspection.results import Reason
from edge_runtime.inspection.samples import Sample
from edge_runtime.inspection.snapshot import stale_classes
from edge_runtime.memory.blob import blob_of
from edge_runtime.memory.record_set import ClassKey
from edge_runtime.memory.records import Add, Region, Scope, clean_name, fold, scope_of
from edge_runtime.station.line.inspecting import Inspecting
from edge_runtime.station.line.prepared import PreparedInspectors
from edge_runtime.station.operation import operation
from edge_runtime.station.state import retention
from edge_runtime.station.state.database import Database, new_batch
from edge_runtime.station.teaching import guard
from edge_runtime.station.teaching.detail_policy import (
    DetailRoom,
    as_kept,
    as_stored,
    room_in,
)
from edge_runtime.station.teaching.renaming import recipes_after_relabel
from edge_runtime.station.teaching.selection import Selection


class Taught(Struct, frozen=True):
    batch: str
    learned: int
    skipped: int
    pinned: bool
    """The change is stored, but the line runs on a checkpoint and is unchanged."""


class Example(Struct, frozen=True):
    """An add, for people to read."""

    id: str
    product: str
    label: str
    batch: str
    who: str
    origin: str
    when: int
    crop: Region | None
    source: str
    place: str

    @classmethod
    def of(cls, add: Add) -> "Example":
        return cls(
            add.id.hex(), add.product, add.label, add.batch,
            add.who, add.origin, add.when, add.crop, add.source.hex(), add.place,
        )  # fmt: skip


class Consolidated(Struct, frozen=True):
    removed: dict[str, int]
    """By label."""
    bytes_before: int
    bytes_after: int
    saved_checkpoints: int
    """They still hold on to their examples."""


def _adds_nothing(new: Add, old: Add) -> bool:
    """Of two adds of one image."""
    is_alike = fold(new.label) == fold(old.label) and new.view == old.view
    return is_alike and (old.has_detail or not new.has_detail)


class Teaching:
    def __init__(
        self, database: Database, prepared: PreparedInspectors, inspecting: Inspecting
    ) -> None:
        self._database = database
        self._inspecting = inspecting
        self._prepared = prepared

    def adds(self, product: str) -> list[Add]:
        """All that count, in every place."""
        with self._database.reading:
            return self._database.timeline.live.examples(product)

    @operation
    def sources(self, choice: Choice) -> list[dict[str, bytes]]:
        """What need not be taught again: for each place and folded label, the sources of its
        images end to end."""
        database = self._database
        with database.reading:
            recipe, live = self._recipe(choice), database.timeline.live
            space, stale = database.space_of(recipe).name, self._stale(recipe.product)
            scopes = [(recipe.scope(place, space), place.view) for place in recipe.all_places]
            taught = [(scope, live.classes(scope, {view})) for scope, view in scopes]
        return [
            {
                fold(label): b"".join(add.source for add in adds)
                for label, adds in classes.items()
                if (scope, fold(label)) not in stale
            }
            for scope, classes in taught
        ]

    @operation
    def detail_room(self, choice: Choice) -> DetailRoom:
        database = self._database
        with database.reading:
            recipe = self._recipe(choice)
            return room_in(database.timeline.live, recipe, database.space_of(recipe).name)

    def _recipe(self, choice: Choice) -> Recipe:
        if (recipe := self._database.setup.chosen(choice)) is None:
            raise UsageError(f"there is no recipe {choice}")
        return recipe

    def _stale(self, product: str) -> set[ClassKey]:
        """The classes whose images are stored anew when they are taught again."""
        database, stale = self._database, set[ClassKey]()
        for recipe in database.setup.serving(product):
            space = database.space_of(recipe).name
            found = stale_classes(database.timeline.live, database.setup, recipe, space)
            stale |= {(scope_of(product, place, space), fold(label)) for place, label in found}
        return stale

    @operation
    def teach(
        self,
        product: str,
        examples: Sequence[tuple[str, Sample]],
        who: str,
        batch: str = "",
        settle: bool = True,
        confirmed: bool = False,
    ) -> Taught:
        """Teach (label, sample) pairs. An image taught under another label is relabelled.

        A long job passes `settle=False` until its last part, so as not to wait for a classifier.
        Raises NeedsEngineer where failing examples would pass, unless that is `confirmed`.
        """
        with self._database.reading:
            recipes, live = self._database.setup.serving(product), self._database.timeline.live
            stored, doubtful = as_stored(examples, product, batch, live, recipes)
        stored = [  # With no lock held, as an inspector may have to be fitted.
            (label, as_kept(label, one, index not in doubtful, recipes, self._inspecting.inspector))
            for index, (label, one) in enumerate(stored)
        ]
        taught = self._store(product, stored, who, batch, confirmed)
        if settle:
            self._prepared.settle()
        return taught

    def _store(
        self,
        product: str,
        examples: Sequence[tuple[str, Sample]],
        who: str,
        batch: str,
        confirmed: bool,
        recipes: Sequence[Recipe] = (),
    ) -> Taught:
        """`recipes` are saved in the same commit."""
        database = self._database
        is_job = bool(batch)  # Its parts share one checkpoint, which no one label describes.
        product, batch = clean_name(product, "product"), batch or new_batch()
        with database.writing:
            database.setup.require_understood(database.setup.serving(product))
            live, stale = database.timeline.live, self._stale(product)
            adds: dict[tuple[Scope, bytes], Add] = {}
            for typed, sample in examples:
                if sample.outside:
                    raise UsageError(f"it cannot be taught. {Reason.OUTSIDE.meaning}")
                add = Add(
                    **database.stamp(who, batch),
                    product=product,
                    label=live.spelling(product, clean_name(typed)),
                    crop=sample.crop,
                    source=sample.source,
                    embedding=sample.embedding,
                    space=sample.space,
                    place=sample.place,
                    outline=sample.outline,
                    detail=blob_of(sample.detail),
                )
                database.check(add)
                rivals = live.rivals(add.scope, add.source)
                is_known = rivals and _adds_nothing(add, rivals[-1])
                if not is_known or (add.scope, fold(add.label)) in stale:
                    adds[add.scope, add.source] = add
            if adds:
                database.check_quota(adds.values())
                if not confirmed:
                    guard.require_engineer(guard.newly_passing(database, list(adds.values())))
                labels = {add.label for add in adds.values()}
                is_named = len(labels) == 1 and not is_job
                change = f"taught {labels.pop()} ({product})" if is_named else f"taught {product}"
                notes = {recipe.key: recipe for recipe in recipes}
                database.commit(who, list(adds.values()), notes, change=change, batch=batch)
        return Taught(batch, len(adds), len(examples) - len(adds), database.is_pinned)

    @operation
    def relabel(
        self, selection: Selection, label: str, who: str, confirmed: bool = False
    ) -> Taught:
        """Undoing the returned batch restores the old labels."""
        if not selection.is_specific:
            raise UsageError("say what to relabel: a batch, an id, a label or an origin")
        with self._database.writing:
            adds = self.counting(selection)
            if not adds:
                raise EdgeRuntimeError(f"no example matches {selection}")
            if len({fold(add.product) for add in adds}) > 1:
                raise UsageError(f"{selection} matches several products; choose one with --product")
            examples = [(label, Sample.of(add)) for add in adds]
            recipes = recipes_after_relabel(self._database, adds, clean_name(label))
            taught = self._store(adds[0].product, examples, who, "", confirmed, recipes)
            what = f"relabelled {taught.learned} with {selection} as {label}"[:200]
            self._database.commit(who, event=what)
        self._prepared.settle()
        return taught

    def counting(self, selection: Selection) -> list[Add]:
        """The selected adds that count, newest first."""
        with self._database.reading:
            live = self._database.timeline.live
            return [
                add
                for add in selection.among(reversed(list(live.unrevoked())))
                if live.is_latest(add)
            ]

    @operation
    def examples(
        self, selection: Selection, start: int = 0, limit: int = 100
    ) -> tuple[int, list[Example]]:
        """How many examples match, and a page of them, newest first."""
        adds = self.counting(selection)
        return len(adds), [Example.of(add) for add in adds[start : start + limit]]

    @operation
    def consolidate(
        self, product: str, keep: int, who: str, label: str | None = None
    ) -> Consolidated:
        """Revoke all but `keep` examples a class, and give their space back."""
        from edge_runtime.memory.consolidation import redundant

        database = self._database
        if keep < 1:
            raise UsageError("a class must keep at least 1 example")
        with database.writing:
            before = database.store.size
            live, learner = database.timeline.live, database.settings.learner
            spare = [
                add
                for scope in live.scopes(product)
                if (space := database.spaces.get(scope.space))
                for add in redundant(live.classes(scope), keep, learner, space)
            ]
            spare = Selection(label=label).among(spare)
            removed = dict(Counter(add.label for add in spare))
            marks, pin = retention.checkpoints(database.notes), retention.pinned(database.notes)
            automatic = [
                mark for mark in marks if not mark.name and not (pin and pin.id == mark.id)
            ]
            if spare:
                # With its rivals, or an image's older label would come back.
                gone = [rival for add in spare for rival in live.rivals(add.scope, add.source)]
                database.commit(
                    who,
                    database.revokes(gone, who, new_batch()),
                    dict.fromkeys(mark.key for mark in automatic),
                    change=f"consolidated {product}",
                    event=f"consolidated {product} to {keep} examples a class",
                )
                database.compact()
        self._prepared.settle()
        return Consolidated(removed, before, database.store.size, len(marks) - len(automatic))
