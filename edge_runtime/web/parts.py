"""What the page keeps of recent parts: their frames, and those that someone has been shown."""

import threading
from collections import deque
from collections.abc import Iterable

from edge_runtime.inspection.results import Verdict
from edge_runtime.station.line.listeners import Part, Pictures
from edge_runtime.station.production.pictures import bytes_of
from edge_runtime.station.production.recent import TEACHABLE
from edge_runtime.station.station import Station
from edge_runtime.station.teaching.thumbnails import Thumbnails
from edge_runtime.vision.images import Image

_FRAME_BYTES = 12 * 2**20
_MOST_FRAMES = 64
_LATEST_FRAMES = 4
_TRIALS = 50
_SHOWN_S = 1800


class Frames:
    """In RAM, as the camera gave them. Of the older ones, those that passed make room first."""

    def __init__(self) -> None:
        self._frames: dict[int, tuple[Image, Verdict]] = {}

    def get(self, result_id: int) -> Image | None:
        kept = self._frames.get(result_id)
        return kept[0] if kept else None

    def on_part(self, part: Part, pictures: Pictures | None) -> None:
        if pictures is None:
            return
        frames = self._frames
        frames[part.result.id] = pictures.frame, part.result.verdict
        room = min(max(_FRAME_BYTES // max(bytes_of(pictures.frame), 1), 2), _MOST_FRAMES)
        while len(frames) > room:
            older = list(frames)[: -min(_LATEST_FRAMES, room)]
            del frames[next((i for i in older if frames[i][1] is Verdict.PASS), older[0])]


class ShownParts:
    """A part that was listed can still be corrected after the line has forgotten it."""

    def __init__(self, station: Station, thumbnails: Thumbnails) -> None:
        self.trials: deque[Part] = deque(maxlen=_TRIALS)
        """Parts that were only tried, and so are not among the recent ones."""
        self._station = station
        self._thumbnails = thumbnails
        self._parts: dict[int, Part] = {}
        self._kept_until = 0.0
        self._lock = threading.Lock()

    def get(self, result_id: int) -> Part:
        return self._parts.get(result_id) or self._station.production.part(result_id)

    def recent(self) -> list[Part]:
        """The line's and these, newest first."""
        with self._lock:
            parts = {i: part for i, part in self._parts.items() if part.result.cause != "capture"}
        parts |= {part.result.id: part for part in self._station.production.recent.newest()}
        return [parts[i] for i in sorted(parts, reverse=True)]

    def tried(self, part: Part) -> None:
        self.keep([part])
        self.trials.append(part)

    def keep(self, parts: Iterable[Part]) -> None:
        with self._lock:
            for part in parts:
                if self._parts.pop(part.result.id, None) is None:
                    for sample in part.samples:
                        self._thumbnails.hold(sample.source)
                self._parts[part.result.id] = part
            self._kept_until = self._station.clock.monotonic() + _SHOWN_S
            self._trim(TEACHABLE)

    def expire(self) -> None:
        """A part's detail is large, so it is not held once nobody looks."""
        with self._lock:
            if self._station.clock.monotonic() > self._kept_until:
                self._trim(0)
                self.trials.clear()

    def _trim(self, most: int) -> None:
        while len(self._parts) > most:
            for sample in self._parts.pop(next(iter(self._parts))).samples:
                self._thumbnails.release(sample.source)


class LastVerdict:
    """It is current until the line is seen not to be ready, or to run another recipe. Otherwise an
    old pass would come back on show after an outage, as if it were of the part now in view."""

    def __init__(self, station: Station) -> None:
        self._station = station
        self._outdated_id: int | None = None

    def is_current(self, last: Part | None) -> bool:
        state = self._station.line.state()
        if last and not (state.ready and state.recipe == last.result.recipe):
            self._outdated_id = last.result.id
        return last is not None and last.result.id != self._outdated_id

    def refresh(self) -> None:
        """For the outages that no page is open to see."""
        self.is_current(next(iter(self._station.production.recent.newest(1)), None))
