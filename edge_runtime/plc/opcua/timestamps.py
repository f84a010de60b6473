"""Each tag's SourceTimestamp: when its value came about, and not when it was read."""

import time
from collections.abc import Mapping

from edge_runtime.plc.driver import Driver
from edge_runtime.plc.result_tags import JUDGED_AT, RESULT_PATHS
from edge_runtime.plc.tags import Value


class ChangeTimes:
    """Watches the tags as a client that never writes sees them."""

    def __init__(self, driver: Driver) -> None:
        self._handshake = driver.handshake
        self._reader = driver.join("the timestamps", 0)
        self._last: dict[str, Value] = {}
        self._changed: dict[str, float] = {}
        self.update()
        driver.watchers.append(self.update)

    def update(self) -> None:
        tags = self._handshake.view(self._reader)
        if tags != self._last:
            now, last = time.time(), self._last
            self._changed |= {path: now for path, value in tags.items() if last.get(path) != value}
            self._last = tags

    def of(self, path: str, tags: Mapping[str, Value], written: Mapping[str, float]) -> float:
        """`written` is when the session last changed each of its own `Control` tags."""
        if path in RESULT_PATHS:  # One result is one sample, also where a value repeats.
            return float(tags[JUDGED_AT]) or self._changed[JUDGED_AT]
        return written.get(path) or self._changed[path]
