"""Runs as the estimators see them, split into folds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from strainwise.dsp.fir import Fir
from strainwise.dsp.spans import runs
from strainwise.nn.kernel import Array
from strainwise.recording import Floats
from strainwise.sensor.stages.conditioning import Mixing, Scaling, in_band
from strainwise.sensor.stages.estimator import Estimator
from strainwise.sensor.stages.predictor import Predictor
from strainwise.sensor.training.holdout import Fold, Mask, hold_out, settled
from strainwise.sensor.training.measured import Measured

_TO_JUDGE_BY = 2000  # validation samples that a choice should rest on


@dataclass(frozen=True, eq=False)
class Dataset:
    """`x` and `y` are the measured stretches, in band and standardised as `blank` does it."""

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
        folds: list[Fold] | int,
    ) -> Dataset:
        """`measured.x` is mixed already. Given a number of `folds`, it chooses them."""
        x, y = (measured.taken([in_band(run, band) for run in side]) for side in (measured.x, measured.y))
        count = sum(run < measured.training for run, _ in measured.stretches)
        blank = Predictor(Scaling.of(x[:count]), Scaling.of(y[:count]), (), mixing, band)
        seen, targets = [*map(blank.inputs.apply, x)], [*map(blank.outputs.apply, y)]
        folds = _folds(seen, targets, count, folds) if isinstance(folds, int) else folds
        return cls(blank, seen, targets, folds, count, most_ahead - blank.band_lead)

    @property
    def inputs(self) -> int:
        return len(self.blank.inputs.mean)

    @property
    def outputs(self) -> int:
        return len(self.blank.outputs.mean)

    @property
    def folds_to_judge_by(self) -> int:
        each = sum(np.count_nonzero(mask) for mask in self.folds[0].validate)
        return min(len(self.folds), -(-_TO_JUDGE_BY // int(each)))

    @property
    def learnable(self) -> list[Mask]:
        """The samples of the training recordings that any fold learns from or is judged by."""
        both = zip(self.folds[0].train, self.folds[0].validate, strict=True)
        return [(train | validate) & (index < self.training) for index, (train, validate) in enumerate(both)]

    def first(self, folds: int) -> Dataset:
        return replace(self, folds=self.folds[:folds])

    def blocks(self, signal: Sequence[Floats]) -> list[Floats]:
        """The validation blocks of all folds, cut from a signal that has these runs."""
        return [block for fold in self.folds for block in cut(signal, fold.validate)]

    def validated(self, members: Sequence[Estimator], restoration: Fir | None = None) -> list[Floats]:
        """Like `blocks(y)`, each predicted by the members of its fold. Members take the folds in turn."""
        own = [(members[index :: len(self.folds)], fold) for index, fold in enumerate(self.folds)]
        return [y for unseen, fold in own for y in self.predicted(unseen, fold.validate, restoration)]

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
        """The validation blocks' NRMSE, as the mean over the outputs."""
        guess, truth = np.concatenate(predicted), np.concatenate(self.blocks(self.y))
        return float((np.sqrt(np.square(guess - truth).mean(0)) / truth.std(0).clip(0.1)).mean())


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


def _folds(x: Sequence[Array], y: Sequence[Array], training: int, count: int) -> list[Fold]:
    usable = [settled(*pair) for pair in zip(x, y, strict=True)]
    if training == len(x):
        return hold_out(x, usable, count)
    train = [mask & (index < training) for index, mask in enumerate(usable)]
    return [Fold(train, [mask & ~used for mask, used in zip(usable, train, strict=True)])]
