"""Take drift and re-zeroing out of a channel."""

import numpy as np
from scipy.ndimage import median_filter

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
    result, first = np.zeros(len(values), np.float32), 0
    # A logger's filter can spread a jump over several samples. Those stay at zero.
    jumps = _jumps(values, 1, block, scale)
    stride = max(block // 2, 1)
    skip = -origin % stride
    spread = [(a + skip, b + skip) for a, b in _jumps(values[skip:], stride, block, scale)]
    sharp = np.array([end for end, _ in jumps])
    jumps += [(a, b) for a, b in spread if sharp.searchsorted(a - block) == sharp.searchsorted(b + block)]
    for end, resumed in sorted([*jumps, (len(values), 0)]):
        if end > first:
            phase = -(origin + first) % block
            result[first:end] = values[first:end] - running_median(values[first:end], block, phase)
        first = max(first, resumed)
    return result


def running_median(values: Floats, block: int, phase: int = 0) -> Floats:
    """Blocks begin at `phase`, so that they stay on one grid and a jump has no effect far away."""
    firsts = np.append(0, np.arange(phase or block, len(values), block))
    sizes = np.diff(firsts, append=len(values))
    means = np.add.reduceat(values, firsts, dtype=np.float64) / sizes
    half = BLOCKS // 2
    medians = median_filter(np.pad(means, half, "symmetric"), BLOCKS)[half:-half]
    return np.asarray(np.interp(np.arange(len(values)), firsts + (sizes - 1) / 2, medians))


def _jumps(values: Floats, stride: int, block: int, scale: float) -> list[tuple[int, int]]:
    """The spans of two strides in which the level moves abruptly, and after which it stays moved."""
    probes = values[::stride]
    rises = probes[2:] - probes[:-2]
    places = np.flatnonzero(np.abs(rises) > _SMALLEST_JUMP * scale)
    # At a coarse look a vehicle's flank is steep too, so a longer calm must lie on either side.
    calm = np.arange(3 if stride == 1 else 9)
    before, after = (probes.take(places[:, None] + side, mode="clip") for side in (-calm, 2 + calm))
    abrupt = np.abs(rises[places]) > 3 * np.maximum(np.ptp(before, axis=1), np.ptp(after, axis=1))
    places = places[abrupt]
    # Looking both near and far tells a jump from a passage on a drifting baseline.
    for reach in (block * BLOCKS / 8, block * BLOCKS / 2):
        last, resumed, spread = (
            places[:, None] * stride,
            (places[:, None] + 2) * stride,
            np.linspace(0, 1, 33),
        )
        old = values[(last - spread * np.minimum(reach, last)).astype(int)]
        new = values[(resumed + spread * np.minimum(reach, len(values) - 1 - resumed)).astype(int)]
        lasting = np.median(new, axis=1) - np.median(old, axis=1)
        places = places[np.abs(lasting - rises[places]) < 0.3 * np.abs(rises[places])]
    return [(place * stride + 1, (place + 2) * stride) for place in places.tolist()]
