"""Predict a recording piece by piece, and keep account of what should not be trusted."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from strainwise.dsp.dead import runs
from strainwise.dsp.segments import align_pieces
from strainwise.errors import StrainwiseError
from strainwise.events import Event, Events
from strainwise.recording import Channel, Floats, Recording
from strainwise.sensor.channels import check_rates
from strainwise.sensor.fitting import Fitted
from strainwise.sensor.stream import Stream
from strainwise.sensor.trust import Tally, Watch


@dataclass(frozen=True)
class Damage:
    """An output's predicted pseudo-damage, an interval for the real one, and the flagged share."""

    name: str
    pseudo_damage: float
    low: float
    high: float
    outside_share: float


@dataclass(frozen=True)
class Account:
    rows: int
    missing_rows: int
    segments: int
    outside: Events
    """Spans in which the inputs leave the training range, labelled "amplitude" or "frequency"."""
    outside_time_share: float
    damage: tuple[Damage, ...]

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
        if self.segments > 1:
            notes.append(f"There are {self.segments} unbroken segments, and the sensor starts anew in each.")
        if self.outside:
            shares = ", ".join(f"{d.outside_share:.1%} of the damage of {d.name!r}" for d in self.damage)
            notes.append(
                f"The inputs leave the training range {self.outside_time_share:.1%} of the time, first at "
                f"{self.outside[0].start:g} s. That gives {shares}, and the sensor is not validated there."
            )
        return notes


class Prediction:
    """The prediction of one recording. Once its pieces have all been drawn, `account` is complete.

    Rows with a missing or dead input are missing, and the sensor starts anew after them and after a gap.
    """

    def __init__(self, sensor: Fitted) -> None:
        self._sensor, self._name = sensor, "The recording"
        self._rows = self._missing = self._segments = 0
        self._outside: list[Event] = []
        self._run: _Run | None = None
        self._watch = Watch(sensor.training_range)
        self._tallies = [Tally(sensor.settings.slope, self._watch) for _ in sensor.outputs]

    def of(self, pieces: Iterable[Recording]) -> Iterator[Recording]:
        """The outputs for consecutive pieces of a recording, with a row for each of their rows."""
        sensor = self._sensor
        checked = (check_rates(piece, sensor.inputs) for piece in pieces)
        return self.of_aligned(
            align_pieces(checked, sensor.inputs, sensor.rate, keep_flat=sensor.settings.keep_flat)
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
                "and dead spans. If an input only holds its level, fit with --keep-flat."
            )
        for piece in waiting:
            yield self._filled(piece, ready)

    @property
    def account(self) -> Account:
        damage = []
        for spec, tally in zip(self._sensor.outputs, self._tallies, strict=True):
            (total, outside), (low, high) = tally.totals(), self._sensor.damage_interval[spec.name]
            damage.append(Damage(spec.name, total, total * low, total * high, outside / (total or 1)))
        flagged = sum(end - first for first, end, _ in self._watch.spans) / (self._rows - self._missing)
        return Account(
            self._rows, self._missing, self._segments, Events(self._outside), flagged, tuple(damage)
        )

    def _advance(self, piece: Recording) -> Iterator[Floats]:
        clock, x = piece.channels[0], np.stack([channel.values for channel in piece.channels], axis=1)
        usable = np.logical_and.reduce([np.isfinite(channel.values) for channel in piece.channels])
        self._rows, self._missing = self._rows + len(x), self._missing + int(np.count_nonzero(~usable))
        for first, end, time in clock.stretches():
            edges = np.unique([0, *runs(usable[first:end]).ravel(), end - first]).tolist()
            for a, b in pairwise(edges):
                now, run = time + a / clock.rate, self._run
                if not (
                    usable[first + a] and run and abs(run.time + run.rows / run.rate - now) < 0.5 / run.rate
                ):
                    yield from self._end_run()
                if not usable[first + a]:
                    yield np.full((b - a, len(self._tallies)), np.nan)
                    continue
                if not self._run:
                    stream = Stream(self._sensor.predictor, self._watch.push)
                    self._run = _Run(stream, now, clock.rate, self._watch.decided, len(self._watch.spans))
                self._run.rows += b - a
                yield self._counted(self._run.stream.push(x[first + a : first + b]))

    def _end_run(self) -> Iterator[Floats]:
        run, self._run = self._run, None
        if run:
            y = run.stream.finish()
            self._watch.end_run()
            self._segments += 1
            for first, end, cause in self._watch.spans[run.earlier_spans :]:
                a, b = (run.time + (row - run.first_row) / run.rate for row in (first, end))
                self._outside.append(Event(self._name, a, b, cause))
            yield self._counted(y)

    def _counted(self, y: Floats) -> Floats:
        if len(y):
            for tally, column in zip(self._tallies, y.T, strict=True):
                tally.push(column)
        return y

    def _filled(self, piece: Recording, ready: list[Floats]) -> Recording:
        clock, y = piece.channels[0], np.concatenate(ready)
        rows = len(clock.values)
        ready[:] = [y[rows:].copy()]
        channels = tuple(
            Channel(spec.name, np.ascontiguousarray(column), clock.rate, spec.unit, clock.starts)
            for spec, column in zip(self._sensor.outputs, y[:rows].T, strict=True)
        )
        return replace(piece, channels=channels)


@dataclass
class _Run:
    """An unbroken run under way, and where it began on the clock and in the watch's count of rows."""

    stream: Stream
    time: float
    rate: float
    first_row: int
    earlier_spans: int
    rows: int = 0
