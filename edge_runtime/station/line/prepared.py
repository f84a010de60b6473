"""Fits the line's inspectors on a thread of their own, and swaps each in whole.

Only the recipes that the line ran lately are kept ready. One that is not ready yet is fitted
before any that is merely out of date, so a changeover waits for at most one other fit.
"""

import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, cast

from edge_runtime.errors import EdgeRuntimeError
from edge_runtime.inspection.fitting import Fitter, Map
from edge_runtime.inspection.inspector import Inspector
from edge_runtime.inspection.recipe import Choice, Recipe
from edge_runtime.inspection.results import ErrorCode
from edge_runtime.station import priority
from edge_runtime.station.state.database import Database
from edge_runtime.station.state.snapshots import Snapshots, UnknownRecipe

log = logging.getLogger(__name__)

_KEPT_READY = 4
_MOST_CORES = 4
_REST_PER_FIT = 3
"""While changes stream in and nobody waits, fitting takes at most a quarter of a core."""


class _Slot(NamedTuple):
    fitter: Fitter
    inspector: Inspector | None = None
    change: int = -1
    """How many changes the inspector has seen."""


def inspector_for(
    choice: Choice, snapshots: Snapshots, fitter: Fitter, each: Map = map
) -> Inspector:
    """Never raises: a recipe that cannot be fitted gets an inspector that answers `error`."""
    try:
        return fitter.fit(snapshots.in_effect(choice), each)
    except UnknownRecipe:
        return _faulted(choice, ErrorCode.UNKNOWN_RECIPE)
    except EdgeRuntimeError as error:
        log.error("recipe %s cannot run: %s", choice, error)
        return _faulted(choice, ErrorCode.STORE_UNSAFE)
    except Exception:
        log.exception("recipe %s cannot run", choice)
        return _faulted(choice, ErrorCode.INTERNAL)


def _faulted(choice: Choice, fault: ErrorCode) -> Inspector:
    return Inspector(Recipe(choice if isinstance(choice, int) else 0, ""), fault=fault)


class PreparedInspectors:
    def __init__(self, database: Database, snapshots: Snapshots) -> None:
        self.listeners: list[Callable[[], None]] = []
        """Called from the fitting thread after a swap."""
        self._snapshots = snapshots
        self._now = database.clock.monotonic
        self._running: int | None = None
        self._slots: dict[int, _Slot] = {}
        """The recipe that was asked for longest ago comes first."""
        self._changes = self._waiters = 0
        self._closed = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="fitting", daemon=True)
        self._thread.start()
        database.listeners.append(lambda _: self._refresh())

    def peek(self, recipe: int) -> Inspector | None:
        slot = self._slots.get(recipe)
        return slot.inspector if slot else None

    def recipes(self) -> list[Recipe]:
        """Those that are ready."""
        ready = (slot.inspector for slot in list(self._slots.values()))
        return [inspector.recipe for inspector in ready if inspector and inspector.recipe.product]

    def run(self, recipe: int) -> None:
        """Makes `recipe` the one that is never dropped to make room."""
        self._running = recipe
        self._want(recipe)

    def get(self, recipe: int, timeout: float | None = None) -> Inspector:
        """Waits for a recipe that is not ready; past `timeout`, the inspector gives `error`."""

        def is_ready() -> bool:
            self._want(recipe)
            return self.peek(recipe) is not None

        if inspector := self.peek(recipe):
            return inspector
        with self._changed:
            self._wait(is_ready, timeout)
            return self.peek(recipe) or _faulted(recipe, ErrorCode.CHANGEOVER)

    def settle(self) -> None:
        """Returns once every commit so far is in effect."""
        with self._changed:
            changes = self._changes
            self._wait(lambda: all(s.change >= changes for s in self._slots.values()), None)

    def give_way(self) -> None:
        """Lowers the fitting thread's priority, once the line has its first inspector."""
        priority.give_way(cast(int, self._thread.native_id))

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._thread.join()

    def _want(self, recipe: int) -> None:
        with self._changed:
            slots = dict(self._slots)  # A copy, since `peek` takes no lock.
            is_new = recipe not in slots
            slots[recipe] = _Slot(Fitter()) if is_new else slots.pop(recipe)
            if len(slots) > _KEPT_READY:
                del slots[next(other for other in slots if other != self._running)]
            self._slots = slots
            if is_new:
                self._changed.notify_all()

    def _refresh(self) -> None:
        with self._changed:
            self._changes += 1
            self._changed.notify_all()

    def _wait(self, done: Callable[[], bool], timeout: float | None) -> None:
        self._waiters += 1
        self._changed.notify_all()
        try:
            self._changed.wait_for(lambda: done() or self._closed, timeout)
        finally:
            self._waiters -= 1

    def _due(self) -> list[int]:
        return [recipe for recipe, slot in self._slots.items() if slot.change < self._changes]

    def _is_urgent(self) -> bool:
        unready = any(slot.inspector is None for slot in self._slots.values())
        return unready or self._waiters > 0 or self._closed

    def _run(self) -> None:
        rested = 0.0
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._due() or self._closed)
                self._changed.wait_for(self._is_urgent, rested - self._now())
                if self._closed:
                    return
                recipe = min(self._due(), key=lambda n: (self._slots[n].change, n != self._running))
                (fitter, old, _), change = self._slots[recipe], self._changes
            started = self._now()
            # While the line has no inspector to run, its cores are free to fit the places.
            cores = min(len(os.sched_getaffinity(0)), _MOST_CORES)
            with ThreadPoolExecutor(cores, "fitting") as pool:
                inspector = inspector_for(recipe, self._snapshots, fitter, map if old else pool.map)
            rested = self._now() + _REST_PER_FIT * (self._now() - started)
            with self._changed:
                if recipe in self._slots:
                    self._slots[recipe] = _Slot(fitter, inspector, change)
                self._changed.notify_all()
            for listener in list(self.listeners):
                listener()
