"""Derivative, integral and band filter. Each has zero phase, a finite reach, and stops at a missing value."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from strainwise import units
from strainwise.channel import Floats
from strainwise.derive.quantity import Quantity
from strainwise.dsp.spans import runs
from strainwise.errors import StrainwiseError

if TYPE_CHECKING:
    from strainwise.dsp.fir import Fir

LOWEST = 1e-6  # of the rate. A filter's length is the inverse.
# The central difference of order 16. The usual one of order 2 loses 6 % at ten samples a cycle.
_SIDE = 8
_SLOPE = [
    (-1) ** (k + 1) * math.comb(2 * _SIDE, _SIDE + k) / math.comb(2 * _SIDE, _SIDE) / k for k in range(1, 9)
]
_TAPS = np.array([*_SLOPE[::-1], 0, *np.negative(_SLOPE)])


def derivative(x: Quantity) -> Quantity:
    factor, unit = _per_second(x, -1)
    return _by_run(x, lambda run: _slope(run) * (x.rate * factor), _SIDE, unit)


def integral(x: Quantity, low: Quantity) -> Quantity:
    """What lies below `low` is left out, since the integral of any offset grows without end."""
    (factor, unit), cutoff = _per_second(x, 1), _cutoff(x, low)
    if not cutoff:
        raise StrainwiseError("an integral drifts without end unless its lowest frequency is above 0 Hz.")
    fir = _band_pass(cutoff, 0.5)

    def integrated(run: Floats) -> Floats:
        run = run - run.mean()  # The filter would remove its ramp, but not the ramp's rounding errors.
        slope = _slope(run)
        # The trapezoidal rule, with the first two corrections of Euler and Maclaurin.
        area = np.cumsum(run) - run / 2 - slope / 12 + _slope(_slope(slope)) / 720
        return _filtered(area, fir, keeps_trend=False) * (factor / x.rate)

    return _by_run(x, integrated, fir.lead + 3 * _SIDE, unit)


def band(x: Quantity, low: Quantity, high: Quantity) -> Quantity:
    edges = _cutoff(x, low), min(_cutoff(x, high), 0.5)
    if edges[0] >= edges[1]:
        raise StrainwiseError("give the low edge of a band first, and then the high one.")
    fir = _band_pass(*edges)
    return _by_run(x, lambda run: _filtered(run, fir, keeps_trend=not edges[0]), fir.lead, x.unit)


def highpass(x: Quantity, low: Quantity) -> Quantity:
    return band(x, low, Quantity(x.rate / 2))


def lowpass(x: Quantity, high: Quantity) -> Quantity:
    return band(x, Quantity(0.0), high)


def _per_second(x: Quantity, power: int) -> tuple[float, str | None]:
    if not x.rate:
        raise StrainwiseError("a derivative or an integral needs a channel, not a number.")
    return units.product((x.unit, 1), ("s", power)) if x.unit else (1.0, None)


def _cutoff(x: Quantity, frequency: Quantity) -> float:
    """In cycles per sample."""
    hertz = frequency.number("a frequency", "Hz")
    if not x.rate:
        raise StrainwiseError("a filter takes the channel first, and then the frequency.")
    if hertz and not LOWEST * x.rate <= hertz <= x.rate / 2 * 1.001:
        raise StrainwiseError(
            f"at a rate of {x.rate:g} Hz, a filter's edge must lie between {LOWEST * x.rate:g} and "
            f"{x.rate / 2:g} Hz, not at {hertz:g} Hz."
        )
    return hertz / x.rate


@lru_cache(maxsize=8)
def _band_pass(low: float, high: float) -> "Fir":
    from strainwise.dsp.fir import band_pass  # SciPy takes a while to import.

    return band_pass(low, high)


def _by_run(x: Quantity, apply: Callable[[Floats], Floats], reach: int, unit: str | None) -> Quantity:
    values = np.full(len(x.values), np.nan)
    for first, end in runs(np.isfinite(x.values)).tolist():
        if end - first > 1:
            values[first:end] = apply(x.values[first:end])
    return replace(x, values=values, unit=unit, reach=x.reach + reach, linear=False)


def _slope(run: Floats) -> Floats:
    """Past an end, the signal is mirrored through its last point, which keeps its slope."""
    return np.convolve(np.pad(run - run[0], _SIDE, "reflect", reflect_type="odd"), _TAPS, "valid")


def _filtered(run: Floats, fir: "Fir", keeps_trend: bool) -> Floats:
    """Past an end, the signal goes on along its trend, and what it does about that trend is mirrored.

    Other paddings make a step or a kink of an offset or a drift, which the filter turns into a false cycle.
    """
    length = min(fir.lead + 1, len(run))
    steps, beyond = np.arange(length) - (length - 1) / 2, np.arange(fir.lead, 0, -1)
    weights = np.cos(np.pi * steps / (length + 1)) ** 2
    mirrored = length - 1 - np.abs(beyond % (2 * length - 2) - (length - 1))

    def padding(edge: Floats) -> Floats:
        trend = (weights * steps) @ edge / (weights @ steps**2)
        return np.asarray(edge[mirrored] - trend * (mirrored + beyond))

    x = run - run[0]  # so that a constant stays exactly constant
    padded = np.concatenate([padding(x[:length]), x, padding(x[::-1][:length])[::-1]])
    return np.asarray(fir.valid(padded[:, None])[:, 0] + run[0] * keeps_trend)
