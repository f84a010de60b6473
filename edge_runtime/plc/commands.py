"""Teach, undo and reset for PLC links. Each call blocks until the change is durable."""

import logging
from collections import OrderedDict
from collections.abc import Callable

from edge_runtime.errors import EdgeRuntimeError, NeedsEngineer, StoreError, UsageError
from edge_runtime.inspection.results import Result
from edge_runtime.memory.records import clean_name, fold
from edge_runtime.plc.handshake import CommandRequest
from edge_runtime.plc.tags import Command, CommandStatus
from edge_runtime.station.station import Station
from edge_runtime.station.teaching.selection import Selection

log = logging.getLogger(__name__)

_RESULTS_KEPT_FOR_UNDO = 1024


class _CommandRefused(Exception):
    def __init__(self, status: CommandStatus) -> None:
        self.status = status


class CommandRunner:
    """For one thread at a time."""

    def __init__(self, station: Station) -> None:
        self._station = station
        self._batches: OrderedDict[int, list[str]] = OrderedDict()
        """By result, oldest first. Empty where teaching found the image taught already."""

    def run(self, command: CommandRequest, who: str) -> CommandStatus:
        if command.number == Command.UNDO:
            return self.undo(command.result_id, who)
        if command.number == Command.RESET_COUNTERS:
            return self.reset_counters(who)
        return self.teach(command.result_id, command.class_id, who, command.place)

    def teach(
        self, result_id: int, label: str | int, who: str, place: str | int = ""
    ) -> CommandStatus:
        """The class and the place come by name or by number."""
        return self._outcome(lambda: self._teach(result_id, label, place, who))

    def reset_counters(self, who: str) -> CommandStatus:
        def reset() -> bool:
            self._station.production.reset(who)
            return False

        return self._outcome(reset)

    def undo(self, result_id: int, who: str) -> CommandStatus:
        return self._outcome(lambda: self._undo(result_id, who))

    def _outcome(self, change: Callable[[], bool]) -> CommandStatus:
        """Runs `change`, which returns whether the line is pinned."""
        try:
            return CommandStatus.PINNED if change() else CommandStatus.IN_EFFECT
        except _CommandRefused as refusal:
            return refusal.status
        except NeedsEngineer:
            return CommandStatus.NEEDS_ENGINEER
        except EdgeRuntimeError as error:
            log.warning("a PLC's command failed: %s", error)
        except Exception:
            log.exception("a PLC's command failed")
        return CommandStatus.NOT_STORED

    def _teach(self, result_id: int, label: str | int, place: str | int, who: str) -> bool:
        try:
            part = self._station.line.part(result_id)
        except EdgeRuntimeError:
            raise _CommandRefused(CommandStatus.EXPIRED) from None
        if not part.samples:
            raise _CommandRefused(CommandStatus.NO_FRAME)
        where = _place_of(part.result, place) if place else None
        try:
            name = (
                clean_name(label)
                if isinstance(label, str)
                else self._class_with_number(part.result, label, where)
            )
        except UsageError:
            raise _CommandRefused(CommandStatus.UNKNOWN_CLASS) from None
        try:
            taught = self._station.teach_results([result_id], name, who, where)
        except UsageError as error:
            if isinstance(error, NeedsEngineer) or not part.result.places:
                raise
            raise _CommandRefused(CommandStatus.UNKNOWN_PLACE) from None
        self._batches.setdefault(result_id, []).extend([taught.batch] if taught.learned else [])
        if len(self._batches) > _RESULTS_KEPT_FOR_UNDO:
            self._batches.popitem(last=False)
        return taught.pinned

    def _class_with_number(self, result: Result, number: int, place: str | None) -> str:
        """Under a pin, the PLC may mean the pinned numbers or the new ones: they must agree."""
        recipes = self._station.recipes
        in_effect = recipes.choose(result.product, result.recipe, in_effect=True)
        now = recipes.choose(result.product, result.recipe)
        places = [
            one
            for one in (*now.all_places, *in_effect.all_places)
            if place is None or fold(one.name) == fold(place)
        ]
        labels = {
            fold(row.label): row.label
            for row in recipes.classes(result.product, result.recipe)
            if any(one.class_number(row.label) == number for one in places)
        }
        if len(labels) != 1:
            raise _CommandRefused(
                CommandStatus.SHARED_CLASS if labels else CommandStatus.UNKNOWN_CLASS
            )
        return labels.popitem()[1]

    def _undo(self, result_id: int, who: str) -> bool:
        batches = self._batches.get(result_id)
        if batches is None:
            raise _CommandRefused(CommandStatus.NOTHING_TO_UNDO)
        pinned = False
        try:
            if batches:
                pinned = self._station.undoing.undo(Selection(batch=batches[-1]), who).pinned
        except (StoreError, NeedsEngineer):
            raise
        except EdgeRuntimeError:  # Somebody else has undone it.
            self._forget_last(result_id)
            raise _CommandRefused(CommandStatus.NOTHING_TO_UNDO) from None
        self._forget_last(result_id)
        return pinned

    def _forget_last(self, result_id: int) -> None:
        del self._batches[result_id][-1:]
        if not self._batches[result_id]:
            del self._batches[result_id]


def _place_of(result: Result, place: str | int) -> str | None:
    """None for the one place of a recipe that names none."""
    if place == 1 and not result.places:
        return None
    for number, one in enumerate(result.places, 1):
        if fold(place) == fold(one.name) if isinstance(place, str) else place == number:
            return one.name
    raise _CommandRefused(CommandStatus.UNKNOWN_PLACE)
