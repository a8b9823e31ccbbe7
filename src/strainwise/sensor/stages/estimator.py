"""The four methods as one kind of object, from standardised inputs to standardised outputs.

Each stage is a delay line: it gives as many rows as it takes, a fixed number of rows late, and starts at rest
on its first row. So a stream, a whole file and an exported model compute the same thing.
"""

from dataclasses import dataclass

import numpy as np

from strainwise.dsp.fir import Delayed, Fir
from strainwise.nn.kernel import Array
from strainwise.recording import Floats
from strainwise.sensor.settings import Method
from strainwise.sensor.stages.conditioning import side_by_side
from strainwise.sensor.stages.network import SensorNetwork, Windows, start

WARM_UP = 128
"""Rows at rest that a network sees before a run."""


@dataclass(frozen=True, eq=False)
class Estimator:
    """An FRF, a network, or a network that corrects an FRF.

    The first `outputs` columns of `frf` are its prediction, and any others are its modal states. The network
    sees the inputs at each of the offsets `ahead`, and with `hybrid-input` all columns of `frf` as well.
    """

    method: Method
    outputs: int
    frf: Fir | None = None
    network: SensorNetwork | None = None
    ahead: tuple[int, ...] = (0,)
    windows: Windows | None = None
    held: bool = True
    """Whether the inputs are taken to stand at their end values beyond a run, or at their means."""

    @property
    def lead(self) -> int:
        """How late the network's inputs are."""
        return max(self.frf.lead if self.frf else 0, *self.ahead)

    @property
    def delay(self) -> int:
        return self.lead + (self.windows.length - 1 if self.windows else 0)

    @property
    def warm_up(self) -> int:
        return 1 if self.method == "frf" else self.windows.length // 2 if self.windows else WARM_UP

    def features(self, x: Array) -> tuple[Array, Array]:
        """The network's inputs and the linear prediction for a whole run, after `warm_up` rows of padding."""
        x = np.pad(x, ((self.warm_up, self.lead), (0, 0)), "edge")
        if not self.held:
            x[: self.warm_up] = x[len(x) - self.lead :] = 0
        seen, linear = _Front(self).push(x)
        return seen[self.lead :], linear[self.lead :]


class Running:
    """An estimator under way. The run proper begins at row `origin` of what is pushed."""

    def __init__(self, estimator: Estimator, origin: int) -> None:
        self._front = _Front(estimator)
        network = estimator.network
        self._network = network and start(network, estimator.windows, origin + estimator.lead)
        self._wait = Late(estimator.delay - estimator.lead)

    def push(self, x: Array) -> Array:
        seen, linear = self._front.push(x)
        return self._wait.push(linear) + self._network.push(seen) if self._network else linear


class _Front:
    """Everything before the network."""

    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator
        self._frf = estimator.frf and Delayed(estimator.frf)
        self._frf_wait = Late(estimator.lead - (estimator.frf.lead if estimator.frf else 0))
        self._inputs = [Late(estimator.lead - ahead) for ahead in estimator.ahead]

    def push(self, x: Array) -> tuple[Array, Array]:
        columns = [late.push(x) for late in self._inputs]
        if not self._frf:
            return side_by_side(columns), np.zeros((len(x), self._estimator.outputs), np.float32)
        linear = self._frf_wait.push(np.asarray(self._frf.push(x), np.float32))
        if self._estimator.method == "hybrid-input":
            columns.append(linear)
        return side_by_side(columns), linear[:, : self._estimator.outputs]


class Late:
    """A plain delay line."""

    def __init__(self, rows: int) -> None:
        self._rows = rows
        self._held: Floats | None = None

    def push(self, x: Floats) -> Floats:
        if not self._rows:
            return x
        held = np.repeat(x[:1], self._rows, axis=0) if self._held is None else self._held
        joined = np.concatenate([held, x])
        self._held = joined[len(x) :].copy()
        return joined[: len(x)]
