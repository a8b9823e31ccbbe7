"""The virtual sensor as users meet it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from strainwise.errors import StrainwiseError, checked, warn
from strainwise.files import PathLike
from strainwise.io import check_writable, read, read_pieces, write
from strainwise.recording import Recording
from strainwise.sensor import storage
from strainwise.sensor.evaluation import Evaluation, evaluate
from strainwise.sensor.fitting import Fitted, fit
from strainwise.sensor.prediction import Account, Prediction
from strainwise.sensor.settings import Method, Settings
from strainwise.sensor.stream import Stream

Recordings = Recording | PathLike | Iterable[Recording | PathLike]


class VirtualSensor(Fitted):
    """Predicts `outputs` from `inputs`. Get one from `VirtualSensor.fit` or `strainwise.load`."""

    @classmethod
    def fit(
        cls,
        recordings: Recordings,
        inputs: Sequence[str],
        outputs: Sequence[str],
        *,
        validate: Recordings | None = None,
        **settings: Any,
    ) -> VirtualSensor:
        """Fit on recordings that hold all the channels. `Settings` lists the keywords.

        Without `validate`, parts of the recordings are held out to judge by.
        """
        with checked("Sensor settings"):
            chosen = Settings(**settings)
        names = ([given] if isinstance(given, str) else list(given) for given in (inputs, outputs))
        return cls(
            **vars(fit(_listed(recordings), _listed(validate or ()), next(names), next(names), chosen))
        )

    @classmethod
    def load(cls, path: PathLike) -> VirtualSensor:
        return cls(**vars(storage.load(path)))

    def save(self, path: PathLike) -> None:
        storage.save(self, path)

    @property
    def method(self) -> Method:
        return self.predictor.members[0].method

    @property
    def latency(self) -> float:
        """Seconds of later input that a prediction depends on."""
        return self.predictor.delay / self.rate

    def predict(self, recording: Recording | PathLike) -> Recording:
        """The outputs on the recording's clock. Warns of rows left out, and of unfamiliar inputs."""
        predicted, account = self.assess(recording)
        if cautions := account.cautions():
            warn(f"{predicted.name}: {' '.join(cautions)}")
        return predicted

    def assess(self, recording: Recording | PathLike) -> tuple[Recording, Account]:
        """The prediction and, in place of warnings, the account of how far to trust it."""
        prediction = Prediction(self)
        (predicted,) = prediction.of([_recording(recording)])
        return predicted, prediction.account

    def predict_file(self, source: PathLike, target: PathLike, *, rate: float | None = None) -> Account:
        """Write the prediction for a file of any length, in memory that does not grow with it."""
        check_writable(target, [source])
        prediction = Prediction(self)
        write(
            prediction.of(read_pieces(source, [spec.name for spec in self.inputs], rate=rate)),
            target,
            [source],
        )
        return prediction.account

    def evaluate(self, recordings: Recordings, *, skip: int = 0) -> Evaluation:
        """Compare with recordings that hold the outputs too, but not their first `skip` rows."""
        return evaluate(self, _listed(recordings), skip)

    def stream(self) -> Stream:
        return Stream(self.predictor)

    def frequency_response(self) -> tuple[np.ndarray, np.ndarray]:
        """The frequencies of `coherence`, and the plain FRF `[frequency, output, input]` in real units."""
        cycles = np.linspace(0, 0.5, len(self.coherence))
        response = np.mean([member.frf.response(cycles) for member in self.frf.members if member.frf], axis=0)
        return cycles * self.rate, response * self.frf.outputs.deviation[:, None] / self.frf.inputs.deviation

    def summary(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "reason": self.reason,
            "inputs": [asdict(spec) for spec in self.inputs],
            "outputs": [asdict(spec) for spec in self.outputs],
            "rate": self.rate,
            "latency": self.latency,
            "settling": self.settling,
            "settings": self.settings.model_dump(),
            "race": [{k: v for k, v in asdict(entry).items() if k != "curve"} for entry in self.race],
            "validation": {**asdict(self.validation), "frf": asdict(self.frf_validation)},
            "band": self.band,
            "band_loss": self.band_loss,
            "damage_interval": self.damage_interval,
        }

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(spec.name for spec in specs) for specs in (self.inputs, self.outputs))
        return f"<VirtualSensor {inputs} -> {outputs} at {self.rate:g} Hz, {self.method}>"


def _listed(given: Recordings) -> list[Recording]:
    items = [given] if isinstance(given, Recording | str | os.PathLike) else given
    return [_recording(item) for item in items]


def _recording(given: Recording | PathLike) -> Recording:
    if isinstance(given, str | os.PathLike):
        return read(given)
    if not isinstance(given, Recording):
        raise StrainwiseError(f"Give a Recording or a path, not a {type(given).__name__}.")
    return given
