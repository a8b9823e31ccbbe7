"""What a user can choose about a fit."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Kind = Literal["waveform", "fsst", "both"]


class Settings(BaseModel):
    """A setting left at `None` follows from the recipe and the data."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    recipe: Literal["tuned", "paper"] = "tuned"
    features: Literal["auto"] | Kind = "auto"
    level: Literal["auto", "remove", "keep"] = "auto"
    layers: int = Field(2, ge=1, le=8)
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
            raise ValueError("the paper's recipe takes the FSST of the raw signal. Use the tuned recipe.")
        if self.minutes and (self.steps or self.effort != 1):
            raise ValueError("give either minutes, or steps and effort.")
        return self

    @property
    def paper(self) -> bool:
        return self.recipe == "paper"

    def filled(self) -> Self:
        """These settings with the recipe's own values where none was given."""
        recipe = _PAPER if self.paper else _TUNED
        return self.model_copy(update={k: v for k, v in recipe.items() if getattr(self, k) in (None, "auto")})


_TUNED = {"cells": 32, "dropout": 0.15, "learning_rate": 7e-3}
_PAPER = {
    "features": "fsst",
    "level": "keep",
    "cells": 50,
    "dropout": 0.2,
    "learning_rate": 3e-3,
    "fsst_window": 128,
    "hours": 5.0,
}
