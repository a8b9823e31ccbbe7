"""Inputs that rest between loads, at a level that temperature moves or a gauge's new zero.

Such a level is no load. So whatever part of it lies beyond the levels of training is taken off before the
estimators and the range check, and reaches the outputs through the FRF's static gain alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from strainwise.nn.kernel import Array
from strainwise.plumbing.jit import jit
from strainwise.recording import Floats

LEAST_WEIGHT = 1e-7
_SECONDS, _FEWEST_ROWS, _MOST_ROWS = 25, 128, 2**14  # of the window
_AT_REST = 0.25  # median distance from the level, over the RMS distance. Random vibration has 0.67
_CREEPS = 1.7  # change over four windows, over that in one. Scatter has 1, a random walk 2 and a ramp 4


@dataclass(frozen=True, eq=False)
class Resting:
    """The level is the mean of the last `window` rows, in which a row counts less the more the inputs move.

    A row whose squared change is `quiet` counts a quarter. All is in standardised units.
    """

    window: int
    quiet: float
    rests: NDArray[np.bool_]
    lowest: Floats
    highest: Floats
    gain: Floats
    """`[input, output]`."""

    @property
    def lag(self) -> int:
        """Rows over which the change is taken."""
        return self.window // 128

    @classmethod
    def of(cls, runs: Sequence[Array], rate: float, gain: Floats, thermal: bool) -> Resting | None:
        """None unless some inputs rest, at a level that creeps. A rig's static loads are held or jump.

        Inputs that are `thermal` will creep in service, also if training was too short to show it.
        """
        window = int(np.clip(_SECONDS * rate, _FEWEST_ROWS, _MOST_ROWS))
        runs, lag = [run for run in runs if len(run) >= 2 * window], window // 128
        if sum(len(run[5 * window :: window]) for run in runs) < 6:
            return None
        blocks = np.concatenate(
            [r[: len(r) // window * window].reshape(-1, window, r.shape[1]) for r in runs]
        )
        away = blocks[:, :: lag // 4 + 1] - np.median(blocks[:, :: lag // 4 + 1], axis=1, keepdims=True)
        size = np.sqrt(np.square(away).mean((0, 1)))
        rests = np.median(np.abs(away), axis=(0, 1)) < _AT_REST * size
        if not rests.any():
            return None
        changes = np.concatenate([np.square(run[lag:] - run[:-lag]) @ rests for run in runs])
        quiet = float(np.quantile(changes[changes > 0], 0.25))
        levels = [_levels(run, rests, window, lag, quiet)[::window] for run in runs]
        short, long = (
            np.median(np.abs(np.concatenate([own[k:] - own[:-k] for own in levels])), axis=0) for k in (1, 4)
        )
        creeps = thermal | (long > _CREEPS * short) & (long > 1e-3 * size)
        if not np.any(rests & creeps & (long < size / 2)):
            return None
        seen = np.concatenate(levels)
        return cls(window, quiet, rests, seen.min(0), seen.max(0), gain)


class Excess:
    """How far the resting level lies beyond those of training, for each row of a run that comes in chunks."""

    def __init__(self, resting: Resting) -> None:
        self._resting = resting
        self._past: Array | None = None

    def push(self, x: Array) -> Array:
        own = self._resting
        past = np.repeat(x[:1], own.window + own.lag - 1, axis=0) if self._past is None else self._past
        joined = np.concatenate([past, x])
        self._past = joined[len(x) :].copy()
        level = _levels(joined, own.rests, own.window, own.lag, own.quiet)
        return np.asarray((level - level.clip(own.lowest, own.highest)) * own.rests, np.float32)


@jit()
def _levels(x: Array, rests: NDArray[np.bool_], window: int, lag: int, quiet: float) -> Floats:
    """For the rows from `window + lag - 1` on. Rows that do not move at all are padding, and hardly count."""
    count, width = len(x) - lag, x.shape[1]
    weights, sums, total = np.empty(count), np.zeros(width), 0.0
    levels = np.empty((count - window + 1, width))
    for row in range(count):
        change = 0.0
        for k in range(width):
            change += rests[k] * np.float64(x[row + lag, k] - x[row, k]) ** 2
        weights[row] = LEAST_WEIGHT + (change > 0) / (1 + change / quiet) ** 2
        old = max(row - window, 0)
        leaving = weights[old] * (row >= window)
        total += weights[row] - leaving
        for k in range(width):
            sums[k] += weights[row] * x[row + lag, k] - leaving * x[old + lag, k]
            levels[max(row - window + 1, 0), k] = sums[k] / total
    return levels
