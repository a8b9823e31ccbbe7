"""How well predicted passages agree with labelled ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, astuple, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from strainwise.classifier.labels import WHOLE, Integers, Labelled, classes_of, listed
from strainwise.errors import warn
from strainwise.events import BACKGROUND, LABELLED, UNKNOWN, Event, Events
from strainwise.recording import Floats, Recording, Segment
from strainwise.results import Result, Table

if TYPE_CHECKING:
    import plotly.graph_objects as go

NONE = -1


@dataclass(frozen=True)
class ClassScore:
    """A ratio without a denominator is NaN. `count_error` is predicted less labelled."""

    label: str
    labelled: int
    predicted: int
    found: int
    precision: float
    recall: float
    f1: float
    count_error: int


@dataclass(frozen=True, repr=False)
class PassageScores(Result):
    """Scores for each class, which `to_pandas` gives as a frame. Example: `model.validation.macro_f1`.

    `confusion[labelled][predicted]` counts passages, and `samples` the samples. Row and column 0 are the
    background: of passages, the first row holds false alarms and the first column misses.
    """

    classes: Sequence[str]
    confusion: Sequence[Sequence[int]]
    samples: Sequence[Sequence[int]]

    @property
    def per_class(self) -> list[ClassScore]:
        counts = np.array(self.confusion)
        rows = np.stack([counts.sum(axis=1), counts.sum(axis=0), counts.diagonal()], axis=1)[1:].tolist()
        return [
            ClassScore(name, a, b, hit, _ratio(hit, b), _ratio(hit, a), _ratio(2 * hit, a + b), b - a)
            for name, (a, b, hit) in zip(self.classes, rows, strict=True)
        ]

    @property
    def macro_f1(self) -> float:
        """The mean over the classes that were labelled or predicted. `unknown` counts if it was labelled."""
        return _mean_f1([score for score in self.per_class if score.labelled or score.label != UNKNOWN])

    @property
    def sample_accuracy(self) -> float:
        """The share of samples whose likeliest state is right. Compare it with `background_share`."""
        return _ratio(int(np.trace(self.samples)), int(np.sum(self.samples)))

    @property
    def background_share(self) -> float:
        return _ratio(sum(self.samples[0]), int(np.sum(self.samples)))

    @property
    def missed(self) -> int:
        return sum(row[0] for row in self.confusion)

    @property
    def false_alarms(self) -> int:
        return sum(self.confusion[0])

    @property
    def wrong_class(self) -> int:
        paired = np.array(self.confusion)[1:, 1:]
        return int(paired.sum() - paired.trace())

    def as_table(self) -> Table:
        header = ["class", "labelled", "predicted", "right", "precision", "recall", "F1", "count error"]
        return Table(header, [astuple(score) for score in self.per_class])

    def confusion_table(self) -> Table:
        """Labels in rows and predictions in columns. Example: `scores.confusion_table().to_pandas()`."""
        rows = [(name, *row[1:], row[0]) for name, row in zip(self.classes, self.confusion[1:], strict=True)]
        return Table(
            ["", *self.classes, "(missed)"], [*rows, ("(false alarm)", *self.confusion[0][1:], None)]
        )

    def plot(self) -> go.Figure:
        """The confusion matrix as a Plotly figure. Example: `model.validation.plot().show()`."""
        from strainwise.classifier.charts import confusion

        return confusion(self.confusion_table())

    def headline(self) -> str:
        return (
            f"Macro F1 over passages is {self.macro_f1:.3f}: {self.missed} missed, "
            f"{self.false_alarms} false, {self.wrong_class} of the wrong class."
        )

    def explain(self) -> str:
        """The scores in words. Example: `print(scores.explain())`."""
        return (
            f"{self.headline()}\n{self.sample_accuracy:.2%} of samples are right; always answering "
            f"{BACKGROUND} would get {self.background_share:.2%}."
        )

    def as_dict(self) -> dict[str, Any]:
        figures = ("macro_f1", "missed", "false_alarms", "wrong_class", "sample_accuracy", "background_share")
        return {name: getattr(self, name) for name in figures} | {
            "classes": [asdict(score) for score in self.per_class],
            "confusion": {"labels": [BACKGROUND, *self.classes], "counts": self.confusion},
        }


@dataclass(frozen=True)
class Mistake:
    """A miss has no prediction, a false alarm no label, and a wrong class both."""

    label: Event | None
    prediction: Event | None

    @property
    def event(self) -> Event:
        return next(event for event in (self.label, self.prediction) if event)

    @property
    def kind(self) -> str:
        return "false alarm" if not self.label else "wrong class" if self.prediction else "missed"


@dataclass(frozen=True, repr=False)
class ClassifierEvaluation(PassageScores):
    """Scores, with the passages behind them. Example: `model.evaluate("test/", "labels.csv").mistakes[0]`.

    `mistakes` has the most confident first. `unseen` are the labelled classes that the model does not know.
    """

    labels: Events
    predictions: Events
    mistakes: Sequence[Mistake]
    unseen: Sequence[str]

    @property
    def known_macro_f1(self) -> float:
        """The macro F1 over the model's own classes."""
        return _mean_f1([score for score in self.per_class if score.label not in (*self.unseen, UNKNOWN)])

    def explain(self) -> str:
        unseen = [score for score in self.per_class if score.label in self.unseen]
        return super().explain() + bool(unseen) * (
            f"\nThe model never saw {listed(self.unseen)}, so {UNKNOWN!r} counts as right there: "
            f"{sum(s.found for s in unseen)} of {sum(s.labelled for s in unseen)} passages. Over the "
            f"model's own classes, macro F1 is {self.known_macro_f1:.3f}."
        )

    def as_dict(self) -> dict[str, Any]:
        return super().as_dict() | {"unseen": list(self.unseen), "known_macro_f1": self.known_macro_f1}


