"""The four-point rainflow rule, which with the residue as half cycles gives the count of ASTM E1049.

Of two equal turning points the later one counts as the higher. With no ties left, cycles can be taken out
in any order and the result is the same, sample indices included. That is why pieces merge exactly, and
why most cycles can be removed in sweeps that have no branch for the processor to mispredict.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from strainwise.plumbing.jit import jit

Values = NDArray[np.float64]
Indices = NDArray[np.int64]

_BATCH = 1024  # turning points that are swept together: they stay in the fastest cache
_u = np.uint64  # Numba checks signed indices for wrapping round, which stops vectorisation


@jit(inline="always")
def _steps(x: Values, first: int, length: int) -> tuple[np.uint64, np.uint64, bool]:
    """One bit for each step that rises, one for each that falls, and whether a value is not finite."""
    up = down = bad = _u(0)
    for j in range(length):
        here, there = x[_u(first + j)], x[_u(first + j + 1)]
        up |= _u(there > here) << _u(j)
        down |= _u(there < here) << _u(j)
        bad |= _u(not abs(there) < np.inf)
    return up, down, bad != 0


@jit(inline="always")
def _closes(a: float, b: float, c: float, d: float) -> bool:
    """Whether the turning points b and c lie within a and d."""
    return ((b > c) & (c >= a) & (d >= b)) | ((b < c) & (c < a) & (d < b))


@jit()
def _sweep(
    value: Values, at: Indices, size: int, closed: NDArray[np.bool_], start: Indices, end: Indices, found: int
) -> tuple[int, int]:
    """Move all innermost cycles from the batch to `start` and `end`. Return the new sizes of both."""
    for i in range(size - 3):
        closed[_u(i + 1)] = _closes(value[_u(i)], value[_u(i + 1)], value[_u(i + 2)], value[_u(i + 3)])
    closed[0] = closed[size - 2] = closed[size - 1] = False
    kept, out = _u(1), _u(found)
    for i in range(1, size):
        ends, here = closed[_u(i - 1)], at[_u(i)]
        start[out], end[out] = at[_u(i - 1)], here
        out += _u(ends)
        value[kept], at[kept] = value[_u(i)], here
        kept += _u(not (ends | closed[_u(i)]))
    return np.int64(kept), np.int64(out)  # type: ignore[return-value]


@jit()
def close_cycles(x: Values, start: Indices, end: Indices, residue: Indices) -> tuple[int, int]:
    """Fill in the indices of the closed cycles and of the residue, and return how many there are of each.

    A plateau turns at its last sample. If a value is not finite, the result is (-1, -1).
    """
    last = len(x) - 1
    if last < 0:
        return 0, 0
    if not abs(x[0]) < np.inf:
        return -1, -1
    value, at = np.empty(_BATCH + 65), np.empty(_BATCH + 65, np.int64)
    closed = np.empty(_BATCH + 65, np.bool_)
    found = depth = size = first = 0
    while first < last and x[first + 1] == x[first]:
        first += 1
    # Starting in the wrong direction makes the first sample a turning point.
    rising = _u(first < last and x[first + 1] < x[first])
    while first <= last:
        length = min(64, last - first)
        up, down, bad = _steps(x, first, 64) if length == 64 else _steps(x, first, length)
        if bad:
            return -1, -1
        # The carries of this sum pass the last direction along each plateau.
        flat = ~(up | down)
        rose = ((up | flat) + up + rising) ^ flat
        rising = (up | (flat & rose)) >> _u(63)
        turns = (rose & down) | (~rose & up)
        if length < 64:
            turns |= _u(1) << _u(length)
        while turns:
            index = first + np.int64(trailing_zeros(turns))
            value[_u(size)], at[_u(size)] = x[_u(index)], index
            size += 1
            turns &= turns - _u(1)
        first += 64
        if size < _BATCH and first <= last:
            continue
        before = 2 * size
        while size > 16 and 4 * size < 3 * before:
            before = size
            size, found = _sweep(value, at, size, closed, start, end, found)
        for i in range(size):
            while depth >= 3:
                a, b, c = residue[_u(depth - 3)], residue[_u(depth - 2)], residue[_u(depth - 1)]
                if not _closes(x[_u(a)], x[_u(b)], x[_u(c)], value[i]):
                    break
                start[_u(found)], end[_u(found)] = b, c
                found += 1
                depth -= 2
            residue[_u(depth)] = at[i]
            depth += 1
        size = 0
    return found, depth


@jit()
def measure(x: Values, start: Indices, end: Indices, ranges: Values, means: Values) -> None:
    for i in range(len(start)):
        a, b = x[_u(start[i])], x[_u(end[i])]
        ranges[i], means[i] = abs(a - b), (a + b) / 2


@jit(fastmath={"reassoc", "contract"})
def power_sum(x: Values, start: Indices, end: Indices, slope: float) -> float:
    """The sum of range ** slope. The usual slopes are spelt out, as a general power costs ten times more."""
    total = 0.0
    for i in range(len(start)):
        r = abs(x[_u(start[i])] - x[_u(end[i])])
        total += r * r * r * r * r if slope == 5 else r * r * r if slope == 3 else r**slope
    return total


@jit()
def projected_damage(rows: Values, directions: Values, slope: float) -> Values:
    """The pseudo-damage of `direction @ rows` for each direction."""
    length = rows.shape[1]
    x, damage = np.empty(length), np.empty(len(directions))
    start, end = np.empty(length // 2 + 1, np.int64), np.empty(length // 2 + 1, np.int64)
    left = np.empty(length + 1, np.int64)
    for d in range(len(directions)):
        x[:] = 0.0
        for channel in range(len(rows)):
            weight, row = directions[d, channel], rows[channel]
            for i in range(length):
                x[i] += weight * row[i]
        found, depth = close_cycles(x, start, end, left)
        damage[d] = power_sum(x, start[:found], end, slope) + power_sum(x, left[1:depth], left, slope) / 2
    return damage
