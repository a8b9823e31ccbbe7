"""Train a network for each fold, several at a time, and judge each on the blocks that it has not seen."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import partial
from itertools import takewhile

import numpy as np

from strainwise.errors import warn
from strainwise.nn.kernel import Array
from strainwise.nn.layer import Shard, cores
from strainwise.nn.training import Plan, Training, run_together
from strainwise.sensor.estimator import Estimator
from strainwise.sensor.network import Windows
from strainwise.sensor.scores import Standing, damage_ratios
from strainwise.sensor.settings import Method, SensorSettings
from strainwise.sensor.training.batches import Subsequences
from strainwise.sensor.training.dataset import Dataset
from strainwise.sensor.training.learner import Learner
from strainwise.sensor.training.linear import Linear

_TUNED = Plan(0, "soap", 0.012, checks=12, weight_decay=0.01, spikes=1.5, holding=0, patience=0.01)
_PAPER = Plan(0, "rmsprop", 0.001, checks=20)
_STRONG_DECAY = 1.5


class Variation(Enum):
    LAGGED = "the previous sample as an input"  # it shows the direction of travel, which friction follows
    MIRRORED = "mirrored data"  # see `Learner`
    RESTRAINED = "strong weight decay"  # for data that a network would otherwise learn by heart


@dataclass(frozen=True)
class Variant:
    method: Method
    variations: tuple[Variation, ...] = ()


@dataclass(frozen=True)
class Ensemble:
    members: tuple[Estimator, ...]
    standing: Standing

    @classmethod
    def judged(
        cls, data: Dataset, members: Sequence[Estimator], slope: float, training: Training | None = None
    ) -> Ensemble:
        data = data.first(len(members))
        predicted = data.validated(members)
        error = data.error(predicted)
        logs = np.log(np.nan_to_num(damage_ratios(predicted, data.blocks(data.y), slope), nan=1).clip(1e-9))
        penalty = float(np.maximum(logs / 2, -logs).clip(max=slope).mean() / slope)
        worst = float(np.exp(logs[np.abs(logs).argmax()]))
        curve = tuple((check.step, check.loss, check.score) for check in training.history) if training else ()
        steps = training.steps if training else 0
        return cls(tuple(members), Standing(members[0].method, steps, error, worst, error + penalty, curve))


class Trainer:
    """The trainings of one fit, which share its time and end together at Ctrl-C."""

    def __init__(self, linear: Linear, settings: SensorSettings, began: float) -> None:
        self._linear, self._settings, self._began = linear, settings, began
        self._rounds, self.interrupted = 0, False
        self._shard: Callable[[Array, slice, int], Shard] = Shard
        if settings.device != "cpu":
            from strainwise.nn.modules import DeviceShard, usable_device

            self._shard = partial(DeviceShard, device=usable_device(settings.device))

    def train(
        self, variants: Sequence[Variant], layers: int, cells: int, folds: int, steps: int, share: float
    ) -> dict[Variant, Ensemble]:
        """Each variant on the first `folds`. Of a time budget, all that takes this `share` of what is left.

        After Ctrl-C, only networks that have been validated are given, and nothing more is trained.
        """
        if self.interrupted:
            return {}
        seconds, minutes = None, self._settings.minutes
        if minutes:
            left = max(57 * minutes - (time.perf_counter() - self._began), 15 * minutes)
            seconds = share * left / math.ceil(len(variants) * folds / cores())
        learners = {v: [self._learner(v, fold, layers, cells) for fold in range(folds)] for v in variants}
        trainings = {
            variant: [
                Training(one, self._plan(variant, one, steps, seconds, share), variant.method) for one in own
            ]
            for variant, own in learners.items()
        }
        try:
            self.interrupted = not run_together([one for own in trainings.values() for one in own])
        except KeyboardInterrupt:
            if not self._rounds:
                raise
            self.interrupted = True
            warn("Training was interrupted. The best model so far is kept.")
        self._rounds, found = self._rounds + 1, {}
        for variant, own in trainings.items():
            # A network that was cut short would spoil the mean of those that were not.
            kept = list(takewhile(lambda one: one.done >= 1, own)) or [one for one in own[:1] if one.history]
            if kept:
                members = [
                    learner.estimator(one.best) for learner, one in zip(learners[variant], kept, strict=False)
                ]
                found[variant] = Ensemble.judged(self._linear.data, members, self._settings.slope, kept[0])
        return found

    def _learner(self, variant: Variant, number: int, layers: int, cells: int) -> Learner:
        settings, linear, fold = self._settings, self._linear, number % len(self._linear.filters)
        blank = replace(linear.members[fold], method=variant.method)
        if settings.recipe == "paper":
            hop = max(1, round(settings.length * (1 - settings.overlap)))
            blank = replace(blank, windows=Windows(settings.length, hop))
        else:
            # Where the outputs lead the inputs, the network must look ahead as well.
            ahead = tuple(k for k in (0, 1, 3, 8) if k <= blank.lead) + (-1,) * (
                Variation.LAGGED in variant.variations
            )
            ringing = variant.method == "hybrid-input" and linear.rings
            blank = replace(blank, ahead=ahead, frf=linear.with_states(fold, cells) if ringing else blank.frf)
        blank = replace(blank, frf=None) if variant.method == "lstm" else blank
        data, seed, mirrored = linear.data, (settings.seed, number), Variation.MIRRORED in variant.variations
        return Learner(blank, data, data.folds[fold], layers, cells, mirrored, seed, self._shard)

    def _plan(
        self, variant: Variant, learner: Learner, steps: int, seconds: float | None, share: float
    ) -> Plan:
        settings, plan = self._settings, _TUNED
        if isinstance(learner.batches, Subsequences):
            plan, steps = _PAPER, sys.maxsize if seconds else steps
            steps = (
                math.ceil(share * settings.epochs * learner.batches.per_epoch) if settings.epochs else steps
            )
        return replace(
            plan,
            steps=steps,
            seconds=seconds,
            learning_rate=settings.learning_rate or plan.learning_rate,
            weight_decay=_STRONG_DECAY if Variation.RESTRAINED in variant.variations else plan.weight_decay,
            checks=min(plan.checks, max(steps // 100, 4)),
        )
