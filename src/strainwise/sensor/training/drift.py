"""Notice outputs that drift on their own.

A network would memorise such drift from the inputs' drift, and validation blocks that lie between training
blocks would reward it. On new recordings it would then be wrong, with good scores to show.
"""

from collections.abc import Sequence

import numpy as np

from strainwise.dsp.fir import band_pass
from strainwise.recording import Floats
from strainwise.sensor.scores import damage_ratios
from strainwise.sensor.stages.conditioning import Scaling, in_band

_PARTS = 6
_NOTICEABLE = 0.1  # of an output's deviation
_MOST_LOST = 0.08  # of the damage: anything slow that does more may be load, and is left to the user


def drift_period(x: Sequence[Floats], y: Sequence[Floats], slope: float) -> int | None:
    """The period in samples beyond which to filter, if that removes drift and little damage."""
    longest = min(sum(map(len, y)) // (4 * _PARTS), max(map(len, y)) // 4)
    for period in (min(2048, longest), 8192, 32768, 131072):
        if not 128 <= period <= longest or not _outputs_drift(x, y, period):
            return None
        band = band_pass(1 / period, 0.5)
        if np.all(damage_ratios([in_band(run, band) for run in y], y, slope) > 1 - _MOST_LOST):
            return period
    return None


def inputs_drift(x: Sequence[Floats], period: int) -> bool:
    means = _blocks(x, period)[0]
    return _lasting([means - means.mean(0)])


def _outputs_drift(inputs: Sequence[Floats], outputs: Sequence[Floats], period: int) -> bool:
    """Whether an output's local mean moves in a way that the inputs' local mean and level do not foretell."""
    (x, level), y = _blocks(inputs, period), _blocks(outputs, period)[0]
    if len(y) < 2 * _PARTS:
        return False
    left = []
    for known in (x[:, :0], x, np.hstack([x, x**2, level, level**2])):
        known, errors = np.column_stack([np.ones(len(x)), known]), np.empty_like(y)
        for part in np.array_split(np.arange(len(y)), _PARTS):
            weights = np.linalg.lstsq(np.delete(known, part, 0), np.delete(y, part, 0), rcond=1e-4)[0]
            errors[part] = y[part] - known[part] @ weights
        left.append(errors)
    return _lasting(left)


def _blocks(runs: Sequence[Floats], period: int) -> tuple[Floats, Floats]:
    """The mean and the deviation of each standardised channel in each block of `period` samples."""
    scaling = Scaling.of(runs)
    blocks = [
        scaling.apply(run[: len(run) // period * period]).reshape(-1, period, run.shape[1]) for run in runs
    ]
    means, levels = zip(*((own.mean(1, dtype=float), own.std(1, dtype=float)) for own in blocks), strict=True)
    return np.concatenate(means), np.concatenate(levels)


def _lasting(errors: Sequence[Floats]) -> bool:
    """Whether even a channel's smallest errors are noticeable, and last from one block to the next.

    Drift does that, and the scatter of a mean does not.
    """
    power, lasting = (np.array([(e[lag:] * e[: len(e) - lag]).mean(0) for e in errors]) for lag in (0, 1))
    best = power.argmin(0), np.arange(power.shape[1])
    return bool(np.any((power[best] > _NOTICEABLE**2) & (lasting[best] > 0.6 * power[best])))
