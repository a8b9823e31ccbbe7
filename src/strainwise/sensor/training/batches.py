"""Training batches for the two recipes. No batch carries anything from one run into another."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from strainwise.recording import Floats

_BURN_IN = 128  # unscored samples after a stream jumps, while its state recovers
_MEAN_STRETCH = 4096  # samples between jumps


class Streams:
    """Streams that walk through the runs and carry their state from one batch to the next.

    Each run is a table `[sample, column]` whose last column weighs the sample in the loss.
    """

    def __init__(self, runs: Sequence[Floats], streams: int, steps: int, seed: int) -> None:
        padded = [np.pad(run, ((0, steps), (0, 0))) for run in runs]
        self._table = np.concatenate(padded)
        self._bounds = np.cumsum([0, *map(len, padded)])
        self._random = np.random.default_rng(seed)
        self._steps = np.arange(steps)[:, None]
        self._position, self._end, self._scored = np.zeros((3, streams), np.intp)

    def draw(self) -> tuple[Floats, NDArray[np.float32]]:
        """The next `[step, stream, column]`, and for each stream 1 if it goes on or 0 if it starts anew."""
        steps = len(self._steps)
        jumps = self._random.random(len(self._position)) < steps / _MEAN_STRETCH
        fresh = jumps | (self._position >= self._end)
        for stream in np.flatnonzero(fresh):
            if jumps[stream] or not self._end[stream]:
                first, burn_in = self._random.integers(len(self._table)), _BURN_IN
            else:
                first, burn_in = (self._end[stream] + steps) % len(self._table), 0
            end = self._bounds[np.searchsorted(self._bounds, first, "right")] - steps
            self._position[stream] = min(first, end - 1)
            self._end[stream], self._scored[stream] = end, first + burn_in
        rows = self._position + self._steps
        batch = self._table.take(rows, axis=0)
        batch[:, :, -1] *= rows >= self._scored
        self._position += steps
        return batch, (~fresh).astype(np.float32)


class Subsequences:
    """The published recipe's overlapping subsequences, shuffled for each epoch, each from a zero state."""

    def __init__(self, runs: Sequence[Floats], length: int, hop: int, size: int, seed: int) -> None:
        padded = [np.pad(run, ((0, length), (0, 0))) for run in runs]
        self._table = np.concatenate(padded)
        offsets = np.cumsum([0, *map(len, padded)])
        self._starts = np.array(
            [
                offset + start
                for offset, run in zip(offsets, runs, strict=False)
                for start in range(0, max(1, len(run) - length + hop), hop)
                if run[start : start + length, -1].any()
            ]
        )
        self._random = np.random.default_rng(seed)
        self._steps, self._size = np.arange(length)[:, None], size
        self._waiting = self._starts[:0]
        self.per_epoch = -(-len(self._starts) // size)

    def draw(self) -> tuple[Floats, NDArray[np.float32]]:
        if not len(self._waiting):
            self._waiting = self._random.permutation(self._starts)
        starts, self._waiting = self._waiting[: self._size], self._waiting[self._size :]
        return self._table.take(starts + self._steps, axis=0), np.zeros(len(starts), np.float32)
