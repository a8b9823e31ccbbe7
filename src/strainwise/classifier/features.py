"""What the network sees: for each step, a frame of the waveform, a column of its FSST, or both."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from strainwise.classifier import baseline
from strainwise.dsp.fsst import fsst_blocks
from strainwise.plumbing.jit import jit
from strainwise.recording import Floats

Kind = Literal["waveform", "fsst", "both"]
_CACHED = 1 << 15  # FSST values in work at one time


@dataclass(frozen=True)
class Features:
    """The definition of the features. All lengths are in samples, but `window` is in steps."""

    kind: Kind
    frame: int
    taps: int
    fsst_window: int
    bands: int
    compressed: bool
    window: int
    baseline_block: int
    levels: Sequence[float | None]
    """The constant that is taken off each channel, or `None` where its running baseline is."""
    scales: Sequence[float]
    orders: Sequence[Sequence[int]] = ()
    """With several lanes, each lane's order of the channels, in which the lanes look most alike."""
    gains: Sequence[Sequence[float]] = ()
    """Factors on the channels in that order."""

    @property
    def per_channel(self) -> int:
        return self._waveform_width + (self.bands if self.kind != "waveform" else 0)

    @property
    def width(self) -> int:
        return self.per_channel * len(self.scales) + len(self.orders)

    @property
    def additive(self) -> bool:
        """Whether all channels are rises from a baseline, so that loads add up and size means weight."""
        return all(level is None for level in self.levels)

    @property
    def reach(self) -> int:
        """Samples on either side of a frame that its features depend on."""
        median = self.baseline_block * (baseline.BLOCKS + 2) if None in self.levels else 0
        return median + (self.fsst_window // 2 + self.frame if self.kind != "waveform" else 0)

    @property
    def _waveform_width(self) -> int:
        return 0 if self.kind == "fsst" else self.taps + (self.frame > self.taps)

    def levelled(self, signal: Floats, origin: int = 0) -> Floats:
        """`signal[channel, sample]`, from sample `origin` on, less its level or baseline, over its scale."""
        result = np.empty(signal.shape, np.float32)
        for row, values, level, scale in zip(result, signal, self.levels, self.scales, strict=True):
            np.divide(
                baseline.removed(values, level, self.baseline_block, scale, origin),
                scale,
                row,
                casting="same_kind",
            )
        return result

    def in_lane(self, levelled: Floats, lane: int) -> Floats:
        """The signal as the network sees it when it looks for that lane's vehicles."""
        if not self.orders:
            return levelled
        return levelled[list(self.orders[lane])] * np.array(self.gains[lane], np.float32)[:, None]

    def steps(self, samples: int) -> int:
        """The last sample of a run fills its last frame."""
        return -(-samples // self.frame)

    def frames(self, levelled: Floats, steps: int, first: int = 0, pace: float = 1.0) -> Floats:
        """`[step, channel, value]` from sample `first` on. A `pace` above 1 plays the signal faster."""
        frames = np.empty((steps, len(levelled), self.per_channel), np.float32)
        if self.kind != "fsst":
            for channel, values in enumerate(levelled):
                _waveform(values, first, pace, self.frame, self.taps, frames[:, channel])
        if self.kind != "waveform":
            frames[:, :, -self.bands :] = self._spectra(levelled, steps, first, pace)
        return frames

    def finished(self, frames: Floats, lane: ArrayLike = 0) -> Floats:
        """The network's input: the last two axes of `frames` joined, and a 1 among 0s for the lane."""
        values = (_arcsinh(frames) if self.compressed else frames).reshape(*frames.shape[:-2], -1)
        if not (lanes := len(self.orders)):
            return values
        marks = np.eye(lanes, dtype=np.float32)[np.asarray(lane)]
        return np.concatenate([values, np.broadcast_to(marks, (*values.shape[:-1], lanes))], axis=-1)

    def _spectra(self, levelled: Floats, steps: int, first: int, pace: float) -> Floats:
        """The channels go end to end through one transform, with margins that keep them apart.

        Pace repeats or skips columns and leaves the frequencies alone, as a vehicle's speed does.
        """
        margin = -(-self.fsst_window // 2 // self.frame)
        wanted = margin + ((np.arange(steps) + 0.5) * pace).astype(int)
        columns = wanted[-1] + 1 + margin
        begin = first + self.frame // 2 - margin * self.frame
        inside = levelled[:, min(max(begin, 0), levelled.shape[1] - 1) : begin + columns * self.frame]
        joined = np.empty((len(levelled), columns * self.frame), np.float32)
        low, high = max(-begin, 0), max(-begin, 0) + inside.shape[1]
        joined[:, :low], joined[:, low:high], joined[:, high:] = inside[:, :1], inside, inside[:, -1:]
        bins, pooled = (
            self.fsst_window // 2 + 1,
            np.zeros((joined.size // self.frame, self.bands), np.float32),
        )
        # Bands are single bins at first, and widen towards the top.
        firsts = (
            np.arange(self.bands) + (bins - self.bands) * (np.arange(self.bands) / self.bands) ** 3
        ).astype(int)
        bands, block = np.searchsorted(firsts, np.arange(bins), "right") - 1, max(_CACHED // bins, 16)
        for number, part in enumerate(
            fsst_blocks(joined.ravel(), 1.0, self.fsst_window, self.frame, block=block)
        ):
            _add_magnitudes(part.values.T.view(np.float32).ravel(), bands, pooled[number * block :])
        return pooled.reshape(len(levelled), columns, -1)[:, wanted].transpose(1, 0, 2)


def _arcsinh(x: Floats) -> Floats:
    """NumPy's own is five times slower on a processor without AVX-512."""
    size = np.minimum(np.abs(x), 1e18)  # so that its square is finite
    size += np.sqrt(np.square(size) + 1)
    return np.copysign(np.log(size, out=size), x, out=size)


@jit(fastmath=True)
def _add_magnitudes(parts: Floats, bands: NDArray[np.int64], out: Floats) -> None:
    """`parts` has the real and the imaginary part of each bin of each column."""
    sizes = np.empty(len(parts) // 2, np.float32)
    for i in range(len(sizes)):
        sizes[i] = np.sqrt(parts[2 * i] ** 2 + parts[2 * i + 1] ** 2)
    columns = sizes.reshape(-1, len(bands))
    for k, band in enumerate(bands):
        for column in range(len(columns)):
            out[column, band] += columns[column, k]


@jit(fastmath=True)
def _waveform(values: Floats, first: int, pace: float, frame: int, taps: int, out: Floats) -> None:
    """The mean of each tap's samples and, if a tap has several, their RMS about those means."""
    last, size = len(values) - 1, frame // taps
    for step in range(len(out)):
        scatter = 0.0
        for tap in range(taps):
            total = squares = 0.0
            for sample in range(step * frame + tap * size, step * frame + (tap + 1) * size):
                if pace == 1:
                    value = float(values[np.uint64(min(first + sample, last))])
                else:
                    place = first + sample * pace
                    below = min(int(place), last)
                    value = values[below] + (place - int(place)) * (
                        values[min(below + 1, last)] - values[below]
                    )
                total += value
                squares += value * value
            out[step, tap] = total / size
            scatter += squares - total * total / size
        if size > 1:
            out[step, taps] = np.sqrt(max(scatter, 0.0) / frame)
