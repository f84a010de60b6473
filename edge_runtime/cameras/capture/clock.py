"""Dates a stream's frames on this box's clock, never later than they were taken.

A stream's timestamps give the time between frames, not the time of day. The frame that
arrived soonest after its timestamp ties the two clocks together, and the user's `max_delay`
bounds how old even that one was. A frame held up in any buffer keeps its timestamp, so it is
dated as old as it is.
"""

import math

DRIFT = 200e-6
"""How much slower than ours the camera's clock may run."""
SETTLE_S = 1.0
JITTER_S = 0.03
BACKLOG_S = 0.25
LATE_FOR_S = 2.0


class LostSync(Exception):
    """The timestamps cannot be followed any more. A new connection needs a new clock."""


class StreamClock:
    def __init__(self, max_delay: float) -> None:
        self._max_delay = max_delay
        self._offset = math.inf
        self._anchor = math.inf
        """The offset when it last fell by much. While it falls, a backlog is coming in."""
        self._anchored = 0.0
        self._settled = False
        self._on_time = 0.0
        self._previous: tuple[float, float] | None = None

    def date(self, stamp: float, arrived: float, awaited: bool) -> float | None:
        """The earliest that this frame's exposure can have begun; None while that is unknown.

        `awaited` says that the reader had to wait for it, so nothing was queued behind it.
        """
        last_stamp, last_arrived = self._previous or (stamp, arrived)
        self._previous = stamp, arrived
        creep = DRIFT * (arrived - last_arrived)
        self._offset = min(self._offset + creep, arrived - stamp)
        if self._anchor - self._offset > (BACKLOG_S if self._settled else JITTER_S):
            self._anchor, self._anchored, self._settled = self._offset, arrived, False
        lag = arrived - stamp - self._offset
        if lag < BACKLOG_S:
            self._on_time = arrived
        elif arrived - self._on_time > LATE_FOR_S:
            raise LostSync(
                "frames come later and later; lower the camera's resolution or frame rate"
            )
        if awaited and lag < BACKLOG_S and arrived - self._anchored >= SETTLE_S:
            self._settled = True
        if not self._settled:
            return None
        # An exposure may begin as soon as the one before it ends, and decoders hold a frame back.
        return min(stamp, last_stamp) + self._offset - self._max_delay
