"""Runs of samples, as rows of a first index and the index past the end."""

import numpy as np
from numpy.typing import NDArray

from strainwise.channel import Floats

Spans = NDArray[np.intp]


def runs(mask: NDArray[np.bool_]) -> Spans:
    """The runs of true values."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def plateaus(values: Floats) -> Spans:
    """The runs of two or more equal values."""
    spans = runs(values[1:] == values[:-1])
    spans[:, 1] += 1
    return spans


def lengths(spans: Spans) -> NDArray[np.intp]:
    return spans[:, 1] - spans[:, 0]
