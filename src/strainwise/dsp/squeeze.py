"""The FSST's inner loops, on 16 frames at a time: one in each lane of the processor's vectors.

One complex transform gives both spectra of a frame. Its real part holds the frame under the window, and its
imaginary part the frame under the window's slope. `groups[group, sample]` has 16 real parts, then 16
imaginary ones. Numba's cache does not watch `nn/simd.py`: after editing that, delete `__pycache__` here too.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from strainwise.nn.simd import LANES, View, vectorised
from strainwise.plumbing.jit import jit

Array = NDArray[np.float32]
_CACHED_SAMPLES = 1 << 14  # The frames in work at one time stay in the processor's cache.
_kernel = jit(_nrt=False)


def squeeze(samples: Array, hop: int, windows: Array, lowest: int, out: NDArray[np.complex64]) -> None:
    """Add the columns of the frames that begin at every `hop`-th sample to `out[frame, bin - lowest]`."""
    length = windows.shape[1]
    step = max(_CACHED_SAMPLES // (length * LANES), 1) * LANES
    room = np.empty(step * length * 2 + LANES, np.float32)
    room = room[-room.ctypes.data % (4 * LANES) // 4 :][: step * length * 2].reshape(-1, length, 2 * LANES)
    work = np.empty((4, (length // 2 + 1) * LANES), np.float32)
    for first in range(0, len(out), step):
        rows = out[first : first + step].view(np.float32)
        groups = room[: -(-len(rows) // LANES)]
        _frame(samples[first * hop :], hop, len(rows), windows, groups)
        _scatter(groups, _fourier(groups), lowest, rows, work)


def _fourier(groups: Array) -> NDArray[np.intp]:
    """Transform in place, and give the row of each frequency.

    SciPy takes twice as long as our butterflies, which serve only powers of two.
    """
    length = groups.shape[1]
    if length & (length - 1) == 0:
        twiddles, rows = _plan(length)
        _butterflies(groups, twiddles)
        return rows
    from scipy import fft

    spectra = np.empty((len(groups), length, LANES), np.complex64)
    spectra.real, spectra.imag = groups[..., :LANES], groups[..., LANES:]
    spectra = fft.fft(spectra, axis=1, overwrite_x=True)
    groups[..., :LANES], groups[..., LANES:] = spectra.real, spectra.imag
    return np.arange(length)


@lru_cache(maxsize=8)
def _plan(length: int) -> tuple[Array, NDArray[np.intp]]:
    turns = np.exp(-2j * np.pi * np.arange(length // 2) / length).astype(np.complex64)
    bits_reversed = np.arange(length).reshape([2] * (length.bit_length() - 1)).T.ravel()
    return turns.view(np.float32).reshape(-1, 2), bits_reversed


@_kernel
def _frame(samples: Array, hop: int, count: int, windows: Array, groups: Array) -> None:
    """Rotate each frame's centre to the front, so that phases refer to the centre."""
    length = windows.shape[1]
    for number in range(len(groups)):
        lanes = min(count - number * LANES, LANES)
        for n in range(length):
            row = groups[number, n - length // 2]
            source = samples[number * LANES * hop + n :]
            if hop > 1 or lanes < LANES:
                for lane in range(lanes):
                    row[lane] = source[np.uint64(lane * hop)]
                row[lanes:LANES] = 0
                source = row
            _weigh((row, source, windows[:, n]))


@vectorised
def _weigh(row: View, source: View, weights: View) -> None:
    samples = source[0]
    row[0], row[1] = samples * weights.broadcast(0), samples * weights.broadcast(1)


@_kernel
def _butterflies(groups: Array, twiddles: Array) -> None:
    """Radix 2, with decimation in frequency."""
    for number in range(len(groups)):
        rows, half, stride = groups[number], len(twiddles), 1
        while half:
            for base in range(0, len(rows), 2 * half):
                for j in range(half):
                    n = np.uint64(base + j)
                    _butterfly((rows[n], rows[n + np.uint64(half)], twiddles[np.uint64(j * stride)]))
            half, stride = half // 2, stride * 2


@vectorised
def _butterfly(a: View, b: View, twiddle: View) -> None:
    cos, sin = twiddle.broadcast(0), twiddle.broadcast(1)
    real, imaginary = a[0] - b[0], a[1] - b[1]
    a[0], a[1] = a[0] + b[0], a[1] + b[1]
    b[0], b[1] = real * cos - imaginary * sin, real * sin + imaginary * cos


@_kernel
def _scatter(groups: Array, places: NDArray[np.intp], lowest: int, out: Array, work: Array) -> None:
    """Add each coefficient to the bin of its instantaneous frequency. In `out` the two parts alternate."""
    length, width, flat = len(places), np.uint64(out.shape[1]), work[2]
    bins, top, half = length // 2 + 1, np.float32(length // 2), np.float32(0.5)
    reals, imaginaries = work[0], work[1]
    for number in range(len(groups)):
        for k in range(bins):
            own, twin = groups[number, places[k]], groups[number, places[-k]]
            # The lowest and the highest frequency have no negative twin.
            work[3, 0], work[3, 1] = k, half if k == 0 or 2 * k == length else 1
            _separate((work[:, k * LANES :], own, twin, work[3]))
        for i in range(len(flat)):
            place = abs(flat[i]) + half
            flat[i] = place if place < top else top
        rows = out[number * LANES : (number + 1) * LANES]
        for k in range(bins):  # Lanes innermost: neighbouring bins share a target, and would wait for it.
            for lane in range(len(rows)):
                at = np.uint64(k * LANES + lane)
                target = np.uint64(2 * (np.int64(flat[at]) - lowest))
                if target < width:
                    rows[lane, target] += reals[at]
                    rows[lane, target + np.uint64(1)] += imaginaries[at]
        for lane in range(len(rows)):
            if not np.isfinite(groups[number, 0, lane]):
                rows[lane] = np.nan


@vectorised
def _separate(work: View, own: View, twin: View, bin_and_share: View) -> None:
    """Twice the windowed spectrum, and the frequency, in bins, at which its phase turns."""
    real, imaginary = own[0] + twin[0], own[1] - twin[1]
    turn = (twin[0] - own[0]) * real - (own[1] + twin[1]) * imaginary
    work[2, 0] = bin_and_share.broadcast(0) - turn / (real * real + imaginary * imaginary)
    work[0, 0], work[1, 0] = real * bin_and_share.broadcast(1), imaginary * bin_and_share.broadcast(1)
