"""Multi-input, multi-output FIR filters, applied chunk by chunk."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from strainwise.channel import Floats

Complexes = NDArray[np.complexfloating[Any, Any]]


@dataclass(frozen=True, eq=False)
class Fir:
    """`y[t] = offset + sum(taps[k] @ x[t + lead - k])`.

    `taps[k]` is a matrix, or a number for each channel, or one number for all channels.
    """

    taps: Floats
    lead: int = 0
    offset: Floats | float = 0.0

    def response(self, frequencies: Floats) -> Complexes:
        """The frequency response at frequencies in cycles per sample."""
        delays = np.arange(len(self.taps)) - self.lead
        return np.tensordot(np.exp(-2j * np.pi * np.outer(frequencies, delays)), self.taps, 1).astype(complex)

    def valid(self, x: Floats) -> Floats:
        """Filter `x[time, channel]` wherever all taps lie on it."""
        count, length = len(x) - len(self.taps) + 1, len(self.taps)
        if length == 1 or count <= 16:
            windows = sliding_window_view(x, length, axis=0)
            flipped = self.taps[::-1]
            if flipped.ndim == 3:
                direct = np.tensordot(windows, flipped, ([1, 2], [2, 0]))
            else:
                direct = (windows * flipped.T).sum(2)
            return np.asarray(direct + self.offset, x.dtype)
        blocks = Blocks(x, length)
        if (key := (blocks.size, x.dtype)) not in self._spectra:
            self._spectra[key] = blocks.transform(self.taps)
        y = blocks.convolve(self._spectra[key])
        y += self.offset
        return y

    @cached_property
    def _spectra(self) -> dict[object, Complexes]:
        return {}


class Delayed:
    """A filter as a stream: as many rows out as in, `lead` rows late, at rest on the first row."""

    def __init__(self, fir: Fir) -> None:
        self._fir = fir
        self._past: Floats | None = None

    def push(self, x: Floats) -> Floats:
        return self._fir.valid(self.take(x))

    def take(self, x: Floats) -> Floats:
        """Remember rows without filtering them, and give them behind their past."""
        past = np.repeat(x[:1], len(self._fir.taps) - 1, axis=0) if self._past is None else self._past
        joined = np.concatenate([past, x])
        self._past = joined[len(x) :].copy()
        return joined


class Blocks:
    """The overlap-save spectra of `x[time, channel]`, for filters of `length` taps."""

    def __init__(self, x: Floats, length: int) -> None:
        self.length, self.count, self.dtype = length, len(x) - length + 1, x.dtype
        self.size = 1 << (min(max(4 * length, 1024), len(x)) - 1).bit_length()
        self.hop = self.size - length + 1
        padded = np.zeros((x.shape[1], -(-self.count // self.hop) * self.hop + length - 1), x.dtype)
        padded[:, : len(x)] = x.T
        self.spectra = fft.rfft(sliding_window_view(padded, self.size, axis=1)[:, :: self.hop])

    def transform(self, taps: Floats) -> Complexes:
        return np.asarray(fft.rfft(np.moveaxis(taps, 0, -1).astype(self.dtype, order="C"), self.size))

    def convolve(self, response: Complexes) -> Floats:
        if response.ndim < 3:
            product = self.spectra * response[..., None, :]
        else:
            product = response[:, 0, None] * self.spectra[0]
            for channel in range(1, len(self.spectra)):
                product += response[:, channel, None] * self.spectra[channel]
        y = fft.irfft(product, self.size)[:, :, self.length - 1 :]
        return np.asarray(y.reshape(len(y), -1)[:, : self.count].T)

    def correlate(self, y: Floats) -> Floats:
        """The adjoint of `convolve`: how `y` correlates with each input at each tap's delay."""
        rows = np.zeros((y.shape[1], self.spectra.shape[1] * self.hop), self.dtype)
        rows[:, : len(y)] = y.T
        spectra = fft.rfft(rows.reshape(len(rows), -1, self.hop), self.size).conj()
        lags = fft.irfft(np.stack([(spectra * own).sum(1) for own in self.spectra], 1), self.size)
        return np.asarray(np.moveaxis(lags[:, :, self.length - 1 :: -1], -1, 0), np.float64)


def band_pass(low: float, high: float) -> Fir:
    """A zero-phase filter for the band, in cycles per sample.

    It is flat to 0.4 % from `low` to `high`, and 48 dB down below `low / 3` and above `1.25 * high`.
    """
    width = min(low * 2 / 3 or 1, high / 4 if high < 0.5 else 1)
    lead = int(np.ceil(1.8 / width))
    delays = np.arange(-lead, lead + 1)

    def low_pass(cutoff: float) -> Floats:
        taps = np.sinc(2 * min(cutoff, 0.5) * delays) * np.kaiser(len(delays), 5.4)
        return np.asarray(taps / taps.sum())  # exactly 1 at rest, so that an offset cancels exactly

    return Fir(low_pass(high + width / 2) - (low_pass(low - width / 2) if low else 0), lead)
