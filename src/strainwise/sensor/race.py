"""Train the methods side by side, drop the laggards, and say why the winner won."""

import time
from dataclasses import dataclass, replace

import numpy as np

from strainwise.sensor.dataset import Dataset
from strainwise.sensor.estimator import Estimator
from strainwise.sensor.holdout import Fold
from strainwise.sensor.linear import Linear
from strainwise.sensor.recipe import Recipe
from strainwise.sensor.scores import damage_ratios
from strainwise.sensor.settings import NETWORK_METHODS, Method, Settings

_EARNS = 0.97  # of the FRF's error, which a network must get under
Curve = tuple[tuple[int, float, float], ...]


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
    curve: Curve = ()
    """Step, training loss and validation error, on the first fold."""


@dataclass(frozen=True)
class Outcome:
    """`judged` has an estimator for each fold, and stands in for `members` if those learnt from all data."""

    members: tuple[Estimator, ...]
    judged: tuple[Estimator, ...]
    entries: tuple[Entry, ...]
    reason: str


def race(linear: Linear, settings: Settings, began: float) -> Outcome:
    baseline = _entry(linear.data, linear.members, settings.slope)
    if settings.method == "frf":
        return Outcome(linear.members, linear.members, (baseline,), "frf was asked for.")
    from strainwise.nn.training import repeatable

    auto, seconds = settings.method == "auto", None
    if settings.minutes:
        seconds = 0.95 * max(60 * settings.minutes - (time.perf_counter() - began), 15 * settings.minutes)
    recipe = Recipe.of(settings, linear.data, linear.rings(), seconds)
    with repeatable(settings.seed):
        methods = NETWORK_METHODS if settings.method == "auto" else (settings.method,)
        runners = [_Runner(method, linear, recipe, settings.slope) for method in methods]
        leader, going = _heats(runners, recipe.heats, baseline)
        others = [runner.entry for runner in runners if runner.members and runner is not leader]
        del runners
        ensemble: tuple[Estimator, ...] = ()
        if going and not recipe.windows and leader.overfits():
            leader, cautious = _regularised(leader, linear, recipe, settings.slope)
            if cautious and (not auto or _earns(leader.entry, baseline)):
                ensemble = _ensemble(leader.entry.method, linear, cautious, settings.slope)
        elif going and (not auto or leader.entry.error < baseline.error):
            leader.run(1.0)
    best = leader.entry
    table = (baseline, *others, best)
    facts = (
        f"validation error {best.error:.3g} against the FRF's {baseline.error:.3g}, and damage ratio "
        f"{best.damage_ratio:.3g} against {baseline.damage_ratio:.3g}"
    )
    if auto and not _earns(best, baseline):
        reason = f"No network earned its place. The best, {best.method}, had {facts}."
        return Outcome(linear.members, linear.members, table, reason)
    reason = f"led the networks and beat the FRF: {facts}." if auto else "was asked for."
    if ensemble:
        reason += (
            f" It was short of data, so the sensor is the mean of {len(ensemble)} regularised networks that "
            "learnt from all of it. The validation scores are those of one that did not."
        )
    return Outcome(ensemble or leader.members, leader.members, table, f"{best.method} {reason}")


class _Runner:
    """One method, with a learner for each fold."""

    def __init__(self, method: Method, linear: Linear, recipe: Recipe, slope: float) -> None:
        from strainwise.sensor.learner import Learner

        self._data, self._slope = linear.data, slope
        self._learners = [
            Learner(_blank(method, linear, fold, recipe), linear.data, linear.data.folds[fold], recipe)
            for fold in range(len(linear.members))
        ]
        self.members: tuple[Estimator, ...] = ()
        self.entry = Entry(method, 0, np.inf, np.nan, np.inf)

    def run(self, until: float) -> bool:
        """Train on, and tell whether the user let it finish."""
        going = True
        try:
            for learner in self._learners:
                learner.training.run(until)
                if not (going := not learner.training.interrupted):
                    break
        except KeyboardInterrupt:
            going = False
        if all(learner.training.history for learner in self._learners):
            curve = tuple((c.step, c.loss, c.score) for c in self._learners[0].training.history)
            self.members = tuple(learner.estimator() for learner in self._learners)
            self.entry = _entry(self._data, self.members, self._slope, curve)
        return going

    def overfits(self) -> bool:
        """Whether what it has memorised is a large part of the error, and large in itself."""
        data = self._data
        learnt = replace(data, folds=[Fold(fold.train, fold.train) for fold in data.folds])
        known, new = learnt.error(learnt.validated(self.members)), self.entry.error
        return new > 1.3 * known and new**2 - known**2 > 0.08**2


