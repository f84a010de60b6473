"""DICLA's module B, after Maschler, Kamm and Weyrich (2021). Equation numbers are the paper's.

Where the paper is silent:
- Images are presented once each, in the order of their `source` hashes.
- In training, a winner of another class is passed over (FuzzyARTMAP's match tracking).
- Equation 2 can never be met by a single representation, so `rho` holds until there are two.
"""

from collections.abc import Sequence

import numpy as np

from edge_runtime.memory.classifier import Answer, Classes, Classifier
from edge_runtime.memory.per_class import PerClass
from edge_runtime.memory.records import Add
from edge_runtime.memory.space import Space
from edge_runtime.memory.vectors import Floats, Untaught, activations, ranking, unit
from edge_runtime.settings.learner import LearnerSettings

BLANK_MATCH = 0.98
"""A blank frame is known only where it all but equals a representation."""


def _threshold(settings: LearnerSettings, total_similarity: float, count: int) -> float:
    if settings.threshold == "fixed" or count < 2:
        return settings.rho
    return settings.s * total_similarity / count  # Equation 2.


def _final_layer(embedding: bytes, space: Space) -> Floats:
    image: Floats = activations([embedding[: space.taps[0].channels]])[0] - space.taps[0].zero
    return image


class _Representations:
    """One class's representations while it is being trained."""

    def __init__(self, channels: int) -> None:
        self.vectors: list[Floats] = []
        self._directions = np.empty((1, channels), np.float32)

    @property
    def directions(self) -> Floats:
        return self._directions[: len(self.vectors)]

    def present(self, image: Floats, threshold: float, alpha: float) -> Floats:
        """Returns the change in the sum of `directions`."""
        similarities = self.directions @ unit(image)  # Equation 1.
        if self.vectors and similarities.max() >= threshold:
            winner = int(similarities.argmax())
            self.vectors[winner] = (1 - alpha) * self.vectors[winner] + alpha * image  # Equation 3.
        else:
            winner = len(self.vectors)
            self.vectors.append(image)
            if winner == len(self._directions):
                self._directions = np.vstack([self._directions, self._directions])
            self._directions[winner] = 0
        before: Floats = self._directions[winner].copy()
        self._directions[winner] = after = unit(self.vectors[winner])
        return after - before


class Dicla:
    def __init__(self, settings: LearnerSettings, space: Space) -> None:
        self._settings = settings
        self._space = space
        self._alone = PerClass(lambda adds: _train(settings, space, [adds])[0])

    def fit(self, classes: Classes, strictness: float) -> Classifier:
        labels = sorted(classes)
        if not labels:
            return Untaught()
        if self._settings.threshold == "fixed":  # No class then affects another.
            directions = self._alone.of(classes)
        else:
            directions = _train(self._settings, self._space, [classes[label] for label in labels])
        return _Matcher(labels, directions, self._settings, self._space, strictness)


def _train(
    settings: LearnerSettings, space: Space, classes: Sequence[Sequence[Add]]
) -> list[Floats]:
    """Each class's representations, at unit length."""
    channels = space.taps[0].channels
    stored = [_Representations(channels) for _ in classes]
    examples = [(own, add) for own, adds in zip(stored, classes, strict=True) for add in adds]
    total, count = np.zeros(channels), 0
    for own, add in sorted(examples, key=lambda pair: pair[1].source):
        image = _final_layer(add.embedding, space)
        threshold = _threshold(settings, float(total @ unit(image)), count)
        count -= len(own.vectors)
        total += own.present(image, threshold, settings.alpha)
        count += len(own.vectors)
    if settings.class_means:
        return [unit(np.mean(own.vectors, axis=0, keepdims=True)) for own in stored]
    return [own.directions.copy() for own in stored]


class _Matcher(Classifier):
    def __init__(
        self,
        labels: list[str],
        directions: list[Floats],
        settings: LearnerSettings,
        space: Space,
        strictness: float,
    ) -> None:
        self._labels = labels
        self._directions = np.vstack(directions)
        self._starts = np.cumsum([0, *map(len, directions[:-1])])
        self._settings, self._space = settings, space
        self._scale = 0.5 + strictness / 100

    def answers(self, embeddings: Sequence[bytes], blanks: Sequence[bool]) -> list[Answer]:
        return list(map(self._match, embeddings, blanks))

    def _match(self, embedding: bytes, blank: bool) -> Answer:
        image = _final_layer(embedding, self._space)
        similarities = self._directions @ unit(image)
        best = ranking(self._labels, np.maximum.reduceat(similarities, self._starts))
        nearest, score = best[0]
        threshold = _threshold(self._settings, float(similarities.sum()), len(similarities))
        known = score >= threshold * self._scale and (not blank or score >= BLANK_MATCH)
        return Answer(nearest if known else None, nearest, score, best)
