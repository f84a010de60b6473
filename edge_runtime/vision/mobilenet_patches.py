"""MobileNet-V2's patch features. The network is cut from the built model, for any size."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edge_runtime.vision.export.flatbuffer import Graph, Grid
from edge_runtime.vision.export.graph import INPUT, OUTPUT

CELL = 16
"""Pixels a side of each patch."""
_TAPS = ("blocks.2.2.conv_pwl.sum", "blocks.3.3.conv_pwl.sum", "blocks.4.1.conv_pwl.sum")
"""The first has twice the others' rows and columns. All have about the same step."""
_CENTRING_PAD = "blocks.3.0.conv_dw.padded"
_SKIPPED = ("blocks.1.1.conv_pwl.sum", "blocks.3.1.conv_pwl.sum")
"""The fine scale keeps only these blocks' shortcuts. That saves a fifth of its time, and finds as
many defects."""
_FINE_BLUR, _COARSE_BLUR, _HALVING_BLUR = (1, 6, 1), (1, 2, 1), (1, 1, 1)
"""More blur makes a patch steadier as the part shifts, but thins a small defect."""


def patch_network(built: Graph, height: int, width: int, is_fine: bool, embeds: bool) -> bytes:
    """A model whose outputs are 1 x rows x columns x channels and, if it `embeds`, the embedding.

    Height and width are multiples of twice `CELL`.
    """
    further = [OUTPUT] if embeds else []
    graph = built.leading_to([*_TAPS, *further])
    for name in _SKIPPED if is_fine else ():
        graph.set_input(name, 0, graph.constant("nothing", np.zeros(1, np.int8), Grid(0.1)))
    _resize(graph, height, width)
    # Padding before the first pixel centres each feature on its cell's corner. Padding this one
    # layer after the last pixel moves that to the cell's middle.
    margin = graph.constant("late margin", np.array([[0, 0], [0, 1], [0, 1], [0, 0]], np.int32))
    graph.set_input(_CENTRING_PAD, 1, margin)

    cells = [1, height // CELL, width // CELL]
    taps = [_blurred(graph, name, cells, _FINE_BLUR if is_fine else _COARSE_BLUR) for name in _TAPS]
    channels = sum(graph.shape(tap)[3] for tap in taps)
    patches = graph.activation("patches", [*cells, channels], Grid(1.0))
    graph.apply("CONCATENATION", taps, patches, axis=3)
    graph = graph.leading_to(outputs := ["patches", *further])
    return graph.serialise(graph.find(INPUT), list(map(graph.find, outputs)), "patches")


def _resize(graph: Graph, height: int, width: int) -> None:
    side = graph.shape(graph.find(INPUT))[1]
    for tensor in graph.activations():
        _, rows, _, channels = graph.shape(tensor)
        if rows > 1:
            pad = int(side % rows > 0)
            stride = side // (rows - pad)
            graph.set_shape(tensor, [1, height // stride + pad, width // stride + pad, channels])
    pattern = graph.values(graph.find("dithered.operand"))
    tiled = np.tile(pattern, (1, -(-height // side), -(-width // side), 1))[:, :height, :width]
    graph.set_input("dithered", 1, graph.constant("pattern", tiled, Grid(1.0)))


def _blurred(graph: Graph, name: str, cells: list[int], blur: tuple[int, ...]) -> int:
    """The tap's codes, each averaged with those around it, and with zeros beyond the edge:
    averaging fewer cells there would make the border noisy."""
    tap = graph.find(name)
    _, rows, _, channels = graph.shape(tap)
    stride, grid = rows // cells[1], graph.grid(tap)
    assert grid
    blur = blur if stride == 1 else _HALVING_BLUR
    kernel = np.outer(blur, blur)[None, ..., None].repeat(channels, axis=3).astype(np.int8)
    share = np.full(channels, 1 / sum(blur) ** 2)
    weights = [
        graph.constant(f"{name}.blur", kernel, Grid(share / grid.scale, axis=3)),
        graph.constant(f"{name}.no bias", np.zeros(channels, np.int32), Grid(share)),
    ]
    return graph.apply(
        "DEPTHWISE_CONV_2D",
        [tap, *weights],
        graph.activation(f"{name}.blurred", [*cells, channels], Grid(1.0)),
        padding=schema.Padding.SAME,
        strideW=stride,
        strideH=stride,
        depthMultiplier=1,
    )
