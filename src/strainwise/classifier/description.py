"""What a user can choose about a fit, and all that a fitted classifier knows beside its weights."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from strainwise.classifier.decoding import Decoder
from strainwise.classifier.evaluation import PassageScores
from strainwise.classifier.features import Features, Kind
from strainwise.errors import option
from strainwise.recording import ChannelSpec

_LEAST_F1 = 0.5


class ClassifierSettings(BaseModel):
    """A setting left at `None` follows from the recipe and the data."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    recipe: Literal["tuned", "paper"] = "tuned"
    features: Literal["auto"] | Kind = "auto"
    level: Literal["auto", "remove", "keep"] = "auto"
    layers: int | None = Field(None, ge=1, le=8)
    cells: int | None = Field(None, ge=1, le=1024)
    dropout: float | None = Field(None, ge=0, lt=1)
    learning_rate: float | None = Field(None, gt=0, le=1)
    fsst_window: int | None = Field(None, ge=4, le=4096)
    hours: float | None = Field(None, gt=0)
    """Train on at most this much randomly chosen signal."""
    steps: int | None = Field(None, ge=1)
    effort: float = Field(1.0, gt=0, le=1000)
    """A factor on the number of steps."""
    minutes: float | None = Field(None, gt=0)
    seed: int = Field(0, ge=0, lt=2**63)
    device: str = "cpu"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.paper and (self.features not in ("auto", "fsst") or self.level == "remove"):
            raise ValueError(
                f"the paper's recipe takes the FSST of the raw signal. Use {option('recipe', 'tuned')}."
            )
        if self.minutes and (self.steps or self.effort != 1):
            raise ValueError(f"give either {option('minutes')} or {option('steps')}, not both.")
        return self

    @property
    def paper(self) -> bool:
        return self.recipe == "paper"

    def filled(self) -> Self:
        """These settings with the recipe's own values where none was given."""
        recipe = _PAPER if self.paper else _TUNED
        return self.model_copy(update={k: v for k, v in recipe.items() if getattr(self, k) in (None, "auto")})


_TUNED = {"layers": 2, "cells": 32, "dropout": 0.15, "learning_rate": 7e-3}
_PAPER = {
    "features": "fsst",
    "level": "keep",
    "layers": 2,
    "cells": 50,
    "dropout": 0.2,
    "learning_rate": 3e-3,
    "fsst_window": 128,
    "hours": 5.0,
}


class ClassifierDescription(BaseModel):
    model_config = ConfigDict(frozen=True)

    inputs: tuple[ChannelSpec, ...]
    rate: float
    classes: tuple[str, ...]
    lanes: tuple[str, ...]
    settings: ClassifierSettings
    features: Features
    decoder: Decoder
    validation: PassageScores | None
    race: dict[str, float] = {}
    """Format 1 only: the validation error of each kind of features that was tried."""
    history: list[tuple[int, float, float]]
    """Step, training loss and validation score."""
    steps: int
    hours: float
    """The labelled signal that was trained on."""

    @property
    def fault(self) -> str | None:
        """Why the model must not be used, if its validation says so."""
        if not (self.validation and self.validation.macro_f1 < _LEAST_F1):
            return None
        return (
            f"This classifier is not fit for use: its macro F1 on validation data is "
            f"{self.validation.macro_f1:.2f}. Check that every passage is labelled and that the inputs "
            f"respond to the traffic. Then label more, merge classes that look alike, or train longer."
        )

    def as_dict(self) -> dict[str, Any]:
        validation = self.validation and self.validation.as_dict()
        more = {"inputs": [spec.as_dict() for spec in self.inputs], "validation": validation}
        return self.model_dump(mode="json") | more | {"fit_for_use": not self.fault}

    def explain(self) -> str:
        """What the fit chose, a sentence to a line."""
        features, settings, names = self.features, self.settings, [spec.name for spec in self.inputs]
        kept = [name for name, level in zip(names, features.levels, strict=True) if level is not None]
        lines = [
            f"Inputs: {', '.join(names)}, at {self.rate:g} Hz."
            + (f" Lanes: {', '.join(self.lanes)}." if self.lanes else ""),
            f"Features: {features.kind}, in steps of {features.frame / self.rate:.3g} s.",
            f"The static level is kept in {', '.join(kept)}: drift or a new zero there can change the answer."
            if kept
            else "Drift and the static level are removed from every input.",
            f"Network: {settings.layers} x {settings.cells} BiLSTM, {settings.recipe} recipe, "
            f"{self.steps} steps on {self.hours:.3g} hours.",
        ]
        return "\n".join(lines)
