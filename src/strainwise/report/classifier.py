"""The page of `classifier evaluate --report`."""

from collections.abc import Iterable, Sequence

import numpy as np
import plotly.graph_objects as go

from strainwise.classifier import Classifier, ClassifierEvaluation
from strainwise.classifier.evaluation import Mistake
from strainwise.events import Event
from strainwise.files import PathLike
from strainwise.recording import Recording
from strainwise.report.classifier_scene import scene
from strainwise.report.page import Alert, Headlines, Section, write_page
from strainwise.results import Table

_SCENES, _MISTAKES_DRAWN, _MISTAKES_LISTED = 2, 8, 100
_PASSAGES_IN_SCENE = 6


def write_report(
    path: PathLike,
    model: Classifier,
    recordings: Sequence[Recording],
    evaluation: ClassifierEvaluation,
    inputs: Iterable[PathLike | None] = (),
) -> None:
    named = {recording.name: recording for recording in recordings}

    def drawn(first: Event, last: Event, title: str) -> go.Figure:
        room = model.features.window * model.features.frame / model.rate / 3
        return scene(model, named[first.file], evaluation, first.start - room, last.end + room, title)

    scenes = []
    shown = evaluation.labels if evaluation.labels else evaluation.predictions
    for file in list(dict.fromkeys(event.file for event in shown))[:_SCENES]:
        own = [event for event in shown if event.file == file][:_PASSAGES_IN_SCENE]
        scenes.append(drawn(own[0], own[-1], f"{file}: the first passages"))
    worst = [drawn(m.event, m.event, _title(m)) for m in evaluation.mistakes[:_MISTAKES_DRAWN]]
    sections = [
        Section("Scores", _scores(evaluation)),
        Section("Confusion", [_MATCHING, evaluation.plot()]),
        Section(
            "Signal", ["Signals are shown less their baseline or level, on a compressed scale.", *scenes]
        ),
        Section("Worst mistakes", [*_listed(evaluation.mistakes), *worst]),
        Section("Confidence", _confidence(evaluation)),
        Section("Model", model.description.explain().splitlines()),
    ]
    write_page(path, "Classifier evaluation", sections, [*inputs, *(r.path for r in recordings)])


_MATCHING = (
    "A label and a prediction are a pair if they overlap by at least half of their union. "
    "A label without a partner is missed, and a prediction without one is a false alarm."
)


def _scores(evaluation: ClassifierEvaluation) -> list[object]:
    headlines = [
        ("macro F1 over passages", evaluation.macro_f1),
        ("labelled passages", len(evaluation.labels)),
        ("missed", evaluation.missed),
        ("false alarms", evaluation.false_alarms),
        ("of the wrong class", evaluation.wrong_class),
    ]
    lost = [score.label for score in evaluation.per_class if score.labelled and not score.found]
    alerts = [Alert(f"No passage was found of: {', '.join(lost)}.")] if lost else []
    return [Headlines(headlines), *alerts, evaluation.as_table(), evaluation.explain()]


def _title(mistake: Mistake) -> str:
    label, prediction = mistake.label, mistake.prediction
    what = (
        f"{label.label} taken for {prediction.label}"
        if label and prediction
        else f"{mistake.kind}: {mistake.event.label}"
    )
    return f"{mistake.event.file} at {mistake.event.start:.2f} s, {what}"


def _listed(mistakes: Sequence[Mistake]) -> list[object]:
    if not mistakes:
        return ["There are none."]
    rows = [
        (
            *(m.event.file, f"{m.event.start:.2f}", f"{m.event.end:.2f}", m.kind),
            *(
                m.label and m.label.label,
                m.prediction and m.prediction.label,
                m.prediction and m.prediction.confidence,
            ),
        )
        for m in mistakes[:_MISTAKES_LISTED]
    ]
    return [
        f"{len(rows)} of {len(mistakes)}, the most confident first. Check their labels, too.",
        Table(["file", "start, s", "end, s", "mistake", "labelled", "predicted", "confidence"], rows),
    ]


def _confidence(evaluation: ClassifierEvaluation) -> list[object]:
    wrong = {mistake.prediction for mistake in evaluation.mistakes}
    stated = np.array([event.confidence for event in evaluation.predictions], float)
    right = np.array([event not in wrong for event in evaluation.predictions], bool)
    edges = (0.5, 0.8, 0.95)
    names = ("under 0.5", "0.5 to 0.8", "0.8 to 0.95", "0.95 and over")
    rows = [
        (name, int(own.sum()), float(stated[own].mean()), float(right[own].mean()))
        for number, name in enumerate(names)
        if (own := np.digitize(stated, edges) == number).any()
    ]
    return [
        "Where confidence is well calibrated, the last two columns agree.",
        Table(["confidence", "passages", "mean confidence", "share right"], rows),
    ]
