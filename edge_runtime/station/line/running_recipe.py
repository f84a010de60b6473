"""The recipe that the line runs, kept over a restart.

A line that changes over with every part must not wear out the flash. While it does, the store
says that the recipe is not known, so after a power cut nothing passes until the PLC names one.
"""

from collections import deque

from edge_runtime.station.state.database import Database
from edge_runtime.station.state.notes import Notes

RUNNING_RECIPE = "running-recipe"
_NOT_KNOWN = 0
_STORED_A_MINUTE = 10
_QUIET_S = 10


def recipe_to_run(notes: Notes) -> int:
    """0 where it is not known."""
    stored = notes.get(RUNNING_RECIPE, int)
    return 1 if stored is None else stored


class RunningRecipe:
    """No method blocks: the writes are left to the database's background thread."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._now = database.clock.monotonic
        self._changeovers: deque[float] = deque(maxlen=_STORED_A_MINUTE)
        self._is_changing_often = False
        self.number = self._stored()

    def change(self, number: int) -> None:
        if number != self.number:
            now, times = self._now(), self._changeovers
            self._is_changing_often = len(times) == _STORED_A_MINUTE and now - times[0] < 60
            times.append(now)
            self.number = number
            if not self._is_changing_often or self._stored() != _NOT_KNOWN:
                self._database.later(self._store)

    def tick(self) -> None:
        """Call now and then."""
        if self._is_changing_often and self._now() - self._changeovers[-1] > _QUIET_S:
            self.flush()

    def flush(self) -> None:
        """Stores the number, even amid frequent changeovers."""
        self._is_changing_often = False
        self._database.later(self._store)

    def _stored(self) -> int:
        return recipe_to_run(self._database.notes)

    def _store(self) -> None:
        while (number := _NOT_KNOWN if self._is_changing_often else self.number) != self._stored():
            self._database.commit("daemon", notes={RUNNING_RECIPE: number})
