"""A sensor's run across short holes in its inputs, for which it is given a guess.

A new start under load forgets how the structure was moving. With light damping and a hole every thousand
samples, that cost two thirds of the damage. The sensor's outputs for the hole are never shown.
"""

from bisect import bisect_left

import numpy as np
from scipy import fft

from strainwise.dsp.alignment.segments import LONGEST_HOLE
from strainwise.recording import Floats
from strainwise.sensor.stages.conditioning import Mixing
from strainwise.sensor.stages.predictor import Predictor, SensorStream
from strainwise.sensor.training_range import Watch

_PAST = 2048  # rows before a hole that show how the inputs behave
_NEIGHBOURS = 16  # of those rows, from which the guess goes on


class Run:
    """A run under way, and where it began on the clock and in the watch's count of rows.

    Its rows include those that a short gap in the clock lacks. `hole` waits for the next usable row.
    """

    def __init__(self, predictor: Predictor, watch: Watch, time: float, rate: float) -> None:
        self.stream, self._mixing = SensorStream(predictor, watch.push), predictor.mixing
        self.time, self.rate = time, rate
        self.first_row, self.earlier_spans = watch.decided, len(watch.spans)
        self.hole: Floats = np.empty((0, len(predictor.inputs.mean)))
        self._past: Floats = self.hole
        self._taken = self._given = 0
        self._absent: list[int] = []

    def reaches(self, time: float, missing: int) -> bool:
        """Whether the run can go on at this time, with so many more rows missing."""
        return 0 <= self._late(time) <= LONGEST_HOLE - len(self.hole) - missing

    def hold(self, time: float, x: Floats) -> None:
        """Take rows that are not usable."""
        late = self._late(time)
        self._absent += range(self._taken, self._taken + late)
        self.hole = np.concatenate([self.hole, np.full((late, x.shape[1]), np.nan), x])
        self._taken += late + len(x)

    def push(self, time: float, x: Floats) -> Floats:
        self.hold(time, x[:0])
        self._taken += len(x)
        if len(self.hole):
            x = np.concatenate([_filled(self._past, self.hole, x[0], self._mixing), x])
        self.hole, self._past = self.hole[:0], np.concatenate([self._past, x[-_PAST:]])[-_PAST:]
        return self.stream.push(x)

    def own(self, y: Floats) -> Floats:
        """The next outputs, without those for rows that the recording does not have."""
        first, self._given = self._given, self._given + len(y)
        due = bisect_left(self._absent, self._given)
        absent, self._absent = self._absent[:due], self._absent[due:]
        return np.delete(y, np.subtract(absent, first), axis=0) if absent else y

    def _late(self, time: float) -> int:
        return round((time - self.time) * self.rate) - self._taken


def _filled(past: Floats, hole: Floats, following: Floats, mixing: Mixing | None) -> Floats:
    """`hole[row, input]` with a guess for each missing value. `following` is the usable row after it."""
    # A guess for one of two nearly equal inputs would be a huge error in their difference.
    mixing = mixing or Mixing(np.eye(len(following)), np.zeros(len(following), bool))
    matrix = mixing.matrix
    before, after = past @ matrix, following @ matrix
    guess = np.linspace(before[-1], after, len(hole) + 2)[1:-1]
    known = np.nan_to_num(hole) @ matrix
    missing = np.isnan(hole) @ (matrix != 0)
    for column in np.flatnonzero(missing.any(0) & ~mixing.rising):
        guess[:, column] = _expected(before[:, column], len(hole), after[column])
    return np.linalg.solve(matrix.T, np.where(missing, guess, known).T).T


def _expected(past: Floats, count: int, following: float) -> Floats:
    """The likeliest values of a Gaussian signal with the spectrum of `past`, between it and `following`.

    Unlike a straight line, they go on with a vibration, and then return to the mean.
    """
    mean, near = past.mean(), past[-_NEIGHBOURS:]
    known_at = np.append(np.arange(-len(near), 0), count)
    power = np.abs(fft.rfft((past - mean) * np.hanning(len(past) + 2)[1:-1], 2 * _PAST)) ** 2
    covariance = fft.irfft(power)
    covariance[0] = 1.0001 * covariance[0] or 1  # A little noise keeps the guess from overshooting.
    weights = np.linalg.solve(covariance[known_at[:, None] - known_at], np.append(near, following) - mean)
    guess = mean + covariance[np.arange(count)[:, None] - known_at] @ weights
    return np.asarray(guess.clip(min(past.min(), following), max(past.max(), following)))
