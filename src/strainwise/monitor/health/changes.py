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
class Moments:
    """Of some rows, for each feature. `count` is the number of equal rows that would say as much.

    `luck` is one over that number for loads: a few vehicles may all have been in the other lane.
    """

    weight: Values
    count: Values
    mean: Values
    squares: Values
    power: Values
    luck: Values

    def variance(self, more: Moments | None = None) -> Values:
        """That of a row of weight 1. A few rows do not show their scatter, so it is taken to be larger."""
        squares, count = (
            (self.squares + more.squares, self.count + more.count - 1) if more else (self.squares, self.count)
        )
        count = np.maximum(count, 1.5)
        return (
            squares / (count - 1) * (1 + 4 / count)
            + self.weight / np.maximum(self.count, 1) * (0.25 / count) ** 2
        )


@dataclass(frozen=True, eq=False)
class Series:
    """`values[row, feature]` with their `weights` from 0 to 1. A feature that is `rising` may fall freely.

    `unseen` is how much more doubt a short past deserves, if a lane that it has not seen looks like a fault.
    """

    values: Values
    weights: Values
    rising: NDArray[np.bool_] | bool
    sums: Values
    unseen: float = 0

    @classmethod
    def of(
        cls,
        values: Values,
        traffic: tuple[Values, Values, Values] | None = None,
        known: int | None = None,
        rising: NDArray[np.bool_] | bool = False,
    ) -> Series:
        """A value that is NaN says nothing. `traffic` has energies, and each row's seconds and loads.

        The first `known` rows set how much energy has full weight.
        """
        energy, seconds, loads = traffic or (np.ones_like(values), np.ones(1), np.full(1, np.inf))
        w = np.minimum(energy / np.maximum(np.quantile(energy[:known], 0.8, axis=0), 1e-300), 1)
        # A wild value must not drown the digits of the rows after it.
        w, y = np.where(np.isnan(values), 0, w), np.clip(np.nan_to_num(values), -100, 100)
        power, luck = energy / seconds[:, None], w * w / np.maximum(loads, 1)[:, None]
        terms = np.stack([w, w * w, w * y, w * y * y, w * power, luck], axis=1)
        return cls(y, w, rising, np.pad(terms, ((1, 0), (0, 0), (0, 0))).cumsum(axis=0))

    def moments(self, rows: slice) -> Moments:
        """The ends of `rows` may be arrays, for many stretches at once."""
        weight, squared, total, squares, power, luck = np.moveaxis(
            self.sums[rows.stop] - self.sums[rows.start], -2, 0
        )
        weight = np.maximum(weight, 1e-9)
        count = weight**2 / np.maximum(squared, 1e-12)
        return Moments(
            weight,
            count,
            total / weight,
            np.maximum(squares - total**2 / weight, 0),
            power / weight,
            luck / weight**2,
        )

    def compare(self, change: Change, least: Values) -> tuple[Values, Values]:
        """By how much a window differs from the earlier rows, and by how much it may."""
        old, new = self.moments(change.earlier), self.moments(change.window)
        shift = np.where(self.rising, np.maximum(new.mean - old.mean, 0), np.abs(new.mean - old.mean))
        # The later rows show the scatter too, unless their fault adds to it.
        variance = np.minimum(old.variance(), old.variance(new))
        chance = _DEVIATIONS * np.sqrt(variance * (1 / old.weight + 1 / new.weight + _LASTING))
        unlike = np.maximum(new.power, old.power) / np.maximum(np.minimum(new.power, old.power), 1e-300)
        limit = np.maximum(chance, least * np.maximum(np.sqrt(unlike / 4), 1))
        # A handful of vehicles can all take the other lane, which is more than their scatter suggests.
        luck = np.maximum(old.luck + new.luck, 0)
        limit = np.maximum(limit, np.sqrt(luck + self.unseen * np.maximum(old.luck, 0)) + 8 * luck**2)
        return shift, np.where((unlike < _UNLIKE) & (old.count > 2.9), limit, np.inf)

    def first_change(self, ends: Indices, least: Values, normal: int | None = None) -> Change | None:
        """The first window that ends before one of `ends`, and differs from the rows before it.

        Those are the `RECENT` rows, or else the first `normal` ones.
        """
        found, rank = None, (np.inf, 0.0)
        for length in _WINDOWS:
            end = ends[(ends > length) & (ends <= rank[0])]
            first = end - length
            a, b = (
                (np.maximum(first - RECENT, 0), first)
                if normal is None
                else (0 * first, np.minimum(first, normal))
            )
            excess = np.divide(*self.compare(Change(slice(a, b), slice(first, end)), least)).max(
                axis=1, initial=0
            )
            for row in np.flatnonzero(excess > 1)[:1]:
                if (end[row], -excess[row]) < rank:
                    rank = end[row], -excess[row]
                    found = Change(slice(a[row], b[row]), slice(first[row], end[row]))
        return found

    def extent(self, change: Change, features: Indices, least: Values, earliest: int = 0) -> slice:
        """All the rows round a change in which one of `features` is nearer to its new size than to none."""
        old, lead = self.moments(change.earlier), features[0]
        shift, limit = self.compare(change, least)
        shift = np.minimum(shift, 2 * limit)  # A fault may show less in other traffic.
        size = np.abs((self.values - old.mean)[:, features] / shift[features]).max(axis=1)
        votes = self.weights[:, lead] * (np.minimum(size, 1) - 0.5)
        patience = max(1.0, 2 * _DEVIATIONS * old.variance()[lead] / shift[lead] ** 2)
        return voted(votes, change.window.stop, patience, earliest)


def voted(votes: Values, end: int, patience: float, earliest: int = 0) -> slice:
    """The rows round row `end - 1` in which votes above 0 prevail, until `patience` more are against."""

    def reach(outward: Values) -> tuple[int, bool]:
        total = np.cumsum(np.append(0, outward))
        lost = np.flatnonzero(np.maximum.accumulate(total) - total > patience)
        return int(total[: lost[0] if len(lost) else None].argmax()), bool(len(lost))

    (before, _), (after, ended) = reach(votes[earliest : end - 1][::-1]), reach(votes[end:])
    return slice(end - 1 - before, end + after if ended else len(votes))
