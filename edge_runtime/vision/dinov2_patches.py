"""DINOv2's patch features. The network is laid out from the built model, for any size."""

from edge_runtime.vision.export.flatbuffer import Graph, Grid
from edge_runtime.vision.export.transformer import TOKEN_GAIN, Transformer

CELL = 14
"""Pixels a side of each patch."""
_BLOCK = 9
"""Later blocks find no more defects, and need not run."""
_CHANNELS = 192
_STEP = 1 / 16


def patch_network(built: Graph, height: int, width: int) -> bytes:
    """A model whose output is 1 x rows x columns x channels. The sides are whole cells.

    The halves of each token are averaged. Distances survive that almost whole, and a record then
    has room for twice as many patches.
    """
    net = Transformer.alone(built.constants(), height, width)
    flow = net.cells(net.tokens([_BLOCK])[_BLOCK])
    flow = net.apply("MUL", [flow, net.constant(TOKEN_GAIN)])
    halves = net.mean(net.reshape(flow, net.rows * net.columns, -1, _CHANNELS), axis=1)
    return net.finish(net.reshape(halves, 1, net.rows, -1, _CHANNELS), Grid(_STEP), "patches")