class Scorer:
    """Counts, to which one excerpt or recording after another adds."""

    def __init__(self, classes: Sequence[str], unseen: Sequence[str] = ()) -> None:
        self.classes, self._taught = list(dict.fromkeys([*classes, *unseen, UNKNOWN])), len(classes)
        self._passages, self._samples = np.zeros((2, len(self.classes) + 1, len(self.classes) + 1), np.int64)

    def add_passages(
        self, labelled: Floats, predicted: Floats, known: NDArray[np.bool_]
    ) -> tuple[Integers, NDArray[np.bool_]]:
        """Count the `pairs`, less false alarms where nothing is `known`. Give them, and which are right."""
        paired = pairs(labelled, predicted)
        paired = paired[(paired[:, 0] != NONE) | np.append(known, True)[paired[:, 1]]]
        true = np.append(labelled[:, 2], 0).astype(int)[paired[:, 0]]
        said = np.append(predicted[:, 2], 0).astype(int)[paired[:, 1]]
        said = np.where((true > self._taught) & (said > self._taught), true, said)
        np.add.at(self._passages, (true, said), 1)
        return paired, true == said

    def add_samples(self, states: NDArray[np.int16], said: Integers) -> None:
        size = len(self._samples)
        cells = (states.astype(np.int64) * size + said)[states >= 0]
        self._samples += np.bincount(cells, minlength=size * size).reshape(size, size)

    def scores(self) -> PassageScores:
        needed = self._passages[-1].any() or self._passages[:, -1].any() or len(self.classes) == self._taught
        end = len(self.classes) + bool(needed)  # The last class is `unknown`.
        counts = (table[:end, :end].tolist() for table in (self._passages, self._samples))
        return PassageScores(self.classes[: end - 1], *counts)


