"""The inspection path: frame, embedding, verdict.

Every request gets exactly one result, by its deadline. A watcher answers `error` for a request
that the inspection thread has not answered by then, and the late answer is dropped. Where a sensor
fires the camera, each frame number is a request, and they are answered in order.
"""

import logging
import math
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future

from edge_runtime.cameras.camera import Camera, Frame, IndustrialCamera, SensorFrame
from edge_runtime.errors import CameraError, EdgeRuntimeError, ImageError, ModelError
from edge_runtime.inspection.results import Cause, ErrorCode
from edge_runtime.station.line.listeners import Part
from edge_runtime.station.line.models import LineModels
from edge_runtime.station.line.prepared import PreparedInspectors
from edge_runtime.station.line.publisher import Publisher, Recorder
from edge_runtime.station.line.request import NOT_COUNTED, LineState, Request
from edge_runtime.station.line.running_recipe import RunningRecipe
from edge_runtime.station.state.database import Database

log = logging.getLogger(__name__)

_GRACE_S = 0.5
"""How long past a deadline the inspection thread may take before it counts as hung."""
_SHORTEST_WATCH_S = 0.05
_MOST_FRAMES_WAITING = 8
_UNUSABLE_IN_A_ROW = 3
_CODES = {CameraError: ErrorCode.CAMERA, ImageError: ErrorCode.IMAGE, ModelError: ErrorCode.MODEL}


class _Refused(Exception):
    """With the error code to answer, and perhaps its detail."""


