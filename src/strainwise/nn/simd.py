"""Vector arithmetic for Numba, on 16 floats at a time.

LLVM maps such a vector to one AVX-512, two AVX2 or four NEON registers. Spelling the vectors out keeps a
tile of a matrix product in registers, which neither BLAS calls nor auto-vectorised loops do at LSTM sizes.
Numba's cache does not watch this file: after editing it, delete all `__pycache__` folders.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from llvmlite.binding import get_host_cpu_features
from numba import types
from numba.core import cgutils, config
from numba.extending import intrinsic

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(64)
_ALIGNED = ir.IntType(32)(4)  # bytes
# For each height of a tile, its widths in vectors. AVX-512 has room for 32 vectors, and the others for 8.
_WIDE = "+avx512f" in (config.CPU_FEATURES or get_host_cpu_features().flatten())
_TILES = {8: (2, 1), 4: (4, 1), 1: (8, 4, 1)} if _WIDE else {4: (1,), 1: (4, 1)}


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

    def _address(self, index: Any, element: Any, size: int = 0) -> Any:
        indices = index if isinstance(index, tuple) else (index,)
        address = self._bytes
        for i, stride in zip(indices, [*self._strides[:-1], size or self._strides[-1]], strict=True):
            address = self.builder.gep(address, [self.builder.mul(_index(i), _index(stride))])
        return self.builder.bitcast(address, element.as_pointer())

    def __getitem__(self, index: Any) -> Vector:
        return Vector(self.builder, self.builder.load(self._address(index, _VECTOR, 4 * LANES), align=4))

    def __setitem__(self, index: Any, vector: Vector) -> None:
        self.builder.store(vector.value, self._address(index, _VECTOR, 4 * LANES), align=4)

    def at(self, *index: Any) -> View:
        """The view that begins at this element."""
        moved = copy(self)
        moved._bytes = self._address(index, ir.IntType(8))
        return moved

    def places(self) -> Iterator[tuple[Any, Any]]:
        """Emit a loop over the row and column of each vector. A row's last one may reach beyond its end."""
        builder = self.builder
        last = _whole(builder, _INDEX(0), builder.sub(self.shape[1], _INDEX(1)), LANES)
        # From the right, so that what is written beyond an end is covered by what belongs there.
        with _loop(builder, 0, self.shape[1], LANES) as back, _loop(builder, 0, self.shape[0]) as row:
            yield row, builder.sub(last, back)

    def some(self, count: Any) -> Vector:
        """The first vector, of which no more than `count` elements are touched."""
        operands = [self._address((0, 0), _VECTOR), _ALIGNED, self._first(count), ir.Constant(_VECTOR, None)]
        return Vector(self.builder, self._masked("load", _VECTOR, operands))

    def put_some(self, count: Any, vector: Vector) -> None:
        operands = [vector.value, self._address((0, 0), _VECTOR), _ALIGNED, self._first(count)]
        self._masked("store", ir.VoidType(), operands)

    def _first(self, count: Any) -> Any:
        counts = _spread(self.builder, self.builder.trunc(count, ir.IntType(32)))
        return self.builder.icmp_signed("<", ir.Constant(counts.type, list(range(LANES))), counts)

    def _masked(self, action: str, result: Any, operands: list[Any]) -> Any:
        kind = ir.FunctionType(result, [operand.type for operand in operands])
        name = f"llvm.masked.{action}.v{LANES}f32.p0"
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, kind, name), operands)

    def broadcast(self, *index: Any) -> Vector:
        """One element in every lane. Here the columns need not be adjacent."""
        return Vector(
            self.builder, _spread(self.builder, self.builder.load(self._address(index, ir.FloatType())))
        )


def _index(value: Any) -> Any:
    return _INDEX(value) if isinstance(value, int) else value


@contextmanager
def _loop(builder: Any, start: Any, stop: Any, step: int = 1) -> Iterator[Any]:
    """Emit a loop that LLVM may not unroll: ours are too short to gain from it."""
    module, before = builder.module, builder.block
    body, after = builder.append_basic_block(), builder.append_basic_block()
    builder.cbranch(builder.icmp_signed("<", _index(start), stop), body, after)
    builder.position_at_end(body)
    index = builder.phi(_INDEX)
    index.add_incoming(_index(start), before)
    yield index
    following = builder.add(index, _INDEX(step), flags=["nsw"])
    index.add_incoming(following, builder.block)
    hint = ir.MDValue(module, [], str(len(module.metadata)))  # A loop's hints begin with the node itself.
    hint.operands = (hint, module.add_metadata(["llvm.loop.unroll.disable"]))
    builder.cbranch(builder.icmp_signed("<", following, stop), body, after).set_metadata("llvm.loop", hint)
    builder.position_at_end(after)


