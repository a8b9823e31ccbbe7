"""The two kinds of model that can be studied: their data, their settings and how a fit is scored."""

import hashlib
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

import strainwise
from strainwise.errors import StrainwiseError, collected_warnings
from strainwise.events import Events
from strainwise.recording import Recording
from strainwise.sensor.settings import NETWORK_METHODS


@dataclass(frozen=True)
class Attempt:
    """`losses` has one for each entry of the subject's `ranking`."""

    model: "strainwise.VirtualSensor | strainwise.Classifier"
    settings: dict[str, Any]
    scores: dict[str, float]
    losses: tuple[float, float]
    seconds: float = 0.0
    warnings: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Subject(ABC):
    """`given` holds the settings that the user fixed. No plan varies them."""

    recordings: Sequence[Recording]
    validate: Sequence[Recording]
    inputs: Sequence[str] | None
    given: dict[str, Any]

    ranking: ClassVar[tuple[str, str]]
    """What our plans rank by, and what the paper's plan does."""
    searched: ClassVar[dict[str, BaseDistribution]]
    second_stage: ClassVar[dict[str, Sequence[Any]]]
    """The paper's plan varies these last, and holds each at its first value until then."""

    def space(self) -> dict[str, BaseDistribution]:
        return {name: values for name, values in self.searched.items() if name not in self.given}

    def attempt(self, settings: dict[str, Any]) -> Attempt | StrainwiseError:
        """Fit, perhaps on a Dask worker, from which warnings and refusals must be carried back."""
        began = time.perf_counter()
        with collected_warnings() as messages:
            try:
                fitted = self._fit(self.given | settings)
            except StrainwiseError as error:
                return error
        return replace(fitted, seconds=time.perf_counter() - began, warnings=messages)

    def fingerprint(self) -> str:
        """Scores can be compared only if this is the same."""
        digest = hashlib.sha256(
            repr((self.inputs and list(self.inputs), len(self.validate), self._targets())).encode()
        )
        for recording in (*self.recordings, *self.validate):
            for channel in recording.channels:
                digest.update(repr((channel.name, channel.unit, channel.rate, channel.starts)).encode())
                digest.update(np.ascontiguousarray(channel.values).data)
        return digest.hexdigest()

    @abstractmethod
    def _targets(self) -> object: ...

    @abstractmethod
    def _fit(self, settings: dict[str, Any]) -> Attempt: ...


@dataclass(frozen=True, eq=False)
class ClassifierSubject(Subject):
    labels: Events

    ranking = ("event F1", "per-sample accuracy")
    searched: ClassVar = {
        "features": CategoricalDistribution(["waveform", "fsst", "both"]),
        "layers": IntDistribution(1, 3),
        "cells": IntDistribution(16, 96, step=16),
        "dropout": FloatDistribution(0, 0.4, step=0.05),
        "learning_rate": FloatDistribution(1e-3, 2e-2, log=True),
    }
    second_stage: ClassVar = {"dropout": (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)}

    def _targets(self) -> object:
        rows = self.labels.rows + self.labels.labelled
        return sorted((e.file, float(e.start), float(e.end), e.label, str(e.epoch)) for e in rows)

    def _fit(self, settings: dict[str, Any]) -> Attempt:
        model = strainwise.Classifier.fit(
            self.recordings, self.labels, self.inputs, self.validate, **settings
        )
        if model.validation is None or np.isnan(model.validation.macro_f1):
            raise StrainwiseError(
                "There are too few passages to validate on, so fits cannot be ranked. Label more."
            )
        used, f1, accuracy = model.description, model.validation.macro_f1, model.validation.sample_accuracy
        shown = {name: getattr(used.settings, name) for name in self.searched}
        shown |= {"features": used.features.kind, "hours": used.hours, "steps": used.steps}
        # Equal F1 is common, as it counts whole passages. The samples then decide.
        losses = (1 - f1 + 1e-6 * (1 - accuracy), 1 - accuracy)
        return Attempt(model, shown, {"f1": f1, "sample_accuracy": accuracy}, losses)


@dataclass(frozen=True, eq=False)
class SensorSubject(Subject):
    outputs: Sequence[str]

    ranking = ("error and damage ratio", "normalised RMS error")
    searched: ClassVar = {
        "method": CategoricalDistribution(NETWORK_METHODS),
        "layers": IntDistribution(1, 3),
        "cells": IntDistribution(16, 96, step=16),
        "learning_rate": FloatDistribution(2e-3, 4e-2, log=True),
    }
    second_stage: ClassVar = {"length": (256, 128, 512), "learning_rate": (1e-3, 3e-4, 3e-3)}

    def _targets(self) -> object:
        return list(self.outputs)

    def _fit(self, settings: dict[str, Any]) -> Attempt:
        model = strainwise.VirtualSensor.fit(
            self.recordings, self.inputs or (), self.outputs, validate=self.validate, **settings
        )
        entry = next(entry for entry in model.race if entry.method == model.method)
        names = [*self.searched, *(self.second_stage if model.settings.recipe == "paper" else ())]
        shown = {name: getattr(model.settings, name) for name in names}
        shown |= {"method": model.method, "steps": entry.steps}
        if network := model.predictor.members[0].network:
            shown |= {"layers": len(network.layers), "cells": network.layers[0].hidden.shape[1]}
        scores = {"nrmse": entry.error, "worst_damage_ratio": entry.damage_ratio}
        return Attempt(model, shown, scores, (entry.score, entry.error))
