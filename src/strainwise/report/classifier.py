"""The page of `classifier evaluate --report`."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest

import numpy as np

from strainwise.classifier import Classifier, ClassifierEvaluation
from strainwise.classifier.evaluation import Mistake
from strainwise.classifier.labels import listed
from strainwise.classifier.passages import NEAREST
from strainwise.events import UNKNOWN, Event
from strainwise.plumbing.files import PathLike
from strainwise.recording import Recording
from strainwise.report.classifier_scene import Scenes
from strainwise.report.page import Anchor, Headlines, Link, Section, write_page
from strainwise.report.record import spell_seconds
from strainwise.results import Exact, Table

_SCENES, _PASSAGES_IN_SCENE = 2, 6
_MISTAKES_DRAWN, _UNKNOWN_DRAWN, _LISTED = 18, 6, 100


def write_report(
    path: PathLike,
    model: Classifier,
    recordings: Sequence[Recording],
    evaluation: ClassifierEvaluation,
    inputs: Iterable[PathLike | None] = (),
) -> None:
    scenes, firsts = Scenes(model, recordings, evaluation), []
    shown = evaluation.labels if evaluation.labels else evaluation.predictions
    for file in list(dict.fromkeys(event.file for event in shown))[:_SCENES]:
        own = sorted((e for e in shown if e.file == file), key=lambda e: e.start)[:_PASSAGES_IN_SCENE]
        firsts.append(scenes.figure(own[0], own[-1], f"{file}: the first passages", spectrogram=True))
    lost = [score.label for score in evaluation.per_class if score.labelled and not score.found]
    sections = [
        Section("Scores", _scores(evaluation)),
        Section("Confusion", [_MATCHING, evaluation.plot()]),
        Section("Signal", ["Where the model removes a channel's drift, so does the figure.", *firsts]),
        Section("Mistakes", list(_mistakes(evaluation.mistakes, scenes))),
        Section("Unknown passages", list(_unknown(model, evaluation, scenes))),
        Section("Confidence", _confidence(evaluation)),
        Section("Model", model.description.explain().splitlines()),
    ]
    write_page(
        path,
        "Classifier evaluation",
        sections,
        inputs,
        alerts=[f"No passage was found of: {listed(lost)}."] if lost else [],
        provenance=evaluation.provenance,
        counted=spell_seconds(np.sum(evaluation.samples) / model.rate / (len(model.lanes) or 1)),
    )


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
    return [Headlines(headlines), evaluation.as_table(), *evaluation.explain().splitlines()]


def _mistakes(mistakes: Sequence[Mistake], scenes: Scenes) -> Iterator[object]:
    if not mistakes:
        yield "There are none."
        return
    # The kinds take turns, or the confident ones would crowd out the misses, which have no confidence.
    kinds = ([m for m in mistakes if m.kind == kind] for kind in dict.fromkeys(m.kind for m in mistakes))
    worst = list(filter(None, chain(*zip_longest(*kinds))))[:_LISTED]
    cells = [(m.kind, m.label and m.label.label, *_said(m.prediction)) for m in worst]
    titles = [
        f"{labelled} taken for {said}" if labelled and said else f"{kind}: {labelled or said}"
        for kind, labelled, said, _ in cells[:_MISTAKES_DRAWN]
    ]
    yield f"{len(worst)} of {len(mistakes)}, the most confident of each kind first. Check their labels, too."
    header = ["mistake", "labelled", "predicted", "confidence"]
    yield from _linked("mistake", [m.event for m in worst], header, cells, titles, scenes)


def _said(prediction: Event | None) -> tuple[str | None, float | None]:
    return (prediction.label, prediction.confidence or None) if prediction else (None, None)


def _unknown(model: Classifier, evaluation: ClassifierEvaluation, scenes: Scenes) -> Iterator[object]:
    events = [event for event in evaluation.predictions if event.label == UNKNOWN]
    if not events:
        yield "There are none." if model.familiar else "This model gives every passage a class. Fit it again."
        return
    ranges = np.array(
        [np.ptp(np.nan_to_num(scenes.signal(e.file, e.start, e.end)[1]), axis=1) for e in events]
    )
    channels = (ranges / model.features.scales).argmax(axis=1)
    order = np.argsort(-(ranges / model.features.scales).max(axis=1))[:_LISTED]
    cells = [
        (dict(events[i].other).get(NEAREST), spec.name, float(ranges[i, channels[i]]), spec.unit)
        for i in order
        for spec in [model.inputs[channels[i]]]
    ]
    titles = [f"unknown, nearest to {row[0]}" for row in cells[:_UNKNOWN_DRAWN]]
    yield f"{len(order)} of {len(events)} passages that are unlike the training data, the strongest first."
    header = ["nearest class", "strongest channel", "its range", "unit"]
    yield from _linked("unknown", [events[i] for i in order], header, cells, titles, scenes)


def _linked(
    name: str,
    events: Sequence[Event],
    header: Sequence[str],
    cells: Sequence[Sequence[object]],
    titles: Sequence[str],
    scenes: Scenes,
) -> Iterator[object]:
    """A table of passages. Those with a title are drawn below it, and their rows lead there."""
    anchors, lanes = [Anchor(f"{name}-{n + 1}") for n in range(len(titles))], any(e.lane for e in events)
    rows = [
        (
            e.file,
            Exact(round(e.start, 2)),
            Exact(round(e.end, 2)),
            *[e.lane] * lanes,
            *own,
            a and Link("show", a),
        )
        for e, own, a in zip_longest(events, cells, anchors)
    ]
    yield Table(["file", "start [s]", "end [s]", *["lane"] * lanes, *header, "signal"], rows)
    for event, title, anchor in zip(events, titles, anchors, strict=False):
        yield anchor
        yield scenes.figure(event, event, f"{event.file} at {event.start:.2f} s, {title}")


def _confidence(evaluation: ClassifierEvaluation) -> list[object]:
    wrong = {mistake.prediction for mistake in evaluation.mistakes}
    named = [event for event in evaluation.predictions if event.label != UNKNOWN]
    stated = np.array([event.confidence for event in named], float)
    right = np.array([event not in wrong for event in named], bool)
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
