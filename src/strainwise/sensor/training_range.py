"""What the training inputs were like, and where a recording's inputs go beyond that."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from strainwise.dsp.frf import power_spectra
from strainwise.fatigue.multirain import unit_directions
from strainwise.nn.kernel import Array
from strainwise.recording import Floats
from strainwise.sensor.stages.conditioning import side_by_side

CAUSES = ("amplitude", "slow", "combination", "frequency")
"""Of several causes in one span, the first of these names it."""

_MARGIN = 0.05  # of an input's span; the highest peaks of equal random records differ by about this much
_COMBINED_MARGIN = 0.15  # wider, as there are many combinations for chance to work on
_COMBINATIONS = 12  # beside the principal axes
_LOUDER = 1.5  # times the highest level that training had
_AUDIBLE = 0.1  # deviations of an input, below which something new is taken for noise
_SLOW_HORIZON = 16  # times the predictor's `slow_rows`. A change that takes longer is taken for drift
_SLOW_SHARE = 0.4  # of the range in band, above which a slow swing changes the damage


@dataclass(frozen=True, eq=False)
class Excitation:
    """The training inputs in their own units: extremes, largest change in a second, and mean spectrum.

    `spectrum[frequency, input]` goes from 0 Hz to half the rate in even steps, and averages to the variance.
    """

    lowest: Floats
    highest: Floats
    fastest: Floats
    spectrum: Floats

    @classmethod
    def of(cls, runs: Sequence[Floats], rate: float, length: int) -> Excitation:
        return cls(
            np.min([run.min(0) for run in runs], axis=0),
            np.max([run.max(0) for run in runs], axis=0),
            np.max([np.abs(np.diff(run, axis=0)).max(0) for run in runs], axis=0) * rate,
            power_spectra([run - run.mean(0) for run in runs], length),
        )

    def band(self, rate: float) -> Floats:
        """`[input, (low, high)]` in Hz, with a thousandth of the input's power below and as much above."""
        shares = self.spectrum.cumsum(0) / self.spectrum.sum(0)
        bins = np.stack([(shares < 0.001).sum(0), (shares < 0.999).sum(0)], axis=1)
        return np.asarray(bins * rate / 2 / (len(shares) - 1))


@dataclass(frozen=True, eq=False)
class TrainingRange:
    """Limits on the inputs as the estimators see them.

    `lowest` and `highest` are the extremes of each input, and then of each column of `x @ combinations`.
    `levels[input, band]` is the highest RMS in any one frame. `swing` is the largest range, within the
    horizon, of the slow part that a band takes out.
    """

    frame: int
    combinations: Floats
    lowest: Floats
    highest: Floats
    levels: Floats
    swing: Floats

    @classmethod
    def of(cls, runs: Sequence[Array], lost: Sequence[Floats], slow_rows: int) -> TrainingRange:
        """`lost` is what the band took out of each run, if there is a band."""
        frame, width = int(np.clip(2 ** (sum(map(len, runs)).bit_length() - 6), 16, 256)), runs[0].shape[1]
        variances, axes = np.linalg.eigh(sum(run.T @ run for run in runs) / sum(map(len, runs)))
        # Spread evenly once the inputs are decorrelated, so that they follow a slim cloud closely.
        spread = axes / np.sqrt(variances.clip(_AUDIBLE**2)) @ unit_directions(width, width + _COMBINATIONS).T
        combinations = (spread / np.linalg.norm(spread, axis=0))[:, : 0 if width == 1 else None]
        found = [
            _measure(np.pad(run, ((0, frame - 1), (0, 0)), "symmetric"), frame, combinations) for run in runs
        ]
        lowest, highest, levels = (np.concatenate(part) for part in zip(*found, strict=True))
        means = [_frames(run, frame).mean(2).T for run in lost if len(run) >= frame]
        swings = [_swing(own, own, _horizon(slow_rows, frame)).max(0) for own in means]
        swing = np.max([np.zeros(width), *swings], axis=0)
        return cls(frame, combinations, lowest.min(0), highest.max(0), levels.max(0), swing)


