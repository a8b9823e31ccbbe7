"""The numbers of a fit that the user leaves to us. They follow from the data and the network."""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace

from strainwise.sensor.network import Windows
from strainwise.sensor.settings import SensorSettings
from strainwise.sensor.training.dataset import Dataset

# Work is counted in the multiply-adds of a forward pass, and a step's Python costs as much as this many.
_OVERHEAD = 1.2e7
_BUDGET, _BUDGET_SECONDS = 1.3e12, 100  # on two cores


@dataclass(frozen=True)
class Recipe:
    layers: int
    cells: int
    batch: int
    unroll: int
    learning_rate: float
    steps: int
    """For each fold, like `seconds`."""
    seconds: float | None
    epochs: int | None
    device: str
    heats: tuple[float, float]
    """The shares of the steps after which the worst network leaves the race."""
    companions: int
    """Further networks of the winning method, where the budget allows."""
    headroom: float
    """See `learner.Net`. A short record gets none: there, saturation keeps a network from straying."""
    windows: Windows | None = None
    ringing: bool = False
    """The system has modes that outlast an ordinary unroll."""
    cautious: bool = False
    """For a short record: noisy inputs, dropout, and the last weights in place of the luckiest."""

    @classmethod
    def of(cls, settings: SensorSettings, data: Dataset, ringing: bool, seconds: float | None) -> Recipe:
        if settings.recipe == "paper":
            layers, cells, batch, unroll, rate = 1, 32, 32, settings.length, 1e-3
            windows = Windows(unroll, max(1, round(unroll * (1 - settings.overlap))))
        else:
            layers, cells, rate, windows = 2, 32, 3e-3 if ringing else 1e-2, None
            batch, unroll = (8, 64) if data.short else (8, 256) if ringing else (16, 128)
        layers, cells = settings.layers or layers, settings.cells or cells
        inputs = data.inputs + (64 if ringing else 4)
        work = batch * unroll * 4 * cells * (cells * (2 * layers - 1) + inputs)
        # A short record shows late which method will do, and its steps are cheap.
        heats = (0.3, 0.5) if data.short else (0.05, 0.15)
        runs = len(data.folds) * (1 + sum(heats) * (settings.method == "auto") + data.short)
        affordable = _BUDGET / (_OVERHEAD * (1 + layers) / 2 * max(1, cells / 32) + work)
        samples = sum(map(len, data.x[: data.training]))
        enough, companions = 1000 + samples / 2, 0
        if not (windows or data.short or settings.steps):
            # Past this a network begins to memorise noise, and the mean of several does better.
            enough, times = 2000 + samples / 8, seconds / _BUDGET_SECONDS if seconds else 1
            companions = min(max(0, round(times * affordable / enough) - 1), 7 if times > 3 else 2)
        runs += companions
        steps = max(100, int(min(affordable / runs, enough)))
        if seconds:
            # With no limit, ample time would let a network overfit before it is first validated.
            steps = sys.maxsize if windows else int(enough * (1 if data.short else 3))
        return cls(
            layers,
            cells,
            batch,
            unroll,
            settings.learning_rate or rate,
            settings.steps or steps,
            seconds and seconds / runs,
            settings.epochs,
            settings.device,
            heats,
            companions,
            1.0 if data.short else 4.0,
            windows,
            ringing and not windows,
        )

    def part(self, share: float) -> Recipe:
        return replace(
            self, steps=max(1, int(self.steps * share)), seconds=self.seconds and self.seconds * share
        )
