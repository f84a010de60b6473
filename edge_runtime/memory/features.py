"""From embeddings to features: rows of unit length, in which unrelated images are 2 apart.

Every distance in the default learner is a squared distance between such rows.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise, starmap

import numpy as np

from edge_runtime.memory.generic import Generic
from edge_runtime.memory.space import Space
from edge_runtime.memory.vectors import TINY, Floats, activations

SAME_SHOT = 0.25
"""Two shots of one part are seldom further apart than this."""
SAME_IMAGE = 1e-4
SAME_BLANK = 0.15
"""A blank frame is like a taught one only within this."""
_SAME_KIND = 0.8
"""Until the records say better, images of one class are taken to be within this."""
_SAME_KIND_UNCENTRED = 0.5

_EARLY_TAP_WEIGHT = 0.6
_CHUNK = 256


class Features:
    def __init__(self, space: Space, generic: Generic | None) -> None:
        self.size = space.size
        self.generic = generic
        self.same_kind = _SAME_KIND if generic else _SAME_KIND_UNCENTRED
        ends = list(accumulate(tap.channels for tap in space.taps))
        weights = np.array([1, *[_EARLY_TAP_WEIGHT] * (len(ends) - 1)])
        self._taps = list(starmap(slice, pairwise([0, *ends])))
        self.steady = slice(ends[space.steady - 1])
        """The columns that light and noise move least."""
        self._weights = (weights / np.linalg.norm(weights)).astype(np.float32)

    def of(self, embeddings: Sequence[bytes]) -> Floats:
        rows = activations(embeddings)
        np.sqrt(rows, out=rows)
        if self.generic:
            rows -= self.generic.mean
            rows *= self.generic.scale
        taps = [rows[:, tap] for tap in self._taps]
        lengths = np.empty((len(taps), len(rows)), np.float32)
        for tap, length in zip(taps, lengths, strict=True):
            if not self.generic:  # Most of what all images share is the level of their channels.
                tap -= tap.mean(axis=1, keepdims=True)
            np.vecdot(tap, tap, out=length)
        gains = self._weights[:, None] / np.sqrt(lengths + TINY)
        for tap, gain in zip(taps, gains[..., None], strict=True):
            tap *= gain
        return rows

    def chunks(self, embeddings: Sequence[bytes]) -> Iterator[Floats]:
        """A few rows at a time, so that neither memory nor the interpreter is held for long."""
        for start in range(0, len(embeddings), _CHUNK):
            yield self.of(embeddings[start : start + _CHUNK])
