"""Band-limited values between samples, for any ratio of rates."""

import math

import numpy as np
from numpy.typing import NDArray

from strainwise.channel import Floats
from strainwise.jit import jit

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
    _interpolate(values, holes, positions, _cutoff(band), 0.5 / band, _KERNEL, result)
    return result


def _cutoff(band: float) -> float:
    return 1.0 if band >= 1 else 0.9 * band


@jit()
def _interpolate(
    values: Floats,
    holes: NDArray[np.intp],
    positions: NDArray[np.float64],
    cutoff: float,
    guard: float,
    kernel: NDArray[np.float64],
    result: Floats,
) -> None:
    hole, half = 0, ZEROS / cutoff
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
