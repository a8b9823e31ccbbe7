"""Choose the FRF's length, sidedness and regularisation on validation data."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from strainwise.dsp.dead import runs
from strainwise.dsp.fir import Fir
from strainwise.dsp.frf import cross_spectra, h1, refined_h1
from strainwise.recording import Floats
from strainwise.sensor.dataset import Dataset
from strainwise.sensor.estimator import Estimator
from strainwise.sensor.holdout import Fold

_LONGEST = 8192
_GAIN = 0.995  # what a longer, later-looking or less regularised filter must bring the error down to


class _Shape(NamedTuple):
    length: int
    ahead: float = 0.0  # the share of the taps that look at later inputs
    ridge: float = 1e-4


def fit_frf(data: Dataset, paper: bool) -> tuple[Estimator, ...]:
    """An FRF for each fold: plain H1 for the paper, else refined and one-sided where that does as well."""

    @cache
    def fitted(shape: _Shape) -> tuple[float, tuple[Estimator, ...]]:
        fit = _plain if paper else _refined
        members = tuple(Estimator("frf", data.outputs, fit(data, fold, shape)) for fold in data.folds)
        return data.error(data.validated(members)), members

    def best(shapes: list[_Shape], patience: int = 2) -> _Shape:
        return _first_good(shapes, lambda shape: fitted(shape)[0], patience)

    longest = min(_LONGEST, max(map(len, data.x)) // 2)
    lengths = [2**k for k in range(3, 14) if 2**k <= longest] or [4]
    if paper:
        return fitted(best([_Shape(length) for length in lengths], patience=4))[1]
    # Two-sided first: it fits whether the outputs lag the inputs or lead them.
    shape = best([_Shape(length, 0.25) for length in lengths[1::2] or lengths], patience=3)
    shape = best([shape._replace(ridge=ridge) for ridge in (1e-1, 1e-2, 1e-3, 1e-4, 1e-6, 1e-8)], 3)
    shape = best([shape._replace(ahead=ahead) for ahead in (0, 1 / 32, 0.25, 0.5)], 4)
    near = [length for length in lengths if shape.length // 2 <= length <= shape.length * 2]
    return fitted(best([shape._replace(length=length) for length in near]))[1]


def _first_good(shapes: list[_Shape], error: Callable[[_Shape], float], patience: int) -> _Shape:
    """Go through the shapes from the plainest on, until `patience` in a row have brought no real gain."""
    chosen = 0
    for index, shape in enumerate(shapes):
        if error(shape) < _GAIN * error(shapes[chosen]) - 1e-6:
            chosen = index
        if index - chosen >= patience:
            break
    return shapes[chosen]


def _refined(data: Dataset, fold: Fold, shape: _Shape) -> Fir:
    x, y, used = zip(
        *((x, y, m) for x, y, m in zip(data.x, data.y, fold.train, strict=True) if m.any()), strict=True
    )
    return refined_h1(x, y, used, shape.length, int(shape.length * shape.ahead), shape.ridge)


def _plain(data: Dataset, fold: Fold, shape: _Shape) -> Fir:
    parts = [
        np.hstack([x[a:b], y[a:b]])
        for x, y, used in zip(data.x, data.y, fold.train, strict=True)
        for a, b in runs(used)
    ]
    return h1(parts, data.x[0].shape[1], shape.length, shape.ridge).fir()


def with_states(frf: Fir, x: list[Floats], count: int) -> Fir:
    """Add columns that sum up what past inputs mean for future outputs: the balanced states of the FRF.

    They hand a network the amplitude and phase of lightly damped modes, which it is slow to learn to track.
    """
    length, outputs, inputs = frf.taps.shape
    horizons = np.unique(np.geomspace(1, length, 2 + 192 // outputs).astype(int))
    past = np.pad(frf.taps, ((0, length), (0, 0), (0, 0)))[horizons + np.arange(length)[:, None]]
    past[: frf.lead] = 0
    # Late horizons are sparser, so each stands for more of them.
    past = (past * np.sqrt(np.diff(horizons, prepend=0))[:, None, None]).reshape(length, -1, inputs)
    spread = fft.irfft(fft.rfft(past, 2 * length, axis=0) @ cross_spectra(x, 2 * length), axis=0)[:length]
    variances, directions = np.linalg.eigh(np.tensordot(spread, past, ([0, 2], [0, 2])))
    scale = 0.5 / np.sqrt(np.maximum(variances[-count:], 0) + 1e-4 * variances[-1] + 1e-6)
    states = (directions[:, -count:] * scale).T @ past
    offset = np.concatenate([np.broadcast_to(frf.offset, outputs), np.zeros(len(scale))])
    return Fir(np.concatenate([frf.taps, states], axis=1), frf.lead, offset)
