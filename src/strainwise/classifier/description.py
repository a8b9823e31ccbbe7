"""All that a classifier's file holds beside the weights, and how it is told to a user."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from strainwise.classifier.decoding import Decoder
from strainwise.classifier.evaluation import Scores
from strainwise.classifier.features import Features
from strainwise.classifier.settings import Settings
from strainwise.recording import ChannelSpec


class Description(BaseModel):
    model_config = ConfigDict(frozen=True)

    inputs: tuple[ChannelSpec, ...]
    rate: float
    classes: tuple[str, ...]
    settings: Settings
    features: Features
    decoder: Decoder
    validation: Scores | None
    race: dict[str, float]
    """The validation score (lower is better) of each kind of features, where several were tried."""
    history: list[tuple[int, float, float]]
    """Step, training loss and validation score."""
    steps: int
    hours: float
    """The labelled signal that was trained on."""

    def as_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json") | {"validation": self.validation and self.validation.as_dict()}

    def explain(self) -> str:
        """What the fit chose, a sentence to a line."""
        features, settings, names = self.features, self.settings, [spec.name for spec in self.inputs]
        kept = [name for name, level in zip(names, features.levels, strict=True) if level is not None]
        scores = ", ".join(f"{kind} {score:.3g}" for kind, score in self.race.items())
        lines = [
            f"Inputs: {', '.join(names)}, at {self.rate:g} Hz.",
            f"Features: {features.kind}, in steps of {features.frame / self.rate:.3g} s."
            + (f" Validation error after a trial of each: {scores}." if scores else ""),
            f"The static level is kept in {', '.join(kept)}: drift or a new zero there can change the answer."
            if kept
            else "Drift and the static level are removed from every input.",
            f"Network: {settings.layers} x {settings.cells} BiLSTM, {settings.recipe} recipe, "
            f"{self.steps} steps on {self.hours:.3g} hours.",
        ]
        return "\n".join(lines)