def evaluate(
    classes: Sequence[str],
    lanes: Sequence[str],
    labelled: Sequence[Sequence[Labelled]],
    find: Callable[[Recording], tuple[list[Event], list[Segment], Integers]],
) -> ClassifierEvaluation:
    """`find` gives a recording's passages, its segments, and the likeliest state of `[lane, sample]`."""
    unseen = [name for name in classes_of(labelled) if name not in (*classes, UNKNOWN)]
    if unseen:
        warn(
            f"The model cannot find {listed(unseen)}: it knows only {', '.join(classes)}. "
            f"For other classes, {UNKNOWN!r} counts as right."
        )
    scorer = Scorer(classes, unseen)
    predictions: list[Event] = []
    mistakes: list[Mistake] = []
    for items in labelled:
        events, segments, likeliest = find(items[0].recording)
        predictions += events
        for item in items:
            if states := [item.excerpt(segment, scorer.classes).states for segment in segments]:
                scorer.add_samples(np.concatenate(states), likeliest[item.lane])
            own = tuple(event for event in events if not lanes or event.lane == lanes[item.lane])
            table = replace(item, passages=own).table(scorer.classes)
            known = item.knows(table[:, :2].mean(axis=1))
            paired, right = scorer.add_passages(item.table(scorer.classes), table, known)
            mistakes += [
                Mistake(None if i == NONE else item.passages[i], None if j == NONE else own[j])
                for i, j in paired[~right]
            ]
            extra = np.count_nonzero(paired[:, 0] == NONE)
            if item.known == WHOLE and extra > max(len(item.passages) / 2, 10):
                warn(
                    f"The labels of {item.recording.name} look partial: {extra} passages were found beside "
                    f"them, and count as false alarms. Say what is fully labelled in {LABELLED} rows."
                )
    found = {event.file for event in predictions}
    if empty := [item.recording.name for item, *_ in labelled if item.recording.name not in found]:
        warn(f"No passage was found in {listed(empty)}.")
    mistakes.sort(key=lambda mistake: -((mistake.prediction and mistake.prediction.confidence) or 0.5))
    scores, used = scorer.scores(), Events(e for items in labelled for item in items for e in item.passages)
    counts = (scores.classes, scores.confusion, scores.samples)
    return ClassifierEvaluation(*counts, used, Events(predictions), mistakes, unseen)


def _ratio(above: float, below: float) -> float:
    return above / below if below else math.nan


def _mean_f1(scores: Sequence[ClassScore]) -> float:
    values = [score.f1 for score in scores if not math.isnan(score.f1)]
    return _ratio(sum(values), len(values))


def pairs(labelled: Floats, predicted: Floats) -> Integers:
    """Rows of (label, prediction) numbers, with `NONE` beside a missed label or a false alarm.

    Each side has rows of start, end and state, in time order and without overlaps. A pair overlaps by at
    least half of its union, and of two candidates (both at exactly half) the one of the right class wins.
    """
    partner, taken = np.full(len(labelled), NONE), np.zeros(len(predicted), bool)
    lowest = np.searchsorted(predicted[:, 1], labelled[:, 0], "right")
    counts = (np.searchsorted(predicted[:, 0], labelled[:, 1]) - lowest).clip(0)
    label = np.repeat(np.arange(len(labelled)), counts)
    guess = np.arange(len(label)) + np.repeat(lowest - np.cumsum(counts) + counts, counts)
    a, b = labelled[label], predicted[guess]
    shared = np.minimum(a[:, 1], b[:, 1]) - np.maximum(a[:, 0], b[:, 0])
    union = np.maximum(a[:, 1], b[:, 1]) - np.minimum(a[:, 0], b[:, 0])
    close = np.flatnonzero(shared >= (0.5 - 1e-9) * union)
    for i in close[np.argsort(a[close, 2] != b[close, 2], kind="stable")]:
        if partner[label[i]] == NONE and not taken[guess[i]]:
            partner[label[i]], taken[guess[i]] = guess[i], True
    alone = np.flatnonzero(~taken)
    labels = np.append(np.arange(len(labelled)), np.full(len(alone), NONE))
    return np.stack([labels, np.append(partner, alone)], axis=1)
