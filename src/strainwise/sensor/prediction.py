"""Predict a recording piece by piece, and keep account of what should not be trusted."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from strainwise.channel import Estimate
from strainwise.dsp.alignment.segments import align_pieces
from strainwise.dsp.screening.flags import DEFAULT, Findings
from strainwise.dsp.spans import runs
from strainwise.errors import StrainwiseError, option
from strainwise.events import Event, Events
from strainwise.plumbing.parallel import reuse_memory
from strainwise.recording import Channel, ChannelSpec, Floats, Recording, same_rate
from strainwise.sensor.account import Account, DamageCount, PredictedDamage, judged
from strainwise.sensor.channels import faults_in_words
from strainwise.sensor.holes import Run
from strainwise.sensor.training_range import Watch

if TYPE_CHECKING:
    from strainwise.sensor.model import VirtualSensor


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
        self._outside: list[Event] = []
        self._run: Run | None = None
        slow, resting = sensor.predictor.slow_rows, sensor.predictor.resting
        self._watch = Watch(sensor.training_range, slow, slow if resting else 0)
        self._counts = [DamageCount(sensor.settings.slope, self._watch) for _ in sensor.outputs]

    def of(self, pieces: Iterable[Recording]) -> Iterator[Recording]:
        """The outputs for consecutive pieces of a recording, with a row for each of their rows.

        Only the last piece has an `estimate`, as that depends on the whole recording.
        """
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
            while len(waiting) > 1 and sum(map(len, ready)) >= len(waiting[0].channels[0].values):
                yield self._filled(waiting.pop(0), ready)
        ready += self._end_run()
        if self._rows == self._missing:
            raise StrainwiseError(
                f"{self._name} has no row in which every input is usable. See `strainwise info` for missing "
                f"and dead spans. If an input only holds its level, fit with {option('keep_flat')}."
            )
        for piece in waiting[:-1]:
            yield self._filled(piece, ready)
        yield self._with_estimates(self._filled(waiting[-1], ready))

    @cached_property
    def account(self) -> Account:
        damage, verdict = [], self._sensor.verdict
        clipped = any(own.clipped for own in self._found.values())
        unsettled = self._unsettled / self._watch.decided
        for spec, count in zip(self._sensor.outputs, self._counts, strict=True):
            (total, outside), (low, high) = count.totals(), self._sensor.damage_interval[spec.name]
            share = outside / (total or 1)
            found = judged(verdict[spec.name], share, clipped, unsettled * (self._segments > 1))
            damage.append(PredictedDamage(spec.name, total, total * low, total * high, share, *found))
        flagged = sum(end - first for first, end, _ in self._watch.spans) / self._watch.decided
        return Account(
            self._rows,
            self._missing,
            self._segments,
            Events(self._outside),
            flagged,
            tuple(damage),
            faults_in_words(self._found),
            unsettled,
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
                    self._run = Run(self._sensor.predictor, self._watch, now, clock.rate)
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
            Channel(spec.name, np.ascontiguousarray(column), clock.rate, spec.unit, clock.starts)
            for spec, column in zip(self._sensor.outputs, y[:rows].T, strict=True)
        )
        return replace(piece, channels=channels)

    def _with_estimates(self, piece: Recording) -> Recording:
        intervals, slope = self._sensor.damage_interval, self._sensor.settings.slope
        channels = tuple(
            replace(channel, estimate=Estimate(own.verdict, *intervals[own.name], slope, own.doubt))
            for channel, own in zip(piece.channels, self.account.damage, strict=True)
        )
        return replace(piece, channels=channels)


def _usable(piece: Recording) -> NDArray[np.bool_]:
    return np.asarray(np.logical_and.reduce([np.isfinite(channel.values) for channel in piece.channels]))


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
