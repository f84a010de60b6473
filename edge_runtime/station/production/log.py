"""Takes every result from the line without waiting, and writes them to the log every few seconds.

Results wait in RAM until they are written, and searches see them there. With the log off, or the
disk failing, the oldest of them make room for new ones, and that gap is recorded.
"""

import logging
import sqlite3
import threading
from collections import deque
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from edge_runtime.errors import StoreError
from edge_runtime.inspection.results import Result
from edge_runtime.station.line.result_ids import id_bound
from edge_runtime.station.production.counters import Counts
from edge_runtime.station.production.format1 import old_files
from edge_runtime.station.production.log_file import NAME, Gap, LogFile, State, Why, is_damage
from edge_runtime.station.production.rows import FIRST_KEY, Row, key_after, row_of
from edge_runtime.station.production.times import Correction, Times
from edge_runtime.station.state.database import Database

log = logging.getLogger(__name__)

WRITE_EVERY_S = 2.0
_WAITING_WITH_LOG = 50_000
_WAITING_WITHOUT = 4096
_UNPLACED_KEY = 2 * FIRST_KEY
"""Until the file has been opened, keys are above any that it may hold."""
_DAMAGED = "damaged.sqlite"


class Unwritten(NamedTuple):
    rows: list[Row]
    gaps: list[Gap]


