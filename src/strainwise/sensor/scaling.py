"""What happens to signals on the way into an estimator and out of it: the band, and standardising."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from strainwise.dsp.fir import Fir
from strainwise.nn.kernel import Array
from strainwise.recording import Floats


@dataclass(frozen=True, eq=False)
class Scaling:
    mean: Floats
    deviation: Floats

    @classmethod
    def of(cls, runs: Sequence[Floats]) -> Scaling:
        joined = np.concatenate(runs, dtype=np.float64)
        return cls(joined.mean(0), joined.std(0))

    def apply(self, values: Floats) -> Array:
        return np.ascontiguousarray((values - self.mean) / self.deviation, np.float32)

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
    return band.valid(mirrored(np.asarray(values, np.float64), band.lead, band.lead, band.lead))
