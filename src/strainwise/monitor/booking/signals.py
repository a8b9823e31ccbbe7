"""A part's channels, screened once for the hot spots, the models and the check of the gauges."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from strainwise.derive.deriver import Deriver
from strainwise.derive.formulas import bound
from strainwise.dsp import gauges
from strainwise.dsp.alignment.segments import LONGEST_HOLE
from strainwise.dsp.screening.flags import STEP, Screened, Screening, blanked, dead_if_flat
from strainwise.dsp.spans import runs
from strainwise.monitor.booking.plan import context_seconds
from strainwise.monitor.booking.records import Gauges
from strainwise.monitor.booking.window import Window, within
from strainwise.recording import Channel, Floats, Recording

CUT = LONGEST_HOLE + 1  # A sensor runs on across a shorter hole.


@dataclass(frozen=True)
class Signals:
    """Times count from the part's start. `reach` is the seconds that the models need on either side."""

    window: Window
    screening: Screening
    reach: float
    _blocks: dict[tuple[str, Screening], list[Screened]] = field(default_factory=dict)

    @property
    def file(self) -> Recording:
        return self.window.shelf[self.window.part.own.source]

    def blocks(self, name: str, screening: Screening | None = None) -> list[Screened]:
        """A channel's runs of unbroken clock, whose cores are the part's own samples."""
        screening, own = screening or self.screening, self.window.part.own
        reach = max(self.reach, context_seconds(own.source.scan.slowest))
        if (name, screening) not in self._blocks and (derivation := self.window.shelf.site.derived.get(name)):
            sources = [self.window.channel(source, reach) for source in derivation.names]
            derivation = bound(derivation, {c.name: c.unit for c in sources}, self.file.name)
            # A filter would make a cycle of a new zero, so it starts anew there.
            steps = replace(screening, exclude=screening.exclude | ({"step"} - screening.keep))
            self._blocks[name, screening] = [
                replace(block, core=slice(*within(own, block.time, block.rate, len(block.values))))
                for block in Deriver(derivation, steps).push(sources, final=True)
            ]
        if (name, screening) not in self._blocks:
            channel = self.window.channel(name, reach)
            self._blocks[name, screening] = [
                Screened(
                    values,
                    dead_if_flat(screening.flags(values, channel.rate, channel.unit)),
                    channel.rate,
                    time,
                    slice(*within(own, time, channel.rate, len(values))),
                    channel.unit,
                )
                for first, end, time in channel.stretches()
                if len(values := channel.values[first:end])
            ]
        return self._blocks[name, screening]

    def recording(
        self, names: Sequence[str], reach: float, screenings: Sequence[Screening | None] = ()
    ) -> Recording | None:
        """The usable samples with `reach` seconds on either side, or None if a channel has no samples."""
        channels = []
        for name, screening in zip(names, screenings or [None] * len(names), strict=True):
            left_out, parts, starts, rows = (screening or self.screening).left_out, [], [], 0
            for block in self.blocks(name, screening):
                spare = round(reach * block.rate)
                first = max(block.core.start - spare, 0)
                span = slice(first, block.core.stop + spare)
                parts.append(blanked(block.values[span], block.flags[span] & left_out))
                starts.append((rows, block.time + first / block.rate))
                rows += len(parts[-1])
            if not rows:
                return None
            channels.append(
                Channel(name, _joined(parts), block.rate, block.unit, tuple(starts), screened=True)
            )
        return Recording(tuple(channels), self.file.name)

    def flagged(self, names: Sequence[str], flag: int) -> Floats:
        """The (start, end) spans in which any of the channels has a flag, in the order of their starts."""
        spans = (
            b.time + runs(b.flags & flag > 0) / b.rate
            for name in names
            for b in self.blocks(name)
            if b.flags.any()
        )
        return np.sort(np.concatenate([np.empty((0, 2)), *spans]), axis=0)

    def lone_steps(self, names: Sequence[str]) -> list[float]:
        """The times at which just one of several channels steps. A load would have moved the others too."""
        times = self.flagged(names, STEP)[:, 0]
        apart = np.diff(times, prepend=-np.inf, append=np.inf) > 1
        return (
            times[apart[:-1] & apart[1:]].tolist()
            if len(names) > 1 and "step" not in self.screening.keep
            else []
        )

    def gauges(self) -> Gauges:
        """How the part's channels behave. Only the fastest ones are compared with each other."""
        channels, left_out = self.file.channels, self.screening.left_out
        compared = [c.name for c in channels if c.rate == self.file.rate][: gauges.MOST_COMPARED]
        levels, rows = [], {}
        for column, channel in enumerate(channels):
            blocks = self.blocks(channel.name)
            own = [channel.values[:0], *(_without_steps(block, left_out) for block in blocks)]
            flags = _joined([np.empty(0, np.uint8), *(block.flags[block.core] for block in blocks)])
            levels.append(gauges.level(_joined(own), flags, channel.rate))
            if channel.name in compared:
                rows[column] = _joined([gauges.increments(values, channel.rate) for values in own])
        length = min(map(len, rows.values()))
        spectra = np.zeros((gauges.octaves(self.file.rate), len(channels), len(channels)), "<f4")
        if length > 1:
            found = gauges.cross_spectra(np.stack([row[:length] for row in rows.values()]), self.file.rate)
            spectra[np.ix_(range(len(spectra)), [*rows], [*rows])] = gauges.packed(found)
        return Gauges({c.name: c.unit for c in channels}, np.array(levels, gauges.LEVEL), spectra)


def _without_steps(block: Screened, left_out: int) -> Floats:
    """A new zero would drown all else that a gauge does."""
    values, at = block.usable(left_out & ~STEP), np.flatnonzero(block.flags[block.core] & STEP)
    if not len(at):
        return values
    present, jumps = np.flatnonzero(~np.isnan(values)), np.zeros_like(values)
    jumps[at] = values[at] - values[present[np.maximum(np.searchsorted(present, at) - 1, 0)]]
    return values - np.cumsum(np.nan_to_num(jumps))


def _joined(parts: list[Any]) -> Any:
    filled = [part for part in parts if len(part)]
    return filled[0] if len(filled) == 1 else np.concatenate(parts)


def cut_at(recording: Recording, times: Sequence[float]) -> Recording:
    """Without `CUT` samples from each of these times on, so that a model starts anew there."""
    lead = recording.channels[0]
    if not times:
        return recording
    values, rows = lead.values.copy(), np.searchsorted(lead.times(), np.subtract(times, 0.5 / lead.rate))
    values[np.minimum(rows[:, None] + np.arange(CUT), len(values) - 1)] = np.nan
    return replace(recording, channels=(replace(lead, values=values), *recording.channels[1:]))
