"""Takes snapshots of a recipe, so that nobody else needs the database's lock to inspect."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from edge_runtime.errors import EdgeRuntimeError, UsageError
from edge_runtime.inspection.recipe import Choice, Recipe
from edge_runtime.inspection.results import ErrorCode
from edge_runtime.inspection.samples import Sample
from edge_runtime.inspection.setup import Setup
from edge_runtime.inspection.snapshot import PlacedClass, Snapshot, snapshot_of, stale_classes
from edge_runtime.memory.record_set import RecordSet
from edge_runtime.memory.records import Add, fold, scope_of
from edge_runtime.memory.space import Space
from edge_runtime.station.operation import operation
from edge_runtime.station.state import retention
from edge_runtime.station.state.database import Database
from edge_runtime.station.state.later_records import could_reject, unacknowledged
from edge_runtime.station.state.retention import Checkpoint

EMPTIED = "emptied"
"""The note that lists the failing classes which peers emptied, until someone acknowledges it."""
Emptied = list[tuple[str, str]]
"""Folded products and labels."""

_PAGE = 64
"""Examples, of up to 125 KB each."""


class UnknownRecipe(UsageError):
    pass


class Overview(NamedTuple):
    """The whole box at one commit, without its examples."""

    commit: int
    setup: Setup
    pin: Checkpoint | None
    held_changes: int


class Snapshots:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._pinned: tuple[object, RecordSet] | None = None

    def overview(self) -> Overview:
        """Never blocks. The commit is read first, so the rest is at least that new."""
        database = self._database
        commit, held = database.revision.commit, len(database.timeline.waiting)
        return Overview(commit, database.setup, retention.pinned(database.notes), held)

    def counts(self, recipe: Recipe) -> dict[str, int]:
        return self._database.counts(recipe)

    def stale(self, recipe: Recipe) -> list[PlacedClass]:
        database = self._database
        with database.reading:
            space = database.space_of(recipe).name
            return stale_classes(database.timeline.live, database.setup, recipe, space)

    def labels(self, product: str, samples: Sequence[Sample]) -> list[str | None]:
        """The class that each is taught as, if it is."""
        images = [(scope_of(product, one.place, one.space), one.source) for one in samples]
        with self._database.reading:
            live = self._database.timeline.live
            return [adds[-1].label if (adds := live.rivals(*image)) else None for image in images]

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """No other thread's change comes between what is looked at and what is done inside."""
        with self._database.writing:
            yield

    def space_of(self, recipe: Recipe) -> Space:
        return self._database.space_of(recipe)

    def in_effect(self, choice: Choice) -> Snapshot:
        """What the line runs on: the pinned checkpoint, or else the live state."""
        database = self._database
        with database.reading:
            pin = retention.pinned(database.notes)
            if pin is None:
                self._pinned = None
                return self.live(choice)
            state = pin.id, len(database.store.damage.lost)  # Healing adds to an old commit.
            if self._pinned is None or self._pinned[0] != state:
                self._pinned = state, database.timeline.at(pin.revision)
            setup = retention.setup_of(pin, database.notes)
            return replace(self._snapshot(self._pinned[1], setup, choice, pin.id, []), pinned=True)

    def live(self, choice: Choice) -> Snapshot:
        database = self._database
        with database.reading:
            memory, commit = database.timeline.live, database.revision.commit
            emptied = database.notes.get(EMPTIED, Emptied) or []
            return self._snapshot(memory, database.setup, choice, commit, emptied)

    def at(self, checkpoint: Checkpoint, product: str) -> Snapshot:
        """Of the product's first recipe."""
        database = self._database
        with database.reading:
            setup = retention.setup_of(checkpoint, database.notes)
            choice = setup.choose(product, None).choice
            return self._snapshot(
                database.timeline.at(checkpoint.revision), setup, choice, checkpoint.id, []
            )

    def _snapshot(
        self, memory: RecordSet, setup: Setup, choice: Choice, commit: int, emptied: Emptied
    ) -> Snapshot:
        recipe = setup.chosen(choice)
        if recipe is None:
            raise UnknownRecipe(f"there is no recipe {choice}")
        snapshot = snapshot_of(memory, setup, recipe, self._database.space_of(recipe))
        fault = self._loss(recipe, memory, emptied) or snapshot.fault
        if recipe.number in setup.not_understood:
            fault = ErrorCode.RECIPE_NOT_UNDERSTOOD
        elif not fault and self._is_stopped_by_later(snapshot, memory):
            fault = ErrorCode.RECORDS_NOT_UNDERSTOOD
        return replace(snapshot, commit=commit, fault=fault)

    def _is_stopped_by_later(self, snapshot: Snapshot, memory: RecordSet) -> bool:
        records = unacknowledged(memory, self._database)
        return any(
            could_reject(one, snapshot.recipe, snapshot.space.name, memory) for one in records
        )

    def _loss(self, recipe: Recipe, memory: RecordSet, emptied: Emptied) -> ErrorCode:
        """Set where damage or a peer took something away that could have stopped a bad part."""
        damage = self._database.store.damage
        if damage.unnamed:
            return ErrorCode.STORE_UNSAFE
        for scope, label in self._database.failing(recipe):
            is_lost = damage.lost and not memory.count((scope, label))
            if is_lost or (fold(recipe.product), label) in emptied:
                return ErrorCode.CLASS_EMPTIED
        return ErrorCode.NONE

    @operation
    def head(self, choice: Choice) -> Snapshot:
        """The snapshot in effect, without its examples."""
        return replace(self.in_effect(choice), classes={})

    @operation
    def page(self, choice: Choice, checksum: int, place: str, start: int) -> list[tuple[str, Add]]:
        """Some of a place's examples, with their labels; none past the end.

        A snapshot copies no examples. So each page takes its own, and nothing is held for a
        command that may never ask for the next.
        """
        snapshot = self.in_effect(choice)
        if snapshot.checksum != checksum:
            raise EdgeRuntimeError("the memory changed while it was being read; try again")
        page: list[tuple[str, Add]] = []
        for label, adds in snapshot.classes.get(place, {}).items():
            page += ((label, add) for add in adds[start : start + _PAGE - len(page)])
            start = max(start - len(adds), 0)
        return page


def fetch(snapshots: Snapshots, choice: Choice) -> Snapshot:
    """The snapshot in effect, in pieces small enough not to hold up a daemon's line."""
    head = snapshots.head(choice)
    by_place: dict[str, dict[str, list[Add]]] = {}
    for place in head.recipe.all_places:
        classes = by_place[place.name] = {}
        start = 0
        while page := snapshots.page(choice, head.checksum, place.name, start):
            start += len(page)
            for label, add in page:
                classes.setdefault(label, []).append(add)
    return replace(head, classes=by_place)
