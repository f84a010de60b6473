"""Saves the frames of chosen parts, each with its heat map, on a thread that gives way to the line.

A picture's name follows from its result, so there is no index to keep in step.
"""

import logging
import queue
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from edge_runtime.errors import ImageError
from edge_runtime.inspection.results import Result, Verdict
from edge_runtime.station.line.listeners import Part, Pictures
from edge_runtime.station.priority import give_way
from edge_runtime.station.production.image_folder import ImageFolder
from edge_runtime.station.production.rows import Entry
from edge_runtime.station.state.database import Database

if TYPE_CHECKING:
    from edge_runtime.vision.images import Image

log = logging.getLogger(__name__)

FOLDER = "pictures"

_USUAL_VERDICTS = ("fail", "unknown")
_MOST_WAITING, _MOST_WAITING_BYTES = 64, 128 * 10**6
_QUALITY = 95
_NOTICE_S = 600
_FRAME = re.compile(r".*_([0-9]+)\.jpg")


def bytes_of(image: "Image") -> int:
    return len(image) if isinstance(image, bytes) else image.nbytes


def name_of(result: Result, heat_map: bool = False) -> str:
    """As in `A12-0007_fail_262145.jpg`: the part, the verdict and the result's id."""
    part = re.sub(r"[^A-Za-z0-9-]", "_", result.serial).lstrip("-") or result.part_id
    return f"{part}_{result.verdict.word}_{result.id}{'_heat' * heat_map}.jpg"


def ids_in(folder: Path) -> list[int]:
    """Of the results that have a picture."""
    matches = (_FRAME.fullmatch(path.name) for path in folder.glob("*.jpg"))
    return [int(match[1]) for match in matches if match]


def by_class(folder: Path, entries: Iterable[Entry]) -> Iterator[tuple[Path, bytes]]:
    """Each result's frame, with its place among class folders: by label, or else by reason."""
    for result in (entry.result for entry in entries):
        label = re.sub(r'[/\\:*?"<>|]|^\.|\.$', "_", result.label or result.reason.word)
        with suppress(FileNotFoundError):  # The quota has just taken it.
            yield Path(label, name_of(result)), (folder / name_of(result)).read_bytes()


class SavedPictures:
    def __init__(self, database: Database) -> None:
        settings = database.settings
        self.path = settings.data / FOLDER
        usual = _USUAL_VERDICTS if settings.keep_images else ()
        self._verdicts = usual if settings.pictures.verdicts is None else settings.pictures.verdicts
        self._one_pass_in = settings.pictures.one_pass_in
        self.is_on = bool(self._verdicts or self._one_pass_in)
        self._folder = ImageFolder(self.path, settings.pictures.quota_mb * 10**6, "Pictures")
        self._now = database.clock.monotonic
        self._passes = 0
        self._missed: tuple[int, float] | None = None
        self._waiting: queue.SimpleQueue[tuple[Result, Image] | None] = queue.SimpleQueue()
        # Their difference is the queue's size. Each has one writing thread, so needs no lock.
        self._bytes_in = self._bytes_out = 0
        self._thread = threading.Thread(target=self._run, name="pictures", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._waiting.put(None)
        if self._thread.is_alive():
            self._thread.join()

    def on_part(self, part: Part, pictures: Pictures | None) -> None:
        had_no_frame = pictures is None and part.result.verdict == Verdict.ERROR
        if had_no_frame or not self._wants(part.result):
            return
        is_full = self._bytes_in - self._bytes_out >= _MOST_WAITING_BYTES
        if pictures and not is_full and self._waiting.qsize() < _MOST_WAITING:
            self._bytes_in += bytes_of(pictures.frame)
            self._waiting.put((part.result, pictures.frame))
        else:
            self._missed = (self._missed[0] if self._missed else 0) + 1, self._now()

    def problems(self) -> list[str]:
        if (missed := self._missed) and self._now() < missed[1] + _NOTICE_S:
            too_fast = (
                f"Parts come faster than their pictures can be saved; {missed[0]} have none. "
                "Save fewer, or use a faster disk."
            )
            return [too_fast, self._folder.failure]
        return [self._folder.failure]

    def _wants(self, result: Result) -> bool:
        if result.cause == "capture":
            return False
        if result.verdict == Verdict.PASS and self._one_pass_in:
            self._passes += 1
            if (self._passes - 1) % self._one_pass_in == 0:
                return True
        return result.verdict.word in self._verdicts

    def _run(self) -> None:
        from edge_runtime.inspection.heat_maps import with_heat_map
        from edge_runtime.vision.images import whole_jpeg

        give_way()
        for result, frame in iter(self._waiting.get, None):
            try:
                self._folder.write(name_of(result), whole_jpeg(frame, _QUALITY))
                if any(place.heat for place in result.by_place):
                    self._folder.write(name_of(result, heat_map=True), with_heat_map(frame, result))
            except ImageError as error:
                log.warning("result %d gets no picture: %s", result.id, error)
            self._bytes_out += bytes_of(frame)
            del frame
