"""Take drift and re-zeroing out of a channel."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from strainwise.plumbing.jit import jit
from strainwise.recording import Floats

BLOCKS = 129
"""The running median spans this many block means."""

_SMALLEST_JUMP = 5  # times the channel's scale


def removed(values: Floats, level: float | None, block: int, scale: float, origin: int = 0) -> Floats:
    """The channel less its `level` or else its running median, which starts afresh at a new zero.

    `origin` numbers the first sample. Blocks lie on a grid from sample 0, wherever the values begin.
    """
    if level is not None:
        return values - level
    values, result, first = np.array(values, order="C"), np.zeros(len(values), np.float32), 0
    # A logger's filter can spread a jump over several samples. Those stay at zero.
    jumps = _jumps(values, 1, block, scale)
    stride = max(block // 2, 1)
    skip = -origin % stride
    spread = [(a + skip, b + skip) for a, b in _jumps(values[skip:], stride, block, scale)]
    sharp = np.array([end for end, _ in jumps])
    jumps += [(a, b) for a, b in spread if sharp.searchsorted(a - block) == sharp.searchsorted(b + block)]
    for end, resumed in sorted([*jumps, (len(values), 0)]):
        if end > first:
            edges = np.r_[0, -(origin + first) % block or block : end - first : block, end - first]
            means = np.pad(_means(values[first:end], edges), BLOCKS // 2, "symmetric")
            medians = median_filter(means, BLOCKS)[BLOCKS // 2 : -(BLOCKS // 2)]
            _subtract(values[first:end], (edges[:-1] + edges[1:] - 1) / 2, medians, result[first:end])
        first = max(first, resumed)
    return result


@jit(fastmath=True)
def _means(values: Floats, edges: NDArray[np.int64]) -> Floats:
    means = np.zeros(len(edges) - 1)
    for block in range(len(means)):
        total, part = 0.0, values[edges[block] : edges[block + 1]]
        for i in range(len(part)):
            total += part[i]
        means[block] = total
    return means / np.diff(edges)


@jit(fastmath=True)
def _subtract(values: Floats, centres: Floats, levels: Floats, out: Floats) -> None:
    """Take off the line through the `levels`, which is flat beyond its ends."""
    first = 0
    for after in range(len(centres) + 1):
        a, b = max(after - 1, 0), min(after, len(centres) - 1)
        end = int(centres[b]) + 1 if after < len(centres) else len(values)
        slope = (levels[b] - levels[a]) / (centres[b] - centres[a]) if b > a else 0.0
        level, part, result = levels[a] + slope * (first - centres[a]), values[first:end], out[first:end]
        for i in range(len(part)):
            result[i] = part[i] - (level + slope * i)
        first = end


def _jumps(values: Floats, stride: int, block: int, scale: float) -> list[tuple[int, int]]:
    """The spans of two strides in which the level moves abruptly, and after which it stays moved."""
    probes = np.ascontiguousarray(values[::stride])
    # At a coarse look a vehicle's flank is steep too, so a longer calm must lie on either side.
    places = np.flatnonzero(_abrupt(probes, _SMALLEST_JUMP * scale, 3 if stride == 1 else 9))
    # Looking both near and far tells a jump from a passage on a drifting baseline.
    for reach in (block * BLOCKS / 8, block * BLOCKS / 2) if len(places) else ():
        last, spread = places[:, None] * stride, np.linspace(0, 1, 33)
        resumed, rises = last + 2 * stride, probes[places + 2] - probes[places]
        old = values[(last - spread * np.minimum(reach, last)).astype(int)]
        new = values[(resumed + spread * np.minimum(reach, len(values) - 1 - resumed)).astype(int)]
        places = places[np.abs(np.median(new, axis=1) - np.median(old, axis=1) - rises) < 0.3 * np.abs(rises)]
    return [(place * stride + 1, (place + 2) * stride) for place in places.tolist()]


@jit()
def _abrupt(probes: Floats, least: float, calm: int) -> NDArray[np.bool_]:
    """Where the rise over two probes is large, and thrice the range of the `calm` ones on either side."""
    found, last = np.zeros(len(probes), np.bool_), len(probes) - 1
    for i in range(last - 1):
        rise, spread = abs(probes[i + 2] - probes[i]), 0.0
        if rise > least:
            for way in (-1, 1):
                low, high = np.inf, -np.inf
                for k in range(1, calm + 1):
                    probe = probes[min(max(i + 1 + way * k, 0), last)]
                    low, high = min(low, probe), max(high, probe)
                spread = max(spread, high - low)
            found[i] = rise > 3 * spread
    return found
