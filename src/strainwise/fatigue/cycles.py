"""Exact rainflow counts, with no binning."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from strainwise.errors import StrainwiseError
from strainwise.fatigue.kernel import Indices, Values, close_cycles, measure

RULES = {
    "half": "ASTM E1049 rainflow, residue as half cycles",
    "repeat": "ASTM E1049 rainflow, residue closed by repeating the block",
}


@dataclass(frozen=True, eq=False)
class Cycles:
    """One entry for each cycle, in no particular order.

    `range` is peak to valley, `count` is 1 or 0.5, and `start` and `end` are the sample indices of the two
    turning points. `samples` is the length of the signal. `a + b` counts a's signal followed by b's.
    """

    range: Values
    mean: Values
    count: Values
    start: Indices
    end: Indices
    samples: int
    residue: Values
    residue_at: Indices
    rule: str = RULES["half"]

    def __len__(self) -> int:
        return len(self.range)

    def __add__(self, later: Cycles) -> Cycles:
        if {self.rule, later.rule} != {RULES["half"]}:
            raise StrainwiseError("Counts of repeated blocks cannot be joined. Count with residue='half'.")
        seam = rainflow(np.concatenate([self.residue, later.residue]))
        at = np.concatenate([self.residue_at, later.residue_at + self.samples])
        a, b = self.count == 1, later.count == 1
        return Cycles(
            np.concatenate([self.range[a], later.range[b], seam.range]),
            np.concatenate([self.mean[a], later.mean[b], seam.mean]),
            np.concatenate([self.count[a], later.count[b], seam.count]),
            np.concatenate([self.start[a], later.start[b] + self.samples, at[seam.start]]),
            np.concatenate([self.end[a], later.end[b] + self.samples, at[seam.end]]),
            self.samples + later.samples,
            seam.residue,
            at[seam.residue_at],
        )

    def table(self) -> dict[float, float]:
        """The number of cycles at each range."""
        ranges, which = np.unique(self.range, return_inverse=True)
        return dict(zip(ranges.tolist(), np.bincount(which, self.count).tolist(), strict=True))

    def equivalent_range(self, slope: float = 5.0, cycles: float = 2e6) -> float:
        """The constant range that does the same damage in `cycles` cycles, on a curve of one slope."""
        return float((self.count @ self.range**slope / cycles) ** (1 / slope))


def rainflow(
    signal: ArrayLike,
    *,
    residue: Literal["half", "repeat"] = "half",
    missing: Literal["error", "skip"] = "error",
) -> Cycles:
    """Count the cycles of a signal.

    What stays open at the end counts as half cycles, or with `residue="repeat"` is closed as if the signal
    repeated. NaN is an error; with `missing="skip"` the count carries on across it, and fills nothing in.
    """
    if residue not in RULES or missing not in ("error", "skip"):
        raise StrainwiseError("Give 'half' or 'repeat' for residue, and 'error' or 'skip' for missing.")
    x = as_signal(signal)
    if missing == "skip":
        present = np.flatnonzero(~np.isnan(x))
        start, end, left = (present[indices] for indices in pairs(x[present]))
    else:
        start, end, left = pairs(x)
    whole = len(start)
    a, b, weight = residue_pairs(x[left], residue)
    start, end = _extended(start, left[a]), _extended(end, left[b])
    ranges, means, count = np.empty(len(start)), np.empty(len(start)), np.ones(len(start))
    measure(x, start, end, ranges, means)
    count[whole:] = weight
    return Cycles(ranges, means, count, start, end, len(x), x[left], left, RULES[residue])


def as_signal(signal: ArrayLike) -> Values:
    """The one array type that the kernel is compiled for."""
    if isinstance(signal, np.ma.MaskedArray):
        signal = np.ma.filled(signal.astype(np.float64), np.nan)
    x = np.ascontiguousarray(signal, np.float64).view()
    if x.ndim != 1:
        raise StrainwiseError(f"Rainflow counts one channel, not an array of shape {x.shape}. Give a column.")
    x.flags.writeable = False
    return x


def pairs(signal: ArrayLike) -> tuple[Indices, Indices, Indices]:
    """Indices of the first and second turning points of the closed cycles, and of the residue."""
    x = as_signal(signal)
    # Sized for the worst case. Pages that are never written cost nothing, and are given back below.
    start, end, residue = (np.empty(size + 1, np.int64) for size in (len(x) // 2, len(x) // 2, len(x)))
    found, depth = close_cycles(x, start, end, residue)
    if found < 0:
        index = np.isfinite(x).argmin()
        raise StrainwiseError(
            f"Sample {index} is {x[index]}, so its cycles cannot be counted. Remove it, or count across "
            "missing values with rainflow(..., missing='skip')."
        )
    start.resize(found, refcheck=False)
    end.resize(found, refcheck=False)
    return start, end, residue[:depth].copy()


def _extended(own: Indices, more: Indices) -> Indices:
    own.resize(len(own) + len(more), refcheck=False)
    own[len(own) - len(more) :] = more
    return own


def residue_pairs(residue: Values, rule: str) -> tuple[Indices, Indices, float]:
    """The turning points of the cycles that one of `RULES` makes of a residue, and what each counts for."""
    order = np.arange(len(residue))
    if rule == "half" or len(residue) < 2:
        return order[:-1], order[1:], 0.5
    # Once round from the highest point closes every cycle.
    top = residue.argmax()
    loop = np.concatenate([order[top:], order[: top + 1]])
    start, end, left = pairs(residue[loop])
    return loop[np.append(start, left[:-1:2])], loop[np.append(end, left[1::2])], 1.0
