"""Take drift and re-zeroing out of a channel, unless its static level tells the classes apart."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.ndimage import median_filter

from strainwise.classifier.stretches import UNKNOWN, Stretch
from strainwise.recording import Floats

BLOCKS = 129
"""The running median spans this many block means."""

_SMALLEST_JUMP = 5  # times the channel's scale


def without_baseline(values: Floats, block: int, scale: float) -> Floats:
    """The channel less its running median, which starts afresh where the gauge was re-zeroed."""
    cuts = [0, *_jumps(values, block * BLOCKS // 2, _SMALLEST_JUMP * scale), len(values)]
    return np.concatenate([values[a:b] - _running_median(values[a:b], block) for a, b in pairwise(cuts)])


def _running_median(values: Floats, block: int) -> Floats:
    firsts = np.arange(0, len(values), block)
    sizes = np.diff(firsts, append=len(values))
    means = np.add.reduceat(values, firsts, dtype=np.float64) / sizes
    half = BLOCKS // 2
    medians = median_filter(np.pad(means, half, "symmetric"), BLOCKS)[half:-half]
    return np.interp(np.arange(len(values)), firsts + (sizes - 1) / 2, medians)


def _jumps(values: Floats, reach: int, smallest: float) -> list[int]:
    """Where the level moves from one sample to the next, and stays moved."""
    steps = np.abs(np.diff(values))
    places = np.flatnonzero(steps > smallest)
    around = np.pad(steps, 2)[places[:, None] + [0, 1, 3, 4]]
    found = []
    for at in places[steps[places] > 3 * around.max(axis=1)] + 1:
        jump = values[at] - values[at - 1]
        lasting = np.median(values[at : at + reach]) - np.median(values[max(at - reach, 0) : at])
        if abs(lasting - jump) < 0.5 * abs(jump):
            found.append(int(at))
    return found


def level_tells_class(stretches: Sequence[Stretch], channel: int, block: int) -> bool:
    """Whether a channel's raw level tells the classes apart, and is no mere rise from a resting level.

    On a bridge it is: each passage starts from rest, wherever the temperature has put that.
    """
    spans = np.concatenate([_spans(stretch, channel, block) for stretch in stretches])
    states, sizes, raw, risen, scatter = spans[spans[:, 0] != UNKNOWN].T
    states = states.astype(int)

    def unexplained(levels: Floats) -> float:
        means = np.bincount(states, levels) / np.maximum(np.bincount(states), 1)
        return float(np.var(levels - means[states]) / np.var(levels)) if np.ptp(levels) else 1.0

    restless = sizes[states > 0].sum() > sizes[states == 0].sum()
    held = any(np.median(scatter[states == state]) < 0.2 * raw.std() for state in set(states) - {0})
    # Where levels are held and the signal seldom rests, a median is no baseline: the raw level gets a tie.
    bar = 1.3 * unexplained(risen) + 0.05 if restless and held else 0.7 * unexplained(risen) - 0.05
    return unexplained(raw) < min(0.6, bar)


def _spans(stretch: Stretch, channel: int, block: int) -> Floats:
    """For each span of one state: the state, its length, its mean level and rise, and its deviation."""
    values = stretch.signal[channel].astype(np.float64)
    firsts = np.flatnonzero(np.diff(stretch.states, prepend=UNKNOWN - 1))
    sizes = np.diff(firsts, append=len(values))
    raw = np.add.reduceat(values, firsts) / sizes
    risen = raw - np.add.reduceat(_running_median(values, block), firsts) / sizes
    scatter = np.sqrt(np.add.reduceat((values - np.repeat(raw, sizes)) ** 2, firsts) / sizes)
    return np.stack([stretch.states[firsts], sizes, raw, risen, scatter], axis=1)
