"""The default learner: a linear discriminant that calibrates its own unknown.

    features -> clusters of each class -> whitening -> geometry -> limits
             -> exemplars

The discriminant generalises, and the exemplars remember: an image that is plainly another shot
of a taught one gets that one's label.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_runtime.memory.classifier import Answer, Classes, Classifier
from edge_runtime.memory.clusters import Cluster
from edge_runtime.memory.exemplars import Exemplars, Neighbour, sketch
from edge_runtime.memory.features import SAME_BLANK, SAME_IMAGE, SAME_SHOT, Features
from edge_runtime.memory.geometry import Geometry
from edge_runtime.memory.limits import Limits, calibrate, tolerance_at
from edge_runtime.memory.summary import Summaries
from edge_runtime.memory.vectors import Floats, Untaught, ranking, squares

_SHOT_OF_ANY = 0.3
_SHOT_OF_HARD = 0.6
"""An image is another shot of a taught one if their distance is under this share of its distance
from its cluster. The share is smaller where the discriminant names the taught one easily: a near
image that it rejects then differs in the way that matters, as by a defect."""
_HARD = 0.8
"""The `difficulty` above which a taught image is hard."""
_NEARER_THAN_RIVAL = 0.8


class LinearRule(NamedTuple):
    """The discriminant alone, without exemplars."""

    features: Features
    clusters: list[Cluster]
    geometry: Geometry
    limits: Limits

    def difficulty(self, owner: int, embeddings: Sequence[bytes]) -> Floats:
        """How hard each image of the class `owner` is: over 1 where it is misjudged."""
        ratios = []
        for rows in self.features.chunks(embeddings):
            evidence = self.geometry.evidence(rows)
            is_wrong = self.geometry.class_of[evidence.cluster] != owner
            ratios.append(np.where(is_wrong, np.inf, self.limits.ratio(evidence)))
        return np.concatenate(ratios)


class Discriminant:
    def __init__(self, summaries: Summaries) -> None:
        self._features = summaries.features
        self._summaries = summaries

    def model(self, classes: Classes, strictness: float) -> LinearRule:
        by_class = [summary.clusters for summary in self._summaries.of(classes)]
        clusters = [cluster for own in by_class for cluster in own]
        geometry = Geometry(by_class, self._features)
        limits = calibrate(clusters, geometry.held_out, len(classes), self._features)
        return LinearRule(self._features, clusters, geometry, limits.at(strictness))

    def fit(self, classes: Classes, strictness: float) -> Classifier:
        if not classes:
            return Untaught()
        model = self.model(classes, strictness)
        by_class = [summary.sketched for summary in self._summaries.of(classes)]
        return _Fitted(sorted(classes), model, Exemplars(by_class, self._features), strictness)


class _Fitted(Classifier):
    def __init__(
        self, labels: list[str], model: LinearRule, exemplars: Exemplars, strictness: float
    ) -> None:
        self._labels = labels
        self._model = model
        self._exemplars = exemplars
        self._tolerance = min(tolerance_at(strictness), 1)

    def answers(self, embeddings: Sequence[bytes], blanks: Sequence[bool]) -> list[Answer]:
        model, found = self._model, list[Answer]()
        for rows in model.features.chunks(embeddings):
            evidence = model.geometry.evidence(rows, singly=True)
            found += map(
                self._settle,
                rows,
                sketch(rows),
                evidence.cluster.tolist(),
                evidence.class_scores,
                evidence.match,
                (model.limits.ratio(evidence) <= 1).tolist(),
                blanks[len(found) : len(found) + len(rows)],
            )
        return found

    def _settle(
        self,
        row: Floats,
        sketched: Floats,
        cluster: int,
        scores: Floats,
        match: float,
        is_within_limits: bool,
        blank: bool,
    ) -> Answer:
        """The discriminant's answer, unless an exemplar overrules it."""
        named = int(self._model.geometry.class_of[cluster])
        known = is_within_limits and not blank
        scores += match - scores[named]
        radius = self._radius(_SHOT_OF_HARD * self._apart(row, [cluster]), blank)
        agreeing = named if known else None
        twin = _twin(self._exemplars.within(row, sketched, radius, agreeing), radius)
        if twin and twin.owner != agreeing and self._is_shot_of(twin, row, cluster, blank):
            known, scores[twin.owner] = True, max(1 - twin.distance / 2, scores[named] + 1e-3)
        best = ranking(self._labels, scores)
        nearest, score = best[0]
        return Answer(nearest if known else None, nearest, score, best)

    def _is_shot_of(self, twin: Neighbour, row: Floats, cluster: int, blank: bool) -> bool:
        """Being near is not enough: all images of one cluster are near each other."""
        own_clusters = np.flatnonzero(self._model.geometry.class_of == twin.owner).tolist()
        is_hard = self._model.difficulty(twin.owner, [twin.embedding])[0] > _HARD
        share = _SHOT_OF_HARD if is_hard else _SHOT_OF_ANY
        return twin.distance <= self._radius(
            share * self._apart(row, [cluster, *own_clusters]), blank
        )

    def _apart(self, row: Floats, clusters: Sequence[int]) -> float:
        return min(
            float(squares(row - self._model.clusters[cluster].centre)) for cluster in clusters
        )

    def _radius(self, wanted: float, blank: bool) -> float:
        return (SAME_BLANK if blank else min(wanted, SAME_SHOT)) * self._tolerance + SAME_IMAGE


def _twin(neighbours: Sequence[Neighbour], radius: float) -> Neighbour | None:
    """The nearest taught image within `radius`, unless another class has one almost as near."""
    if not neighbours or neighbours[0].distance > radius:
        return None
    twin = neighbours[0]
    rivals = [other.distance for other in neighbours if other.owner != twin.owner]
    return None if rivals and twin.distance >= _NEARER_THAN_RIVAL * rivals[0] else twin
