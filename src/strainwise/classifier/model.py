"""A fitted classifier."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from strainwise import io, modelfile, progress
from strainwise.classifier import coverage, scoring
from strainwise.classifier.description import Description
from strainwise.classifier.evaluation import NONE, Evaluation, Mistake, Scores, Tally
from strainwise.classifier.features import Features
from strainwise.classifier.labels import attach, check_names, classes_of, listed
from strainwise.classifier.settings import Settings
from strainwise.classifier.streaming import Scored, score_runs
from strainwise.classifier.usable import usable_segments
from strainwise.dsp.segments import align, split
from strainwise.errors import checked, warn
from strainwise.events import BACKGROUND, Event, Events
from strainwise.files import PathLike
from strainwise.recording import ChannelSpec, Floats, Recording, Segment

if TYPE_CHECKING:
    from strainwise.classifier.network import Network

_STEPS_ACROSS_HOLE = 3


@dataclass(frozen=True, eq=False)
class Classifier:
    """Finds the passages in a recording and gives each a class. Make one with `fit` or `load`."""

    description: Description
    weights: Mapping[str, Floats] = field(repr=False)

    @classmethod
    def fit(
        cls,
        recordings: Recording | Iterable[Recording],
        labels: Events | Iterable[Event],
        inputs: Sequence[str] | None = None,
        validate: Recording | Iterable[Recording] | None = None,
        **settings: Any,
    ) -> Classifier:
        """Learn from labelled recordings. `settings` are the fields of `Settings`.

        `inputs` defaults to all channels. Without recordings to `validate` on, a sixth is held out.
        """
        with checked("Classifier settings"):
            chosen = Settings(**settings)
        from strainwise.classifier.examples import Examples
        from strainwise.classifier.fitting import fit

        examples = Examples.of(
            _many(recordings), _many(validate or ()), _table(labels), inputs, chosen.filled()
        )
        return cls(*fit(examples, chosen.filled()))

    @classmethod
    def load(cls, path: PathLike) -> Classifier:
        stored = modelfile.read(path, "classifier")
        with checked(f"{path} is damaged"):
            return cls(Description(**stored.description), stored.arrays)

    def save(self, path: PathLike) -> None:
        modelfile.write(path, "classifier", self.description.model_dump(mode="json"), self.weights)

    @property
    def inputs(self) -> tuple[ChannelSpec, ...]:
        return self.description.inputs

    @property
    def rate(self) -> float:
        return self.description.rate

    @property
    def classes(self) -> tuple[str, ...]:
        return self.description.classes

    @property
    def features(self) -> Features:
        return self.description.features

    @property
    def validation(self) -> Scores | None:
        """Scores on the validation data, or `None` if the labels were too few to hold any out."""
        return self.description.validation

    @property
    def context(self) -> float:
        """Seconds of signal on either side of a moment that the answer for it depends on."""
        return (scoring.reach(self.features) + self.features.window * self.features.frame) / self.rate

    def network(self) -> Network:
        """The network as a PyTorch module, from `network_inputs` with a second axis for the batch."""
        from strainwise.classifier.network import Network

        return Network.holding(self.weights)

    def network_inputs(self, recording: Recording) -> list[Floats]:
        """The features `[step, value]` of each unbroken run of a recording."""
        features, segments = self.features, usable_segments([recording], self.inputs, self.rate)
        runs = (features.levelled(s.values.T, round(s.time * s.rate)) for s in segments)
        return [features.finished(features.frames(run, features.steps(run.shape[1]))) for run in runs]

    def predict(self, recording: Recording | Iterable[Recording]) -> Events:
        """The passages of a recording, of several, or of the consecutive pieces from `read_pieces`."""
        events: list[Event] = []
        given = [recording] if isinstance(recording, Recording) else recording
        for name, pieces in groupby(given, key=lambda piece: piece.name):
            segments = usable_segments(pieces, self.inputs, self.rate)
            events += self._events(name, score_runs(self.weights, self.features, segments))
        return Events(events)

    def predict_segment(self, segment: Segment) -> list[Event]:
        """The passages of one unbroken run of the inputs, already in the model's order, units and rate."""
        return self._events("", score_runs(self.weights, self.features, [segment]))

    def predict_files(self, paths: Sequence[PathLike], rate: float | None = None) -> Events:
        """The passages of several files, each read in pieces. `rate` serves files without a clock."""
        check_names([Path(path).name for path in paths])
        names = [spec.name for spec in self.inputs]
        files = (io.read_pieces(path, names, rate=rate) for path in progress.track(paths, "Classifying"))
        return Events(event for pieces in files for event in self.predict(pieces))

    def probabilities(self, recording: Recording) -> Recording:
        """A channel for `n/a` and for each class, at the model's rate. NaN marks unusable input."""
        aligned = align(recording, self.inputs, self.rate)
        lead, segments = aligned.channels[0], split(aligned)
        table = np.full((len(self.classes) + 1, len(lead.values)), np.nan, np.float32)
        for segment in segments:
            (run,) = score_runs(self.weights, self.features, [segment])
            samples = np.repeat(run.scores[:, :-1], self.features.frame, axis=0)[: run.samples]
            table[:, segment.row : segment.row + run.samples] = samples.T
        names = zip((BACKGROUND, *self.classes), table, strict=True)
        return replace(aligned, channels=tuple(replace(lead, name=n, values=v, unit=None) for n, v in names))

    def evaluate(
        self, recordings: Recording | Iterable[Recording], labels: Events | Iterable[Event]
    ) -> Evaluation:
        """Compare predictions with labels. A passage is found by one that overlaps half of their union."""
        labelled = attach(_many(recordings), _table(labels))
        if strangers := [name for name in classes_of(labelled) if name not in self.classes]:
            warn(f"The model cannot find {listed(strangers)}: it knows only {', '.join(self.classes)}.")
        classes = [*self.classes, *strangers]
        tally = Tally(classes)
        predictions: list[Event] = []
        mistakes = []
        for item in labelled:
            segments = list(usable_segments([item.recording], self.inputs, self.rate, labelled=True))
            stretches = [item.stretch(segment, classes) for segment in segments]
            runs = list(score_runs(self.weights, self.features, segments))
            for stretch, run in zip(stretches, runs, strict=True):
                tally.add_samples(stretch.states, run.scores, self.features.frame)
            levelled = [replace(s, signal=self.features.levelled(s.signal)) for s in stretches]
            coverage.checked([(item, s) for s in segments], levelled, "Passages there count as false alarms.")
            found = replace(item, passages=tuple(self._events(item.recording.name, runs)))
            table = found.table(classes)
            paired, right = tally.add_passages(
                item.table(classes), table, item.knows(table[:, :2].mean(axis=1))
            )
            mistakes += [
                Mistake(None if i == NONE else item.passages[i], None if j == NONE else found.passages[j])
                for i, j in paired[~right]
            ]
            predictions += found.passages
        mistakes.sort(key=lambda mistake: -((mistake.prediction and mistake.prediction.confidence) or 0.5))
        scores, used = tally.scores(), Events(event for item in labelled for event in item.passages)
        return Evaluation(classes, scores.confusion, scores.samples, used, Events(predictions), mistakes)

    def _events(self, file: str, runs: Iterable[Scored]) -> list[Event]:
        events: list[Event] = []
        frame = self.features.frame
        for run in runs:
            table, confidences = self.description.decoder.passages(run.scores)
            times = (run.time + np.minimum(table[:, :2] * frame, run.samples) / run.rate).round(6).tolist()
            found = [
                Event(file, start, end, self.classes[int(state) - 1], round(float(confidence), 4))
                for (start, end), state, confidence in zip(times, table[:, 2], confidences, strict=True)
            ]
            if (
                events
                and found
                and 0 <= found[0].start - events[-1].end <= _STEPS_ACROSS_HOLE * frame / run.rate
            ):
                found[0] = _joined(events.pop(), found[0])
            events += found
        return events


def _joined(one: Event, other: Event) -> Event:
    """A vehicle that a few missing samples cut in two counts once. Parts that disagree leave a doubt."""
    surer = max(one, other, key=lambda part: (part.end - part.start) * (part.confidence or 0))
    confidence = surer.confidence if one.label == other.label else min(surer.confidence or 0, 0.5)
    return replace(surer, start=one.start, end=other.end, confidence=confidence)


def _many(recordings: Recording | Iterable[Recording]) -> list[Recording]:
    return [recordings] if isinstance(recordings, Recording) else list(recordings)


def _table(labels: Events | Iterable[Event]) -> Events:
    return labels if isinstance(labels, Events) else Events(labels)
