"""Put several files on one time axis: by their own clocks if they have them, or else end to end."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from strainwise import io
from strainwise.dsp.quality import Quality, survey
from strainwise.errors import StrainwiseError
from strainwise.fatigue.clocks import JITTER, first_sample
from strainwise.files import PathLike
from strainwise.io import OneRowError
from strainwise.recording import Channel, Floats, Recording


@dataclass(frozen=True)
class Input:
    """A file or recording after a first pass. `head` has its name and clock, but no samples.

    Its first sample lies `offset` seconds along the common axis, and its first `repeated` seconds are in
    an earlier file too.
    """

    source: PathLike | Recording
    rate: float | None
    head: Recording
    seconds: float
    quality: dict[str, Quality]
    offset: float = 0.0
    repeated: float = 0.0

    @classmethod
    def of(cls, source: PathLike | Recording, channels: Sequence[str], rate: float | None) -> Input:
        heads, ends = [], []

        def noted() -> Iterator[Recording]:
            for piece in _pieces(source, channels, rate):
                heads.append(replace(piece, channels=()))
                ends.append(piece.duration)
                yield piece

        try:
            quality = {found.name: found for found in survey(noted())}
        except OneRowError:  # one sample has no cycles at any rate
            return cls.of(source, channels, 1.0)
        return cls(source, rate, heads[0], max(ends), quality)

    @property
    def step(self) -> float:
        return 1 / max(found.rate for found in self.quality.values())

    def stretches(self, start: float, end: float = np.inf) -> Iterator[tuple[Channel, float, Floats]]:
        """The samples from `start` to `end`, as runs of unbroken clock with their channel and time."""
        for piece in _pieces(self.source, [*self.quality], self.rate):
            for channel in piece.channels:
                for first, stop, time in channel.stretches():
                    edges = np.ceil((np.array([start, end]) - self.step / 2 - time) * channel.rate)
                    a, b = np.clip(edges, 0, stop - first).astype(int).tolist()
                    if a < b:
                        yield channel, time + a / channel.rate, channel.values[first + a : first + b]


def _pieces(source: PathLike | Recording, channels: Sequence[str], rate: float | None) -> Iterable[Recording]:
    return (
        [source.select(channels)]
        if isinstance(source, Recording)
        else io.read_pieces(source, channels, rate=rate)
    )


def end_to_end(inputs: Sequence[Input]) -> list[Input]:
    offsets = accumulate((each.seconds for each in inputs), initial=0.0)
    return [replace(each, offset=offset) for each, offset in zip(inputs, offsets, strict=False)]


def by_clock(inputs: Sequence[Input]) -> list[Input] | None:
    """The files in the order of their clocks, or None if those do not count from one common zero."""
    dated = {each.head.start is not None for each in inputs}
    if len(dated) > 1 or (dated == {False} and len({each.head.origin for each in inputs}) < len(inputs)):
        return None
    ordered = sorted(inputs, key=lambda each: (first_sample(each.head), -each.seconds))
    placed = [latest := ordered[0]]
    for each in ordered[1:]:
        offset = first_sample(each.head) - first_sample(ordered[0].head)
        shared = min(latest.offset + latest.seconds - offset, each.seconds)
        if shared < each.step / 2:
            placed.append(replace(each, offset=offset))
        elif _digest(each, 0, shared) == _digest(latest, offset - latest.offset, shared):
            placed.append(replace(each, offset=offset, repeated=shared))
        elif shared < min(JITTER, each.seconds / 10, latest.seconds / 10):
            placed.append(replace(each, offset=offset + shared))
        elif dated == {False}:
            return None
        else:
            raise StrainwiseError(
                f"By their clocks, {latest.head.name} and {each.head.name} share {shared:.6g} s, but their "
                "values differ. Count each alone with --separate, or join them as given with --in-order."
            )
        latest = max(latest, placed[-1], key=lambda each: each.offset + each.seconds)
    return placed


def _digest(file: Input, start: float, seconds: float) -> list[bytes]:
    """Single precision lets a copy in another format compare equal."""
    digests = {name: hashlib.sha256() for name in file.quality}
    for channel, _, values in file.stretches(start, start + seconds):
        digests[channel.name].update(np.nan_to_num(values.astype(np.float32), nan=np.inf).tobytes())
    return [digest.digest() for digest in digests.values()]
