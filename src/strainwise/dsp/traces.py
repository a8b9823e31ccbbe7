"""Lines for a plot: any span of several channels, thinned together to the pixels without losing a peak.

Lines that are thinned separately meet different samples, and then show differences that are not in the data.
report/templates/signals.js does the same as `thinned`, for pages that have no server.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from strainwise.dsp.spans import runs
from strainwise.recording import Channel, Floats

Indices = NDArray[np.intp]
_BLOCK = 128  # samples behind each stored pair of peaks
_SNAP = 1e-3  # samples: two times that are this close are the same


class Points(NamedTuple):
    """True samples, with NaN where the line breaks. With `dots`, each needs a dot of its own to be seen."""

    times: Floats
    values: Floats
    dots: bool


def sample_times(channel: Channel, indices: Indices) -> Floats:
    """The times of some samples, without those of all."""
    firsts, times = np.array(channel.starts).T
    stretch = np.searchsorted(firsts, indices, "right") - 1
    return np.asarray(times[stretch] + (indices - firsts[stretch]) / channel.rate)


class Trace:
    """The line of a channel whose clock does not run backwards. Missing samples are gaps in it."""

    def __init__(self, channel: Channel) -> None:
        present = np.isfinite(channel.values)
        firsts = np.array([first for first, end, _ in channel.stretches() if first < end], np.intp)
        firsts = _distinct(firsts[present[firsts]], runs(present)[:, 0])
        self.rate, self._values = channel.rate, channel.values if present.all() else channel.values[present]
        # For each unbroken run: its time, its length, and its place among the samples that are present.
        self._begins = sample_times(channel, firsts)
        whole = len(self._values) == len(present)
        self._firsts = firsts if whole else np.searchsorted(np.flatnonzero(present), firsts)
        self._lengths = np.diff(self._firsts, append=len(self._values))
        self._ends = self._begins + (self._lengths - 1) / self.rate

    def __len__(self) -> int:
        return len(self._values)

    @property
    def extent(self) -> tuple[float, float]:
        """The times of the first and the last sample."""
        return (float(self._begins[0]), float(self._ends[-1])) if len(self) else (math.inf, -math.inf)

    def count(self, start: float, end: float) -> int:
        return int(np.diff(self._from(np.array([start, end])))[0])

    def sample(self, time: float) -> float | None:
        """The sample within half a step of a time."""
        (index,) = indices = self._from(np.array([time - 0.5 / self.rate]))
        found = index < len(self) and self._times(indices)[0] <= time + 0.5 / self.rate
        return float(self._values[index]) if found else None

    def whole(self, start: float, end: float) -> Points:
        """Every sample of a span, and the next on either side."""
        ends = self.around(np.array([start, end]))
        return self.points(np.arange(ends[0], ends[-1] + 1) if len(ends) else ends, 0.0)

    def landmarks(self, edges: Floats) -> Floats:
        """The times of the lowest and highest sample between each two edges, and where the line stops."""
        bounds = self._from(edges)
        if bounds[-1] - bounds[0] <= 4 * _BLOCK * len(edges):
            candidates = np.arange(bounds[0], bounds[-1])
        else:  # A block that an edge cuts may have its stored peaks on the other side, so it is taken whole.
            cut = (_distinct(bounds // _BLOCK)[:, None] * _BLOCK + np.arange(_BLOCK)).ravel()
            candidates = _distinct(self._peaks, cut)
            candidates = candidates[slice(*np.searchsorted(candidates, bounds[[0, -1]]))]
        if len(candidates) > 2 * len(edges):
            firsts = _distinct(np.searchsorted(candidates, bounds))[:-1]
            candidates = candidates[_extremes(self._values[candidates], firsts)]
        wide = self._gaps(edges[1] - edges[0])
        sides = np.concatenate([self._ends[wide], self._begins[wide + 1], self.extent])
        return np.concatenate([self._times(candidates), sides[(sides > edges[0]) & (sides < edges[-1])]])

    def around(self, times: Floats) -> Indices:
        """The sample at each time, or else the two on either side of it."""
        if not len(self):
            return np.empty(0, np.intp)
        after = self._from(times).clip(max=len(self) - 1)
        late = self._times(after) > times + _SNAP / self.rate
        return _distinct(after, (after[late] - 1).clip(0))

    def points(self, indices: Indices, pixel: float) -> Points:
        """Samples as a line that breaks at each gap of more than `pixel` seconds."""
        times, values = self._times(indices), self._values[indices].astype(np.float64, copy=False)
        breaks = _distinct(np.searchsorted(indices, self._firsts[self._gaps(pixel) + 1]))
        breaks = breaks[(breaks > 0) & (breaks < len(indices))]
        alone = (np.diff(breaks, prepend=0, append=len(indices)) == 1).any()
        middles = (times[breaks - 1] + times[breaks]) / 2
        dots = bool(alone or pixel * self.rate < 1 / 6)
        return Points(np.insert(times, breaks, middles), np.insert(values, breaks, np.nan), dots)

    @cached_property
    def _peaks(self) -> Indices:
        blocks = self._values[: len(self) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)
        within = np.sort(np.stack([blocks.argmin(axis=1), blocks.argmax(axis=1)], axis=1))
        return np.ravel(within + _BLOCK * np.arange(len(blocks))[:, None])

    def _gaps(self, seconds: float) -> Indices:
        """The runs that a longer gap follows."""
        return np.flatnonzero(self._begins[1:] - self._ends[:-1] > max(seconds, 1.5 / self.rate))

    def _times(self, indices: Indices) -> Floats:
        run = np.searchsorted(self._firsts, indices, "right") - 1
        return self._begins[run] + (indices - self._firsts[run]) / self.rate

    def _from(self, times: Floats) -> Indices:
        """The first sample at or after each time."""
        if not len(self):
            return np.zeros(len(times), np.intp)
        run = (np.searchsorted(self._begins, times, "right") - 1).clip(0)
        steps = np.ceil((times - self._begins[run]) * self.rate - _SNAP).clip(0, self._lengths[run])
        return np.asarray(self._firsts[run] + steps, np.intp)


def thinned(traces: Sequence[Trace], start: float, end: float, pixels: int) -> list[Points]:
    """Each line from `start` to `end`, at the times at which any of them has its peaks under a pixel.

    Every line adds points to all the others, so more than three share wider steps than a pixel.
    """
    edges = np.linspace(start, end, max(pixels // math.ceil(len(traces) / 3), 1) + 1)
    times = _distinct(edges[[0, -1]], *(trace.landmarks(edges) for trace in traces))
    return [trace.points(trace.around(times), edges[1] - edges[0]) for trace in traces]


def _distinct(*arrays: NDArray[Any]) -> NDArray[Any]:
    """As `np.unique` of them all. For arrays that are mostly in order, this is dozens of times as fast."""
    values = np.sort(np.concatenate(arrays), kind="stable")
    return np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]])


def _extremes(values: Floats, firsts: Indices) -> Indices:
    """Where each of the parts that begin at `firsts` has its lowest and its highest value."""
    sizes, found = np.diff(firsts, append=len(values)), []
    for pick in (np.minimum, np.maximum):
        places = np.flatnonzero(values == np.repeat(pick.reduceat(values, firsts), sizes))
        found.append(places[np.searchsorted(places, firsts)])
    return np.concatenate(found)
