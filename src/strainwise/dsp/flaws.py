"""What is suspect in a run of samples: spikes, flat tops, and peaks that fall between samples."""

import numpy as np

from strainwise.dsp.dead import Spans, runs
from strainwise.recording import Floats

_AROUND = 32
_WIDEST = 3
_BLOCK = 64


def spikes(values: Floats) -> Spans:
    """Up to three samples that leap away and back by four times the large steps round them."""
    size = np.abs(np.diff(values))
    size[np.isnan(size)] = 0
    if not size.any():
        return np.empty((0, 2), np.intp)
    padded = np.pad(size, _AROUND, mode="reflect")
    total = np.concatenate([[0], np.cumsum(padded, dtype=np.float64)])
    mean = (total[2 * _AROUND + 1 :] - total[: len(size)]) / (2 * _AROUND + 1)
    # The flicker of a coarse channel's last digit is no spike.
    leaps = np.flatnonzero(size > np.maximum(4 * mean, 4 * size[size > 0].min()))
    around = padded[leaps[:, None] + np.arange(2 * _AROUND + 1)]
    leaps = leaps[size[leaps] > 4 * np.quantile(around, 0.85, axis=1)]
    mask = np.zeros(len(values), bool)
    for later in range(1, _WIDEST + 1):
        away, back = leaps[:-later], leaps[later:]
        returns = np.abs(values[back + 1] - values[away]) < 0.5 * np.minimum(size[away], size[back])
        paired = (back - away <= _WIDEST) & returns
        for first, last in zip(away[paired], back[paired], strict=True):
            if not mask[first]:  # The way back from one spike is not the way into another.
                mask[first + 1 : last + 1] = True
    return runs(mask)


def flat_tops(values: Floats, level: float) -> Spans:
    """The runs at an extreme `level`, if one is too long, or begins too abruptly, for a rounded peak."""
    spans = runs(values == level)
    for first, end in spans[spans[:, 1] - spans[:, 0] >= 3][:20]:
        reach = 256 + end - first
        near = values[max(first - reach, 0) : end + reach]
        levels, counts = np.unique(np.abs(near[np.isfinite(near)] - level), return_counts=True)
        leap = np.nanmax(np.abs(values[max(first - 1, 0) : end + 1] - level))
        if len(levels) > 4 and (counts[0] > 5 * counts[1] or leap > 4 * np.diff(levels).min()):
            return spans
    return spans[:0]


def peak_shortfall(values: Floats) -> tuple[float, float]:
    """Two sums whose ratio is the share by which sampling lowers the large peaks.

    A parabola through a peak and its neighbours estimates the true one. A peak counts from the middle of its
    short block, and weighs as it does in damage: by the fifth power.
    """
    blocks = values[: len(values) // _BLOCK * _BLOCK].reshape(-1, _BLOCK).astype(np.float64)
    low, high = blocks.min(axis=1), blocks.max(axis=1)
    # Blocks with a tenth of the largest range weigh next to nothing.
    large = high - low > 0.1 * np.fmax.reduce(high - low, initial=0.0)
    blocks, low, high = blocks[large], low[large], high[large]
    steps = np.diff(blocks)
    row, at = np.nonzero(steps[:, :-1] * steps[:, 1:] < 0)
    rise, fall = steps[row, at], steps[row, at + 1]
    height = np.abs(blocks[row, at + 1] - (low + high)[row] / 2)
    weight = np.square(np.square(height))
    # A block on the flank of a slow cycle has no peak, but shows how large the cycles are.
    sizes = np.maximum(np.bincount(row, weight * height, len(blocks)), ((high - low) / 2) ** 5)
    return float((weight * (rise + fall) ** 2 / (8 * np.abs(rise - fall))).sum()), float(sizes.sum())
