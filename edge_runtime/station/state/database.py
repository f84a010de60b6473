"""The one writer: a change becomes durable first, and only then visible.

`writing` serialises whole operations and is held across the fsync. `reading` guards the timeline,
and is held only while memory changes. The inspection thread takes neither.
"""

import logging
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypedDict

import msgspec
from msgspec import Struct

from edge_runtime.errors import EdgeRuntimeError, StoreError
from edge_runtime.inspection.recipe import Recipe
from edge_runtime.memory.record_set import ClassKey
from edge_runtime.memory.records import Record, Revoke
from edge_runtime.memory.space import Space
from edge_runtime.settings.schema import Settings
from edge_runtime.station.clock import Clock
from edge_runtime.station.state import retention
from edge_runtime.station.state.admission import check_record, known_spaces
from edge_runtime.station.state.notes import Notes
from edge_runtime.station.state.recipe_notes import (
    RECIPE,
    live_setup,
    setup_notes,
    without_defaults,
)
from edge_runtime.station.state.retention import Checkpoint
from edge_runtime.station.state.timeline import Revision, Timeline
from edge_runtime.store.entries import Note, Stored
from edge_runtime.store.packing import size_of
from edge_runtime.store.store import LEAST_WASTE, open_store
from edge_runtime.vision.spec import specs

log = logging.getLogger(__name__)

ACCEPTED = "accepted"
_HISTORY_LENGTH = 200
_TARGETS_PER_REVOKE = 200  # So that a revoke fits one block of the store, and any message.


class Change(NamedTuple):
    commit: int
    records: Sequence[Record]
    keys: Sequence[str]
    """The notes that changed."""


class Proposal(NamedTuple):
    """A commit that is about to be stored."""

    who: str
    what: str
    records: Sequence[Record]
    held: bool
    revision: Revision
    notes: Notes
    """Like `revision`, as it will be."""


class Event(Struct, frozen=True):
    who: str
    when: int
    what: str


class Stamp(TypedDict):
    id: bytes
    clock: int
    who: str
    origin: str
    when: int
    batch: str


def new_batch() -> str:
    return os.urandom(6).hex()


