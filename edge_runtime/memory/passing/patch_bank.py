"""The patch test at one scale: how far each patch lies from the like patches of good examples.

Patches are whitened by how like patches of two good examples differ. A patch's distance is then
what its nearest neighbours, mixed as well as they can be, leave unexplained. Only the worst
patches matter, so all are screened against a few of the bank, and the worst against all of it.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from edge_runtime.memory.detail import Codes, Scale
from edge_runtime.memory.passing.limit import limit_of
from edge_runtime.memory.passing.rare_patches import RarePatches, rarest, spread_around
from edge_runtime.memory.vectors import TINY, Floats, Indices, inverse_root, squares

_PAIRS, _PAIRED_AMONG = 1024, 2048
_RIDGE = 1.5
"""Of the mean variance between like patches."""
_NOISE = 1.0
"""What sensor noise adds to each channel's variance, in codes squared."""
_LEAST_LIMIT = 2.4
"""In codes a channel."""
_SEARCH_AXES = 63
_SCREENING = 512
_BLOCKS = 128
_NEIGHBOURS = 6
_MIXING_RIDGE = 0.3
_SEARCHED = 24
_SEARCHED_OF_FEW, _FEW_PATCHES = 12, 256
_WORST = 3
"""A picture's score is the mean distance of this many patches."""
_SPREADS = 1.9
"""The limit lies this many standard deviations above the median score."""
_FOLDS = 5
_BEFORE_LAST, _GAP_EXAMPLES = 0.85, 7
_GAP_MARGIN = 1.4
"""The limit is at least this many times the score of the patches that records did not keep."""
_FAR = 1e9


class Measured(NamedTuple):
    """One picture's patches. Distances are shares of the limit."""

    distances: Floats
    """Of every patch. Those that were only screened are estimates."""
    worst: Indices
    """The patches that were searched for in the whole bank."""
    residuals: Floats
    """For each of `worst`, what is left unexplained."""

    @property
    def deviation(self) -> float:
        return float(np.sort(self.distances[self.worst])[-_WORST:].mean())


class _Metric:
    """Whitens patches, and may draw the unusual ones in: they vary more among themselves."""

    def __init__(self, matrix: Floats, mean: Floats, covariance: Floats, draws_in: bool) -> None:
        self.matrix = np.ascontiguousarray(matrix, np.float32)
        self._middle = mean @ self.matrix
        usual = float(((covariance @ self.matrix) * self.matrix).sum()) + 1
        self._usual = usual if draws_in else np.inf

    def __call__(self, patches: Codes) -> Floats:
        rows: Floats = patches.astype(np.float32) @ self.matrix
        rows -= self._middle
        rows *= ((squares(rows) / self._usual + 1) ** -0.5)[:, None]
        return rows


def _whitening(differences: Floats) -> Floats:
    scatter = (differences.T @ differences).astype(np.float64) / max(len(differences), 1)
    ridge = _RIDGE * scatter.diagonal().mean() + _NOISE
    return inverse_root(scatter, ridge).T.astype(np.float32)


def _main_axes_first(whitening: Floats, covariance: Floats) -> Floats:
    turned: Floats = whitening @ np.linalg.eigh(whitening.T @ covariance @ whitening)[1][:, ::-1]
    return turned


