"""A sensor's predictions against measurements, beside the plain FRF's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from strainwise import progress
from strainwise.dsp.segments import align, left_out, split
from strainwise.errors import StrainwiseError
from strainwise.events import Events
from strainwise.recording import Floats, Recording
from strainwise.sensor.channels import check_rates, screened
from strainwise.sensor.fitting import Fitted
from strainwise.sensor.prediction import Account, Prediction
from strainwise.sensor.scaling import in_band
from strainwise.sensor.scores import Scores


@dataclass(frozen=True, eq=False)
class Trace:
    """One unbroken run, `[sample, output]`, from `time` seconds. `measured` is in band, `unfiltered` not."""

    time: float
    measured: Floats
    unfiltered: Floats
    predicted: Floats
    frf: Floats


@dataclass(frozen=True, eq=False)
class FileEvaluation:
    name: str
    traces: tuple[Trace, ...]
    scores: Scores
    frf: Scores
    account: Account
    left_out: Events


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`scores` and `frf` pool all files."""

    method: str
    scores: Scores
    frf: Scores
    files: tuple[FileEvaluation, ...]

    def as_dict(self) -> dict[str, Any]:
        files = [
            {
                "file": file.name,
                **asdict(file.scores),
                "frf": asdict(file.frf),
                **file.account.as_dict(),
                "left_out": [{"start": e.start, "end": e.end, "cause": e.label} for e in file.left_out],
            }
            for file in self.files
        ]
        return {"method": self.method, **asdict(self.scores), "frf": asdict(self.frf), "files": files}


def evaluate(sensor: Fitted, recordings: Sequence[Recording], skip: int) -> Evaluation:
    if not recordings or skip < 0:
        raise StrainwiseError("Give at least one recording to evaluate on, and a skip of 0 or more.")
    files = tuple(_file(sensor, recording, skip) for recording in progress.track(recordings, "Evaluating"))
    traces = [trace for file in files for trace in file.traces]
    pooled = _scores(sensor, traces) if len(files) > 1 else (files[0].scores, files[0].frf)
    return Evaluation(sensor.predictor.members[0].method, *pooled, files)


def _file(sensor: Fitted, recording: Recording, skip: int) -> FileEvaluation:
    check_rates(recording, sensor.inputs + sensor.outputs)
    flat, width = sensor.settings.keep_flat, len(sensor.inputs)
    aligned = screened(align(recording, sensor.inputs + sensor.outputs, sensor.rate, keep_flat=flat))
    # Predict from the inputs alone, as `predict` does: a hole in a measured output must not restart it.
    inputs = aligned.select([spec.name for spec in sensor.inputs])
    prediction = Prediction(sensor)
    ours = np.concatenate(
        [np.stack([c.values for c in p.channels], 1) for p in prediction.of_aligned([inputs])]
    )
    linear = np.empty_like(ours)
    for run in split(inputs):
        linear[run.row : run.row + len(run.values)] = sensor.frf(run.values)
    traces = []
    for run in split(aligned):
        raw, cut = run.values[:, width:], max(0, skip - run.row)
        rows = slice(run.row + cut, run.row + len(raw))
        if len(raw) > cut + 1:
            measured = in_band(raw, sensor.predictor.band)[cut:] + sensor.level
            traces.append(Trace(run.time + cut / run.rate, measured, raw[cut:], ours[rows], linear[rows]))
    if not traces:
        raise StrainwiseError(
            f"{recording.name} has no usable samples to score. See `strainwise info` for "
            "missing and dead spans."
        )
    scores = _scores(sensor, traces)
    return FileEvaluation(recording.name, tuple(traces), *scores, prediction.account, left_out(aligned))


def _scores(sensor: Fitted, traces: Sequence[Trace]) -> tuple[Scores, Scores]:
    measured = [trace.measured for trace in traces]
    unfiltered = [trace.unfiltered for trace in traces] if sensor.predictor.band else None
    ours, linear = (
        Scores.of(sensor.outputs, guess, measured, unfiltered, sensor.settings.slope)
        for guess in ([trace.predicted for trace in traces], [trace.frf for trace in traces])
    )
    return ours, linear
