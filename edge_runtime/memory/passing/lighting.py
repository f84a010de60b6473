"""The light and focus of a class's examples.

The other tests see a picture with its brightness and colour evened out, so that drift is no
defect. This one catches the changes that are too large for drift.
"""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from edge_runtime.memory.detail import Detail
from edge_runtime.memory.vectors import Floats, distances, squares

Fault = Literal["dark", "bright", "colour", "blurred"]

_BLACK = 8
"""Added to each level, so that noise in a dark channel is no change of colour."""
_BRIGHTNESS = math.log(1.4)
_COLOUR = 0.2
"""How far the logarithms of the levels may be from those of the nearest example."""
_GAPS = 4
"""A class whose examples lie far apart is allowed this many times their usual gap."""
_BLURRED = 0.6
"""Of the sharpness that nine in ten examples reach."""


def _light(detail: Detail) -> tuple[Floats, Floats]:
    logs = [math.log(level + _BLACK) for level in detail.levels]
    brightness = sum(logs) / len(logs)
    return np.array([brightness]), np.array([one - brightness for one in logs])


def _variety(detail: Detail) -> float:
    """How widely the patches differ. Records keep the extremes, so it is the same for them."""
    patches = detail.scales[0].patches
    return float((patches.max(axis=0).astype(np.int16) - patches.min(axis=0)).mean())


def _allowed(points: Floats, least: float) -> float:
    table = distances(points, points)
    np.fill_diagonal(table, np.inf)
    return max(least, _GAPS * float(np.median(table.min(axis=1))) ** 0.5)


class Lighting:
    def __init__(self, details: Sequence[Detail]) -> None:
        self._brightness, self._colours = map(np.array, zip(*map(_light, details), strict=True))
        self._limits = _allowed(self._brightness, _BRIGHTNESS), _allowed(self._colours, _COLOUR)
        self._sharpness = _BLURRED * float(np.quantile([one.sharpness for one in details], 0.1))
        self._variety = float(np.median([_variety(one) for one in details]))

    def deviation(self, detail: Detail) -> tuple[float, Fault]:
        """1 is the limit. With it, what is wrong if it is beyond that."""
        brightness, colour = _light(detail)
        lighter = min((brightness - self._brightness).ravel().tolist(), key=abs) / self._limits[0]
        tinted = math.sqrt(squares(self._colours - colour).min()) / self._limits[1]
        if abs(lighter) >= min(tinted, 1):
            return abs(lighter), "bright" if lighter > 0 else "dark"
        return tinted, "colour"

    def is_plainer(self, detail: Detail) -> bool:
        return _variety(detail) < self._variety

    def is_blurred(self, detail: Detail) -> bool:
        return detail.sharpness < self._sharpness
