"""DINOv2's patch features. The network is laid out from the built model, for any size."""

import cv2
import numpy as np

from edge_runtime.memory.detail import Codes
from edge_runtime.vision.export.flatbuffer import Graph, Grid
from edge_runtime.vision.export.transformer import TOKEN_GAIN, Transformer
from edge_runtime.vision.pixels import Pixels

CELL = 14
_BLOCKS = (6, 9)
"""The earlier knows texture, and the later shape. Blocks after it need not run."""
_CHANNELS = 192
_STEP = 1 / 8
_CODES_A_CELL = 9


def patch_network(built: Graph, height: int, width: int) -> bytes:
    """A model whose output is 1 x rows x columns x channels. The sides are whole cells.

    The blocks' tokens are added, and so are the halves of each. Distances survive that almost
    whole, and a record then has room for four times as many patches.
    """
    net = Transformer.alone(built.constants(), height, width)
    tokens = net.tokens(_BLOCKS)
    flow = net.cells(net.apply("ADD", [tokens[block] for block in _BLOCKS]))
    flow = net.apply("MUL", [flow, net.constant(TOKEN_GAIN)])
    halves = net.mean(net.reshape(flow, net.rows * net.columns, -1, _CHANNELS), axis=1)
    return net.finish(net.reshape(halves, 1, net.rows, -1, _CHANNELS), Grid(_STEP), "patches")


def joined(tokens: Codes, pixels: Pixels) -> Codes:
    """Each token with its cell's colour and position, of which the network keeps little."""
    rows, columns, _ = tokens.shape
    colours = cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_AREA) - np.float32(128)
    cells = np.indices((rows, columns)).transpose(1, 2, 0)
    positions = (cells - [rows // 2, columns // 2]) * _CODES_A_CELL
    return np.dstack([tokens, colours, positions.clip(-128, 127)]).astype(np.int8)
