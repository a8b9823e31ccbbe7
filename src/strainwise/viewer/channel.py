"""One channel of one file as a plot shows it: its line, its screened spans and its spectrum."""

import math
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from strainwise import units
from strainwise.dsp.screening.flags import BACKWARDS, GAP, KINDS, Flags, Screener, Screening, blanked
from strainwise.dsp.spans import runs
from strainwise.dsp.traces import Trace, sample_times
from strainwise.recording import Channel, Floats

if TYPE_CHECKING:
    from strainwise.viewer.spectrogram import FsstImage


class ShownChannel:
    """A `channel` of the plot's file number `file`, moved by `shift` seconds and converted to `unit`.

    Where its clock runs backwards the later samples are drawn straight on, so that none hides another.
    """

    def __init__(
        self, channel: Channel, file: int, shift: float, unit: str | None, screening: Screening
    ) -> None:
        self.file, self._stored, self._screening = file, channel, screening
        starts, due = list[tuple[int, float]](), -math.inf
        self._breaks: dict[str, list[tuple[float, float]]] = {GAP: [], BACKWARDS: []}
        for first, end, time in channel.stretches():
            late = time + shift - due
            if starts and abs(late) * channel.rate >= 0.5:
                self._breaks[GAP if late > 0 else BACKWARDS].append((due, due + max(late, 0)))
            shift -= min(late, 0)
            starts.append((first, time + shift))
            due = time + shift + (end - first) / channel.rate
        factor = units.factor(channel.unit, unit) or 1.0
        values = channel.values if factor == 1 else channel.values.astype(np.float64) * factor
        self.channel, self.end = replace(channel, values=values, starts=tuple(starts)), due
        self._traces: dict[bool, Trace] = {}

    def trace(self, screened: bool) -> Trace:
        """All samples, or without `screened` only those that results use."""
        if screened not in self._traces:
            self._traces[screened] = Trace(self.channel if screened else self._usable)
        return self._traces[screened]

    @cached_property
    def marks(self) -> dict[str, Floats]:
        """The screened spans by kind, as rows of start and end. These are what `info` counts."""
        found = {kind: np.array(spans) for kind, spans in self._breaks.items() if spans}
        present = int(np.bitwise_or.reduce(self._flags))
        for kind in (
            kind for kind, flag in KINDS.items() if present & flag and kind not in self._screening.keep
        ):
            inclusive = runs(self._flags & KINDS[kind] > 0) - np.array([0, 1], np.intp)
            found[kind] = sample_times(self.channel, inclusive) + np.array([0, 1 / self.channel.rate])
        return found

    @cached_property
    def image(self) -> "FsstImage":
        from strainwise.viewer.spectrogram import FsstImage  # Numba is slow to import.

        return FsstImage(self._usable)

    def runs(self, start: float, end: float) -> list[Floats]:
        """The unbroken runs of usable samples within a span."""
        channel, found = self._usable, []
        for first, past, time in channel.stretches():
            low, high = (np.clip(round((t - time) * channel.rate), 0, past - first) for t in (start, end))
            part = channel.values[first + low : first + high]
            found += [part[a:b] for a, b in runs(np.isfinite(part))]
        return found

    @cached_property
    def _flags(self) -> Flags:
        if self._stored.screened:
            return np.isnan(self._stored.values).view(np.uint8)
        blocks = Screener(self._screening).push(self._stored, final=True)
        return np.concatenate([np.empty(0, np.uint8), *(block.flags[block.core] for block in blocks)])

    @cached_property
    def _usable(self) -> Channel:
        return replace(
            self.channel, values=blanked(self.channel.values, self._flags & self._screening.left_out)
        )
