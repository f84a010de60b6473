"""A locator's stored points as arrays, and the bounds that they must keep."""

import math
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_runtime.errors import UsageError
from edge_runtime.inspection.geometry import ANY_ANGLE, WHOLE, Locator
from edge_runtime.inspection.locating.edges import Points, as_pairs, as_points

MAX_POINTS = 400
MIN_POINTS = 24
RADIUS = 72
"""The pattern is matched at this radius in pixels, or less."""
_MAX_MATCHED_PIXELS = 2_200_000
_MAX_MATCHED_SIDE = 4000
_MAX_HULL_BYTES = 4096
_STEPS = 2**14
"""Stored values have this many steps to the picture's longer side, or to a half turn."""


class Shape:
    """In pixels of the reference picture, from its corner."""

    def __init__(self, locator: Locator) -> None:
        """Raises UsageError for a locator that no picture could have given."""
        count, rest = divmod(len(locator.edges), 6)
        _require(not rest and MIN_POINTS <= count <= MAX_POINTS)
        _require(not len(locator.hull) % 4 and len(locator.hull) <= _MAX_HULL_BYTES)
        _require(0 < locator.scale <= 1 and 0 < locator.contrast < 256)
        _require(is_affordable(locator.width, locator.height, locator.scale))
        _require(0 <= locator.degrees <= ANY_ANGLE)
        region = locator.area.region or WHOLE
        _require(all(abs(part) <= 3 for part in (*region, *locator.centre)) and min(region[2:]) > 0)
        step = max(locator.width, locator.height) / _STEPS
        edges = np.frombuffer(locator.edges, "<i2").reshape(-1, 3)
        self.scale = locator.scale
        self.points = as_points(edges[:, :2] * step)
        self.normals = np.asarray(np.exp(1j * edges[:, 2] * (math.pi / _STEPS)), np.complex64)
        self.hull = as_points(np.frombuffer(locator.hull, "<i2").reshape(-1, 2) * step)
        self.centre = complex(locator.centre[0] * locator.width, locator.centre[1] * locator.height)
        self.radius = float(np.abs(self.points - self.centre).max())
        _require(2 <= self.radius * self.scale <= 2 * RADIUS)


shape_of = lru_cache(64)(Shape)


def _require(holds: bool) -> None:
    if not holds:
        raise UsageError("the located part's shape is damaged; give `--locate` its picture again")


def is_affordable(width: int, height: int, scale: float) -> bool:
    short, long = sorted((width * scale, height * scale))
    return short > 0 and long <= _MAX_MATCHED_SIDE and short * long <= _MAX_MATCHED_PIXELS


def packed(points: Points, longer_side: int, normals: Points | None = None) -> bytes:
    columns = [as_pairs(points) * (_STEPS / longer_side)]
    if normals is not None:
        columns.append(np.angle(normals)[:, None] * (_STEPS / math.pi))
    return np.asarray(np.rint(np.hstack(columns)), "<i2").tobytes()


def circle_around(points: Points) -> tuple[complex, float]:
    centre, radius = cv2.minEnclosingCircle(as_pairs(points))
    return complex(*centre), radius


def within(hull: Points, points: Points) -> NDArray[np.bool_]:
    sides = np.roll(hull, -1) - hull
    turns = ((points[:, None] - hull) * sides.conj()).imag
    return np.asarray((turns >= 0).all(axis=1) | (turns <= 0).all(axis=1))
