"""One channel's running totals, and the result that they end in."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from strainwise.dsp.dead import runs
from strainwise.dsp.envelope import peak_indices
from strainwise.errors import StrainwiseError
from strainwise.events import Event
from strainwise.fatigue import attribution as rule
from strainwise.fatigue.curves import SNCurve
from strainwise.fatigue.joining import Input
from strainwise.fatigue.kernel import Indices, Values
from strainwise.fatigue.results import ChannelDamage
from strainwise.fatigue.spectrum import condense
from strainwise.fatigue.stress import MeanStress, Scale

LISTED = 1000  # spans that are listed one by one
_POINTS = 6000  # in the outline of the signal
_REASONS = {"missing": rule.MISSING, "dead": rule.DEAD, **rule.SUSPECT}


@dataclass
class Totals:
    """`classes` holds the class number of each passage, and last that of no passage."""

    curve: SNCurve
    scale: Scale
    mean_stress: MeanStress
    skip: int
    inputs: Sequence[Input]
    duration: float
    classes: Indices
    largest: float = 0.0
    power: float = 0.0
    seconds: float = 0.0
    segments: int = 0
    due: float | None = None
    by_class: Values = field(init=False)
    suspect: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    left_out: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    spans: list[Event] = field(default_factory=list)
    spectrum: tuple[Values, Values] = (np.empty(0), np.empty(0))
    outline: list[Values] = field(default_factory=list)
    counting: bool = False
    counts: list[tuple[str, float, float]] = field(default_factory=list)
    unfinished: Values = field(default_factory=lambda: np.zeros(2))

    def __post_init__(self) -> None:
        self.by_class = np.zeros(self.classes.max() + 1)

    def add_cycles(self, cycles: rule.Booked) -> None:
        ranges = self.mean_stress.correct(
            cycles.range * abs(self.scale.factor), cycles.mean * self.scale.factor
        )
        damage = self.curve.damage_of_ranges(ranges) * cycles.count
        self.unfinished += cycles.count.sum(), damage.sum()
        self.largest = max(self.largest, float(ranges.max(initial=0)))
        self.power += float((cycles.count * ranges**self.curve.slope).sum())
        self.by_class += np.bincount(self.classes[cycles.passage], damage, len(self.by_class))
        for name, flag in rule.SUSPECT.items():
            self.suspect[name] += float(damage[cycles.flags & flag > 0].sum())
        self.spectrum = condense(
            np.append(self.spectrum[0], ranges), np.append(self.spectrum[1], cycles.count)
        )[:2]

    def add_span(self, span: rule.Trace) -> None:
        if self.due is not None and abs(span.time - self.due) * span.rate >= 0.5:
            self.counting = False
            self.leave_out("gap" if span.time > self.due else "clock runs backwards", self.due, span.time)
            self.outline.append(np.array([[self.due], [np.nan]]))
        self.due = span.time + len(span.values) / span.rate
        skipped = span.flags & self.skip
        counted = runs(skipped == 0)
        self.seconds += float(np.diff(counted).sum()) / span.rate
        self.segments += len(counted) - (self.counting and not skipped[0])
        self.counting = not skipped[-1]
        values = span.values
        if skipped.any():
            values = np.where(skipped, np.nan, values)
            for reason, flag in _REASONS.items():
                for start, end in (span.time + runs(skipped & flag > 0) / span.rate).tolist():
                    self.leave_out(reason, start, end)
                skipped = np.where(skipped & flag, 0, skipped).astype(np.uint8)
        share = len(values) / span.rate / self.duration
        at = peak_indices(values, max(round(_POINTS * share), 2))
        self.outline.append(np.array([span.time + at / span.rate, values[at] * self.scale.factor]))

    def leave_out(self, reason: str, start: float, end: float) -> None:
        end = max(start, end)
        self.left_out[reason] += end - start
        if self.spans and self.spans[-1].label == reason and abs(self.spans[-1].end - start) < 1e-6:
            self.spans[-1] = replace(self.spans[-1], end=end)
        elif len(self.spans) < LISTED:
            self.spans.append(Event("", start, end, reason))

    def end_count(self, file: str) -> None:
        self.counts.append((file, float(self.unfinished[0]), float(self.unfinished[1])))
        self.unfinished, self.counting, self.due = np.zeros(2), False, None

    def result(self, name: str, labels: list[str] | None, separate: bool) -> ChannelDamage:
        cycles, damage = sum(row[1] for row in self.counts), sum(row[2] for row in self.counts)
        if not self.seconds:
            raise StrainwiseError(
                f"{name!r} is {' or '.join(self.left_out)} throughout. See: strainwise info"
            )
        if not math.isfinite(damage):
            raise StrainwiseError(
                f"{name!r} has a range of {self.largest:.3g}, which is no stress. See: strainwise info"
            )
        return ChannelDamage(
            name,
            self.scale,
            cycles,
            damage,
            self.largest,
            (self.power / self.curve.cycles) ** (1 / self.curve.slope),
            dict(zip(labels, self.by_class.tolist(), strict=True)) if labels else None,
            self.counts if separate else None,
            {kind: own / (damage or 1) for kind, own in self.suspect.items()},
            self.seconds,
            self.segments,
            dict(self.left_out),
            self._located(),
            self._peak_loss(name),
            self.spectrum,
            np.hstack(self.outline),
        )

    def _peak_loss(self, name: str) -> float:
        """The files with the widest swings decide, as they do the damage."""
        found = [each.quality[name] for each in self.inputs]
        swings = np.array([(q.max or 0) - (q.min or 0) for q in found])
        weights = (swings / (swings.max() or 1)) ** 3 * [q.samples for q in found]
        return float(weights @ [q.peak_loss for q in found] / (weights.sum() or 1))

    def _located(self) -> list[Event]:
        """The spans left out, each timed from the file in which it starts."""
        found = []
        for span in sorted(self.spans, key=lambda span: span.start):
            early = span.start + (-1e-6 if span.label == "gap" else 1e-6)
            file = self.inputs[max(bisect_right(self.inputs, early, key=lambda each: each.offset) - 1, 0)]
            start, end = (round(time - file.offset, 6) for time in (span.start, span.end))
            found.append(Event(file.head.name, start, end, span.label))
        return found
