"""A channel's FSST for any span, as an image with a column for each pixel."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from strainwise.dsp.fsst import fsst_blocks
from strainwise.recording import Channel, Floats

Shades = NDArray[np.uint8]
_ROWS = 128  # About as many as the image is pixels high.


@dataclass(frozen=True)
class _Strip:
    times: Floats
    shades: Shades


class FsstImage:
    """A channel's FSST magnitude in shades of 0 to 255, on one logarithmic scale for the whole file."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._window = int(np.clip(2 ** round(np.log2(channel.rate / 2)), 32, 512))
        self._merged = max(1, self._window // 2 // _ROWS)  # Frequency bins in one row.
        self._hop = self._window // 4
        finite = channel.values[np.isfinite(channel.values)]
        self._level = float(np.median(finite[:: len(finite) // 10_000 + 1])) if len(finite) else 0.0
        # From about the noise in one bin, to the tallest peak.
        self._top = float(np.abs(finite - self._level).max(initial=0)) or 1.0
        noise = np.median(np.abs(np.diff(finite[:100_000]))) if len(finite) > 1 else 0.0
        self._floor = float(np.clip(noise / np.sqrt(self._window), self._top * 1e-4, self._top / 30))
        self._whole = self._columns(-np.inf, np.inf, self._hop)

    @property
    def band(self) -> tuple[float, float]:
        """The lower edge of the image's first row and the upper edge of its last, in Hz."""
        step = self._channel.rate / self._window
        return -step / 2, step * (self._merged * self._whole.shades.shape[1] - 0.5)

    def image(self, start: float, end: float, pixels: int) -> Shades:
        """A column for each pixel, with the strongest value under it. Gaps are 0."""
        rate = self._channel.rate
        hop = min(max(int((end - start) * rate / pixels), 1), self._hop)
        columns = self._whole if hop == self._hop else self._columns(start, end, hop)
        edges = np.linspace(start, end, pixels + 1)
        reach = hop / rate / 2 * 1.001
        firsts = np.searchsorted(columns.times, edges[:-1] - reach)
        ends = np.searchsorted(columns.times, edges[1:] + reach)
        image = np.zeros((pixels, columns.shades.shape[1]), np.uint8)
        for pixel in np.flatnonzero(ends > firsts):
            image[pixel] = columns.shades[firsts[pixel] : ends[pixel]].max(axis=0)
        return np.ascontiguousarray(image.T)

    def _columns(self, start: float, end: float, hop: int) -> _Strip:
        rate, rows = self._channel.rate, np.arange(0, self._window // 2 + 1, self._merged)
        times, shades = [np.empty(0)], [np.empty((0, len(rows)), np.uint8)]
        for first, past, time in self._channel.stretches():
            low = int(np.clip((start - time) * rate - self._window, 0, past - first))
            high = int(np.clip((end - time) * rate + self._window, 0, past - first))
            if high - low < 2:
                continue
            signal = self._channel.values[first + low : first + high] - self._level
            for block in fsst_blocks(signal, rate, self._window, hop):
                size = np.maximum.reduceat(np.abs(block.values.T), rows, axis=1)
                shade = np.log(np.fmax(size / self._floor, 1)) * (255 / np.log(self._top / self._floor))
                shades.append(np.minimum(shade, 255).astype(np.uint8))
                times.append(time + low / rate + block.times)
        return _Strip(np.concatenate(times), np.concatenate(shades))
