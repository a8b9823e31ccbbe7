"""Remaining life from the damage and the seconds of data in each hour."""

from __future__ import annotations

import calendar
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from strainwise.dsp.spans import runs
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


def weekday(hours: Indices) -> Indices:
    """Monday is 0. The hours count from 1970."""
    return np.asarray((hours // 24 + calendar.THURSDAY) % 7)


def spell_years(years: float) -> str:
    return f"{float(f'{years:.3g}'):,g}"


def remaining_life(
    hours: Indices,
    seconds: Values,
    damage: Values,
    *,
    missing: float,
    future: Values | None = None,
    once: float = 0.0,
    prior: float = 0.0,
    growth: float = 0.0,
    factors: tuple[float, float] = (1.0, 1.0),
) -> Life:
    """Each row is data within one hour, counted from 1970. `missing` is the seconds that the record lacks.

    The rate comes from `future`, if the rows would do other damage from now on. The damage `once` is spent
    too, but is not expected again. `factors` bound the true damage over the given damage, where a sensor
    predicted it.
    """
    from scipy.special import stdtrit

    days, day = np.unique(hours // 24, return_inverse=True)
    weekdays, future = weekday(24 * days), damage if future is None else future
    sums = [
        np.bincount(24 * day + hours % 24, values, 24 * len(days)) for values in (seconds, future, damage)
    ]
    daily = np.reshape(sums, (3, -1, 24))
    week = np.stack([daily[:, weekdays == number].sum(axis=1) for number in range(7)], axis=1)
    if lacking := _uncovered(week[0]):
        return Life(why_none=f"The data do not yet cover {lacking}, and traffic varies through the week.")
    rate, unmonitored = _mean_rate(week[0], week[1]), _mean_rate(week[0], week[2]) * missing
    if rate <= 0:
        return Life(
            why_none="No recurring cycle has passed the curve's cut-off. That is no proof of infinite life: "
            "a rare heavy load may not have come yet."
        )

    # The jackknife: how far the rate moves when each day in turn is left out.
    without = []
    for index in np.flatnonzero(daily[0].sum(axis=1)):
        rest = week.copy()
        rest[:, weekdays[index]] -= daily[:, index]
        without.append(_mean_rate(rest[0], rest[1]))
    error = math.sqrt((len(without) - 1) * np.var(without))
    spread = math.exp(min(stdtrit(len(without) - 1, (1 + CONFIDENCE) / 2) * error / rate, 50))
    booked = float(damage.sum()) + once

    def years(spread: float, factor: float, again: float = 0.0) -> float:
        left = max(1 - prior - factor * (booked + unmonitored * spread), 0)
        steady = left / (factor * (rate * spread + again) * YEAR) if factor else math.inf
        return math.log1p(steady * math.log1p(growth)) / math.log1p(growth) if growth else steady

    again = once / (seconds.sum() + missing)
    interval = years(spread, max(factors[1], 1), again), years(1 / spread, min(factors[0], 1))
    return Life(years(1, 1), interval, rate * YEAR, unmonitored, prior + booked + unmonitored)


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
