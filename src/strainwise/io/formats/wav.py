"""WAV, through SciPy. It has no names or units, and whole numbers count as fractions of full scale."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.io import wavfile

from strainwise.io.columns.group import Array, Group, sliced
from strainwise.io.formats import cut_short


def groups(path: Path) -> Iterator[list[Group]]:
    with path.open("rb") as file:
        head = file.read(28)
    size = head[20:28] if head.startswith(b"RF64") else head[4:8]
    if int.from_bytes(size, "big" if head.startswith(b"RIFX") else "little") > path.stat().st_size:
        raise cut_short(path, "its header claims more samples")
    with warnings.catch_warnings(action="ignore", category=wavfile.WavFileWarning):  # of a recorder's notes
        try:
            rate, data = wavfile.read(path, mmap=True)
        except ValueError:  # 24-bit samples cannot be mapped.
            rate, data = wavfile.read(path)
    columns = {f"channel_{i + 1}": column for i, column in enumerate(np.atleast_2d(data.T))}
    full = 1 if data.dtype.kind == "f" else 2 ** (8 * data.dtype.itemsize - 1)

    def take(name: str, rows: slice) -> Array:
        values: Array = np.array(columns[name][rows], np.result_type(data.dtype, np.float32))
        return np.asarray((values - (full if data.dtype.kind == "u" else 0)) / full)

    yield [Group(dict.fromkeys(columns), sliced(len(data), take), float(rate))]
