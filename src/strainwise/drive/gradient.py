"""A sensor's least-squares prediction, with its gradient by the inputs. It needs no PyTorch.

Each stage gives its output and a function that carries a gradient from that output back to its input.
"""

from collections.abc import Callable
from functools import reduce

import numpy as np
from scipy import sparse

from strainwise.dsp.fir import Fir
from strainwise.nn.kernel import Array
from strainwise.nn.layer import LayerPass
from strainwise.recording import Floats
from strainwise.sensor.stages.estimator import Estimator
from strainwise.sensor.stages.network import SensorNetwork, Windows
from strainwise.sensor.stages.predictor import Predictor

Back = Callable[[Array], Array]

_MOST_ROWS = 16


class Differentiable:
    """The `predictor` for drives of `length` samples, which stand at `rest` before and after.

    A network forgets its start within `memory` samples.
    """

    def __init__(self, predictor: Predictor, length: int, rest: Floats, memory: int) -> None:
        self._predictor, self._rest, first = predictor, rest, predictor.members[0]
        self._matrix = predictor.mixed(np.eye(len(rest))) / predictor.inputs.deviation
        self._band = predictor.band and _Filter(predictor.band)
        passed = predictor.band.taps.sum() if predictor.band else 1.0
        self._level = (
            passed * rest @ self._matrix - predictor.inputs.mean / predictor.inputs.deviation
        ).astype(np.float32)
        self._before = first.warm_up
        total = self._before + length
        rows = _subsequences(total, self._before, first.windows) if first.windows else _rows(total, memory)
        self._members = [_Member(member, rows, self._level) for member in predictor.members]

    def __call__(self, drive: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """`[member, sample, output]` in the outputs' units, and the way back. The prediction is the mean."""
        x = np.zeros((self._before + len(drive), len(self._rest)), np.float32)
        x[self._before :] = (drive - self._rest) @ self._matrix
        x = self._band.forward(x) if self._band else x
        ys, backs = zip(*(member(x) for member in self._members), strict=True)
        scale = self._predictor.outputs.deviation

        def back(dy: Floats) -> Floats:
            padded = np.zeros((len(ys), len(x), len(scale)), np.float32)
            padded[:, self._before :] = dy * scale
            dx = reduce(np.add, (own(part) for own, part in zip(backs, padded, strict=True)))
            return np.asarray((self._band.back(dx) if self._band else dx)[self._before :] @ self._matrix.T)

        return np.stack(ys)[:, self._before :] * scale + self._predictor.outputs.mean, back


class _Filter:
    """A filter without its offset, on signals that are zero beyond their ends."""

    def __init__(self, fir: Fir) -> None:
        turned = fir.taps[::-1].swapaxes(1, 2) if fir.taps.ndim == 3 else fir.taps[::-1]
        self._firs = Fir(fir.taps, fir.lead), Fir(turned, len(turned) - 1 - fir.lead)

    def forward(self, x: Array, way: int = 0) -> Array:
        fir = self._firs[way]
        return np.asarray(
            fir.valid(np.pad(x, ((len(fir.taps) - 1 - fir.lead, fir.lead), (0, 0)))), np.float32
        )

    def back(self, dy: Array) -> Array:
        return self.forward(dy, 1)


class _Rows:
    """Cuts a run into the rows of a batch, `at[step, row]`, and joins their outputs by `weights`."""

    def __init__(self, at: np.ndarray, weights: Floats, total: int) -> None:
        weights, at = weights * (at < total), at.clip(0, total - 1)
        weights = weights / np.maximum(np.bincount(at.ravel(), weights.ravel(), total), 1e-300)[at]
        self.shape, places = at.shape, (np.arange(at.size), at.ravel())
        self.cut = sparse.csr_array((np.ones(at.size, np.float32), places), (at.size, total))
        self.join = sparse.csr_array((weights.astype(np.float32).ravel(), places), (at.size, total)).T


def _rows(total: int, memory: int) -> _Rows:
    """The kernel is several times quicker on a batch. Each row first runs through the `memory` before it."""
    count = min(total // (3 * memory), _MOST_ROWS) // 4 * 4 or 1
    memory *= count > 1
    hop = -(-(total - memory) // count)
    steps = np.arange(memory + hop)[:, None]
    return _Rows(steps + hop * np.arange(count), 1.0 * ((steps >= memory) | (np.arange(count) == 0)), total)


def _subsequences(total: int, origin: int, windows: Windows) -> _Rows:
    """As the paper's recipe blends them."""
    starts = np.append(origin - windows.length // 2, np.arange(origin, total, windows.hop))
    weights = (1 - np.linspace(-1, 1, windows.length + 2)[1:-1, None] ** 2) ** 10
    return _Rows(starts + np.arange(windows.length)[:, None], weights, total)


class _Member:
    """An estimator. Its input is the departure from `level`, the standardised rest."""

    def __init__(self, estimator: Estimator, rows: _Rows, level: Array) -> None:
        self._estimator, self._rows, self._level, frf = estimator, rows, level, estimator.frf
        self._frf = frf and _Filter(frf)
        # An FRF that is not `held` integrates, and has seen no input before the run.
        self._beyond = level * (not estimator.held)
        self._offset = np.asarray(
            frf.offset + frf.taps.sum(0) @ (level - self._beyond) if frf else 0, np.float32
        )

    def __call__(self, x: Array) -> tuple[Array, Back]:
        estimator, rows, outputs = self._estimator, self._rows, self._estimator.outputs
        linear = self._frf.forward(x + self._beyond) + self._offset if self._frf else x[:, :0]
        if not estimator.network:
            assert self._frf
            return linear, self._frf.back
        seen = [_shifted(x, ahead) + self._level for ahead in estimator.ahead]
        seen += [linear] * (estimator.method == "hybrid-input")
        y, network_back = _network(estimator.network, rows.cut @ np.hstack(seen), rows.shape)

        def back(dy: Array) -> Array:
            d_seen = rows.cut.T @ network_back(rows.join.T @ dy)
            *parts, d_linear = np.hsplit(d_seen, x.shape[1] * np.arange(1, len(estimator.ahead) + 1))
            dx = sum(_shifted(part, -ahead) for part, ahead in zip(parts, estimator.ahead, strict=True))
            if self._frf:
                d_linear[:, :outputs] += dy[:, : d_linear.shape[1]]
                dx += self._frf.back(d_linear if d_linear.size else dy)
            return np.asarray(dx)

        return rows.join @ y + (linear[:, :outputs] if self._frf else 0), back


def _shifted(x: Array, ahead: int) -> Array:
    """Row `t` is row `t + ahead` of `x`, or zero."""
    if not ahead:
        return x
    return np.pad(x, ((abs(ahead), abs(ahead)), (0, 0)))[abs(ahead) + ahead :][: len(x)]


def _network(network: SensorNetwork, x: Array, shape: tuple[int, ...]) -> tuple[Array, Back]:
    """Each row from rest. Steps and rows, whose `shape` is given, share the first axis of `x`."""
    y, passes = x @ network.readout[0] + network.bias, []
    for weights, readout in zip(network.layers, network.readout[1:], strict=True):
        rest = np.zeros((1, shape[1], len(readout)), np.float32)
        layer = LayerPass(x.reshape(*shape, -1), rest, rest, [weights], train=True)
        x = layer.y.reshape(len(x), -1)
        y += x @ readout
        passes.append((layer, rest))

    def back(dy: Array) -> Array:
        dx = dy @ network.readout[-1].T
        for (layer, rest), readout in zip(passes[::-1], network.readout[-2::-1], strict=True):
            dx = layer.backward(dx, rest, rest, True)[0].reshape(len(dy), -1)
            dx += dy @ readout.T
        return dx

    return y, back
