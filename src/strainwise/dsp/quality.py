"""Each channel's statistics and suspect spans, in one pass and in bounded memory."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from strainwise.dsp import dead, flaws
from strainwise.events import Event, Events
from strainwise.recording import Channel, Floats, Recording

LEFT_OUT = ("missing", "dead", "gap", "clock runs backwards")
KEPT = ("flat", "clipped", "spike", "marker")
"""These may be real load, so they stay in results."""

COARSE = 0.02
MARKERS = (
    -999.0,
    -999.9,
    -6999.0,
    -7999.0,
    -9999.0,
    -99999.0,
    -999999.0,
    -1e6,
    6999.0,
    7999.0,
    9999.0,
    99999.0,
)
_WINDOW = 1 << 16
_FLAT_SAMPLES = 50


@dataclass(frozen=True)
class Quality:
    """The statistics cover all values that are not missing. The labels of `spans` are `LEFT_OUT` and `KEPT`.

    `peak_loss` estimates the share by which large ranges come out short, as peaks fall between samples.
    """

    name: str
    unit: str | None
    rate: float
    samples: int
    missing: int
    min: float | None
    max: float | None
    mean: float | None
    spans: Events
    peak_loss: float

    @property
    def coarse(self) -> bool:
        """Whether the sampling is too coarse for the peaks: about eight samples a cycle, or fewer."""
        return self.peak_loss > COARSE


def survey(pieces: Recording | Iterable[Recording]) -> list[Quality]:
    """Survey a recording or its consecutive pieces. The result does not depend on where the cuts fall."""
    surveys: dict[str, _Survey] = {}
    for piece in [pieces] if isinstance(pieces, Recording) else pieces:
        for channel in piece.channels:
            if channel.name not in surveys:
                surveys[channel.name] = _Survey(channel, piece.name)
            surveys[channel.name].push(channel)
    return [each.finish() for each in surveys.values()]


class _Survey:
    """Looks at each stretch of a channel in fixed windows, with some context on either side."""

    def __init__(self, channel: Channel, file: str) -> None:
        self.name, self.unit, self.rate, self.file = channel.name, channel.unit, channel.rate, file
        self.context = dead.context(self.rate)
        self.window = max(_WINDOW, 4 * self.context)
        self.held: Floats = np.empty(0, channel.values.dtype)
        self.time, self.dropped, self.done = math.nan, 0, 0
        self.samples, self.missing, self.total = 0, 0, 0.0
        self.low, self.high = math.inf, -math.inf
        self.ordinary = (math.inf, -math.inf)  # The range of the values that no logger uses as a marker.
        self.shortfall = np.zeros(2)
        self.spans: dict[tuple[str, float], list[list[float]]] = {}

    def push(self, channel: Channel) -> None:
        for first, end, time in channel.stretches():
            due = self.time + (self.dropped + len(self.held)) / self.rate
            if first < end and not abs(time - due) * self.rate < 0.1:
                self._work(final=True)
                if not math.isnan(due):
                    key = ("gap" if time > due else "clock runs backwards", 0.0)
                    self.spans.setdefault(key, []).append([due, max(due, time)])
                self.held, self.time, self.dropped, self.done = self.held[:0], time, 0, 0
            values = channel.values[first:end]
            self.held = np.concatenate([self.held, values]) if len(self.held) else values
            self._work(final=False)

    def finish(self) -> Quality:
        self._work(final=True)
        low, high = self.ordinary
        events = [
            Event(self.file, start, end, label)
            for (label, level), spans in self.spans.items()
            if (label != "marker" or not low - (high - low) / 10 <= level <= high + (high - low) / 10)
            and (label != "clipped" or level in self.ordinary)
            for start, end in spans
        ]
        count = self.samples - self.missing
        least, most, mean = (self.low, self.high, self.total / count) if count else (None, None, None)
        loss = float(self.shortfall[0] / self.shortfall[1]) if 0 < self.shortfall[1] < math.inf else 0.0
        spans = Events(sorted(events, key=lambda event: (event.start, event.label)))
        return Quality(
            self.name, self.unit, self.rate, self.samples, self.missing, least, most, mean, spans, loss
        )

    def _work(self, final: bool) -> None:
        while (left := self.dropped + len(self.held) - self.done) >= (
            1 if final else self.window + self.context
        ):
            first = self.done - self.dropped
            core = slice(first, first + min(left, self.window))
            with np.errstate(over="ignore", invalid="ignore"):
                self._look(self.held[: core.stop + self.context], core)
            spare = max(core.stop - self.context, 0)
            self.held, self.done, self.dropped = (
                self.held[spare:],
                self.dropped + core.stop,
                self.dropped + spare,
            )

    def _look(self, values: Floats, core: slice) -> None:
        present = np.isfinite(values)
        own = values[core] if present.all() else values[core][present[core]]
        self.samples += core.stop - core.start
        self.missing += core.stop - core.start - len(own)
        self._note("missing", dead.runs(~present), core)
        if not len(own):
            return
        low, high = float(own.min()), float(own.max())
        self.low, self.high = min(self.low, low), max(self.high, high)
        self.total += float(own.sum(dtype=np.float64))

        self._note("dead", dead.dead_spans(values, self.rate), core)
        live = dead.without_dead(values, self.rate)
        self._note("flat", dead.flat_runs(live, max(_FLAT_SAMPLES, math.ceil(self.rate))), core)
        self._note("spike", flaws.spikes(live), core)
        self.shortfall += flaws.peak_shortfall(live[core])
        for marker in (marker for marker in MARKERS if low - 0.01 <= marker <= high):
            self._note("marker", dead.runs(marked := live == marker), core, marker)
            live = np.where(marked, np.nan, live)
        low, high = float(np.fmin.reduce(live[core])), float(np.fmax.reduce(live[core]))
        if not math.isnan(low):
            self.ordinary = (min(self.ordinary[0], low), max(self.ordinary[1], high))
            for level in {low, high} & set(self.ordinary):
                self._note("clipped", flaws.flat_tops(live, level), core, level)

    def _note(self, label: str, spans: dead.Spans, core: slice, level: float = 0.0) -> None:
        inside = np.clip(spans, core.start, core.stop)
        times = self.time + (inside[inside[:, 0] < inside[:, 1]] + self.dropped) / self.rate
        for start, end in times.tolist():
            found = self.spans.setdefault((label, level), [])
            if found and found[-1][1] == start:
                found[-1][1] = end
            else:
                found.append([start, end])
