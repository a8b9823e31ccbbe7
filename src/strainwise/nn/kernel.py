"""One direction of one LSTM layer, forward and backward, over some rows of a batch.

Each step multiplies `joined = [h, x, 1]` by one matrix. The four gates (input, forget, candidate, output) lie
end to end without padding. So the last vector of cells may have spare lanes, whose values mean nothing.
"""

import numpy as np
from numpy.typing import NDArray

from strainwise.nn.simd import LANES, Vector, View, flushed, product, tanh, transfer, vectorised
from strainwise.plumbing.jit import jit

Array = NDArray[np.float32]
Arrays = tuple[Array, ...]

# Nothing here allocates, and counting references to each view would cost more than the arithmetic.
_kernel = jit(_nrt=False)
_multiply, _multiply_add = product(add=False), product(add=True)
_gates, _finish_gates = product(add=False, squash=True), product(add=True, squash=True, heights=(1,))
_move, _add = transfer(add=False), transfer(add=True)


def _each_gate(gates: View, cells: View) -> list[View]:
    found = [gates]
    for _ in range(3):
        found.append(found[-1].at(0, cells.shape[1]))
    return found


def _opened(gates: View, cells: View) -> list[Vector]:
    """A sigmoid is `(1 + tanh(x / 2)) / 2`, and `arrange` has halved the weights."""
    i, f, g, o = (gate[0, 0] for gate in _each_gate(gates, cells))
    return [i * 0.5 + 0.5, f * 0.5 + 0.5, g, o * 0.5 + 0.5]


@vectorised
def _advance(gates: View, c_before: View, c: View, h: View) -> None:
    for place in c.places():
        i, f, g, o = _opened(gates.at(*place), c)
        state = f * c_before.at(*place)[0, 0] + i * g
        c.at(*place)[0, 0] = state
        h.at(*place)[0, 0] = o * tanh(state)


@vectorised
def _retreat(gates: View, c_before: View, c: View, dh: View, dc: View, dgates: View) -> None:
    for place in c.places():
        (i, f, g, o), carried = _opened(gates.at(*place), c), dc.at(*place)
        squashed, d_out = tanh(c.at(*place)[0, 0]), flushed(dh.at(*place)[0, 0])
        d_state = flushed(carried[0, 0] + d_out * (o - o * squashed * squashed))
        di, df, dg, do = _each_gate(dgates.at(*place), c)
        di[0, 0] = d_state * g * (i - i * i)
        df[0, 0] = d_state * c_before.at(*place)[0, 0] * (f - f * f)
        dg[0, 0] = d_state * (i - i * g * g)
        do[0, 0] = d_out * squashed * (o - o * o)
        carried[0, 0] = d_state * f


@_kernel
def _clear(target: Array) -> None:
    for row in range(len(target)):
        for k in range(target.shape[1]):
            target[row, k] = 0


@_kernel
def arrange(matrix: Array, weights: Array) -> None:
    """Fill `weights[column, gate]` from a matrix in PyTorch's layout."""
    size = len(matrix) // 4
    for row in range(len(matrix)):
        factor = np.float32(1 if row // size == 2 else 0.5)
        for k in range(matrix.shape[1]):
            weights[k, row] = factor * matrix[row, k]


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
    width = -(-4 * size // LANES) * LANES
    arrange(matrix, weights)
    _clear(cells[0])
    _move((joined[0], h))
    _move((cells[0], c))
    now = slot = 0
    for step in range(steps):
        t = steps - 1 - step if direction else step
        after = now + 1 if now + 1 < len(joined) else 0
        _move((joined[now, :, size:], x[t, first : first + rows]))
        for r in range(rows):
            joined[now, r, size + inputs] = 1.0
        _gates((gates[slot, :, :width], joined[now], weights))
        _advance((gates[slot], cells[now], cells[after, :, :size], joined[after]))
        _move((y[t, first:, direction], joined[after, :, :size]))
        now = after
        slot = slot + 1 if slot + 1 < len(gates) else 0
    _move((h, joined[now, :, :size]))
    _move((c, cells[now, :, :size]))


@_kernel
def backward(
    dy: Array,
    dx: Array,
    first: int,
    direction: int,
    matrix: Array,
    d_matrix: Array,
    dh: Array,
    dc: Array,
    space: Arrays,
) -> None:
    """Add to `dx`, fill `d_matrix`, and carry `dh` and `dc` from the last state to the first.

    `joined` has its steps and rows on one axis. `dgates` collects several steps, so that the product for the
    weights has a long inner loop.
    """
    joined, cells, gates, weights, d_joined, d_cells, d_weights, dgates = space
    steps, rows, _ = gates.shape
    size, inputs = dy.shape[3], dx.shape[2]
    span, width = len(dgates) // rows, -(-4 * size // LANES) * LANES
    for cleared in (d_joined, d_cells, d_weights):
        _clear(cleared)
    _move((weights, matrix[:, : size + inputs]))
    _move((d_joined, dh))
    _move((d_cells, dc))
    for step in range(steps - 1, -1, -1):
        t = steps - 1 - step if direction else step
        base = step % span * rows
        _add((d_joined, dy[t, first : first + rows, direction]))
        _retreat((gates[step], cells[step], cells[step + 1, :, :size], d_joined, d_cells, dgates[base:]))
        _multiply((d_joined, dgates[base:], weights))
        _add((dx[t, first:], d_joined[:, size : size + inputs]))
        if base == 0:
            count = min(span, steps - step) * rows
            _multiply_add((d_weights[:, :width], joined[step * rows :].T, dgates[:count]))
    _move((dh, d_joined[:, :size]))
    _move((dc, d_cells[:, :size]))
    for row in range(len(d_matrix)):
        for k in range(len(d_weights)):
            d_matrix[row, k] = d_weights[k, row]


@_kernel
def follow(x: Array, y: Array, weights: Array, joined: Array, c: Array, gates: Array) -> None:
    """`forward` for a single row. The state is in `joined[0]` and `c`.

    One row cannot share the loading of a weight with others. So the inputs of many steps are multiplied at
    once, and only the recurrent weights are read at every step.
    """
    size = y.shape[1]
    width = -(-4 * size // LANES) * LANES
    for first in range(0, len(x), len(gates)):
        count = min(len(gates), len(x) - first)
        _move((joined[:, size:], x[first : first + count]))
        for t in range(count):
            joined[t, len(weights) - 1] = 1.0
        _multiply((gates[:count, :width], joined[:, size:], weights[size:]))
        for t in range(count):
            own = gates[t : t + 1, :width]
            _finish_gates((own, joined[t:], weights[:size]))
            _advance((own, c, c[:, :size], joined[t + 1 :]))
        _move((y[first:], joined[1 : count + 1, :size]))
        _move((joined, joined[count : count + 1, :size]))
