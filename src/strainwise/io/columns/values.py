"""From a reader's numbers to a channel's values, in which whatever stands for no value is NaN."""

import numpy as np

from strainwise.channel import Floats
from strainwise.errors import warn
from strainwise.io.columns.group import CATMAN_NO_VALUE, Array


class Cleaner:
    """Takes the pieces of one file. catman's marker outlives its header when a file changes its format."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._marked: set[str] = set()

    def __call__(self, channel: str, values: Array) -> Floats:
        """Single precision stays as it is. An infinite value is a missing one."""
        if values.dtype not in (np.float32, np.float64):
            values = values.astype(np.float32 if values.dtype.str[1:] in ("f2", "f4") else np.float64)
        missing, marks = np.isinf(values), values == CATMAN_NO_VALUE
        if marks.any() and (channel in self._marked or self._far_from(values[~marks], channel)):
            missing |= marks
        return np.where(missing, np.nan, values) if missing.any() else values

    def _far_from(self, others: Floats, channel: str) -> bool:
        """A load that switches between one level and -1000000, or comes near it, is a load."""
        others = others[np.isfinite(others)]
        if not len(others) or others.min() == others.max() or np.abs(others).max() > 1e5:
            return False
        self._marked.add(channel)
        warn(f"{self._file}: -1000000 in {channel!r} is catman's mark for no value, and is left out.")
        return True