class Line:
    def __init__(
        self,
        database: Database,
        prepared: PreparedInspectors,
        running: RunningRecipe,
        camera: Camera,
        models: LineModels,
        recorder: Recorder,
    ) -> None:
        self.camera = camera
        self.models = models
        self.settings = database.settings.camera
        self.last_frame: tuple[float, Frame] | None = None
        """The time of the latest request that got a frame, and that frame."""
        self.publisher = publisher = Publisher(database, recorder, camera.simulated)
        self.listeners, self.part = publisher.listeners, publisher.part
        self._unanswered = publisher.unanswered
        self.trigger_owner: Callable[[], str] = lambda: ""
        """Names the PLC client that owns the trigger and the recipe. Empty while none does."""
        self._database = database
        self._prepared = prepared
        self._running = running
        self._now = database.clock.monotonic
        self._allowed = self.settings.deadline_ms / 1000
        self._requests: queue.SimpleQueue[Request | None] = queue.SimpleQueue()
        self._hung_after = math.inf
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="line", daemon=True)
        self._watcher = threading.Thread(target=self._watch, name="deadlines", daemon=True)
        self._last_fired = 0.0
        self._industrial = camera if isinstance(camera, IndustrialCamera) else None
        if self._industrial:
            self._industrial.select(self.recipe)
            self._industrial.on_frame = self._submit_frame

    def start(self) -> None:
        self._thread.start()
        self._watcher.start()

    def close(self) -> None:
        self._closed.set()
        self._requests.put(None)
        if self._thread.is_alive():
            self._thread.join(_GRACE_S * 4)
        if not self._thread.is_alive():
            self.models.close()
        self.listeners.close()
        self._running.flush()

    @property
    def recipe(self) -> int:
        return self._running.number

    def select(self, recipe: int) -> None:
        """Changeover: the recipe that `state` describes and continuous mode runs. Never blocks."""
        self._running.change(recipe)
        self._prepared.run(recipe)
        if self._industrial:
            self._industrial.select(recipe)

    def submit(self, request: Request) -> None:
        request.started = request.started or self._now()
        self._unanswered[request] = None
        self._requests.put(request)

    def _submit_frame(self, fired: SensorFrame) -> None:
        request = Request("hardware", fired.recipe, position=fired.position, detail=fired.loss)
        # Deadlines must fall due in the order of the frames.
        request.started = self._last_fired = max(self._last_fired, fired.arrived)
        if fired.frame is None:
            request.refusal = ErrorCode.FRAME_LOST
        elif sum(bool(one.frame) for one in list(self._unanswered)) >= _MOST_FRAMES_WAITING:
            request.refusal = ErrorCode.OVERRUN
        else:
            request.frame = fired.frame
        self.submit(request)

    @property
    def frame_problem(self) -> str:
        """A camera can be without a fault, and still give nothing that can be inspected."""
        parts, cause = self.publisher.unusable
        is_problem = parts >= _UNUSABLE_IN_A_ROW and not self.camera.fault
        return f"The last {parts} parts got no usable frame: {cause}" if is_problem else ""

    def inspect(
        self, cause: Cause, recipe: int | None = None, part_id: int = 0, serial: str = ""
    ) -> Part:
        """Take a frame and wait for its result."""
        answer: Future[Part] = Future()
        number = self.recipe if recipe is None else recipe
        request = Request(cause, number, part_id=part_id, serial=serial)
        request.on_heard = lambda part, _: answer.set_result(part)
        self.submit(request)
        return answer.result()

    def state(self) -> LineState:
        """Never blocks."""
        recipe, database = self.recipe, self._database
        inspector = self._prepared.peek(recipe)
        alive = self._thread.is_alive() and self._now() < self._hung_after
        error, detail = ErrorCode.NONE, ""
        if not alive:
            error = ErrorCode.STALLED
        elif inspector is None or inspector.fault:
            error = inspector.fault if inspector else ErrorCode.CHANGEOVER
        elif detail := self.models.fault(inspector.recipe):
            error = ErrorCode.MODEL
        elif not self.models.peek(inspector.recipe):
            error = ErrorCode.CHANGEOVER
        elif detail := self.camera.fault or "":
            error = ErrorCode.CAMERA
        elif self._now() > self._hung_after - _GRACE_S:  # A late part still holds the line.
            error = ErrorCode.DEADLINE
        ready = not error
        if ready and database.store.damage.lost:
            error = ErrorCode.STORE_DAMAGED
        elif ready and (detail := database.write_failure):
            error = ErrorCode.STORE_UNWRITABLE
        detail = detail or (error.meaning if error else "")
        count = self._industrial.count if self._industrial else NOT_COUNTED
        return LineState(
            ready, alive, error, detail, recipe, inspector.checksum if inspector else 0, *count
        )

    def _run(self) -> None:
        continuous = self.settings.trigger == "continuous"
        due = 0.0
        while not self._closed.is_set():
            self._hung_after = math.inf
            try:
                request = self._requests.get(
                    timeout=max(due - self._now(), 0) if continuous else None
                )
            except queue.Empty:
                self.submit(Request("continuous", self.recipe))
                continue
            if request is None or request not in self._unanswered:
                continue
            self._hung_after = request.started + self._allowed + _GRACE_S
            succeeded = self._answer(request)
            if request.cause == "continuous":
                pause = self.settings.interval_ms / 1000
                due = request.started + (pause if succeeded else max(pause, _SHORTEST_WATCH_S))

    def _answer(self, request: Request) -> bool:
        """Whether the part could be inspected."""
        try:
            return self._inspect(request)
        except _Refused as refusal:
            self.publisher.fail(request, *refusal.args)
        except EdgeRuntimeError as error:
            codes = (code for kind, code in _CODES.items() if isinstance(error, kind))
            self.publisher.fail(request, next(codes, ErrorCode.INTERNAL), str(error))
        except Exception:
            log.exception("the inspection failed")
            self.publisher.fail(request, ErrorCode.INTERNAL)
        return False

    def _inspect(self, request: Request) -> bool:
        if request.refusal:
            raise _Refused(request.refusal, request.detail)
        if self.settings.trigger == "hardware" and request.cause in ("plc", "method"):
            raise _Refused(ErrorCode.HARDWARE_TRIGGERED)
        deadline = request.started + self._allowed
        # The frame comes first: the part is there now, and a changeover may take a while.
        frame = self._frame_for(request, deadline)
        self.last_frame = request.started, frame
        if request in self._unanswered:
            request.on_acquired()
        inspector = self._prepared.get(request.recipe, deadline - self._now())
        if not inspector.recipe.product:
            raise _Refused(inspector.fault)
        embedder = self.models.get(inspector.recipe, deadline - self._now())
        if embedder is None:
            raise _Refused(ErrorCode.CHANGEOVER)
        inspected = inspector.inspect(frame.image, embedder)
        if self._now() > deadline:
            raise _Refused(ErrorCode.DEADLINE)
        self.publisher.answer(request, frame.image, inspected, inspector)
        return not inspected.inspection.error

    def _frame_for(self, request: Request, deadline: float) -> Frame:
        if request.cause == "hardware":
            if frame := request.frame:
                return frame
            raise CameraError("the frame was dropped when its deadline passed")
        if self._industrial:
            return self._industrial.grab_for(request.recipe, request.started, deadline)
        return self.camera.grab(request.started, deadline)

    def _watch(self) -> None:
        # A request made during a sleep of one deadline is not due before the sleep ends.
        pause = self._allowed
        while not self._closed.wait(pause):
            now, pause = self._now(), max(self._allowed, _SHORTEST_WATCH_S)
            for request in list(self._unanswered):
                left = request.started + self._allowed - now
                if left > 0:
                    pause = min(pause, left)
                elif fault := self.camera.fault:
                    self.publisher.fail(request, ErrorCode.CAMERA, fault)
                else:
                    self.publisher.fail(request, ErrorCode.DEADLINE)
            self._running.tick()
