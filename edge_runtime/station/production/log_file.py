"""The result log's SQLite file: its tables, and the one connection that writes them.

Each write is one transaction that holds the rows and the state, so the counters always agree
with the rows.
"""

import sqlite3
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, structs

from edge_runtime import files
from edge_runtime.errors import StoreError
from edge_runtime.station.production.counters import Counts
from edge_runtime.station.production.disk import is_nearly_full
from edge_runtime.station.production.format1 import old_files, old_rows
from edge_runtime.station.production.rows import COLUMNS, FIRST_KEY, Row
from edge_runtime.station.production.times import Correction

NAME = "results.sqlite"
FORMAT = 2

_PAGE = 1024
"""A write rewrites a page of the table and of each index, so small pages spare the flash."""
_MOST_WAL_PAGES = 2000
_DROPPED_AT_ONCE = 20
_MARKS = ",".join("?" * len(Row._fields))

TABLES = f"""
CREATE TABLE results {COLUMNS};
CREATE INDEX by_time ON results (time);
CREATE INDEX by_part_id ON results (part_id) WHERE part_id != 0;
CREATE INDEX by_serial ON results (serial) WHERE serial != '';
CREATE TABLE memories (memory INTEGER PRIMARY KEY, first_key INT);
CREATE TABLE gaps (
    after INT, why TEXT, since REAL, until REAL, memory INT, results INT, PRIMARY KEY (after, why)
) WITHOUT ROWID;
CREATE TABLE state (one INTEGER PRIMARY KEY, json TEXT);
"""

Why = Literal["start", "stop", "off", "unwritten"]
_WORDS: dict[Why, str] = {
    "start": "the log does not reach further back",
    "stop": "the box did not stop cleanly, which can cost the last seconds of results",
    "off": "the log was off, or the box was restored",
    "unwritten": "the log could not be written",
}


class Gap(Struct, frozen=True):
    """A stretch of time from which results are, or may be, missing."""

    after: int
    """The key before it; 0 for the time before the log's oldest result."""
    why: Why
    since: float
    until: float
    memory: int
    """No missing result has a later `commit`."""
    results: int | None = None
    """How many are missing, where that is known."""

    @property
    def words(self) -> str:
        return _WORDS[self.why]


class State(Struct, frozen=True, kw_only=True):
    last_key: int = FIRST_KEY
    last_time: float = 0.0
    is_open: bool = False
    """Found true at a start, it tells of a crash."""
    id_bound: int = 0
    """The store's bound on result ids at the last clean stop. Every start raises that bound."""
    counts: dict[str, Counts] = {}
    """By mark: a simulated camera has counters of its own."""
    delivered: int | None = None
    """The last key that the MQTT broker has acknowledged."""
    migrated: str = ""
    """The last file of format 1 that has been moved in."""


def read_state(db: sqlite3.Connection) -> State:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > FORMAT:
        raise StoreError(f"it has format {version}, of a later release; upgrade edge-runtime")
    found = db.execute("SELECT json FROM state").fetchone()
    return msgspec.json.decode(found[0], type=State) if found else State()


def last_old_key(db: sqlite3.Connection) -> int:
    return db.execute("SELECT max(key) FROM results WHERE key < ?", [FIRST_KEY]).fetchone()[0] or 0


def insert(db: sqlite3.Connection, table: str, rows: Iterable[Row]) -> None:
    db.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({_MARKS})", rows)


