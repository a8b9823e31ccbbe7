"""The files of an assessment in their order: by their own clocks if they have them, or else end to end."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from strainwise import io, units
from strainwise.errors import StrainwiseError, option
from strainwise.fatigue.assessment.joining import Extent, agree, first_sample, must_agree, slack
from strainwise.recording import Channel, Floats, Recording


@dataclass(frozen=True, eq=False)
class Input:
    """A file or recording after a first pass. It starts `offset` seconds along the common axis."""

    source: io.Source
    rate: float | None
    extent: Extent
    offset: float = 0.0

    @classmethod
    def of(cls, source: io.Source, channels: Sequence[str] | None, rate: float | None) -> Input:
        try:
            return cls(source, rate, Extent.of(_pieces(source, channels, rate)))
        except io.OneRowError:  # one sample has no cycles at any rate
            return cls.of(source, channels, 1.0)

    def only(self, channels: Sequence[str], name: str | None = None) -> Input:
        """With just these channels, and under another name if one is given."""
        head = replace(self.head.select(channels), name=name or self.head.name)
        return replace(self, extent=replace(self.extent, head=head))

    @property
    def head(self) -> Recording:
        return self.extent.head

    @property
    def seconds(self) -> float:
        return self.extent.spans[-1][1]


@dataclass(frozen=True)
class Excerpt:
    """The samples of an input from `start` to `end` on the common axis."""

    file: Input
    start: float = -math.inf
    end: float = math.inf

    def pieces(self) -> Iterator[dict[str, Channel]]:
        """The channels of piece after piece, timed on the common axis."""
        file, early = self.file, 0.5 / self.file.head.rate
        for piece in _pieces(file.source, file.head.names, file.rate):
            yield {
                c.name: c.shifted(file.offset).between(self.start - early, self.end - early)
                for c in piece.channels
            }


@dataclass(frozen=True)
class Record:
    """The inputs in order, and the excerpts that hold each moment once. `repeated` seconds were in two."""

    inputs: list[Input]
    excerpts: list[Excerpt]
    clocked: bool
    repeated: float = 0.0

    @classmethod
    def of(cls, inputs: Sequence[Input], in_order: bool) -> Record:
        if not in_order:
            _check_distinct(inputs)
            if joined := _by_clock(inputs):
                return joined
            _check_exports(inputs)
        offsets = accumulate((each.seconds for each in inputs), initial=0.0)
        placed = [replace(each, offset=offset) for each, offset in zip(inputs, offsets, strict=False)]
        return cls(placed, [Excerpt(each) for each in placed], clocked=False)

    def locate(self, times: ArrayLike) -> tuple[Any, Any]:
        """The files that hold times on the common axis, and the offsets of their first samples."""
        starts = [max(each.start, each.file.offset) for each in self.excerpts]
        rows = np.maximum(np.searchsorted(starts, times, "right") - 1, 0)
        names = np.array([each.file.head.name for each in self.excerpts], object)
        return names[rows], np.array([each.file.offset for each in self.excerpts])[rows]


def _pieces(source: io.Source, channels: Sequence[str] | None, rate: float | None) -> Iterable[Recording]:
    if isinstance(source, Recording):
        return [source if channels is None else source.select(channels)]
    return io.read_pieces(source, channels, rate=rate)


def _check_distinct(inputs: Sequence[Input]) -> None:
    paths = Counter(Path(each.source).resolve() for each in inputs if not isinstance(each.source, Recording))
    for path, times in paths.items():
        if times > 1:
            raise StrainwiseError(
                f"{path.name} is named {times} times. Name it once, or count it each time with "
                f"{option('in_order', True)}."
            )


def _check_exports(inputs: Sequence[Input]) -> None:
    """Without a common clock, only its name and its values show that run.csv is a copy of run.rsp."""
    seen: dict[Path, Input] = {}
    for each in inputs:
        if not isinstance(each.source, Recording):
            other = seen.setdefault(Path(each.source).with_suffix(""), each)
            alike = other is not each and other.extent.samples == each.extent.samples
            if alike and _agree(Excerpt(other), Excerpt(each)):
                raise StrainwiseError(
                    f"{other.head.name} and {each.head.name} hold the same samples. Give one of them, or "
                    f"count both with {option('in_order', True)}."
                )


def _by_clock(inputs: Sequence[Input]) -> Record | None:
    """None if the files' clocks do not count from one common zero."""
    dated = {each.head.start is not None for each in inputs}
    if len(dated) > 1 or (dated == {False} and len({each.head.origin for each in inputs}) < len(inputs)):
        return None
    zero = min(first_sample(each.head) for each in inputs)
    placed = [replace(each, offset=first_sample(each.head) - zero) for each in inputs]
    spans = [Excerpt(each, each.offset + a, each.offset + b) for each in placed for a, b in each.extent.spans]
    spans.sort(key=lambda span: (span.start, -span.end))
    excerpts, latest, repeated = [spans[0]], spans[0], 0.0
    for span in spans[1:]:
        shared = min(latest.end, span.end) - span.start
        if must_agree(shared, span.end - span.start) and not _agree(latest, span):
            if dated == {False}:
                return None
            raise StrainwiseError(
                f"By their clocks, {latest.file.head.name} and {span.file.head.name} share {shared:.6g} s, "
                f"but their values differ. Count each alone with {option('separate', True)}, or join them as "
                f"given with {option('in_order', True)}."
            )
        if shared > slack(span.file.head.rate):
            repeated, span = repeated + shared, replace(span, start=latest.end)
        if span.end > span.start:
            # A file is read once, unless another one fills a gap in it.
            excerpts.append(
                replace(span, start=excerpts.pop().start) if excerpts[-1].file is span.file else span
            )
            latest = span
    return Record(sorted(placed, key=lambda each: each.offset), excerpts, True, repeated)


def _agree(earlier: Excerpt, later: Excerpt) -> bool:
    def samples(file: Input) -> Iterator[Floats]:
        shared = Excerpt(file, max(earlier.start, later.start), min(earlier.end, later.end))
        found = [replace(c, values=c.values.copy()) for piece in shared.pieces() for c in piece.values()]
        for like in earlier.file.head.channels:
            own = (c.values * (units.factor(c.unit, like.unit) or 1) for c in found if c.name == like.name)
            yield np.concatenate([np.empty(0, np.float32), *own])

    rates = (channel.rate for channel in earlier.file.head.channels)
    return all(map(agree, samples(earlier.file), samples(later.file), rates))
