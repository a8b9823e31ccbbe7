"""Vector arithmetic for Numba, on 16 floats at a time.

LLVM maps such a vector to one AVX-512, two AVX2 or four NEON registers. Spelling the vectors out keeps a
tile of a matrix product in registers, which neither BLAS calls nor auto-vectorised loops do at LSTM sizes.
Numba's cache does not watch this file: after editing it, delete all `__pycache__` folders.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(64)


@dataclass(frozen=True)
class Vector:
    """A value in the function being compiled: arithmetic on it emits instructions."""

    builder: Any
    value: Any

    def _operand(self, other: Vector | float) -> Any:
        return other.value if isinstance(other, Vector) else ir.Constant(_VECTOR, [float(other)] * LANES)

    def _emit(self, operation: Any, other: Vector | float) -> Vector:
        # "contract" allows fused multiply-adds, and unlike fast-math it keeps NaN.
        return Vector(self.builder, operation(self.value, self._operand(other), flags=["contract"]))

    def __add__(self, other: Vector | float) -> Vector:
        return self._emit(self.builder.fadd, other)

    def __sub__(self, other: Vector | float) -> Vector:
        return self._emit(self.builder.fsub, other)

    def __mul__(self, other: Vector | float) -> Vector:
        return self._emit(self.builder.fmul, other)

    def __truediv__(self, other: Vector | float) -> Vector:
        return self._emit(self.builder.fdiv, other)

    def replaced(self, probe: Vector, relation: str, limit: float, by: float) -> Vector:
        """This vector, with `by` in the lanes where `probe relation limit` holds."""
        holds = self.builder.fcmp_ordered(relation, probe.value, self._operand(limit))
        return Vector(self.builder, self.builder.select(holds, self._operand(by), self.value))


class View:
    """A float32 array with adjacent columns. `view[k]` or `view[row, k]` is the k-th vector of a row."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        array = context.make_array(kind)(context, builder, value)
        self.builder = builder
        self.shape = cgutils.unpack_tuple(builder, array.shape)
        self._strides = cgutils.unpack_tuple(builder, array.strides)
        self._bytes = builder.bitcast(array.data, ir.IntType(8).as_pointer())

    def _address(self, index: Any, element: Any, size: int) -> Any:
        indices = index if isinstance(index, tuple) else (index,)
        address = self._bytes
        for i, stride in zip(indices, [*self._strides[:-1], size or self._strides[-1]], strict=True):
            step = self.builder.mul(*(_INDEX(v) if isinstance(v, int) else v for v in (i, stride)))
            address = self.builder.gep(address, [step])
        return self.builder.bitcast(address, element.as_pointer())

    def __getitem__(self, index: Any) -> Vector:
        return Vector(self.builder, self.builder.load(self._address(index, _VECTOR, 4 * LANES), align=4))

    def __setitem__(self, index: Any, vector: Vector) -> None:
        self.builder.store(vector.value, self._address(index, _VECTOR, 4 * LANES), align=4)

    def broadcast(self, *index: Any) -> Vector:
        """One element in every lane. Here the columns need not be adjacent."""
        element = self.builder.load(self._address(index, ir.FloatType(), 0))
        first = self.builder.insert_element(ir.Constant(_VECTOR, None), element, _INDEX(0))
        lanes = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
        return Vector(self.builder, self.builder.shuffle_vector(first, first, lanes))


def vectorised(body: Callable[..., None]) -> Any:
    """Make a function of `View`s callable from Numba, on a tuple of arrays."""

    def typer(_: Any, arrays: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            members = zip(arrays, cgutils.unpack_tuple(builder, values[0]), strict=True)
            body(*(View(context, builder, kind, value) for kind, value in members))
            return context.get_dummy_value()

        return types.void(arrays), emit

    return intrinsic(typer)


def tile(rows: int, vectors: int, add: bool) -> Any:
    """`c = a @ b`, or `c += a @ b`, for the first `rows` rows and `vectors` vectors of `c`."""

    def body(c: View, a: View, b: View) -> None:
        builder = c.builder
        zero = ir.Constant(_VECTOR, None)
        sums = {(r, v): cgutils.alloca_once_value(builder, zero) for r in range(rows) for v in range(vectors)}
        with cgutils.for_range(builder, b.shape[0]) as loop:
            right = [b[loop.index, v] for v in range(vectors)]
            left = [a.broadcast(r, loop.index) for r in range(rows)]
            for (r, v), total in sums.items():
                builder.store((left[r] * right[v] + Vector(builder, builder.load(total))).value, total)
        for place, total in sums.items():
            result = Vector(builder, builder.load(total))
            c[place] = result + c[place] if add else result

    return vectorised(body)


def tanh(x: Vector) -> Vector:
    """A minimax rational fit on [-9, 9], with a relative error of 2e-8 before rounding."""
    x = x.replaced(x, ">", 9.0, 9.0)
    x = x.replaced(x, "<", -9.0, -9.0)
    s = x * x
    above = (((s * 1.3419823e-08 + 2.06612635e-05) * s + 0.00349899614) * s + 0.1338398033) * s + 1.0
    below = (((s * 7.804729865e-07 + 0.0003291038472) * s + 0.02589020662) * s + 0.4671730181) * s + 1.0
    return x * above / below


def sigmoid(x: Vector) -> Vector:
    return tanh(x * 0.5) * 0.5 + 0.5


def flushed(x: Vector) -> Vector:
    """Zero in place of values that are about to turn denormal, which many processors handle slowly."""
    return x.replaced(x * 1e12 * (x * 1e12), "<", 1e-26, 0.0)
