"""Inner products that play down the ways in which images of one class differ.

With F the rows of residuals from their clusters' centres, the pooled scatter plus a ridge s is
sI + F'F. By Woodbury's identity its inverse is (I - T'T) / s, where T = inv(L) F and
LL' = FF' + sI. So the product of a and b is a.b - Ta.Tb, and no matrix of the embedding's full
size is ever formed.

The generic rows come last in F. As L is triangular, the first rows of T alone are then the
whitening by the taught images, and all of them the whitening by generic images as well.
"""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from edge_runtime.memory.clusters import Cluster
from edge_runtime.memory.features import Features
from edge_runtime.memory.vectors import Floats, Indices, fair_shares, inverse_root, squares

_EXACT = 256
"""Residuals that enter F as they are, so that each can be left out again to calibrate."""
_RANK = 256
_SAMPLED = 3072
"""Up to this many further residuals are condensed into `_RANK` rows."""
_GENERIC_WEIGHT = 3.0
_LEAST_SCATTER = 0.05
_RIDGE = 1.0


class Residuals:
    """A bounded sample of the records, even over the clusters, as rows of F."""

    def __init__(self, clusters: Sequence[Cluster], centres: Floats, features: Features) -> None:
        sizes = [len(cluster.members) if len(cluster.members) > 1 else 0 for cluster in clusters]
        shares = fair_shares(sizes, _EXACT + _SAMPLED)
        # Round by round, so that the first rows too are even over the clusters.
        sample = sorted(
            (turn, cluster) for cluster, share in enumerate(shares) for turn in range(share)
        )
        embeddings = [clusters[cluster].members[turn] for turn, cluster in sample]
        owners = np.array([cluster for _, cluster in sample], np.intp)

        def residuals() -> Iterator[Floats]:
            done = 0
            for rows in features.chunks(embeddings):
                rows -= centres[owners[done : done + len(rows)]]
                done += len(rows)
                yield rows

        chunks = residuals()
        none = centres[:0]
        self.exact = next(chunks, none)
        self.owners: Indices = owners[: len(self.exact)]
        """The cluster of each row of `exact`."""
        self.condensed = next(chunks, none)
        self.scatter = float(squares(self.exact).sum() + squares(self.condensed).sum())
        if len(sample) > len(self.exact) + len(self.condensed):
            self._condense(chunks)

    def _condense(self, chunks: Iterator[Floats]) -> None:
        """Nystrom's approximation of the scatter, probed with some of its own rows."""
        probes = self.condensed
        self.scatter -= float(squares(probes).sum())
        probed = np.zeros_like(probes)
        for rows in chain([probes], chunks):
            probed += (probes @ rows.T) @ rows
            self.scatter += float(squares(rows).sum())
        core = (probed @ probes.T).astype(np.float64)
        self.condensed = (
            inverse_root(core, 1e-5 * np.trace(core) + 1e-9).astype(np.float32) @ probed
        )


class Whitening:
    def __init__(self, residuals: Residuals, between: Floats, features: Features) -> None:
        taught = [residuals.exact, residuals.condensed]
        self.taught_rows = sum(map(len, taught)) + len(between)
        lost = residuals.scatter - sum(float(squares(rows).sum()) for rows in taught)
        self.ridge = (_RIDGE * residuals.scatter + lost + _LEAST_SCATTER) / features.size
        generic = features.generic.spread if features.generic else residuals.exact[:0]
        rows = np.vstack([*taught, between, generic * (_GENERIC_WEIGHT * self.ridge) ** 0.5])
        self.inverse_root = inverse_root((rows @ rows.T).astype(np.float64), self.ridge)
        self.damping: Floats = self.inverse_root.astype(np.float32) @ rows
