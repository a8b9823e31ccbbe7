"""Remaining life from the damage and the seconds of data in each hour."""

from __future__ import annotations

import calendar
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from strainwise.dsp.dead import runs
from strainwise.fatigue.kernel import Indices, Values

YEAR = 365.25 * 86400
CONFIDENCE = 0.9
_ENOUGH = 60.0  # seconds that always cover a weekday or an hour of the day
_FULL_WEIGHT = 600.0  # seconds with which an hour of the week counts in full


@dataclass(frozen=True)
class Life:
    """`years` from the last sample until the damage sum reaches 1, or else `why_none` there is no figure.

    `consumed` is the prior and booked damage, and `unmonitored`, the estimate for the gaps in the record.
    """

    years: float | None = None
    interval: tuple[float, float] | None = None
    damage_per_year: float | None = None
    unmonitored: float | None = None
    consumed: float | None = None
    why_none: str | None = None

    def __str__(self) -> str:
        if self.years is None or self.interval is None:
            return f"no figure. {self.why_none}"
        return "{} years ({} to {})".format(*map(spell_years, (self.years, *self.interval)))


def spell_years(years: float) -> str:
    return f"{float(f'{years:.3g}'):,g}"


def remaining_life(
    hours: Indices,
    seconds: Values,
    damage: Values,
    *,
    missing: float,
    prior: float = 0.0,
    growth: float = 0.0,
    factors: tuple[float, float] = (1.0, 1.0),
) -> Life:
    """Each row is data within one hour, counted from 1970. `missing` is the seconds that the record lacks.

    `factors` bound the true damage over the given damage, where a sensor predicted it.
    """
    from scipy.special import stdtrit

    days, day = np.unique(hours // 24, return_inverse=True)
    weekday = (days + calendar.THURSDAY) % 7
    sums = [np.bincount(24 * day + hours % 24, values, 24 * len(days)) for values in (seconds, damage)]
    daily = np.reshape(sums, (2, -1, 24))
    week = np.stack([daily[:, weekday == number].sum(axis=1) for number in range(7)], axis=1)
    if lacking := _uncovered(week[0]):
        return Life(why_none=f"The data do not yet cover {lacking}, and traffic varies through the week.")
    booked = float(damage.sum())
    if booked == 0:
        return Life(
            why_none="No cycle has passed the curve's cut-off. That is no proof of infinite life: a rare "
            "heavy load may not have come yet."
        )

    # The jackknife: how far the rate moves when each day in turn is left out.
    rate, without = _mean_rate(*week), []
    for index in np.flatnonzero(daily[0].sum(axis=1)):
        rest = week.copy()
        rest[:, weekday[index]] -= daily[:, index]
        without.append(_mean_rate(*rest))
    error = math.sqrt((len(without) - 1) * np.var(without))
    spread = math.exp(stdtrit(len(without) - 1, (1 + CONFIDENCE) / 2) * error / rate)

    def years(rate: float, factor: float) -> float:
        left = max(1 - prior - factor * (booked + rate * missing), 0)
        steady = left / (factor * rate * YEAR) if factor else math.inf
        return math.log1p(steady * math.log1p(growth)) / math.log1p(growth) if growth else steady

    interval = years(rate * spread, max(factors[1], 1)), years(rate / spread, min(factors[0], 1))
    return Life(years(rate, 1), interval, rate * YEAR, rate * missing, prior + booked + rate * missing)


def _uncovered(seconds: Values) -> str:
    def short(totals: Values) -> NDArray[np.bool_]:
        # A few samples that spill into the next hour do not cover it.
        usual = np.median(totals[totals > 0]) if totals.any() else 1.0
        return totals < min(_ENOUGH, usual / 4)

    names = [calendar.day_name[int(number)] for number in np.flatnonzero(short(seconds.sum(axis=1)))]
    names += [f"{first:02}:00 to {end:02}:00" for first, end in runs(short(seconds.sum(axis=0)))]
    return ", ".join(names)


def _mean_rate(seconds: Values, damage: Values) -> float:
    """Damage per second, with every weekday and every hour of the day given equal weight."""
    seen = seconds > 1e-6
    weight = np.minimum(seconds / _FULL_WEIGHT, 1) * seen
    for axis in (1, 0) * 20:
        weight /= np.maximum(weight.sum(axis=axis, keepdims=True), 1e-300)
    return float(weight[seen] @ (damage[seen] / seconds[seen]) / weight.sum())
