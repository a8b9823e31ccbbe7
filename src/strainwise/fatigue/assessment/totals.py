"""One channel's running totals, and the result that they end in."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, repeat

import numpy as np

from strainwise.channel import Channel
from strainwise.derive.deriver import Deriver
from strainwise.dsp.screening.flags import (
    DEAD,
    GAP,
    SPIKE,
    STEP,
    Findings,
    Screened,
    Screener,
    Screening,
    dead_if_flat,
)
from strainwise.dsp.screening.quality import PeakLoss
from strainwise.dsp.spans import runs
from strainwise.envelope import peak_indices
from strainwise.errors import StrainwiseError, option
from strainwise.events import Event, Events
from strainwise.fatigue.assessment import attribution, counting
from strainwise.fatigue.assessment.attribution import POINT, Points
from strainwise.fatigue.assessment.counting import Booked
from strainwise.fatigue.assessment.inputs import Record
from strainwise.fatigue.assessment.results import ChannelDamage, Duty
from strainwise.fatigue.assessment.schedule import Played, Schedule, joined, times
from strainwise.fatigue.assessment.sums import Sums
from strainwise.fatigue.kernel import Indices, Values

_POINTS = 6000  # in the outline of the signal


class DoubtError(StrainwiseError):
    """Only the user can say what a channel's damage is."""


@dataclass
class _Event:
    """The damage of the cycles that have closed, in all repeats, and the points that are still open."""

    repeats: int
    damage: float = 0.0
    residues: list[Points] = field(default_factory=lambda: [np.empty(0, POINT)])
    # A second count keeps what was left out but could have been load.
    residues_with: list[Points] = field(default_factory=lambda: [np.empty(0, POINT)])


