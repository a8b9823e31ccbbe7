"""The whole way from inputs to outputs, in the channels' own units, chunk by chunk."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from strainwise.dsp.fir import Delayed, Fir
from strainwise.errors import StrainwiseError
from strainwise.nn.kernel import Array
from strainwise.nn.layer import share
from strainwise.plumbing.blas import one_blas_thread
from strainwise.recording import Floats
from strainwise.sensor.stages.conditioning import Mixing, Scaling, mirrored
from strainwise.sensor.stages.estimator import Estimator, Late, Running
from strainwise.sensor.stages.resting import Excess, Resting

_CHUNK, _WORTH_THREADS = 2**16, 2**11  # rows
_FORGOTTEN = 2**12  # rows, after which a network no longer knows how it began

Observer = Callable[[Array, Array], None]
"""Is shown a run as the estimators see it, and the slow part that they do not see, both standardised."""


@dataclass(frozen=True, eq=False)
class Predictor:
    """These stages in turn: `mixing`, `band`, `inputs`, the mean of `members`, `restoration`, `outputs`.

    The members are alike but for their weights. Without the restoration this is the least-squares prediction.
    With `resting`, an unfamiliar resting level goes round the members.
    """

    inputs: Scaling
    outputs: Scaling
    members: tuple[Estimator, ...]
    mixing: Mixing | None = None
    band: Fir | None = None
    restoration: Fir | None = None
    resting: Resting | None = None

    @property
    def band_lead(self) -> int:
        return self.band.lead if self.band else 0

    @property
    def slow_rows(self) -> int:
        """About how slow a change must be for the members not to see it. 0 if they see all."""
        return max(self.band_lead, self.resting.window // 4 if self.resting else 0)

    @property
    def delay(self) -> int:
        """How many later samples a prediction waits for."""
        return self.band_lead + self.members[0].delay + (self.restoration.lead if self.restoration else 0)

    @property
    def lead_in(self) -> int:
        """Rows of padding before a run."""
        return 2 * self.band_lead + self.members[0].warm_up

    @property
    def first_rows(self) -> int:
        """Rows of a run that its padding is made from."""
        return max(self.band_lead, 2 if self.mixing and self.mixing.rising.any() else 1)

    @property
    def rest(self) -> Floats | None:
        """The mixed inputs beyond a run's ends, unless they follow from the run."""
        return None if self.band or self.members[0].held else self.inputs.mean

    def mixed(self, x: Floats) -> Floats:
        return self.mixing.apply(x) if self.mixing else x

    def extended(self, x: Floats, before: int, after: int) -> Floats:
        """A mixed run with padding: `rest`, or its end samples held, or mirrored where there is a band."""
        padded = mirrored(x, before, after, self.band_lead or 1)
        if self.rest is not None:
            padded = padded.astype(np.float64)
            padded[:before] = padded[len(padded) - after :] = self.rest
        return padded

    def __call__(self, x: Floats) -> Floats:
        stream = SensorStream(self)
        return np.concatenate([stream.push(x), stream.finish()])


