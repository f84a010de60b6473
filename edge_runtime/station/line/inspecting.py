"""What commands and pages ask of the line, and inspection of images that they supply.

A recipe that the line has not prepared is fitted here, on the caller's thread, so that asking
about it neither delays a changeover nor takes the room of one of the line's recipes.
"""

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from edge_runtime.errors import EdgeRuntimeError, UsageError
from edge_runtime.inspection.fitting import Fitter
from edge_runtime.inspection.inspector import Inspector
from edge_runtime.inspection.recipe import Choice
from edge_runtime.inspection.results import Inspection, Verdict
from edge_runtime.inspection.samples import Observation
from edge_runtime.settings.model import ModelSettings
from edge_runtime.station.line.prepared import PreparedInspectors, inspector_for
from edge_runtime.station.line.running_recipe import RUNNING_RECIPE
from edge_runtime.station.operation import operation
from edge_runtime.station.state.database import Database
from edge_runtime.station.state.snapshots import Snapshots, UnknownRecipe
from edge_runtime.text import counted

if TYPE_CHECKING:
    from edge_runtime.station.line.cycle import Line

_BUSY_S = 30
_FITTED_KEPT = 2


class _Fitted(NamedTuple):
    fitter: Fitter
    inspector: Inspector
    state: object


class Inspecting:
    def __init__(
        self, database: Database, snapshots: Snapshots, prepared: PreparedInspectors
    ) -> None:
        self.line: Line | None = None
        """None outside the daemon."""
        self._database = database
        self._snapshots = snapshots
        self._prepared = prepared
        self._fitted: dict[Choice, _Fitted] = {}
        self._fitting = threading.Lock()

    def running_line(self) -> "Line":
        if self.line is None:
            raise EdgeRuntimeError("the daemon is not running; start it with `edge-runtime run`")
        return self.line

    def inspector(self, choice: Choice) -> Inspector:
        if isinstance(choice, int) and (inspector := self._prepared.peek(choice)):
            return inspector
        with self._fitting:
            state = self._database.revision, self._database.store.damage
            kept = self._fitted.pop(choice, None)
            if kept is None or kept.state != state:
                fitter = kept.fitter if kept else Fitter()
                kept = _Fitted(fitter, inspector_for(choice, self._snapshots, fitter), state)
            self._fitted = dict([*self._fitted.items(), (choice, kept)][-_FITTED_KEPT:])
            return kept.inspector

    @operation
    def prepare(self, choice: Choice) -> None:
        """Begin to fit the inspector that `decide` will need."""
        self._database.later(lambda: self.inspector(choice))

    @operation
    def decide(self, choice: Choice, observations: Sequence[Observation]) -> list[Inspection]:
        """What the line would say."""
        return self.inspector(choice).decide(observations)

    @operation
    def is_running(self) -> bool:
        return self.line is not None

    @operation
    def line_is_busy(self) -> bool:
        """Whether it has had a part lately."""
        last = self.running_line().last_frame
        return last is not None and self._database.clock.monotonic() - last[0] < _BUSY_S

    @operation
    def sampler_settings(self) -> ModelSettings:
        """The model for supplied images. While the line runs, it has the accelerator to itself."""
        model = self._database.settings.model
        return replace(model, accelerator="cpu", threads=1) if self.line else model

    @operation
    def sample_bits(self) -> int:
        """Supplied images are taken to come from the line's camera."""
        return self._database.settings.camera.bits

    @operation
    def run(self, number: int, who: str) -> None:
        """Change over, and return once the recipe is in effect. With no line, the next start
        runs it."""
        try:
            self._snapshots.in_effect(number)
        except UnknownRecipe as error:
            raise UsageError(
                f"{error}{' in the pinned checkpoint' * self._database.is_pinned}"
            ) from None
        if self.line:
            if owner := self.line.trigger_owner():
                raise EdgeRuntimeError(f"{owner} owns the trigger, and so chooses the recipe")
            self.line.select(number)
            self._prepared.get(number)
        self._database.commit(who, notes={RUNNING_RECIPE: number}, event=f"ran recipe {number}")

    @operation
    def force(self, verdict: Verdict, parts: int, who: str) -> None:
        """Give the next parts a verdict other than pass, to prove the reject gate. 0 ends it."""
        self.running_line().publisher.force(verdict, parts)
        self._database.commit(who, event=f"forced {verdict.word} for {counted(parts, 'part')}")
