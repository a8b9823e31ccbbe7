"""One direction of one LSTM layer, forward and backward, over some rows of a batch.

Cells go in blocks of 16. A block's four gates lie side by side (input, forget, candidate, output), so that
one tile of the matrix product feeds one update. Each step multiplies `joined = [h, x, 1]` by one matrix.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite.binding import get_host_cpu_features
from numpy.typing import NDArray

from strainwise.nn.simd import LANES, View, flushed, sigmoid, tanh, tile, vectorised
from strainwise.plumbing.jit import jit

Array = NDArray[np.float32]
Arrays = tuple[Array, ...]
GATES = 4 * LANES

# AVX-512 has room for 32 of our vectors, and the others for 8.
_WIDE, _LONG = (4, 8) if get_host_cpu_features().get("avx512f") else (1, 4)
# Nothing here allocates, and counting references to each view would cost more than the arithmetic.
_kernel = jit(_nrt=False)
_inlined = jit(_nrt=False, forceinline=True, cache=False, no_cpython_wrapper=True)


def _product(add: bool) -> Callable[[Any, Any, Any], None]:
    wide, tall = tile(4, _WIDE, add), tile(4, 1, add)
    long, single = tile(1, 4, add), tile(1, 1, add)

    def product(c: Array, a: Array, b: Array) -> None:
        rows, columns = c.shape
        whole = rows - rows % 4
        split = columns - columns % (_WIDE * LANES)
        for n in range(0, split, _WIDE * LANES):
            for m in range(0, whole, 4):
                wide((c[m:, n:], a[m:], b[:, n:]))
        for n in range(split, columns, LANES):
            for m in range(0, whole, 4):
                tall((c[m:, n:], a[m:], b[:, n:]))
        split = columns - columns % GATES
        for m in range(whole, rows):
            for n in range(0, split, GATES):
                long((c[m:, n:], a[m:], b[:, n:]))
            for n in range(split, columns, LANES):
                single((c[m:, n:], a[m:], b[:, n:]))

    return _inlined(product)


_multiply, _multiply_add = _product(add=False), _product(add=True)
_long_add, _block_add = tile(1, _LONG, add=True), tile(1, 4, add=True)


@vectorised
def _advance(gates: View, c_before: View, c: View, h: View) -> None:
    i, f, g, o = sigmoid(gates[0]), sigmoid(gates[1]), tanh(gates[2]), sigmoid(gates[3])
    state = f * c_before[0] + i * g
    gates[0], gates[1], gates[2], gates[3] = i, f, g, o
    c[0] = state
    h[0] = o * tanh(state)


@vectorised
def _retreat(gates: View, c_before: View, c: View, dh: View, dc: View, dgates: View) -> None:
    i, f, g, o = gates[0], gates[1], gates[2], gates[3]
    squashed, d_out = tanh(c[0]), flushed(dh[0])
    d_state = flushed(dc[0] + d_out * (o - o * squashed * squashed))
    dgates[0] = d_state * g * (i - i * i)
    dgates[1] = d_state * c_before[0] * (f - f * f)
    dgates[2] = d_state * (i - i * g * g)
    dgates[3] = d_out * squashed * (o - o * o)
    dc[0] = d_state * f


@vectorised
def _move_vector(target: View, source: View) -> None:
    target[0] = source[0]


@vectorised
def _add_vector(target: View, source: View) -> None:
    target[0] = target[0] + source[0]


@_inlined
def _move(target: Array, source: Array, count: int) -> None:
    for k in range(0, count - LANES + 1, LANES):
        _move_vector((target[k:], source[k:]))
    for k in range(count - count % LANES, count):
        target[k] = source[k]


@_inlined
def _add(target: Array, source: Array, count: int) -> None:
    for k in range(0, count - LANES + 1, LANES):
        _add_vector((target[k:], source[k:]))
    for k in range(count - count % LANES, count):
        target[k] += source[k]


@_inlined
def _clear(target: Array) -> None:
    for k in range(len(target)):
        target[k] = 0


@_inlined
def _exchange(matrix: Array, packed: Array, outward: bool) -> None:
    """Copy a matrix in PyTorch's layout (gates by columns) to `packed[block, column]`, or `outward` back."""
    size = len(matrix) // 4
    for first in range(0, size, LANES):
        for gate in range(4):
            rows = matrix[gate * size + first : gate * size + min(first + LANES, size)]
            columns = packed[first // LANES, :, gate * LANES :]
            for k in range(rows.shape[1]):
                for lane in range(len(rows)):
                    if outward:
                        rows[lane, k] = columns[k, lane]
                    else:
                        columns[k, lane] = rows[lane, k]


@_kernel
def forward(
    x: Array, y: Array, first: int, direction: int, matrix: Array, h: Array, c: Array, space: Arrays
) -> None:
    """Fill `y[step, first:, direction]` from `x[step, first:]`, and carry `h` and `c` to the last state.

    `joined`, `cells` and `gates` are rings over the steps: whole for training, and short for prediction.
    """
    weights, joined, cells, gates = space
    steps, _, inputs = x.shape
    size, rows = y.shape[3], joined.shape[1]
    _exchange(matrix, weights, False)
    for r in range(rows):
        _move(joined[0, r], h[r], size)
        _clear(cells[0, r])
        _move(cells[0, r], c[r], size)
    now = slot = 0
    for step in range(steps):
        t = steps - 1 - step if direction else step
        after = now + 1 if now + 1 < len(joined) else 0
        for r in range(rows):
            _move(joined[now, r, size:], x[t, first + r], inputs)
            joined[now, r, size + inputs] = 1.0
        for j in range(len(weights)):
            _multiply(gates[slot, j], joined[now], weights[j])
        for r in range(rows):
            for j in range(len(weights)):
                k = j * LANES
                _advance((gates[slot, j, r], cells[now, r, k:], cells[after, r, k:], joined[after, r, k:]))
            _move(y[t, first + r, direction], joined[after, r], size)
        now = after
        slot = slot + 1 if slot + 1 < len(gates) else 0
    for r in range(rows):
        _move(h[r], joined[now, r], size)
        _move(c[r], cells[now, r], size)


@_kernel
def backward(
    dy: Array, dx: Array, first: int, direction: int, d_matrix: Array, dh: Array, dc: Array, space: Arrays
) -> None:
    """Add to `dx`, fill `d_matrix`, and carry `dh` and `dc` from the last state to the first.

    `joined` has its steps and rows on one axis. `dgates` collects several steps, so that the product for the
    weights has a long inner loop.
    """
    weights, joined, cells, gates, transposed, d_joined, d_cells, d_weights, dgates = space
    steps, blocks, rows, _ = gates.shape
    size, inputs = dy.shape[3], dx.shape[2]
    span = dgates.shape[1] // rows
    for j in range(blocks):
        for k in range(weights.shape[1]):
            _clear(d_weights[j, k])
        for k in range(size + inputs):
            for gate in range(GATES):
                transposed[j, gate, k] = weights[j, k, gate]
    for r in range(rows):
        _clear(d_joined[r])
        _clear(d_cells[r])
        _move(d_joined[r], dh[r], size)
        _move(d_cells[r], dc[r], size)
    for step in range(steps - 1, -1, -1):
        t = steps - 1 - step if direction else step
        base = step % span * rows
        for r in range(rows):
            _add(d_joined[r], dy[t, first + r, direction], size)
            for j in range(blocks):
                k = j * LANES
                states, slopes = (
                    (cells[step, r, k:], cells[step + 1, r, k:]),
                    (d_joined[r, k:], d_cells[r, k:]),
                )
                _retreat((gates[step, j, r], *states, *slopes, dgates[j, base + r]))
        _multiply(d_joined, dgates[0, base:], transposed[0])
        for j in range(1, blocks):
            _multiply_add(d_joined, dgates[j, base:], transposed[j])
        for r in range(rows if inputs else 0):
            _add(dx[t, first + r], d_joined[r, size:], inputs)
        if base == 0:
            count = min(span, steps - step) * rows
            for j in range(blocks):
                _multiply_add(d_weights[j], joined[step * rows :].T, dgates[j, :count])
    for r in range(rows):
        _move(dh[r], d_joined[r], size)
        _move(dc[r], d_cells[r], size)
    _exchange(d_matrix, d_weights, True)


@_kernel
def follow(x: Array, y: Array, weights: Array, h: Array, c: Array, gates: Array) -> None:
    """`forward` for a single row, with `weights[column, block and gate]`.

    One row cannot share the loading of a weight with others. So the inputs of many steps are multiplied at
    once, and only the recurrent weights are read at every step.
    """
    size, width = y.shape[1], weights.shape[1]
    recurrent, whole = weights[:size], width - width % (_LONG * LANES)
    for first in range(0, len(x), len(gates)):
        count = min(len(gates), len(x) - first)
        _multiply(gates[:count], x[first:], weights[size:-1])
        for t in range(count):
            _add(gates[t], weights[-1], width)
        for t in range(count):
            for n in range(0, whole, _LONG * LANES):
                _long_add((gates[t:, n:], h, recurrent[:, n:]))
            if whole < width:
                _block_add((gates[t:, whole:], h, recurrent[:, whole:]))
            for k in range(0, width // 4, LANES):
                _advance((gates[t, 4 * k :], c[k:], c[k:], h[0, k:]))
            _move(y[first + t], h[0], size)
