"""What the page knows beyond the station's state. It follows the line even with no page open."""

import logging
from contextlib import ExitStack
from typing import Any, Self

from edge_runtime.station.station import Station
from edge_runtime.station.teaching.waiting import Waiting
from edge_runtime.text import counted
from edge_runtime.web.advisor import Advisor
from edge_runtime.web.catalogue import Catalogue
from edge_runtime.web.parts import Frames, LastVerdict, ShownParts
from edge_runtime.web.preview import Preview
from edge_runtime.web.sessions import Sessions

log = logging.getLogger(__name__)

MOST_SHOTS = 500


class Page:
    def __init__(self, station: Station) -> None:
        self.station = station
        self.url: str | None = None
        """None while the page is not served."""
        self.review = station.review_queue()
        self.shots = Waiting(MOST_SHOTS, self.review.thumbnails, station.snapshots.space_of)
        self.shown_parts = ShownParts(station, self.review.thumbnails)
        self.frames = Frames()
        self.last_verdict = LastVerdict(station)
        self.preview = Preview(station.line)
        self.catalogue = Catalogue(station)
        self.advisor = Advisor(station)
        self.sessions = Sessions(station.users, station.settings.data / "sessions", station.clock)
        self._failure = ""
        self._closing = ExitStack()

    def __enter__(self) -> Self:
        self._closing.enter_context(self.review)
        listeners = self.station.line.listeners
        listeners.append(self.frames.on_part)
        self._closing.callback(listeners.remove, self.frames.on_part)
        self.station.health.reporters["web"] = self._report
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def fail(self, reason: object) -> None:
        self.url, self._failure = None, f"The page is not served: {reason}"
        log.error("%s", self._failure)

    def _report(self) -> dict[str, Any]:
        waiting, folder = len(self.review), self.review.folder
        return {
            "summary": f"{self.url}, {counted(waiting, 'part')} to review"
            if self.url
            else "not served",
            "url": self.url,
            "unknown_parts": waiting,
            "keep_images": folder is not None,
            "keeps_frames": self.station.frames.is_on,
            "backup_has_secrets": self.station.settings.backup.passphrase_file is not None,
            "problems": [self._failure, folder.failure if folder else ""],
        }
