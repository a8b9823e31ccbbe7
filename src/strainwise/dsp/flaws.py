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
    lengths = spans[:, 1] - spans[:, 0]
    for first, end in spans[lengths >= 3][:20]:
        near = values[max(first - 256, 0) : end + 256]
        levels = np.unique(near[np.isfinite(near)])
        edges = np.abs(values[max(first - 1, 0) : end + 1] - level)
        if len(levels) > 4 and (end - first >= 20 or np.nanmax(edges) > 4 * np.diff(levels).min()):
            return spans
    return spans[:0]


def peak_shortfall(values: Floats) -> tuple[float, float]:
    """Two sums whose ratio is the share by which sampling shortens the large ranges.

    A parabola through the highest and the lowest point of each short block estimates the true peaks. The blocks
    weigh as their ranges do in damage, by the fifth power.
    """
    blocks = values[: len(values) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)
    blocks = blocks[np.isfinite(blocks).all(axis=1)]
    rows, missed = np.arange(len(blocks)), np.zeros(len(blocks))
    for at in (blocks[:, 1:-1].argmax(axis=1), blocks[:, 1:-1].argmin(axis=1)):
        before, peak, after = (blocks[rows, at + i].astype(np.float64) for i in range(3))
        pointed = (peak - before) * (peak - after) > 0
        missed[pointed] += (after - before)[pointed] ** 2 / (8 * np.abs(2 * peak - before - after)[pointed])
    ranges = np.ptp(blocks, axis=1).astype(np.float64)
    return float((ranges**4 * missed).sum()), float((ranges**5).sum())
