"""The page of `sensor evaluate --report`."""

from collections.abc import Iterable, Iterator

import numpy as np

from strainwise.plumbing.files import PathLike
from strainwise.report.page import Grid, Headlines, Section, write_page
from strainwise.report.record import spell_seconds
from strainwise.results import Exact, Table
from strainwise.sensor import SensorEvaluation, VirtualSensor, charts
from strainwise.sensor.scores import LIMITS, standings

_MOST_SAMPLES = 2_000_000
_SCORED = 0.95  # A smaller share of a recording's time is called out.


def write_sensor_report(
    path: PathLike, evaluation: SensorEvaluation, inputs: Iterable[PathLike | None] = ()
) -> None:
    """Write one offline page. Past two million samples, it holds only their peaks."""
    sensor, plots = evaluation.sensor, charts.Charts(evaluation)
    shown = charts.worst_outputs(evaluation.scores)
    time = (
        "Drag to zoom, and double-click to go back. The error is the prediction less the measurement."
        + " The files follow one another." * (len(evaluation.files) > 1)
        + " Long gaps are drawn shorter than they are." * plots.shortened
        + " The measurement is filtered to the band." * bool(sensor.band)
        + " The measurement's drift is taken out." * bool(sensor.drift)
        + f" The plots show the {len(shown)} outputs with the largest error."
        * (len(shown) < len(sensor.outputs))
    )
    loads = "Rainflow ranges, and how often each is reached. The largest, at the left, do most of the damage."
    linear = (
        "From the training data. Where coherence is low, a linear model cannot explain the output: there is "
        "noise, nonlinearity or a missing input."
    )
    sections = [
        Section("Result", _result(evaluation)),
        Section("Scores", [evaluation.as_table(), _SCORES, _by_file(evaluation, plots.offsets)]),
        Section("Time", [time, *plots.overlays(_MOST_SAMPLES), Grid(plots.close_ups(), 330)]),
        Section("Spectra", [Grid(plots.spectra())]),
        Section("Load spectra", [loads, Grid(plots.load_spectra())]),
        Section("FRF and coherence", [linear, Grid(charts.frf_charts(sensor, shown), 300)]),
        Section("Training", _training(sensor)),
    ]
    names = [spec.name for spec in sensor.outputs]
    write_page(
        path,
        f"Virtual sensor for {', '.join(names) if len(names) <= 4 else f'{len(names)} channels'}",
        sections,
        inputs,
        alerts=[*_alerts(evaluation), *evaluation.cautions()],
        provenance=evaluation.provenance,
        counted=spell_seconds(sum(_scored(evaluation))),
    )


_SCORES = (
    "NRMSE is the RMS error over the measurement's standard deviation. Errors can cancel in a damage ratio, "
    "so read the two together. A negative peak error is a peak that falls short."
)


def _result(evaluation: SensorEvaluation) -> list[object]:
    sensor, ours, linear = evaluation.sensor, evaluation.scores, evaluation.frf
    verdicts, intervals = evaluation.verdict, sensor.damage_interval
    rows = [
        (c.name, verdicts[c.name], "{:.3g} to {:.3g}".format(*intervals[c.name]), c.damage_ratio_unfiltered)
        for c in ours.channels
    ]
    headlines = [("normalised RMS error", ours.nrmse), ("Multi-Rain ratio", ours.multi_rain_ratio)]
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
        Table(("channel", "verdict", "90 % interval", "damage ratio"), rows),
        "Multiply a predicted damage by the interval to get the real damage. The interval comes from the "
        "validation data, and holds for loads like those. A damage ratio is predicted over measured damage "
        f"in these recordings, at slope {sensor.settings.slope:g}, so below 1 is unsafe.",
        Headlines(headlines),
    ]


def _scored(evaluation: SensorEvaluation) -> list[float]:
    return [sum(len(t.measured) for t in file.traces) / evaluation.sensor.rate for file in evaluation.files]


def _alerts(evaluation: SensorEvaluation) -> Iterator[str]:
    traces, verdicts = [t for file in evaluation.files for t in file.traces], evaluation.verdict
    agreement = np.sum([((t.measured - t.measured.mean(0)) * t.predicted).sum(0) for t in traces], axis=0)
    worst_error, worst_ratio, _ = LIMITS["fit for fatigue"]
    for c, sign in zip(evaluation.scores.channels, agreement, strict=True):
        ratio = c.damage_ratio_unfiltered
        causes = [
            words
            for words, holds in (
                (f"It finds only {ratio:.0%} of the measured damage.", ratio < 1 / worst_ratio),
                (f"It finds {ratio:.3g} times the measured damage.", ratio > worst_ratio),
                (f"Its RMS error is {c.nrmse:.0%} of the signal.", c.nrmse > worst_error),
                ("It has the wrong sign, so check the gauges' polarity.", sign < 0 and c.nrmse > 1.2),
            )
            if holds
        ]
        if verdicts[c.name] != "fit for fatigue":
            other = "Its interval on damage is too wide, or its damage in the band is too far off."
            yield f"The sensor is {verdicts[c.name]} for {c.name!r}. {' '.join(causes) or other}"
    for file, seconds in zip(evaluation.files, _scored(evaluation), strict=True):
        if seconds < _SCORED * file.seconds:
            kinds = ", ".join(file.left_out.counts()) or "skipped"
            yield f"{file.name}: only {seconds:.4g} of {file.seconds:.4g} s are scored. The rest is {kinds}."


def _by_file(evaluation: SensorEvaluation, offsets: list[float]) -> Table:
    table, times = evaluation.by_file(), zip(_scored(evaluation), offsets, strict=True)
    rows = [[*row, *(Exact(round(t, 2)) for t in own)] for row, own in zip(table.rows, times, strict=True)]
    return Table([*table.header, "scored [s]", "drawn from [s]"], rows)


def _training(sensor: VirtualSensor) -> list[object]:
    band = sensor.band
    facts = (
        f"Inputs: {', '.join(spec.name for spec in sensor.inputs)}, at {sensor.rate:g} Hz"
        f"{f', from {band[0]:g} to {band[1]:g} Hz' if band else ''}. Recipe: {sensor.settings.recipe}. "
        f"Method: {sensor.reason} A prediction uses {sensor.settling:.3g} s of earlier input and "
        f"{sensor.latency:.3g} s of later input."
    )
    if band:
        lost = ", ".join(f"{name} {share:.1%}" for name, share in sensor.band_loss.items())
        facts += f" Damage lost outside the band: {lost}."
    curves = [Grid(charts.training_curves(sensor))] if any(entry.curve for entry in sensor.race) else []
    return [facts, standings(sensor.race), *curves]
