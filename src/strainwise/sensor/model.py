"""The virtual sensor as users meet it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from strainwise.channel import Verdict
from strainwise.derive.formulas import reach, weighted_sums
from strainwise.dsp.gauges import Behaviour
from strainwise.errors import checked, warn
from strainwise.io import (
    Source,
    Sources,
    as_recording,
    as_recordings,
    as_sources,
    check_writable,
    match_channels,
    read_pieces,
    write,
)
from strainwise.plumbing.files import PathLike
from strainwise.plumbing.provenance import traced
from strainwise.recording import ChannelSpec, Floats, Recording
from strainwise.results import Result, Table
from strainwise.sensor import storage
from strainwise.sensor.account import Account
from strainwise.sensor.evaluation import SensorEvaluation, evaluate
from strainwise.sensor.prediction import PiecewisePrediction, ahead
from strainwise.sensor.scores import Interval, SensorScores, Standing
from strainwise.sensor.settings import Method, SensorSettings
from strainwise.sensor.stages.estimator import Estimator
from strainwise.sensor.stages.predictor import Predictor, SensorStream
from strainwise.sensor.training_range import Excitation, TrainingRange

if TYPE_CHECKING:
    import plotly.graph_objects as go


@dataclass(frozen=True, eq=False, repr=False)
class VirtualSensor(Result):
    """Predicts `outputs` from `inputs`. Get one from `VirtualSensor.fit` or `strainwise.load`.

    >>> sensor = sw.VirtualSensor.fit("noise.rsp", ["disp_x", "disp_z"], ["force_z"])
    >>> sensor.verdict
    {'force_z': 'fit for fatigue'}
    >>> force = sensor.predict("service.rsp")["force_z"]
    """

    inputs: tuple[ChannelSpec, ...]
    outputs: tuple[ChannelSpec, ...]
    rate: float
    settings: SensorSettings
    predictor: Predictor
    frf_members: tuple[Estimator, ...]
    band: tuple[float, float] | None
    """In Hz: the one asked for, or one that keeps the inputs' drift out."""
    level: Floats
    """Is added to each measured output after the band filter: its training mean, if we chose the band."""
    band_loss: dict[str, float]
    """For each output, the share of the training data's damage that the band removes."""
    drift: float | None
    """If only the outputs drifted in training: the frequency in Hz below which errors are not scored."""
    settling: float
    """Seconds of earlier input that a prediction depends on."""
    coherence: Floats
    """`[frequency, output]` of the training data, from 0 Hz to half the rate in even steps."""
    training_range: TrainingRange
    excitation: Excitation | None
    """None in a model of format 1, which did not store it."""
    behaviour: Behaviour | None
    """How the inputs behaved against each other in training, which the monitor checks them by."""
    excerpts: Floats
    """Pieces of the first output in training, by which `evaluate` knows the training data."""
    validation: SensorScores
    damage_interval: dict[str, Interval]
    """For each output, factors on the predicted damage that should enclose the measured 9 times in 10."""
    least_squares_validation: SensorScores
    least_squares_interval: dict[str, Interval]
    frf_validation: SensorScores
    race: tuple[Standing, ...]
    reason: str

    @classmethod
    def fit(
        cls,
        recordings: Sources,
        inputs: Sequence[str],
        outputs: Sequence[str],
        *,
        validate: Sources | None = None,
        method: Literal["auto"] | Method = "auto",
        recipe: Literal["tuned", "paper"] = "tuned",
        band: tuple[float, float] | None = None,
        max_latency: float | None = None,
        keep_flat: Sequence[str] = (),
        slope: float = 5.0,
        seed: int = 0,
        minutes: float | None = None,
        steps: int | None = None,
        layers: int | None = None,
        cells: int | None = None,
        learning_rate: float | None = None,
        length: int = 256,
        overlap: float = 0.5,
        epochs: int | None = None,
        device: str = "cpu",
        rate: float | None = None,
    ) -> VirtualSensor:
        """Fit a sensor. A setting of None is left to the recipe.

        Args:
            recordings: Recordings, files, folders or patterns that hold all the channels.
            inputs: The channels to predict from.
            outputs: The channels to predict.
            validate: Recordings to judge by. Without them, parts of `recordings` are held out.
            method: "frf", "lstm", "hybrid-residual", "hybrid-input", or "auto" for what validates best.
            recipe: "tuned" is ours, and "paper" that of Heindel, Hantschke and Kästner (2022).
            band: Fit and predict only from this low to this high frequency, in Hz.
            max_latency: The most seconds of later input that a prediction may use. 0 gives a causal sensor.
            keep_flat: Channels in which a long run of one value is a held level, and not a dead gauge.
            slope: The S-N slope at which damage is compared and restored.
            seed: The same seed repeats a fit, unless `minutes` is given.
            minutes: Train for up to this long.
            steps: Train each network for up to this many steps.
            layers: LSTM layers.
            cells: Cells in each layer.
            learning_rate: The optimiser's peak rate.
            length: In the paper's recipe, the samples in a subsequence.
            overlap: In the paper's recipe, the share by which subsequences overlap.
            epochs: In the paper's recipe, the passes over the data.
            device: Where networks train: "cpu", or a PyTorch device such as "cuda".
            rate: The rate in Hz of files that have no clock.

        >>> sensor = sw.VirtualSensor.fit("runs/*.rsp", ["disp_z"], ["force_z"], max_latency=0)
        """
        given = {name: value for name, value in locals().items() if name in SensorSettings.model_fields}
        from strainwise.sensor.training.fitting import fit

        with checked("Sensor settings"):
            settings = SensorSettings(**given)
        outputs = match_channels(outputs, recordings := as_sources(recordings or ()))
        inputs = match_channels(inputs, recordings, without=outputs)
        channels = list(dict.fromkeys([*inputs, *outputs]))
        training, held = (as_recordings(own or (), channels, rate) for own in (recordings, validate))
        return fit(training, held, inputs, outputs, settings)

    @classmethod
    @traced
    def load(cls, path: PathLike) -> VirtualSensor:
        """Open the model file at `path`, as `strainwise.load("force.model")` does."""
        return cls(**storage.load(path))

    def save(self, path: PathLike) -> None:
        """Write a model file to `path`, as in `sensor.save("force.model")`."""
        storage.save(self, path)

    @property
    def method(self) -> Method:
        return self.predictor.members[0].method

    @property
    def latency(self) -> float:
        """Seconds of later input that a prediction depends on."""
        return self.predictor.delay / self.rate + reach(self.inputs)

    @property
    def verdict(self) -> dict[str, Verdict]:
        """For each output "fit for fatigue", "marginal" or "unfit", by `validation` and `damage_interval`."""
        return self.validation.verdicts(self.damage_interval)

    @property
    def frf(self) -> Predictor:
        """The plain FRF, which every result is shown beside."""
        return replace(self.predictor, members=self.frf_members, restoration=None)

    def as_least_squares(self) -> VirtualSensor:
        """The sensor that gives the smallest RMSE. Where its fit is poor, it finds too little damage.

        >>> export_onnx(sensor.as_least_squares(), "force.onnx")
        """
        return replace(
            self,
            predictor=replace(self.predictor, restoration=None),
            validation=self.least_squares_validation,
            damage_interval=self.least_squares_interval,
        )

    def predict(
        self, recording: Source, *, least_squares: bool = False, rate: float | None = None
    ) -> Recording:
        """The outputs on the recording's clock. Warns of rows left out, and of unfamiliar inputs.

        Args:
            recording: A recording or a file that holds the inputs.
            least_squares: Give the smallest RMSE in place of unbiased damage.
            rate: The rate in Hz of a file that has no clock.

        >>> sensor.predict("service.rsp").plot()
        """
        predicted, account = self.assess(recording, least_squares=least_squares, rate=rate)
        if cautions := account.cautions():
            warn(f"{predicted.name}: {' '.join(cautions)}")
        return predicted

    def assess(
        self, recording: Source, *, least_squares: bool = False, rate: float | None = None
    ) -> tuple[Recording, Account]:
        """`predict`, with the account of how far to trust the prediction in place of warnings.

        >>> predicted, account = sensor.assess("service.rsp")
        """
        prediction = PiecewisePrediction(self._chosen(least_squares))
        (predicted,) = prediction.of([as_recording(recording, self.inputs, rate)])
        return predicted, prediction.account

    def predict_file(
        self, source: PathLike, target: PathLike, *, least_squares: bool = False, rate: float | None = None
    ) -> Account:
        """`assess` from the file `source` to the file `target`, in memory that does not grow with them.

        >>> account = sensor.predict_file("service.rsp", "force.parquet")
        """
        check_writable(target, [source])
        prediction = PiecewisePrediction(self._chosen(least_squares))
        inputs = ahead(prediction.aligned(read_pieces(source, self.inputs, rate=rate)))
        write(ahead(prediction.of_aligned(inputs)), target, [source])
        return prediction.account

    @traced
    def evaluate(
        self, recordings: Sources, *, skip: int = 0, least_squares: bool = False, rate: float | None = None
    ) -> SensorEvaluation:
        """Score what `predict` gives against measurements.

        Args:
            recordings: Recordings, files, folders or patterns that hold the inputs and the outputs.
            skip: Rows at the start of each that are not scored.
            least_squares: As for `predict`.
            rate: As for `predict`.

        >>> sensor.evaluate("service.rsp").to_pandas()
        """
        read = as_recordings(recordings, self.inputs + self.outputs, rate)
        return evaluate(self._chosen(least_squares), read, skip)

    def stream(self, *, least_squares: bool = False) -> SensorStream:
        """Start a prediction that takes arrays chunk by chunk. `least_squares` is as for `predict`.

        Its columns are `raw_inputs`.

        >>> rows = sensor.stream().push(np.zeros((100, 2)))
        """
        sums = weighted_sums(self.inputs)[1:] if any(spec.derivation for spec in self.inputs) else None
        return SensorStream(self._chosen(least_squares).predictor, sums=sums)

    @property
    def raw_inputs(self) -> list[ChannelSpec]:
        """The columns that a stream and an ONNX file take: the inputs, or the sources of derived ones."""
        return weighted_sums(self.inputs)[0]

    def frequency_response(self) -> tuple[np.ndarray, np.ndarray]:
        """The frequencies of `coherence`, and the plain FRF `[frequency, output, input]` in real units.

        >>> hertz, response = sensor.frequency_response()
        """
        cycles, predictor = np.linspace(0, 0.5, len(self.coherence)), self.predictor
        response = np.mean([member.frf.response(cycles) for member in self.frf_members if member.frf], axis=0)
        response *= predictor.outputs.deviation[:, None] / predictor.inputs.deviation
        return cycles * self.rate, response @ predictor.mixing.response(
            cycles
        ) if predictor.mixing else response

    def plot(self) -> go.Figure:
        """The plain FRF's magnitude and phase, and the coherence, as in `sensor.plot().show()`."""
        from strainwise.sensor.charts import frf_chart

        return frf_chart(self)

    def headline(self) -> str:
        inputs, outputs = (", ".join(_names(specs)) for specs in (self.inputs, self.outputs))
        return f"VirtualSensor {inputs} -> {outputs} at {self.rate:g} Hz. On validation data:"

    def as_table(self) -> Table:
        return self.validation.beside(self.frf_validation, self.method, self.verdict)

    def as_dict(self) -> dict[str, Any]:
        """What `strainwise sensor fit --json` prints, as in `sensor.as_dict()["verdict"]`."""
        return {
            "method": self.method,
            "reason": self.reason,
            "verdict": self.verdict,
            "inputs": [spec.as_dict() for spec in self.inputs],
            "outputs": [spec.as_dict() for spec in self.outputs],
            "rate": self.rate,
            "latency": self.latency,
            "settling": self.settling,
            "settings": self.settings.model_dump(),
            "race": [{k: v for k, v in asdict(entry).items() if k != "curve"} for entry in self.race],
            "validation": {
                **self.validation.as_dict(),
                "least_squares": self.least_squares_validation.as_dict(),
                "frf": self.frf_validation.as_dict(),
            },
            "band": self.band,
            "band_loss": self.band_loss,
            "drift": self.drift,
            "damage_interval": self.damage_interval,
        }

    summary = as_dict

    def _chosen(self, least_squares: bool) -> VirtualSensor:
        return self.as_least_squares() if least_squares else self


def _names(specs: Sequence[ChannelSpec]) -> list[str]:
    return [spec.name for spec in specs]
