"""A compiled parser for rows of plain numbers. It stops at the first row that holds anything else."""

from fractions import Fraction

import numpy as np
from numpy import uint64 as u64
from numpy.typing import NDArray

from strainwise.io import simd
from strainwise.jit import jit

PADDING = 64
"""The parser looks this many bytes past the last line end."""

_LIMIT = 250
# Each power of ten as the sum of two doubles, so that the product rounds as `float(text)` does.
_POWERS = [Fraction(10) ** n for n in range(-_LIMIT, _LIMIT + 1)]
_HIGH = np.array([float(power) for power in _POWERS])
_LOW = np.array([float(power - Fraction(float(power))) for power in _POWERS])
_NEWLINE, _RETURN, _SPACE, _PLUS, _MINUS, _E, _N, _A, _ZERO = b"\n\r +-ena0"


@jit(inline="always")
def _number(data: NDArray[np.uint8], at: u64, mark: int) -> tuple[u64, float]:
    """The position after a number, and its value. NaN is no value, and infinity a number left to others."""
    one, negative = u64(1), data[at] == _MINUS
    first = at + u64(negative | (data[at] == _PLUS))
    others = simd.others(data, first)
    point = simd.low_zeros(others)
    marked = data[first + point] == mark
    length = simd.low_zeros(others & (others - one)) if marked else point
    count, end = length - u64(marked), first + length
    whole, power, rest = simd.sixteen(data, first, point, count), np.int64(point) - 16, 0.0
    if count == 0 or point > 15:
        if data[at] | 32 == _N and data[at + one] | 32 == _A and data[at + u64(2)] | 32 == _N:
            return at + u64(3), np.nan
        return at, np.nan if end == at else np.inf
    if length > 15:  # Up to sixteen more decimals, as the share of a unit in the last place so far.
        more = simd.low_zeros(simd.others(data, end))
        rest, end = np.int64(simd.sixteen(data, end, more, more)) * 1e-15, end + more
    if data[end] | 32 == _E:
        sign = data[end + one]
        first = end = end + one + u64((sign == _MINUS) | (sign == _PLUS))
        exponent = 0
        while 0 <= data[end] - _ZERO < 10 and exponent < 999:
            exponent, end = 10 * exponent + data[end] - _ZERO, end + one
        power += -exponent if sign == _MINUS else exponent
        if end == first or abs(power) > _LIMIT:
            return at, np.inf
    big, high, low = np.float64(np.int64(whole)), _HIGH[u64(power + _LIMIT)], _LOW[u64(power + _LIMIT)]
    return end, simd.fma(big, high, simd.fma(big, low, rest * high)) * (1 - 2 * negative)


@jit()
def count_lines(data: NDArray[np.uint8]) -> int:
    count = 0
    for first in range(0, len(data), 128):
        part, few = data[first : first + 128], np.uint8(0)
        for i in range(len(part)):
            few = np.uint8(few + (part[i] == _NEWLINE))
        count += few
    return count


@jit(_nrt=False)  # Nothing is allocated here, and counting references would take most of the time.
def parse(
    data: NDArray[np.uint8],
    separator: int,
    mark: int,
    places: NDArray[np.int64],
    out: NDArray[np.float64],
    first: int,
    end: int,
) -> tuple[int, int]:
    """Fill `out[:, first:end]` from as many lines, and return how many rows and bytes were plain.

    `places` gives each cell's row in `out`, or -1 to pass over it. The cell for row 0 must not be empty.
    """
    at, one, last = u64(0), u64(1), len(places) - 1
    for row in range(first, end):
        line = at
        for cell in range(last + 1):
            place = places[cell]
            # Finding the cell's end apart from its value lets the processor work on several cells at once.
            start, length = at, u64(32)
            while length == 32:
                length = simd.low_zeros(simd.cell_ends(data, at, separator))
                at += length
            if place >= 0:
                while data[start] == _SPACE:
                    start += one
                stop, value = _number(data, start, mark)
                if stop < at or (not abs(value) < np.inf and (place == 0 or value == np.inf)):
                    return row - first, int(line)
                out[u64(place), u64(row)] = value
            if cell == last and data[at] == _RETURN:
                at += one
            if data[at] != (separator if cell < last else _NEWLINE):
                return row - first, int(line)
            at += one
    return end - first, int(at)
