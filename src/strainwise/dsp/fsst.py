"""The Fourier-based synchrosqueezing transform (FSST; Oberlin, Meignen and Perrier 2014).

Each coefficient of a short-time Fourier transform moves to the frequency at which its phase really turns,
which sharpens ridges. The window is Kaiser's with beta 10, and the ends of the signal are mirrored.
"""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from strainwise.channel import Channel
from strainwise.dsp.squeeze import squeeze
from strainwise.errors import StrainwiseError
from strainwise.recording import Floats

BETA = 10.0
MAX_WINDOW = 1 << 16
_THREADED_SAMPLES = 1 << 21  # Below this, starting threads costs more than it saves.

Band = tuple[float, float]
Complex = NDArray[np.complex64]


class Spectrogram(NamedTuple):
    """`values[i, j]` lies at `frequencies[i]` in Hz and `times[j]` in seconds from the first sample.

    The magnitude of a tone's ridge is its amplitude, and the real parts of a column sum to the sample.
    A column whose window holds a missing value is NaN.
    """

    values: Complex
    frequencies: NDArray[np.float64]
    times: NDArray[np.float64]


def fsst(
    array: ArrayLike | Channel, rate: float, window: int = 128, hop: int = 1, band: Band | None = None
) -> Spectrogram:
    """Transform a signal with a window of `window` samples, centred on every `hop`-th sample.

    `array` holds the samples, `rate` a second. `band` keeps the frequencies between its two values, in Hz.

    Example:
        values, frequencies, times = sw.fsst(recording["girder"], recording.rate, band=(0, 20))
    """
    return next(fsst_blocks(array, rate, window, hop, band, block=None))


def fsst_blocks(
    array: ArrayLike | Channel,
    rate: float,
    window: int = 128,
    hop: int = 1,
    band: Band | None = None,
    block: int | None = 8192,
) -> Iterator[Spectrogram]:
    """The columns of `fsst`, `block` at a time, for signals whose whole transform would not fit in memory.

    Example:
        peak = max(abs(part.values).max() for part in fsst_blocks(signal, rate=200))
    """
    signal = _checked_signal(array)
    _check_count("window", window, 4, MAX_WINDOW)
    _check_count("hop", hop, 1, math.inf)
    columns = -(-len(signal) // hop)
    block = columns if block is None else block
    _check_count("block", block, 1, math.inf)
    frequencies, lowest = _frequencies(rate, window, band)
    for first in range(0, columns, block):
        centres = np.arange(first, min(first + block, columns)) * hop
        values = np.zeros((len(centres), len(frequencies)), np.complex64)
        _transform(_mirrored(signal, centres[0], centres[-1], window), window, hop, lowest, values)
        yield Spectrogram(values.T, frequencies, centres / rate)


def _checked_signal(array: ArrayLike | Channel) -> Floats:
    signal = np.asarray(array.values if isinstance(array, Channel) else array)
    if signal.ndim != 1 or not signal.size or signal.dtype.kind not in "fiub":
        raise StrainwiseError(
            f"The FSST needs one column of real numbers, not {signal.dtype} values of shape {signal.shape}."
        )
    return signal


def _check_count(name: str, value: int, least: int, most: float) -> None:
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        limits = f"at least {least}" if math.isinf(most) else f"from {least} to {most}"
        raise StrainwiseError(f"The FSST's {name} must be a whole number, {limits}, not {value!r}.")


def _frequencies(rate: float, window: int, band: Band | None) -> tuple[NDArray[np.float64], int]:
    """The frequencies within the band, and the number of the lowest one's bin."""
    if not (math.isfinite(rate) and rate > 0):
        raise StrainwiseError(f"The rate must be above 0 Hz, not {rate}.")
    every = np.arange(window // 2 + 1) * rate / window
    low, high = (0, rate) if band is None else band
    kept = np.flatnonzero((every >= low) & (every <= high))
    if not len(kept):
        raise StrainwiseError(
            f"No frequency lies in the band from {low:g} to {high:g} Hz: they run from 0 to {every[-1]:g} Hz "
            f"in steps of {every[1]:g}. Widen the band or lengthen the window."
        )
    return every[kept], int(kept[0])


def _mirrored(signal: Floats, first: int, last: int, window: int) -> NDArray[np.float32]:
    """The samples under the windows centred on `first` to `last`."""
    low, high = first - window // 2, last + (window + 1) // 2
    if low >= 0 and high <= len(signal):
        return signal[low:high].astype(np.float32)
    begin, end = max(first - window, 0), min(last + window, len(signal))
    padded = np.pad(signal[begin:end].astype(np.float32), window, mode="reflect")
    return padded[low - begin + window : high - begin + window]


@lru_cache(maxsize=8)
def _windows(length: int) -> NDArray[np.float32]:
    """The window and its slope, scaled so that the ratio of their transforms counts in bins."""
    place = (np.arange(length) - length // 2) / (length / 2)
    root = BETA * np.sqrt(np.maximum(1 - place**2, 1e-24))
    slope = -special.i1(root) * BETA**2 * place / root / np.pi
    return np.array(np.stack([special.i0(root), slope]) / (length * special.i0(BETA)), np.float32)


def _transform(samples: NDArray[np.float32], window: int, hop: int, lowest: int, out: Complex) -> None:
    threads = numba.config.NUMBA_NUM_THREADS if len(out) * window > _THREADED_SAMPLES else 1
    share = -(-len(out) // threads)

    def fill(first: int) -> None:
        squeeze(samples[first * hop :], hop, _windows(window), lowest, out[first : first + share])

    if threads == 1:
        fill(0)
    else:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(fill, range(0, len(out), share)))
