"""Predict a recording piece by piece, and keep account of what should not be trusted."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from strainwise.channel import Estimate, Verdict
from strainwise.dsp.alignment.segments import LONGEST_HOLE, align_pieces
from strainwise.dsp.screening.flags import DEFAULT, Findings
from strainwise.dsp.spans import runs
from strainwise.errors import StrainwiseError, option
from strainwise.events import Event, Events
from strainwise.fatigue import rainflow
from strainwise.plumbing.parallel import reuse_memory
from strainwise.recording import Channel, ChannelSpec, Floats, Recording, same_rate
from strainwise.results import Percent, Result, Table
from strainwise.sensor.channels import faults_in_words
from strainwise.sensor.holes import PAST, filled
from strainwise.sensor.stages.predictor import Predictor, SensorStream
from strainwise.sensor.training_range import Watch

if TYPE_CHECKING:
    from strainwise.sensor.model import VirtualSensor


@dataclass(frozen=True)
class PredictedDamage:
    """An output's predicted pseudo-damage, a 90 % interval for the real one, and the flagged share."""

    name: str
    pseudo_damage: float
    low: float
    high: float
    outside_share: float
    verdict: Verdict


@dataclass(frozen=True, repr=False)
class Account(Result):
    """How far to trust the prediction of one recording.

    >>> predicted, account = sensor.assess("service.rsp")
    >>> account.outside.counts(), account.damage[0].low, account.cautions()
    """

    rows: int
    missing_rows: int
    segments: int
    outside: Events
    """Spans outside the training range, labelled "amplitude", "slow", "combination" or "frequency"."""
    outside_time_share: float
    damage: tuple[PredictedDamage, ...]
    screening: str = ""
    """What the screening has left out of the inputs or found clipped, in words."""
    unsettled_share: float = 0.0
    """The share of the time that lies within the sensor's `settling` of a segment's start."""

    def headline(self) -> str:
        return f"{self.rows} rows, {self.outside_time_share:.1%} of the time outside the training range"

    def as_table(self) -> Table:
        rows = [
            (d.name, d.pseudo_damage, d.low, d.high, Percent(d.outside_share), d.verdict) for d in self.damage
        ]
        return Table(("channel", "pseudo-damage", "90 % from", "to", "outside training", "verdict"), rows)

    def as_dict(self) -> dict[str, Any]:
        spans = [{"start": e.start, "end": e.end, "cause": e.label} for e in self.outside]
        return {**vars(self), "outside": spans, "damage": [asdict(damage) for damage in self.damage]}

    def cautions(self) -> list[str]:
        """What a reader of the prediction must be told."""
        notes = []
        if self.missing_rows:
            notes.append(
                f"{self.missing_rows} of {self.rows} rows have a missing or dead input, and no prediction."
            )
        notes += filter(None, [self.screening])
        if self.segments > 1:
            notes.append(
                f"There are {self.segments} unbroken segments, and the sensor starts anew in each. It is not "
                f"yet settled for {self.unsettled_share:.1%} of the time, so the damage may be too low."
            )
        if self.outside:
            shares = ", ".join(f"{d.outside_share:.1%} of the damage of {d.name!r}" for d in self.damage)
            notes.append(
                f"The inputs leave the training range {self.outside_time_share:.1%} of the time, first at "
                f"{self.outside[0].start:g} s. That gives {shares}, and the sensor is not validated there."
            )
        if "slow" in self.outside.counts():
            notes.append(
                "An input has a slow swing or a step, which the sensor takes for drift. If it is load, fit "
                "again on recordings that hold such loads, and widen the band if there is one."
            )
        return notes


