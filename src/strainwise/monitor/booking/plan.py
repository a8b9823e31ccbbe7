"""Share time out among the recordings, so that each moment is booked once whatever order they came in.

A recording's time is booked in parts, none of which crosses a full hour or a re-zero. A part's result depends
only on its own samples and on those just before and after it, and is worked out again when they change.
"""

from __future__ import annotations

import hashlib
import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from strainwise.dsp.screening import flags as screening
from strainwise.fatigue.assessment import joining
from strainwise.fatigue.assessment.attribution import REST_SECONDS
from strainwise.fatigue.assessment.joining import JITTER, Span, united
from strainwise.monitor.booking.scan import Scan

HOUR = 3600.0


def context_seconds(rate: float) -> float:
    """How far on either side of a sample the signal bears on how it is screened and booked."""
    return max(REST_SECONDS, screening.context(rate) / rate) + 2 / rate


@dataclass(frozen=True, eq=False)
class Source:
    """A recording that the ledger knows. `stamp` is empty once no usable file holds it.

    One that `yields` contradicts a recording that was booked first, and gets only the time that is free.
    """

    id: int
    path: Path
    stamp: str
    scan: Scan
    booked: tuple[Span, ...] = ()
    basis: str | None = None
    period: int | None = None
    yields: bool = False


@dataclass(frozen=True)
class Slice:
    source: Source
    start: float
    end: float

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2


@dataclass(frozen=True)
class Part:
    """A slice to be booked, and those that adjoin it on either side, nearest first."""

    own: Slice
    before: tuple[Slice, ...]
    after: tuple[Slice, ...]


@dataclass(frozen=True)
class Job:
    """`repeats` is the time that other recordings hold, and `replaces` the file's earlier versions."""

    source: Source
    parts: tuple[Part, ...]
    repeats: tuple[Slice, ...]
    replaces: tuple[int, ...]
    basis: str

    @property
    def moved(self) -> bool:
        """Whether the recording gets other time than it has."""
        return self.source.booked != tuple((part.own.start, part.own.end) for part in self.parts)


@dataclass(frozen=True)
class Rules:
    """`reach` is the seconds of context that the models need; `coarse` says that times come from names."""

    rezeroed: Sequence[Span]
    reach: float
    coarse: bool

    def slack(self, source: Source) -> float:
        """Recordings whose ends are nearer than this follow each other."""
        return JITTER if self.coarse else joining.slack(source.scan.fastest)


def plan(sources: Sequence[Source], open_ids: set[int], stale: set[int], rules: Rules) -> list[Job]:
    """The work that is due. Only `open_ids` may be booked anew, and those also in `stale` must be."""
    opened = [source for source in sources if source.id in open_ids]
    by_path = {source.path: source for source in opened}
    replaces, fixed = defaultdict(list), []
    for old in sources:
        if old.id in open_ids:
            continue
        if not old.stamp and (new := by_path.get(old.path)) and _continues(old.scan, new.scan):
            replaces[new.id].append(old.id)
        else:
            fixed += [Slice(old, *span) for span in old.booked]
    for yields in (False, True):
        fixed += [*_shares([source for source in opened if source.yields == yields], fixed, rules)]
    line = sorted(fixed, key=lambda piece: (piece.start, piece.end))
    ends = [piece.end for piece in line]
    parts = defaultdict(list)
    for index, piece in enumerate(line):
        if piece.source.id in open_ids:
            sides = (tuple(_adjoining(line, index, step, rules)) for step in (-1, 1))
            parts[piece.source.id].append(Part(piece, *sides))

    jobs = []
    for source in sorted(opened, key=lambda source: source.scan.start):
        own, repeats = parts[source.id], tuple(_repeats(source, line, ends))
        others = [*repeats, *(piece for part in own for piece in part.before + part.after)]
        basis = repr([(p.source.scan.sha256, p.start, p.end) for p in others if p.source.stamp])
        job = Job(
            source,
            tuple(own),
            repeats,
            tuple(replaces[source.id]),
            hashlib.sha256(basis.encode()).hexdigest(),
        )
        # With a neighbour deleted, a second attempt would see less than the first did.
        improves = job.basis != source.basis and all(piece.source.stamp for piece in others)
        if source.basis is None or source.id in stale or job.replaces or job.moved or improves:
            jobs.append(job)
    # Time is given up before it is taken, so that an interrupted run has booked nothing twice.
    return sorted(jobs, key=lambda job: not (job.source.booked and job.moved))


def _continues(old: Scan, new: Scan) -> bool:
    """Whether a changed file holds all that it held before. If not, what was booked from it stays."""
    shared = min(old.spans[-1][1], new.spans[-1][1]) - max(old.start, new.start)
    return old.sha256 == new.sha256 or (
        old.sha256 in new.extends and shared > (old.spans[-1][1] - old.start) / 2
    )


def _shares(opened: list[Source], fixed: list[Slice], rules: Rules) -> Iterator[Slice]:
    """What is already booked for good stays. Of the rest, whichever span starts first has the time."""
    taken = united((piece.start, piece.end) for piece in fixed)
    taken_ends = [end for _, end in taken]
    spans = [Slice(source, *span) for source in opened for span in source.scan.spans]
    reached = -math.inf
    for span in sorted(spans, key=lambda span: (span.start, -span.end, span.source.scan.sha256)):
        holes = [(-math.inf, reached)]
        index = bisect_right(taken_ends, span.start)
        while index < len(taken) and taken[index][0] < span.end:
            holes.append(taken[index])
            index += 1
        slack = min(rules.slack(span.source), (span.end - span.start) / 2)
        holes = [(a, b) for a, b in holes if b - span.start > slack and span.end - a > slack]
        hours = range(math.floor(span.start / HOUR) + 1, math.ceil(span.end / HOUR))
        cuts = [*rules.rezeroed, *((hour * HOUR, hour * HOUR) for hour in hours)]
        holes += [(_next_sample(span, a), _next_sample(span, b)) for a, b in cuts]
        start = span.start
        for a, b in sorted([*holes, (span.end, math.inf)]):
            if min(a, span.end) - start > 0.5 / span.source.scan.fastest:
                yield Slice(span.source, start, min(a, span.end))
            start = max(start, b)
        reached = max(reached, span.end)


def _next_sample(span: Slice, time: float) -> float:
    rate = span.source.scan.fastest
    return span.start + math.ceil((time - span.start) * rate - 0.01) / rate


def _adjoining(line: list[Slice], index: int, step: int, rules: Rules) -> Iterator[Slice]:
    missing = max(rules.reach, context_seconds(line[index].source.scan.slowest))
    while missing > 0 and 0 <= index + step < len(line):
        early, late = line[min(index, index + step)], line[max(index, index + step)]
        slack = 0.5 / late.source.scan.fastest if early.source is late.source else rules.slack(late.source)
        if late.start - early.end > slack or any(early.middle < t <= late.middle for t, _ in rules.rezeroed):
            return
        index += step
        yield line[index]
        missing -= line[index].end - line[index].start


def _repeats(source: Source, line: list[Slice], ends: list[float]) -> Iterator[Slice]:
    for start, end in source.scan.spans:
        index = bisect_right(ends, start)
        while index < len(line) and (other := line[index]).start < end:
            shared = Slice(other.source, max(start, other.start), min(end, other.end))
            if other.source is not source and joining.must_agree(shared.end - shared.start, end - start):
                yield shared
            index += 1
