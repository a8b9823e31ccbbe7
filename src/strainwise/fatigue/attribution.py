"""The one rule that gives a cycle to a passage, for whole signals and for their pieces alike."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import ArrayLike, NDArray

from strainwise.dsp import dead
from strainwise.events import Event
from strainwise.fatigue.cycles import pairs, residue_pairs
from strainwise.fatigue.kernel import Indices, Values

UNATTRIBUTED = "unattributed"
NO_PASSAGE = -1

# A sample's flags. The first two are never counted, and `OUTSIDE` is beyond a sensor's training range.
MISSING, DEAD, OUTSIDE = 1, 2, 4
SUSPECT = {"clipped": 8, "spike": 16, "marker": 32}

REST_SECONDS = 30.0
RULE = (
    "A cycle whose two turning points lie in one passage belongs to it. Any other cycle goes with the "
    f"turning point that lies further from the resting level, the median of the {REST_SECONDS:g} s on either "
    "side. It is unattributed if that point lies in no passage, or if the resting level itself moved by "
    "more than half the cycle's range."
)

POINT = np.dtype([("value", "<f8"), ("rest", "<f8"), ("time", "<f8"), ("passage", "<i8"), ("flags", "u1")])
"""All that is needed of a turning point to book its cycle when the signal has gone."""
Points = NDArray[np.void]
Flags = NDArray[np.uint8]
Marks = dict[int, Values]
"""The (start, end) spans that have each flag."""

# Where the resting level is sampled. Uneven steps cannot fall into step with regular traffic.
_TAPS = np.sort(np.arange(1, 102) * (5**0.5 - 1) / 2 % 1)


@dataclass(frozen=True, eq=False)
class Booked:
    """Cycles, each with its passage, its time and the flags of both its turning points."""

    range: Values
    mean: Values
    count: Values
    time: Values
    passage: Indices
    flags: Flags

    @classmethod
    def join(cls, parts: Sequence[Booked]) -> Booked:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


@dataclass(frozen=True, eq=False)
class Trace:
    """Samples on an unbroken clock from `time`, with each one's passage and flags."""

    values: Values
    rate: float
    time: float
    passage: Indices
    flags: Flags

    def cut(self, first: int, end: int) -> Trace:
        span = slice(first, end)
        return Trace(
            self.values[span], self.rate, self.time + first / self.rate, self.passage[span], self.flags[span]
        )

    def count(self, first: int, end: int, skip: int = MISSING | DEAD) -> tuple[Booked, Points]:
        """The closed cycles and the residue of a span, less the samples that have a flag in `skip`.

        The samples round the span only serve the resting level.
        """
        skipped = self.flags[first:end] & skip
        if skipped.any():
            present = first + np.flatnonzero(skipped == 0)
            a, b, left = (present[at] for at in pairs(self.values[present]))
        else:
            a, b, left = (first + at for at in pairs(self.values[first:end]))
        passage = self.passage[a]
        shared = np.flatnonzero(passage != self.passage[b])
        passage[shared] = book(self._points(a[shared]), self._points(b[shared])).passage
        one, other = self.values[a], self.values[b]
        time, flags = self.time + a / self.rate, self.flags[a] | self.flags[b]
        closed = Booked(np.abs(one - other), (one + other) / 2, np.ones(len(a)), time, passage, flags)
        return closed, self._points(left)

    def _points(self, at: Indices) -> Points:
        points = np.empty(len(at), POINT)
        points["value"], points["time"] = self.values[at], self.time + at / self.rate
        points["passage"], points["flags"] = self.passage[at], self.flags[at]
        for first in range(0, len(at), 4096):  # a ring-down leaves a long residue
            points["rest"][first : first + 4096] = self._rest(at[first : first + 4096])
        return points

    def _rest(self, at: Indices) -> Values:
        reach = round(REST_SECONDS * self.rate)
        low, high = np.maximum(at - reach, 0), np.minimum(at + reach + 1, len(self.values))
        taps = low[:, None] + ((high - low)[:, None] * _TAPS).astype(np.int64)
        # The point itself is a tap, so that there is always one that is not missing. NaN sorts last.
        levels = np.sort(self.values[np.column_stack([taps, at])], axis=1)
        present, rows = (~np.isnan(levels)).sum(axis=1), np.arange(len(at))
        return np.asarray((levels[rows, (present - 1) // 2] + levels[rows, present // 2]) / 2)


def book(a: Points, b: Points, count: float = 1.0) -> Booked:
    """Apply `RULE` to the cycles between the points `a` and `b`."""
    size = np.abs(a["value"] - b["value"])
    first_leads = np.abs(a["value"] - a["rest"]) >= np.abs(b["value"] - b["rest"])
    slow = (a["passage"] != b["passage"]) & (np.abs(a["rest"] - b["rest"]) > size / 2)
    passage = np.where(slow, NO_PASSAGE, np.where(first_leads, a["passage"], b["passage"]))
    time, mean = np.where(first_leads, a["time"], b["time"]), (a["value"] + b["value"]) / 2
    return Booked(size, mean, np.full(len(a), count), time, passage, a["flags"] | b["flags"])


def merge(residues: Iterable[Points]) -> tuple[Booked, Points]:
    """The cycles that close between residues in time order, and what is still open."""
    points = np.concatenate([np.empty(0, POINT), *residues])
    a, b, left = pairs(points["value"])
    return book(points[a], points[b]), points[left]


def finish(residues: Iterable[Points], rule: str = "half") -> Booked:
    """Merge residues, and count what stays open too."""
    closed, left = merge(residues)
    a, b, count = residue_pairs(left["value"], rule)
    return Booked.join([closed, book(left[a], left[b], count)])


def unusable(values: Values, rate: float) -> Flags:
    """Flags for the missing and dead samples."""
    flags = np.isnan(values).view(np.uint8) * np.uint8(MISSING)
    for first, end in dead.dead_spans(values, rate):
        flags[first:end] |= DEAD
    return flags


def suspect(spans: Iterable[Event], rate: float) -> Marks:
    """A quality survey's spans, which end one step past their last sample, by flag."""
    found = defaultdict(list)
    for span in spans:
        if span.label in SUSPECT:
            found[SUSPECT[span.label]].append((span.start, span.end - 0.5 / rate))
    return {flag: np.array(rows) for flag, rows in found.items()}


def marked(marks: Marks, time: float, rate: float, length: int) -> Flags:
    flags = np.zeros(length, np.uint8)
    for flag, spans in marks.items():
        flags[span_of_samples(spans, time, rate, length) != NO_PASSAGE] |= flag
    return flags


def context_seconds(rate: float) -> float:
    """How far on either side of a sample the signal bears on how its cycle is booked."""
    return max(REST_SECONDS, dead.context(rate) / rate) + 2 / rate


def span_of_samples(spans: ArrayLike, time: float, rate: float, length: int) -> Indices:
    """For each sample from `time` on, the last (start, end) span that holds it, or `NO_PASSAGE`."""
    edges = (np.reshape(spans, (-1, 2)) - time) * rate
    first = np.clip(np.ceil(edges[:, 0] - 0.01), 0, length).astype(np.int64)
    end = np.clip(np.floor(edges[:, 1] + 0.01) + 1, 0, length).astype(np.int64)
    rows = np.full(length, NO_PASSAGE)
    for row in np.flatnonzero(first < end):
        rows[first[row] : end[row]] = row
    return rows