class PiecewisePrediction:
    """The prediction of one recording. Once its pieces have all been drawn, `account` is complete.

    Rows with a missing or dead input are missing. The sensor runs on across a short hole or gap, and starts
    anew after a longer one.
    """

    def __init__(self, sensor: VirtualSensor) -> None:
        reuse_memory()
        self._sensor, self._name = sensor, "The recording"
        self._rows = self._missing = self._segments = self._unsettled = 0
        self._found: dict[str, Findings] = {}
        self._estimates = [
            Estimate(verdict, *sensor.damage_interval[name], sensor.settings.slope)
            for name, verdict in sensor.verdict.items()
        ]
        self._outside: list[Event] = []
        self._run: _Run | None = None
        slow, resting = sensor.predictor.slow_rows, sensor.predictor.resting
        self._watch = Watch(sensor.training_range, slow, slow if resting else 0)
        self._counts = [_DamageCount(sensor.settings.slope, self._watch) for _ in sensor.outputs]

    def of(self, pieces: Iterable[Recording]) -> Iterator[Recording]:
        """The outputs for consecutive pieces of a recording, with a row for each of their rows."""
        return self.of_aligned(self.aligned(pieces))

    def aligned(self, pieces: Iterable[Recording]) -> Iterator[Recording]:
        """The inputs as the sensor takes them."""
        sensor = self._sensor
        checked = (check_rates(piece, sensor.inputs) for piece in pieces)
        screening, flat = DEFAULT.of_inputs(len(sensor.inputs)), sensor.settings.keep_flat
        return align_pieces(
            checked, sensor.inputs, sensor.rate, keep_flat=flat, screening=screening, found=self._found
        )

    def of_aligned(self, pieces: Iterable[Recording]) -> Iterator[Recording]:
        waiting: list[Recording] = []  # pieces whose last rows still depend on the next one
        ready: list[Floats] = []
        for piece in pieces:
            self._name = piece.name
            waiting.append(piece)
            ready += self._advance(piece)
            while waiting and sum(map(len, ready)) >= len(waiting[0].channels[0].values):
                yield self._filled(waiting.pop(0), ready)
        ready += self._end_run()
        if self._rows == self._missing:
            raise StrainwiseError(
                f"{self._name} has no row in which every input is usable. See `strainwise info` for missing "
                f"and dead spans. If an input only holds its level, fit with {option('keep_flat')}."
            )
        for piece in waiting:
            yield self._filled(piece, ready)

    @property
    def account(self) -> Account:
        damage, verdict = [], self._sensor.verdict
        for spec, count in zip(self._sensor.outputs, self._counts, strict=True):
            (total, outside), (low, high) = count.totals(), self._sensor.damage_interval[spec.name]
            share = outside / (total or 1)
            damage.append(
                PredictedDamage(spec.name, total, total * low, total * high, share, verdict[spec.name])
            )
        flagged = sum(end - first for first, end, _ in self._watch.spans) / self._watch.decided
        return Account(
            self._rows,
            self._missing,
            self._segments,
            Events(self._outside),
            flagged,
            tuple(damage),
            faults_in_words(self._found),
            self._unsettled / self._watch.decided,
        )

    def _advance(self, piece: Recording) -> Iterator[Floats]:
        clock, x = piece.channels[0], np.stack([channel.values for channel in piece.channels], axis=1)
        usable = _usable(piece)
        self._rows, self._missing = self._rows + len(x), self._missing + int(np.count_nonzero(~usable))
        for first, end, time in clock.stretches():
            edges = np.unique([0, *runs(usable[first:end]).ravel(), end - first]).tolist()
            for a, b in pairwise(edges):
                now, rows = time + a / clock.rate, x[first + a : first + b]
                sound = usable[first + a]
                if not (self._run and self._run.reaches(now, 0 if sound else len(rows))):
                    yield from self._end_run()
                if sound and not self._run:
                    self._run = _Run(self._sensor.predictor, self._watch, now, clock.rate)
                if not self._run:
                    yield np.full((len(rows), len(self._counts)), np.nan)
                elif sound:
                    yield self._run.own(self._counted(self._run.push(now, rows)))
                else:
                    self._run.hold(now, rows)

    def _end_run(self) -> Iterator[Floats]:
        run, self._run = self._run, None
        if run:
            y = run.stream.finish()
            self._watch.end_run()
            self._segments += 1
            self._unsettled += min(
                self._watch.decided - run.first_row, round(self._sensor.settling * run.rate)
            )
            for first, end, cause in self._watch.spans[run.earlier_spans :]:
                a, b = (run.time + (row - run.first_row) / run.rate for row in (first, end))
                self._outside.append(Event(self._name, a, b, cause))
            yield run.own(np.concatenate([self._counted(y), np.full((len(run.hole), y.shape[1]), np.nan)]))

    def _counted(self, y: Floats) -> Floats:
        if len(y):
            for count, column in zip(self._counts, y.T, strict=True):
                count.push(column)
        return y

    def _filled(self, piece: Recording, ready: list[Floats]) -> Recording:
        clock, y = piece.channels[0], np.concatenate(ready)
        rows = len(clock.values)
        ready[:] = [y[rows:].copy()]
        y[np.flatnonzero(~_usable(piece))] = np.nan
        channels = tuple(
            Channel(
                spec.name,
                np.ascontiguousarray(column),
                clock.rate,
                spec.unit,
                clock.starts,
                estimate=estimate,
            )
            for spec, column, estimate in zip(self._sensor.outputs, y[:rows].T, self._estimates, strict=True)
        )
        return replace(piece, channels=channels)


def _usable(piece: Recording) -> NDArray[np.bool_]:
    return np.asarray(np.logical_and.reduce([np.isfinite(channel.values) for channel in piece.channels]))


