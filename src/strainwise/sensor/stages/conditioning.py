"""What happens to signals on the way into an estimator: mixing, the band, and standardising."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from strainwise.dsp.fir import Complexes, Fir
from strainwise.nn.kernel import Array
from strainwise.recording import Floats


@dataclass(frozen=True, eq=False)
class Mixing:
    """`x @ matrix` in double precision, with each `rising` column replaced by its step from the row before.

    It brings out small differences of large inputs, and turns an encoder's angle into its speed.
    """

    matrix: Floats
    rising: NDArray[np.bool_]

    def apply(self, run: Floats) -> Floats:
        """The first row has no step of its own, and gets the second's."""
        mixed = np.asarray(run, np.float64) @ self.matrix
        steps = np.diff(mixed[:, self.rising], axis=0)
        mixed[:, self.rising] = np.concatenate([steps[:1], steps]) if len(steps) else 0
        return mixed

    def response(self, frequencies: Floats) -> Complexes:
        """`[frequency, column, input]` at frequencies in cycles per sample."""
        gains = 1 - np.outer(np.exp(-2j * np.pi * frequencies), self.rising)
        return np.asarray(gains[:, :, None] * self.matrix.T)


@dataclass(frozen=True, eq=False)
class Scaling:
    mean: Floats
    deviation: Floats

    @classmethod
    def of(cls, runs: Sequence[Floats]) -> Scaling:
        joined = np.concatenate(runs, dtype=np.float64)
        mean = joined.mean(0)
        # The steps of a counter differ only by rounding, which must not be magnified.
        return cls(mean, np.maximum(joined.std(0), 1e-9 * np.abs(mean) + 1e-300))

    def apply(self, values: Floats) -> Array:
        # Column by column, as NumPy is slow along short rows.
        scaled = np.empty(values.shape, np.float32)
        for k, (mean, deviation) in enumerate(zip(self.mean, self.deviation, strict=True)):
            np.divide(values[..., k] - mean, deviation, out=scaled[..., k])
        return scaled

    def undo(self, values: Floats) -> Floats:
        return values * self.deviation + self.mean


def mirrored(values: Floats, before: int, after: int, reach: int) -> Floats:
    """Extend a run for a band filter, by mirroring the `reach` samples at each end.

    A held end value would pass for the local mean, and a high-pass filter would turn it into a false cycle.
    """
    head = np.pad(values[:reach], ((before, 0), (0, 0)), "symmetric")[:before]
    tail = np.pad(values[-reach:], ((0, after), (0, 0)), "symmetric")[min(reach, len(values)) :]
    return np.concatenate([head, values, tail])


def in_band(values: Floats, band: Fir | None) -> Floats:
    if not band:
        return values
    return band.valid(mirrored(np.asarray(values, np.float64), band.lead, band.lead, band.lead or 1))


def without_drift(measured: Floats, predicted: Floats, band: Fir) -> Floats:
    """A run's outputs less the slow part of their error. What the inputs explain stays, however slow."""
    return predicted + in_band(measured - predicted, band)


def side_by_side(parts: Sequence[Array]) -> Array:
    """`np.hstack`, but ten times as fast on short rows: each part's row is copied as one item."""
    parts = [np.ascontiguousarray(part, np.float32) for part in parts if part.shape[1]]
    if len(parts) == 1:
        return parts[0]
    rows = np.empty(len(parts[0]), [("", f"V{4 * part.shape[1]}") for part in parts])
    for name, part in zip(rows.dtype.names or (), parts, strict=True):
        rows[name] = part.view(rows.dtype[name])[:, 0]
    return rows.view(np.float32).reshape(len(rows), rows.itemsize // 4)