class Database:
    def __init__(self, settings: Settings, space: Space, read_only: bool, clock: Clock) -> None:
        self.clock = clock
        self.settings = settings
        self.space = space
        self.spaces = known_spaces(space)
        self.store, contents = open_store(settings.data, read_only=read_only)
        self.notes = Notes(contents.notes)
        self.setup = live_setup(self.notes, settings.learner)
        self.timeline = Timeline(contents.records, self.notes.get(ACCEPTED, int) or 0)
        self.revision = Revision(self.store.last_commit, self.timeline.accepted)
        self.write_failure = ""
        self.writing = threading.RLock()
        self.reading = threading.RLock()
        self.listeners: list[Callable[[Change], None]] = []
        """Called after each commit, under `writing`. They must be quick and must not raise."""
        self.annotators: list[Callable[[Proposal], Mapping[str, object]]] = []
        """Called before each commit, under `writing`. The notes that they give go in with it."""
        self._chores = ThreadPoolExecutor(1, "chores")
        self._size_when_checked = 0
        self.store.details.on_damage = lambda: self.later(self._compact_if_wanted)

    @property
    def is_pinned(self) -> bool:
        return retention.pinned(self.notes) is not None

    def space_of(self, recipe: Recipe) -> Space:
        """A model that this release does not know has no examples, and does not open."""
        if recipe.model is None or recipe.model == self.settings.model.name:
            return self.space
        spec = specs().get(recipe.model)
        return spec.space if spec else Space(recipe.model, ())

    def counts(self, recipe: Recipe) -> dict[str, int]:
        """How many examples each class has, over all of the recipe's places."""
        space, counts = self.space_of(recipe).name, Counter[str]()
        with self.reading:
            for scope in dict.fromkeys(recipe.scope(place, space) for place in recipe.all_places):
                by_view = self.timeline.live.views(scope)
                counts.update({label: views.total() for label, views in by_view.items()})
        return dict(counts)

    def failing(self, recipe: Recipe) -> list[ClassKey]:
        space = self.space_of(recipe).name
        return [
            (recipe.scope(place, space), label)
            for place in recipe.all_places
            for label in place.ruled("fail")
        ]

    def stamp(self, who: str, batch: str) -> Stamp:
        """The common fields of a new record. Hold `writing` until it is committed."""
        return Stamp(
            id=os.urandom(16),
            clock=self.timeline.clock + 1,
            who=who,
            origin=self.settings.name,
            when=int(self.clock.wall()),
            batch=batch,
        )

    def revokes(self, records: Sequence[Record], who: str, batch: str) -> list[Revoke]:
        ids = tuple(record.id for record in records)
        return [
            Revoke(**self.stamp(who, batch), targets=ids[start : start + _TARGETS_PER_REVOKE])
            for start in range(0, len(ids), _TARGETS_PER_REVOKE)
        ]

    def check(self, record: Record) -> None:
        """Raises UsageError for a record that this box must not store."""
        check_record(record, self.spaces)

    def check_quota(self, records: Iterable[Record]) -> None:
        """Revokes are always let in, since they are how room is made."""
        quota, timeline = self.settings.store.quota_mb, self.timeline
        more = sum(size_of(record) for record in records if not isinstance(record, Revoke))
        room = quota * 1_000_000 - more
        # The journal is no smaller than its records, so most teaches need not add them up.
        if not more or self.store.size <= room:
            return
        kept = (one.record for id_, one in timeline.stored.items() if not timeline.revoked(id_))
        if sum(map(size_of, kept)) > room:
            raise StoreError(
                f"the store's quota of {quota} MB is reached: raise "
                "store.quota_mb, or make room with `edge-runtime consolidate` or `undo`"
            )

    def commit(
        self,
        who: str,
        records: Sequence[Record] = (),
        notes: Mapping[str, object] | None = None,
        *,
        held: bool = False,
        change: str = "",
        batch: str = "",
        event: str = "",
    ) -> None:
        """Store records and notes in one step. A note whose value is None is deleted.

        `change` describes a commit that alters verdicts, and takes a checkpoint with it.
        `event` goes into the history.
        """
        with self.writing:
            number, when = self.store.last_commit + 1, int(self.clock.wall())
            self.setup.require_understood(
                v for v in (notes or {}).values() if isinstance(v, Recipe)
            )
            written = _as_notes(notes or {}, who, when)
            after = self.notes.updated(written)
            setup = self.setup
            if any(key.startswith(RECIPE) for key in written):
                setup = live_setup(after, self.settings.learner)
            revision = Revision(number, after.get(ACCEPTED, int) or 0)
            extra: dict[str, object] = {}
            if change:
                stored_setup = setup_notes(after, self.settings.learner)
                taken = Checkpoint(
                    id=number,
                    accepted=revision.accepted,
                    setup=stored_setup.key,
                    who=who,
                    when=when,
                    change=change,
                    batch=batch,
                )
                extra |= retention.changes_to_add(
                    after, taken, stored_setup, self.settings.checkpoints.keep
                )
            if event:
                extra |= dict.fromkeys(after.keys("history/")[: 1 - _HISTORY_LENGTH])
                extra[f"history/{number:012}"] = Event(who, when, event)
            proposal = Proposal(who, event or change, records, held, revision, after)
            for annotator in self.annotators:
                extra |= annotator(proposal)
            written |= _as_notes(extra, who, when)
            # A record lost to damage comes back under its first commit, so checkpoints heal too.
            arrivals = self.store.damage.arrivals
            try:
                self.store.commit(records, list(written.values()), held)
            except StoreError as error:
                self.write_failure = str(error)
                raise
            self.write_failure = ""
            with self.reading:
                for record in records:
                    self.timeline.insert(Stored(record, *arrivals.get(record.id, (number, held))))
                if revision.accepted != self.timeline.accepted:
                    self.timeline.accept(revision.accepted)
                self.notes, self.setup, self.revision = self.notes.updated(written), setup, revision
            for listener in list(self.listeners):
                listener(Change(number, records, list(written)))
            # Finding the adds that can go takes a pass over all records, so it is done rarely.
            has_grown = self.store.size - self._size_when_checked > LEAST_WASTE
            if has_grown or self.store.wants_compaction():
                self._size_when_checked = self.store.size
                self.later(self._compact_if_wanted)

    def compact(self) -> None:
        """Rewrite the store without the revoked adds that no checkpoint needs."""
        with self.writing:
            needed = self.timeline.needed(self._retained_revisions())
            kept = self.store.compact(needed, self.notes.by_key.values())
            self._size_when_checked = self.store.size
            with self.reading:
                self.timeline.keep_only(kept)
                if len(kept) == len(needed):
                    return
                whole, self.timeline = self.timeline, Timeline(kept, self.timeline.accepted)
                self.timeline.clock = whole.clock
            self.commit("daemon", event=f"lost {len(needed) - len(kept)} examples to damage")

    def _compact_if_wanted(self) -> None:
        with self.writing:
            droppable = self.timeline.droppable(self._retained_revisions())
            if self.store.wants_compaction(sum(size_of(one.record) for one in droppable)):
                self.compact()

    def _retained_revisions(self) -> list[Revision]:
        checkpoints = [*retention.checkpoints(self.notes), retention.pinned(self.notes)]
        return [self.revision, *(one.revision for one in checkpoints if one)]

    def later(self, chore: Callable[[], object]) -> None:
        """Run `chore` in the background; `close` waits for it."""

        def run() -> None:
            try:
                chore()
            except EdgeRuntimeError as error:
                log.warning("%s", error)
            except Exception:
                log.exception("background work failed")

        try:
            self._chores.submit(run)
        except RuntimeError:  # Closing: the chore is due again at the next start.
            return

    def finish_chores(self) -> None:
        self._chores.shutdown()

    def close(self) -> None:
        self.finish_chores()
        with self.writing:
            self.store.close()


def _as_notes(values: Mapping[str, object], who: str, when: int) -> dict[str, Note]:
    return {key: Note(key, _plain(value), who, when) for key, value in values.items()}


def _plain(value: object) -> object:
    stored = without_defaults(value) if isinstance(value, Recipe) else value
    return msgspec.to_builtins(stored, builtin_types=(bytes,))
