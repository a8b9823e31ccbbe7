"""Runs of known vehicles, and the influence lines that explain them once their times and speeds are known."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, ndimage, sparse

from strainwise.events import Event
from strainwise.recording import Floats
from strainwise.wim import kernels

_SMOOTH = 0.1  # m over which a line is smoothed
_GAINS = (0.7, 1.4)  # the most that a run is rescaled, since a weak gauge's gain is mostly noise


@dataclass(frozen=True, eq=False)
class KnownRun:
    """A `known` vehicle in `values[channel, sample]`, which lie from `begins` seconds into its file.

    Its first axle meets the first detector `time` seconds after the first sample.
    """

    known: Event
    values: Floats
    rate: float
    begins: float
    time: float = 0.0
    speed: float = 0.0

    @property
    def places(self) -> Floats:
        return np.cumsum([0.0, *self.known.spacings])

    @property
    def loads(self) -> Floats:
        return np.array(self.known.axle_loads)

    def rough(self, spare: float) -> tuple[int, int]:
        """The samples between the listed times, with `spare` seconds on either side."""
        first, end = self.known.start - self.begins - spare, self.known.end - self.begins + spare
        return max(round(first * self.rate), 0), min(round(end * self.rate), self.values.shape[1])

    def rows(self, low: float, high: float, step: float) -> NDArray[np.int_]:
        """The first axle's places, in steps from `low`, while an axle is near the lines within the data."""
        rows = np.arange(-round(4 / step), round((high - low + self.places[-1] + 4) / step))
        at = (self.time + (low + step * rows) / self.speed) * self.rate
        return np.compress((at >= 0) & (at <= self.values.shape[1] - 1), rows)

    def matrix(self, rows: NDArray[np.int_], points: int, step: float) -> sparse.csr_array:
        """What turns a line of so many `points` into the signal at `rows`."""
        exact = rows[:, None] - self.places / step
        columns = np.floor(exact).astype(int)[..., None] + [0, 1]
        weights = self.loads[:, None] * (1 - np.abs(exact[..., None] - columns))
        on = (columns >= 0) & (columns < points)
        return sparse.csr_array((weights[on], (np.nonzero(on)[0], columns[on])), (len(rows), points))

    def along(self, low: float, high: float, step: float) -> tuple[Floats, sparse.csr_array]:
        """The channels at the `rows`, and their `matrix`."""
        rows, pace = self.rows(low, high, step), step * self.rate / self.speed
        first = (self.time + low / self.speed) * self.rate + pace * int(rows[0])
        signals = kernels.along(self.values, first, pace, len(rows))
        return signals, self.matrix(rows, round((high - low) / step) + 1, step)


class Lines(NamedTuple):
    """`values[channel, point]` per kN, and each run's `gains[run, channel]` and residual."""

    values: Floats
    gains: Floats
    residuals: Sequence[Floats]
    noise: Floats


def fit_lines(runs: Sequence[KnownRun], low: float, high: float, step: float) -> Lines:
    """Smoothed least squares for all channels, from `low` to `high` metres past the first detector.

    Each run has a zero of its own. Stretches that fit badly, as under another vehicle, lose their weight.
    """
    parts = [run.along(low, high, step) for run in runs]
    points, channels = parts[0][1].shape[1], len(runs[0].values)
    weights, gains = [np.ones(z.shape[1]) for z, _ in parts], np.ones((len(runs), channels))
    bends = np.diff(np.eye(points + 4), 2, axis=0)[:, 2:-2]  # The lines end at zero.
    penalty = (_SMOOTH / step) ** 4 * bends.T @ bends + 1e-4 * np.eye(points)
    rounding = 1e-9 * np.abs(parts[0][0]).max(axis=1) + 1e-100  # All that a constant channel has.
    for _ in range(5):
        normal, right = sum(run.loads @ run.loads for run in runs) * penalty, np.zeros((points, channels))
        for (signals, matrix), weight, gain in zip(parts, weights, gains.clip(*_GAINS), strict=True):
            weighted, sums = matrix.T * weight, matrix.T @ weight
            normal += (weighted @ matrix).toarray() - np.outer(sums, sums) / weight.sum()
            right += weighted @ _centred(signals, weight).T / gain
        lines = linalg.solve(normal, right, assume_a="pos").T
        models, residuals = [(matrix @ lines.T).T for _, matrix in parts], []
        for n, ((signals, _), weight) in enumerate(zip(parts, weights, strict=True)):
            model, signal = _centred(models[n], weight), _centred(signals, weight)
            gains[n] = ((model * signal) @ weight / (model**2 @ weight + rounding**2)).clip(-1, 3)
            residuals.append(signal - gains[n, :, None] * model)
        lines *= (mean := gains.clip(*_GAINS).mean(axis=0))[:, None]
        gains /= mean
        noise = np.median([r.std(axis=1) for r in residuals], axis=0) + rounding
        errors, loads = (
            [ndimage.uniform_filter1d(np.mean((x.T / noise) ** 2, axis=1), round(3 / step)) for x in each]
            for each in (residuals, models)
        )
        # Under the vehicle an error of a tenth is usual. Without that, the fit would give up the load itself.
        usual = 4 * np.quantile(np.concatenate(errors), 0.7) + 1e-9
        weights = [1 / (1 + e / (usual + 0.01 * load)) + 1e-3 for e, load in zip(errors, loads, strict=True)]
    return Lines(np.ascontiguousarray(lines), np.asarray(gains), residuals, noise)


def _centred(signals: Floats, weight: Floats) -> Floats:
    return np.asarray(signals - (signals @ weight / weight.sum())[:, None])
