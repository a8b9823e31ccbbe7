"""The page that ends a study."""

from collections.abc import Iterable

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from strainwise.charts import COLOURS, GREY
from strainwise.files import PathLike
from strainwise.report.page import Alert, Headlines, Section, write_page
from strainwise.results import Table
from strainwise.study.result import Study

_CAPTIONS = {
    "f1": "event F1",
    "sample_accuracy": "per-sample accuracy",
    "nrmse": "normalised RMS error",
    "worst_damage_ratio": "worst damage ratio",
}
_CAVEAT = (
    "All scores are on the same validation data. The best of many fits is partly the luckiest, so judge the "
    "model on recordings that the study has not seen."
)


def write_study_report(path: PathLike, study: Study, inputs: Iterable[PathLike | None] = ()) -> None:
    best = study.best
    scores = [(_CAPTIONS[name], score) for name, score in best.scores.items()]
    summary: list[object] = [
        Headlines([*scores, ("fits", len(study.fits)), ("minutes", study.fits[-1].elapsed / 60)]),
        f"Ranked by {study.ranked_by}, the best fit has these settings:",
        Table(list(best.settings), [list(best.settings.values())]),
        *map(Alert, dict.fromkeys(best.warnings)),
        _CAVEAT,
    ]
    if not study.finished:
        summary.insert(0, Alert("The study was interrupted. Run it again to resume it."))
    score = next((name for name in best.scores if _CAPTIONS[name] == study.ranked_by), "nrmse")
    if study.plan == "learning-curve":
        advice = "Where the curve has flattened, more labels of the same kind will add little."
        plots = [Section("Learning curve", [advice, _learning_curve(study, score)])]
    else:
        note = "Larger dots were trained for longer. Only the better trials of a search get that far."
        plots = [
            Section("Progress", [_progress(study, score)]),
            Section("Settings", [*([note] if study.plan == "search" else []), _by_setting(study, score)]),
        ]
    sections = [Section("Result", summary), *plots, Section("All fits", [Table(*study.table())])]
    write_page(path, f"Study: {study.plan}", sections, inputs)


def _learning_curve(study: Study, score: str) -> go.Figure:
    hours, scores = zip(
        *sorted((fit.settings["hours"], fit.scores[score]) for fit in study.fits), strict=True
    )
    figure = go.Figure(go.Scatter(x=hours, y=scores, mode="lines+markers"))
    figure.update_xaxes(title="hours of training signal", type="log", tickvals=hours, tickformat=".2g")
    return figure.update_yaxes(title=f"validation {study.ranked_by}")


def _progress(study: Study, score: str) -> go.Figure:
    minutes = [fit.elapsed / 60 for fit in study.fits]
    leaders = [min(study.fits[: i + 1], key=lambda fit: fit.loss) for i in range(len(minutes))]
    line = {"shape": "hv", "color": COLOURS[1]}
    so_far = go.Scatter(
        x=minutes, y=[f.scores[score] for f in leaders], mode="lines", line=line, name="best so far"
    )
    figure = go.Figure([so_far, _dots(study, minutes, score)])
    figure.update_xaxes(title="minutes", rangemode="tozero")
    return figure.update_yaxes(
        title=f"validation {_CAPTIONS[score]}",
        type="log" if score == "nrmse" else "linear",
        minorloglabels="complete",
    )


def _by_setting(study: Study, score: str) -> go.Figure:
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
    return figure.update_layout(showlegend=False, yaxis_title=f"validation {_CAPTIONS[score]}")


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
