"""Which fit comes next: a pruned search, the published grid, or a learning curve."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Any

import optuna
from optuna.trial import TrialState

from strainwise.study.result import Fit
from strainwise.study.store import Store
from strainwise.study.subjects import Subject

RUNGS = (1, 3, 9)
"""The lengths of a trial's fits in a search. The best third of the trials at each go on to the next."""
_LONGEST_FITS = 6  # How many of the longest fit would fill the budget.
_HALVINGS = 4
_SIZES: dict[str, Sequence[Any]] = {"layers": (1, 2, 3), "cells": (5, 10, 20, 30, 40, 50, 75, 100)}

Stage = list[dict[str, Any]]


@dataclass(frozen=True)
class Job:
    trial: optuna.Trial
    settings: dict[str, Any]
    rung: int = 0


def strategy(seed: int) -> dict[str, Any]:
    return {
        "sampler": optuna.samplers.TPESampler(seed=seed, n_startup_trials=6),
        "pruner": optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=3),
    }


class Search:
    """Successive halving over trials from Optuna's TPE sampler. The first trial has the default settings.

    A trial that goes on is fitted afresh, since a short fit's learning rate has already run down.
    """

    def __init__(self, store: Store, subject: Subject, minutes: float) -> None:
        self._store, self._study, self._space, self._minutes = store, store.study, subject.space(), minutes
        self._promoted: deque[Job] = deque()
        if "unit" not in self._study.user_attrs:  # A longer budget later adds trials of the same lengths.
            self._study.set_user_attr("unit", minutes / _LONGEST_FITS / RUNGS[-1])
        self._unit: float = self._study.user_attrs["unit"]
        if self._study.trials:
            self._study.sampler.reseed_rng()  # Or it would draw the same trials again.
        self._cut_short = deque(trial.params for trial in _abandon_running(self._study))

    @property
    def progress(self) -> float:
        return self._store.elapsed / 60 / self._minutes

    def jobs(self) -> Iterator[Job]:
        # A new trial starts only while there is time for it to climb every rung.
        while self._promoted or not self._study.trials or self._minutes_left() > self._unit * sum(RUNGS):
            yield self._promoted.popleft() if self._promoted else self._new()

    def tell(self, job: Job, loss: float) -> None:
        job.trial.report(loss, RUNGS[job.rung])
        if job.rung + 1 == len(RUNGS):
            self._study.tell(job.trial, loss)
        elif job.trial.should_prune():
            self._study.tell(job.trial, state=TrialState.PRUNED)
        else:
            longer = {**job.settings, "minutes": self._unit * RUNGS[job.rung + 1]}
            self._promoted.append(replace(job, settings=longer, rung=job.rung + 1))

    def _minutes_left(self) -> float:
        return self._minutes - self._store.elapsed / 60

    def _new(self) -> Job:
        space = self._space if self._study.trials else {}
        if self._cut_short:
            params = self._cut_short.popleft()
            self._study.enqueue_trial(params)
            space = {name: self._space[name] for name in params}
        trial = self._study.ask(space)
        return Job(trial, {**trial.params, "minutes": self._unit})


class Stages:
    """Fixed lists of fits. The second list is made from the best fit of the first."""

    def __init__(
        self, store: Store, first: Stage, second: Callable[[Fit], Stage], count: int, minutes: float | None
    ) -> None:
        self._store, self._study, self._count = store, store.study, count
        self._first, self._second = first, second
        if "budget" not in self._study.user_attrs:
            self._study.set_user_attr("budget", {"minutes": minutes / count} if minutes else {})
        _abandon_running(self._study)

    @property
    def progress(self) -> float:
        return len(self._store.fits) / self._count

    def jobs(self) -> Iterator[Job]:
        """What is left of the first list, or else of the second."""
        trials = [t for t in self._study.trials if {"fits", "refused"} & t.user_attrs.keys()]
        done = [trial.user_attrs["settings"] for trial in trials]
        left = [settings for settings in self._first if settings not in done]
        if not left:
            early = {t.number for t in trials if t.user_attrs["settings"] in self._first}
            winner = min((fit for fit in self._store.fits if fit.trial in early), key=lambda fit: fit.loss)
            left = [settings for settings in self._second(winner) if settings not in done]
        for settings in left:
            trial = self._study.ask()
            trial.set_user_attr("settings", settings)
            yield Job(trial, settings | self._study.user_attrs["budget"])

    def tell(self, job: Job, loss: float) -> None:
        self._study.tell(job.trial, loss)


def paper(store: Store, subject: Subject, minutes: float | None) -> Stages:
    """Every size of network; then, for the best size, every value of the subject's other settings."""
    sizes, others = (
        {name: (subject.given[name],) if name in subject.given else values for name, values in axes.items()}
        for axes in (_SIZES, subject.second_stage)
    )
    usual = {name: values[0] for name, values in others.items()}

    def second(winner: Fit) -> Stage:
        return [{name: winner.settings[name] for name in sizes} | other for other in _grid(others)]

    count = prod(map(len, sizes.values())) + prod(map(len, others.values())) - 1
    return Stages(store, [size | usual for size in _grid(sizes)], second, count, minutes)


def learning_curve(store: Store, minutes: float | None) -> Stages:
    """A fit on all the labelled signal; then on half of it, a quarter and so on, with the same features."""

    def second(whole: Fit) -> Stage:
        hours, features = whole.settings["hours"], whole.settings["features"]
        return [{"hours": hours / 2**k, "features": features} for k in range(1, _HALVINGS + 1)]

    return Stages(store, [{}], second, 1 + _HALVINGS, minutes)


def _grid(axes: dict[str, Sequence[Any]]) -> Stage:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _abandon_running(study: optuna.Study) -> list[optuna.trial.FrozenTrial]:
    """Close the trials that a stop or a kill cut short."""
    running = study.get_trials(states=[TrialState.RUNNING])
    for trial in running:
        study.tell(trial.number, state=TrialState.FAIL)
    return running
