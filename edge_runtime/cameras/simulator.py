"""`simulator`: drawn parts on a belt, in a seeded order."""

import itertools
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from urllib.parse import parse_qsl

import numpy as np

from edge_runtime.cameras.camera import Frame
from edge_runtime.cameras.drawing import PARTS, draw
from edge_runtime.errors import UsageError

DEFAULT_PARTS = ("washer", "nut", "bolt")
MAX_POOL = 256
FIRST_SEED = 1_000_000
"""Far from the small seeds that examples are drawn with, so the feed never repeats one."""


def _known(part: str) -> str:
    name = part.strip().lower()
    if name not in PARTS:
        raise UsageError(f"the simulator cannot draw {part!r}; it draws {', '.join(PARTS)}")
    return name


def _drawn(part: str, number: int) -> Frame:
    pixels = draw(part, FIRST_SEED + number)
    pixels.flags.writeable = False  # A preview and a pool hand out the same array again.
    return Frame(pixels, part)


@lru_cache(MAX_POOL)
def _shuffled(count: int, lap: int) -> list[int]:
    return list(map(int, np.random.default_rng(lap).permutation(count)))


class SimulatorCamera:
    """The next part is always drawn ahead. `preview` shows it and `grab` takes it."""

    simulated = True
    fault = None

    def __init__(self, parts: Sequence[str] = DEFAULT_PARTS, pool: int = 0) -> None:
        self._parts = [_known(part) for part in parts]
        self._pool = pool
        self._pooled: dict[tuple[str, int], Future[Frame]] = {}
        self._numbers = itertools.cycle(range(pool)) if pool else itertools.count()
        self._held: str | None = None
        self._lock = threading.Lock()
        self._painter = ThreadPoolExecutor(1, "simulator")
        for _ in range(pool + 1):
            self._next = self._draw_next()

    @classmethod
    def parse(cls, text: str) -> "SimulatorCamera":
        """From what follows `simulator:`, such as `washer,nut?pool=32`."""
        parts, _, query = text.partition("?")
        options = dict(parse_qsl(query, keep_blank_values=True))
        pool = options.pop("pool", "0")
        if options or not pool.isdecimal() or int(pool) > MAX_POOL:
            raise UsageError(
                f"the simulator's one option is ?pool=N, with N up to {MAX_POOL}, not ?{query}"
            )
        return cls(parts.split(",") if parts.strip() else DEFAULT_PARTS, int(pool))

    def show(self, part: str | None) -> None:
        """Feed only `part` from the next frame on; None goes back to the mix."""
        with self._lock:
            self._held = None if part is None else _known(part)
            self._next = self._draw_next()

    def grab(self, after: float, deadline: float) -> Frame:
        with self._lock:
            frame = self._next.result()
            self._next = self._draw_next()
        return frame

    def preview(self) -> Frame | None:
        return self._next.result()

    def close(self) -> None:
        self._painter.shutdown(cancel_futures=True)

    def _draw_next(self) -> Future[Frame]:
        number = next(self._numbers)
        part = self._held or self._part_in_mix(number)
        frame = self._pooled.get((part, number)) or self._painter.submit(_drawn, part, number)
        if self._pool:
            self._pooled[part, number] = frame
        return frame

    def _part_in_mix(self, number: int) -> str:
        """Each round holds every part once, shuffled."""
        lap, place = divmod(number, len(self._parts))
        return self._parts[_shuffled(len(self._parts), lap)[place]]
