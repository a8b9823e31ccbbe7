"""A fitted classifier."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from strainwise import io, modelfile
from strainwise.classifier.description import ClassifierDescription, ClassifierSettings
from strainwise.classifier.evaluation import ClassifierEvaluation, PassageScores, evaluate
from strainwise.classifier.features import Features, Kind
from strainwise.classifier.labels import Integers, attach, check_names, listed
from strainwise.classifier.passages import Finder, usable_segments
from strainwise.classifier.schema import StoredClassifier
from strainwise.classifier.unknown import Familiar
from strainwise.dsp.alignment.segments import align, split
from strainwise.errors import StrainwiseError, checked, option, warn
from strainwise.events import BACKGROUND, LABELLED, Event, Events
from strainwise.io import Passages, Source, Sources
from strainwise.plumbing import progress
from strainwise.plumbing.files import PathLike
from strainwise.plumbing.provenance import traced
from strainwise.recording import ChannelSpec, Floats, Recording, Segment
from strainwise.results import Result, Table

if TYPE_CHECKING:
    import plotly.graph_objects as go

    from strainwise.classifier.training.network import BiLSTM


@dataclass(frozen=True, eq=False, repr=False)
class Classifier(Result):
    """Finds the passages in a recording and gives each a class. Make one with `fit` or `sw.load`.

    Wherever a method takes recordings, it takes files, folders and patterns too. `rate` is then the rate
    in Hz of files that have no clock.

    Example:
        sw.load("vehicles.model").predict("monday.csv").to_pandas()
    """

    description: ClassifierDescription
    weights: Mapping[str, Floats]
    familiar: Familiar | None = None
    """What tells `unknown` passages. A model of format 1 has none, nor has one fitted on very few labels."""

    @classmethod
    def fit(
        cls,
        recordings: Sources,
        labels: Passages,
        inputs: Sequence[str] | None = None,
        validate: Sources | None = None,
        *,
        recipe: Literal["tuned", "paper"] = "tuned",
        features: Literal["auto"] | Kind = "auto",
        level: Literal["auto", "remove", "keep"] = "auto",
        layers: int | None = None,
        cells: int | None = None,
        dropout: float | None = None,
        learning_rate: float | None = None,
        fsst_window: int | None = None,
        hours: float | None = None,
        steps: int | None = None,
        effort: float = 1.0,
        minutes: float | None = None,
        seed: int = 0,
        device: str = "cpu",
        rate: float | None = None,
    ) -> Classifier:
        """Learn the classes of labelled passages. A setting left at `None` follows from recipe and data.

        Args:
            recordings, labels: What to learn from, and its table of passages.
            inputs: The channels to use. The default is all.
            validate: Recordings to validate on. The default is a sixth of the labelled signal.
            recipe: Ours, or that of Weiser et al. (2024).
            features: What the network sees. `fsst_window` is the FSST's length in samples.
            level: Whether each channel's static level is removed or kept.
            layers, cells, dropout, learning_rate: The BiLSTM's size, and how it is trained.
            hours: Train on at most this much randomly chosen signal.
            steps, effort, minutes: How long to train: in steps, as a factor on them, or by the clock.
            seed, device: The same seed repeats a fit. The device is PyTorch's, such as "cuda".

        Example:
            model = sw.Classifier.fit("train/", "labels.csv", inputs=["girder", "deck_a", "deck_b"])
        """
        given = {name: value for name, value in locals().items() if name in ClassifierSettings.model_fields}
        with checked("Classifier settings"):
            settings = ClassifierSettings(**given).filled()
        from strainwise.classifier.training.examples import TrainingData
        from strainwise.classifier.training.fitting import fit

        table, recordings = io.as_events(labels), io.as_sources(recordings)
        inputs = None if inputs is None else io.match_channels(inputs, recordings)
        own, apart = (io.as_recordings(files, inputs, rate) for files in (recordings, validate or ()))
        model = cls(*fit(TrainingData.of(own, apart, table, inputs, settings), settings))
        if model.description.fault:
            warn(model.description.fault)
        return model

    @classmethod
    @traced
    def load(cls, path: PathLike) -> Classifier:
        """Open the model file at `path`. Example: `sw.Classifier.load("vehicles.model")`."""
        stored = modelfile.read(path, "classifier")
        record = stored.parse(StoredClassifier)
        with checked(f"{path} is damaged"):
            description = ClassifierDescription(**record.model_dump(exclude={"familiar"}))
        weights = {name: array for name, array in stored.arrays.items() if not name.isdecimal()}
        return cls(description, weights, Familiar(**dict(record.familiar)) if record.familiar else None)

    def save(self, path: PathLike) -> None:
        """Write the model to one file at `path`. Example: `model.save("vehicles.model")`."""
        fields = self.description.model_dump() | {"familiar": self.familiar and vars(self.familiar)}
        description, arrays = StoredClassifier.model_validate(fields).stored()
        modelfile.write(path, "classifier", description, {**self.weights, **arrays})

    @property
    def inputs(self) -> tuple[ChannelSpec, ...]:
        """The name, unit and rate of each channel that it needs."""
        return self.description.inputs

    @property
    def rate(self) -> float:
        """The rate in Hz that it brings its inputs to."""
        return self.description.rate

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels that it gives, apart from `unknown`."""
        return self.description.classes

    @property
    def lanes(self) -> tuple[str, ...]:
        """The lanes that the labels named. Without any, passages have no lane."""
        return self.description.lanes

    @property
    def features(self) -> Features:
        """The constants that turn a signal into the network's input."""
        return self.description.features

    @property
    def validation(self) -> PassageScores | None:
        """Scores on the validation data, or `None` if the labels were too few to hold any out."""
        return self.description.validation

    @property
    def context(self) -> float:
        """Seconds of signal on either side of a moment that the answer for it depends on."""
        return self._finder.context / self.rate

    @property
    def _finder(self) -> Finder:
        return Finder(self.description, self.weights, self.familiar)

    def headline(self) -> str:
        scores = f"On validation data: {self.validation.headline()}" if self.validation else "Not validated."
        names = listed([spec.name for spec in self.inputs])
        return f"Classifier on {names} at {self.rate:g} Hz. {scores}"

    def as_table(self) -> Table:
        return self.validation.as_table() if self.validation else Table(["class"], list(zip(self.classes)))

    def as_dict(self) -> dict[str, Any]:
        """The settings, features, validation scores and training curve, as `fit --json` prints them."""
        return self.description.as_dict()

    def plot(self) -> go.Figure:
        """The training curve as a Plotly figure. Example: `model.plot().show()`."""
        from strainwise.classifier.charts import training_curve

        return training_curve(self.description.history)

    def network(self) -> BiLSTM:
        """The network as a PyTorch module. Example: `model.network()(torch.tensor(features[:, None]))`."""
        from strainwise.classifier.training.network import BiLSTM

        return BiLSTM.holding(self.weights)

    def network_inputs(
        self, recording: Source, *, lane: str | None = None, rate: float | None = None
    ) -> list[Floats]:
        """The features `[step, value]` of each unbroken run of a `recording`, for one `lane`.

        Example:
            (features,) = model.network_inputs("monday.csv")
        """
        features, whole = self.features, io.as_recording(recording, self.inputs, rate)
        segments, number = usable_segments([whole], self.inputs, self.rate), self._number_of(lane)
        runs = (
            features.in_lane(features.levelled(s.values.T, round(s.time * s.rate)), number) for s in segments
        )
        return [features.finished(features.frames(run, features.steps(run.shape[1])), number) for run in runs]

    def predict(self, recording: Sources, *, rate: float | None = None) -> Events:
        """The passages of a `recording`, of several, or of the consecutive pieces from `read_pieces`.

        Example:
            model.predict("march/*.parquet").counts()
        """
        several = isinstance(recording, Iterable) and not isinstance(recording, Recording | str)
        given: Any = recording if several else [recording]
        events: list[Event] = []
        for name, group in groupby(given, lambda item: item.name if isinstance(item, Recording) else None):
            if name is None:
                events += self.predict_files(group, rate)
            else:
                events += self._finder.passages(name, usable_segments(group, self.inputs, self.rate))
        return Events(events)

    def predict_files(self, paths: PathLike | Iterable[PathLike], rate: float | None = None) -> Events:
        """`predict` for files, each read in pieces. Example: `model.predict_files(["a.csv", "b.csv"])`."""
        sources, events = io.as_sources(paths), list[Event]()
        check_names([s.name if isinstance(s, Recording) else Path(s).name for s in sources])
        for s in progress.track(sources, "Classifying"):
            events += self.predict(
                s if isinstance(s, Recording) else io.read_pieces(s, self.inputs, rate=rate)
            )
        return Events(events)

    def predict_part(self, recording: Recording, zero: float = 0.0) -> Events:
        """The passages in a part of a longer record. They do not depend on where the record was cut.

        Args:
            recording: The part, with `context` seconds on either side where the record has them.
            zero: The reading of the record's clock, in seconds, at the recording's time 0.

        Times are the recording's own. The result's `labelled` rows are the spans in which all inputs were
        usable. Example: `model.predict_part(hour, zero=hour.start.timestamp())`.
        """
        rows: list[Event] = []
        for segment in split(align(recording, self.inputs, self.rate)):
            end = segment.time + len(segment.values) / segment.rate
            rows += self._finder.passages_on_clock(recording.name, segment, zero)
            rows.append(Event(recording.name, segment.time, end, LABELLED))
        return Events(rows)

    def probabilities(
        self, recording: Source, *, lane: str | None = None, rate: float | None = None
    ) -> Recording:
        """A channel for `n/a` and each class in one `lane`, at the model's rate. NaN marks unusable input.

        Example:
            model.probabilities("monday.csv")["bus"].max()
        """
        aligned = align(io.as_recording(recording, self.inputs, rate), self.inputs, self.rate)
        lead, number = aligned.channels[0], self._number_of(lane)
        table = np.full((len(self.classes) + 1, len(lead.values)), np.nan, np.float32)
        for segment in split(aligned):
            rows = slice(segment.row, segment.row + len(segment.values))
            table[:, rows] = self._finder.probabilities(segment, number).T
        names = zip((BACKGROUND, *self.classes), table, strict=True)
        return replace(aligned, channels=tuple(replace(lead, name=n, values=v, unit=None) for n, v in names))

    @traced
    def evaluate(
        self, recordings: Sources, labels: Passages, *, rate: float | None = None
    ) -> ClassifierEvaluation:
        """Compare the passages in `recordings` with `labels`. A pair overlaps by half of its union or more.

        Example:
            model.evaluate("test/", "labels.csv").macro_f1
        """
        given = io.as_recordings(recordings, self.inputs, rate)
        labelled, _ = attach(given, io.as_events(labels), self.lanes)
        return evaluate(self.classes, self.lanes, labelled, self._found)

    def _found(self, recording: Recording) -> tuple[list[Event], list[Segment], Integers]:
        segments = list(usable_segments([recording], self.inputs, self.rate, labelled=True))
        states = [np.empty((len(self._finder.lanes), 0), np.int64)]
        return self._finder.passages(recording.name, segments, states), segments, np.hstack(states)

    def _number_of(self, lane: str | None) -> int:
        if lane in self.lanes or (lane is None and len(self.lanes) < 2):
            return self.lanes.index(lane) if lane else 0
        raise StrainwiseError(
            f"Give one of the model's lanes as {option('lane')}: {self.lanes or 'it has none'}."
        )
