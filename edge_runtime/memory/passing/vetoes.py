"""The objections of the classes that do not pass, to an image as a whole.

A class objects to an image that lies well along the way from the passing class to one of its
clusters, or that is plainly another shot of one of its examples. Both are measured by the passing
class's scatter alone. Products are taken row by row, so that no row's rounding depends on others.
"""

from collections.abc import Sequence

import numpy as np

from edge_runtime.memory.exemplars import sketch
from edge_runtime.memory.features import SAME_IMAGE, SAME_SHOT, Features
from edge_runtime.memory.passing.whole_region import Scatter, bursts_among
from edge_runtime.memory.summary import Summary
from edge_runtime.memory.vectors import TINY, Floats, squares

_SAMPLED = 256
_SPREADS = 3.0
"""However near a cluster is, it leaves good parts this many standard deviations."""
_SHOT = 0.5
"""Another shot is nearer to its example than this share of its distance from any good one."""
_SKETCH_ERROR = 2.0


class Others:
    """The clusters and examples of the classes that do not pass, side by side."""

    def __init__(self, summaries: Sequence[Summary]) -> None:
        self.centres = [np.array([c.centre for c in one.clusters]) for one in summaries]
        self.counts = [np.array([len(c.members) for c in one.clusters]) for one in summaries]
        self.all_centres = np.vstack(self.centres)
        self.embeddings = [each for one in summaries for each in one.sketched.embeddings]
        self.sketches = np.vstack([one.sketched.sketches for one in summaries])
        self.lengths = squares(self.sketches)


class Vetoes:
    def __init__(self, own: Summary, features: Features) -> None:
        """`own` is the passing class, of two examples or more."""
        self._own, self._features = own.sketched, features
        rows = features.of(own.sketched.embeddings[:_SAMPLED])
        self._scatter = Scatter(rows)
        self._held_out, distances = self._scatter.held_out(bursts_among(rows))
        self._noise = float(np.median(distances)) ** 2

    def thresholds(self, centres: Floats, counts: Floats) -> Floats:
        """For one class's clusters: halfway to each, less what chance put into a mean of few."""
        steps = centres - self._scatter.mean
        halfway = (self._scatter.distances(centres) ** 2 - self._noise / counts) / 2
        spreads = np.sqrt(((steps @ self._held_out.T) ** 2).mean(axis=1))
        # The error in the mean is in both steps, so it puts every new image some way along.
        shared = self._noise / len(self._held_out)
        thresholds: Floats = np.maximum(halfway, _SPREADS * spreads + shared + TINY)
        return thresholds

    def objects(self, embedding: bytes, others: Others, thresholds: Floats) -> bool:
        row = self._features.of([embedding])[0]
        left = self._scatter.unexplained(row)
        along = np.vecdot(others.all_centres, left) - self._scatter.mean @ left
        return bool((along > thresholds).any()) or self._is_shot(row, others)

    def _is_shot(self, row: Floats, others: Others) -> bool:
        sketched = sketch(row[None])[0]
        apart = others.lengths - 2 * np.vecdot(others.sketches, sketched) + sketched @ sketched
        if apart.min() >= _SKETCH_ERROR * (SAME_SHOT + SAME_IMAGE):
            return False
        radius = min(_SHOT * self._own.nearest(row, self._features), SAME_SHOT) + SAME_IMAGE
        near = [
            others.embeddings[index] for index in np.flatnonzero(apart < _SKETCH_ERROR * radius)
        ]
        return any((squares(rows - row) <= radius).any() for rows in self._features.chunks(near))
