"""An LSTM layer on NumPy arrays: memory and threads for the kernel."""

import math
import os
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache, reduce
from typing import ClassVar, NamedTuple, TypeVar

import numba
import numpy as np

from strainwise.nn import kernel
from strainwise.nn.kernel import Array
from strainwise.nn.simd import LANES

# Multiply-adds below which waking another thread costs more than it saves.
_WORTH_A_THREAD = 12_000_000

Item = TypeVar("Item")
_sharing = threading.local()


class Weights(NamedTuple):
    """One direction's weights as PyTorch lays them out. `bias` is a column: the sum of PyTorch's two."""

    hidden: Array
    input: Array
    bias: Array

    @classmethod
    def of(cls, matrix: Array) -> "Weights":
        """The parts of a matrix that holds them side by side, as the kernel takes them."""
        size = len(matrix) // 4
        return cls(matrix[:, :size], matrix[:, size:-1], matrix[:, -1:])

    def joined(self) -> Array:
        return np.concatenate(self, axis=1, dtype=np.float32)


class _Workspace:
    """Arrays cut from one aligned buffer, which is used again: fresh pages cost as much as the arithmetic."""

    # By size, so that a small job never takes the buffer that a large one is about to need.
    _spares: ClassVar[defaultdict[int, deque[Array]]] = defaultdict(lambda: deque(maxlen=16))

    def __init__(self, *shapes: tuple[int, ...]) -> None:
        sizes = [_padded(math.prod(shape)) for shape in shapes]
        length = 2 ** sum(sizes).bit_length()
        self._spare = self._spares[length]
        try:
            self._buffer = self._spare.pop()
        except IndexError:
            fresh = np.empty(length + LANES, np.float32)
            self._buffer = fresh[-fresh.ctypes.data % (4 * LANES) // 4 :]
        self.arrays, offset = [], 0
        for shape, size in zip(shapes, sizes, strict=True):
            self.arrays.append(self._buffer[offset : offset + math.prod(shape)].reshape(shape))
            offset += size

    def __del__(self) -> None:
        self._spare.append(self._buffer)


class Shard:
    """One thread's work on a layer: some `rows` of a batch, in one direction. It can be used again and again.

    `h`, `c` and their gradients hold these rows only, and are changed in place.
    """

    def __init__(
        self, matrix: Array, rows: slice, steps: int, direction: int = 0, train: bool = True
    ) -> None:
        self.matrix, self.rows, self.direction = matrix, rows, direction
        size, count, depth = len(matrix) // 4, rows.stop - rows.start, matrix.shape[1]
        kept = steps if train else 1
        self._space = _Workspace(
            (depth, _odd(4 * size)),
            (kept + 1, count, _odd(depth)),
            (kept + 1, count, _padded(size)),
            (kept, count, _padded(3 * size + _padded(size))),
        )
        self._space.arrays[0].fill(0)
        self._ahead, self._back = tuple(self._space.arrays), tuple(self._space.arrays[:0])

    def forward(self, x: Array, y: Array, h: Array, c: Array) -> None:
        """Fill `y[step, row, direction, cell]` from `x[step, row, input]`."""
        kernel.forward(x, y, self.rows.start, self.direction, self.matrix, h, c, self._ahead)

    def backward(self, dy: Array, dx: Array, d_matrix: Array, dh: Array, dc: Array) -> None:
        """Fill `d_matrix`, and add to `dx`. If that has no columns, it is not computed."""
        if not self._back:
            weights, joined, cells, gates = self._ahead
            count, wanted = joined.shape[1], dy.shape[3] + dx.shape[2]
            self._more_space = _Workspace(
                (len(self.matrix), _odd(wanted)),
                (count, _padded(wanted)),
                cells.shape[1:],
                weights.shape,
                (max(1, 96 // count) * count, _odd(gates.shape[2])),
            )
            self._more_space.arrays[0].fill(0)
            self._back = (joined.reshape(-1, joined.shape[2]), cells, gates, *self._more_space.arrays)
        kernel.backward(dy, dx, self.rows.start, self.direction, self.matrix, d_matrix, dh, dc, self._back)


class Follower:
    """Runs a layer along a single sequence, from rest, and carries its state from call to call."""

    _STEPS = 32  # whose inputs are multiplied at once

    def __init__(self, weights: Weights) -> None:
        matrix, self._size = weights.joined(), weights.hidden.shape[1]
        cells, depth = _padded(self._size), matrix.shape[1]
        self._space = _Workspace(
            (depth, _odd(4 * self._size)),
            (self._STEPS + 1, _odd(depth)),
            (1, cells),
            (self._STEPS, _padded(3 * self._size + cells)),
        )
        for array in self._space.arrays:
            array.fill(0)
        kernel.arrange(matrix, self._space.arrays[0])

    def push(self, x: Array) -> Array:
        """`[step, cell]` for `x[step, input]`."""
        y = np.empty((len(x), self._size), np.float32)
        kernel.follow(np.require(x, np.float32, ("C", "W")), y, *self._space.arrays)
        return y


class LayerPass:
    """Run a layer over `x[step, row, input]` from the state `h`, `c`, each `[direction, row, cell]`.

    Gives `y[step, row, direction and cell]` and the last `h` and `c`. With `train`, `backward` can follow.
    """

    def __init__(self, x: Array, h: Array, c: Array, weights: Sequence[Weights], train: bool = False) -> None:
        steps, batch, inputs = self._shape = x.shape
        size = h.shape[2]
        work = steps * batch * len(weights) * 4 * _padded(size) * (size + inputs + 2 * LANES)
        self._threads = max(1, min(cores(), work // _WORTH_A_THREAD))
        # Whole tiles of four rows for each thread, and no more rows than stay in the cache.
        rows = min(64, 4 * math.ceil(batch / 4 / math.ceil(self._threads / len(weights))))
        self._shards = [
            Shard(matrix, slice(first, min(first + rows, batch)), steps, direction, train)
            for direction, matrix in enumerate(own.joined() for own in weights)
            for first in range(0, batch, rows)
        ]
        x = np.require(x, np.float32, ("C", "W"))
        y = np.empty((steps, batch, len(weights), size), np.float32)
        self.h, self.c = h.copy(), c.copy()
        self._share(lambda shard: shard.forward(x, y, *_own(shard, self.h, self.c)))
        self.y = y.reshape(steps, batch, -1)

    def backward(
        self, dy: Array, dh: Array, dc: Array, want_dx: bool
    ) -> tuple[Array, Array, Array, list[Weights]]:
        """Gradients of `x`, the first `h` and `c`, and the weights."""
        steps, batch, inputs = self._shape
        directions = len(dh)
        dy = np.require(dy, np.float32, ("C", "W")).reshape(steps, batch, directions, -1)
        dx = np.zeros((directions, steps, batch, inputs if want_dx else 0), np.float32)
        dh, dc = dh.copy(), dc.copy()
        found = {shard: np.empty_like(shard.matrix) for shard in self._shards}
        self._share(lambda shard: shard.backward(dy, dx[shard.direction], found[shard], *_own(shard, dh, dc)))
        # Summed in a fixed order, so that a fit repeats exactly.
        totals = [
            reduce(np.add, (found[shard] for shard in self._shards if shard.direction == direction))
            for direction in range(directions)
        ]
        if directions == 2:
            dx[0] += dx[1]
        return dx[0], dh, dc, [Weights.of(total) for total in totals]

    def _share(self, job: Callable[[Shard], None]) -> None:
        share(job, self._shards, self._threads)


def cores() -> int:
    return int(numba.config.NUMBA_NUM_THREADS)


def share(
    job: Callable[[Item], None],
    items: Sequence[Item],
    threads: int | None = None,
    stop: threading.Event | None = None,
) -> None:
    """Do the job for every item, on a thread for each core. This thread takes the first item.

    If a job fails, `stop` is set, and the other jobs are waited for.
    """
    # Within a shared job the cores are taken, and waiting for the pool could last for ever.
    nested = getattr(_sharing, "now", False)
    threads = 1 if nested else min(threads or cores(), len(items))

    def run(thread: int) -> None:
        _sharing.now = nested or threads > 1
        try:
            for item in items[thread::threads]:
                job(item)
        finally:
            _sharing.now = nested

    others = [_pool(os.getpid()).submit(run, thread) for thread in range(1, threads)]
    try:
        run(0)
        for other in others:
            other.result()
    except BaseException:
        if stop:
            stop.set()
        wait(others)
        raise


def _own(shard: Shard, *states: Array) -> list[Array]:
    return [state[shard.direction, shard.rows] for state in states]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process: threads do not survive a fork."""
    return ThreadPoolExecutor(cores())


def _padded(count: int) -> int:
    return -(-count // LANES) * LANES


def _odd(count: int) -> int:
    """An odd number of vectors, which spreads the rows of a matrix over the cache."""
    return _padded(count) | LANES
