"""Exact rainflow counts, with no binning."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from strainwise import units
from strainwise.channel import Channel
from strainwise.errors import StrainwiseError
from strainwise.fatigue.histograms import BINS, Histograms, LevelCrossings, RainflowMatrix
from strainwise.fatigue.kernel import Indices, Values, close_cycles, measure
from strainwise.fatigue.spectrum import condense
from strainwise.results import Result, Table

if TYPE_CHECKING:
    import plotly.graph_objects as go

RULES = {
    "half": "ASTM E1049 rainflow, residue as half cycles",
    "repeat": "ASTM E1049 rainflow, residue closed by repeating the block",
}


@dataclass(frozen=True, eq=False, repr=False)
class Cycles(Result):
    """One entry for each cycle, in no particular order.

    `range` is peak to valley, `count` is 1 or 0.5, and `start` and `end` are the sample indices of the two
    turning points. `samples` is the length of the signal. `a + b` counts a's signal followed by b's.
    `unit` is that of the channel, if one was counted.

    Example: `sw.rainflow([0, 6, 1, 4, -2]).to_pandas().nlargest(2, "range")`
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
    unit: str | None = None

    def __len__(self) -> int:
        return len(self.range)

    def __add__(self, later: Cycles) -> Cycles:
        if not isinstance(later, Cycles):
            raise StrainwiseError(f"Only Cycles can be added to Cycles, not {type(later).__name__}.")
        if self.unit and later.unit and units.factor(later.unit, self.unit) != 1:
            raise StrainwiseError(
                f"Cycles in {self.unit} and in {later.unit} cannot be joined. Use one unit."
            )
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
            unit=self.unit or later.unit,
        )

    def table(self) -> dict[float, float]:
        """The number of cycles at each range: `sw.rainflow([0, 5, 0]).table()` is `{5.0: 1.0}`."""
        ranges, which = np.unique(self.range, return_inverse=True)
        return dict(zip(ranges.tolist(), np.bincount(which, self.count).tolist(), strict=True))

    def equivalent_range(self, slope: float = 5.0, cycles: float = 2e6) -> float:
        """The constant range that does the same damage in `cycles` cycles, on a curve of this `slope`.

        Example: `sw.rainflow(signal).equivalent_range(slope=3, cycles=1e6)`
        """
        if not all(isinstance(number, Real) and float(number) > 0 for number in (slope, cycles)):
            raise StrainwiseError(
                f"Give the slope and the cycles as numbers above 0, not {slope!r} and {cycles!r}."
            )
        return float((self.count @ self.range**slope / cycles) ** (1 / slope))

    def matrix(self, bins: int = BINS) -> RainflowMatrix:
        """The counts by range and mean. At most `bins` bins span the signal.

        Example: `sw.rainflow(signal).matrix().plot()`
        """
        return self._histograms(bins).matrix(self.unit, with_damage=False)

    def crossings(self, bins: int = BINS) -> LevelCrossings:
        """How often the signal rises through each of at most `bins` + 1 evenly spaced levels.

        Example: `sw.rainflow(signal).crossings().to_pandas()`
        """
        return self._histograms(bins).crossings(self.unit)

    def plot(self) -> go.Figure:
        """The range spectrum as a Plotly figure, as in `sw.rainflow(signal).plot().show()`."""
        from strainwise.fatigue.charts import spectrum_chart

        return spectrum_chart({"cycles": condense(self.range, self.count)[:2]}, None, self.unit)

    def headline(self) -> str:
        largest = f"{self.range.max(initial=0):.4g} {self.unit or ''}".rstrip()
        return f"{self.count.sum():.12g} cycles, with ranges up to {largest} ({self.rule})"

    def as_dict(self) -> dict[str, Any]:
        """The arrays under their names, as in `cycles.as_dict()["range"]`."""
        return {key: getattr(self, key) for key in ("range", "mean", "count", "start", "end")}

    def as_table(self) -> Table:
        """A row for each cycle, as in `print(cycles.as_table())`."""
        return Table.of_columns(self.as_dict())

    def _histograms(self, bins: int) -> Histograms:
        histograms, rises = Histograms(bins), self.count.copy()
        halves = np.flatnonzero(self.count != 1)  # They are the steps of the residue, in order.
        rises[halves] = np.diff(self.residue)[: len(halves)] > 0
        histograms.add(self.range, self.mean, self.count, rises, self.count)
        return histograms


def rainflow(
    signal: ArrayLike | Channel,
    *,
    residue: Literal["half", "repeat"] = "half",
    missing: Literal["error", "skip"] = "error",
) -> Cycles:
    """Count the cycles of a signal, with every sample as it is. `assess` screens for faults first.

    Args:
        signal: An array, a pandas column or a `Channel`.
        residue: What stays open counts as "half" cycles, or is closed as if the signal would "repeat".
        missing: NaN is an "error". With "skip" the count carries on across it, and fills nothing in.

    Example: `sw.rainflow(sw.read("run.rsp").channel("force")).plot()`
    """
    if residue not in [*RULES] or missing not in ("error", "skip"):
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
    unit = signal.unit if isinstance(signal, Channel) else None
    return Cycles(ranges, means, count, start, end, len(x), x[left], left, RULES[residue], unit)


def as_numbers(given: Any) -> Values:
    """An array of any shape, in which a masked value is NaN."""
    if isinstance(given, np.ma.MaskedArray):
        return np.asarray(np.ma.filled(given.astype(np.float64), np.nan))
    kind = getattr(getattr(given, "dtype", None), "kind", "f")
    try:
        if not (given is None or isinstance(given, str | bytes) or kind in "cMm"):
            return np.asarray(given.values if isinstance(given, Channel) else given, np.float64)
    except (TypeError, ValueError):
        pass
    raise StrainwiseError(
        f"Give real numbers or a Channel, not this {type(given).__name__}. Take a channel from a file with "
        "sw.read(path).channel(name)."
    )


def as_signal(signal: ArrayLike | Channel) -> Values:
    """The one array type that the kernel is compiled for."""
    x = np.ascontiguousarray(as_numbers(signal)).view()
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