class SensorStream:
    """Takes one unbroken run in chunks of any size. Its outputs, joined, are the prediction for the whole.

    A row comes out once `latency` later rows have gone in, and `finish` gives the last ones.

    >>> stream = sensor.stream()
    >>> rows = [stream.push(chunk) for chunk in np.array_split(x, 50)] + [stream.finish()]
    """

    def __init__(
        self,
        predictor: Predictor,
        observer: Observer | None = None,
        sums: tuple[Floats, Floats] | None = None,
    ) -> None:
        self._sums = sums  # the matrix and the offset that make derived inputs of the caller's columns
        self.latency = predictor.delay
        self._predictor, self._observer = predictor, observer
        self._band = predictor.band and Delayed(predictor.band)
        self._unfiltered = Late(predictor.band_lead)
        self._restoration = predictor.restoration and Delayed(predictor.restoration)
        self._excess = predictor.resting and Excess(predictor.resting)
        self._static = Late(predictor.members[0].delay)
        self._origin = predictor.lead_in + predictor.band_lead
        # A long band filter needs far more padding than the members do.
        frf = predictor.members[0].frf
        self._idle = min(
            max(self._origin - _FORGOTTEN - (len(frf.taps) if frf else 0), 0), 2 * predictor.band_lead
        )
        self._members = [Running(member, self._origin - self._idle) for member in predictor.members]
        self._given = self._done = 0  # rows from the caller, and rows through the stages with the padding
        # With no latency, a first row is due before a rising input has a step. It gets the outputs' means.
        self._guessed = int(predictor.first_rows > predictor.delay + 1)
        self._recent: Floats = np.empty((0, len(predictor.inputs.mean)))
        self._finished = False

    def push(self, chunk: ArrayLike) -> Floats:
        """Take `chunk[sample, input]` in the sensor's order and units, and give `[sample, output]`."""
        x, width, predictor = (
            np.asarray(chunk),
            len(self._sums[0] if self._sums else self._recent.T),
            self._predictor,
        )
        x = x[:, None] if x.ndim == 1 and width == 1 else x
        if self._finished:
            raise StrainwiseError("This stream has finished. Start another with sensor.stream().")
        if x.ndim != 2 or x.shape[1] != width:
            raise StrainwiseError(f"Give a row for each sample and {width} columns, not shape {x.shape}.")
        if not np.isfinite(x).all():
            raise StrainwiseError("A stream cannot cross a missing value. Finish it, and start another.")
        x = x @ self._sums[0] + self._sums[1] if self._sums else x
        first, before = not self._given and len(x), self._recent
        kept = predictor.first_rows + 1
        self._given, self._recent = self._given + len(x), np.concatenate([before, x[-kept:]])[-kept:]
        if self._done:
            x = predictor.mixed(np.concatenate([before[-1:], x]))[1:]
        elif self._given >= predictor.first_rows:
            x = predictor.extended(predictor.mixed(np.concatenate([before, x])), predictor.lead_in, 0)
        else:
            x = x[:0]
        y = self._run(x)
        return np.vstack([predictor.outputs.mean, y]) if first and self._guessed else y

    def finish(self) -> Floats:
        """End the run, and give the rows that are still due."""
        predictor, ended, self._finished = self._predictor, self._finished, True
        if ended or not self._given:
            return self._run(self._recent[:0])
        x = predictor.mixed(self._recent)
        if self._done:
            return self._run(predictor.extended(x, 0, self.latency)[len(x) :])
        return self._run(predictor.extended(x, predictor.lead_in, self.latency))

    @one_blas_thread()
    def _run(self, x: Floats) -> Floats:
        predictor = self._predictor
        if self._band and len(x) and self._done < self._idle:
            self._band.take(x[: self._idle].astype(np.float64))
            x, self._done = x[self._idle :], self._idle
        y, size = np.empty((len(x), len(predictor.outputs.mean))), max(_CHUNK, 8 * predictor.band_lead)
        for first in range(0, len(x), size):
            seen, excess = self._conditioned(x[first : first + size], self._done + first - self._origin)
            mean = self._mean(seen)
            if predictor.resting:
                mean += self._static.push(excess @ predictor.resting.gain)
            y[first : first + size] = predictor.outputs.undo(
                self._restoration.push(mean) if self._restoration else mean
            )
        early = max(0, predictor.lead_in + predictor.delay + self._guessed - self._done)
        self._done += len(x)
        return y[early:]

    def _mean(self, seen: Array) -> Floats:
        found: dict[Running, Array] = {}
        threads = None if len(seen) >= _WORTH_THREADS else 1
        share(lambda member: found.update({member: member.push(seen)}), self._members, threads)
        return np.divide(sum(found[member] for member in self._members), len(self._members))

    def _conditioned(self, x: Floats, row: int) -> tuple[Array, Array]:
        """In band, standardised and less the excess level, and that. They begin at `row` of the run."""
        scaling = self._predictor.inputs
        seen = scaling.apply(self._band.push(x.astype(np.float64)) if self._band else x)
        excess = self._excess.push(seen) if self._excess else seen[:, :0]
        seen = seen - excess if self._excess else seen
        if self._observer:
            own = slice(max(0, -row), max(0, self._given - row))  # the rest is padding
            lost = scaling.apply(self._unfiltered.push(x)) - seen if self._band else excess
            self._observer(seen[own], lost[own])
        return seen, excess
