"""The ledger's parts in time order, and the vehicles that passed in them, each counted once."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from strainwise.fatigue.attribution import UNATTRIBUTED
from strainwise.fatigue.clocks import JITTER
from strainwise.fatigue.kernel import Indices
from strainwise.monitor.ledger import Ledger
from strainwise.monitor.plan import HOUR

_PART = np.dtype([("id", "i8"), ("start", "f8"), ("end", "f8"), ("classified", "f8"), ("period", "i8")])
_PASSAGE = np.dtype([("start", "f8"), ("end", "f8"), ("class", "i4"), ("confidence", "f4"), ("cut", "?")])


@dataclass(frozen=True, eq=False)
class Traffic:
    """`classes` begins with `UNATTRIBUTED`. `class_of[period]` maps a period's class numbers plus 1 to it.

    `passages` are the ledger's rows, those of each part from `first_passage` on. Where two parts saw the same
    vehicle, `vehicle` points both rows to the one that stands for it.
    """

    classes: tuple[str, ...]
    class_of: dict[int, Indices]
    parts: NDArray[np.void]
    files: list[str]
    passages: NDArray[np.void]
    first_passage: Indices
    vehicle: Indices

    @classmethod
    def read(cls, ledger: Ledger) -> Traffic:
        run, periods = ledger.database.execute, ledger.periods()
        rows = run(
            "SELECT parts.id, parts.start, end, classified, period, path FROM parts "
            "JOIN recordings ON recordings.id = recording ORDER BY parts.start, end"
        ).fetchall()
        parts = np.array([row[:-1] for row in rows], _PART)
        used = {number: periods[number].classes for number in set(parts["period"].tolist())}
        classes = (UNATTRIBUTED, *sorted({*chain(*used.values())}))
        class_of = {number: np.array([0, *map(classes.index, own)]) for number, own in used.items()}
        query = "SELECT start, end, class, confidence, cut FROM passages WHERE part = ? ORDER BY number"
        found = []
        for part, *_, period, _ in rows:
            found.append(np.array(run(query, (part,)).fetchall(), _PASSAGE))
            found[-1]["class"] = class_of[period][found[-1]["class"] + 1]
        first = np.cumsum([0, *map(len, found)])
        passages = np.frombuffer(b"".join(own.tobytes() for own in found), _PASSAGE)
        return cls(
            classes, class_of, parts, [row[-1] for row in rows], passages, first, _vehicles(passages, first)
        )

    @property
    def hours(self) -> Indices:
        """The hour in which each part lies, counted from 1970."""
        return np.asarray((self.parts["start"] + self.parts["end"]) / 2 // HOUR, np.int64)

    @property
    def counted(self) -> Indices:
        """One row of `passages` for each vehicle."""
        return np.flatnonzero(self.vehicle == np.arange(len(self.vehicle)))

    def part_of(self, rows: Indices) -> Indices:
        return np.searchsorted(self.first_passage, rows, side="right") - 1


def _vehicles(passages: NDArray[np.void], first: Indices) -> Indices:
    """Compare the last passage of each part with the first of the next."""
    vehicle = np.arange(len(passages))
    start, end, cut = passages["start"], passages["end"], passages["cut"]
    length = end - start
    later = np.unique(first[(first > 0) & (first < len(passages))])
    earlier = later - 1
    shared = np.minimum(end[earlier], end[later]) - np.maximum(start[earlier], start[later])
    seen_twice = shared > np.minimum(length[earlier], length[later]) / 2
    halved = cut[earlier] & cut[later] & (shared > -JITTER)
    members: list[int] = []
    for row in later[seen_twice | halved].tolist():
        members = [*members, row] if members[-1:] == [row - 1] else [row - 1, row]
        # The fullest view of a vehicle names its class.
        vehicle[members] = min(members, key=lambda member: (cut[member], -round(length[member], 2)))
    return vehicle
