"""When not to trust a prediction: the training range, and the scatter of damage on validation data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, special

from strainwise.fatigue import pseudo_damage, rainflow
from strainwise.nn.kernel import Array
from strainwise.recording import Floats

CONFIDENCE = 0.9
_MARGIN = 0.05  # of an input's span; the highest peaks of equal random records differ by about this much
_LOUDER = 1.5  # times the highest level that training had in a band
_AUDIBLE = 0.1  # deviations of an input, below which a new band is taken for noise


@dataclass(frozen=True, eq=False)
class TrainingRange:
    """Each standardised input's extremes, and its highest RMS `levels[input, band]` in any one frame."""

    frame: int
    lowest: Floats
    highest: Floats
    levels: Floats

    @classmethod
    def of(cls, runs: Sequence[Array]) -> TrainingRange:
        frame = int(np.clip(2 ** (sum(map(len, runs)).bit_length() - 6), 16, 256))
        found = [_measure(np.pad(run, ((0, frame - 1), (0, 0)), "symmetric"), frame) for run in runs]
        lowest, highest, levels = (np.concatenate(part) for part in zip(*found, strict=True))
        return cls(frame, lowest.min(0), highest.max(0), levels.max(0))

    def exceeded(self, x: Array, whole: bool) -> tuple[np.ndarray, np.ndarray]:
        """For each half-overlapping frame of `x`, whether its amplitude or its spectrum is new.

        Frames that were padded are not `whole`, and their spectrum means nothing.
        """
        lowest, highest, levels = _measure(x, self.frame)
        margin = _MARGIN * (self.highest - self.lowest)
        amplitude = ((lowest < self.lowest - margin) | (highest > self.highest + margin)).any(1)
        spectrum = (levels > _LOUDER * self.levels + _AUDIBLE).any((1, 2)) & whole
        return np.asarray(amplitude), np.asarray(spectrum)


def _measure(x: Array, frame: int) -> tuple[Floats, Floats, Floats]:
    """Extremes, and RMS in half-octave bands, by frame and input."""
    frames = sliding_window_view(np.ascontiguousarray(x.T), frame, axis=1)[:, :: frame // 2]
    window = np.hanning(frame + 1)[:-1].astype(np.float32)
    spectra = fft.rfft((frames - frames.mean(2, keepdims=True)) * window)
    edges = np.unique(np.round(2 ** np.arange(1, np.log2(frame / 2), 0.5)).astype(int))
    power = np.add.reduceat(np.square(np.abs(spectra)), [0, *edges], axis=2) * (2 / frame / (window @ window))
    return frames.min(2).T, frames.max(2).T, np.sqrt(power).transpose(1, 0, 2)


class Watch:
    """Follows runs chunk by chunk, and collects `spans` outside the range: first row, end row and cause."""

    def __init__(self, limits: TrainingRange) -> None:
        self.spans: list[tuple[int, int, str]] = []
        self.decided = 0
        """Rows before this one will not be flagged later. Rows count on from one run to the next."""
        self._limits = limits
        self._held = np.empty((0, len(limits.lowest)), np.float32)
        self._run_began = 0

    def push(self, x: Array) -> None:
        frame, hop = self._limits.frame, self._limits.frame // 2
        x = np.concatenate([self._held, x])
        whole = max(0, len(x) // hop - 1)
        if whole:
            self._note(x[: whole * hop + hop], frame, whole=True)
        self._held, self.decided = x[whole * hop :], self.decided + whole * hop

    def end_run(self) -> None:
        if rows := len(self._held):
            self._note(
                np.pad(self._held, ((0, self._limits.frame - rows), (0, 0)), "edge"), rows, whole=False
            )
        self._held, self.decided = self._held[:0], self.decided + rows
        self._run_began = self.decided

    def _note(self, x: Array, length: int, whole: bool) -> None:
        amplitude, spectrum = self._limits.exceeded(x, whole)
        for index in np.flatnonzero(amplitude | spectrum).tolist():
            first = self.decided + index * self._limits.frame // 2
            end, cause = first + length, "amplitude" if amplitude[index] else "frequency"
            if self.spans and self._run_began < first <= self.spans[-1][1]:
                first, _, before = self.spans.pop()
                cause = min(cause, before)  # amplitude says more than frequency
            self.spans.append((first, end, cause))


class Tally:
    """A predicted channel's pseudo-damage, and the part from cycles that turn outside the training range."""

    def __init__(self, slope: float, watch: Watch) -> None:
        self._slope, self._watch, self._rows = slope, watch, 0
        self._open, self._open_at = np.empty(0), np.empty(0, np.int64)
        self._sums = np.zeros(2)
        # Start, end and damage of the open half cycles, and of whole ones in rows not yet decided.
        self._halves = self._waiting = np.empty((3, 0))

    def push(self, y: Floats) -> None:
        at = np.concatenate([self._open_at, self._rows + np.arange(len(y))])
        cycles = rainflow(np.concatenate([self._open, y]))
        self._open, self._open_at, self._rows = cycles.residue, at[cycles.residue_at], self._rows + len(y)
        new = np.stack([at[cycles.start], at[cycles.end], cycles.count * cycles.range**self._slope])
        whole = np.hstack([self._waiting, new[:, cycles.count == 1]])
        ready = whole[1] < self._watch.decided
        self._sums += self._added(whole[:, ready])
        self._halves, self._waiting = new[:, cycles.count != 1], whole[:, ~ready]

    def totals(self) -> tuple[float, float]:
        """All damage so far, and the flagged part."""
        damage, flagged = self._sums + self._added(np.hstack([self._waiting, self._halves]))
        return float(damage), float(flagged)

    def _added(self, cycles: Floats) -> Floats:
        edges = [edge for span in self._watch.spans for edge in span[:2]]
        flagged = (np.searchsorted(edges, cycles[:2], "right") % 2).any(0)
        return np.array([cycles[2].sum(), cycles[2, flagged].sum()])


def damage_interval(predicted: Sequence[Floats], measured: Sequence[Floats], slope: float) -> Floats:
    """Factors `[output, (low, high)]` on predicted damage, between which the measured one should lie.

    A Student's t prediction interval for the logarithm of the ratio in a new block. Blocks count by the
    amplitude of their load, so that quiet ones, whose ratio is mostly noise, do not widen it.
    """
    pairs = [
        pair
        for guess, truth in zip(predicted, measured, strict=True)
        for parts in [max(-(-8 // len(measured)), len(truth) // 2048)]
        for pair in zip(np.array_split(guess, parts), np.array_split(truth, parts), strict=True)
    ]
    damage = np.array([[[pseudo_damage(column, slope) for column in y.T] for y in pair] for pair in pairs])
    guess, truth = np.maximum(damage, 1e-30 * damage.max() + 1e-300).transpose(1, 0, 2)
    weight = np.maximum(guess, truth) ** (2 / slope)
    weight /= weight.sum(0)
    errors, count = np.log(truth / guess), np.maximum(1 / np.square(weight).sum(0), 3)
    centre = (weight * errors).sum(0)
    spread = np.sqrt((weight * np.square(errors - centre)).sum(0) * (count + 1) / (count - 1))
    reach = special.stdtrit(count - 1, (1 + CONFIDENCE) / 2) * spread
    return np.asarray(
        np.exp(np.stack([np.minimum(centre - reach, 0), np.maximum(centre + reach, 0)], axis=1))
    )
