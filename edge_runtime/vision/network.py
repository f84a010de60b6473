"""A model on a runtime: pixels in, the bytes of the embedding out."""

import math
from collections.abc import Callable
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_runtime.errors import ModelError
from edge_runtime.vision.pixels import Pixels
from edge_runtime.vision.runtimes import Port, Runtime
from edge_runtime.vision.spec import Model, Normalisation

Network = Callable[[Pixels], bytes]

_LEVELS = np.arange(256)


def connect(model: Model, runtime: Runtime) -> Network:
    if isinstance(model.kind, Normalisation):
        return _own(model, model.kind, runtime)
    return _built_in(model, model.kind.step, runtime)


def _built_in(model: Model, step: float, runtime: Runtime) -> Network:
    """Normalisation is inside the model, and the step of its input is one grey level.

    A vendor's compiler may have made the ends uint8, or given the output another grid.
    """
    size, source, result = model.input_size, runtime.inputs[0], runtime.outputs[0]
    fits = source.shape == (1, size, size, 3) and math.prod(result.shape) == model.space.size
    if not (fits and {source.dtype, result.dtype} <= {np.int8, np.uint8}):
        raise ModelError(f"it is not an 8-bit build of {model.space.name}")
    codes = _LEVELS.astype(np.uint8).view(result.dtype).astype(np.int32)
    table = _to_bytes((codes - result.zero) * (result.scale / step) + model.space.taps[0].zero)
    flip = np.uint8(128 if source.dtype is np.int8 else 0)

    def embed(pixels: Pixels) -> bytes:
        tensor = (pixels ^ flip).view(source.dtype)[None]
        return runtime.run(tensor)[0].tobytes().translate(table)

    return embed


def _own(model: Model, normalisation: Normalisation, runtime: Runtime) -> Network:
    """An unknown model's range is unknown, so each tap is scaled to its own largest value."""
    features = features_of(normalisation, runtime)

    def embed(pixels: Pixels) -> bytes:
        parts = []
        for tap, values in zip(model.space.taps, features(pixels), strict=True):
            if tap.channels > len(values):  # A byte has no sign, so negative parts follow.
                values = np.concatenate([values, -values])
            parts.append(_to_bytes(values * (255 / (values.max() or 1))))
        return b"".join(parts)

    return embed


def features_of(
    normalisation: Normalisation, runtime: Runtime
) -> Callable[[Pixels], list[NDArray[np.float64]]]:
    """Each output of a user's own model, averaged over all but its last axis."""
    source = runtime.inputs[0]
    table = _input_table(normalisation, source)
    channels_first = source.shape[3] != 3

    def features(pixels: Pixels) -> list[NDArray[np.float64]]:
        rgb = normalisation.colour_order == "rgb"
        tensor = cv2.LUT(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if rgb else pixels, table)[None]
        if channels_first:
            tensor = np.ascontiguousarray(tensor.transpose(0, 3, 1, 2))
        found = []
        for port, values in zip(runtime.outputs, runtime.run(tensor), strict=True):
            if channels_first and values.ndim == 4:
                values = values.transpose(0, 2, 3, 1)
            pooled = values.reshape(-1, values.shape[-1]).mean(0, np.float64) - port.zero
            if not np.isfinite(pooled).all():
                raise ModelError("the model's output is not finite; check `mean` and `std`")
            found.append(pooled)
        return found

    return features


def _input_table(normalisation: Normalisation, source: Port) -> NDArray[Any]:
    """What the model reads for each level of each colour."""
    levels = np.dstack([_LEVELS[:, None]] * 3)
    values = (levels - np.array(normalisation.mean)) / normalisation.std
    if source.dtype is not np.float32:
        limits = np.iinfo(cast(type[np.int8], source.dtype))
        # An integer input with no scale takes raw pixels.
        values = values / source.scale + source.zero if source.scale else levels + limits.min
        values = np.clip(np.rint(values), limits.min, limits.max)
    return np.asarray(values, source.dtype)


def _to_bytes(values: NDArray[Any]) -> bytes:
    return bytes(np.clip(np.rint(values), 0, 255).astype(np.uint8))
