"""Where in the runs each batch lies. No batch carries anything from one run into another."""

import random
from bisect import bisect_right
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from strainwise.nn.kernel import Array
from strainwise.plumbing.jit import jit
from strainwise.sensor.stages.network import Windows
from strainwise.sensor.training.holdout import Mask

_BURN_IN = 128  # unscored samples after a stream jumps, while its state recovers
_MEAN_STRETCH = 4096  # samples between jumps


class Batches:
    """Rows of `steps` samples from the runs, which lie end to end with `steps` unused samples after each.

    After `advance`, row k begins at sample `first[k]` of that table and is scored from `scored[k]` on.
    """

    def __init__(self, used: Sequence[Mask], rows: int, steps: int, seed: int) -> None:
        self.steps, self._random = steps, random.Random(seed)
        self._bounds: list[int] = np.cumsum([0, *(len(run) + steps for run in used)]).tolist()
        self.first, self.scored = np.zeros((2, rows), np.int64)

    def advance(self) -> list[int]:
        """Go on to the next batch, and give the rows that start from rest."""
        raise NotImplementedError

    def take(self, table: Array, signs: Array, batch: Array) -> None:
        """Fill `batch[step, row, column]` from `table[sample, column]`, times each row's sign."""
        _take(table, self.first, signs, batch)

    def weigh(self, used: Mask, weights: Array) -> None:
        """Fill `weights[step, row]` with 1 for the samples that count."""
        _weigh(used, self.first, self.scored, weights)


class Streams(Batches):
    """Rows walk through the runs and carry their state from one batch to the next. Now and then one jumps."""

    def __init__(self, used: Sequence[Mask], rows: int, steps: int, seed: int) -> None:
        super().__init__(used, rows, steps, seed)
        self._ends = [0] * rows

    def advance(self) -> list[int]:
        self.first += self.steps
        fresh = []
        for row, (first, end) in enumerate(zip(self.first.tolist(), self._ends, strict=True)):
            if not end or self._random.random() < self.steps / _MEAN_STRETCH:
                first, burn_in = self._random.randrange(self._bounds[-1]), _BURN_IN
            elif first >= end:
                first, burn_in = (end + self.steps) % self._bounds[-1], 0
            else:
                continue
            end = self._ends[row] = self._bounds[bisect_right(self._bounds, first)] - self.steps
            self.first[row], self.scored[row] = min(first, end - 1), first + burn_in
            fresh.append(row)
        return fresh


class Subsequences(Batches):
    """The published recipe's overlapping subsequences, shuffled for each epoch, each from a zero state."""

    def __init__(self, used: Sequence[Mask], rows: int, windows: Windows, seed: int) -> None:
        super().__init__(used, rows, windows.length, seed)
        self._starts = [
            offset + start
            for offset, run in zip(self._bounds, used, strict=False)
            for start in range(0, max(1, len(run) - windows.length + windows.hop), windows.hop)
            if run[start : start + windows.length].any()
        ]
        self._waiting: list[int] = []
        self.per_epoch = -(-len(self._starts) // rows)

    def advance(self) -> list[int]:
        rows = len(self.first)
        self._waiting = self._waiting or self._random.sample(self._starts, len(self._starts))
        count = min(rows, len(self._waiting))
        self.first[:count] = [self._waiting.pop() for _ in range(count)]
        self.scored[:count], self.scored[count:] = 0, self._bounds[-1]  # an epoch's last batch may be short
        return list(range(rows))


@jit(nogil=False)
def _take(table: Array, first: NDArray[np.int64], signs: Array, batch: Array) -> None:
    for row in range(len(first)):
        for step in range(len(batch)):
            source, target = table[first[row] + step], batch[step, row]
            for column in range(len(source)):
                target[column] = signs[row] * source[column]


@jit(nogil=False)
def _weigh(used: Mask, first: NDArray[np.int64], scored: NDArray[np.int64], weights: Array) -> None:
    for row in range(len(first)):
        for step in range(len(weights)):
            weights[step, row] = used[first[row] + step] and first[row] + step >= scored[row]
