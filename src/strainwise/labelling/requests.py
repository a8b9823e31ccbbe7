"""What the page may ask of the server."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class _Span(_Strict):
    start: float
    end: float

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.end <= self.start:
            raise ValueError("a span must end after it starts")
        return self


class Row(_Span):
    label: str
    confidence: float | None = Field(None, ge=0, le=1)


class OfFile(_Strict):
    """Files go by their place in the list that the server was given, never by a path."""

    file: int = Field(ge=0)


class View(OfFile, _Span):
    pixels: int = Field(ge=10, le=4000)
    channels: list[str] = Field(max_length=64)
    spectrogram: str


class Change(OfFile):
    """One step, which swapping its two lists undoes."""

    remove: list[Row] = Field(default_factory=list)
    add: list[Row] = Field(default_factory=list)


class NewClass(OfFile):
    name: str
