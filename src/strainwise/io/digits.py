"""A compiled parser for rows of plain numbers. It stops at the first row that holds anything else."""

from fractions import Fraction
from typing import Any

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
_QUOTE, _POINT, _T, _Z = b'".TZ'
_FORM = np.frombuffer(b"0000-00-00 00:00:00", np.uint8)
_MONTHS = np.arange("1970-01", "2200-01", dtype="datetime64[M]").astype("datetime64[D]").astype(np.int64)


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


@jit(inline="always")
def _stamp(data: NDArray[np.uint8], at: u64) -> tuple[u64, int]:
    """The position after an ISO timestamp without an offset, and its nanoseconds since 1970, or else -1."""
    one, quoted = u64(1), data[at] == _QUOTE
    at += u64(quoted)
    digits, sound = 0, data[at + u64(10)] == _SPACE or data[at + u64(10)] == _T
    for i in range(len(_FORM)):
        byte: Any = np.int64(data[at + u64(i)])
        if _FORM[i] == _ZERO:
            digits, sound = 10 * digits + byte - _ZERO, sound & (0 <= byte - _ZERO < 10)
        elif i != 10:
            sound &= byte == _FORM[i]
    month, day = 12 * (digits // 10**10 - 1970) + digits // 10**8 % 100 - 1, digits // 10**6 % 100 - 1
    hour, minute, second = digits // 10**4 % 100, digits // 100 % 100, digits % 100
    sound = sound and 0 < digits // 10**8 % 100 < 13 and 0 <= month < len(_MONTHS) - 1
    if not (
        sound and 0 <= day < _MONTHS[month + 1] - _MONTHS[month] and hour < 24 and max(minute, second) < 60
    ):
        return at, -1
    time, end = ((((_MONTHS[month] + day) * 24 + hour) * 60 + minute) * 60 + second) * 10**9, at + u64(19)
    if data[end] == _POINT:
        count = simd.low_zeros(simd.others(data, end + one))
        time, end = time + np.int64(simd.sixteen(data, end + one, count, count)) // 10**7, end + one + count
    end += u64(data[end] == _Z)
    return end + u64(quoted), time if not quoted or data[end] == _QUOTE else -1


@jit()
def count_lines(data: NDArray[np.uint8]) -> int:
    """Counts of one byte each let the loop take a whole vector at a time."""
    count = np.int64(0)
    for first in range(0, len(data), 128):
        part, few = data[first : first + 128], np.uint8(0)
        for i in range(len(part)):
            few = np.uint8(few + (part[i] == _NEWLINE))
        count += np.int64(few)
    return int(count)


@jit(_nrt=False)  # Nothing is allocated here, and counting references would take most of the time.
def parse(
    data: NDArray[np.uint8],
    separator: int,
    mark: int,
    places: NDArray[np.int64],
    stamps: NDArray[np.int64],
    out: NDArray[np.float64],
    first: int,
    end: int,
) -> tuple[int, int]:
    """Fill `out[:, first:end]` from as many lines, and return how many rows and bytes were plain.

    `places` gives each cell's row in `out`, or -1 to pass over it. The cell for row 0 must not be empty.
    If there are `stamps`, that cell is a timestamp, and goes there.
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
            if place == 0 and len(stamps):
                at, stamps[row] = _stamp(data, start)
                if stamps[row] < 0:
                    return row - first, int(line)
            elif place >= 0:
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
