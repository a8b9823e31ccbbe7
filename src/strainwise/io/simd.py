"""Vector operations on text, for the compiled parser. LLVM maps them to whatever the processor has."""

from collections.abc import Callable
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import extending, types

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic

_I64 = ir.IntType(64)
_ZERO = ord("0")


def _lanes(bits: int, value: Any, count: int = 0) -> Any:
    """A constant vector, by default of 128 bits."""
    return ir.VectorType(ir.IntType(bits), count or 128 // bits)(value)


def _spread(builder: Any, value: Any, count: int) -> Any:
    lone = builder.insert_element(_lanes(8, 0, count), builder.trunc(value, ir.IntType(8)), _I64(0))
    return builder.shuffle_vector(lone, lone, _lanes(32, None, count))


def _load(context: Any, builder: Any, data: Any, array: Any, at: Any, count: int = 16) -> Any:
    first = builder.gep(context.make_array(data)(context, builder, array).data, [at])
    return builder.load(builder.bitcast(first, _lanes(8, 0, count).type.as_pointer()), align=1)


def _bits(builder: Any, flags: Any) -> Any:
    """A bit for each flag, and every bit above those."""
    count = flags.type.count
    return builder.or_(builder.zext(builder.bitcast(flags, ir.IntType(count)), _I64), _I64(-1 << count))


@intrinsic
def cell_ends(_: Any, data: Any, at: Any, separator: Any) -> Any:
    """A bit for each of 32 bytes that is a separator, a line end or a quote."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        text = _load(context, builder, data, args[0], args[1], 32)
        ends = (
            builder.icmp_unsigned("==", text, _spread(builder, b, 32))
            for b in (args[2], *map(_I64, b'\n\r"'))
        )
        return _bits(builder, reduce(builder.or_, ends))

    return types.uint64(data, types.uint64, types.int64), build


@intrinsic
def others(_: Any, data: Any, at: Any) -> Any:
    """A bit for each of 16 bytes that is no digit."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        digits = builder.sub(_load(context, builder, data, *args), _lanes(8, _ZERO))
        return _bits(builder, builder.icmp_unsigned(">", digits, _lanes(8, 9)))

    return types.uint64(data, types.uint64), build


@intrinsic
def sixteen(_: Any, data: Any, at: Any, point: Any, count: Any) -> Any:
    """`count` digits, passing over the byte at `point`, filled up with zeros to a number of 16 digits."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole, wanted = (
            builder.icmp_signed("<", _lanes(8, [*range(16)]), _spread(builder, n, 16)) for n in args[2:]
        )
        left, right = (_load(context, builder, data, args[0], builder.add(args[1], _I64(i))) for i in (0, 1))
        digits = builder.sub(builder.select(whole, left, right), _lanes(8, _ZERO))
        digits = builder.select(wanted, digits, _lanes(8, 0))
        for bits, tens in ((16, 10), (32, 100), (64, 10_000)):  # Join neighbours: pairs, fours, eights.
            digits = builder.bitcast(digits, _lanes(bits, 0).type)
            higher = builder.mul(builder.and_(digits, _lanes(bits, (1 << bits // 2) - 1)), _lanes(bits, tens))
            digits = builder.add(higher, builder.lshr(digits, _lanes(bits, bits // 2)))
        high, low = (builder.extract_element(digits, _I64(i)) for i in (0, 1))
        return builder.add(builder.mul(high, _I64(10**8)), low)

    return types.uint64(data, types.uint64, types.uint64, types.uint64), build


@intrinsic
def low_zeros(_: Any, word: Any) -> Any:
    return types.uint64(types.uint64), lambda _, builder, __, args: builder.cttz(args[0], ir.IntType(1)(0))


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    return types.float64(*[types.float64] * 3), lambda _, builder, __, args: builder.fma(*args)
