"""The page of `sensor evaluate --report`."""

from collections.abc import Iterable
from typing import get_args

from strainwise.channel import Verdict
from strainwise.files import PathLike
from strainwise.report.page import Alert, Headlines, Section, write_page
from strainwise.results import Table
from strainwise.sensor import SensorEvaluation, VirtualSensor, charts
from strainwise.sensor.scores import standings

_MOST_ALERTS = 8
_UNSAFE = 0.8  # A damage ratio below this is called out.


def write_sensor_report(
    path: PathLike, evaluation: SensorEvaluation, inputs: Iterable[PathLike | None] = ()
) -> None:
    """Write one offline page. Its size does not grow with the length of the recordings."""
    sensor, shown, plots = (
        evaluation.sensor,
        charts.worst_outputs(evaluation.scores),
        charts.Charts(evaluation),
    )
    time = [
        "The files follow one another. The error is drawn about the measured mean. Lines are thinned to "
        "their peaks, and shaded spans lie outside the training range."
        + (" The measurement is filtered to the band." if sensor.band else "")
        + (" The measurement's drift is taken out." if sensor.drift else ""),
        *(
            [f"The plots show the {len(shown)} outputs with the largest error."]
            if len(shown) < len(sensor.outputs)
            else []
        ),
        plots.overlay(),
        "Every sample, round the largest measured value and round the largest error:",
        plots.close_ups(),
    ]
    loads = "Rainflow ranges, and how often each is reached. The largest, at the left, do most of the damage."
    linear = (
        "From the training data. Where coherence is low, a linear model cannot explain the output: there is "
        "noise, nonlinearity or a missing input."
    )
    sections = [
        Section("Result", _result(evaluation)),
        Section("Time", time),
        Section("Spectra", [plots.spectra()]),
        Section("Load spectra", [loads, plots.load_spectra()]),
        Section("FRF and coherence", [linear, charts.frf_chart(sensor, shown)]),
        Section("Training", _training(sensor)),
    ]
    outputs = ", ".join(spec.name for spec in sensor.outputs)
    write_page(
        path,
        f"Virtual sensor for {outputs if len(sensor.outputs) <= 4 else f'{len(sensor.outputs)} channels'}",
        sections,
        inputs,
    )


def _result(evaluation: SensorEvaluation) -> list[object]:
    sensor, ours, linear = evaluation.sensor, evaluation.scores, evaluation.frf
    worst = max(evaluation.verdict.values(), key=get_args(Verdict).index)
    headlines: list[tuple[str, object]] = [
        ("verdict" if len(sensor.outputs) == 1 else "the worst output's verdict", worst),
        ("normalised RMS error", ours.nrmse),
        ("Multi-Rain ratio", ours.multi_rain_ratio),
    ]
    if len(sensor.outputs) > 1:
        headlines.append(("ratio in the worst direction", ours.worst_direction_ratio))
    if sensor.band or sensor.drift:
        headlines.append(("against the unfiltered signal", ours.multi_rain_ratio_unfiltered))
    if linear != ours:
        headlines += [
            ("the plain FRF's error", linear.nrmse),
            ("the plain FRF's ratio", linear.multi_rain_ratio),
        ]
    return [
        Headlines(headlines),
        *_alerts(evaluation),
        f"Ratios are predicted over measured damage at slope {sensor.settings.slope:g}, so below 1 is "
        "unsafe. Errors can cancel in a ratio: read it together with the RMS error. A negative peak error is "
        "a peak that falls short.",
        evaluation.as_table(),
        evaluation.by_file(),
    ]


def _alerts(evaluation: SensorEvaluation) -> list[Alert]:
    texts = [
        f"The sensor finds only {c.damage_ratio_unfiltered:.0%} of the measured damage of {c.name!r}."
        for c in evaluation.scores.channels
        if c.damage_ratio_unfiltered < _UNSAFE
    ]
    texts += evaluation.cautions()
    if len(texts) > _MOST_ALERTS:
        texts[_MOST_ALERTS:] = [f"And {len(texts) - _MOST_ALERTS} more of these: see the tables."]
    return [Alert(text) for text in texts]


def _training(sensor: VirtualSensor) -> list[object]:
    band = sensor.band
    facts = (
        f"Inputs: {', '.join(spec.name for spec in sensor.inputs)}, at {sensor.rate:g} Hz"
        f"{f', from {band[0]:g} to {band[1]:g} Hz' if band else ''}. Recipe: {sensor.settings.recipe}. "
        f"Method: {sensor.reason} A prediction uses {sensor.settling:.3g} s of earlier input and "
        f"{sensor.latency:.3g} s of later input."
    )
    trust = [
        [name, *interval, f"{sensor.band_loss[name]:.1%}"]
        for name, interval in sensor.damage_interval.items()
    ]
    return [
        facts,
        standings(sensor.race),
        *([charts.training_curves(sensor)] if any(entry.curve for entry in sensor.race) else []),
        "The 90 % interval for the real damage, as factors on the predicted one, from the validation data:",
        Table(["channel", "from", "to", "damage lost to the band"], trust),
    ]
