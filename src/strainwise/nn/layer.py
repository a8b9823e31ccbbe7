"""An LSTM layer on NumPy arrays: memory and threads for the kernel."""

import math
import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import NamedTuple

import numba
import numpy as np

from strainwise.nn import kernel
from strainwise.nn.kernel import GATES, Array
from strainwise.nn.simd import LANES

# Multiply-adds below which waking another thread costs more than it saves.
_WORTH_A_THREAD = 6_000_000


class Weights(NamedTuple):
    """One direction's weights as PyTorch lays them out. `bias` is a column: the sum of PyTorch's two."""

    hidden: Array
    input: Array
    bias: Array


class _Workspace:
    """Arrays cut from one aligned buffer, which is used again: fresh pages cost as much as the arithmetic."""

    _spare: deque[Array] = deque(maxlen=16)  # noqa: RUF012

    def __init__(self, *shapes: tuple[int, ...]) -> None:
        sizes = [_padded(math.prod(shape)) for shape in shapes]
        try:
            self._buffer = self._spare.pop()
        except IndexError:
            self._buffer = np.empty(0, np.float32)
        if len(self._buffer) < sum(sizes):
            fresh = np.empty(sum(sizes) + LANES, np.float32)
            self._buffer = fresh[-fresh.ctypes.data % (4 * LANES) // 4 :]
        self.arrays, offset = [], 0
        for shape, size in zip(shapes, sizes, strict=True):
            self.arrays.append(self._buffer[offset : offset + math.prod(shape)].reshape(shape))
            offset += size

    def __del__(self) -> None:
        self._spare.append(self._buffer)


class _Shard:
    """The work of one thread: some rows of the batch, in one direction."""

    def __init__(self, weights: Weights, direction: int, rows: slice, steps: int, train: bool) -> None:
        self.weights, self.direction, self.rows = weights, direction, rows
        self.size, self.inputs = weights.hidden.shape[1], weights.input.shape[1]
        self.offsets = (0, self.size, self.size + self.inputs)
        blocks, count, depth = _padded(self.size) // LANES, rows.stop - rows.start, self.offsets[2] + 1
        kept = steps if train else 1
        self._space = _Workspace(
            (blocks, depth, GATES),
            (kept + 1, count, _padded(depth)),
            (kept + 1, count, blocks * LANES),
            (kept, blocks, count, GATES),
        )

    def forward(self, x: Array, y: Array, h: Array, c: Array) -> None:
        packed, joined, cells, gates = self._space.arrays
        packed.fill(0)
        for matrix, offset in zip(self.weights, self.offsets, strict=True):
            kernel.exchange(matrix, packed, offset, False)
        own = (self.direction, self.rows)
        cells[0] = 0
        joined[0, :, : self.size], cells[0, :, : self.size] = h[own], c[own]
        kernel.forward(x, y, self.rows.start, self.direction, packed, joined, cells, gates)
        last = len(x) % len(joined)
        h[own], c[own] = joined[last, :, : self.size], cells[last, :, : self.size]

    def backward(self, dy: Array, dx: Array, dh: Array, dc: Array) -> Weights:
        packed, joined, cells, gates = self._space.arrays
        blocks, count, wanted = len(packed), joined.shape[1], self.size + dx.shape[3]
        space = _Workspace(
            (blocks, GATES, _padded(wanted) | LANES),  # an odd number of vectors spreads rows over the cache
            (count, _padded(wanted)),
            cells.shape[1:],
            packed.shape,
            (blocks, max(1, 96 // count) * count, GATES),
        )
        transposed, d_joined, d_cells, d_packed, dgates = space.arrays
        for array in space.arrays[:4]:
            array.fill(0)
        transposed[:, :, :wanted] = packed[:, :wanted].transpose(0, 2, 1)
        own = (self.direction, self.rows)
        d_joined[:, : self.size], d_cells[:, : self.size] = dh[own], dc[own]
        flat = joined.reshape(-1, joined.shape[2])
        place = (dy, dx[self.direction], self.rows.start, self.direction)
        kernel.backward(*place, transposed, flat, cells, gates, d_joined, d_cells, dgates, d_packed)
        dh[own], dc[own] = d_joined[:, : self.size], d_cells[:, : self.size]
        gradient = Weights(*(np.empty(matrix.shape, np.float32) for matrix in self.weights))
        for matrix, offset in zip(gradient, self.offsets, strict=True):
            kernel.exchange(matrix, d_packed, offset, True)
        return gradient


class LayerPass:
    """Run a layer over `x[step, row, input]` from the state `h`, `c`, each `[direction, row, cell]`.

    Gives `y[step, row, direction and cell]` and the last `h` and `c`. With `train`, `backward` can follow.
    """

    def __init__(self, x: Array, h: Array, c: Array, weights: Sequence[Weights], train: bool = False) -> None:
        steps, batch, inputs = self._shape = x.shape
        size = h.shape[2]
        work = steps * batch * len(weights) * 4 * _padded(size) * (size + inputs + 2 * LANES)
        self._threads = max(1, min(numba.config.NUMBA_NUM_THREADS, work // _WORTH_A_THREAD))
        # Whole tiles of four rows for each thread, and no more rows than stay in the cache.
        rows = min(64, 4 * math.ceil(batch / 4 / math.ceil(self._threads / len(weights))))
        self._shards = [
            _Shard(own, direction, slice(first, min(first + rows, batch)), steps, train)
            for direction, own in enumerate(weights)
            for first in range(0, batch, rows)
        ]
        x = np.require(x, np.float32, ("C", "W"))
        y = np.empty((steps, batch, len(weights), size), np.float32)
        self.h, self.c = h.copy(), c.copy()
        self._share(lambda shard: shard.forward(x, y, self.h, self.c))
        self.y = y.reshape(steps, batch, -1)

    def backward(
        self, dy: Array, dh: Array, dc: Array, want_dx: bool
    ) -> tuple[Array, Array, Array, list[Weights]]:
        """Gradients of `x`, the first `h` and `c`, and the weights."""
        steps, batch, inputs = self._shape
        directions = len(dh)
        dy = np.require(dy, np.float32, ("C", "W")).reshape(steps, batch, directions, -1)
        dx = np.empty((directions, steps, batch, inputs if want_dx else 0), np.float32)
        dh, dc = dh.copy(), dc.copy()
        found: dict[_Shard, Weights] = {}
        self._share(lambda shard: found.update({shard: shard.backward(dy, dx, dh, dc)}))
        totals: dict[int, Weights] = {}
        for shard in self._shards:  # in a fixed order, so that a fit repeats exactly
            before = totals.get(shard.direction)
            totals[shard.direction] = Weights(*map(np.add, before, found[shard])) if before else found[shard]
        if directions == 2:
            dx[0] += dx[1]
        return dx[0], dh, dc, list(totals.values())

    def _share(self, job: Callable[[_Shard], None]) -> None:
        threads = min(self._threads, len(self._shards))

        def run(thread: int) -> None:
            for shard in self._shards[thread::threads]:
                job(shard)

        others = [_pool(os.getpid()).submit(run, thread) for thread in range(1, threads)]
        try:
            run(0)
        finally:
            if others:
                wait(others)
        for other in others:
            other.result()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process: threads do not survive a fork."""
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS)


def _padded(count: int) -> int:
    return -(-count // LANES) * LANES
