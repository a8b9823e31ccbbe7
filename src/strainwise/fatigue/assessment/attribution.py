"""The rules that give a cycle to a passage, and share it among vehicles that are on the span together."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from strainwise.fatigue.kernel import Indices, Values

UNATTRIBUTED = "unattributed"
VEHICLE = "vehicle"  # the class of a passage without a label
NO_PASSAGE = -1
REST_SECONDS = 30.0
RULE = (
    "A cycle whose two turning points lie in one passage belongs to it. Any other cycle goes with the "
    f"turning point that lies further from the resting level, the median of the {REST_SECONDS:g} s on either "
    "side. It is unattributed if that point lies in no passage, or if the resting level itself moved by "
    "more than half the cycle's range."
)
SHARING = (
    "Vehicles that pass at the same time in different lanes share their damage. Each gets a part in "
    "proportion to the mean damage that its class does alone in its lane, adjusted for its weight if known."
)

POINT = np.dtype([("value", "<f8"), ("rest", "<f8"), ("time", "<f8"), ("passage", "<i8"), ("flags", "u1")])
"""All that is needed of a turning point to book its cycle when the signal has gone."""
Points = NDArray[np.void]

# Where the resting level is sampled. Uneven steps cannot fall into step with regular traffic.
_TAPS = np.sort(np.arange(1, 102) * (5**0.5 - 1) / 2 % 1)
_TOUCHING = 0.05  # seconds by which two passages may overlap and still be apart


def owners(a: Points, b: Points) -> tuple[Indices, Values]:
    """Apply `RULE` to the cycles between the points `a` and `b`: each one's passage and time."""
    first_leads = np.abs(a["value"] - a["rest"]) >= np.abs(b["value"] - b["rest"])
    moved = np.abs(a["rest"] - b["rest"]) > np.abs(a["value"] - b["value"]) / 2
    passage = np.where(first_leads, a["passage"], b["passage"])
    slow = moved & (a["passage"] != b["passage"])
    return np.where(slow, NO_PASSAGE, passage), np.where(first_leads, a["time"], b["time"])


def resting_levels(values: Values, rate: float, at: Indices) -> Values:
    levels, reach = np.empty(len(at)), round(REST_SECONDS * rate)
    for first in range(0, len(at), 4096):  # A ring-down leaves a long residue.
        own = at[first : first + 4096]
        low, high = np.maximum(own - reach, 0), np.minimum(own + reach + 1, len(values))
        taps = low[:, None] + ((high - low)[:, None] * _TAPS).astype(np.int64)
        # The point itself is a tap, so that there is always one that is not missing. NaN sorts last.
        near = np.sort(values[np.column_stack([taps, own])], axis=1)
        present, rows = (~np.isnan(near)).sum(axis=1), np.arange(len(own))
        levels[first : first + 4096] = (near[rows, (present - 1) // 2] + near[rows, present // 2]) / 2
    return levels


def passage_of_samples(spans: ArrayLike, time: float, rate: float, length: int) -> Indices:
    """For each sample from `time` on, the last (start, end) span that holds it, or `NO_PASSAGE`."""
    edges = (np.reshape(spans, (-1, 2)) - time) * rate
    first = np.clip(np.ceil(edges[:, 0] - 0.01), 0, length).astype(np.int64)
    end = np.clip(np.floor(edges[:, 1] + 0.01) + 1, 0, length).astype(np.int64)
    inside = np.flatnonzero(first < end)
    if not len(inside):
        return np.broadcast_to(np.int64(NO_PASSAGE), length)
    rows = np.full(length, NO_PASSAGE)
    for row in inside:
        rows[first[row] : end[row]] = row
    return rows


@dataclass(frozen=True, eq=False)
class Company:
    """Each passage's `group`, whether that is `together` on two lanes, and its likely damage `alone`."""

    group: Indices
    together: NDArray[np.bool_]
    alone: Values

    @classmethod
    def of(
        cls, damage: Values, spans: Values, classes: Indices, lanes: Indices, weights: Values, slope: float
    ) -> Company:
        """Classes and lanes are numbers from 0, and a weight that is not known is NaN."""
        order = np.argsort(spans[:, 0], kind="stable")
        apart = spans[order, 0] > np.append(-np.inf, np.maximum.accumulate(spans[order, 1]) - _TOUCHING)[:-1]
        group = np.empty(len(order), np.int64)
        group[order] = np.cumsum(apart) - 1
        together = np.bincount(group, lanes != lanes[order][apart][group])[group] > 0
        if not together.any():
            return cls(group, together, damage)
        size = weights**slope
        size = np.nan_to_num(size / _mean(size, classes, ~np.isnan(size)), nan=1.0)
        usual = _mean(damage, classes, np.ones(len(damage), bool))
        for keys in (classes, classes * (lanes.max() + 1) + lanes):  # The closer match wins.
            alone = _mean(damage, keys, ~together) / np.maximum(_mean(size, keys, ~together), 1e-300)
            usual = np.where(np.isnan(alone), usual, alone)
        return cls(group, together, usual * size)

    def shared_out(self, damage: Values) -> Values:
        """Apply `SHARING` to the passages' damage."""
        part = np.where(self._sum(self.alone) > 0, self.alone, 1)
        return np.where(self.together, self._sum(damage) * part / self._sum(part), damage)

    def spared(self, damage: Values, away: NDArray[np.bool_]) -> Values:
        """The damage that goes if some passages stay `away`. Their company then does what it does alone."""
        gone = np.maximum(self._sum(damage) - self._sum(self.alone * ~away), 0) / np.maximum(
            self._sum(away), 1
        )
        return np.where(self.together, gone, damage) * away

    def beside(self, away: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The passages that stay, but shared the span with one that is `away`."""
        return self.together & (self._sum(away) > 0) & ~away

    def _sum(self, values: Values | NDArray[np.bool_]) -> Values:
        return np.bincount(self.group, values)[self.group].astype(np.float64)


def _mean(values: Values, keys: Indices, known: NDArray[np.bool_]) -> Values:
    """For each row, the mean of the known values that have its key. NaN if there are none."""
    with np.errstate(invalid="ignore"):
        return np.asarray((np.bincount(keys, np.where(known, values, 0)) / np.bincount(keys, known))[keys])
