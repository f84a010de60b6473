"""Detail: what the defect check knows of one picture, and the bytes that a record keeps it in.

A picture that was just taken has every patch, in a grid. A record keeps only the patches that are
most unlike each other, unless all of them fit. That choice depends on the picture alone, but that a
part which the box got wrong also keeps its worst patches.
"""

import zlib
from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from edge_runtime.memory.records import DETAIL_VERSION
from edge_runtime.memory.vectors import squares

Codes = NDArray[np.int8]

_BYTES_A_NETWORK = 34_600
"""With its embeddings and names, an example of one network then takes under 40,000 bytes."""
_MOST_SCALES, _MOST_CHANNELS = 4, 1024
_MOST_WEIGHT = 2.5
_FOLDED = 32
"""To choose among patches, their channels are added up to this many. Distances survive that."""


class Scale(Struct, frozen=True, array_like=True):
    """The patches of a picture at one size."""

    channels: int
    columns: int
    """Of the grid. 0 where only some patches were kept, those most unlike the rest first."""
    content: bytes
    is_normed: bool = False
    """The network brought every patch to one length, as a transformer does."""

    @classmethod
    def of(cls, grid: Codes, is_normed: bool = False) -> "Scale":
        """From rows x columns x channels."""
        return cls(grid.shape[2], grid.shape[1], grid.tobytes(), is_normed)

    @property
    def patches(self) -> Codes:
        return np.frombuffer(self.content, np.int8).reshape(-1, self.channels)


class Detail(Struct, frozen=True, array_like=True):
    version: int
    levels: tuple[float, float, float]
    """Of blue, green and red, 0 to 255, before the light was evened out."""
    sharpness: float
    embedding: bytes
    """Of the evenly lit picture. Empty where the model gives none."""
    scales: tuple[Scale, ...]
    """The finest first."""

    @property
    def layout(self) -> tuple[int, ...]:
        """Only details of one layout can be compared."""
        return len(self.embedding), *(scale.channels for scale in self.scales)

    def encoded(self) -> bytes:
        return msgspec.msgpack.encode(self)


def decoded(content: bytes | None) -> Detail | None:
    """None for detail that is absent, of another version, or malformed."""
    try:
        detail = msgspec.msgpack.decode(content or b"", type=Detail)
    except msgspec.DecodeError:
        return None
    is_whole = len(detail.scales) <= _MOST_SCALES and all(
        0 < scale.channels <= _MOST_CHANNELS
        and scale.content
        and scale.columns >= 0
        and len(scale.content) % (scale.channels * (scale.columns or 1)) == 0
        for scale in detail.scales
    )
    is_measured = all(0 <= value < 1e6 for value in (*detail.levels, detail.sharpness))
    usable = detail.version == DETAIL_VERSION and detail.scales and is_whole and is_measured
    return detail if usable else None


def thinned(content: bytes, spots: Sequence[tuple[float, float]] = ()) -> bytes:
    """Detail as a record keeps it, with the patches at `spots`, as fractions of the picture.

    What is thin already stays as it is.
    """
    detail = decoded(content)
    if detail is None or not detail.scales[0].columns:
        return content
    room = _BYTES_A_NETWORK * len({scale.is_normed for scale in detail.scales})
    weights = [len(scale.content) ** 0.5 for scale in detail.scales]
    scales: list[Scale] = []
    for scale in reversed(detail.scales):  # What a coarse scale does not need goes to a finer one.
        count = int(room * weights[-1] / sum(weights) / scale.channels)
        is_whole = len(scale.patches) <= count
        kept = scale if is_whole else _most_unlike(scale, count, spots)
        scales.insert(0, kept)
        room, weights = room - len(kept.content), weights[:-1]
    return msgspec.structs.replace(detail, scales=tuple(scales)).encoded()


def _most_unlike(scale: Scale, count: int, spots: Sequence[tuple[float, float]]) -> Scale:
    """Picks, again and again, the patch that is furthest from all those picked.

    Each distance is weighted by a hash of the picture. Otherwise parts that lie alike would all
    drop the same patches, which the bank would then never know.
    """
    patches, columns = scale.patches, scale.columns
    folding = np.eye(_FOLDED, dtype=np.float32)[np.arange(scale.channels) % _FOLDED]
    rows = patches.astype(np.float32) @ folding
    rng = np.random.default_rng(zlib.crc32(scale.content))
    weights = rng.uniform(1, _MOST_WEIGHT, (len(rows), 1)).astype(np.float32)
    lengths, ones = squares(rows), np.ones(len(rows), np.float32)
    weighted = weights * np.column_stack([rows, lengths, ones])
    table = np.column_stack([-2 * rows, ones, lengths]) @ weighted.T  # Of weighted distances.
    cells = [int(y * (len(rows) // columns)) * columns + int(x * columns) for x, y in spots]
    picks = list(dict.fromkeys([*cells, int(squares(rows - rows.mean(axis=0)).argmax())]))
    apart = table[picks].min(axis=0)
    while len(picks) < count:
        picks.append(int(apart.argmax()))
        np.minimum(apart, table[picks[-1]], out=apart)
    return msgspec.structs.replace(scale, columns=0, content=patches[picks].tobytes())
