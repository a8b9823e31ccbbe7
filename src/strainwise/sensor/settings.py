"""What a user can choose about a fit."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from strainwise.errors import option

Method = Literal["frf", "lstm", "hybrid-residual", "hybrid-input"]
NETWORK_METHODS: tuple[Method, ...] = ("lstm", "hybrid-residual", "hybrid-input")


class SensorSettings(BaseModel):
    """The keywords of `VirtualSensor.fit`, which explains them. A model file stores them by these names."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    method: Literal["auto"] | Method = "auto"
    recipe: Literal["tuned", "paper"] = "tuned"
    band: tuple[float, float] | None = None
    keep_flat: tuple[str, ...] = ()
    max_latency: float | None = Field(None, ge=0)
    slope: float = Field(5.0, gt=0, le=30)
    seed: int = Field(0, ge=0, lt=2**32)
    minutes: float | None = Field(None, gt=0)
    steps: int | None = Field(None, ge=1)
    device: str = "cpu"
    layers: int | None = Field(None, ge=1, le=8)
    cells: int | None = Field(None, ge=1, le=1024)
    learning_rate: float | None = Field(None, gt=0, le=1)
    length: int = Field(256, ge=4, le=65536)
    overlap: float = Field(0.5, ge=0, le=0.95)
    epochs: int | None = Field(None, ge=1)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.band and not 0 <= self.band[0] < self.band[1]:
            raise ValueError("give the band as LOW HIGH in Hz, with 0 <= LOW < HIGH")
        if sum(budget is not None for budget in (self.minutes, self.steps, self.epochs)) > 1:
            raise ValueError("give only one of minutes, steps and epochs")
        if self.recipe != "paper" and (self.length, self.overlap, self.epochs) != (256, 0.5, None):
            paper = option("recipe", "paper")
            raise ValueError(f"length, overlap and epochs belong to the paper's recipe: add {paper}")
        if self.recipe == "paper" and self.max_latency is not None:
            raise ValueError(f"the paper's recipe always looks ahead: leave out {option('max_latency')}")
        return self
