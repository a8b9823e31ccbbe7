"""Build an ONNX graph one operator at a time."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

import strainwise
from strainwise.nn.layer import Weights

OPSET, IR_VERSION = 17, 8  # Those of 2022, which controllers' runtimes have had time to learn.
_END = 2**62
Shape = Sequence[int | str]


class Graph:
    """Tensors go by their names. Anything else that is given to an operator becomes a constant."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, dtype: DTypeLike, shape: Shape) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, _kind(dtype), shape))
        return name

    def output(self, name: str, tensor: str, dtype: DTypeLike, shape: Shape) -> None:
        self._nodes.append(helper.make_node("Identity", [tensor], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, _kind(dtype), shape))

    def __call__(self, operator: str, *arguments: str | ArrayLike, **attributes: Any) -> str:
        return self._add(operator, arguments, 1, attributes)[0]

    def cast(self, tensor: str, dtype: DTypeLike) -> str:
        return self("Cast", tensor, to=_kind(dtype))

    def cut(self, tensor: str, first: int | str, end: int | None = None, axis: int = 0) -> str:
        """`tensor[first:end]` along an axis."""
        start = first if isinstance(first, str) else integers(first)
        return self("Slice", tensor, start, integers(_END if end is None else end), integers(axis))

    def dense(self, x: str, matrix: ArrayLike, bias: ArrayLike) -> str:
        return self("Add", self("MatMul", x, singles(matrix)), singles(bias))

    def lstm(self, x: str, directions: Sequence[Weights], *state: str) -> list[str]:
        """`y[step, direction, row, cell]` and the last `h` and `c`, for `x[step, row, input]`."""
        cells = directions[0].hidden.shape[1]
        # PyTorch's gates are input, forget, cell, output. ONNX's are input, output, forget, cell.
        order = np.arange(4 * cells).reshape(4, cells)[[0, 3, 1, 2]].ravel()
        hidden, input, bias = (singles(own)[:, order] for own in zip(*directions, strict=True))
        biases = np.pad(bias[:, :, 0], ((0, 0), (0, 4 * cells)))
        attributes = {
            "hidden_size": cells,
            "direction": "bidirectional" if len(directions) == 2 else "forward",
        }
        return self._add("LSTM", [x, input, hidden, biases, "", *state], 3, attributes)

    def serialised(self, facts: Mapping[str, Any]) -> bytes:
        model = helper.make_model(
            helper.make_graph(self._nodes, facts["kind"], self._inputs, self._outputs, self._constants),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="strainwise",
            producer_version=strainwise.__version__,
        )
        helper.set_model_props(model, {name: json.dumps(fact) for name, fact in facts.items()})
        onnx.checker.check_model(model, full_check=True)
        return bytes(model.SerializeToString())

    def _add(
        self, operator: str, arguments: Sequence[str | ArrayLike], results: int, attributes: Mapping[str, Any]
    ) -> list[str]:
        names = [
            argument if isinstance(argument, str) else self._constant(argument) for argument in arguments
        ]
        made = [f"{operator.lower()}_{len(self._nodes)}_{i}" for i in range(results)]
        self._nodes.append(helper.make_node(operator, names, made, **attributes))
        return made

    def _constant(self, value: ArrayLike) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def integers(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


def singles(values: ArrayLike) -> np.ndarray:
    return np.asarray(values, np.float32)


def _kind(dtype: DTypeLike) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