class _Run:
    """A run under way, and where it began on the clock and in the watch's count of rows.

    Its rows include those that a short gap in the clock lacks. `hole` waits for the next usable row.
    """

    def __init__(self, predictor: Predictor, watch: Watch, time: float, rate: float) -> None:
        self.stream, self._mixing = SensorStream(predictor, watch.push), predictor.mixing
        self.time, self.rate = time, rate
        self.first_row, self.earlier_spans = watch.decided, len(watch.spans)
        self.hole: Floats = np.empty((0, len(predictor.inputs.mean)))
        self._past: Floats = self.hole
        self._taken = self._given = 0
        self._absent: list[int] = []

    def reaches(self, time: float, missing: int) -> bool:
        """Whether the run can go on at this time, with so many more rows missing."""
        return 0 <= self._late(time) <= LONGEST_HOLE - len(self.hole) - missing

    def hold(self, time: float, x: Floats) -> None:
        """Take rows that are not usable."""
        late = self._late(time)
        self._absent += range(self._taken, self._taken + late)
        self.hole = np.concatenate([self.hole, np.full((late, x.shape[1]), np.nan), x])
        self._taken += late + len(x)

    def push(self, time: float, x: Floats) -> Floats:
        self.hold(time, x[:0])
        self._taken += len(x)
        if len(self.hole):
            x = np.concatenate([filled(self._past, self.hole, x[0], self._mixing), x])
        self.hole, self._past = self.hole[:0], np.concatenate([self._past, x[-PAST:]])[-PAST:]
        return self.stream.push(x)

    def own(self, y: Floats) -> Floats:
        """The next outputs, without those for rows that the recording does not have."""
        first, self._given = self._given, self._given + len(y)
        due = bisect_left(self._absent, self._given)
        absent, self._absent = self._absent[:due], self._absent[due:]
        return np.delete(y, np.subtract(absent, first), axis=0) if absent else y

    def _late(self, time: float) -> int:
        return round((time - self.time) * self.rate) - self._taken


class _DamageCount:
    """A predicted channel's pseudo-damage, and the part from cycles that turn outside the training range."""

    def __init__(self, slope: float, watch: Watch) -> None:
        self._slope, self._watch, self._rows = slope, watch, 0
        self._open, self._open_at = np.empty(0), np.empty(0, np.int64)
        self._sums = np.zeros(2)
        # Start, end and damage of the open half cycles, and of whole ones in rows not yet decided.
        self._halves = self._waiting = np.empty((3, 0))

    def push(self, y: Floats) -> None:
        at = np.concatenate([self._open_at, self._rows + np.arange(len(y))])
        cycles = rainflow(np.concatenate([self._open, y]))
        self._open, self._open_at, self._rows = cycles.residue, at[cycles.residue_at], self._rows + len(y)
        new = np.stack([at[cycles.start], at[cycles.end], cycles.count * cycles.range**self._slope])
        whole = np.hstack([self._waiting, new[:, cycles.count == 1]])
        ready = whole[1] < self._watch.decided
        self._sums += self._added(whole[:, ready])
        self._halves, self._waiting = new[:, cycles.count != 1], whole[:, ~ready]

    def totals(self) -> tuple[float, float]:
        """All damage so far, and the flagged part."""
        damage, flagged = self._sums + self._added(np.hstack([self._waiting, self._halves]))
        return float(damage), float(flagged)

    def _added(self, cycles: Floats) -> Floats:
        edges = [edge for span in self._watch.spans for edge in span[:2]]
        flagged = (np.searchsorted(edges, cycles[:2], "right") % 2).any(0)
        return np.array([cycles[2].sum(), cycles[2, flagged].sum()])


def ahead(pieces: Iterator[Recording]) -> Iterator[Recording]:
    """The same pieces, each made on another thread while the one before it is used."""
    context = copy_context()

    def draw() -> Recording | None:
        return context.run(lambda: next(pieces, None))

    with ThreadPoolExecutor(1) as executor:
        coming = executor.submit(draw)
        while (piece := coming.result()) is not None:
            coming = executor.submit(draw)
            yield piece


def check_rates(recording: Recording, specs: Sequence[ChannelSpec]) -> Recording:
    """Thinning a faster channel would drop the fastest loads unseen, so that is left to the user."""
    for spec in specs:
        found = max(recording.channel(name).rate for name in spec.sources(recording))
        if not same_rate(found, spec.rate):
            remedy = (
                f"Resample it with `strainwise convert --resample {spec.rate:g}`"
                if found > spec.rate
                else f"Fit on recordings at {found:g} Hz"
            )
            raise StrainwiseError(
                f"{recording.name}: channel {spec.name!r} has a rate of {found:g} Hz, and the sensor's is "
                f"{spec.rate:g} Hz. {remedy}."
            )
    return recording
