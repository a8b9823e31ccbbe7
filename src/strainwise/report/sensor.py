"""The page of `sensor evaluate --report`."""

from collections.abc import Iterable

from strainwise.files import PathLike
from strainwise.report import sensor_charts as charts
from strainwise.report.page import Alert, Headlines, Section, write_page
from strainwise.results import Table
from strainwise.sensor import VirtualSensor
from strainwise.sensor.evaluation import Evaluation

_MOST_ALERTS = 8
_UNSAFE = 0.8  # A damage ratio below this is called out.


def write_sensor_report(
    path: PathLike, sensor: VirtualSensor, evaluation: Evaluation, inputs: Iterable[PathLike | None] = ()
) -> None:
    """Write one offline page. Its size does not grow with the length of the recordings."""
    errors = [-scores.nrmse for scores in evaluation.scores.channels]
    shown = sorted(sorted(range(len(errors)), key=errors.__getitem__)[: charts.MOST_CHANNELS])
    plots = charts.Charts(sensor, evaluation, shown)
    time = [
        "The files follow one another. The error is drawn about the measured mean. Lines are thinned to "
        "their peaks, and shaded spans lie outside the training range."
        + (" The measurement is filtered to the band." if sensor.predictor.band else ""),
        *(
            [f"The plots show the {len(shown)} outputs with the largest error."]
            if len(shown) < len(errors)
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
        Section("Result", _result(sensor, evaluation)),
        Section("Time", time),
        Section("Spectra", [plots.spectra()]),
        Section("Load spectra", [loads, plots.load_spectra()]),
        Section("FRF and coherence", [linear, plots.frf()]),
        Section("Training", _training(sensor)),
    ]
    outputs = ", ".join(spec.name for spec in sensor.outputs)
    write_page(
        path,
        f"Virtual sensor for {outputs if len(errors) <= 4 else f'{len(errors)} channels'}",
        sections,
        inputs,
    )


def _result(sensor: VirtualSensor, evaluation: Evaluation) -> list[object]:
    ours, linear, band = evaluation.scores, evaluation.frf, bool(sensor.predictor.band)
    headlines = [("normalised RMS error", ours.nrmse), ("Multi-Rain ratio", ours.multi_rain_ratio)]
    if band:
        headlines.append(("against the unfiltered signal", ours.multi_rain_ratio_unfiltered))
    if sensor.method != "frf":
        headlines += [
            ("the plain FRF's error", linear.nrmse),
            ("the plain FRF's ratio", linear.multi_rain_ratio),
        ]
    header = ["channel", "method", "RMSE", "unit", "NRMSE", "peak error", "spectral error", "damage ratio"]
    rows = [
        [c.name, method, c.rmse, c.unit, c.nrmse, c.peak_error, c.spectral_error, c.damage_ratio]
        + ([c.damage_ratio_unfiltered] if band else [])
        for pair in zip(ours.channels, linear.channels, strict=True)
        for method, c in dict(zip((sensor.method, "frf"), pair, strict=True)).items()
    ]
    files = [
        [f.name, f.scores.nrmse, f.scores.multi_rain_ratio, f.frf.nrmse, f.frf.multi_rain_ratio, *doubts]
        for f in evaluation.files
        for doubts in [(f"{f.account.outside_time_share:.1%}", len(f.left_out))]
    ]
    return [
        Headlines(headlines),
        *_alerts(evaluation),
        f"Ratios are predicted over measured damage at slope {sensor.settings.slope:g}, so below 1 is "
        "unsafe. Errors can cancel in a ratio: read it together with the RMS error. A negative peak error is "
        "a peak that falls short.",
        Table(header + (["unfiltered"] if band else []), rows),
        Table(
            [
                "file",
                "NRMSE",
                "Multi-Rain ratio",
                "FRF's NRMSE",
                "FRF's ratio",
                "time outside training",
                "spans left out",
            ],
            files,
        ),
    ]


def _alerts(evaluation: Evaluation) -> list[Alert]:
    texts = [
        f"The sensor finds only {c.damage_ratio_unfiltered:.0%} of the measured damage of {c.name!r}."
        for c in evaluation.scores.channels
        if c.damage_ratio_unfiltered < _UNSAFE
    ]
    texts += [f"{file.name}: {caution}" for file in evaluation.files for caution in file.account.cautions()]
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
    race = [[entry.method, entry.steps, entry.error, entry.damage_ratio] for entry in sensor.race]
    trust = [
        [name, *interval, f"{sensor.band_loss[name]:.1%}"]
        for name, interval in sensor.damage_interval.items()
    ]
    return [
        facts,
        Table(["method", "steps", "validation error", "worst damage ratio"], race),
        *([charts.training_curves(sensor)] if any(entry.curve for entry in sensor.race) else []),
        "The 90 % interval for the real damage, as factors on the predicted one, from the validation data:",
        Table(["channel", "from", "to", "damage lost to the band"], trust),
    ]
