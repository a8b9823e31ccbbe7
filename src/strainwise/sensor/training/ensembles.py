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
from threading import Event

import numpy as np

from strainwise.nn.kernel import Array
from strainwise.nn.layer import Shard, cores
from strainwise.nn.training import Plan, Training, run_together
from strainwise.sensor.scores import Standing, damage_ratios
from strainwise.sensor.settings import Method, SensorSettings
from strainwise.sensor.stages.estimator import Estimator
from strainwise.sensor.stages.network import Windows
from strainwise.sensor.training.batches import Subsequences
from strainwise.sensor.training.dataset import Dataset
from strainwise.sensor.training.learner import Learner
from strainwise.sensor.training.linear import Linear

_TUNED = Plan(0, "soap", 0.012, checks=12, weight_decay=0.01, spikes=1.5, holding=0, patience=0.002)
_PAPER = Plan(0, "rmsprop", 0.001, checks=20)
_STRONG_DECAY = 1.5
_FULL_RATE_STEPS = 20_000  # A longer training at the full learning rate ends worse than a short one.
_JUDGED_AT = 2 / 3  # of a full training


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
    """`judged` are the `members` as they were before they saw their validation blocks."""

    members: tuple[Estimator, ...]
    judged: tuple[Estimator, ...]
    standing: Standing
    score: float
    """The networks' mean `Learner.score`."""

    @classmethod
    def of(
        cls, data: Dataset, members: Sequence[Estimator], slope: float, networks: Sequence[_Network] = ()
    ) -> Ensemble:
        data = data.first(len(members))
        predicted = data.validated(members)
        error = data.error(predicted)
        logs = np.log(np.nan_to_num(damage_ratios(predicted, data.blocks(data.y), slope), nan=1).clip(1e-9))
        penalty = float(np.maximum(logs / 2, -logs).clip(max=slope).mean() / slope)
        worst = float(np.exp(logs[np.abs(logs).argmax()]))
        steps, curve = (networks[0].training.steps, networks[0].curve) if networks else (0, ())
        standing = Standing(members[0].method, steps, error, worst, error + penalty, curve)
        score = sum(network.training.best_score for network in networks) / max(len(networks), 1)
        return cls(
            tuple(network.best for network in networks) or tuple(members), tuple(members), standing, score
        )


@dataclass
class _Network:
    learner: Learner
    training: Training
    judged: Estimator | None = None
    checks: int | None = None  # until it was judged

    @property
    def best(self) -> Estimator:
        return self.learner.estimator(self.training.best)

    @property
    def curve(self) -> tuple[tuple[int, float, float], ...]:
        checks = zip(self.training.history, self.learner.errors[: self.checks], strict=False)
        return tuple((check.step, check.loss, error) for check, error in checks)

    def open_validation(self, data: Dataset) -> None:
        """A network that still improves need not be stopped, and gains more from the held-out blocks."""
        history, plan = self.training.history, self.training.plan
        if history and history[-1].score <= (1 + plan.patience) * self.training.best_score:
            self.judged, self.checks = self.best, len(history)
            self.learner.learn_also(data.learnable)


class Trainer:
    """The trainings of one fit, which share its time and end together when `stop` is set."""

    def __init__(self, linear: Linear, settings: SensorSettings, began: float, stop: Event) -> None:
        self._linear, self._settings, self._began, self._stop = linear, settings, began, stop
        self._shard: Callable[[Array, slice, int], Shard] = Shard
        if settings.device != "cpu":
            from strainwise.nn.modules import DeviceShard, usable_device

            self._shard = partial(DeviceShard, device=usable_device(settings.device))

    def train(
        self, variants: Sequence[Variant], layers: int, cells: int, folds: int, steps: int, share: float
    ) -> dict[Variant, Ensemble]:
        """Each variant on the first `folds`. Of a time budget, all that takes this `share` of what is left.

        A full training, whose `share` is 1, may open its validation blocks for its last third.
        After Ctrl-C, only networks that have been validated are given, and nothing more is trained.
        """
        if self._stop.is_set():
            return {}
        seconds, settings, data = None, self._settings, self._linear.data
        if minutes := settings.minutes:
            left = max(57 * minutes - (time.perf_counter() - self._began), 15 * minutes)
            seconds = share * left / math.ceil(len(variants) * folds / cores())
        networks = {
            variant: [
                _Network(one, Training(one, self._plan(variant, one, steps, seconds, share), variant.method))
                for one in (self._learner(variant, fold, layers, cells) for fold in range(folds))
            ]
            for variant in variants
        }
        everyone = [network for own in networks.values() for network in own]
        if share == 1 and settings.recipe == "tuned" and data.training == len(data.x):
            self._run(everyone, _JUDGED_AT)
            for network in everyone:
                network.open_validation(data)
        self._run(everyone, 1)
        found = {}
        for variant, own in networks.items():
            # A network that was cut short would spoil the mean of those that were not.
            kept = list(takewhile(lambda network: network.training.done >= _JUDGED_AT, own))
            if kept := kept or [network for network in own[:1] if network.training.history]:
                found[variant] = Ensemble.of(data, [n.judged or n.best for n in kept], settings.slope, kept)
        return found

    def _run(self, networks: Sequence[_Network], until: float) -> None:
        run_together([network.training for network in networks], until, self._stop)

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
        settings = self._settings
        plan = replace(_TUNED, learning_rate=_TUNED.learning_rate * min(1, _FULL_RATE_STEPS / steps) ** 0.5)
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
