"""The one test behind the alarms: do the latest rows of a series differ from the earlier ones?

A change must be far beyond the series' own scatter, and large enough to matter. Rows count by their traffic,
and a stretch whose traffic is unlike the earlier rows', such as a holiday, needs a larger change.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from strainwise.fatigue.kernel import Indices, Values

RECENT = 336  # rows that a window is compared with: two weeks of hours
_WINDOWS = (1, 2, 3, 4, 6, 9, 14, 20, 30, 48, 72, 120, 200, RECENT)
_DEVIATIONS = 6.0
_UNLIKE = 25  # times more or less traffic, at which two stretches say nothing about each other
_LASTING = 0.15  # the share of a row's variance that no averaging removes


@dataclass(frozen=True)
class Change:
    """The rows `window` differ from the rows `earlier`."""

    earlier: slice
    window: slice


@dataclass(frozen=True, eq=False)
class Series:
    """`values[row, feature]` with their `weights` from 0 to 1. A feature that is `rising` may fall freely."""

    values: Values
    weights: Values
    rising: NDArray[np.bool_] | bool
    sums: Values

    @classmethod
    def of(
        cls,
        values: Values,
        energy: Values | None = None,
        seconds: Values | None = None,
        known: int | None = None,
        rising: NDArray[np.bool_] | bool = False,
    ) -> Series:
        """A value that is NaN says nothing. Without `energy`, all rows weigh the same.

        The first `known` rows set how much energy has full weight.
        """
        energy = np.ones_like(values) if energy is None else energy
        weights = np.minimum(energy / np.maximum(np.quantile(energy[:known], 0.8, axis=0), 1e-300), 1)
        weights, values = np.where(np.isnan(values), 0, weights), np.nan_to_num(values)
        power = energy if seconds is None else energy / seconds[:, None]
        # A wild value must not drown the digits of the rows after it.
        y = np.clip(values, -100, 100)
        terms = np.stack([weights, weights * y, weights * y * y, weights * power], axis=1)
        return cls(y, weights, rising, np.cumsum([np.zeros_like(terms[0]), *terms], axis=0))

    def moments(self, first: Indices | int, end: Indices | int) -> tuple[Values, Values, Values, Values]:
        """The weight, mean, sum of squared deviations and power of the rows from `first` to `end`."""
        weight, total, squares, power = np.moveaxis(self.sums[end] - self.sums[first], -2, 0)
        weight = np.maximum(weight, 1e-9)
        return weight, total / weight, np.maximum(squares - total**2 / weight, 0), power / weight

    def shift(self, a: Indices | int, b: Indices | int, first: Indices | int, end: Indices | int) -> Values:
        """By how much the rows `first` to `end` differ from the rows `a` to `b`."""
        shift = self.moments(first, end)[1] - self.moments(a, b)[1]
        return np.where(self.rising, np.maximum(shift, 0), np.abs(shift))

    def limit(
        self, a: Indices | int, b: Indices | int, first: Indices | int, end: Indices | int, least: Values
    ) -> Values:
        """The `shift` from which they differ too much."""
        (known, _, before, usual), (seen, _, after, power) = self.moments(a, b), self.moments(first, end)
        # The later rows show the scatter too, unless their fault adds to it.
        variance = np.minimum(_variance(before, known), _variance(before + after, known + seen - 1))
        unlike = np.maximum(power, usual) / np.maximum(np.minimum(power, usual), 1e-300)
        chance = _DEVIATIONS * np.sqrt(variance * (1 / known + 1 / seen + _LASTING))
        return np.where(
            unlike < _UNLIKE, np.maximum(chance, least * np.maximum(np.sqrt(unlike / 4), 1)), np.inf
        )

    def first_change(
        self, ends: Indices, least: Values, normal: int | None = None, shortest: int = 1
    ) -> Change | None:
        """The first window that ends before one of `ends`, and differs from the rows before it.

        Those are the `RECENT` rows, or else the first `normal` ones.
        """
        found, rank = None, (np.inf, 0.0)
        for length in (n for n in _WINDOWS if n >= shortest):
            end = ends[(ends >= length + 2) & (ends <= rank[0])]
            first = end - length
            a, b = (
                (np.maximum(first - RECENT, 0), first)
                if normal is None
                else (0 * first, np.minimum(first, normal))
            )
            excess = (self.shift(a, b, first, end) / self.limit(a, b, first, end, least)).max(
                axis=1, initial=0
            )
            for row in np.flatnonzero(excess > 1)[:1]:
                if (end[row], -excess[row]) < rank:
                    rank = end[row], -excess[row]
                    found = Change(slice(a[row], b[row]), slice(first[row], end[row]))
        return found

    def extent(self, change: Change, features: Indices, earliest: int = 0) -> slice:
        """All the rows round a change in which one of `features` is nearer to its new size than to none."""
        known, old, squares, _ = (
            each[features] for each in self.moments(change.earlier.start, change.earlier.stop)
        )
        shift = self.moments(change.window.start, change.window.stop)[1][features] - old
        size = np.minimum(np.abs(self.values[:, features] - old) / np.abs(shift), 1).max(axis=1)
        votes = self.weights[:, features[0]] * (size - 0.5)
        return voted(
            votes,
            change.window.stop,
            max(1.0, 2 * _DEVIATIONS * _variance(squares, known)[0] / shift[0] ** 2),
            earliest,
        )


def _variance(squares: Values, weight: Values) -> Values:
    """A few rows do not show how much a series scatters, so they are taken to scatter more."""
    weight = np.maximum(weight, 1e-9)
    return squares / np.maximum(weight - 1, 0.5) * (1 + 4 / weight) + (0.25 / weight) ** 2


def voted(votes: Values, end: int, patience: float, earliest: int = 0) -> slice:
    """The rows round row `end - 1` in which votes above 0 prevail, until `patience` more are against."""

    def reach(outward: Values) -> tuple[int, bool]:
        total = np.cumsum(np.append(0, outward))
        lost = np.flatnonzero(np.maximum.accumulate(total) - total > patience)
        return int(total[: lost[0] if len(lost) else None].argmax()), bool(len(lost))

    (before, _), (after, ended) = reach(votes[earliest : end - 1][::-1]), reach(votes[end:])
    return slice(end - 1 - before, end + after if ended else len(votes))
