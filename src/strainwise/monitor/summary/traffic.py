"""The ledger's parts in time order, and the vehicles that passed in them, each counted once."""

from __future__ import annotations

import json
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from strainwise.fatigue.assessment.attribution import UNATTRIBUTED
from strainwise.fatigue.assessment.joining import JITTER
from strainwise.fatigue.kernel import Indices
from strainwise.monitor.health import Health
from strainwise.monitor.ledger import Ledger, Parts

KN_PER_TONNE = 9.80665
_STORED = [("start", "f8"), ("end", "f8"), ("class", "i4"), ("confidence", "f4"), ("cut", "?")]
_PASSAGE = np.dtype(
    [*_STORED, ("lane", "i2"), ("speed", "f4"), ("weight", "f4"), ("axles", "u1"), ("doubtful", "?")]
)


@dataclass(frozen=True, eq=False)
class Traffic:
    """`classes` begins with `UNATTRIBUTED`. `class_of[part]` maps a part's class numbers plus 1 to it.

    `passages` are the ledger's rows, those of each part from `first_passage` on. Where two parts saw the same
    vehicle, `vehicle` points both rows to the one that stands for it. `lanes` begins with "" for no lane.
    Passages that were found with a faulty gauge have no class, and are no vehicles.
    """

    classes: tuple[str, ...]
    lanes: tuple[str, ...]
    class_of: list[Indices]
    parts: Parts
    files: list[str]
    passages: NDArray[np.void]
    first_passage: Indices
    vehicle: Indices

    @classmethod
    def read(cls, ledger: Ledger, parts: Parts, files: list[str], health: Health) -> Traffic:
        run, periods = ledger.database.execute, ledger.periods()
        own = {part: tuple(json.loads(names)) for part, names in run("SELECT part, classes FROM vehicles")}
        labels = [own.get(part, periods[number].classes) for part, number in parts[["id", "period"]].tolist()]
        used, unsound = set(parts["period"].tolist()), np.zeros(len(parts), bool)
        classes = (UNATTRIBUTED, *sorted({*chain(*labels, *(periods[number].classes for number in used))}))
        for number in used:
            unsound |= (parts["period"] == number) & health.faulty(periods[number].traffic, parts)
        class_of = [
            np.array([0, *map(classes.index, names)]) * (not bad)
            for names, bad in zip(labels, unsound, strict=True)
        ]
        columns = "start, end, class, confidence, cut, 0, NULL, NULL, 0, 0"
        query = f"SELECT {columns} FROM passages WHERE part = ? ORDER BY number"
        found, lanes = [], {"": 0}
        for part, numbers in zip(parts["id"].tolist(), class_of, strict=True):
            found.append(rows := np.array(run(query, (part,)).fetchall(), _PASSAGE))
            rows["class"] = numbers[rows["class"] + 1]
            if known := details(ledger, part):
                rows["lane"] = [lanes.setdefault(each[0] or "", len(lanes)) for each in known]
                rows["speed"], rows["weight"] = np.array([each[1:3] for each in known], float).T
                rows["axles"] = [len(each[3]) for each in known]
                rows["doubtful"] = [bool(each[5].get("doubt")) for each in known]
        first = np.cumsum([0, *map(len, found)])
        passages = np.frombuffer(b"".join(rows.tobytes() for rows in found), _PASSAGE)
        return cls(classes, tuple(lanes), class_of, parts, files, passages, first, _vehicles(passages, first))

    @property
    def hours(self) -> Indices:
        """The hour in which each part lies, counted from 1970."""
        return np.asarray(self.parts["hour"])

    @property
    def counted(self) -> Indices:
        """One row of `passages` for each vehicle."""
        return np.flatnonzero((self.vehicle == np.arange(len(self.vehicle))) & (self.passages["class"] > 0))

    def part_of(self, rows: Indices) -> Indices:
        return np.searchsorted(self.first_passage, rows, side="right") - 1


def details(ledger: Ledger, part: int) -> list[list[Any]]:
    """Each passage's lane, speed, weight, axle loads, spacings and remarks. Empty if none has any."""
    row = ledger.database.execute("SELECT details FROM vehicles WHERE part = ?", (part,)).fetchone()
    return list(json.loads(row[0])) if row and row[0] else []


def _vehicles(passages: NDArray[np.void], first: Indices) -> Indices:
    """In each lane, compare the last passage of each part with the first of the next."""
    vehicle = np.arange(len(passages))
    start, end, cut = passages["start"], passages["end"], passages["cut"]
    length, part = end - start, np.searchsorted(first, vehicle, side="right")
    for lane in np.unique(passages["lane"]):
        rows = np.flatnonzero(passages["lane"] == lane)
        seams = np.flatnonzero(np.diff(part[rows]))
        earlier, later = rows[seams], rows[seams + 1]
        shared = np.minimum(end[earlier], end[later]) - np.maximum(start[earlier], start[later])
        seen_twice = shared > np.minimum(length[earlier], length[later]) / 2
        halved = cut[earlier] & cut[later] & (shared > -JITTER)
        members: list[int] = []
        for one, other in np.column_stack([earlier, later])[seen_twice | halved].tolist():
            members = [*members, other] if members[-1:] == [one] else [one, other]
            # The fullest view of a vehicle names its class.
            vehicle[members] = min(members, key=lambda member: (cut[member], -round(length[member], 2)))
    return vehicle
