"""A graph of tensors and operators, to write as a `.tflite` file or to read from one."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

# Each operator's table of options, and the version of the kernel that the models use.
_OPERATORS = {
    "ADD": ("AddOptions", 2),
    "BATCH_MATMUL": ("BatchMatMulOptions", 1),
    "CONCATENATION": ("ConcatenationOptions", 2),
    "CONV_2D": ("Conv2DOptions", 3),
    "DEPTHWISE_CONV_2D": ("DepthwiseConv2DOptions", 3),
    "DEQUANTIZE": ("DequantizeOptions", 2),
    "DIV": ("DivOptions", 1),
    "FULLY_CONNECTED": ("FullyConnectedOptions", 12),
    "GELU": ("GeluOptions", 1),
    "MEAN": ("ReducerOptions", 2),
    "MINIMUM": ("MaximumMinimumOptions", 2),
    "MUL": ("MulOptions", 1),
    "PAD": ("PadOptions", 2),
    "QUANTIZE": ("QuantizeOptions", 1),
    "RESHAPE": ("ReshapeOptions", 1),
    "RSQRT": (None, 1),
    "SLICE": ("SliceOptions", 1),
    "SOFTMAX": ("SoftmaxOptions", 1),
    "SQRT": (None, 1),
    "SQUARE": ("SquareOptions", 1),
    "SUB": ("SubOptions", 1),
    "TRANSPOSE": ("TransposeOptions", 1),
}
_LAST_SHORT_CODE = 127
_DTYPES = {code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()}


class Grid(NamedTuple):
    """An integer q stands for (q - zero) * scale. Weights have a scale for each slice of `axis`."""

    scale: float | NDArray[np.float64]
    zero: int = 0
    axis: int = 0


class Constant(NamedTuple):
    values: NDArray[Any]
    grid: Grid | None = None


Constants = Mapping[str, Constant]


class Graph:
    def __init__(self) -> None:
        self._tensors: list[Any] = []
        self._operators: list[Any] = []
        self._kinds: list[str] = []
        self._buffers = [schema.BufferT()]

    @classmethod
    def read(cls, content: bytes) -> "Graph":
        """From a file that `serialise` wrote. Its constants share that memory."""
        model, graph = schema.ModelT.InitFromPackedBuf(content, 0), cls()
        kinds = {getattr(schema.BuiltinOperator, kind): kind for kind in _OPERATORS}
        graph._kinds = [kinds[code.builtinCode] for code in model.operatorCodes]
        graph._tensors, graph._operators = model.subgraphs[0].tensors, model.subgraphs[0].operators
        graph._buffers = model.buffers
        for tensor in graph._tensors:
            tensor.name = tensor.name.decode()
        return graph

    def leading_to(self, names: Sequence[str]) -> "Graph":
        """A copy with only what it takes to compute those tensors, one after the other."""
        making = {operator.outputs[0]: operator for operator in self._operators}
        needed, operators = set[int](), list[Any]()

        def need(tensor: int) -> None:
            needed.add(tensor)
            if operator := making.pop(tensor, None):
                for source in operator.inputs:
                    need(source)
                operators.append(copy(operator))

        for name in names:
            need(self.find(name))
        graph, renumbered = Graph(), {old: new for new, old in enumerate(sorted(needed))}
        graph._kinds, graph._operators = list(self._kinds), operators
        for operator in operators:
            operator.inputs = [renumbered[old] for old in operator.inputs]
            operator.outputs = [renumbered[old] for old in operator.outputs]
        graph._tensors = [copy(self._tensors[old]) for old in renumbered]
        for tensor in graph._tensors:
            if tensor.buffer:
                graph._buffers.append(self._buffers[tensor.buffer])
                tensor.buffer = len(graph._buffers) - 1
        return graph

    def find(self, name: str) -> int:
        """The last tensor of that name."""
        return max(index for index, one in enumerate(self._tensors) if one.name == name)

    def activations(self) -> list[int]:
        return [index for index, tensor in enumerate(self._tensors) if not tensor.buffer]

    def shape(self, tensor: int) -> list[int]:
        return list(map(int, self._tensors[tensor].shape))

    def set_shape(self, tensor: int, shape: Sequence[int]) -> None:
        self._tensors[tensor].shape = list(shape)

    def grid(self, tensor: int) -> Grid | None:
        steps = self._tensors[tensor].quantization
        return steps and Grid(steps.scale, int(steps.zeroPoint[0]), steps.quantizedDimension)

    def values(self, constant: int) -> NDArray[Any]:
        tensor = self._tensors[constant]
        values: NDArray[Any] = self._buffers[tensor.buffer].data.view(_DTYPES[tensor.type])
        return values.reshape(tensor.shape)

    def constants(self) -> Constants:
        """By name."""
        return {
            tensor.name: Constant(self.values(index), self.grid(index))
            for index, tensor in enumerate(self._tensors)
            if tensor.buffer
        }

    def set_input(self, result: str, position: int, tensor: int) -> None:
        """Of the operator that makes the tensor named `result`."""
        made = self.find(result)
        [operator] = (one for one in self._operators if one.outputs[0] == made)
        operator.inputs[position] = tensor

    def activation(self, name: str, shape: Sequence[int], grid: Grid | None) -> int:
        return self._tensor(name, shape, "int8" if grid else "float32", grid, buffer=0)

    def constant(self, name: str, values: NDArray[Any], grid: Grid | None = None) -> int:
        self._buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
        return self._tensor(name, values.shape, values.dtype.name, grid, len(self._buffers) - 1)

    def _tensor(
        self, name: str, shape: Sequence[int], dtype: str, grid: Grid | None, buffer: int
    ) -> int:
        tensor = schema.TensorT(
            name=name,
            shape=list(shape),
            type=getattr(schema.TensorType, dtype.upper()),
            buffer=buffer,
        )
        if grid:
            scale = np.array(grid.scale, np.float32, ndmin=1)
            tensor.quantization = schema.QuantizationParametersT(
                scale=scale,
                zeroPoint=np.full(len(scale), grid.zero, np.int64),
                quantizedDimension=grid.axis,
            )
        self._tensors.append(tensor)
        return len(self._tensors) - 1

    def apply(self, kind: str, inputs: Sequence[int], output: int, **options: float) -> int:
        if kind not in self._kinds:
            self._kinds.append(kind)
        table = _OPERATORS[kind][0]
        self._operators.append(
            schema.OperatorT(
                opcodeIndex=self._kinds.index(kind),
                inputs=list(inputs),
                outputs=[output],
                builtinOptionsType=getattr(schema.BuiltinOptions, table or "NONE"),
                builtinOptions=table and getattr(schema, f"{table}T")(**options),
            )
        )
        return output

    def serialise(self, source: int, outputs: Sequence[int], description: str) -> bytes:
        def named(tensors: Sequence[int]) -> list[Any]:
            return [schema.TensorMapT(self._tensors[index].name, index) for index in tensors]

        codes = [(getattr(schema.BuiltinOperator, k), _OPERATORS[k][1]) for k in self._kinds]
        model = schema.ModelT(
            version=3,
            description=description,
            buffers=self._buffers,
            operatorCodes=[
                schema.OperatorCodeT(min(code, _LAST_SHORT_CODE), builtinCode=code, version=version)
                for code, version in codes
            ],
            subgraphs=[
                schema.SubGraphT(self._tensors, [source], list(outputs), self._operators, "main")
            ],
            signatureDefs=[schema.SignatureDefT(named([source]), named(outputs), "embed")],
        )
        size = sum(len(one.data) for one in self._buffers if one.data is not None)
        builder = flatbuffers.Builder(size * 5 // 4)
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())
