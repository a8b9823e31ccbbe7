"""Runs as the estimators see them, split into folds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from strainwise.dsp.fir import Fir
from strainwise.dsp.spans import runs
from strainwise.nn.kernel import Array
from strainwise.recording import Floats
from strainwise.sensor.conditioning import Mixing, Scaling, in_band
from strainwise.sensor.estimator import Estimator
from strainwise.sensor.predictor import Predictor
from strainwise.sensor.training.holdout import Fold, Mask, hold_out, settled
from strainwise.sensor.training.measured import Measured

_SHORT = 8_000  # samples below which one fold would be too little to judge by, and too much to give up
_SHORT_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Dataset:
    """`x` and `y` are the runs in band and standardised. `blank` does that to a recording's inputs."""

    blank: Predictor
    x: list[Array]
    y: list[Array]
    folds: list[Fold]
    training: int
    """The runs after this many came as validation recordings."""
    most_ahead: int
    """The samples of later input that are left for the estimators to use."""

    @classmethod
    def of(
        cls,
        measured: Measured,
        mixing: Mixing | None,
        band: Fir | None,
        most_ahead: int,
        folds: list[Fold] | None = None,
    ) -> Dataset:
        """`measured.x` is mixed already. Without `folds`, they are chosen here."""
        x, y = ([in_band(run, band) for run in side] for side in (measured.x, measured.y))
        count = measured.training
        blank = Predictor(Scaling.of(x[:count]), Scaling.of(y[:count]), (), mixing, band)
        seen, targets = [*map(blank.inputs.apply, x)], [*map(blank.outputs.apply, y)]
        return cls(
            blank, seen, targets, folds or _folds(seen, targets, count), count, most_ahead - blank.band_lead
        )

    @property
    def inputs(self) -> int:
        return len(self.blank.inputs.mean)

    @property
    def outputs(self) -> int:
        return len(self.blank.outputs.mean)

    @property
    def short(self) -> bool:
        return sum(map(len, self.x[: self.training])) < _SHORT

    def whole(self) -> Dataset:
        """With one fold that learns from the held-out blocks too, though never from validation recordings."""
        held = [np.any(masks, axis=0) for masks in zip(*(fold.validate for fold in self.folds), strict=True)]
        train = [
            used | (mask & (index < self.training))
            for index, (used, mask) in enumerate(zip(self.folds[0].train, held, strict=True))
        ]
        return replace(self, folds=[Fold(train, held)])

    def blocks(self, signal: Sequence[Floats]) -> list[Floats]:
        """The validation blocks of all folds, cut from a signal that has these runs."""
        return [block for fold in self.folds for block in cut(signal, fold.validate)]

    def validated(self, members: Sequence[Estimator], restoration: Fir | None = None) -> list[Floats]:
        """Like `blocks(y)`, each predicted by the member that did not learn from it."""
        pairs = zip(members, self.folds, strict=True)
        return [y for member, fold in pairs for y in self.predicted([member], fold.validate, restoration)]

    def predicted(
        self, members: Sequence[Estimator], masks: Sequence[Mask], restoration: Fir | None = None
    ) -> list[Floats]:
        """Like `cut(y, masks)`, by the mean of the members."""
        same = [Scaling(np.zeros(width), np.ones(width)) for width in (self.inputs, self.outputs)]
        predict, frf = Predictor(same[0], same[1], tuple(members), restoration=restoration), members[0].frf
        memory, found = (len(frf.taps) if frf else 0) + (2048 if members[0].network else 0), []
        for x, mask in zip(self.x, masks, strict=True):
            for first, end, blocks in with_history(mask, memory + predict.delay):
                y = predict(x[first : end + predict.delay])
                found += [y[a - first : b - first] for a, b in blocks]
        return found

    def error(self, predicted: Sequence[Floats]) -> float:
        """The validation blocks' RMS error in standard deviations, as the mean over the outputs."""
        errors = np.concatenate(predicted) - np.concatenate(self.blocks(self.y))
        return float(np.sqrt(np.square(errors).mean(0)).mean())


def cut(signal: Sequence[Floats], masks: Sequence[Mask]) -> list[Floats]:
    return [run[a:b] for run, mask in zip(signal, masks, strict=True) for a, b in runs(mask)]


def with_history(mask: np.ndarray, history: int) -> list[tuple[int, int, list[tuple[int, int]]]]:
    """The spans to run through so that each block of the mask has that much history, with their blocks."""
    spans: list[tuple[int, int, list[tuple[int, int]]]] = []
    for a, b in runs(mask).tolist():
        first, _, blocks = (
            spans.pop() if spans and a - history <= spans[-1][1] else (max(0, a - history), b, [])
        )
        spans.append((first, b, [*blocks, (a, b)]))
    return spans


def _folds(x: Sequence[Array], y: Sequence[Array], training: int) -> list[Fold]:
    usable = [settled(*pair) for pair in zip(x, y, strict=True)]
    if training == len(x):
        return hold_out(x, usable, _SHORT_FOLDS if sum(map(len, x)) < _SHORT else 1)
    train = [mask & (index < training) for index, mask in enumerate(usable)]
    return [Fold(train, [mask & ~used for mask, used in zip(usable, train, strict=True)])]
