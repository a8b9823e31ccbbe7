"""The description in a classifier's file. These fields are the format: change them only with a new version.

Format 2 added the fields that have a default, and the default is what a model of format 1 means. The
network's weights lie among the file's arrays under PyTorch's names, and the other arrays are numbered.
"""

from strainwise.modelfile import Schema, StoredArray


class _StoredDerivation(Schema):
    formulas: list[str]
    sources: list[tuple[str, str | None]]


class _StoredInput(Schema):
    name: str
    unit: str | None
    rate: float
    derivation: _StoredDerivation | None = None


class _StoredFeatures(Schema):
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
    orders: tuple[list[int], ...] = ()
    gains: tuple[list[float], ...] = ()


class _StoredDecoder(Schema):
    prices: list[float]
    slope: float
    intercept: float


class _StoredValidation(Schema):
    classes: list[str]
    confusion: list[list[int]]
    samples: list[list[int]]


class _StoredFamiliar(Schema):
    means: StoredArray
    whitening: StoredArray
    usual: StoredArray
    farthest: StoredArray
    channel_weights: StoredArray
    largest: StoredArray
    faintest: StoredArray
    closest: StoredArray


class StoredClassifier(Schema):
    inputs: list[_StoredInput]
    rate: float
    classes: list[str]
    lanes: tuple[str, ...] = ()
    settings: dict[str, str | int | float | None]
    """The arguments of `Classifier.fit`, under their public names."""
    features: _StoredFeatures
    decoder: _StoredDecoder
    validation: _StoredValidation | None
    race: dict[str, float]
    history: list[tuple[int, float, float]]
    steps: int
    hours: float
    familiar: _StoredFamiliar | None = None
