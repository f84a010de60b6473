"""The golden image, and the check that a build or an accelerator embeds it as the space says."""

import hashlib

import numpy as np

from edge_runtime.errors import ModelError
from edge_runtime.memory.space import Space
from edge_runtime.vision.pixels import Pixels
from edge_runtime.vision.spec import Model

_TOLERANCE = 0.15
"""The most that a tap may be off, as a share of its length."""


def golden_image(size: int) -> Pixels:
    """Shaded, patterned discs on a gradient. Integer arithmetic, so the same everywhere."""
    y, x = np.mgrid[:size, :size] * 256 // size
    image = np.dstack([200 - y // 2, 60 + x // 2, 40 + y * 3 // 4])
    for disc in range(24):
        column, row, radius, period, *colour = hashlib.sha256(bytes([disc])).digest()[:7]
        radius, period = 14 + radius // 6, 4 + period // 16
        distance = (x - column) ** 2 + (y - row) ** 2
        stripes = ((x * (disc % 3) + y * (disc % 2)) // period) % 2
        light = 256 - 128 * distance // radius**2 - 80 * stripes
        inside = distance < radius**2
        image[inside] = (light[..., None] * colour // 256)[inside]
    return image.astype(np.uint8)


def deviation(space: Space, found: bytes, golden: bytes) -> float:
    """How far off the worst tap is, as a share of its length."""
    starts = np.cumsum([tap.channels for tap in space.taps])[:-1]
    zeros = np.concatenate([np.full(tap.channels, float(tap.zero)) for tap in space.taps])
    ours, theirs = (np.split(np.frombuffer(e, np.uint8) - zeros, starts) for e in (found, golden))
    return max(
        float(np.linalg.norm(a - b)) / max(float(np.linalg.norm(b)), 1)
        for a, b in zip(ours, theirs, strict=True)
    )


def check_golden(model: Model, found: bytes, golden: bytes) -> None:
    off = deviation(model.space, found, golden)
    if off > _TOLERANCE:
        raise ModelError(
            f"its embedding of the golden image is {off:.0%} off (the limit is {_TOLERANCE:.0%})"
        )
