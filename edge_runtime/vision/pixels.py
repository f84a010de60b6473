"""Brings pixels of any depth and layout to 8 bits, and to the size wanted, without aliasing."""

import logging
from functools import cache
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_runtime.errors import ImageError
from edge_runtime.memory.records import Region

Pixels = NDArray[np.uint8]

MAX_PIXELS = 100_000_000
MAX_DECODING_BYTES = 256 * 2**20
"""A small file can hold a huge picture, so the memory that decoding it takes is bounded too."""
FULL_DEPTH = 16
_DARK = 64
# A linear resize reads two pixels for each one it writes, so it aliases past this ratio.
_MAX_LINEAR_RATIO = 1.5

# These steps take under a millisecond, and OpenCV's own threads would only take cores from
# the network.
cv2.setNumThreads(0)


def check_size(width: int, height: int, bytes_a_pixel: float = 0) -> None:
    """`bytes_a_pixel` is the memory that decoding will take."""
    if width * height > MAX_PIXELS:
        raise ImageError(
            f"{width} x {height} is over the limit of {MAX_PIXELS // 10**6} megapixels; "
            "save it smaller"
        )
    if (needed := int(width * height * bytes_a_pixel)) > MAX_DECODING_BYTES:
        raise ImageError(
            f"{width} x {height} would take {needed >> 20} MB to decode, over the limit of "
            f"{MAX_DECODING_BYTES >> 20} MB; save it smaller"
        )


def from_array(array: NDArray[Any], bits: int = FULL_DEPTH) -> Pixels:
    """8-bit grey, BGR or BGRA, from an array in OpenCV's layout.

    `bits` is how much of a 16-bit sample its source uses. It is never guessed from the pixels,
    which would make a dark frame look fully lit.
    """
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))) or not array.size:
        raise ImageError(
            f"an array of shape {array.shape} is no image; "
            "give height x width, with 1, 3 (BGR) or 4 (BGRA) channels"
        )
    check_size(array.shape[1], array.shape[0])
    if array.dtype.kind != "u" or array.itemsize > 2:
        raise ImageError(f"pixels of type {array.dtype} have no known range; use uint8 or uint16")
    if array.itemsize == 1:
        return array
    pixels = to_8_bits(array if array.ndim == 2 else array[..., :3], bits)
    if bits == FULL_DEPTH and pixels[::16, ::16].max() < _DARK:
        _advise_on_depth()
    return pixels


@cache
def _advise_on_depth() -> None:
    logging.getLogger(__name__).warning(
        "a 16-bit picture is nearly black. If its camera has 10, 12 or 14 bits, say so with "
        "[camera] bits in the settings, before teaching"
    )


def to_8_bits(samples: NDArray[Any], bits: int, into: Pixels | None = None) -> Pixels:
    """The top 8 of `bits` bits. A sample that does not fit them, as a hot pixel, is white."""
    step = 2 ** (bits - 8)
    native = np.ascontiguousarray(samples, np.uint16)
    # OpenCV rounds, and the offset makes that round down.
    return cast(Pixels, cv2.convertScaleAbs(native, into, 1 / step, 0.5 / step - 0.5))


def cut(pixels: Pixels, crop: Region | None) -> Pixels:
    if crop is None:
        return pixels
    left, top, width, height = crop
    return pixels[_span(top, height, len(pixels)), _span(left, width, pixels.shape[1])]


def _span(start: float, length: float, size: int) -> slice:
    first = min(max(round(start * size), 0), size - 1)
    return slice(first, max(round((start + length) * size), first + 1))


def resize(pixels: Pixels, width: int, height: int, smooth: bool = True) -> Pixels:
    """Halves while it can, as a reduced-scale JPEG decode does, then interpolates the rest.

    Unless it is `smooth`, the last step is quicker, and may alias the very finest texture.
    """
    given = pixels
    while True:
        rows, columns = pixels.shape[:2]
        down, across = 1 + (rows >= 2 * height), 1 + (columns >= 2 * width)
        if down == across == 1:
            break
        whole = pixels[: rows - rows % down, : columns - columns % across]
        pixels = _linear(whole, columns // across, rows // down)
    if smooth and max(rows / height, columns / width) > _MAX_LINEAR_RATIO:
        pixels = _linear(pixels, 2 * width, 2 * height)
    elif pixels is not given and (rows, columns) == (height, width):
        return pixels
    return _linear(pixels, width, height)


def halved(pixels: Pixels, width: int, height: int) -> Pixels:
    """The first steps of `resize`, which all sizes up to this one share."""
    while len(pixels) >= 2 * height and pixels.shape[1] >= 2 * width:
        pixels = resize(pixels, pixels.shape[1] // 2, len(pixels) // 2)
    return pixels


def _linear(pixels: Pixels, width: int, height: int) -> Pixels:
    """At exactly half the size, this averages neighbours."""
    return cast(Pixels, cv2.resize(pixels, (width, height), interpolation=cv2.INTER_LINEAR))


def to_bgr(pixels: Pixels) -> Pixels:
    if pixels.ndim == 2:
        return cast(Pixels, cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR))
    if pixels.shape[2] == 4:
        return cast(Pixels, cv2.cvtColor(pixels, cv2.COLOR_BGRA2BGR))
    return pixels
