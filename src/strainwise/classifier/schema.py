"""The description in a classifier's file. These fields are the format: change them only with a new version.

Format 2 added the fields that have a default, and the default is what a model of format 1 means.
"""

from pydantic import BaseModel, ConfigDict

FAMILIAR_ARRAYS = {
    name: f"familiar.{name}"
    for name in (
        "means",
        "whitening",
        "usual",
        "farthest",
        "channel_weights",
        "largest",
        "faintest",
        "closest",
    )
}
"""Arrays beside the network's weights, which have PyTorch's names. Format 1 has none of them."""


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _StoredDerivation(_Record):
    formulas: list[str]
    sources: list[tuple[str, str | None]]


class _StoredInput(_Record):
    name: str
    unit: str | None
    rate: float
    derivation: _StoredDerivation | None = None


class _StoredFeatures(_Record):
    kind: str
    frame: int
    taps: int
    fsst_window: int
    bands: int
    compressed: bool
    window: int
    baseline_block: int
    levels: list[float | None]
    scales: list[float]
    orders: list[list[int]] = []
    gains: list[list[float]] = []


class _StoredDecoder(_Record):
    prices: list[float]
    slope: float
    intercept: float


class _StoredValidation(_Record):
    classes: list[str]
    confusion: list[list[int]]
    samples: list[list[int]]


class StoredClassifier(_Record):
    inputs: list[_StoredInput]
    rate: float
    classes: list[str]
    lanes: list[str] = []
    settings: dict[str, str | int | float | None]
    """The arguments of `Classifier.fit`, under their public names."""
    features: _StoredFeatures
    decoder: _StoredDecoder
    validation: _StoredValidation | None
    race: dict[str, float]
    history: list[tuple[int, float, float]]
    steps: int
    hours: float
