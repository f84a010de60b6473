"""The bank's rare patches: those of one example that are far from all the others.

A correction is the usual source. The bank's search can miss them, as they differ from the rest
along no main axis, so every searched patch is compared with them in full.
"""

import numpy as np

from edge_runtime.memory.vectors import Floats, Indices, distances, squares

_RARE = 1.0
"""Of the bank's limit."""
_MOST = 256
_NEIGHBOURS = 3
_SHARE = 0.7
_REACH = 2
"""A record keeps only some patches of a mark. So within this many cells of a patch like a rare
one, the limit widens to `_SHARE` of that one's distance from the other examples."""


def rarest(held_out: Floats) -> Indices:
    """From each patch's distance when its example was left out, as a share of the limit."""
    first = np.argsort(-held_out, kind="stable")[:_MOST]
    return first[held_out[first] > _RARE]


class RarePatches:
    def __init__(self, rows: Floats, held_out: Floats) -> None:
        self._rows, self._widening = rows, np.maximum(_SHARE * held_out, 1)

    def added_to(self, rows: Floats, neighbours: Floats) -> tuple[Floats, Floats]:
        """Each row's neighbours with the nearest rare patches, and how much its limit widens."""
        apart = distances(rows, self._rows)
        near = apart.argsort(axis=1)[:, :_NEIGHBOURS]
        usual = squares(neighbours - rows[:, None]).min(axis=1)
        is_like = apart.min(axis=1) <= 1.01 * usual  # The search may have found the same patch.
        widening = np.where(is_like, self._widening[near[:, 0]], 1)
        return np.hstack([neighbours, self._rows[near]]), widening


def spread_around(widening: Floats, cells: Indices, columns: int) -> Floats:
    """For each of `cells` of a grid, the largest widening within reach."""
    down, across = np.divmod(cells, columns)
    is_near = np.maximum(abs(down[:, None] - down), abs(across[:, None] - across)) <= _REACH
    largest: Floats = (is_near * widening).max(axis=1)
    return largest
