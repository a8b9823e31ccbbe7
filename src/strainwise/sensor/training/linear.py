"""The linear part of a sensor: its length, sidedness and regularisation, chosen on validation data."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy import fft

from strainwise.dsp.fir import Fir
from strainwise.dsp.frf import cross_spectra, h1, refined_h1
from strainwise.dsp.spans import runs
from strainwise.sensor.stages.estimator import Estimator
from strainwise.sensor.training.dataset import Dataset
from strainwise.sensor.training.holdout import Fold

_LONGEST = 8192
_MOST_TAPS = 2**20  # times inputs squared, which bounds the work of inverting their spectra
_GAIN = 0.995  # what a longer, later-looking or less regularised filter must bring the error down to


@dataclass(frozen=True)
class Shape:
    length: int
    ahead: float = 0.5
    """The share of the taps that look at later inputs."""
    ridge: float = 1e-4
    plain: bool = False
    """H1 as it is, without refinement."""
    held: bool = True

    def fit(self, data: Dataset, fold: Fold) -> Fir:
        parts = [part for part in zip(data.x, data.y, fold.train, strict=True) if part[2].any()]
        if self.plain:
            learnt = [np.hstack([x[a:b], y[a:b]]) for x, y, used in parts for a, b in runs(used)]
            return h1(learnt, data.inputs, self.length, self.ridge).fir()
        x, y, used = zip(*parts, strict=True)
        lead = min(int(self.length * self.ahead), data.most_ahead)
        return refined_h1(x, y, used, self.length, lead, self.ridge, self.held)


@dataclass(frozen=True, eq=False)
class Linear:
    """An FRF of one shape for each fold of the data."""

    data: Dataset
    shape: Shape
    filters: tuple[Fir, ...]

    @classmethod
    def of(cls, data: Dataset, shape: Shape) -> Linear:
        filters = tuple(shape.fit(data, fold) for fold in data.folds)
        # A slow system, such as an integrator, would turn a held first sample into a load never seen.
        step, x = filters[0].taps.cumsum(0), np.concatenate([x[::16] for x in data.x])
        if shape.held and ((step @ (x.T @ x / len(x))) * step).sum(2).max() > 4**2:
            return cls.of(data, replace(shape, held=False))
        return cls(data, shape, filters)

    @classmethod
    def best(cls, data: Dataset, paper: bool) -> Linear:
        """Plain H1 for the paper. Otherwise refined, and one-sided where that does as well."""

        @cache
        def tried(shape: Shape) -> tuple[float, Linear]:
            linear = cls.of(data.first(data.folds_to_judge_by), shape)
            return linear.error, linear

        def best(shapes: list[Shape], patience: int = 3) -> Shape:
            return _first_good(shapes, lambda shape: tried(shape)[0], patience)

        longest = min(_LONGEST, _MOST_TAPS // data.inputs**2, max(map(len, data.x)) // 2)
        # Far more taps than samples cannot be estimated, and take the longest to try.
        longest = min(longest, max(2 * sum(map(len, data.x)) // data.inputs, 64))
        lengths = [2**k for k in range(3, longest.bit_length())]
        if paper:
            return tried(best([Shape(length, plain=True) for length in lengths], patience=4))[1].on(data)
        # Two-sided first: it fits whether the outputs lag the inputs or lead them.
        shape = best([Shape(length, 0.25) for length in lengths[1::2] or lengths])
        shape = best([replace(shape, ridge=ridge) for ridge in (1e-1, 1e-2, 1e-3, 1e-4, 1e-6, 1e-8)])
        shape = best([replace(shape, ahead=ahead) for ahead in (0, 1 / 32, 0.25, 0.5)])
        near = [length for length in lengths if shape.length // 2 <= length <= shape.length * 2]
        return tried(best([replace(shape, length=length) for length in near]))[1].on(data)

    def on(self, data: Dataset) -> Linear:
        """The same for data that have further folds."""
        further = (self.shape.fit(data, fold) for fold in data.folds[len(self.filters) :])
        return Linear(data, self.shape, (*self.filters, *further))

    @property
    def mean(self) -> Estimator:
        """One filter that does what the members do together."""
        taps, offsets = zip(*((frf.taps, frf.offset) for frf in self.filters), strict=True)
        return replace(self.members[0], frf=Fir(np.mean(taps, 0), self.filters[0].lead, np.mean(offsets, 0)))

    @property
    def members(self) -> tuple[Estimator, ...]:
        return tuple(Estimator("frf", self.data.outputs, frf, held=self.shape.held) for frf in self.filters)

    @cached_property
    def error(self) -> float:
        return self.data.error(self.data.validated(self.members))

    @cached_property
    def rings(self) -> bool:
        """Whether inputs from more than 256 samples ago make up a good part of an output."""
        frf = self.filters[0]
        size, late = 2 * len(frf.taps), frf.taps[frf.lead + 256 :]
        if not len(late):
            return False
        response = fft.rfft(late, size, axis=0)
        power = ((response @ cross_spectra(self.data.x, size)) * response.conj()).sum(2).real.mean(0)
        return bool(power.max() > 0.05)

    def with_states(self, fold: int, count: int) -> Fir:
        """Add columns that sum up what past inputs mean for future outputs: the FRF's balanced states.

        They hand a network the amplitude and phase of lightly damped modes, which it is slow to learn.
        """
        frf = self.filters[fold]
        length, outputs, inputs = frf.taps.shape
        horizons = np.unique(np.geomspace(1, length, 2 + 192 // outputs).astype(int))
        past = np.pad(frf.taps, ((0, length), (0, 0), (0, 0)))[horizons + np.arange(length)[:, None]]
        past[: frf.lead] = 0
        # Late horizons are sparser, so each stands for more of them.
        past = (past * np.sqrt(np.diff(horizons, prepend=0))[:, None, None]).reshape(length, -1, inputs)
        spectra = cross_spectra(self.data.x, 2 * length)
        spread = fft.irfft(fft.rfft(past, 2 * length, axis=0) @ spectra, axis=0)[:length]
        variances, directions = np.linalg.eigh(np.tensordot(spread, past, ([0, 2], [0, 2])))
        scale = 0.5 / np.sqrt(np.maximum(variances[-count:], 0) + 1e-4 * variances[-1])
        states = (directions[:, -count:] * scale).T @ past
        offset = np.concatenate([np.broadcast_to(frf.offset, outputs), np.zeros(len(scale))])
        return Fir(np.concatenate([frf.taps, states], axis=1), frf.lead, offset)


def _first_good(shapes: list[Shape], error: Callable[[Shape], float], patience: int) -> Shape:
    """Go through the shapes from the plainest on, until `patience` in a row have brought no real gain."""
    chosen = 0
    for index, shape in enumerate(shapes):
        if error(shape) < _GAIN * error(shapes[chosen]) - 2e-5:
            chosen = index
        # While nothing fits, the response may yet lie behind a long dead time.
        if index - chosen >= patience and error(shapes[chosen]) < 0.7:
            break
    return shapes[chosen]
