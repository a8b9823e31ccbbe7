"""The numbers of a fit that the user leaves to us. They follow from the data's size and the network's."""

from __future__ import annotations

from dataclasses import dataclass

from strainwise.sensor.dataset import Dataset
from strainwise.sensor.network import Windows
from strainwise.sensor.settings import Settings

# A step is counted in multiply-adds, plus what its Python costs. The budget is about 90 s on two cores.
_OVERHEAD = 2e7
_BUDGET = 2e12


@dataclass(frozen=True)
class Recipe:
    layers: int
    cells: int
    batch: int
    unroll: int
    learning_rate: float
    steps: int
    """For each fold."""
    epochs: int | None
    windows: Windows | None
    device: str
    states: int = 16
    weight_decay: float = 0.0

    @classmethod
    def of(cls, settings: Settings, data: Dataset) -> Recipe:
        if settings.recipe == "paper":
            layers, cells, batch, unroll, rate = 1, 32, 32, settings.length, 1e-3
            windows = Windows(unroll, max(1, round(unroll * (1 - settings.overlap))))
        else:
            layers, cells, batch, unroll, rate, windows = 2, 32, 16, 64, 1e-2, None
        layers, cells = settings.layers or layers, settings.cells or cells
        work = batch * unroll * 4 * cells * (cells * (2 * layers - 1) + data.x[0].shape[1])
        affordable = _BUDGET / len(data.folds) / (_OVERHEAD * (1 + layers) / 2 + work)
        samples = sum(map(len, data.x[: data.training_runs]))
        steps = settings.steps or max(100, int(min(affordable, 1000 + samples / 2)))
        rate = settings.learning_rate or rate
        return cls(layers, cells, batch, unroll, rate, steps, settings.epochs, windows, settings.device)