def _heats(runners: list[_Runner], heats: tuple[float, ...], baseline: Entry) -> tuple[_Runner, bool]:
    """The leader, and whether the user let the heats finish."""
    for until in heats:
        going = all(runner.run(until) for runner in runners)
        runners = sorted(runners, key=lambda runner: (not _earns(runner.entry, baseline), runner.entry.score))
        if not runners[0].members:
            raise KeyboardInterrupt  # there is no network to keep yet
        if not going:
            break
        runners = runners[: max(1, len(runners) - 1)]
    return runners[0], going


def _regularised(
    leader: _Runner, linear: Linear, recipe: Recipe, slope: float
) -> tuple[_Runner, Recipe | None]:
    """The runner to judge an ensemble by, and the recipe of its networks if they promise to help.

    On a short record too many steps do harm, and are cheap to try, so the folds choose how many.
    """
    if not linear.data.short:
        return leader, recipe.cautious((1 - recipe.heats[-1]) / 2, short=False)
    tried: list[tuple[_Runner, Recipe]] = []
    for share in (0.1, 0.2, 0.4, 0.8):
        runner = _Runner(leader.entry.method, linear, cautious := recipe.cautious(share, short=True), slope)
        if not runner.run(1.0):
            return leader, None
        if len(tried) > 1 and runner.entry.error > tried[-1][0].entry.error:
            break
        tried.append((runner, cautious))
    best = min(tried, key=lambda pair: pair[0].entry.error)
    # The leader's error is flattered by having picked its checkpoints on the same blocks.
    return best if best[0].entry.error < 1.2 * leader.entry.error else (leader, None)


def _ensemble(method: Method, linear: Linear, recipe: Recipe, slope: float) -> tuple[Estimator, ...]:
    """A network that overfits gains more from the held-out samples and from company than from more steps."""
    count = 8 if linear.data.short else 2
    whole = Linear.of(linear.data.whole(), linear.shape)
    copies = Linear(replace(whole.data, folds=whole.data.folds * count), whole.shape, whole.filters * count)
    runner = _Runner(method, copies, recipe, slope)
    runner.run(1.0)
    return runner.members


def _blank(method: Method, linear: Linear, fold: int, recipe: Recipe) -> Estimator:
    frf = linear.with_states(fold) if method == "hybrid-input" and recipe.ringing else linear.filters[fold]
    # Where the outputs lead the inputs, the network must look ahead as well.
    ahead = tuple(k for k in (0, 1, 3, 8) if k <= (0 if recipe.windows else frf.lead))
    return Estimator(
        method, linear.data.outputs, None if method == "lstm" else frf, None, ahead, recipe.windows
    )


def _entry(data: Dataset, members: tuple[Estimator, ...], slope: float, curve: Curve = ()) -> Entry:
    predicted = data.validated(members)
    error = data.error(predicted)
    logs = np.log(np.nan_to_num(damage_ratios(predicted, data.blocks(data.y), slope), nan=1).clip(1e-9))
    penalty = float(np.maximum(logs / 2, -logs).clip(max=slope).mean() / slope)
    worst = float(np.exp(logs[np.abs(logs).argmax()]))
    return Entry(members[0].method, curve[-1][0] if curve else 0, error, worst, error + penalty, curve)


def _earns(network: Entry, frf: Entry) -> bool:
    return network.error < _EARNS * frf.error - 1e-4 and network.score < frf.score
