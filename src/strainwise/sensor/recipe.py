"""The numbers of a fit that the user leaves to us. They follow from the data and the network."""

from __future__ import annotations

from dataclasses import dataclass, replace

from strainwise.sensor.dataset import Dataset
from strainwise.sensor.network import Windows
from strainwise.sensor.settings import Settings

# Work is counted in the multiply-adds of a forward pass, and a step's Python costs as much as this many.
_OVERHEAD = 1.2e7
_BUDGET = 1.5e12  # about 100 s on two cores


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
    windows: Windows | None = None
    ringing: bool = False
    """The system has modes that outlast an ordinary unroll."""
    checks: int = 40
    noise: float = 0.0
    dropout: float = 0.0

    @classmethod
    def of(cls, settings: Settings, data: Dataset, ringing: bool, seconds: float | None) -> Recipe:
        if settings.recipe == "paper":
            layers, cells, batch, unroll, rate = 1, 32, 32, settings.length, 1e-3
            windows = Windows(unroll, max(1, round(unroll * (1 - settings.overlap))))
        else:
            layers, cells, rate, windows = 2, 32, 1e-2, None
            batch, unroll = (8, 64) if data.short else (8, 256) if ringing else (16, 128)
        layers, cells = settings.layers or layers, settings.cells or cells
        inputs = len(data.input_specs) + (32 if ringing else 4)
        work = batch * unroll * 4 * cells * (cells * (2 * layers - 1) + inputs)
        # A short record shows late which method will do, and its steps are cheap.
        heats = (0.3, 0.5) if data.short else (0.05, 0.15)
        runs = len(data.folds) * (1 + sum(heats) * (settings.method == "auto") + data.short)
        affordable = _BUDGET / runs / (_OVERHEAD * (1 + layers) / 2 * max(1, cells / 32) + work)
        samples = sum(map(len, data.x[: data.training_runs]))
        return cls(
            layers,
            cells,
            batch,
            unroll,
            settings.learning_rate or rate,
            settings.steps or max(100, int(min(affordable, 1000 + samples / 2))),
            seconds and seconds / runs,
            settings.epochs,
            settings.device,
            heats,
            windows,
            ringing and not windows,
        )

    def cautious(self, share: float, short: bool) -> Recipe:
        """For a network that would overfit: that share of the effort, noisy inputs and perhaps dropout."""
        steps, seconds = max(1, int(self.steps * share)), self.seconds and self.seconds * share
        if short:
            return replace(self, steps=steps, seconds=seconds, noise=0.1, dropout=0.15, checks=1)
        return replace(self, steps=steps, seconds=seconds, noise=0.1)
