"""What the checks work on, and what they find."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from strainwise.dsp.gauges import Spectra, unpacked
from strainwise.fatigue.assessment.joining import spell
from strainwise.fatigue.kernel import Indices, Values
from strainwise.recording import Floats

Fault = Literal["flat", "loose", "rescaled", "reversed", "swapped", "grown"]
UNUSABLE, GROWN = -1, 1000


@dataclass(frozen=True, eq=False)
class History:
    """A row for each hour with data, and a column for each gauge.

    `era` counts how often a gauge has been replaced. It is `UNUSABLE` where a gauge has too few values or is
    clipped, and the checks set it so where they find a fault. They add `GROWN` where a response has grown, so
    that it is learnt anew.
    """

    hours: Indices
    seconds: Values
    levels: NDArray[np.void]
    spectra: Spectra
    era: Indices

    @classmethod
    def of(cls, hours: Indices, levels: NDArray[np.void], packed: Floats) -> History:
        live = levels["live"].astype(np.float64)
        seconds = live.max(axis=1, initial=1e-9)
        resting = levels["dead"] * (levels["noise"] == 0) * (live > 0)
        usable = (live + resting > 0.9 * seconds[:, None]) & (levels["clipped"] < 0.1)
        return cls(hours, seconds, levels, unpacked(packed.astype(np.float64)), np.where(usable, 0, UNUSABLE))

    def loads(self, rows: Indices, gauges: Indices) -> Values:
        return np.asarray(self.levels["loads"][rows][:, gauges], np.float64)

    @property
    def peaks(self) -> Values:
        return np.asarray(np.maximum(self.levels["up"], self.levels["down"]), np.float64)


@dataclass(frozen=True, eq=False)
class Training:
    """Stretches of a sensor's training data, as rows like a `History`'s, and the hours that it `served`."""

    gauges: Indices
    noise: Values
    spectra: Spectra
    seconds: list[float]
    loads: list[float]
    served: NDArray[np.bool_]

    def rows(self, history: History, gauges: Indices) -> Indices:
        """The hours served in which these gauges were usable, and had not grown."""
        eras = history.era[:, gauges]
        return np.flatnonzero(self.served & ((eras != UNUSABLE) & (eras < GROWN)).all(axis=1))


@dataclass(frozen=True)
class Finding:
    """A fault of `gauges` in these `rows`, which `lasts` to the end. It may lie with the `other` gauge."""

    fault: Fault
    gauges: tuple[int, ...]
    rows: Indices
    lasts: bool
    gain: float | None = None
    other: int | None = None


@dataclass(frozen=True)
class Alarm:
    """`gauges` have had this `fault` from `start` to `end`, which is None while it lasts.

    `gain` is the response over the normal one. With only two gauges to compare, the fault may lie with the
    `other` one.
    """

    fault: Fault
    gauges: tuple[str, ...]
    start: float
    end: float | None
    gain: float | None
    other: str | None
    acknowledged: bool
    dated: bool

    @property
    def span(self) -> tuple[float, float]:
        return self.start, math.inf if self.end is None else self.end

    def __str__(self) -> str:
        what = {
            "flat": "is flat or has no values",
            "loose": "no longer follows the load, and may be loose",
            "rescaled": f"gives {self.gain or 0:.2f} times its normal response",
            "reversed": "is reversed",
            "swapped": "are swapped",
            "grown": f"gives {self.gain or 0:.2f} times its normal response, which may be a crack",
        }[self.fault]
        start = spell(self.start, self.dated)
        when = f"since {start}" if self.end is None else f"from {start} to {spell(self.end, self.dated)}"
        other = f" Or else {self.other!r} has changed: there is no third gauge to tell." if self.other else ""
        treated = "Its damage is counted." if self.fault == "grown" else "That time counts as missing."
        return f"{' and '.join(map(repr, self.gauges))} {what}, {when}.{other} {treated}"

    def as_dict(self) -> dict[str, Any]:
        return {
            "fault": self.fault,
            "gauges": self.gauges,
            "since": spell(self.start, self.dated),
            "until": None if self.end is None else spell(self.end, self.dated),
            "gain": self.gain,
            "acknowledged": self.acknowledged,
            "message": str(self),
        }
