"""The whole-region test: how far an image lies from all that a class's examples can explain.

The distance is Mahalanobis's, under the examples' scatter plus a ridge. It equals the cost of the
best weighted mean of the examples, so it needs only their inner products, and leaving an example
out, of the scatter as well, has a closed form.
"""

from collections.abc import Sequence

import numpy as np

from edge_runtime.memory.clusters import bursts
from edge_runtime.memory.features import Features
from edge_runtime.memory.passing.limit import limit_of
from edge_runtime.memory.vectors import Floats, Indices, distances, squares, unit

_SAMPLED = 192
_HARDEST = 64
"""A larger class is known by its first `_SAMPLED` images, and this many that they explain worst."""
_RIDGE = 0.1
"""Of the examples' median squared distance from their mean."""
_LEAST_RIDGE = 1e-4
_BURST_GAP = 2.5
"""Wider than for naming: to take two parts in one pose for a burst would widen the limits."""
_NOISE = 0.14
"""Sensor noise and a little more or less light move an image about this far."""
_MANY, _COVERED = 75, 0.97
"""From this many examples, the limit is no wider than it takes to cover this share of them."""
_STRANGER_SHARE = 0.8
"""The limit stays within this share of the distance of an image unrelated to the class."""
_SAME_KIND_SHARE = 0.55
"""Within this share of that distance, an image is the same kind of part, though perhaps flawed."""


class Scatter:
    """Of some rows about their mean."""

    def __init__(self, rows: Floats) -> None:
        self.mean = rows.mean(axis=0)
        self._centred = rows - self.mean
        self._ridge = _RIDGE * float(np.median(squares(self._centred))) + _LEAST_RIDGE
        gram = (self._centred @ self._centred.T).astype(np.float64)
        self._inverse = np.linalg.inv(gram + self._ridge * np.eye(len(rows)))
        self._explaining = self._inverse.astype(np.float32) @ self._centred

    def unexplained(self, rows: Floats) -> Floats:
        """The part of each row's step from the mean that the examples do not account for."""
        steps = rows - self.mean
        left: Floats = steps - (steps @ self._centred.T) @ self._explaining
        return left

    def distances(self, rows: Floats) -> Floats:
        costs = np.vecdot(self.unexplained(rows), rows - self.mean)
        found: Floats = np.sqrt(costs.clip(0))
        return found

    def held_out(self, burst_of: Indices) -> tuple[Floats, Floats]:
        """`unexplained` and `distances` of each example, had its whole burst not been taught."""
        sums = self._inverse.sum(axis=0)
        precision = self._inverse - np.outer(sums, sums) / sums.sum()
        weights, costs = np.empty_like(precision), np.empty(len(precision))
        for burst in np.unique(burst_of):
            members = np.flatnonzero(burst_of == burst)
            own = np.linalg.inv(precision[np.ix_(members, members)])
            weights[members], costs[members] = own @ precision[members], own.diagonal()
        left = weights.astype(np.float32) @ self._centred
        return left, np.sqrt(np.maximum(costs - self._ridge, 0))


def bursts_among(rows: Floats) -> Indices:
    """For each image, the one that stands for its burst. They are never all one burst."""
    found = bursts(distances(rows, rows), _BURST_GAP)
    return found if len(np.unique(found)) > 1 else np.arange(len(rows))


class WholeRegion:
    """It reads only the steady features. `margin` multiplies the limit that the examples give."""

    def __init__(
        self, embeddings: Sequence[bytes], features: Features, spreads: float, margin: float = 1
    ) -> None:
        self._features = features
        sampled = features.of(embeddings[:_SAMPLED])
        rows, self.burst_of = self._steady(sampled), bursts_among(sampled)
        self._scatter = Scatter(rows)
        scores = self._scatter.held_out(self.burst_of)[1] if len(rows) > 1 else np.zeros(1)
        limit = limit_of(scores, spreads, _NOISE)
        self.odd: list[int] = np.flatnonzero(limit.odd).tolist()
        stranger = np.hypot(1, self._scatter.distances(np.zeros_like(rows[0])))
        covering = float(np.quantile(scores, _COVERED)) if len(scores) >= _MANY else np.inf
        shown = min(limit.value, max(covering, _NOISE))
        self._limit = min(margin * shown, _STRANGER_SHARE * float(stranger))
        self.same_kind = max(_SAME_KIND_SHARE * float(stranger) / self._limit, 1)
        """The deviation up to which an image is of the class's kind."""
        if further := embeddings[_SAMPLED:]:
            hardest = np.argsort(-self.deviations(further), kind="stable")[:_HARDEST]
            added = features.of([further[index] for index in hardest])
            self._scatter = Scatter(np.vstack([rows, self._steady(added)]))

    def deviations(self, embeddings: Sequence[bytes]) -> Floats:
        """1 is the limit."""
        chunks = self._features.chunks(embeddings)
        return (
            np.concatenate([self._scatter.distances(self._steady(c)) for c in chunks]) / self._limit
        )

    def _steady(self, rows: Floats) -> Floats:
        return unit(rows[:, self._features.steady])