class Totals:
    """Takes a channel's pieces in time order. Its memory grows only with the number of gaps and events.

    A count is made of events. Without a schedule there is one, and it is played once.
    """

    def __init__(
        self, channel: Channel, sums: Sums, screening: Screening, record: Record, passages: Events | None
    ) -> None:
        self.channel, self.sums, self.screening, self.record = channel, sums, screening, record
        self.detail, self.passages, self.left_out = sums.detail, passages, screening.left_out & ~STEP
        self.duration = sum(each.seconds for each in record.inputs)
        self.spans = np.array([(e.start, e.end) for e in passages or ()]).reshape(-1, 2)
        self.findings, self.peaks, self.smeared_step = Findings(), PeakLoss(), math.nan
        self.screener = Deriver(channel.derivation, screening) if channel.derivation else Screener(screening)
        self.counts: list[tuple[str, float, float]] = []
        self.outline: list[Values] = []
        self.steps: list[Event] = []
        self.events: list[_Event] = []
        self.by_event: list[float] = []
        self.seconds = self.due = self.more = self.from_steps = self.per_pass = 0.0
        self.segments = 0

    def begin_event(self, repeats: int = 1) -> None:
        self.end_run()
        self.events.append(_Event(repeats))

    def push(self, piece: Mapping[str, Channel]) -> None:
        own = self.screener
        for block in (
            own.push(piece.values()) if isinstance(own, Deriver) else own.push(piece[self.channel.name])
        ):
            self._add_block(block)

    def end_run(self) -> None:
        """The next samples are from another measurement, so they are screened on their own."""
        for block in self.screener.flush():
            self._add_block(block)

    def end_count(self, file: str, rule: str, order: Sequence[int] = (0,)) -> None:
        """Close what is open when the events are played in `order`."""
        self.end_run()
        events, rows = self.events, np.bincount(order).tolist()
        points = [np.concatenate(event.residues) for event in events]
        rezeros = [counting.rezeros(each, self.screening) for each in points]
        uncut = [each[:0] for each in rezeros]

        def played(points: list[Points], cuts: list[Indices], rule: str = rule) -> list[Played]:
            return [*map(Played.of, points, cuts, (e.repeats for e in events), rows, repeat(rule))]

        def damage_of(own: list[Played], rule: str = rule) -> float:
            return sum(map(self._damage, chain((each.cycles for each in own), joined(own, order, rule))))

        cuts = rezeros if "step" in self.screening.exclude else uncut
        own = played(points, cuts)
        apart = [self.sums.add(each.cycles) for each in own]
        damage = sum(apart) + sum(map(self.sums.add, joined(own, order, rule)))
        self.by_event = [
            event.damage + closed + count * self._damage(counting.close(each.residue))
            for event, closed, count, each in zip(events, apart, rows, own, strict=True)
        ]
        self.per_pass = sum(e.damage for e in events) + damage_of(played(points, cuts, "repeat"), "repeat")
        if self.findings.counts or any(map(len, rezeros)):
            with_left_out = [np.concatenate(event.residues_with) for event in events]
            self.more += damage_of(played(with_left_out, uncut)) - damage
            self.from_steps += damage - damage_of(played(points, rezeros))
        for each, at in zip(points, rezeros, strict=True):
            self.steps += [Event("", time, time, "step") for time in each["time"][at].tolist()]
        self.counts.append((file, self.sums.cycles, self.sums.damage))
        self.events, self.due, self.sums.cycles, self.sums.damage = [], math.nan, 0.0, 0.0

    def _damage(self, cycles: Booked) -> float:
        # What was left out may lie above the tensile strength, where no rule for mean stress holds.
        return float(self.detail.damage(cycles.range, cycles.mean, strict=False) @ cycles.count)

    def _add_block(self, block: Screened) -> None:
        block, event = block.converted(self.channel.unit), self.events[-1]
        if self.record.clocked and len(self.record.inputs) > 1:  # as in the monitor
            block = replace(block, flags=dead_if_flat(block.flags))
        closed, residue = counting.count(block, self.left_out, self.spans)
        damage = self.sums.add(times(closed, event.repeats))
        event.damage += damage
        event.residues.append(residue)
        if (block.flags[block.core] & self.left_out & (SPIKE | DEAD)).any():
            closed, residue = counting.count(block, self.left_out & ~(SPIKE | DEAD))
            self.more += self._damage(closed) * event.repeats - damage
        event.residues_with.append(residue)

        if isinstance(self.screener, Deriver) and self.screener.smears and math.isnan(self.smeared_step):
            stepped = np.flatnonzero(block.flags[block.core] & STEP)
            self.smeared_step = block.start + stepped[0] / block.rate if len(stepped) else math.nan
        values = block.usable(self.left_out)
        self.findings.add(block, self.left_out)
        self.peaks.add(values if event.repeats == 1 else values * event.repeats**0.2)  # It weighs by slope 5.
        counted = runs(~np.isnan(values))
        follows = bool(self.segments) and abs(block.start - self.due) * block.rate < 0.5
        self.seconds += float(np.diff(counted).sum()) / block.rate * event.repeats
        self.segments += len(counted) - (follows and not np.isnan(values[0]))
        self.due = math.nan if np.isnan(values[-1]) else block.end
        at = peak_indices(values, max(round(_POINTS * (block.end - block.start) / self.duration), 2))
        if not follows:
            self.outline.append(np.array([[block.start], [np.nan]]))
        self.outline.append(np.array([block.start + at / block.rate, values[at] * self.detail.scale.factor]))

    def result(self, separate: bool, schedule: Schedule | None) -> ChannelDamage:
        cycles, damage = sum(row[1] for row in self.counts), sum(row[2] for row in self.counts)
        self._check(damage)
        excluded = self.steps if "step" in self.screening.exclude else []
        by_class, shared = self._by_class()
        sums, curve, unit, duty = self.sums, self.detail.curve, self.detail.scale.unit, None
        if schedule:
            rows = [*zip(schedule.names, schedule.repeats, self.by_event, strict=True)]
            between, inputs = damage - sum(self.by_event), self.record.inputs
            seconds = sum(each.seconds * n for each, n in zip(inputs, schedule.repeats, strict=True))
            duty = Duty(rows, between * (abs(between) > 1e-12 * damage), self.per_pass, seconds)
        return ChannelDamage(
            name=self.channel.name,
            scale=self.detail.scale,
            cycles=cycles,
            damage=damage,
            damage_with_left_out=damage + self.more,
            largest_range=sums.largest,
            equivalent_range=(sums.power / curve.cycles) ** (1 / curve.slope),
            by_class=by_class,
            by_file=self.counts if separate else None,
            shares={kind: own / (damage or 1) for kind, own in sums.by_kind.items()},
            lower_bound="clipped" in self.findings.counts
            or ("clipped" not in self.screening.keep and sums.by_kind["clipped"] >= 0.01 * (damage or 1)),
            step_share=self.from_steps / (damage or 1),
            shared_share=shared / (damage or 1),
            seconds=self.seconds,
            segments=self.segments,
            left_out=self.findings.seconds | ({"step": 0.0} if excluded else {}),
            spans=self._located(sorted(self.findings.spans + excluded, key=lambda e: e.start)),
            peak_loss=self.peaks.share,
            spectrum=sums.spectrum,
            outline=np.hstack(self.outline),
            starts=[(each.head.name, each.offset) for each in self.record.inputs],
            matrix=sums.histograms.matrix(unit),
            crossings=sums.histograms.crossings(unit),
            worst_cycles=sums.worst(self.record),
            cycle_list=sums.listed(self.record),
            duty=duty,
        )

    def _check(self, damage: float) -> None:
        name = self.channel.name
        if not self.seconds:
            raise StrainwiseError(
                f"{name!r} is {' or '.join(self.findings.counts)} throughout. See: strainwise info"
            )
        if not math.isfinite(damage):
            raise StrainwiseError(
                f"{name!r} has a range of {self.sums.largest:.3g}, which is no stress. See: strainwise info"
            )
        if not (math.isnan(self.smeared_step) or "step" in self.screening.keep | self.screening.exclude):
            (step,) = self._located([Event("", self.smeared_step, self.smeared_step)])
            raise DoubtError(
                f"A source of {name!r} steps to a new level at {step.start:.7g} s of {step.file}, and the "
                "filter makes a cycle of that. If the gauge was re-zeroed, give "
                f"{option('exclude', 'step')}. If that is load, give {option('keep', 'step')}."
            )
        # Between files that have no common clock, a change of level is a change of load.
        starts = [] if self.record.clocked else [each.offset for each in self.record.inputs]
        within = [step for step in self.steps if all(abs(step.start - start) > 1e-6 for start in starts)]
        if within and self.from_steps > counting.MATERIAL * damage:
            (step,) = self._located(within[:1])
            raise DoubtError(
                f"{name!r} steps to a new level at {step.start:.7g} s of {step.file}, and stays there. If "
                f"the gauge was re-zeroed, give {option('exclude', 'step')}: the damage is "
                f"{damage - self.from_steps:.3g}. If that is load, give {option('keep', 'step')}: it is "
                f"{damage:.3g}."
            )
        spikes = self.findings.counts["spike"]
        if counting.spikes_in_doubt(self.screening, spikes, self.channel.rate, damage, self.more):
            raise DoubtError(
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
        company = attribution.Company.of(
            self.sums.by_passage[:-1], self.spans, classes, lanes, weights, self.detail.curve.slope
        )
        damage, together = company.shared_out(self.sums.by_passage[:-1]), company.together
        by_class = dict(zip(labels.tolist(), np.bincount(classes, damage).tolist(), strict=True))
        by_class[attribution.UNATTRIBUTED] = by_class.pop(attribution.UNATTRIBUTED, 0) + float(
            self.sums.by_passage[-1]
        )
        return by_class, float(damage[together].sum())

    def _located(self, spans: list[Event]) -> list[Event]:
        """Each span timed from the file in which it starts. A gap goes with the file before it."""
        files, offsets = self.record.locate([e.start + (-1e-6 if e.label == GAP else 1e-6) for e in spans])
        return [
            replace(e, file=file, start=round(e.start - offset, 6), end=round(e.end - offset, 6))
            for e, file, offset in zip(spans, files, offsets.tolist(), strict=True)
        ]
