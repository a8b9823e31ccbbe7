"""A duty cycle: events that are played in order, each so many times, and the count of that sequence.

An event's own cycles close in every repeat. Each further repeat also closes the cycles of its residue as a
repeated block, and leaves the same residue open. So one copy of each row's residue stands for all its
repeats, and the count is exact whatever their number.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from strainwise import io
from strainwise.errors import StrainwiseError
from strainwise.fatigue.assessment.attribution import POINT, Points
from strainwise.fatigue.assessment.counting import Booked, close
from strainwise.fatigue.cycles import pairs
from strainwise.io.schedules import MOST_REPEATS
from strainwise.plumbing.files import PathLike, as_path
from strainwise.recording import Recording
from strainwise.results import Result, Table

BETWEEN = "between events"
_BATCH = 1 << 17  # turning points of the sequence that are held at a time


@dataclass(frozen=True, init=False, repr=False)
class Schedule(Result):
    """A duty cycle for `assess`.

    Args:
        rows: the path of a `file,repeats` table, or (recording or file, repeats) pairs in playing order.

    `events` has each file once, `repeats` its total, and `order` the event of each run of repeats.

    Example:
        >>> assess(Schedule([("kerb.rsp", 40), ("road.rsp", 1e6)]), curve="m=5,range=10,cycles=1e6")
    """

    events: tuple[io.Source, ...]
    repeats: tuple[int, ...]
    order: tuple[int, ...]

    def __init__(self, rows: PathLike | Iterable[tuple[io.Source, float]]) -> None:
        table = not isinstance(rows, Iterable) or isinstance(rows, str)
        numbers: dict[object, int] = {}
        events, totals, order = list[Any](), [], []
        for row in io.read_schedule(rows) if table else rows:  # type: ignore[arg-type, union-attr]
            source, repeats = row if isinstance(row, tuple | list) and len(row) == 2 else (None, None)
            if not (isinstance(repeats, Real) and 0 <= float(repeats) <= MOST_REPEATS and not repeats % 1):
                raise StrainwiseError(
                    "Give each row of a schedule as (file, repeats), with a whole number from 0 to "
                    f"{MOST_REPEATS:.0e}, not as {row!r:.80}."
                )
            if repeats:
                path = None if isinstance(source, Recording) else as_path(source, "a Recording or a path")
                if (number := numbers.setdefault(path.resolve() if path else source, len(events))) == len(
                    events
                ):
                    events.append(source)
                    totals.append(0)
                totals[number] += int(float(repeats))
                order.append(number)
        if not events:
            raise StrainwiseError(f"{rows if table else 'The schedule'} has no row with 1 or more repeats.")
        for name, value in (
            ("events", events),
            ("repeats", totals),
            ("order", [n for n, _ in groupby(order)]),
        ):
            object.__setattr__(self, name, tuple(value))

    @property
    def names(self) -> list[str]:
        """The events' names. Files of one name keep their folders."""
        names = [each.name if isinstance(each, Recording) else Path(each).name for each in self.events]
        if len(set(names)) == len(names):
            return names
        return [
            f"{each.name} #{number}" if isinstance(each, Recording) else str(Path(each))
            for number, each in enumerate(self.events, 1)
        ]

    def headline(self) -> str:
        return f"Schedule of {len(self.events)} events"

    def as_table(self) -> Table:
        return Table(("event", "repeats"), [*zip(self.names, self.repeats, strict=True)])


@dataclass(frozen=True)
class Played:
    """An event's open points in all its repeats: the cycles that need no neighbour, and the residue."""

    cycles: Booked
    residue: Points

    @classmethod
    def of(cls, points: Points, cuts: ArrayLike, repeats: int, rows: int, rule: str) -> Played:
        """What follows one of `cuts` has another zero than the next event, so it is counted alone."""
        head, *later = np.split(points, np.asarray(cuts, np.int64))
        closed, residue = _reduced(head)
        parts = [times(cycles, repeats) for cycles in (closed, *(close(each, (), rule) for each in later))]
        if repeats > rows:
            parts.append(times(close(residue, (), "repeat"), repeats - rows))
        return cls(Booked.join(parts), residue)


def joined(events: Sequence[Played], order: Sequence[int], rule: str) -> Iterator[Booked]:
    """The cycles of the residues, one after the other in `order`."""
    waiting, size = [np.empty(0, POINT)], 0
    for number in order:
        waiting.append(events[number].residue)
        size += len(waiting[-1])
        if size > max(_BATCH, len(waiting[0])):
            closed, residue = _reduced(np.concatenate(waiting))
            waiting, size = [residue], 0
            yield closed
    yield close(np.concatenate(waiting), (), rule)


def times(cycles: Booked, repeats: int) -> Booked:
    if repeats == 1:
        return cycles
    return replace(cycles, count=cycles.count * float(repeats), rises=cycles.rises * float(repeats))


def _reduced(points: Points) -> tuple[Booked, Points]:
    a, b, left = pairs(points["value"])
    return Booked.between(points[a], points[b]), points[left]
