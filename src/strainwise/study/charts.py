"""The figures of a study."""

from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go

from strainwise.charts import COLOURS, GREY, LOG, chart, line, plain
from strainwise.study.result import Study
from strainwise.study.selection import Selection

CAPTIONS = {
    "f1": "event F1",
    "sample_accuracy": "per-sample accuracy",
    "nrmse": "normalised RMS error",
    "worst_damage_ratio": "worst damage ratio",
}


def input_sets(selection: Selection) -> go.Figure:
    traces = []
    for verdict, colour in (("fit for fatigue", COLOURS[2]), ("marginal", COLOURS[4]), ("unfit", GREY)):
        sets = [own for own in selection.sets if own.verdict == verdict]
        sizes, errors = [len(own.inputs) for own in sets], [own.sensor.validation.nrmse for own in sets]
        names = [plain(f"{own.sensor.method}: {', '.join(own.inputs)}") for own in sets]
        traces.append(line(verdict, sizes, errors, colour, mode="markers", marker_size=10, text=names))
    axis = {**LOG, "tickvals": sorted({len(own.inputs) for own in selection.sets})}
    y = f"validation {CAPTIONS['nrmse']}"
    return chart("Sets of inputs", "inputs", y, traces, xaxis=axis, yaxis_rangemode="tozero")


def learning_curve(study: Study) -> go.Figure:
    score = _ranking(study)
    hours, scores = zip(*sorted((f.settings["hours"], f.scores[score]) for f in study.fits), strict=True)
    curve = line("fit", hours, scores, COLOURS[0], mode="lines+markers")
    axis = {"type": "log", "tickvals": hours, "tickformat": ".2g"}
    return _chart(study, "Learning curve", "hours of training signal", [curve], xaxis=axis)


def progress(study: Study) -> go.Figure:
    score, minutes = _ranking(study), [fit.elapsed / 60 for fit in study.fits]
    leaders = [min(study.fits[: i + 1], key=lambda fit: fit.loss) for i in range(len(minutes))]
    so_far = line("best so far", minutes, [f.scores[score] for f in leaders], COLOURS[1], line_shape="hv")
    return _chart(study, "Progress", "time [min]", [so_far, _dots(study, minutes)], xaxis_rangemode="tozero")


def by_setting(study: Study) -> list[go.Figure]:
    names = [name for name in study.best.settings if name != "steps"]
    values = {name: [fit.settings[name] for fit in study.fits] for name in names}
    varied = {name: own for name, own in values.items() if len(set(own)) > 1}
    return [
        _chart(study, name, name, [_dots(study, own)], xaxis=LOG if name == "learning_rate" else {})
        for name, own in varied.items()
    ]


def _chart(study: Study, title: str, x: str, traces: Sequence[go.Scatter], **layout: Any) -> go.Figure:
    score = _ranking(study)
    y = f"validation {CAPTIONS[score]}"
    return chart(title, x, y, traces, yaxis=LOG if score == "nrmse" else {}, **layout)


def _dots(study: Study, x: Sequence[object]) -> go.Scatter:
    best, score = study.best, _ranking(study)
    return go.Scatter(
        x=x,
        y=[fit.scores[score] for fit in study.fits],
        mode="markers",
        name="fit",
        text=[f"trial {fit.trial}" for fit in study.fits],
        marker={
            "size": [7 + 4 * fit.rung for fit in study.fits],
            "color": [COLOURS[1] if fit is best else COLOURS[0] for fit in study.fits],
            "line": {"color": GREY, "width": 0.5},
        },
    )


def _ranking(study: Study) -> str:
    return next((name for name in study.best.scores if CAPTIONS[name] == study.ranked_by), "nrmse")
