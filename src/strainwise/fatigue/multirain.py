"""Pseudo-damage of one channel, and the Multi-Rain damage of several."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from statistics import NormalDist

import numba
import numpy as np
from numpy.typing import ArrayLike

from strainwise.errors import StrainwiseError
from strainwise.fatigue.cycles import as_numbers, as_signal, pairs
from strainwise.fatigue.kernel import Values, power_sum, projected_damage

Segments = ArrayLike | Sequence[ArrayLike]

_NEGLIGIBLE = 0.25  # of the amplitude in the most damaging direction


def pseudo_damage(signal: ArrayLike, slope: float = 5.0) -> float:
    """The sum of count * range ** `slope` over the cycles of `signal`, with the residue as half cycles.

    >>> pseudo_damage([0, 2, 0], slope=3)
    8.0
    """
    x = as_signal(signal)
    start, end, left = pairs(x)
    return power_sum(x, start, end, float(slope)) + power_sum(x, left[:-1], left[1:], float(slope)) / 2


def unit_directions(channels: int, count: int) -> Values:
    """Fixed unit vectors, one to a row, spread evenly and including every axis.

    Opposite directions have the same damage, so only one of each pair is needed.
    """
    if channels == 1:
        return np.ones((1, 1))
    steps = np.arange(max(count - channels, 0)) + 0.5
    if channels == 2:
        angle = np.pi * steps / max(len(steps), 1)
        spread = np.column_stack([np.cos(angle), np.sin(angle)])
    elif channels == 3:
        height, angle = steps / max(len(steps), 1), np.pi * (3 - math.sqrt(5)) * steps
        radius = np.sqrt(1 - height**2)
        spread = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height])
    else:
        # Multiples of the generalised golden ratio fill a cube evenly, and normal quantiles make it a ball.
        ratio = 2.0
        for _ in range(40):
            ratio = (1 + ratio) ** (1 / (channels + 1))
        cube = (0.5 + np.outer(steps, ratio ** -np.arange(1.0, channels + 1))) % 1
        spread = np.vectorize(NormalDist().inv_cdf, otypes=[float])(cube)
    return np.vstack([np.eye(channels), spread / np.linalg.norm(spread, axis=1, keepdims=True)])


def multi_rain(segments: Segments, slope: float = 5.0, directions: int = 500) -> float:
    """The largest pseudo-damage, at the S-N `slope`, of the channels' projections on fixed `directions`.

    `segments` is an array with a column for each channel, or a list of such arrays, each counted alone.

    >>> multi_rain(np.column_stack([run["force_x"], run["force_z"]]), slope=3)
    """
    return float(_by_direction(_columns(segments), slope, directions).max())


def multi_rain_ratio(
    predicted: Segments,
    measured: Segments,
    units: Sequence[str | None] | None = None,
    slope: float = 5.0,
    directions: int = 500,
) -> float:
    """Predicted over measured Multi-Rain damage, as published, or NaN if the measurement does none.

    Each signal's damage is that of its own most damaging direction, so a weak channel can be far off unseen.
    Unless all channels have one known unit in `units`, both signals are first divided by each measured
    channel's deviation. The other parameters are those of `multi_rain`.

    >>> multi_rain_ratio(predicted, measured, units=["kN", "kN"])
    """
    return direction_ratios(predicted, measured, units, slope, directions)[0]


def direction_ratios(
    predicted: Segments,
    measured: Segments,
    units: Sequence[str | None] | None = None,
    slope: float = 5.0,
    directions: int = 500,
) -> tuple[float, float]:
    """The Multi-Rain ratio, and the damage ratio of the one direction in which it is furthest from 1."""
    guess, truth = _columns(predicted), _columns(measured)
    if [part.shape for part in guess] != [part.shape for part in truth]:
        raise StrainwiseError("The predicted and measured signals differ in shape. Give the same samples.")
    if not units or not units[0] or len(set(units)) > 1:
        deviation = np.concatenate(truth).std(axis=0)
        deviation[deviation == 0] = 1
        guess, truth = [part / deviation for part in guess], [part / deviation for part in truth]
    ours, theirs = _by_direction(guess, slope, directions), _by_direction(truth, slope, directions)
    if not theirs.any():
        return math.nan, math.nan
    # Every channel counts. A direction in which the channels cancel holds only noise, and does not.
    channel = np.arange(len(theirs)) < truth[0].shape[1]
    counted = (theirs > 0) & (channel | (theirs > _NEGLIGIBLE**slope * theirs.max()))
    ratios = ours[counted] / theirs[counted]
    worst = ratios.min() if ratios.min() * ratios.max() < 1 else ratios.max()
    return float(ours.max() / theirs.max()), float(worst)


def _by_direction(segments: Sequence[Values], slope: float, directions: int) -> Values:
    parts = [np.array(part.T, order="C") for part in segments]

    def summed(some: Values) -> Values:
        return np.asarray(np.sum([projected_damage(part, some, float(slope)) for part in parts], axis=0))

    vectors = unit_directions(len(parts[0]), directions)
    threads = min(numba.config.NUMBA_NUM_THREADS, len(vectors), 8)
    with ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list(pool.map(summed, np.array_split(vectors, threads))))


def _columns(segments: Segments) -> list[Values]:
    several = isinstance(segments, list | tuple) and all(np.ndim(part) == 2 for part in segments)
    parts = [as_numbers(part) for part in (segments if several else [segments])]  # type: ignore[union-attr]
    parts = [part[:, None] if part.ndim == 1 else part for part in parts]
    if len({part.shape[1:] for part in parts}) != 1 or parts[0].ndim != 2 or not parts[0].shape[1]:
        raise StrainwiseError("Multi-Rain takes arrays with a row for each sample and the same columns.")
    if not all(np.isfinite(part).all() for part in parts):
        raise StrainwiseError("Multi-Rain cannot count missing values. Give the segments between them.")
    return parts
