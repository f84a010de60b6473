"""From a region's pixels to its detail: even out the light, and run the patch networks."""

import math
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import NamedTuple, cast

import cv2
import numpy as np

from edge_runtime.memory.detail import Codes, Detail, Scale
from edge_runtime.memory.records import DETAIL_VERSION
from edge_runtime.vision import dinov2_patches, mobilenet_patches
from edge_runtime.vision.export.flatbuffer import Graph
from edge_runtime.vision.pixels import Pixels, resize
from edge_runtime.vision.runtimes import Runtime
from edge_runtime.vision.side_by_side import SideBySide
from edge_runtime.vision.spec import Model, ModelSpec

_SIDES = ((1 / 6, 384), (1 / 14, 320), (1 / 28, 256), (0, 192))
"""The least share of the frame that a region covers, and the side of a square of its area."""
_ASPECT_STEP = 2**0.4
_LONGEST = 16
_LEVEL = 110
_MOST_GAIN = 4
_KEPT_NETWORKS = 24


class _Sizing(NamedTuple):
    """What one scale's network reads."""

    shrink: float
    least_side: int
    step: int

    def of(self, side: float, aspect: float) -> tuple[int, int]:
        """Width and height."""
        steps, stretch = max(side * self.shrink, self.least_side) / self.step, aspect**0.5
        across, down = (max(round(n), 2) for n in (steps * stretch, steps / stretch))
        return across * self.step, down * self.step


_FINE = _Sizing(1, 0, 2 * mobilenet_patches.CELL)
_COARSE = _Sizing(1 / 3, 96, 2 * mobilenet_patches.CELL)
_TRANSFORMER = _Sizing(0.73, 154, dinov2_patches.CELL)


def has_patches(model: Model) -> bool:
    return isinstance(model.kind, ModelSpec)


def patch_side(model: Model, share: float) -> int:
    """For a region that covers this share of the frame. Its pixels do not come into it, so that
    cameras of any resolution see a part at one scale."""
    return min(next(side for least, side in _SIDES if share >= least), 2 * model.input_size)


def patch_size(model: Model, share: float, aspect: float) -> tuple[int, int]:
    """The width and height to give `PatchFinder`. Aspects go in steps, as each needs a network."""
    aspect = min(max(aspect, 1 / _LONGEST), _LONGEST)
    return _FINE.of(patch_side(model, share), _ASPECT_STEP ** round(math.log(aspect, _ASPECT_STEP)))


class PatchFinder:
    """For as many threads at a time as its runtimes allow."""

    def __init__(
        self,
        model: Model,
        content: bytes,
        start: Callable[[bytes], Runtime],
        side_by_side: SideBySide,
    ) -> None:
        """`content` is the built model, and `start` gives a runtime for a network made from it."""
        built = cache(partial(Graph.read, content))

        def network(make: Callable[..., bytes], *arguments: int) -> Runtime:
            return start(make(built(), *arguments))

        self._has_transformer = model.is_transformer
        self._side_by_side = side_by_side
        self._network = lru_cache(_KEPT_NETWORKS)(network)

    def forget_networks(self) -> None:
        """Those for a large region take many megabytes, and are quick to make again."""
        self._network.cache_clear()

    def detail(self, pixels: Pixels) -> bytes:
        """`pixels` are BGR, of a `patch_size`."""
        height, width = pixels.shape[:2]
        half = resize(pixels, width // 2, height // 2)
        levels = np.hypot(*cv2.meanStdDev(half)).ravel()
        gains = np.diag(np.minimum(_LEVEL / (levels + 1), _MOST_GAIN))

        def lit(source: Pixels, sizing: _Sizing | None = None) -> Pixels:
            if sizing:
                source = resize(source, *sizing.of((width * height) ** 0.5, width / height))
            return cast(Pixels, cv2.transform(source, gains))

        jobs = [
            lambda: self._mobilenet(lit(pixels), is_fine=True),
            lambda: self._mobilenet(lit(half, _COARSE), is_fine=False),
        ]
        if self._has_transformer:
            jobs.insert(1, lambda: self._transformer(lit(pixels, _TRANSFORMER)))
        scales, embeddings = zip(*self._side_by_side.run(jobs), strict=True)
        blue, green, red = levels.round(2).tolist()
        light = (blue, green, red), _sharpness(half)
        return Detail(DETAIL_VERSION, *light, embeddings[-1], scales).encoded()

    def _mobilenet(self, pixels: Pixels, is_fine: bool) -> tuple[Scale, bytes]:
        # Light hardly moves a transformer's own embedding, so it needs no evenly lit one.
        embeds = not (is_fine or self._has_transformer)
        runtime = self._network(mobilenet_patches.patch_network, *pixels.shape[:2], is_fine, embeds)
        patches, *embedding = runtime.run(_signed(pixels))
        unsigned = (embedding[0].view(np.uint8) ^ np.uint8(128)).tobytes() if embeds else b""
        return Scale.of(patches[0]), unsigned

    def _transformer(self, pixels: Pixels) -> tuple[Scale, bytes]:
        runtime = self._network(dinov2_patches.patch_network, *pixels.shape[:2])
        [tokens] = runtime.run(_signed(pixels))
        return Scale.of(tokens[0], is_normed=True), b""


def _signed(pixels: Pixels) -> Codes:
    return (pixels ^ np.uint8(128)).view(np.int8)[None]


def _sharpness(pixels: Pixels) -> float:
    """The strength of fine edges over that of edges four times as wide."""
    grey = cast(Pixels, cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY))
    small = resize(grey, grey.shape[1] // 4, len(grey) // 4)
    fine, wide = (cv2.meanStdDev(cv2.Laplacian(one, cv2.CV_16S))[1].item() for one in (grey, small))
    return round(float(fine / (wide + 1)), 4)
