"""When one repeated value means a dead gauge.

The rule looks only `context` samples either way, so it does not matter how a record is cut into pieces.
"""

import math

import numpy as np
from numpy.typing import NDArray

from strainwise.recording import Floats

DEAD_SECONDS = 30.0
DEAD_SAMPLES = 500
_NEARBY = 32

Spans = NDArray[np.intp]
"""A row for each span: its first index, and the index past its end."""


def runs(mask: NDArray[np.bool_]) -> Spans:
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def flat_runs(values: Floats, shortest: int) -> Spans:
    """Runs of one value that are at least `shortest` samples long."""
    # Every such run covers two neighbouring probes, so a live signal is cleared without a pass over it.
    stride = max(shortest // 2, 1)
    probes = values[::stride]
    suspects = np.flatnonzero(probes[1:] == probes[:-1]) * stride
    if len(suspects) < 1000 and not any((values[i : i + stride] == values[i]).all() for i in suspects):
        return np.empty((0, 2), np.intp)
    spans = runs(values[1:] == values[:-1])
    spans[:, 1] += 1
    return np.compress(spans[:, 1] - spans[:, 0] >= shortest, spans, axis=0)


def context(rate: float) -> int:
    """How many samples on either side decide whether a sample is dead."""
    return _shortest(rate) + _NEARBY + 1


def dead_spans(values: Floats, rate: float) -> Spans:
    """Long runs of one value. A sample at either end stays if it may be load, so a held peak counts."""
    spans = flat_runs(values, _shortest(rate))
    for span in spans:
        first, end = span
        span[0] += _may_be_load(values[max(first - _NEARBY, 0) : first + 1][::-1])
        span[1] -= _may_be_load(values[end - 1 : end + _NEARBY])
    return spans


def without_dead(values: Floats, rate: float) -> Floats:
    spans = dead_spans(values, rate)
    if len(spans):
        values = values.copy()
        for first, end in spans:
            values[first:end] = np.nan
    return values


def _shortest(rate: float) -> int:
    return max(math.ceil(DEAD_SECONDS * rate - 0.5), DEAD_SAMPLES)


def _may_be_load(outward: Floats) -> bool:
    """A gauge fails with a leap out of a moving signal. A load gets there steadily, or from another level."""
    steps = np.abs(np.diff(outward))
    if not len(steps) or np.isnan(steps[0]):
        return False
    others = steps[1:][np.isfinite(steps[1:])]
    moving = np.count_nonzero(others) > _NEARBY // 2
    return not (moving and steps[0] > 3 * others.max())
