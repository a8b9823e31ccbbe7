"""Derived channels in the pieces of a recording, and files that bring their preparation with them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path

import numpy as np

from strainwise.channel import Channel, Derivation
from strainwise.derive.deriver import Deriver
from strainwise.derive.formulas import bound
from strainwise.dsp.screening.flags import DEFAULT, Findings, Screened, Screening, tell_left_out
from strainwise.recording import Recording


@dataclass(frozen=True)
class Preparation:
    """The channels to derive, and the `screening` where the user has overruled it."""

    derived: Mapping[str, Derivation] = field(default_factory=dict)
    screening: Screening | None = None

    def raw(self, names: Iterable[str]) -> list[str]:
        """The channels to read for these."""
        own = (self.derived[name].names if name in self.derived else (name,) for name in names)
        return [*dict.fromkeys(name for each in own for name in each)]

    def applied(self, pieces: Iterable[Recording], names: Sequence[str] | None = None) -> Iterator[Recording]:
        """The pieces with these channels, by default with all. It warns of what the derived ones lack."""
        wanted = {name: each for name, each in self.derived.items() if names is None or name in names}
        found: dict[str, Findings] = {}
        marked = (replace(piece, screening=self.screening or piece.screening) for piece in pieces)
        for piece in with_derived(marked, wanted, lambda _, given: given, found, tell=True):
            piece = piece if names is None else piece.select(names)
            if not wanted or any(len(channel.values) for channel in piece.channels):
                yield piece


@dataclass(frozen=True)
class PreparedFile(os.PathLike[str]):
    """A file as `prepare` gives it. It goes wherever a path does, and is prepared as it is read."""

    path: Path
    preparation: Preparation = field(hash=False, repr=False)

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__

    @property
    def name(self) -> str:
        return self.path.name


def with_derived(
    pieces: Iterable[Recording],
    derived: Mapping[str, Derivation],
    screening: Callable[[str, Screening], Screening],
    found: dict[str, Findings],
    tell: bool = False,
) -> Iterator[Recording]:
    """Add channels that are NaN where a source is left out. They may lag behind the piece's other channels.

    `screening` gives a channel's screening from the recording's, and `found` takes what is left out.
    """
    if not derived:
        yield from pieces
        return
    pieces, derivers = iter(pieces), dict[str, Deriver]()
    piece = next(pieces, None)
    while piece is not None:
        following, made = next(pieces, None), []
        for name, derivation in derived.items():
            if name not in derivers:
                bound(derivation, dict.fromkeys(piece.names), piece.name)
                derivers[name] = Deriver(derivation, screening(name, piece.screening or DEFAULT), piece.name)
            blocks = [*derivers[name].push(piece.channels, final=following is None)]
            made.append(_usable(name, derivers[name], blocks, found.setdefault(name, Findings())))
        if following is None and tell:
            tell_left_out(piece.name, found)
        yield replace(piece, channels=(*(c for c in piece.channels if c.name not in derived), *made))
        piece = following


def _usable(name: str, deriver: Deriver, blocks: list[Screened], findings: Findings) -> Channel:
    parts, starts, due = [np.empty(0), *(b.usable(deriver.screening.left_out) for b in blocks)], [], np.nan
    for row, block in zip(accumulate(map(len, parts)), blocks, strict=False):
        findings.add_left_out(block, deriver.screening, breaks=False)
        if not abs(block.start - due) * block.rate < 0.5:
            starts.append((row, block.start))
        due = block.end
    values, clock = np.concatenate(parts), tuple(starts) or ((0, 0.0),)
    return Channel(name, values, deriver.rate, deriver.unit, clock, True, deriver.derivation)
