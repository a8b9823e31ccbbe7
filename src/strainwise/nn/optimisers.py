"""SOAP (Vyas et al. 2024), and the published recipes' Adam and RMSProp, on plain arrays.

A layer's weights and bias are one matrix, so SOAP preconditions them together. Its step is one compiled call
that releases the interpreter lock, so that several networks can train at once.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from strainwise.nn.kernel import Array
from strainwise.plumbing.jit import jit

_MOMENTUM, _MEMORY, _COVARIANCE_MEMORY = 0.95, 0.99, 0.98
_WHITENED = 0.75
_REFRESH_STEPS = 20
_LARGEST_SIDE = 600  # a longer side of a matrix is left unrotated


class Matrices:
    """Matrices of the given `shapes` that lie end to end in `flat`."""

    def __init__(self, shapes: Sequence[tuple[int, int]], flat: Array | None = None) -> None:
        self.shapes, self.starts = shapes, np.cumsum([0, *(rows * columns for rows, columns in shapes)])
        self.flat = np.zeros(self.starts[-1], np.float32) if flat is None else flat
        parts = np.split(self.flat, self.starts[1:-1])
        self.each = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]

    def copy(self) -> "Matrices":
        return Matrices(self.shapes, self.flat.copy())


class Soap:
    """Adam in the eigenbases of each matrix's gradient covariances. It steps in the weights' `units`.

    Each side's covariance is taken after the other side is largely whitened, so that a few strong directions
    there do not decide it. Covariances are kept in their bases, where single precision resolves weak ones.
    """

    def __init__(self, weights: Matrices, units: Array, weight_decay: Array) -> None:
        sides = [(n, n) if 1 < n <= _LARGEST_SIDE else (0, 0) for shape in weights.shapes for n in shape]
        self._mean, self._square = Matrices(weights.shapes), Matrices(weights.shapes)
        self._bases, self._covariances = Matrices(sides), Matrices(sides)
        for basis in self._bases.each:
            np.fill_diagonal(basis, 1)
        moments = (self._mean, self._square, self._bases, self._covariances)
        self._state = (weights.flat, units, weight_decay, *(own.flat for own in moments))
        self._layout = (np.array(weights.shapes), weights.starts, self._bases.starts)
        self._steps = 0

    def step(self, gradient: Array, learning_rate: float) -> None:
        self._steps += 1
        correction = (1 - _MEMORY**self._steps) ** 0.5 / (1 - _MOMENTUM**self._steps)
        _step(gradient, self._state, *self._layout, learning_rate, correction)
        if self._steps % _REFRESH_STEPS == 0 or self._steps in (1, 2, 4, 8):
            for index, side in enumerate(zip(self._bases.each, self._covariances.each, strict=True)):
                if len(side[0]):
                    _refresh(*side, self._mean.each[index // 2], self._square.each[index // 2], index % 2)


@jit()
def _refresh(basis: Array, covariance: Array, mean: Array, square: Array, axis: int) -> None:
    """One step of orthogonal iteration on a basis. What is kept in that basis follows it."""
    size, strengths = len(basis), np.diag(covariance)
    image, floor = np.empty_like(basis), np.float32(1e-9 * strengths.max() + 1e-30)
    for column, source in enumerate(np.argsort(-strengths)):
        for row in range(size):  # the floor keeps unexcited directions where they are
            image[row, column] = covariance[row, source] + floor * (row == source)
    back = np.linalg.qr(image)[0].T.copy()
    _put(basis, np.dot(basis, back.T))
    _put(covariance, np.dot(np.dot(back, covariance), back.T))
    _put(mean, np.dot(mean, back.T) if axis else np.dot(back, mean))
    back *= back
    _put(square, np.dot(square, back.T) if axis else np.dot(back, square))


@jit(fastmath=True)
def _step(
    gradient: Array,
    state: tuple[Array, ...],
    shapes: NDArray[np.int64],
    starts: NDArray[np.int64],
    sides: NDArray[np.int64],
    rate: float,
    correction: float,
) -> None:
    weights, units, decays, mean, square, bases, covariances = state
    momentum, memory, one = np.float32(_MOMENTUM), np.float32(_MEMORY), np.float32(1)
    for index in range(len(shapes)):
        rows, columns, own = shapes[index, 0], shapes[index, 1], slice(starts[index], starts[index + 1])
        a, b, c = sides[2 * index], sides[2 * index + 1], sides[2 * index + 2]
        left, right = (
            bases[a:b].reshape((b - a) // rows, rows),
            bases[b:c].reshape((c - b) // columns, columns),
        )
        turned = gradient[own].reshape(rows, columns)
        turned = np.dot(left.T, turned) if b > a else turned
        turned = np.dot(turned, right) if c > b else turned

        by_row, by_column = _whitening(covariances[a:b], rows), _whitening(covariances[b:c], columns)
        for_left, for_right = np.empty_like(turned), np.empty_like(turned)
        for row in range(rows):
            for k in range(columns):
                for_left[row, k], for_right[row, k] = (
                    turned[row, k] * by_column[k],
                    turned[row, k] * by_row[row],
                )
        if b > a:
            _remember(covariances[a:b], np.dot(for_left, for_left.T).reshape(b - a))
        if c > b:
            _remember(covariances[b:c], np.dot(for_right.T, for_right).reshape(c - b))

        flat, m, v = turned.reshape(turned.size), mean[own], square[own]
        for k in range(len(flat)):
            m[k] = momentum * m[k] + (one - momentum) * flat[k]
            v[k] = memory * v[k] + (one - memory) * flat[k] * flat[k]
            ahead = momentum * m[k] + (one - momentum) * flat[k]  # Nesterov's
            flat[k] = np.float32(correction) * ahead / np.sqrt(v[k] + np.float32(1e-20))
        turned = np.dot(left, turned) if b > a else turned
        turned = np.dot(turned, right.T) if c > b else turned
        flat, w, unit, decay = turned.reshape(turned.size), weights[own], units[own], decays[own]
        for k in range(len(flat)):
            w[k] -= np.float32(rate) * (decay[k] * w[k] + unit[k] * flat[k])


@jit()
def _whitening(covariance: Array, size: int) -> Array:
    """A factor for each direction of a basis, from the diagonal of the flattened covariance."""
    factors, total = np.ones(size, np.float32), 1e-30
    for k in range(0, len(covariance), size + 1):
        total += abs(covariance[k])
    for k in range(size if total > 1e-30 else 0):
        factors[k] = (abs(covariance[k * (size + 1)]) * size / total + 1e-6) ** (-_WHITENED / 2)
    return factors


@jit(fastmath=True)
def _remember(total: Array, new: Array) -> None:
    for k in range(len(total)):
        total[k] = np.float32(_COVARIANCE_MEMORY) * total[k] + new[k]


@jit()
def _put(target: Array, source: Array) -> None:
    """`target[:] = source`, which takes Numba seconds to compile."""
    for row in range(len(target)):
        for column in range(target.shape[1]):
            target[row, column] = source[row, column]


class Adam:
    """With PyTorch's default constants. Without `momentum` it is RMSProp, which has no bias correction."""

    def __init__(self, weights: Matrices, momentum: bool) -> None:
        self._weights, self._momentum, self._steps = weights.flat, momentum, 0
        self._mean, self._square = np.zeros((2, len(weights.flat)), np.float32)

    def step(self, gradient: Array, learning_rate: float) -> None:
        self._steps += 1
        first, second, steps = (0.9, 0.999, self._steps) if self._momentum else (0, 0.99, np.inf)
        self._mean += (1 - first) * (gradient - self._mean)
        self._square += (1 - second) * (np.square(gradient) - self._square)
        size = np.sqrt(self._square / (1 - second**steps)) + 1e-8
        self._weights -= learning_rate / (1 - first**steps) * self._mean / size
