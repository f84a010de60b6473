"""Array work that both learners share."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_runtime.memory.classifier import Answer, Classifier
from edge_runtime.memory.records import Add

Floats = NDArray[np.floating]
Doubles = NDArray[np.float64]
Indices = NDArray[np.intp]

TINY = 1e-12
NOTHING_TAUGHT = Answer(label=None, nearest=None, score=0.0)


class Untaught(Classifier):
    def answers(self, embeddings: Sequence[bytes], blanks: Sequence[bool]) -> list[Answer]:
        return [NOTHING_TAUGHT] * len(embeddings)


def activations(embeddings: Sequence[bytes]) -> Floats:
    """A row for each embedding."""
    codes = np.frombuffer(b"".join(embeddings), np.uint8)
    return codes.reshape(len(embeddings), -1).astype(np.float32)


def embeddings_of(adds: Sequence[Add]) -> list[bytes]:
    return [add.embedding for add in adds]


def squares(rows: Floats) -> Floats:
    """The squared length of each row."""
    lengths: Floats = np.vecdot(rows, rows)
    return lengths


def unit(rows: Floats) -> Floats:
    directions: Floats = rows / np.sqrt(squares(rows) + TINY)[..., None]
    return directions


def ranking(labels: Sequence[str], scores: Floats) -> tuple[tuple[str, float], ...]:
    """The best three classes. Of equal scores, the first label wins."""
    left = scores.copy()
    best = []
    for _ in labels[:3]:
        index = int(left.argmax())
        best.append((labels[index], min(float(left[index]), 1.0)))
        left[index] = -np.inf
    return tuple(best)


def distances(rows: Floats, others: Floats) -> Floats:
    """The squared distance from each of `rows` to each of `others`."""
    table: Floats = rows @ others.T
    table *= -2
    table += squares(rows)[:, None]
    table += squares(others)
    return np.maximum(table, 0, out=table)


def fair_shares(sizes: Sequence[int], total: int) -> list[int]:
    """How many to take from each of `sizes`, evenly, so as to have at most `total`."""
    shares = [0] * len(sizes)
    for done, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[index] = min(sizes[index], -(-total // (len(sizes) - done)))
        total -= shares[index]
    return shares


def inverse_root(gram: Doubles, ridge: float) -> Doubles:
    """The inverse of the Cholesky factor of `gram` plus a ridge. Overwrites `gram`."""
    gram[np.diag_indices_from(gram)] += ridge
    return _invert_lower(np.linalg.cholesky(gram).astype(np.float64, copy=False))


def _invert_lower(lower: Doubles) -> Doubles:
    """In place, by halves. NumPy has only the general inverse, which does six times the work."""
    half = len(lower) // 2
    if half < 32:
        lower[:] = np.linalg.inv(lower)
    else:
        top, bottom = _invert_lower(lower[:half, :half]), _invert_lower(lower[half:, half:])
        lower[half:, :half] = -bottom @ lower[half:, :half] @ top
    return lower
