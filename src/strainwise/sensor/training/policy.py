"""Which networks are trained, and for how long.

Short trials choose the method, and then say which of three variations help it. The winner is trained in
full once for each fold, and the sensor is the mean of those networks.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from threading import Event

from strainwise.nn.training import answer_interrupt
from strainwise.sensor.scores import Standing
from strainwise.sensor.settings import Method, SensorSettings
from strainwise.sensor.training.ensembles import Ensemble, Trainer, Variant, Variation
from strainwise.sensor.training.learner import PAPER_ROWS, ROWS, UNROLL
from strainwise.sensor.training.linear import Linear

_BUDGET, _BUDGET_SECONDS = 4e11, 18  # multiply-adds in the forward passes, and about that long on two cores
_TRIAL_CELLS, _TRIAL_SHARE, _TRIAL_STEPS = 16, 0.2, 2500
_EARNS = 0.97  # of the FRF's error, which a network must get under


@dataclass(frozen=True)
class Effort:
    """The size and number of the networks, and the steps of each. They follow from the data and the time."""

    layers: int
    cells: int
    networks: int
    steps: int

    @classmethod
    def of(cls, settings: SensorSettings, samples: int, inputs: int, outputs: int) -> Effort:
        paper = settings.recipe == "paper"
        layers = settings.layers or (1 if paper else 2)
        batch = PAPER_ROWS * settings.length // 3 if paper else ROWS * UNROLL
        time = 60 * settings.minutes / _BUDGET_SECONDS if settings.minutes else 1

        def weights(cells: int) -> int:
            return 4 * cells * (cells * (2 * layers - 1) + inputs)

        def affordable(cells: int) -> float:
            """Steps for all networks together. A cell's gates cost as much as 40 more weights."""
            return time * _BUDGET / (batch * (weights(cells) + 40 * cells * layers))

        # The largest network that has three measured values for each weight, and the time to converge.
        larger = [n for n in (32, 64) if samples * outputs > 3 * weights(n) and affordable(n) > 15_000]
        cells = settings.cells or (32 if paper else max([16, *larger]))
        # Beyond so many steps, a further network gains more than further steps do.
        enough = (1500 + samples / 2) * math.sqrt(min(max(time, 1), 9))
        networks = 1 if paper else 2 * min(max(int(affordable(cells) / enough / 2), 1), 3)
        steps = enough if settings.minutes else min(enough, affordable(cells) / networks)
        return cls(layers, cells, networks, settings.steps or max(100, int(steps)))


def choose(
    linear: Linear, effort: Effort, settings: SensorSettings, began: float, stop: Event
) -> tuple[Ensemble, tuple[Standing, ...], str]:
    """The sensor's estimators, the standing of each method that was tried, and the reason for the choice."""
    frf, auto = Ensemble.of(linear.data, linear.members, settings.slope), settings.method == "auto"
    if settings.method == "frf":
        return frf, (frf.standing,), "frf was asked for."
    trainer, tried = Trainer(linear, settings, began, stop), dict[Variant, Ensemble]()

    def errors(*variants: Variant) -> list[float]:
        cells, folds = (
            min(effort.cells, _TRIAL_CELLS),
            min(effort.networks, max(2, linear.data.folds_to_judge_by)),
        )
        steps = math.ceil(min(_TRIAL_SHARE * effort.steps, _TRIAL_STEPS))
        tried.update(trainer.train(variants, effort.layers, cells, folds, steps, _TRIAL_SHARE / 2))
        return [tried[variant].score if variant in tried else math.inf for variant in variants]

    methods: list[Method] = ["lstm", "hybrid-input"] if settings.method == "auto" else [settings.method]
    chosen = Variant(methods[0])
    if auto or settings.recipe == "tuned":
        plain, method = min(zip(errors(*map(Variant, methods)), methods, strict=True))
        chosen = Variant(method)
    if settings.recipe == "tuned":
        varied = zip(Variation, errors(*(Variant(method, (own,)) for own in Variation)), strict=True)
        chosen = Variant(method, tuple(variation for variation, error in varied if error < plain))
    final = trainer.train([chosen], effort.layers, effort.cells, effort.networks, effort.steps, 1)
    if stop.is_set():  # a trial may be better than a network that was cut short
        answer_interrupt(bool(tried or final))
        chosen, best = min([*tried.items(), *final.items()], key=lambda pair: pair[1].standing.error)
        frf = Ensemble.of(linear.data, linear.members[: len(best.members)], settings.slope)
    else:
        best = final[chosen]

    ours, theirs = best.standing, frf.standing
    losers = [own.standing for variant, own in tried.items() if not variant.variations]
    table = (theirs, *(loser for loser in losers if loser.method != ours.method), ours)
    facts = (
        f"validation error {ours.error:.3g} against the FRF's {theirs.error:.3g}, and damage ratio "
        f"{ours.damage_ratio:.3g} against {theirs.damage_ratio:.3g}"
    )
    if auto and ours.error > _EARNS * theirs.error - 1e-4:
        return (
            replace(frf, members=linear.members, judged=linear.members),
            table,
            f"No network earned its place. The best, {ours.method}, had {facts}.",
        )
    reason = f"{ours.method} " + (
        f"led the networks and beat the FRF: {facts}." if auto else "was asked for."
    )
    if chosen.variations:
        reason += f" It gained from {' and '.join(variation.value for variation in chosen.variations)}."
    if len(best.members) > 1:
        reason += f" The sensor is the mean of {len(best.members)} networks."
    return best, table, reason
