"""The figures of a study."""

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from strainwise.charts import COLOURS, GREY, styled
from strainwise.study.result import Study

CAPTIONS = {
    "f1": "event F1",
    "sample_accuracy": "per-sample accuracy",
    "nrmse": "normalised RMS error",
    "worst_damage_ratio": "worst damage ratio",
}


def learning_curve(study: Study) -> go.Figure:
    score = _ranking(study)
    hours, scores = zip(
        *sorted((fit.settings["hours"], fit.scores[score]) for fit in study.fits), strict=True
    )
    figure = styled(go.Figure(go.Scatter(x=hours, y=scores, mode="lines+markers")))
    figure.update_xaxes(title="hours of training signal", type="log", tickvals=hours, tickformat=".2g")
    return figure.update_yaxes(title=f"validation {study.ranked_by}")


def progress(study: Study) -> go.Figure:
    score = _ranking(study)
    minutes = [fit.elapsed / 60 for fit in study.fits]
    leaders = [min(study.fits[: i + 1], key=lambda fit: fit.loss) for i in range(len(minutes))]
    line = {"shape": "hv", "color": COLOURS[1]}
    so_far = go.Scatter(
        x=minutes, y=[f.scores[score] for f in leaders], mode="lines", line=line, name="best so far"
    )
    figure = styled(go.Figure([so_far, _dots(study, minutes, score)]))
    figure.update_xaxes(title="minutes", rangemode="tozero")
    return figure.update_yaxes(
        title=f"validation {CAPTIONS[score]}",
        type="log" if score == "nrmse" else "linear",
        minorloglabels="complete",
    )


def by_setting(study: Study) -> go.Figure:
    score = _ranking(study)
    values = {
        name: [fit.settings[name] for fit in study.fits] for name in study.best.settings if name != "steps"
    }
    varied = {name: own for name, own in values.items() if len(set(own)) > 1} or values
    figure = make_subplots(1, len(varied), shared_yaxes=True, horizontal_spacing=0.03)
    for column, (name, own) in enumerate(varied.items(), 1):
        figure.add_trace(_dots(study, own, score), 1, column)
        figure.update_xaxes(title=name, type="log" if name == "learning_rate" else "-", row=1, col=column)
    figure.update_xaxes(dtick="D2", minorloglabels="complete", selector={"type": "log"})
    figure.update_yaxes(type="log" if score == "nrmse" else "linear", minorloglabels="complete")
    return figure.update_layout(showlegend=False, yaxis_title=f"validation {CAPTIONS[score]}")


def _dots(study: Study, x: list[object] | list[float], score: str) -> go.Scatter:
    best = study.best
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
