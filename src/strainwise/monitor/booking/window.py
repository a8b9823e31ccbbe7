"""A part's samples together with its neighbours' edges, as if the logger had never cut them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate
from pathlib import Path

import numpy as np

from strainwise import io, units
from strainwise.errors import StrainwiseError
from strainwise.fatigue.assessment.joining import agree
from strainwise.monitor.booking.plan import Part, Slice, Source
from strainwise.monitor.booking.scan import Scan, stamp
from strainwise.monitor.site import Site
from strainwise.recording import Channel, Floats, Recording, same_rate

_SMALL = 2_000_000  # samples in a file that is worth keeping for the next jobs
_WATCHED = 12  # channels, up to which witnesses are added
Run = tuple[float, Floats]


class ChangedError(Exception):
    """A file is no longer what was scanned, so the plan must be made again."""


def _read(
    path: Path, expected: str, used: tuple[str, ...], more: tuple[str, ...], rate: float | None
) -> Recording:
    try:
        return io.read(path, used + more, rate=rate)
    except StrainwiseError:  # A channel that only serves as a witness must not cost a file its damage.
        return io.read(path, used, rate=rate)
    finally:
        if stamp(path) != expected:
            raise ChangedError(path)


_read_small = lru_cache(maxsize=6)(_read)


@dataclass(frozen=True)
class Shelf:
    """The recordings of one job, each read once."""

    site: Site
    held: dict[int, Recording] = field(default_factory=dict)

    def __getitem__(self, source: Source) -> Recording:
        if source.id not in self.held:
            scan = source.scan
            read = _read_small if scan.samples <= _SMALL else _read
            self.held[source.id] = read(
                source.path, source.stamp, tuple(scan.units), self._witnesses(scan), self.site.rate
            )
        return self.held[source.id]

    def _witnesses(self, scan: Scan) -> tuple[str, ...]:
        """Further channels to check the gauges against: by default a few, those in the same unit first."""
        if self.site.witnesses is not None:
            return tuple(name for name in self.site.witnesses if name in scan.others)
        ranked = sorted(scan.others, key=lambda name: scan.others[name] not in scan.units.values())
        return tuple(ranked[: max(_WATCHED - len(scan.units), 0)])

    def like(self, own: Channel, piece: Slice) -> list[Run] | None:
        """A slice of another recording's channel in the unit of `own`, if the two can be joined at all."""
        if not piece.source.stamp or own.name not in piece.source.scan.units:
            return None
        other = self[piece.source].channel(own.name)
        factor = units.factor(other.unit, own.unit)
        if factor is None or not same_rate(other.rate, own.rate):
            return None
        return [(time, v if factor == 1 else v * factor) for time, v in runs(other, piece)]


def within(piece: Slice, time: float, rate: float, length: int) -> tuple[int, int]:
    """Which samples belong to a slice, of those that begin `time` seconds after its start."""
    early = time + 0.5 / piece.source.scan.fastest
    first, end = (math.ceil((edge - early) * rate) for edge in (0, piece.end - piece.start))
    return min(max(first, 0), length), min(max(end, 0), length)


def runs(channel: Channel, piece: Slice) -> list[Run]:
    """A file's samples within a slice: each stretch of unbroken clock, timed from the slice's start."""
    found = []
    for first, end, time in channel.stretches():
        time += piece.source.scan.start - piece.start
        a, b = within(piece, time, channel.rate, end - first)
        if a < b:
            found.append((time + a / channel.rate, channel.values[first + a : first + b]))
    return found


@dataclass(frozen=True)
class Window:
    shelf: Shelf
    part: Part

    def channel(self, name: str, reach: float) -> Channel:
        """The part with up to `reach` seconds on either side. Its times count from the part's start."""
        own = self.shelf[self.part.own.source].channel(name)
        found = runs(own, self.part.own)
        if not found:
            return Channel(own.name, own.values[:0], own.rate, own.unit)
        head = tail = own.values[:0]
        if _reaches(found[0], own.rate, self.part.own)[0]:
            head = self._beyond(own, self.part.before, -1, round(reach * own.rate))
        if _reaches(found[-1], own.rate, self.part.own)[1]:
            tail = self._beyond(own, self.part.after, 1, round(reach * own.rate))
        rows = accumulate((len(values) for _, values in found[:-1]), initial=len(head))
        starts = [(row, time) for row, (time, _) in zip(rows, found, strict=True)]
        starts[0] = (0, found[0][0] - len(head) / own.rate)
        values = np.concatenate([head, *(values for _, values in found), tail])
        return Channel(own.name, values, own.rate, own.unit, tuple(starts))

    def _beyond(self, own: Channel, pieces: Sequence[Slice], way: int, count: int) -> Floats:
        """Up to `count` samples that follow on without a break, backwards or forwards."""

        def outward() -> Iterator[Floats]:
            wanted = count
            for piece in pieces:
                if not wanted or not (found := self.shelf.like(own, piece)):
                    return
                nearest = found[::way][0]
                near, far = _reaches(nearest, own.rate, piece)[::way]
                if near:
                    yield (taken := nearest[1][::way][:wanted])
                    wanted -= len(taken)
                if not (near and far):
                    return

        return np.concatenate([own.values[:0], *outward()])[::way]


def _reaches(run: Run, rate: float, piece: Slice) -> tuple[bool, bool]:
    """Whether the sample before a run, and the one after it, would lie outside the slice."""
    time, values = run
    first, end = within(piece, time - 1 / rate, rate, len(values) + 2)
    return first > 0, end < len(values) + 2


def differs(shelf: Shelf, source: Source, other: Slice) -> bool:
    """Whether two recordings disagree on the time that they share."""
    if not other.source.stamp:
        # It has gone. Two files that begin together and are not the same file most likely lack a real clock.
        return source.scan.start == other.source.scan.start or source.path == other.source.path
    for own in map(shelf[source].channel, source.scan.units):
        if (theirs := shelf.like(own, other)) is None:
            return True
        ours = runs(own, Slice(source, other.start, other.end))
        a, b = (
            np.concatenate([own.values[:0], *(values for _, values in found)]) for found in (ours, theirs)
        )
        if not agree(a, b, own.rate):
            return True
    return False
