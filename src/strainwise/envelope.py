"""Thin a signal for plotting without losing its peaks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def peak_indices(values: NDArray[np.floating[Any]], points: int) -> NDArray[np.intp]:
    """At most `points` indices in order: the lowest and highest sample of each of `points / 2` buckets.

    A bucket that is wholly missing yields a missing sample, so that a plotted line breaks there.
    """
    if len(values) <= points:
        return np.arange(len(values))
    width = -(-len(values) // (points // 2))
    buckets = np.pad(values, (0, -len(values) % width), constant_values=np.nan).reshape(-1, width)
    missing = np.isnan(buckets)
    lowest = np.where(missing, np.inf, buckets).argmin(axis=1)
    highest = np.where(missing, -np.inf, buckets).argmax(axis=1)
    return np.unique(np.stack([lowest, highest]) + width * np.arange(len(buckets)))
