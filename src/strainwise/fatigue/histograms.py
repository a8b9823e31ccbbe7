"""The rainflow matrix and the level crossings, gathered in bounded memory from any number of cycles."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from strainwise.errors import StrainwiseError, option
from strainwise.fatigue.kernel import Indices, Values
from strainwise.results import Result, Table

if TYPE_CHECKING:
    import plotly.graph_objects as go

BINS = 64
_MOST_BINS = 500
_ON_EDGE = 1e-9  # of a bin: 0.3 / 0.1 comes out below 3


@dataclass(frozen=True, eq=False, repr=False)
class RainflowMatrix(Result):
    """The cycles `counts[range, mean]` in bins between `range_edges` and `mean_edges`.

    A bin includes its lower edge. `damage` has the exact damage of each bin's cycles, if there is a curve.

    Example: `sw.rainflow(signal).matrix(bins=32).plot()`
    """

    range_edges: Values
    mean_edges: Values
    counts: Values
    damage: Values | None = None
    unit: str | None = None

    def headline(self) -> str:
        return f"Rainflow matrix of {self.counts.sum():.12g} cycles{f', in {self.unit}' * bool(self.unit)}"

    def as_table(self) -> Table:
        """A row for each bin that holds cycles, as in `print(matrix.as_table())`."""
        i, j = np.nonzero(self.counts)
        columns = {"range_from": self.range_edges[i], "range_to": self.range_edges[i + 1]}
        columns |= {"mean_from": self.mean_edges[j], "mean_to": self.mean_edges[j + 1]}
        columns |= {"count": self.counts[i, j]} | (
            {} if self.damage is None else {"damage": self.damage[i, j]}
        )
        return Table.of_columns(columns)

    def as_dict(self) -> dict[str, Any]:
        """The fields under their names, as in `matrix.as_dict()["counts"]`."""
        return dict(vars(self))

    def plot(self) -> go.Figure:
        """The counts over range and mean as a Plotly figure, as in `matrix.plot().show()`."""
        from strainwise.fatigue.charts import matrix_chart

        return matrix_chart(self.range_edges, self.mean_edges, self.counts, self.damage, self.unit)


@dataclass(frozen=True, eq=False, repr=False)
class LevelCrossings(Result):
    """`counts` says how often the signal rises from below each of `levels` to that level or above.

    Example: `sw.rainflow(signal).crossings().to_pandas()`
    """

    levels: Values
    counts: Values
    unit: str | None = None

    def headline(self) -> str:
        return f"Upward crossings of {len(self.levels)} levels{f', in {self.unit}' * bool(self.unit)}"

    def as_table(self) -> Table:
        """A row for each level, as in `print(crossings.as_table())`."""
        return Table.of_columns({"level": self.levels, "crossings": self.counts})

    def as_dict(self) -> dict[str, Any]:
        """The fields under their names, as in `crossings.as_dict()["levels"]`."""
        return dict(vars(self))

    def plot(self) -> go.Figure:
        """The levels over their counts as a Plotly figure, as in `crossings.plot().show()`."""
        from strainwise.fatigue.charts import crossings_chart

        return crossings_chart(self.levels, self.counts, self.unit)


class Histograms:
    """Bins are 1, 2 or 5 times a power of ten wide, so that at most `bins` widths span the signal.

    That span is known only at the end. Until then the cells are a power of ten wide, and ten merge exactly
    whenever the span outgrows them.
    """

    def __init__(self, bins: int = BINS) -> None:
        if not (isinstance(bins, int | np.integer) and 2 <= bins <= _MOST_BINS):
            raise StrainwiseError(
                f"Give {option('bins')} a whole number from 2 to {_MOST_BINS}, not {bins!r}."
            )
        self._bins, self._lowest, self._highest = bins, math.inf, -math.inf
        self._power, self._step = 0, 1
        self._matrix = np.empty((2, 0), np.int64), np.empty((2, 0))  # range and mean; count and damage
        self._turns = (
            np.empty((1, 0), np.int64),
            np.empty((1, 0)),
        )  # level; rises that begin less those that end

    def add(self, ranges: Values, means: Values, counts: Values, rises: Values, damage: Values) -> None:
        """`rises` is how often each entry passes upwards through its range."""
        low, high = means - ranges / 2, means + ranges / 2
        if not (len(ranges) and 0 < high.max() - low.min() < math.inf):
            return
        self._lowest, self._highest = min(self._lowest, low.min()), max(self._highest, high.max())
        narrowest = max((self._highest - self._lowest) / self._bins, 1e-300) * (1 - _ON_EDGE)
        before, self._power = self._power, math.ceil(math.log10(narrowest / 5))
        self._step = next((step for step in (1, 2) if step * 10.0**self._power >= narrowest), 5)
        merged = 10 ** min(max(self._power - before, 0), 18)

        def more(
            old: tuple[Indices, Values], *new: tuple[list[Values], list[Values]]
        ) -> tuple[Indices, Values]:
            parts = [_summed([self._cells(axis) for axis in at], weights) for at, weights in new]
            cells, sums = zip((old[0] // merged, old[1]), *parts, strict=True)
            return _summed([*np.hstack(cells)], [*np.hstack(sums)])

        self._matrix = more(self._matrix, ([ranges, means], [counts, damage]))
        self._turns = more(self._turns, ([low], [rises]), ([high], [-rises]))

    def matrix(self, unit: str | None = None, with_damage: bool = True) -> RainflowMatrix:
        cells, sums = self._matrix[0] // self._step, self._matrix[1]
        first, last = (int(pick(cells[1])) if cells.size else 0 for pick in (np.min, np.max))
        dense = np.zeros((2, cells[0].max(initial=0) + 1, last - first + 1))
        np.add.at(dense.transpose(1, 2, 0), (cells[0], cells[1] - first), sums.T)
        edges = self._edges(0, dense.shape[1]), self._edges(first, last + 1)
        return RainflowMatrix(*edges, dense[0], dense[1] if with_damage else None, unit)

    def crossings(self, unit: str | None = None) -> LevelCrossings:
        cells = self._turns[0][0] // self._step
        first, last = (int(pick(cells)) if cells.size else 0 for pick in (np.min, np.max))
        counts = np.bincount(cells - first, self._turns[1][0]).cumsum(dtype=np.float64)[:-1]
        return LevelCrossings(self._edges(first + 1, last), counts, unit)

    def _cells(self, values: Values) -> Indices:
        return np.floor(values * 10.0**-self._power + _ON_EDGE).astype(np.int64)

    def _edges(self, first: int, last: int) -> Values:
        return np.array([float(f"{k * self._step}e{self._power}") for k in range(first, last + 1)])


def _summed(cells: list[Indices], weights: list[Values]) -> tuple[Indices, Values]:
    """Each cell once, with the sum of its weights. The first weight says whether a cell is in use."""
    if not len(cells[0]):
        return np.array(cells), np.array(weights)
    firsts = np.array([axis.min() for axis in cells])
    shape = [axis.max() - first + 1 for axis, first in zip(cells, firsts, strict=True)]
    keys = cells[0] - firsts[0]
    if len(cells) > 1:
        keys = keys * shape[1] + (cells[1] - firsts[1])
    sums = np.array([np.bincount(keys, weight) for weight in weights], np.float64)
    used = np.flatnonzero(sums[0])
    return np.array(np.unravel_index(used, shape)) + firsts[:, None], sums[:, used]
