"""What is asked of the line, and what it says of itself."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from edge_runtime.cameras.camera import Frame, FrameCount
from edge_runtime.inspection.results import Cause, ErrorCode, Result
from edge_runtime.station.line.listeners import Listener

NOT_COUNTED = FrameCount(0, 0)


def _nothing(*_: object) -> None:
    return


@dataclass(eq=False, slots=True)
class Request:
    cause: Cause
    recipe: int
    trigger_id: int = 0
    part_id: int = 0
    serial: str = ""
    refusal: ErrorCode = ErrorCode.NONE
    """Answer with this error, and take no frame."""
    on_acquired: Callable[[], None] = _nothing
    on_result: Callable[[Result], None] = _nothing
    """Both callbacks come from the line's threads, and must be quick."""
    on_heard: Listener | None = None
    """Called once the line's listeners have heard of the part."""
    started: float = 0.0
    """On the monotonic clock. `submit` sets it where it is 0."""
    position: FrameCount = NOT_COUNTED
    frame: Frame | None = None
    """A sensor's frame comes with its request."""
    detail: str = ""
    """Explains the refusal."""


class LineState(NamedTuple):
    ready: bool
    alive: bool
    """False while the inspection thread hangs."""
    error: ErrorCode
    """Why the line is not ready, or else a warning."""
    detail: str
    recipe: int
    checksum: int
    series: int = 0
    frame: int = 0
    """The number of the last frame that a sensor fired. Both are 0 while none can."""
