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
from scipy import fft, special

from strainwise.errors import StrainwiseError
from strainwise.jit import jit
from strainwise.recording import Floats

BETA = 10.0
MAX_WINDOW = 1 << 20
_CACHED_SAMPLES = 1 << 15  # The frames in work at one time stay in the processor's cache.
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
    array: ArrayLike, rate: float, window: int = 128, hop: int = 1, band: Band | None = None
) -> Spectrogram:
    """Transform a signal with a window of `window` samples, centred on every `hop`-th sample.

    `band` keeps the frequencies from its first to its second value, in Hz.
    """
    return next(fsst_blocks(array, rate, window, hop, band, block=None))


def fsst_blocks(
    array: ArrayLike,
    rate: float,
    window: int = 128,
    hop: int = 1,
    band: Band | None = None,
    block: int | None = 8192,
) -> Iterator[Spectrogram]:
    """The columns of `fsst`, `block` at a time, for signals whose whole transform would not fit in memory."""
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


def _checked_signal(array: ArrayLike) -> Floats:
    signal = np.asarray(array)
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
    return np.array(np.stack([special.i0(root), slope]) * 2 / (length * special.i0(BETA)), np.float32)


def _transform(samples: NDArray[np.float32], window: int, hop: int, lowest: int, out: Complex) -> None:
    windows = _windows(window)
    step = max(_CACHED_SAMPLES // window, 8)

    def fill(firsts: range) -> None:
        room = np.empty((min(step, len(out)), 2, window), np.float32)
        for first in firsts:
            rows = out[first : first + step]
            frames = room[: len(rows)]
            _frame(samples[first * hop :], hop, windows, frames)
            _squeeze(fft.rfft(frames).view(np.float32), window, lowest, rows.view(np.float32))

    firsts = range(0, len(out), step)
    threads = numba.config.NUMBA_NUM_THREADS if len(out) * window > _THREADED_SAMPLES else 1
    if threads == 1:
        return fill(firsts)
    share = -(-len(firsts) // threads)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(fill, (firsts[i : i + share] for i in range(0, len(firsts), share))))
    return None


@jit()
def _frame(samples: Floats, hop: int, windows: Floats, frames: Floats) -> None:
    """Window each frame and rotate its centre to the front, so that phases refer to the centre."""
    length = windows.shape[1]
    before = length // 2
    after = length - before
    for i in range(len(frames)):
        early, late = samples[i * hop : i * hop + before], samples[i * hop + before : i * hop + length]
        for which in range(2):
            front, back, falling = frames[i, which, :after], frames[i, which, after:], windows[which, before:]
            for n in range(after):
                front[n] = late[n] * falling[n]
            for n in range(before):
                back[n] = early[n] * windows[which, n]


@jit()
def _squeeze(spectra: Floats, window: int, lowest: int, out: Floats) -> None:
    """Add each coefficient to the bin of its instantaneous frequency. Real and imaginary parts alternate."""
    bins = spectra.shape[2] // 2
    top, half = np.float32(bins - 1), np.float32(0.5)
    own = np.arange(bins).astype(np.float32)
    targets = np.empty(bins, np.uint32)
    for i in range(len(spectra)):
        plain, sloped, row = spectra[i, 0], spectra[i, 1], out[i]
        if not np.isfinite(plain[0]):
            row[:] = np.nan
            continue
        for k in range(bins):
            real, imaginary = plain[2 * k], plain[2 * k + 1]
            turn = (sloped[2 * k + 1] * real - sloped[2 * k] * imaginary) / (real**2 + imaginary**2)
            place = abs(own[k] - turn) + half
            targets[k] = 2 * (np.int32(place if place < top else top) - lowest)
        # The lowest and the highest frequency have no negative twin.
        plain[0] *= half
        if window % 2 == 0:
            plain[-2] *= half
        for k in range(bins):
            target = np.uint64(targets[k])
            if target < len(row):
                row[target] += plain[2 * k]
                row[target + np.uint64(1)] += plain[2 * k + 1]
