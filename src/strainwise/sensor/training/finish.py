"""Spend the rest of the effort on the race's leader: on more steps, or on company for it."""

from dataclasses import replace

from strainwise.sensor.estimator import Estimator
from strainwise.sensor.settings import Method
from strainwise.sensor.training.linear import Linear
from strainwise.sensor.training.recipe import Recipe
from strainwise.sensor.training.runner import Runner

Members = tuple[Estimator, ...]


def finish(leader: Runner, linear: Linear, recipe: Recipe, slope: float) -> tuple[Runner, Members]:
    """The runner to judge by, and the sensor's estimators.

    Nothing can stop a network that learns from all data, so one is trained only where steps did no harm.
    """
    method = leader.entry.method
    overfits = not recipe.windows and leader.overfits()
    if overfits and linear.data.short:
        return _short_record(leader, linear, recipe, slope)
    if overfits and not leader.past_its_best():
        # It gains more from the held-out samples and from company than from more steps.
        count = max(2, 1 + recipe.companions)
        part = recipe.part((1 + recipe.companions - recipe.heats[-1]) / count)
        return leader, _copies(method, _whole(linear), count, part, slope) or leader.members
    if not (overfits or leader.run(1.0)) or not recipe.companions:
        return leader, leader.members
    if leader.past_its_best():
        part = recipe.part(min(1, 2 * leader.best_share()))
        return leader, leader.members + _copies(method, linear, recipe.companions, part, slope)
    return leader, leader.members + _copies(method, _whole(linear), recipe.companions, recipe, slope)


def _short_record(leader: Runner, linear: Linear, recipe: Recipe, slope: float) -> tuple[Runner, Members]:
    """Too many steps do harm here, and are cheap to try, so the folds choose how many."""
    method = leader.entry.method
    tried: list[tuple[Runner, Recipe]] = []
    for share in (0.1, 0.2, 0.4, 0.8):
        cautious = replace(recipe.part(share), cautious=True)
        runner = Runner(method, linear, cautious, slope)
        if not runner.run(1.0):
            return leader, leader.members
        if len(tried) > 1 and runner.entry.error > tried[-1][0].entry.error:
            break
        tried.append((runner, cautious))
    (runner, best), (_, second) = sorted(tried, key=lambda pair: pair[0].entry.error)[:2]
    # The leader's error is flattered by having picked its checkpoints on the same blocks.
    if runner.entry.error > 1.2 * leader.entry.error:
        return leader, leader.members
    # So few samples leave the choice uncertain, and networks of two lengths err less alike.
    whole = _whole(linear)
    members = _copies(method, whole, 6, best, slope)
    return runner, members + _copies(method, whole, 6, second, slope) if members else runner.members


def _whole(linear: Linear) -> Linear:
    return Linear.of(linear.data.whole(), linear.shape)


def _copies(method: Method, linear: Linear, count: int, recipe: Recipe, slope: float) -> Members:
    """New networks on the one fold. After Ctrl-C there are none: a half-trained one would spoil the mean."""
    data = replace(linear.data, folds=linear.data.folds * count)
    runner = Runner(method, Linear(data, linear.shape, linear.filters * count), recipe, slope)
    return runner.members if runner.run(1.0) else ()