class Watch:
    """Follows runs chunk by chunk, and collects `spans` outside the range: first row, end row and cause."""

    def __init__(self, limits: TrainingRange, slow_rows: int, unsettled: int = 0) -> None:
        """In a run's first `unsettled` rows, a load and a resting level cannot yet be told apart."""
        self.spans: list[tuple[int, int, str]] = []
        self.decided = 0
        """Rows before this one will not be flagged later. Rows count on from one run to the next."""
        self._limits, self._width = limits, len(limits.levels)
        self._horizon = _horizon(slow_rows, limits.frame)
        self._held = np.empty((0, self._width * (2 if slow_rows else 1)), np.float32)
        self._history = np.empty((3, 0, self._width), np.float32)  # slow part and extremes of earlier frames
        self._run_began, self._unsettled = 0, unsettled

    def push(self, seen: Array, lost: Array) -> None:
        frame, hop = self._limits.frame, self._limits.frame // 2
        x = np.concatenate([self._held, side_by_side([seen, lost])])
        whole = max(0, len(x) // hop - 1)
        if whole:
            self._note(x[: whole * hop + hop], frame)
        self._held, self.decided = x[whole * hop :], self.decided + whole * hop

    def end_run(self) -> None:
        if rows := len(self._held):
            self._note(np.pad(self._held, ((0, self._limits.frame - rows), (0, 0)), "edge"), rows)
        self._held, self._history, self.decided = self._held[:0], self._history[:, :0], self.decided + rows
        self._run_began = self.decided

    def _note(self, x: Array, length: int) -> None:
        limits, width = self._limits, self._width
        lowest, highest, levels = _measure(x[:, :width], limits.frame, limits.combinations)
        span = limits.highest - limits.lowest
        margin = np.append(_MARGIN * span[:width], _COMBINED_MARGIN * span[width:] + _AUDIBLE)
        beyond = (lowest < limits.lowest - margin) | (highest > limits.highest + margin)
        flags = np.stack(
            [
                beyond[:, :width].any(1),
                self._slow(x[:, width:], lowest[:, :width], highest[:, :width], margin[:width]),
                beyond[:, width:].any(1),
                # The spectrum of a frame that was padded means nothing.
                (levels > _LOUDER * limits.levels + _AUDIBLE).any((1, 2)) & (length == limits.frame),
            ]
        )
        flagged = np.flatnonzero(flags.any(0))
        for index, rank in zip(flagged.tolist(), flags.argmax(0)[flagged].tolist(), strict=True):
            first = self.decided + index * limits.frame // 2
            end, cause = first + length, CAUSES[rank]
            if self.spans and self._run_began < first <= self.spans[-1][1]:
                first, _, before = self.spans.pop()
                cause = min(cause, before, key=CAUSES.index)
            self.spans.append((first, end, cause))

    def _slow(self, lost: Array, lowest: Floats, highest: Floats, margin: Floats) -> np.ndarray:
        """The frames in which the unseen slow part swings further than in training, and enough to matter."""
        frame, flags = self._limits.frame, np.zeros(len(lowest), bool)
        early = max(0, (self._run_began + self._unsettled - self.decided) // (frame // 2))
        if not lost.size or early >= len(flags):
            return flags
        new = np.stack([_frames(lost, frame).mean(2).T, lowest, highest])[:, early:]
        slow, low, high = joined = np.concatenate([self._history, new], axis=1)
        self._history = joined[:, -self._horizon :]
        usual = _LOUDER * self._limits.swing + margin
        limit = np.maximum(usual, _SLOW_SHARE * _swing(low, high, self._horizon))
        flags[early:] = (_swing(slow, slow, self._horizon) > limit).any(1)[early - len(flags) :]
        return flags


def _frames(x: Floats, frame: int) -> Floats:
    """`[input, frame, sample]`, overlapping by half."""
    return sliding_window_view(np.ascontiguousarray(x.T), frame, axis=1)[:, :: frame // 2]


def _measure(x: Array, frame: int, combinations: Floats) -> tuple[Floats, Floats, Floats]:
    """By frame: the extremes of the inputs and their combinations, and RMS in half-octave bands."""
    frames, hop = _frames(x, frame), frame // 2
    halves = np.vstack([np.eye(x.shape[1]), combinations.T], dtype=np.float32) @ x[: len(x) // hop * hop].T
    starts = np.arange(0, halves.shape[1], hop)
    low, high = np.minimum.reduceat(halves, starts, axis=1).T, np.maximum.reduceat(halves, starts, axis=1).T
    window = np.hanning(frame + 1)[:-1].astype(np.float32)
    spectra = fft.rfft((frames - frames.mean(2, keepdims=True)) * window)
    edges = np.unique(np.round(2 ** np.arange(1, np.log2(frame / 2), 0.5)).astype(int))
    power = np.add.reduceat(np.square(np.abs(spectra)), [0, *edges], axis=2) * (2 / frame / (window @ window))
    return np.minimum(low[:-1], low[1:]), np.maximum(high[:-1], high[1:]), np.sqrt(power).transpose(1, 0, 2)


def _horizon(slow_rows: int, frame: int) -> int:
    return 1 + _SLOW_HORIZON * slow_rows // (frame // 2)


def _swing(lowest: Floats, highest: Floats, horizon: int) -> Floats:
    """For each frame, the range within it and the `horizon - 1` frames before it."""
    from scipy.ndimage import maximum_filter1d  # slow to import, and seldom needed

    top, bottom = (
        maximum_filter1d(own, horizon, axis=0, mode="nearest", origin=(horizon - 1) // 2)
        for own in (highest, -lowest)
    )
    return np.asarray(top + bottom)
