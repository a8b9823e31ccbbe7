"""Train the methods side by side, drop the laggards, and say why the winner won."""

import math
import time
from dataclasses import dataclass

from strainwise.sensor.estimator import Estimator
from strainwise.sensor.scores import Standing
from strainwise.sensor.settings import NETWORK_METHODS, SensorSettings
from strainwise.sensor.training.finish import finish
from strainwise.sensor.training.linear import Linear
from strainwise.sensor.training.recipe import Recipe
from strainwise.sensor.training.runner import Runner, standing

_EARNS = 0.97  # of the FRF's error, which a network must get under


@dataclass(frozen=True)
class Outcome:
    """`judged` has an estimator for each fold, and stands in for `members` if those learnt from all data."""

    members: tuple[Estimator, ...]
    judged: tuple[Estimator, ...]
    entries: tuple[Standing, ...]
    reason: str


def race(linear: Linear, settings: SensorSettings, began: float) -> Outcome:
    baseline = standing(linear.data, linear.members, settings.slope)
    if settings.method == "frf":
        return Outcome(linear.members, linear.members, (baseline,), "frf was asked for.")
    from strainwise.nn.training import repeatable

    auto, seconds = settings.method == "auto", None
    if settings.minutes:
        seconds = 0.95 * max(60 * settings.minutes - (time.perf_counter() - began), 15 * settings.minutes)
    recipe = Recipe.of(settings, linear.data, linear.rings(), seconds)
    with repeatable(settings.seed):
        methods = NETWORK_METHODS if settings.method == "auto" else (settings.method,)
        runners = [Runner(method, linear, recipe, settings.slope) for method in methods]
        leader, going = _heats(runners, recipe.heats, baseline)
        others = [runner.entry for runner in runners if runner.members and runner is not leader]
        del runners
        members = leader.members
        if going and (not auto or leader.entry.error < baseline.error):
            leader, members = finish(leader, linear, recipe, settings.slope)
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
    if members != leader.members:
        reason += f" The sensor is the mean of {len(members)} networks, and has the validation scores of one."
    return Outcome(members, leader.members, table, f"{best.method} {reason}")


def _heats(runners: list[Runner], heats: tuple[float, ...], baseline: Standing) -> tuple[Runner, bool]:
    """The leader, and whether the user let the heats finish.

    The plain LSTM starts slowly, having no FRF, and often ends best, having none of its noise. So the first
    heat is between the hybrids unless it is far behind, and the second credits its pace more than theirs.
    """
    for until in heats:
        before = {runner: runner.entry.error for runner in runners}
        going = all(runner.run(until) for runner in runners)

        def rank(runner: Runner, before: dict[Runner, float] = before) -> tuple[bool, float]:
            pace = runner.entry.error / before[runner] if before[runner] < math.inf else 1
            credit = min(pace, 1) ** (1 if runner.entry.method == "lstm" else 0.5)
            return not _earns(runner.entry, baseline), runner.entry.score * credit

        runners = sorted(runners, key=rank)
        if not runners[0].members:
            raise KeyboardInterrupt  # there is no network to keep yet
        if not going:
            break
        if len(runners) == 3:
            last = runners[2].entry
            del runners[1 if last.method == "lstm" and last.error < 3 * runners[0].entry.error else 2]
    return runners[0], going


def _earns(network: Standing, frf: Standing) -> bool:
    return network.error < _EARNS * frf.error - 1e-4 and network.score < frf.score
