"""A derived channel, piece by piece. Its sources are screened first, since half a marker is no marker."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from strainwise.channel import Channel, ChannelSpec, Derivation, Floats
from strainwise.derive.formulas import computed
from strainwise.dsp.alignment.feed import Feed, unit_factor
from strainwise.dsp.alignment.grid import Grid
from strainwise.dsp.screening.flags import DEAD, MISSING, SPIKE, STEP, Screened, Screener, Screening, context

_DOUBTED = SPIKE | DEAD  # what is left out, but could have been load


class _FlagFeed(Feed):
    def between(self, values: Floats, at: NDArray[np.float64]) -> Floats:
        """A time between two samples has the flags of both."""
        before, after = (values[pick(at).astype(int)].astype(np.uint8) for pick in (np.floor, np.ceil))
        return np.asarray(before | after, values.dtype)


class Deriver:
    """Takes the pieces of the sources, and gives blocks as a `Screener` does, at the fastest source's rate.

    A sample has the flags of all its sources. Where one of them is left out but could have been load, the
    sample has the value that it would have with it. No other sample depends on what is left out.
    Without the name of a `file`, the caller has checked that the sources' units convert.
    """

    def __init__(self, derivation: Derivation, screening: Screening, file: str | None = None) -> None:
        self.derivation, self.screening, self.file = derivation, screening, file
        self.smears = False  # whether a step in a source spreads over several samples
        self._rates: list[float] = []
        self._due = self._shift = 0.0

    def push(self, channels: Iterable[Channel], final: bool = False) -> Iterator[Screened]:
        """`channels` are one piece of a recording, and hold the sources."""
        found = {channel.name: channel for channel in channels}
        sources = [found[name] for name in self.derivation.names]
        if [source.rate for source in sources] != self._rates:
            yield from self.flush()
            self._begin(sources)
        lead = max(sources, key=lambda source: source.rate)
        if len(lead.values):  # Files whose clocks are less than half a step apart follow each other.
            late, (first, end, time) = lead.starts[0][1] - self._due, lead.stretches()[-1]
            self._shift += late if abs(late) * lead.rate < 0.5 else 0
            self._due = time + (end - first) / lead.rate
        for column, (source, (name, unit)) in enumerate(zip(sources, self.derivation.sources, strict=True)):
            if self.file:
                unit_factor(source, ChannelSpec(name, unit, source.rate), self.file)
            moved = source.shifted(-self._shift)
            self._feed(
                column, _as_they_are(moved) if source.screened else self._screeners[column].push(moved)
            )
        yield from self.flush() if final else self._advance(final=False)

    def flush(self) -> Iterator[Screened]:
        """End the run. Whatever is pushed next begins a new one."""
        if self._rates:
            for column, screener in enumerate(self._screeners):
                self._feed(column, screener.flush())
            yield from self._advance(final=True)
        self._rates = []

    def _begin(self, sources: Sequence[Channel]) -> None:
        self._rates, self.rate = [c.rate for c in sources], max(c.rate for c in sources)
        result = computed(self.derivation, self.rate)
        self.unit, self._margin = result.unit, result.reach + context(self.rate)
        self.smears = bool(result.reach) or any(c.rate != self.rate for c in sources)
        self._screeners = [Screener(self.screening) for _ in sources]
        # Three rows for each source: what is usable, the same with what is doubted, and the flags.
        heads = [Channel(c.name, np.empty(0), c.rate) for c in sources]
        feeds = (
            kind(c, ChannelSpec.of(c), self.rate, None, "") for c in heads for kind in (Feed, Feed, _FlagFeed)
        )
        self._grid = Grid([*feeds])
        self._held: list[Floats] = [np.empty(0) for _ in self._grid.feeds]
        self._time = self._due = math.nan
        self._shift, self._done = 0.0, 0  # `_done` rows of `_held` only serve as context.

    def _feed(self, column: int, blocks: Iterable[Screened]) -> None:
        left_out = self.screening.left_out & (0xFF if self.smears else ~STEP)
        for block in blocks:
            block = block.converted(self.derivation.sources[column][1])
            flags = block.flags[block.core].astype(np.float32)
            rows = block.usable(left_out), block.usable(left_out & ~_DOUBTED), flags
            for feed, values in zip(self._grid.feeds[3 * column :], rows, strict=False):
                feed.push(Channel("", values, block.rate, None, ((0, block.start),)), final=False)

    def _advance(self, final: bool) -> Iterator[Screened]:
        aligned = self._grid.advance(final)
        for first, end, time in aligned[0].stretches() if aligned else ():
            rows = [channel.values[first:end] for channel in aligned]
            if abs((time - self._time) * self.rate - len(self._held[0])) < 0.5:
                self._held = [np.concatenate(both) for both in zip(self._held, rows, strict=True)]
            else:
                if len(self._held[0]):
                    yield self._block(len(self._held[0]))
                self._held, self._time, self._done = rows, time, 0
        end = len(self._held[0]) - (0 if final else self._margin)
        if end - self._done > (0 if final else self._margin):
            yield self._block(end)
            spent = max(end - self._margin, 0)
            self._held, self._done = [row[spent:] for row in self._held], end - spent
            self._time += spent / self.rate

    def _block(self, end: int) -> Screened:
        left_out, values = (
            self.screening.left_out,
            computed(self.derivation, self.rate, self._held[::3]).values,
        )
        flags = np.zeros(len(values), np.uint8)
        for own in (row for row in self._held[2::3] if row.any()):
            flags |= np.nan_to_num(own, nan=MISSING).astype(np.uint8)
        if (doubted := flags & (left_out & _DOUBTED) > 0).any():
            values = np.where(doubted, computed(self.derivation, self.rate, self._held[1::3]).values, values)
        if (absent := ~np.isfinite(values)).any():
            values, present = np.where(absent, np.nan, values), np.flatnonzero(~absent)
            # The sample at an excluded step has gone, so that no filter crosses it. The next one marks it.
            after = np.searchsorted(present, np.flatnonzero(absent & (flags & STEP > 0)))
            flags[present[after[after < len(present)]]] |= STEP
            flags[absent] &= ~np.uint8(STEP)
            flags[absent & (flags & (left_out & ~_DOUBTED) == 0)] |= MISSING
        return Screened(values, flags, self.rate, self._time + self._shift, slice(self._done, end), self.unit)


def _as_they_are(channel: Channel) -> Iterator[Screened]:
    for first, end, time in channel.stretches():
        values = channel.values[first:end]
        yield Screened(
            values, np.isnan(values).view(np.uint8), channel.rate, time, slice(0, end - first), channel.unit
        )
