"""A sensor in a model file: the schema of format 2, and the migration from format 1.

The classes here are the format. Channels, settings and scores are stored under their `--json` keys, and each
array as `{"array": name}`. To change any of it, raise `modelfile.FORMAT_VERSION` and add a migration.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from strainwise import modelfile
from strainwise.dsp.fir import Fir
from strainwise.dsp.gauges import Behaviour
from strainwise.modelfile import Schema, StoredArray
from strainwise.nn.layer import Weights
from strainwise.plumbing.files import PathLike
from strainwise.recording import ChannelSpec
from strainwise.sensor.scores import Interval, SensorScores, Standing
from strainwise.sensor.settings import Method, SensorSettings
from strainwise.sensor.stages.conditioning import Mixing, Scaling
from strainwise.sensor.stages.estimator import Estimator
from strainwise.sensor.stages.network import SensorNetwork, Windows
from strainwise.sensor.stages.predictor import Predictor
from strainwise.sensor.stages.resting import Resting
from strainwise.sensor.training_range import Excitation, TrainingRange

if TYPE_CHECKING:
    from strainwise.sensor.model import VirtualSensor


class _Filter(Schema):
    taps: StoredArray
    lead: int
    offset: StoredArray | float

    def opened(self) -> Fir:
        return Fir(self.taps, self.lead, self.offset)


class _Scaling(Schema):
    mean: StoredArray
    deviation: StoredArray


class _Mixing(Schema):
    matrix: StoredArray
    rising: StoredArray


class _Resting(Schema):
    window: int
    quiet: float
    rests: StoredArray
    lowest: StoredArray
    highest: StoredArray
    gain: StoredArray


class _Network(Schema):
    layers: list[tuple[StoredArray, StoredArray, StoredArray]]
    """Recurrent weights, input weights and a column of biases, with the gates in PyTorch's order."""
    readout: list[StoredArray]
    bias: StoredArray
    steady: StoredArray | None = None  # Format 1 lacks these two.
    warms: bool = True

    def opened(self) -> SensorNetwork:
        return SensorNetwork(
            tuple(Weights(*layer) for layer in self.layers),
            tuple(self.readout),
            self.bias,
            self.steady,
            self.warms,
        )


class _Windows(Schema):
    length: int
    hop: int


class _Member(Schema):
    method: Method
    outputs: int
    frf: _Filter | None
    network: _Network | None
    ahead: tuple[int, ...]
    windows: _Windows | None
    held: bool

    def opened(self) -> Estimator:
        frf, network = (
            self.frf.opened() if self.frf else None,
            self.network.opened() if self.network else None,
        )
        windows = Windows(self.windows.length, self.windows.hop) if self.windows else None
        return Estimator(self.method, self.outputs, frf, network, self.ahead, windows, self.held)


class _Predictor(Schema):
    mixing: _Mixing | None
    band: _Filter | None
    inputs: _Scaling
    resting: _Resting | None
    members: list[_Member]
    restoration: _Filter | None
    outputs: _Scaling

    def opened(self) -> Predictor:
        return Predictor(
            Scaling(self.inputs.mean, self.inputs.deviation),
            Scaling(self.outputs.mean, self.outputs.deviation),
            tuple(member.opened() for member in self.members),
            Mixing(self.mixing.matrix, self.mixing.rising) if self.mixing else None,
            self.band.opened() if self.band else None,
            self.restoration.opened() if self.restoration else None,
            Resting(**dict(self.resting)) if self.resting else None,
        )


class _Range(Schema):
    frame: int
    combinations: StoredArray
    lowest: StoredArray
    highest: StoredArray
    levels: StoredArray
    swing: StoredArray


class _Excitation(Schema):
    lowest: StoredArray
    highest: StoredArray
    fastest: StoredArray
    spectrum: StoredArray


class _Sensor(Schema):
    inputs: tuple[ChannelSpec, ...]
    outputs: tuple[ChannelSpec, ...]
    rate: float
    settings: SensorSettings
    predictor: _Predictor
    frf_members: list[_Member]
    band: tuple[float, float] | None
    level: StoredArray
    band_loss: dict[str, float]
    drift: float | None
    settling: float
    coherence: StoredArray
    training_range: _Range
    excitation: _Excitation | None
    behaviour: Behaviour | None
    excerpts: StoredArray
    validation: SensorScores
    damage_interval: dict[str, Interval]
    least_squares_validation: SensorScores
    least_squares_interval: dict[str, Interval]
    frf_validation: SensorScores
    race: tuple[Standing, ...]
    reason: str


def save(sensor: VirtualSensor, path: PathLike) -> None:
    modelfile.write(path, "sensor", *_Sensor.model_validate(sensor, from_attributes=True).stored())


def load(path: PathLike) -> dict[str, Any]:
    """The arguments of `VirtualSensor`."""
    stored = modelfile.read(path, "sensor")
    if stored.version == 1:
        stored = replace(stored, description=_from_format_1(stored.description))
    sensor = stored.parse(_Sensor)
    return dict(sensor) | {
        "predictor": sensor.predictor.opened(),
        "frf_members": tuple(member.opened() for member in sensor.frf_members),
        "training_range": TrainingRange(**dict(sensor.training_range)),
        "excitation": sensor.excitation and Excitation(**dict(sensor.excitation)),
    }


def _from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    """Such a sensor gives the least-squares prediction, and knows less about its training data."""
    width = len(old["inputs"])

    def scores(old: dict[str, Any]) -> dict[str, Any]:
        """Of all directions, only the outputs' own have a stored ratio."""
        ratios = [channel["damage_ratio"] for channel in old["channels"]]
        worst = max(ratios, key=lambda ratio: abs(math.log(ratio + 1e-300)))
        return old | {"worst_direction_ratio": worst}

    return {name: value for name, value in old.items() if name != "frf"} | {
        "predictor": old["predictor"] | {"mixing": None, "restoration": None, "resting": None},
        "frf_members": old["frf"]["members"],
        "drift": None,
        "training_range": old["training_range"]
        | {"combinations": np.empty((width, 0)), "swing": np.zeros(width)},
        "excitation": None,
        "behaviour": None,
        "excerpts": np.empty((0, 1)),
        "validation": scores(old["validation"]),
        "least_squares_validation": scores(old["validation"]),
        "least_squares_interval": old["damage_interval"],
        "frf_validation": scores(old["frf_validation"]),
    }