def is_damage(error: Exception) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class LogFile:
    def __init__(self, folder: Path, quota: int) -> None:
        self.is_disk_full = False
        """The disk is so full that the log no longer grows."""
        self._folder = folder
        wal_pages = min(_MOST_WAL_PAGES, quota // 10 // _PAGE)
        self._most_pages = quota * 9 // 10 // _PAGE - 2 * wal_pages  # A write comes on top.
        path = folder / NAME
        if not path.exists():
            files.write_atomic(path, b"")
        self._db = db = sqlite3.connect(path, check_same_thread=False)
        try:
            if not self._pragma("user_version"):
                db.executescript(
                    f"PRAGMA page_size = {_PAGE}; PRAGMA auto_vacuum = INCREMENTAL;"
                    f"BEGIN; {TABLES} PRAGMA user_version = {FORMAT}; COMMIT;"
                )
            self.state = read_state(db)
            db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;"
                f"PRAGMA wal_autocheckpoint = {wal_pages};"
                f"PRAGMA journal_size_limit = {2 * wal_pages * _PAGE};"
            )
        except BaseException:
            db.close()
            raise

    def close(self) -> None:
        self._db.close()

    def migrate(self) -> None:
        """A file is deleted only once its rows, and the note that they are in, are durable."""
        for path in old_files(self._folder):
            if path.name > self.state.migrated:
                state = structs.replace(self.state, migrated=path.name)
                rows = list(old_rows(path, last_old_key(self._db)))
                with self._db:
                    self._append(rows, state)
                    if rows and not self.state.migrated:
                        self._begins_at(rows[0].time, rows[0].memory)
                self.state = state
            path.unlink()

    def write(
        self,
        rows: Sequence[Row],
        gaps: Sequence[Gap],
        corrections: Sequence[Correction],
        state: State,
    ) -> None:
        db, state = self._db, structs.replace(state, migrated=self.state.migrated)
        with db:
            self._append(rows, state)
            db.executemany(
                "INSERT OR IGNORE INTO gaps VALUES (?, ?, ?, ?, ?, ?)", map(structs.astuple, gaps)
            )
            db.executemany(
                "UPDATE results SET time = time + ?3, estimated = 0 WHERE key BETWEEN ?1 AND ?2",
                corrections,
            )
            is_oversize = self._drop_oldest()
        self.state = state
        if is_oversize:
            db.executescript("PRAGMA incremental_vacuum")

    def _append(self, rows: Sequence[Row], state: State) -> None:
        insert(self._db, "results", rows)
        self._db.executemany(
            "INSERT INTO memories VALUES (?, ?) ON CONFLICT DO UPDATE "
            "SET first_key = excluded.first_key WHERE excluded.first_key < first_key",
            {row.memory: row.key for row in reversed(rows)}.items(),
        )
        self._db.execute("REPLACE INTO state VALUES (1, ?)", [msgspec.json.encode(state).decode()])

    def _drop_oldest(self) -> bool:
        """Keeps the quota. True where the file itself is too large, as after a lower quota."""
        db, pages = self._db, self._pragma("page_count")
        self.is_disk_full = is_nearly_full(self._folder)
        most = self._most_pages
        if self.is_disk_full:  # Some pages stay free for the next write, so the file does not grow.
            most = min(most, max(pages - _MOST_WAL_PAGES // 4, _MOST_WAL_PAGES // 2))
        while (excess := self._pragma("page_count") - self._pragma("freelist_count") - most) > 0:
            oldest = "SELECT key, time, memory FROM results ORDER BY key LIMIT ?"
            key, time, memory = db.execute(
                f"SELECT max(key), max(time), max(memory) FROM ({oldest})",
                [max(min(excess, 100_000), _DROPPED_AT_ONCE)],
            ).fetchone()
            if key is None:
                break
            before = db.execute("SELECT max(memory) FROM gaps WHERE after < ?", [key]).fetchone()[0]
            db.execute("DELETE FROM results WHERE key <= ?", [key])
            db.execute("DELETE FROM gaps WHERE after BETWEEN 1 AND ?", [key - 1])
            self._begins_at(time, max(memory, before or 0))
        return pages > self._most_pages * 1.1

    def _begins_at(self, time: float, memory: int) -> None:
        self._db.execute("REPLACE INTO gaps VALUES (0, 'start', 0, ?, ?, NULL)", [time, memory])

    def _pragma(self, name: str) -> int:
        value: int = self._db.execute(f"PRAGMA {name}").fetchone()[0]
        return value
