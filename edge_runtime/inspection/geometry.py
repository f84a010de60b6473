"""Where a recipe looks, as plain values. Commands that touch no image load no image library."""

import hashlib
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from edge_runtime.memory.records import Region

WHOLE: Region = (0, 0, 1, 1)
ANY_ANGLE = 180.0
"""Degrees either way."""


class Mask(Struct, frozen=True):
    """A part of the frame that does not count."""

    region: Region
    round: bool = False

    def covers(self, x: Any, y: Any) -> Any:
        """For a point, or for arrays of them."""
        left, top, width, height = self.region
        u, v = (2 * (x - left) / width - 1) ** 2, (2 * (y - top) / height - 1) ** 2
        return u + v <= 1 if self.round else (u <= 1) & (v <= 1)

    def __str__(self) -> str:
        return f"{'round ' * self.round}{self.region}"


class Area(Struct, frozen=True):
    """What a place looks at. Where the part is located, this is in its reference pose."""

    region: Region | None = None
    turn: float = 0.0
    """Degrees counter-clockwise, about the region's centre."""
    round: bool = False
    masks: tuple[Mask, ...] = ()


class Locator(Struct, frozen=True):
    """What is kept of the reference picture: points on the part's edges, and its outline."""

    width: int
    height: int
    picture: str
    """A fingerprint of the reference picture, and so of the pose that regions refer to."""
    scale: float
    """Frames are matched at this many pixels to one of the reference picture's."""
    contrast: float
    """Of the median edge, in grey levels a pixel."""
    edges: bytes
    """For each point x, y and the direction to its bright side, as little-endian int16."""
    hull: bytes
    """x and y of the part's outline. Empty where it does not stand on a plain background."""
    centre: tuple[float, float]
    """The pattern's, as fractions of the picture: the x and y of the reference pose."""
    area: Area
    """For a recipe that gives no region."""
    pattern: Region | None = None
    degrees: float = ANY_ANGLE
    """The part is found up to this far from its reference angle, either way."""

    def __str__(self) -> str:
        by = f"pattern {self.pattern}" if self.pattern else "the part"
        return f"{by} of picture {self.picture[:8]}, within {self.degrees:g} degrees"

    def as_json(self) -> dict[str, object]:
        """Without the points."""
        size, pose = (self.width, self.height), (*self.centre, 0.0)
        return {"pattern": self.pattern, "degrees": self.degrees, "pose": pose, "size": size}


class Window(NamedTuple):
    """Where an area lies in one frame: its corner and two sides, as fractions of the frame."""

    corner: tuple[float, float] = (0.0, 0.0)
    across: tuple[float, float] = (1.0, 0.0)
    down: tuple[float, float] = (0.0, 1.0)

    def point(self, u: float, v: float) -> tuple[float, float]:
        """From fractions of the area to fractions of the frame."""
        x, y = (corner + u * across + v * down for corner, across, down in zip(*self, strict=True))
        return x, y

    def corners(self) -> list[tuple[float, float]]:
        """Clockwise from the area's top left."""
        return [self.point(u, v) for u, v in ((0, 0), (1, 0), (1, 1), (0, 1))]


def fingerprint(area: Area, locator: Locator | None) -> str:
    """Of what besides a plain region shapes the picture. Examples store it, so it is fixed."""
    if locator is None and area == Area(area.region):
        return ""
    masks = sorted((*map(float, mask.region), mask.round) for mask in area.masks)
    region = tuple(map(float, area.region or WHOLE))
    facts = (region, float(area.turn), area.round, masks, locator.picture if locator else "")
    return hashlib.sha256(msgspec.msgpack.encode(facts)).hexdigest()[:16]