class ResultLog:
    def __init__(self, database: Database) -> None:
        self.folder: Path = database.settings.data / "trace"
        self.migrated = threading.Event()
        """Clear while files of format 1 are being moved in."""
        self.migrated.set()
        self.state = State(last_key=_UNPLACED_KEY, delivered=_UNPLACED_KEY)
        """As it will be once the waiting results are written."""
        self.is_resumed = False
        """The line runs, and `state` goes on from the file's."""
        self._database = database
        self._quota = database.settings.trace.log_mb * 10**6
        self._most_waiting = _WAITING_WITH_LOG if self._quota else _WAITING_WITHOUT
        self._file: LogFile | None = None
        self.failure = ""
        self._times = Times(database.clock, 0)
        self._started = self._times.now()
        self._counts: dict[str, Counts] = {}
        self._bound_at_start, self._commit_at_start = id_bound(database), database.revision.commit
        self._waiting: deque[Row] = deque()
        self._writing: list[Row] = []
        self._gaps: list[Gap] = []
        self._corrections: list[Correction] = []
        self._lock = threading.Lock()
        """Guards the state and all that waits. It is never held across I/O."""
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="result log", daemon=True)

    def start(self) -> None:
        """Before the line takes its first result id."""
        self.state = replace(self.state, is_open=True)
        if not self._quota:
            return
        if old_files(self.folder):
            self.migrated.clear()
        try:
            self._open()
        except (sqlite3.Error, OSError, StoreError) as error:
            self._failed(error)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        if self._thread.is_alive():
            self._thread.join()

    def add(self, result: Result) -> None:
        with self._lock:
            self._check_clock()
            key, times = key_after(self.state.last_key, result.id), self._times
            row = row_of(result, key, times.of(key, result.when), times.is_estimating)
            self._waiting.append(row)
            self.state = replace(self.state, last_key=key, last_time=row.time, counts=self._counts)
            self._make_room()

    def count(self, result: Result) -> None:
        """Just before `add`, which puts the new counts into the state together with the row."""
        with self._lock:
            counts = self.counts(result.mark).plus({result.verdict.word: 1})
            self._counts = self._counts | {result.mark: counts}

    def counts(self, mark: str) -> Counts:
        return self._counts.get(mark) or Counts(self._started)

    def reset(self, mark: str) -> Counts:
        with self._lock:
            ended = self.counts(mark)
            self._counts = self._counts | {mark: Counts(self._times.now())}
            self.state = replace(self.state, counts=self._counts)
        return ended

    def note_delivered(self, key: int) -> None:
        with self._lock:
            if key <= self.state.last_key:
                self.state = replace(self.state, delivered=key)

    def unwritten(self) -> Unwritten:
        """Take it before reading the file, so that a row on its way there is in one or both."""
        with self._lock:
            return Unwritten([*self._writing, *self._waiting], list(self._gaps))

    def waiting_after(self, key: int) -> list[Row] | None:
        """Every row after `key`, if all of them are still in RAM."""
        with self._lock:
            if key < self.state.last_key and not (
                self._waiting and self._waiting[0].key <= key + 1
            ):
                return None
            return list(takewhile(lambda row: row.key > key, reversed(self._waiting)))[::-1]

    def problems(self) -> list[str]:
        problems = [self.failure]
        if self._file and self._file.is_disk_full:
            problems.append(
                "The disk is nearly full, so the result log drops its oldest results early. "
                "Make room on it."
            )
        if (self.folder / _DAMAGED).exists():
            problems.append(
                "The result log was damaged, and a new one was begun. Check the disk. The old one "
                f"is {self.folder / _DAMAGED}; moving it away clears this notice."
            )
        if self._times.is_estimating:
            problems.append("The clock is not set, so the times of results are estimates.")
        return problems

    def _check_clock(self) -> None:
        if correction := self._times.check():
            self._corrections.append(correction)
            self.state = replace(self.state, last_time=self.state.last_time + correction.seconds)

    def _make_room(self) -> None:
        while len(self._waiting) > self._most_waiting:
            row, gaps = self._waiting.popleft(), self._gaps
            if not self._quota:
                memory = max([row.memory, *(gap.memory for gap in gaps)])
                gaps[:] = [Gap(0, "start", 0, row.time, memory)]
                continue
            gap = Gap(row.key - 1, "unwritten", row.time, row.time, row.memory, 0)
            if gaps and gaps[-1].why == "unwritten":
                gap = gaps.pop()
            memory, results = max(gap.memory, row.memory), (gap.results or 0) + 1
            gaps.append(replace(gap, until=row.time, memory=memory, results=results))

    def _open(self) -> LogFile:
        self._file = file = LogFile(self.folder, self._quota)
        if not self.is_resumed:
            self._begin(file.state)
        return file

    def _begin(self, saved: State) -> None:
        """Go on from `saved`. Results are waiting only if the file could not be opened at first."""
        with self._lock:
            if not self._waiting:
                self._times = Times(self._database.clock, saved.last_time)
                self._started = self._times.now()
            key, rows = saved.last_key, deque[Row]()
            for row in self._waiting:
                rows.append(row._replace(key=(key := key_after(key, row.key))))
            self._counts = saved.counts | {
                mark: saved.counts[mark].plus(new.by_verdict) if mark in saved.counts else new
                for mark, new in self._counts.items()
            }
            self._gaps = [replace(gap, after=saved.last_key) for gap in self._gaps]
            self._gaps[:0] = self.gap_after(saved)
            self._waiting, self.is_resumed = rows, True
            mqtt = self._database.settings.mqtt
            delivered = (saved.delivered or saved.last_key) if mqtt and mqtt.scada_topic else None
            self.state = replace(
                saved, last_key=key, is_open=True, counts=self._counts, delivered=delivered
            )

    def gap_after(self, saved: State) -> list[Gap]:
        """What the log lacks between its last write and this start, if anything."""
        if not saved.is_open and saved.id_bound == self._bound_at_start:
            return []
        why: Why = "stop" if saved.is_open else "off" if saved.id_bound else "start"
        after = 0 if why == "start" else saved.last_key
        return [Gap(after, why, saved.last_time, self._started, self._commit_at_start)]

    def _run(self) -> None:
        is_closing = False
        while not is_closing:
            self._write()
            is_closing = self._closed.wait(WRITE_EVERY_S)
        with self._lock:
            self.state = replace(self.state, is_open=False, id_bound=id_bound(self._database))
        self._write()
        if self._file:
            self._file.close()

    def _write(self) -> None:
        try:
            file = self._file or self._open()
            if old_files(self.folder):
                file.migrate()
            self.migrated.set()
            with self._lock:
                self._check_clock()
                self._writing, self._waiting = list(self._waiting), deque()
                gaps, corrections, state = list(self._gaps), list(self._corrections), self.state
            if gaps or corrections or replace(state, migrated=file.state.migrated) != file.state:
                file.write(self._writing, gaps, corrections, state)
        except (sqlite3.Error, OSError, StoreError) as error:
            self._failed(error)
            self.migrated.set()
            with self._lock:
                self._waiting.extendleft(reversed(self._writing))
                self._writing = []
                self._make_room()
            return
        self.failure = ""
        with self._lock:
            self._writing, self._gaps = [], [gap for gap in self._gaps if gap not in gaps]
            del self._corrections[: len(corrections)]

    def _failed(self, error: Exception) -> None:
        cause = getattr(error, "strerror", None) or error
        failure = f"The result log in {self.folder} cannot be written: {cause}."
        if failure != self.failure:
            log.warning("%s", failure)
        self.failure = failure
        if file := self._file:
            self._file = None
            file.close()
        if is_damage(error):
            self._set_aside()

    def _set_aside(self) -> None:
        try:
            for ending in ("-wal", "-shm", ""):
                if (path := self.folder / f"{NAME}{ending}").exists():
                    path.replace(self.folder / f"{_DAMAGED}{ending}")
        except OSError as error:
            log.warning("cannot set the damaged result log aside: %s", error)
            return
        if self.is_resumed:
            with self._lock:
                self._gaps.append(
                    Gap(0, "start", 0, self._times.now(), self._database.revision.commit)
                )
