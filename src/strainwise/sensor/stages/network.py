"""A trained network, run without PyTorch: LSTM layers, then one linear layer."""

from dataclasses import dataclass

import numpy as np

from strainwise.nn.kernel import Array
from strainwise.nn.layer import Follower, LayerPass, Weights


@dataclass(frozen=True, eq=False)
class SensorNetwork:
    """`y = bias + x @ readout[0] + sum(h of layer k @ readout[k + 1])`."""

    layers: tuple[Weights, ...]
    readout: tuple[Array, ...]
    bias: Array
    steady: Array | None = None
    """The lowest and highest level that each input kept up in training, which bound the padding before a run.

    A peak that is held for the whole warm-up can drive cells into a state that they never leave.
    """
    warms: bool = True
    """Whether the cells see the padding at all. If not, they start from zero on the run's first row."""

    def from_rest(self, x: Array) -> Array:
        """Outputs for each row of `x[step, row, input]`."""
        y = x @ self.readout[0] + self.bias
        for weights, readout in zip(self.layers, self.readout[1:], strict=True):
            rest = np.zeros((1, x.shape[1], weights.hidden.shape[1]), np.float32)
            x = LayerPass(x, rest, rest, [weights]).y
            y += np.tensordot(x, readout, 1)
        return y


class Stateful:
    """The tuned recipe's prediction: one pass that carries its state from chunk to chunk.

    The first `padding` rows come before the run proper.
    """

    _CHUNK = 4096  # keeps the layers' outputs in the cache

    def __init__(self, network: SensorNetwork, padding: int = 0) -> None:
        self._network, self._layers = network, [Follower(weights) for weights in network.layers]
        self._padding = padding

    def push(self, x: Array) -> Array:
        if self._padding > 0 and self._network.steady is not None:
            x = np.concatenate([x[: self._padding].clip(*self._network.steady), x[self._padding :]])
        skipped, self._padding = 0 if self._network.warms else max(self._padding, 0), self._padding - len(x)
        y = x @ self._network.readout[0] + self._network.bias
        for first in range(skipped, len(x), self._CHUNK):
            signal = x[first : first + self._CHUNK]
            for layer, readout in zip(self._layers, self._network.readout[1:], strict=True):
                signal = layer.push(signal)
                y[first : first + self._CHUNK] += signal @ readout
        return y


@dataclass(frozen=True)
class Windows:
    """The published recipe's subsequences."""

    length: int
    hop: int


class Blended:
    """The paper's prediction: subsequences from a zero state, blended by a Welch window to the 10th.

    Rows come out `length - 1` late. The run proper begins at row `origin`, and the rows before it are padding
    for the extra subsequence that is centred there.
    """

    def __init__(self, network: SensorNetwork, windows: Windows, origin: int) -> None:
        self._network, self._windows, self._origin = network, windows, origin
        self._weight = (1 - np.linspace(-1, 1, windows.length + 2)[1:-1, None] ** 2) ** 10
        self._seen = 0
        late = windows.length - 1
        self._x = np.zeros((late, len(network.readout[0])), np.float32)
        self._sums = np.zeros((late, len(network.bias) + 1))

    def push(self, x: Array) -> Array:
        length, count = self._windows.length, len(x)
        # The subsequences that begin in the first `count` rows held are now complete.
        at = np.arange(count) + self._seen - (length - 1) - self._origin
        starts = np.flatnonzero((at == -(length // 2)) | ((at >= 0) & (at % self._windows.hop == 0)))
        x, sums = np.concatenate([self._x, x]), np.pad(self._sums, ((0, count), (0, 0)))
        if len(starts):
            y = self._network.from_rest(x[starts + np.arange(length)[:, None]])
            for row, start in enumerate(starts):
                sums[start : start + length, :-1] += self._weight * y[:, row]
                sums[start : start + length, -1:] += self._weight
        self._x, self._sums, self._seen = x[count:], sums[count:], self._seen + count
        return (sums[:count, :-1] / np.maximum(sums[:count, -1:], 1e-300)).astype(np.float32)


def start(network: SensorNetwork, windows: Windows | None, origin: int) -> Stateful | Blended:
    return Blended(network, windows, origin) if windows else Stateful(network, origin)
