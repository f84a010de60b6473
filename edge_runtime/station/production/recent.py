"""The latest parts, in RAM: what the page shows, and what can still be taught by its result id."""

import threading
from collections import OrderedDict, deque
from itertools import islice
from typing import NamedTuple

from edge_runtime.errors import EdgeRuntimeError
from edge_runtime.inspection.results import Verdict
from edge_runtime.inspection.samples import Sample
from edge_runtime.station.line.listeners import Part

TEACHABLE = 256

_UNKNOWN_WINDOW = 30
_FEWEST_UNKNOWN = 6
"""At the default strictness, up to one good part in twenty is unknown: well under this."""
_CLEARS_AT = 3
"""Lower, so that the warning does not come and go with every part."""


class Unknowns(NamedTuple):
    among_latest: int = 0
    of: int = 0
    rising: bool = False


class RecentParts:
    def __init__(self) -> None:
        self.unknowns = Unknowns()
        self._by_id: OrderedDict[int, Part] = OrderedDict()
        self._unknown: deque[bool] = deque(maxlen=_UNKNOWN_WINDOW)
        self._lock = threading.Lock()

    def add(self, part: Part) -> None:
        result = part.result
        with self._lock:
            self._by_id[result.id] = part
            if len(self._by_id) > TEACHABLE:
                self._by_id.popitem(last=False)
        # While nothing is taught, every part is unknown and has no nearest class. Nor has
        # one that was not found, but that has a deviation.
        if (result.nearest or result.deviation) and result.mark in ("", "simulated"):
            self._unknown.append(result.verdict == Verdict.UNKNOWN)
            count = self._unknown.count(True)
            rising = count > _CLEARS_AT if self.unknowns.rising else count >= _FEWEST_UNKNOWN
            self.unknowns = Unknowns(count, len(self._unknown), rising)

    def thin(self, part: Part) -> None:
        """Keeps only as much of its detail as teaching would: a fifth, for a large place."""
        heats = [place.heat for place in part.result.by_place]
        heats += [None] * len(part.samples)  # An error has one outcome, whatever the places.
        thinned = part._replace(samples=tuple(map(Sample.thinned, part.samples, heats)))
        with self._lock:
            if part.result.id in self._by_id:
                self._by_id[part.result.id] = thinned

    def get(self, result_id: int) -> Part:
        if part := self._by_id.get(result_id):
            return part
        raise EdgeRuntimeError(
            f"result {result_id} is not among the last {TEACHABLE} of this start"
        )

    def newest(self, limit: int = TEACHABLE) -> list[Part]:
        """Newest first, without the captures for teaching."""
        with self._lock:
            parts = reversed(self._by_id.values())
            return list(islice((one for one in parts if one.result.cause != "capture"), limit))

    def problems(self) -> list[str]:
        if not (unknowns := self.unknowns).rising:
            return []
        return [
            f"Unknown parts are rising: {unknowns.among_latest} of the last {unknowns.of}. "
            "Check the light and the camera, or name them under Review on the page."
        ]
