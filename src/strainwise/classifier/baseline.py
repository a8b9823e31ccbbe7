"""Take drift and re-zeroing out of a channel, unless its static level tells the classes apart."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import median_filter

from strainwise.classifier.stretches import UNKNOWN, Stretch
from strainwise.recording import Floats

BLOCKS = 129
"""The running median spans this many block means."""

_SMALLEST_JUMP = 5  # times the channel's scale


def without_baseline(values: Floats, block: int, scale: float, origin: int = 0) -> Floats:
    """The channel less its running median, which starts afresh where the gauge was re-zeroed.

    `origin` numbers the first sample. Blocks lie on a grid from sample 0, wherever the values begin.
    """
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
            result[first:end] = values[first:end] - _running_median(values[first:end], block, phase)
        first = max(first, resumed)
    return result


def _running_median(values: Floats, block: int, phase: int = 0) -> Floats:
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


def level_tells_class(stretches: Sequence[Stretch], channel: int, block: int) -> bool:
    """Whether some class holds a level of its own, which the baseline would take for drift.

    On a bridge none does: each passage rises from rest and returns, wherever the temperature has put that.
    """
    spans = np.concatenate([_spans(stretch, channel, block) for stretch in stretches])
    states, sizes, raw, risen, bow = spans[spans[:, 0] != UNKNOWN].T
    states = states.astype(int)

    def unexplained(levels: Floats) -> float:
        means = np.bincount(states, levels) / np.maximum(np.bincount(states), 1)
        return float(np.var(levels - means[states]) / np.var(levels)) if np.ptp(levels) else 1.0

    flat = bow < 0.1 * np.abs(raw - np.median(raw))
    held = any(flat[states == state].mean() > 0.75 for state in set(states) - {0})
    # Where the signal seldom rests its median is no baseline, so the raw level wins a tie.
    restless = sizes[states > 0].sum() > sizes[states == 0].sum()
    bar = 1.3 * unexplained(risen) + 0.05 if restless else 0.7 * unexplained(risen) - 0.05
    return held and unexplained(raw) < min(0.6, bar)


def _spans(stretch: Stretch, channel: int, block: int) -> Floats:
    """For each span: its state, length, mean level and rise, and how far its middle stands out."""
    values = stretch.signal[channel].astype(np.float64)
    firsts = np.flatnonzero(np.diff(stretch.states, prepend=UNKNOWN - 1))
    sizes = np.diff(firsts, append=len(values))
    raw = np.add.reduceat(values, firsts) / sizes
    risen = raw - np.add.reduceat(_running_median(values, block), firsts) / sizes
    middles = [
        values[a + size // 4 : a + size - size // 4].mean() for a, size in zip(firsts, sizes, strict=True)
    ]
    return np.stack([stretch.states[firsts], sizes, raw, risen, np.abs(middles - raw)], axis=1)
