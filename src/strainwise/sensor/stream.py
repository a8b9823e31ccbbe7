"""Prediction chunk by chunk, in the channels' own units."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from strainwise.dsp.fir import Delayed, Fir
from strainwise.errors import StrainwiseError
from strainwise.nn.kernel import Array
from strainwise.recording import Floats
from strainwise.sensor.estimator import Estimator, Running
from strainwise.sensor.scaling import Scaling, mirrored

_CHUNK = 2**16


@dataclass(frozen=True, eq=False)
class Predictor:
    """The band filter, standardising, and the mean of estimators that are alike but for their weights."""

    band: Fir | None
    inputs: Scaling
    outputs: Scaling
    members: tuple[Estimator, ...]

    @property
    def delay(self) -> int:
        """How many later samples a prediction waits for."""
        return (self.band.lead if self.band else 0) + self.members[0].delay

    @property
    def lead_in(self) -> int:
        """Rows of padding before a run."""
        return (2 * self.band.lead if self.band else 0) + self.members[0].warm_up

    @property
    def rest(self) -> Floats | None:
        """The inputs beyond a run's ends, unless they follow from the run."""
        return None if self.band or self.members[0].held else self.inputs.mean

    def extended(self, x: Floats, before: int, after: int) -> Floats:
        """A run with padding: `rest`, or its end samples held, or mirrored where there is a band."""
        padded = mirrored(x, before, after, self.band.lead if self.band else 1)
        if self.rest is not None:
            padded = padded.astype(np.float64)
            padded[:before] = padded[len(padded) - after :] = self.rest
        return padded

    def __call__(self, x: Floats) -> Floats:
        stream = Stream(self)
        return np.concatenate([stream.push(x), stream.finish()])


class Stream:
    """Takes one unbroken run in chunks of any size. Its outputs, joined, are the prediction for the whole.

    A row comes out once `latency` later rows have gone in, and `finish` gives the last ones.
    """

    def __init__(self, predictor: Predictor, observer: Callable[[Array], None] | None = None) -> None:
        """`observer` is shown the run as the estimators see it: in band, and standardised."""
        self.latency = predictor.delay
        self._predictor, self._observer = predictor, observer
        self._band = predictor.band and Delayed(predictor.band)
        self._reach = predictor.band.lead if predictor.band else 1
        self._origin = predictor.lead_in + (predictor.band.lead if predictor.band else 0)
        self._members = [Running(member, self._origin) for member in predictor.members]
        self._given = self._done = 0  # rows from the caller, and rows through the stages with the padding
        self._recent: Floats = np.empty((0, len(predictor.inputs.mean)))
        self._started = self._finished = False

    def push(self, chunk: ArrayLike) -> Floats:
        """Take `[sample, input]` in the sensor's order and units, and give `[sample, output]`."""
        x, width = np.asarray(chunk), self._recent.shape[1]
        x = x[:, None] if x.ndim == 1 and width == 1 else x
        if self._finished:
            raise StrainwiseError("This stream has finished. Start another with sensor.stream().")
        if x.ndim != 2 or x.shape[1] != width:
            raise StrainwiseError(f"Give a row for each sample and {width} columns, not shape {x.shape}.")
        if not np.isfinite(x).all():
            raise StrainwiseError("A stream cannot cross a missing value. Finish it, and start another.")
        self._given += len(x)
        if not self._started:
            x = self._recent = np.concatenate([self._recent, x])
            if len(x) < self._reach:
                return self._run(x[:0])
            self._started = True
            return self._run(self._predictor.extended(x, self._predictor.lead_in, 0))
        self._recent = np.concatenate([self._recent[-self._reach :], x[-self._reach :]])
        return self._run(x)

    def finish(self) -> Floats:
        x, done, self._finished = self._recent, self._finished, True
        if done or not len(x):
            return self._run(x[:0])
        if self._started:
            return self._run(self._predictor.extended(x, 0, self.latency)[len(x) :])
        return self._run(self._predictor.extended(x, self._predictor.lead_in, self.latency))

    def _run(self, x: Floats) -> Floats:
        predictor, size = self._predictor, max(_CHUNK, 8 * self._reach)
        y = np.empty((len(x), len(predictor.outputs.mean)))
        for first in range(0, len(x), size):
            part = x[first : first + size]
            seen = predictor.inputs.apply(self._band.push(part.astype(np.float64)) if self._band else part)
            if self._observer:
                row = self._done + first - self._origin
                self._observer(seen[max(0, -row) : max(0, self._given - row)])
            total = sum(member.push(seen) for member in self._members)
            y[first : first + size] = predictor.outputs.undo(np.divide(total, len(self._members)))
        early = max(0, predictor.lead_in + predictor.delay - self._done)
        self._done += len(x)
        return y[early:]