class PatchBank:
    def __init__(self, scales: Sequence[Scale], burst_of: Indices, margin: float) -> None:
        """`burst_of` numbers each example's burst, of which there must be two or more. `margin`
        multiplies the limit that the examples give."""
        examples = [one.patches for one in scales]
        patches = np.vstack(examples)
        # Shuffled, so that any first rows are a fair sample.
        order = np.argsort(np.arange(len(patches), dtype=np.uint32) * np.uint32(2654435761))
        self._patches = patches[order]
        owners = np.repeat(burst_of, [len(one) for one in examples])[order]

        sample = self._patches[:_PAIRED_AMONG].astype(np.float32)
        mean = sample.mean(axis=0)
        sample -= mean
        covariance = sample.T @ sample / len(sample)
        first, second = _like_pairs(sample, owners[: len(sample)])
        differences = sample[first] - sample[second]
        draws_in = not scales[0].is_normed
        metric_of = partial(_Metric, mean=mean, covariance=covariance, draws_in=draws_in)
        self._metric = metric_of(_main_axes_first(_whitening(differences), covariance))
        rows = self._metric(self._patches)
        self._screening, self._keys = rows[:_SCREENING].copy(), _keys_of(rows)
        self._screening_keys = self._keys[:, : len(self._screening)].copy()

        fold_of = np.unique(burst_of, return_inverse=True)[1] % _FOLDS
        folds = np.repeat(fold_of, [len(one) for one in examples])[order]
        metrics = [
            metric_of(_whitening(differences[(folds[first] != n) & (folds[second] != n)]))
            for n in range(fold_of.max() + 1)
        ]
        self._limit = 1.0
        self._rare: RarePatches | None = None
        held_out = [
            self._measure(one, metrics[fold], np.flatnonzero(owners == burst))
            for one, fold, burst in zip(examples, fold_of, burst_of, strict=True)
        ]
        least = _LEAST_LIMIT * float(np.linalg.norm(self._metric.matrix))
        gaps = 0.0 if scales[0].columns else self._gaps(examples, order)
        least = max(least, _GAP_MARGIN * gaps)
        limit = limit_of(np.array([one.deviation for one in held_out]), _SPREADS, least)
        self._limit = margin * limit.value
        self.odd: list[int] = np.flatnonzero(limit.odd).tolist()
        self._rare = self._rare_among(held_out, order)
        usual = [one.residuals for one, odd in zip(held_out, limit.odd, strict=True) if not odd]
        self.good_residuals = (np.vstack(usual) / self._limit).astype(np.float16)
        """What the worst patches of good parts leave unexplained."""

    def _gaps(self, examples: Sequence[Codes], order: Indices) -> float:
        """The score of the patches that records did not keep.

        Where parts lie very alike, every record drops the same patches, and leaving an example out
        cannot show that. The last that each kept stand in for them.
        """
        is_last = [np.arange(len(one)) >= _BEFORE_LAST * len(one) - 1 for one in examples]
        hidden = np.flatnonzero(np.concatenate(is_last)[order])
        pairs = zip(examples[:_GAP_EXAMPLES], is_last, strict=False)
        found = [self._measure(one[last], self._metric, hidden).deviation for one, last in pairs]
        return float(np.median(found))

    def _rare_among(self, held_out: Sequence[Measured], order: Indices) -> RarePatches | None:
        apart = np.concatenate([one.distances for one in held_out])[order] / self._limit
        rare = rarest(apart)
        return RarePatches(self._metric(self._patches[rare]), apart[rare]) if len(rare) else None

    def measure(self, scale: Scale) -> Measured:
        return self._measure(scale.patches, self._metric, np.empty(0, np.intp), scale.columns)

    def _measure(
        self, patches: Codes, metric: _Metric, hidden: Indices, columns: int = 0
    ) -> Measured:
        """As if the bank's rows `hidden` were not there."""
        rows = self._metric(patches)
        queries = rows[:, : len(self._keys)].copy()
        queries[:, -1] = 1
        nearness = queries @ self._screening_keys
        nearness[:, hidden[hidden < len(self._screening)]] = -_FAR
        apart = self._screening[nearness.argmax(axis=1)]
        apart -= rows
        screened = np.sqrt(squares(apart))
        count = _SEARCHED_OF_FEW if len(rows) <= _FEW_PATCHES else _SEARCHED
        worst = np.argsort(-screened, kind="stable")[:count]

        nearness = queries[worst] @ self._keys
        nearness[:, hidden] = -_FAR
        near = _best_columns(nearness, min(_NEIGHBOURS, len(self._patches) - len(hidden)))
        neighbours = metric(self._patches[near.ravel()]).reshape(*near.shape, -1)
        searched = rows[worst] if metric is self._metric else metric(patches[worst])
        widening: Floats | float = 1.0
        if self._rare:
            neighbours, widening = self._rare.added_to(searched, neighbours)
            widening = spread_around(widening, worst, columns) if columns else widening
        residuals, found = _unexplained(searched, neighbours)
        found /= widening
        estimates = screened * (found.sum() / (screened[worst].sum() + TINY))
        estimates = np.minimum(estimates, found.sum() / len(found))
        estimates[worst] = found
        return Measured(estimates / self._limit, worst, residuals / self._limit)


def _like_pairs(rows: Floats, owners: Indices) -> tuple[Indices, Indices]:
    """Some rows, each with its nearest of another owner."""
    nearness = rows[:_PAIRS] @ rows.T
    nearness -= squares(rows) / 2
    nearness[owners[:_PAIRS, None] == owners] = -np.inf
    return np.arange(len(nearness)), nearness.argmax(axis=1)


def _keys_of(rows: Floats) -> Floats:
    """A column for each row, along the main axes, and then less half its squared length. Its
    product with a patch that ends in 1 is largest where the two are nearest."""
    keys = np.pad(rows[:, :_SEARCH_AXES], ((0, -len(rows) % _BLOCKS), (0, 1)))
    keys[:, -1] = -squares(keys) / 2
    keys[len(rows) :, -1] = -_FAR
    return np.ascontiguousarray(keys.T)


def _best_columns(table: Floats, count: int) -> Indices:
    """Nearly the `count` largest of each row: the best of those blocks whose best is largest."""
    blocks = table.reshape(len(table), -1, _BLOCKS)
    best = np.argpartition(blocks.max(axis=1), -count)[:, -count:]
    columns: Indices = blocks[np.arange(len(table))[:, None], :, best].argmax(axis=2)
    return columns * _BLOCKS + best


def _unexplained(rows: Floats, neighbours: Floats) -> tuple[Floats, Floats]:
    """What the best mix of each row's neighbours leaves of it, and the cost of that mix."""
    mean = neighbours.mean(axis=1)
    steps, centred = rows - mean, neighbours - mean[:, None]
    gram = centred @ centred.mT
    ridge = _MIXING_RIDGE * gram.diagonal(axis1=1, axis2=2).mean(axis=1) + 1e-3
    gram += ridge[:, None, None] * np.eye(gram.shape[1], dtype=np.float32)
    weights = np.linalg.solve(gram, centred @ steps[..., None])
    left = steps - (weights.mT @ centred)[:, 0]
    return left, np.sqrt(np.maximum(np.vecdot(left, steps), 0))
