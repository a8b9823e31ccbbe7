"""A sensor's predictions against measurements, beside the plain FRF's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from strainwise.channel import Verdict
from strainwise.dsp.alignment.segments import left_out, split
from strainwise.dsp.fir import band_pass
from strainwise.errors import StrainwiseError
from strainwise.events import Events
from strainwise.plumbing import progress
from strainwise.recording import Floats, Recording
from strainwise.results import Percent, Result, Table
from strainwise.sensor.account import Account
from strainwise.sensor.channels import aligned
from strainwise.sensor.prediction import PiecewisePrediction, check_rates
from strainwise.sensor.scores import SensorScores
from strainwise.sensor.stages.conditioning import in_band, without_drift

if TYPE_CHECKING:
    import plotly.graph_objects as go

    from strainwise.sensor.model import VirtualSensor

_EXCERPT, _EXCERPTS = 16, 256  # samples in each, and how many of them a sensor keeps
_SAME = 2e-4  # of the output's deviation, which allows for the rounding of a 16-bit file


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """One unbroken run, `[sample, output]`, from `time` seconds.

    `measured` is in the sensor's band and without drift, and `unfiltered` is as it was recorded.
    """

    time: float
    measured: Floats
    unfiltered: Floats
    predicted: Floats
    frf: Floats


@dataclass(frozen=True, eq=False, repr=False)
class FileEvaluation(Result):
    """The part of a `SensorEvaluation` that belongs to one recording."""

    name: str
    traces: tuple[Trace, ...]
    scores: SensorScores
    frf: SensorScores
    account: Account
    left_out: Events
    fitted_on: bool
    """Whether the sensor was trained or validated on this recording, or on a part of it."""
    seconds: float
    """The time that the recording has samples for, whether they are usable or not."""

    def headline(self) -> str:
        return f"{self.name}: {self.scores.headline()}"

    def as_table(self) -> Table:
        return self.scores.as_table()

    def as_dict(self) -> dict[str, Any]:
        return {
            "file": self.name,
            **self.scores.as_dict(),
            "frf": self.frf.as_dict(),
            **self.account.as_dict(),
            "left_out": [{"start": e.start, "end": e.end, "cause": e.label} for e in self.left_out],
            "fitted_on": self.fitted_on,
        }


@dataclass(frozen=True, eq=False, repr=False)
class SensorEvaluation(Result):
    """What `VirtualSensor.evaluate` found. `scores` and `frf` pool all `files`.

    >>> result = sensor.evaluate("service.rsp")
    >>> result.verdict, result.scores.nrmse, result.frf.nrmse
    >>> result.plot().show()
    """

    sensor: VirtualSensor
    scores: SensorScores
    frf: SensorScores
    files: tuple[FileEvaluation, ...]

    @property
    def method(self) -> str:
        return self.sensor.method

    @property
    def verdict(self) -> dict[str, Verdict]:
        """For each output, from these recordings' scores and the sensor's damage interval."""
        return self.scores.verdicts(self.sensor.damage_interval)

    def headline(self) -> str:
        return f"{self.method}: {self.scores.headline()}"

    def as_table(self) -> Table:
        return self.scores.beside(self.frf, self.sensor.method, self.verdict)

    def by_file(self) -> Table:
        """A row for each recording."""
        header = ("file", "NRMSE", "Multi-Rain ratio", "FRF's NRMSE", "FRF's ratio", "time outside training")
        rows = [
            (f.name, f.scores.nrmse, f.scores.multi_rain_ratio, f.frf.nrmse, f.frf.multi_rain_ratio, outside)
            for f in self.files
            for outside in [Percent(f.account.outside_time_share)]
        ]
        return Table(header, rows)

    def cautions(self) -> list[str]:
        """What a reader of the scores must be told."""
        notes = []
        if known := [file.name for file in self.files if file.fitted_on]:
            notes.append(
                f"The sensor was fitted on {', '.join(known)}. Scores on training data are too good: "
                "evaluate it on other recordings."
            )
        return notes + [f"{file.name}: {note}" for file in self.files for note in file.account.cautions()]

    def plot(self) -> go.Figure:
        """The measured and predicted outputs over time, and the error."""
        from strainwise.sensor.charts import overlay

        return overlay(self)

    def as_dict(self) -> dict[str, Any]:
        return {
            "method": self.method,
            **self.scores.as_dict(),
            "verdict": self.verdict,
            "frf": self.frf.as_dict(),
            "files": [file.as_dict() for file in self.files],
        }


def evaluate(sensor: VirtualSensor, recordings: Sequence[Recording], skip: int) -> SensorEvaluation:
    if not recordings or skip < 0:
        raise StrainwiseError("Give at least one recording to evaluate on, and a skip of 0 or more.")
    files = tuple(_file(sensor, recording, skip) for recording in progress.track(recordings, "Evaluating"))
    traces = [trace for file in files for trace in file.traces]
    pooled = _scores(sensor, traces) if len(files) > 1 else (files[0].scores, files[0].frf)
    return SensorEvaluation(sensor, *pooled, files)


def excerpts(runs: Sequence[Floats]) -> Floats:
    """A few short pieces of one channel's runs, by which they can be known again in any file format.

    Each begins at a large step, where two different recordings are least likely to agree.
    """
    length = max(sum(map(len, runs)) // _EXCERPTS, 32 * _EXCERPT)
    parts = [run[first : first + length] for run in runs for first in range(0, len(run), length)]
    parts = [part for part in parts if len(part) > _EXCERPT + 1 and np.ptp(part[:-_EXCERPT])]
    found = [part[np.abs(np.diff(part[:-_EXCERPT])).argmax() :][:_EXCERPT] for part in parts]
    return np.array(found, np.float64).reshape(-1, _EXCERPT)


def _holds(run: Floats, known: Floats, tolerance: float) -> bool:
    """Whether one of the excerpts `known` occurs in the run."""
    order = np.argsort(run[:-_EXCERPT])
    ends = np.searchsorted(run[order], known[:, :1] + [-tolerance, tolerance])
    for excerpt, (low, high) in zip(known, ends, strict=True):
        starts = order[low:high]
        for offset, value in enumerate(excerpt):
            starts = starts[np.abs(run[starts + offset] - value) <= tolerance]
        if len(starts):
            return True
    return False


def _file(sensor: VirtualSensor, recording: Recording, skip: int) -> FileEvaluation:
    check_rates(recording, sensor.inputs + sensor.outputs)
    # From the inputs alone, as `predict` does it: a hole in a measured output must not restart the sensor.
    prediction = PiecewisePrediction(sensor)
    (inputs,) = prediction.aligned([recording])
    (ours,) = prediction.of_aligned([inputs])
    (linear,) = PiecewisePrediction(replace(sensor, predictor=sensor.frf)).of_aligned([inputs])
    # Under names that no measured channel has, the predictions join the measurements on one clock.
    made = [
        replace(channel, name=f"\0{index}", unit=None, screened=True)
        for index, channel in enumerate(ours.channels + linear.channels)
    ]
    names = [channel.name for channel in made]
    both = replace(recording, channels=(*recording.channels, *made))
    together = aligned(both, [*sensor.outputs, *names], sensor.rate, sensor.settings.keep_flat)
    traces, fitted_on = [], False
    for run in split(together):
        raw, predicted, frf = np.split(run.values, 3, axis=1)
        fitted_on |= _holds(raw[:, 0], sensor.excerpts, _SAME * sensor.predictor.outputs.deviation[0])
        if len(raw) > (cut := max(0, skip - run.row)) + 1:
            signals = (_comparable(sensor, raw, predicted), raw, predicted, frf)
            traces.append(Trace(run.time + cut / run.rate, *(signal[cut:] for signal in signals)))
    if not traces:
        raise StrainwiseError(
            f"{recording.name} has no usable samples to score. See `strainwise info` for "
            "missing and dead spans."
        )
    scores = _scores(sensor, traces)
    seconds = max(len(channel.values) / channel.rate for channel in recording.channels)
    return FileEvaluation(
        recording.name, tuple(traces), *scores, prediction.account, left_out(together), fitted_on, seconds
    )


def _comparable(sensor: VirtualSensor, measured: Floats, predicted: Floats) -> Floats:
    """The measurement without what the sensor was fitted to leave out."""
    if sensor.predictor.band:
        return np.asarray(in_band(measured, sensor.predictor.band) + sensor.level)
    if sensor.drift:
        return without_drift(measured, predicted, band_pass(sensor.drift / sensor.rate, 0.5))
    return measured


def _scores(sensor: VirtualSensor, traces: Sequence[Trace]) -> tuple[SensorScores, SensorScores]:
    measured = [trace.measured for trace in traces]
    unfiltered = [trace.unfiltered for trace in traces] if sensor.band or sensor.drift else None
    ours, linear = (
        SensorScores.of(sensor.outputs, guess, measured, unfiltered, sensor.settings.slope)
        for guess in ([trace.predicted for trace in traces], [trace.frf for trace in traces])
    )
    return ours, linear
