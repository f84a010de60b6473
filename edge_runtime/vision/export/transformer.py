"""Lays a vision transformer out as TFLite operators: 8-bit pixels in, float within, 8 bits out.

A graph fits one grid of cells. The model's file holds the graph for naming and every constant,
so the graph for any other grid can be laid out from that file.
"""

import math
from collections.abc import Sequence
from itertools import count

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import ArrayLike, NDArray

from edge_runtime.memory.space import Tap
from edge_runtime.vision.export.flatbuffer import Constants, Graph, Grid
from edge_runtime.vision.export.graph import INPUT, OUTPUT
from edge_runtime.vision.spec import ModelSpec

BLOCKS = 12
HEAD_WIDTH = 64
POSITIONS = "positions"
"""The learned table of positions, before it is resized to a grid."""
TOKEN_GAIN = "token_gain"
"""How much the last layer norm makes of each channel, at a mean of 1."""

_EPSILON = 1e-6
# A deviation is never negative, so twice it still fits the range that the signed taps need.
_SPREAD_GAIN = 2.0
_SQUARINGS = 3
"""A cell weighs as its squared distance to the power of 8."""
_CUBIC = -0.75


def write_embedder(spec: ModelSpec, constants: Constants, beside: bytes) -> bytes:
    """Adds the transformer to the built model `beside`, whose embedding's bytes come last."""
    graph = Graph.read(beside)
    net = Transformer(constants, graph)
    for needed_for_patches in (POSITIONS, TOKEN_GAIN):
        net.constant(needed_for_patches)
    own = net.embedding(spec.taps)
    other = net.apply("MUL", [net.codes(graph.find(OUTPUT)), net.floats([spec.step])])
    parts = [own, net.reshape(other, 1, 1, -1)]
    embedding = net.apply("CONCATENATION", parts, [1, 1, spec.space.size], axis=2)
    return net.finish(embedding, Grid(spec.step), spec.space.name)


