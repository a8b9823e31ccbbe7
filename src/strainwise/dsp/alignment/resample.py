"""Band-limited values between samples, for any ratio of rates."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from strainwise.channel import Floats
from strainwise.plumbing.jit import jit

ZEROS = 28  # Zero crossings on each side of the Kaiser-windowed sinc.
_DENSITY = 1024
_X = np.arange((ZEROS + 1) * _DENSITY) / _DENSITY
_KERNEL = np.sinc(_X) * np.i0(8.0 * np.sqrt(np.maximum(1 - (_X / ZEROS) ** 2, 0))) * (_X < ZEROS)


def resample(values: Floats, positions: NDArray[np.float64], band: float = 1.0) -> Floats:
    """The signal at rising, fractional indices, keeping the share `band` of its frequency range.

    With `band` below 1, the lowest 80 % of that share passes and all above the share is 80 dB down. No value
    draws on samples beyond a missing one, and a value next to a missing sample is missing.
    """
    result = np.empty(len(positions), values.dtype)
    holes = np.concatenate([[-1], np.flatnonzero(~np.isfinite(values)), [len(values)]])
    cutoff = _cutoff(band)
    _interpolate(values, holes, positions, cutoff, 0.5 / band, _KERNEL, _phases(cutoff), result)
    return result


def _cutoff(band: float) -> float:
    return 1.0 if band >= 1 else 0.9 * band


@lru_cache(maxsize=8)
def _phases(cutoff: float) -> NDArray[np.float64]:
    """A row of weights for each of many positions between two samples. Very long rows are left empty."""
    side = math.ceil(ZEROS / cutoff) if cutoff * _DENSITY >= 1 else 0
    at = np.linspace(0, 1, math.ceil(cutoff * _DENSITY) + 1)[:, None] - np.arange(1 - side, side + 1)
    weights = np.interp(np.abs(at) * cutoff, _X, _KERNEL)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


@jit(fastmath={"reassoc", "contract"})
def _weighted(
    near: Floats, base: float, one: NDArray[np.float64], other: NDArray[np.float64], mix: float
) -> float:
    total = 0.0
    for i in range(len(near)):
        total += (one[i] + mix * (other[i] - one[i])) * (near[i] - base)
    return total


@jit()
def _interpolate(
    values: Floats,
    holes: NDArray[np.intp],
    positions: NDArray[np.float64],
    cutoff: float,
    guard: float,
    kernel: NDArray[np.float64],
    phases: NDArray[np.float64],
    result: Floats,
) -> None:
    hole, half, side = 0, ZEROS / cutoff, phases.shape[1] // 2
    for k in range(len(positions)):
        at = positions[k]
        while hole + 2 < len(holes) and holes[hole + 1] <= at:
            hole += 1
        low, high = holes[hole] + 1, holes[hole + 1] - 1
        # When thinning, a missing sample spoils the nearest result even if it falls between two.
        spoilt = (low > 0 and at - (low - 1) <= guard) or (high + 1 < len(values) and high + 1 - at <= guard)
        if spoilt or at < low or at > high:
            result[k] = np.nan
            continue
        # Summing differences from a nearby sample keeps a constant exactly constant.
        base, total, weights = float(values[int(at)]), 0.0, 0.0
        if cutoff == 1 and at == int(at):
            result[k] = base
            continue
        if side and low <= int(at) + 1 - side and int(at) + side <= high:  # clear of both ends
            phase, near = (at - int(at)) * (len(phases) - 1), values[int(at) + 1 - side : int(at) + 1 + side]
            row = min(int(phase), len(phases) - 2)
            result[k] = base + _weighted(near, base, phases[row], phases[row + 1], phase - row)
            continue
        for i in range(math.ceil(at - half), math.floor(at + half) + 1):
            x = abs(i - at) * cutoff * _DENSITY
            weight = kernel[int(x)] + (x - int(x)) * (kernel[int(x) + 1] - kernel[int(x)])
            if i < low:  # Past an end, the signal is mirrored through its last point, which keeps its slope.
                value = 2.0 * values[low] - values[min(2 * low - i, high)]
            elif i > high:
                value = 2.0 * values[high] - values[max(2 * high - i, low)]
            else:
                value = float(values[i])
            total += weight * (value - base)
            weights += weight
        result[k] = base + total / weights