def _spread(builder: Any, element: Any) -> Any:
    first = builder.insert_element(ir.Constant(ir.VectorType(element.type, LANES), None), element, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))


def vectorised(body: Callable[..., None]) -> Any:
    """Make a function of `View`s callable from Numba, on a tuple of arrays."""

    def typer(_: Any, arrays: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            members = zip(arrays, cgutils.unpack_tuple(builder, values[0]), strict=True)
            body(*(View(context, builder, kind, value) for kind, value in members))
            return context.get_dummy_value()

        return types.void(arrays), emit

    return intrinsic(typer)


def product(add: bool, squash: bool = False, heights: tuple[int, ...] = tuple(_TILES)) -> Any:
    """`c = a @ b`, or `c += a @ b`, and with `squash` the tanh of that. `c` has whole vectors.

    It goes in the largest tiles that fit.
    """

    def body(c: View, a: View, b: View) -> None:
        builder, top = c.builder, _INDEX(0)
        for height in heights:
            bottom, left = _whole(builder, top, c.shape[0], height), _INDEX(0)
            for width in _TILES[height]:
                right = _whole(builder, left, c.shape[1], width * LANES)
                with (
                    _loop(builder, left, right, width * LANES) as column,
                    _loop(builder, top, bottom, height) as row,
                ):
                    own = c.at(row, column)
                    for place, total in _tile(own, a.at(row, 0), b.at(0, column), height, width, add):
                        own[place] = tanh(total) if squash else total
                left = right
            top = bottom

    return vectorised(body)


def _whole(builder: Any, start: Any, stop: Any, size: int) -> Any:
    """Where the last whole piece of this size ends."""
    return builder.sub(stop, builder.urem(builder.sub(stop, start), _INDEX(size)))


def _tile(c: View, a: View, b: View, rows: int, vectors: int, add: bool) -> list[tuple[Any, Vector]]:
    builder, zero = c.builder, ir.Constant(_VECTOR, None)
    sums = {
        (r, v): cgutils.alloca_once_value(builder, c[r, v].value if add else zero)
        for r in range(rows)
        for v in range(vectors)
    }
    with _loop(builder, 0, b.shape[0]) as k:
        right = [b[k, v] for v in range(vectors)]
        left = [a.broadcast(r, k) for r in range(rows)]
        for (r, v), total in sums.items():
            builder.store((left[r] * right[v] + Vector(builder, builder.load(total))).value, total)
    return [(place, Vector(builder, builder.load(total))) for place, total in sums.items()]


def transfer(add: bool) -> Any:
    """`target = source`, or `target += source`, for the rows and columns of `source` and nothing beyond."""

    def body(target: View, source: View) -> None:
        builder, columns = source.builder, source.shape[1]
        whole = _whole(builder, _INDEX(0), columns, LANES)
        left = builder.sub(columns, whole)
        with _loop(builder, 0, whole, LANES) as column, _loop(builder, 0, source.shape[0]) as row:
            old, new = target.at(row, column), source.at(row, column)
            old[0, 0] = old[0, 0] + new[0, 0] if add else new[0, 0]
        with _loop(builder, whole, columns, LANES), _loop(builder, 0, source.shape[0]) as row:
            old, new = target.at(row, whole), source.at(row, whole)
            old.put_some(left, old.some(left) + new.some(left) if add else new.some(left))

    return vectorised(body)


def tanh(x: Vector) -> Vector:
    """A minimax rational fit on [-9, 9], with a relative error of 2e-8 before rounding."""
    x = x.replaced(x, ">", 9.0, 9.0)
    x = x.replaced(x, "<", -9.0, -9.0)
    s = x * x
    above = (((s * 1.3419823e-08 + 2.06612635e-05) * s + 0.00349899614) * s + 0.1338398033) * s + 1.0
    below = (((s * 7.804729865e-07 + 0.0003291038472) * s + 0.02589020662) * s + 0.4671730181) * s + 1.0
    return x * above / below


def flushed(x: Vector) -> Vector:
    """Zero in place of values that are about to turn denormal, which many processors handle slowly."""
    return x.replaced(x * 1e12 * (x * 1e12), "<", 1e-26, 0.0)