class Transformer:
    """Tensors are 1 x tokens x channels, and the class token comes first."""

    def __init__(self, constants: Constants, graph: Graph) -> None:
        """It reads the graph's input."""
        self._constants, self._graph, self._numbers = constants, graph, count()
        self._channels, self._cell = constants["stem.kernel"].values.shape[:2]
        self._source = graph.find(INPUT)
        self.rows, self.columns = (side // self._cell for side in graph.shape(self._source)[1:3])

    @classmethod
    def alone(cls, constants: Constants, height: int, width: int) -> "Transformer":
        graph = Graph()
        graph.activation(INPUT, [1, height, width, 3], Grid(1.0))
        return cls(constants, graph)

    def embedding(self, taps: Sequence[Tap]) -> int:
        """A tap's name is a block's number and a way to pool its tokens."""
        names = [tap.name.split(".") for tap in taps]
        tokens = self.tokens([int(block) for block, _ in names])
        pooled = [self._pool(tokens[int(block)], how) for block, how in names]
        return self.apply("CONCATENATION", pooled, [1, 1, len(taps) * self._channels], axis=2)

    def codes(self, tensor: int) -> int:
        """The integers of an int8 tensor, as floats."""
        grid = self._graph.grid(tensor)
        assert grid
        steps = self.apply("DIV", [self.apply("DEQUANTIZE", [tensor]), self.floats(grid.scale)])
        return self.apply("ADD", [steps, self.floats([grid.zero])])

    def tokens(self, blocks: Sequence[int]) -> dict[int, int]:
        """Each of those blocks' result, with every token at mean 0 and variance 1."""
        flow, found = self._stem(), {}
        normed = self._norm(flow)
        for block in range(1, max(blocks) + 1):
            flow = self.apply("ADD", [flow, self._attend(block, normed)])
            hidden = self.apply("GELU", [self._linear(f"{block}.expand", self._norm(flow))])
            flow = self.apply("ADD", [flow, self._linear(f"{block}.contract", hidden)])
            found[block] = normed = self._norm(flow)
        return found

    def _pool(self, tokens: int, how: str) -> int:
        """`class` is the class token, and `spread` each channel's deviation over the cells.

        `unusual` is a mean that favours the cells furthest from the plain one. A small defect
        would vanish in a plain mean.
        """
        if how == "class":
            return self._slice(tokens, 0, 1)
        cells = self.cells(tokens)
        squares = self.apply("SQUARE", [self.apply("SUB", [cells, self.mean(cells, 1)])])
        if how == "spread":
            deviation = self.apply("SQRT", [self.mean(squares, 1)])
            return self.apply("MUL", [deviation, self.floats([_SPREAD_GAIN])])
        distances = self.mean(squares, 2)
        weights = self.apply("DIV", [distances, self.mean(distances, 1)])
        for _ in range(_SQUARINGS):
            weights = self.apply("SQUARE", [weights])
        weighted = self.mean(self.apply("MUL", [cells, weights]), 1)
        return self.apply("DIV", [weighted, self.mean(weights, 1)])

    def cells(self, tokens: int) -> int:
        return self._slice(tokens, 1, self.rows * self.columns)

    def finish(self, result: int, grid: Grid | None, description: str) -> bytes:
        if grid:
            output = self._graph.activation(OUTPUT, self._graph.shape(result), grid)
            result = self._graph.apply("QUANTIZE", [result], output)
        return self._graph.serialise(self._source, [result], description)

    def _stem(self) -> int:
        rows, columns, width = self.rows, self.columns, self._channels
        flow = self.apply(
            "CONV_2D",
            [self.codes(self._source), *self._weights("stem")],
            [1, rows, columns, width],
            padding=schema.Padding.VALID,
            strideW=self._cell,
            strideH=self._cell,
        )
        positions = _resized(self._constants[POSITIONS].values, rows, columns)
        flow = self.apply("ADD", [flow, self.floats(positions[None])])
        parts = [self.constant("class_token"), self.reshape(flow, 1, -1, width)]
        return self.apply("CONCATENATION", parts, [1, 1 + rows * columns, width], axis=1)

    def _attend(self, block: int, normed: int) -> int:
        query, key, value = (
            self._swap(self.reshape(self._linear(f"{block}.{part}", normed), *self._by_head))
            for part in ("query", "key", "value")
        )
        _, heads, tokens, _ = shape = self._graph.shape(query)
        scores = self.apply("BATCH_MATMUL", [query, key], [1, heads, tokens, tokens], adjY=True)
        shares = self.apply("SOFTMAX", [scores], beta=1.0)
        mixed = self._swap(self.apply("BATCH_MATMUL", [shares, value], shape))
        return self._linear(f"{block}.mix", self.reshape(mixed, 1, -1, self._channels))

    @property
    def _by_head(self) -> list[int]:
        return [1, -1, self._channels // HEAD_WIDTH, HEAD_WIDTH]

    def _linear(self, name: str, flow: int) -> int:
        kernel, bias = self._weights(name)
        shape = self._graph.shape(flow)[:-1] + self._graph.shape(bias)
        options = {"keepNumDims": True, "asymmetricQuantizeInputs": True}
        return self.apply("FULLY_CONNECTED", [flow, kernel, bias], shape, **options)

    def _norm(self, flow: int) -> int:
        centred = self.apply("SUB", [flow, self.mean(flow, 2)])
        variance = self.mean(self.apply("SQUARE", [centred]), 2)
        gain = self.apply("RSQRT", [self.apply("ADD", [variance, self.floats([_EPSILON])])])
        return self.apply("MUL", [centred, gain])

    def mean(self, flow: int, axis: int) -> int:
        shape = self._graph.shape(flow)
        shape[axis] = 1
        return self.apply("MEAN", [flow, self._integers([axis])], shape, keepDims=True)

    def _slice(self, tokens: int, first: int, length: int) -> int:
        shape = [1, length, self._channels]
        bounds = self._integers([0, first, 0]), self._integers(shape)
        return self.apply("SLICE", [tokens, *bounds], shape)

    def _swap(self, flow: int) -> int:
        """Tokens for heads, or back."""
        order = [0, 2, 1, 3]
        shape = [self._graph.shape(flow)[axis] for axis in order]
        return self.apply("TRANSPOSE", [flow, self._integers(order)], shape)

    def reshape(self, flow: int, *wanted: int) -> int:
        """One length may be -1, for what is left."""
        left = math.prod(self._graph.shape(flow)) // -math.prod(wanted)
        shape = [left if length < 0 else length for length in wanted]
        return self.apply("RESHAPE", [flow, self._integers(shape)], shape)

    def apply(
        self, kind: str, inputs: Sequence[int], shape: Sequence[int] = (), **options: float
    ) -> int:
        """The result has the first input's shape, unless another is given."""
        name = f"{kind.lower()}{next(self._numbers)}"
        result = self._graph.activation(name, shape or self._graph.shape(inputs[0]), None)
        return self._graph.apply(kind, inputs, result, **options)

    def _weights(self, layer: str) -> tuple[int, int]:
        return self.constant(f"{layer}.kernel"), self.constant(f"{layer}.bias")

    def constant(self, name: str) -> int:
        return self._graph.constant(name, *self._constants[name])

    def floats(self, values: ArrayLike) -> int:
        return self._graph.constant(f"floats{next(self._numbers)}", np.asarray(values, np.float32))

    def _integers(self, values: Sequence[int]) -> int:
        return self._graph.constant(f"integers{next(self._numbers)}", np.array(values, np.int32))


def _resized(table: NDArray[np.float32], rows: int, columns: int) -> NDArray[np.float64]:
    """Bicubic, as in PyTorch. Written out, since OpenCV's rounding differs between processors."""
    result = table.astype(np.float64)
    for length in (rows, columns):
        centres = (np.arange(length) + 0.5) * len(result) / length - 0.5
        total = np.zeros((length, *result.shape[1:]))
        for offset in (-1, 0, 1, 2):
            nearby = np.floor(centres).astype(int) + offset
            x = np.abs(centres - nearby)
            inner = ((_CUBIC + 2) * x - (_CUBIC + 3)) * x * x + 1
            outer = _CUBIC * (((x - 5) * x + 8) * x - 4)
            weight = np.where(x <= 1, inner, outer)[:, None, None]
            total += weight * result[nearby.clip(0, len(result) - 1)]
        result = total.swapaxes(0, 1)
    return result
