"""One channel's running totals, and the result that they end in."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from strainwise.dsp.envelope import peak_indices
from strainwise.dsp.quality import PeakLoss
from strainwise.dsp.screening import DEAD, GAP, KINDS, SPIKE, STEP, Findings, Screened, Screener, Screening
from strainwise.dsp.spans import runs
from strainwise.errors import StrainwiseError, option
from strainwise.events import Event, Events
from strainwise.fatigue.assessment import attribution, counting
from strainwise.fatigue.assessment.counting import Booked
from strainwise.fatigue.assessment.inputs import Record
from strainwise.fatigue.assessment.results import ChannelDamage
from strainwise.fatigue.kernel import Values
from strainwise.fatigue.spectrum import condense
from strainwise.fatigue.stress import Detail
from strainwise.recording import Channel

_POINTS = 6000  # in the outline of the signal


class Totals:
    """Takes a channel's pieces in time order. Its memory grows only with the number of gaps."""

    def __init__(
        self, channel: Channel, detail: Detail, screening: Screening, record: Record, passages: Events | None
    ) -> None:
        self.channel, self.detail, self.screening, self.record = channel, detail, screening, record
        self.passages, self.left_out = passages, screening.left_out & ~STEP
        self.duration = sum(each.seconds for each in record.inputs)
        self.spans = np.array([(e.start, e.end) for e in passages or ()]).reshape(-1, 2)
        self.screener, self.findings, self.peaks = Screener(screening), Findings(), PeakLoss()
        self.by_passage = np.zeros(len(self.spans) + 1)  # The last entry is for no passage.
        self.by_kind: dict[str, float] = defaultdict(float)
        self.counts: list[tuple[str, float, float]] = []
        self.spectrum: tuple[Values, Values] = np.empty(0), np.empty(0)
        self.outline: list[Values] = []
        self.steps: list[Event] = []
        self.largest = self.power = self.seconds = self.cycles = self.damage = self.due = 0.0
        self.segments = 0
        self.residues: list[attribution.Points] = []
        # A second count keeps what was left out but could have been load.
        self.residues_with: list[attribution.Points] = []
        self.more = self.from_steps = 0.0

    def push(self, channel: Channel) -> None:
        for block in self.screener.push(channel):
            self._add_block(block)

    def end_run(self) -> None:
        """The next samples are from another measurement, so they are screened on their own."""
        for block in self.screener.flush():
            self._add_block(block)

    def end_count(self, file: str, residue_rule: str) -> None:
        self.end_run()
        points = np.concatenate(self.residues)
        rezeros = counting.rezeros(points, self.screening)
        joined, parted = (counting.close(points, cuts, residue_rule) for cuts in ((), rezeros))
        excluded = "step" in self.screening.exclude
        damage = self._add_cycles(parted if excluded else joined)
        self.more += (
            self._damage(counting.close(np.concatenate(self.residues_with), (), residue_rule)) - damage
        )
        self.from_steps += damage - self._damage(parted)
        self.steps += [Event("", time, time, "step") for time in points["time"][rezeros].tolist()]
        self.counts.append((file, self.cycles, self.damage))
        self.residues, self.residues_with, self.cycles, self.damage, self.due = [], [], 0.0, 0.0, math.nan

    def _damage(self, cycles: Booked) -> float:
        # What was left out may lie above the tensile strength, where no rule for mean stress holds.
        return float(self.detail.damage(cycles.range, cycles.mean, strict=False) @ cycles.count)

    def _add_block(self, block: Screened) -> None:
        block = block.converted(self.channel.unit)
        closed, residue = counting.count(block, self.left_out, self.spans)
        damage = self._add_cycles(closed)
        self.residues.append(residue)
        if (block.flags[block.core] & self.left_out & (SPIKE | DEAD)).any():
            closed, residue = counting.count(block, self.left_out & ~(SPIKE | DEAD))
            self.more += self._damage(closed) - damage
        self.residues_with.append(residue)

        values = block.usable(self.left_out)
        self.findings.add(block, self.left_out)
        self.peaks.add(values)
        counted = runs(~np.isnan(values))
        follows = bool(self.segments) and abs(block.start - self.due) * block.rate < 0.5
        self.seconds += float(np.diff(counted).sum()) / block.rate
        self.segments += len(counted) - (follows and not np.isnan(values[0]))
        self.due = math.nan if np.isnan(values[-1]) else block.end
        at = peak_indices(values, max(round(_POINTS * (block.end - block.start) / self.duration), 2))
        if not follows:
            self.outline.append(np.array([[block.start], [np.nan]]))
        self.outline.append(np.array([block.start + at / block.rate, values[at] * self.detail.scale.factor]))

    def _add_cycles(self, cycles: Booked) -> float:
        ranges, curve = self.detail.stress(cycles.range, cycles.mean), self.detail.curve
        damage = curve.damage_of_ranges(ranges) * cycles.count
        self.cycles, self.damage = self.cycles + float(cycles.count.sum()), self.damage + float(damage.sum())
        self.largest = max(self.largest, float(ranges.max(initial=0)))
        self.power += float((cycles.count * ranges**curve.slope).sum())
        np.add.at(self.by_passage, cycles.passage, damage)
        for kind in ("clipped", "spike", "marker"):
            self.by_kind[kind] += float(damage[cycles.flags & KINDS[kind] > 0].sum())
        self.spectrum = condense(
            np.append(self.spectrum[0], ranges), np.append(self.spectrum[1], cycles.count)
        )[:2]
        return float(damage.sum())

    def result(self, separate: bool) -> ChannelDamage:
        cycles, damage = sum(row[1] for row in self.counts), sum(row[2] for row in self.counts)
        self._check(damage)
        excluded = self.steps if "step" in self.screening.exclude else []
        by_class, shared = self._by_class()
        return ChannelDamage(
            name=self.channel.name,
            scale=self.detail.scale,
            cycles=cycles,
            damage=damage,
            damage_with_left_out=damage + self.more,
            largest_range=self.largest,
            equivalent_range=(self.power / self.detail.curve.cycles) ** (1 / self.detail.curve.slope),
            by_class=by_class,
            by_file=self.counts if separate else None,
            shares={kind: own / (damage or 1) for kind, own in self.by_kind.items()},
            step_share=self.from_steps / (damage or 1),
            shared_share=shared / (damage or 1),
            seconds=self.seconds,
            segments=self.segments,
            left_out=self.findings.seconds | ({"step": 0.0} if excluded else {}),
            spans=[
                self._located(span) for span in sorted(self.findings.spans + excluded, key=lambda e: e.start)
            ],
            peak_loss=self.peaks.share,
            spectrum=self.spectrum,
            outline=np.hstack(self.outline),
        )

    def _check(self, damage: float) -> None:
        name = self.channel.name
        if not self.seconds:
            raise StrainwiseError(
                f"{name!r} is {' or '.join(self.findings.counts)} throughout. See: strainwise info"
            )
        if not math.isfinite(damage):
            raise StrainwiseError(
                f"{name!r} has a range of {self.largest:.3g}, which is no stress. See: strainwise info"
            )
        # Between files that have no common clock, a change of level is a change of load.
        starts = [] if self.record.clocked else [each.offset for each in self.record.inputs]
        within = [step for step in self.steps if all(abs(step.start - start) > 1e-6 for start in starts)]
        if within and self.from_steps > counting.MATERIAL * damage:
            step = self._located(within[0])
            raise StrainwiseError(
                f"{name!r} steps to a new level at {step.start:.7g} s of {step.file}, and stays there. If "
                f"the gauge was re-zeroed, give {option('exclude', 'step')}: the damage is "
                f"{damage - self.from_steps:.3g}. If that is load, give {option('keep', 'step')}: it is "
                f"{damage:.3g}."
            )
        spikes = self.findings.counts["spike"]
        if counting.spikes_in_doubt(self.screening, spikes, self.channel.rate, damage, self.more):
            raise StrainwiseError(
                f"{name!r} has {spikes} spikes, and at {self.channel.rate:g} Hz a real load can be as short. "
                f"If they are faults, give {option('exclude', 'spike')}: the damage is {damage:.3g}. If they "
                f"are load, give {option('keep', 'spike')}."
            )

    def _by_class(self) -> tuple[dict[str, float] | None, float]:
        if self.passages is None:
            return None, 0.0
        rows = self.passages.rows
        labels, classes = np.unique([event.label for event in rows], return_inverse=True)
        lanes = np.unique([event.lane or "" for event in rows], return_inverse=True)[1]
        weights = np.array([event.weight for event in rows], float)
        damage, together = attribution.shared_out(
            self.by_passage[:-1], self.spans, classes, lanes, weights, self.detail.curve.slope
        )
        by_class = dict(zip(labels.tolist(), np.bincount(classes, damage).tolist(), strict=True))
        by_class[attribution.UNATTRIBUTED] = by_class.pop(attribution.UNATTRIBUTED, 0) + float(
            self.by_passage[-1]
        )
        return by_class, float(damage[together].sum())

    def _located(self, span: Event) -> Event:
        """A span timed from the file in which it starts. A gap goes with the file before it."""
        file, offset = self.record.locate(span.start + (-1e-6 if span.label == GAP else 1e-6))
        return replace(span, file=file, start=round(span.start - offset, 6), end=round(span.end - offset, 6))
