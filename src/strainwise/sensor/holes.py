"""What a sensor is given in place of a short hole in its inputs, so that it need not start anew.

A new start under load forgets how the structure was moving. With light damping and a hole every thousand
samples, that cost two thirds of the damage. The sensor's outputs for the hole are never shown.
"""

import numpy as np
from scipy import fft

from strainwise.recording import Floats
from strainwise.sensor.stages.conditioning import Mixing

PAST = 2048
"""Rows before a hole that show how the inputs behave."""
_NEIGHBOURS = 16  # of those rows, from which the guess goes on


def filled(past: Floats, hole: Floats, following: Floats, mixing: Mixing | None) -> Floats:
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
    power = np.abs(fft.rfft((past - mean) * np.hanning(len(past) + 2)[1:-1], 2 * PAST)) ** 2
    covariance = fft.irfft(power)
    covariance[0] = 1.0001 * covariance[0] or 1  # A little noise keeps the guess from overshooting.
    weights = np.linalg.solve(covariance[known_at[:, None] - known_at], np.append(near, following) - mean)
    guess = mean + covariance[np.arange(count)[:, None] - known_at] @ weights
    return np.asarray(guess.clip(min(past.min(), following), max(past.max(), following)))
