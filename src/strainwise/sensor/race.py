"""Train the methods side by side, drop the laggards, and say why the winner won."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from strainwise.sensor.dataset import Dataset
from strainwise.sensor.estimator import Estimator
from strainwise.sensor.linear import with_states
from strainwise.sensor.recipe import Recipe
from strainwise.sensor.scores import damage_ratios
from strainwise.sensor.settings import NETWORK_METHODS, Method, Settings

_HEATS = (0.05, 0.15)  # shares of the plan after which the worst network drops out
_EARNS = 0.97  # of the FRF's error, which a network must get under


@dataclass(frozen=True)
class Entry:
    """How a method stood on validation data when it left the race."""

    method: Method
    steps: int
    error: float
    damage_ratio: float
    """That of the output which is furthest from 1."""
    score: float
    """The error, plus half the amplitude error that the damage ratio implies (all of it, if too low)."""
    curve: tuple[tuple[int, float, float], ...] = ()
    """Step, training loss and validation error, on the first fold."""


@dataclass(frozen=True)
class Outcome:
    members: tuple[Estimator, ...]
    entries: tuple[Entry, ...]
    reason: str


def race(data: Dataset, frfs: tuple[Estimator, ...], settings: Settings, began: float) -> Outcome:
    baseline = _entry(data, frfs, settings.slope)
    if settings.method == "frf":
        return Outcome(frfs, (baseline,), "frf was asked for.")
    from strainwise.nn.training import repeatable

    methods, heats = (NETWORK_METHODS, _HEATS) if settings.method == "auto" else ((settings.method,), ())
    seconds = None
    if settings.minutes:
        left = max(60 * settings.minutes - (time.perf_counter() - began), 15 * settings.minutes)
        seconds = 0.97 * left / len(data.folds) / (1 + sum(heats))
    with repeatable(settings.seed):
        field = [_Runner(method, data, frfs, settings, seconds) for method in methods]
        entries = {}
        for until in (*heats, 1.0):
            stopped = not all(runner.run(until) for runner in field)
            field = [runner for runner in field if runner.entry.steps]
            field.sort(key=lambda runner: (not _earns(runner.entry, baseline), runner.entry.score))
            entries |= {runner.entry.method: runner.entry for runner in field}
            leader, field = field[0], field[:-1]
            if stopped or (heats and until == heats[-1] and leader.entry.error > baseline.error):
                break
    table, best = (baseline, *entries.values()), leader.entry
    if settings.method != "auto":
        return Outcome(leader.members(), table, f"{best.method} was asked for.")
    facts = (
        f"validation error {best.error:.3g} against the FRF's {baseline.error:.3g}, and damage ratio "
        f"{best.damage_ratio:.3g} against {baseline.damage_ratio:.3g}"
    )
    if _earns(best, baseline):
        return Outcome(leader.members(), table, f"{best.method} led the networks and beat the FRF: {facts}.")
    return Outcome(frfs, table, f"No network earned its place. The best, {best.method}, had {facts}.")


class _Runner:
    """One method, with a learner for each fold."""

    def __init__(
        self,
        method: Method,
        data: Dataset,
        frfs: Sequence[Estimator],
        settings: Settings,
        seconds: float | None,
    ) -> None:
        from strainwise.nn.training import Plan
        from strainwise.sensor.learner import Learner

        recipe = Recipe.of(settings, data)
        optimizer = "rmsprop" if recipe.windows else "soap"
        plan = Plan(recipe.steps, optimizer, recipe.learning_rate, seconds, 40, recipe.weight_decay)  # type: ignore[arg-type]
        self._data, self._slope = data, settings.slope
        self._learners = [
            Learner(_blank(method, frf, data, recipe), data, fold, recipe, plan, method)
            for frf, fold in zip(frfs, data.folds, strict=True)
        ]
        self.entry = Entry(method, 0, np.inf, np.nan, np.inf)

    def run(self, until: float) -> bool:
        """Train on, and tell whether the user let it finish."""
        for learner in self._learners:
            learner.training.run(until)
            if learner.training.interrupted:
                break
        curve = tuple((c.step, c.loss, c.score) for c in self._learners[0].training.history)
        if all(learner.training.history for learner in self._learners):
            self.entry = _entry(self._data, self.members(), self._slope, curve)
        elif learner.training.interrupted:
            raise KeyboardInterrupt  # some folds have no network yet
        return not learner.training.interrupted

    def members(self) -> tuple[Estimator, ...]:
        return tuple(learner.estimator() for learner in self._learners)


def _blank(method: Method, linear: Estimator, data: Dataset, recipe: Recipe) -> Estimator:
    frf, ahead = linear.frf, [0]
    assert frf
    if not recipe.windows:
        # Where the outputs lead the inputs, the network must look ahead as well.
        ahead += [k for k in (1, 3, 8) if k <= frf.lead]
        if method == "hybrid-input":
            frf = with_states(frf, list(data.x), recipe.states)
    return Estimator(
        method, data.outputs, None if method == "lstm" else frf, None, tuple(ahead), recipe.windows
    )


def _entry(
    data: Dataset,
    members: Sequence[Estimator],
    slope: float,
    curve: tuple[tuple[int, float, float], ...] = (),
) -> Entry:
    predicted = data.validated(members)
    error = data.error(predicted)
    logs = np.log(np.nan_to_num(damage_ratios(predicted, data.blocks(data.y), slope), nan=1).clip(1e-9))
    penalty = np.maximum(logs / 2, -logs).clip(max=slope).mean() / slope
    worst = np.exp(logs[np.abs(logs).argmax()])
    return Entry(
        members[0].method, curve[-1][0] if curve else 0, error, float(worst), error + float(penalty), curve
    )


def _earns(network: Entry, frf: Entry) -> bool:
    return network.error < _EARNS * frf.error - 1e-4 and network.score < frf.score
