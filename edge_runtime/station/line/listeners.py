"""Tells listeners of each part, on a thread of its own, so that a slow one delays no result."""

import logging
import queue
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from edge_runtime.inspection.results import Result
from edge_runtime.inspection.samples import Sample

if TYPE_CHECKING:
    from edge_runtime.inspection.observing import Cutouts
    from edge_runtime.vision.images import Image

log = logging.getLogger(__name__)

_MOST_PICTURES = 16
"""While this many parts wait for a slow listener, further ones are queued without pictures."""
_CLOSING_S = 2.0


class Part(NamedTuple):
    result: Result
    samples: tuple[Sample, ...] = ()
    """One for each place; none where there was no usable frame."""


class Pictures(NamedTuple):
    frame: "Image"
    cutouts: "Cutouts"


Listener = Callable[[Part, Pictures | None], None]


def call_safely(callback: Callable[..., None], *arguments: object) -> None:
    try:
        callback(*arguments)
    except Exception:
        log.exception("a listener of the line failed")


class Listeners(list[Listener]):
    """Each hears every part, in the order of the results."""

    def __init__(self, afterwards: Callable[[Part], None]) -> None:
        self._afterwards = afterwards
        self._parts: queue.SimpleQueue[tuple[Part, Pictures | None, Listener | None] | None]
        self._parts = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="listeners", daemon=True)
        self._thread.start()

    def tell(self, part: Part, pictures: Pictures | None, last: Listener | None) -> None:
        """`last` hears this part alone, after the others have."""
        self._parts.put((part, pictures if self._parts.qsize() < _MOST_PICTURES else None, last))

    def close(self) -> None:
        self._parts.put(None)
        self._thread.join(_CLOSING_S)

    def _run(self) -> None:
        for part, pictures, last in iter(self._parts.get, None):
            for listener in filter(None, [*self, last]):
                call_safely(listener, part, pictures)
            call_safely(self._afterwards, part)
