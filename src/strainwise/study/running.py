"""Run a plan's fits, here or on Dask. This process alone writes to the store."""

from __future__ import annotations

import inspect
import math
import signal
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, get_args

import strainwise
from strainwise import models
from strainwise.errors import StrainwiseError, nearest, needs_extra, warn
from strainwise.io import Passages, Sources, as_events, as_recordings, as_sources, match_channels
from strainwise.plumbing import progress
from strainwise.plumbing.files import PathLike
from strainwise.plumbing.parallel import Pool, pool
from strainwise.plumbing.provenance import traced
from strainwise.study.result import PlanName, Study

with needs_extra("study", "A study"):
    from optuna.trial import TrialState

    from strainwise.study import plans
    from strainwise.study.store import Store, opened
    from strainwise.study.subjects import Attempt, ClassifierSubject, SensorSubject, Subject

SEARCH_MINUTES = 10.0


@traced
def sensor_study(
    recordings: Sources,
    inputs: Sequence[str],
    outputs: Sequence[str],
    validate: Sources = (),
    *,
    store: PathLike,
    plan: PlanName = "search",
    minutes: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    rate: float | None = None,
    **settings: Any,
) -> Study:
    """Find settings for `VirtualSensor.fit`, and keep the best sensor.

    Args:
        recordings, inputs, outputs, validate, rate: As for `VirtualSensor.fit`.
        store: The folder that keeps the study, so that the same call resumes it.
        plan: "search", or "paper" for the published grid.
        minutes: The time for the whole study.
        workers, scheduler: Run on this many local Dask processes, or on the cluster at this address.
        settings: Any other keywords of `fit`. They stay fixed.

    >>> study = sensor_study("noise.rsp", ["disp_z"], ["force_z"], store="force.study", minutes=5, layers=1)
    >>> study.model.save("force.model")
    """
    if plan == "learning-curve":
        raise StrainwiseError("Learning curves are for classifiers. Choose the plan 'search' or 'paper'.")
    _check_keywords(settings, strainwise.VirtualSensor.fit)
    outputs = match_channels(outputs, recordings := as_sources(recordings))
    inputs = match_channels(inputs, recordings, without=outputs)
    training, held = (as_recordings(own, [*inputs, *outputs], rate) for own in (recordings, validate))
    published = {"recipe": "paper", "method": "lstm"} if plan == "paper" else {}
    subject = SensorSubject(training, held, inputs, published | settings, outputs)
    return _run(subject, Path(store), plan, minutes, workers, scheduler)


@traced
def classifier_study(
    recordings: Sources,
    labels: Passages,
    inputs: Sequence[str] | None = None,
    validate: Sources = (),
    *,
    store: PathLike,
    plan: PlanName = "search",
    minutes: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    rate: float | None = None,
    **settings: Any,
) -> Study:
    """Find settings for `Classifier.fit`, or draw its learning curve.

    `recordings`, `labels`, `inputs`, `validate` and `rate` are as for `Classifier.fit`, and the rest as for
    `sensor_study`.

    >>> classifier_study("train/", "labels.csv", store="curve.study", plan="learning-curve").plot()
    """
    _check_keywords(settings, strainwise.Classifier.fit)
    inputs = None if inputs is None else match_channels(inputs, recordings := as_sources(recordings))
    training, held = (as_recordings(own, inputs, rate) for own in (recordings, validate))
    published = {"recipe": "paper"} if plan == "paper" else {}
    subject = ClassifierSubject(training, held, inputs, published | settings, as_events(labels))
    return _run(subject, Path(store), plan, minutes, workers, scheduler)


def _check_keywords(settings: dict[str, Any], fit: Callable[..., object]) -> None:
    known = inspect.signature(fit).parameters
    for name in settings.keys() - known.keys():
        raise StrainwiseError(f"A fit has no setting {name!r}. {nearest(name, known)}")


def _run(
    subject: Subject,
    folder: Path,
    name: PlanName,
    minutes: float | None,
    workers: int | None,
    scheduler: str | None,
) -> Study:
    if name not in get_args(PlanName):
        raise StrainwiseError(f"There is no plan {name!r}. {nearest(name, get_args(PlanName))}")
    if minutes is not None and not 0 < minutes < math.inf:
        raise StrainwiseError(f"Give a number of minutes above 0, not {minutes}.")
    if (minutes or name == "search") and (lengths := {"steps", "epochs", "effort"} & subject.given.keys()):
        raise StrainwiseError(f"A time budget sets the length of each fit. Leave out {min(lengths)}.")
    identity = {"plan": name, "data": subject.fingerprint(), "settings": repr(sorted(subject.given.items()))}
    with opened(folder, identity, **plans.strategy(subject.given.get("seed", 0))) as store:
        plan: plans.Search | plans.Stages
        if name == "search":
            plan = plans.Search(store, subject, minutes or SEARCH_MINUTES)
        else:
            plan = (
                plans.paper(store, subject, minutes)
                if name == "paper"
                else plans.learning_curve(store, minutes)
            )
        finished = True
        try:
            with _stoppable(), pool(workers, scheduler) as where:
                _work_through(plan, subject, store, where, ranking=name == "paper")
        except _Stopped:
            if not store.fits:
                raise KeyboardInterrupt from None
            finished = False
            warn("The study was interrupted. Run it again in the same way to resume it.")
        for message in dict.fromkeys(store.best.warnings):  # The losers' weaknesses would only mislead.
            warn(message)
        model = models.load(store.model_path(store.best))
        assert isinstance(model, strainwise.VirtualSensor | strainwise.Classifier)
        return Study(name, subject.ranking[name == "paper"], store.fits, model, finished)


def _work_through(
    plan: plans.Search | plans.Stages, subject: Subject, store: Store, where: Pool, ranking: int
) -> None:
    out: dict[int, plans.Job] = {}

    def sent(job: plans.Job) -> tuple[int, dict[str, Any]]:
        out[job.trial.number] = job
        return job.trial.number, job.settings

    with progress.bar("Study") as show, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # The recordings: seconds beside a fit.
        # Results that came after a plan had run dry may have given it more to do.
        while first := next(jobs := plan.jobs(), None):
            work = map(sent, chain([first], jobs))
            for number, fitted in where.map(partial(_attempt, subject), work, ordered=False):
                job = out.pop(number)
                if isinstance(fitted, StrainwiseError):
                    if not store.fits:  # The data or the given settings are at fault.
                        raise fitted
                    job.trial.set_user_attr("refused", str(fitted))
                    store.study.tell(job.trial, state=TrialState.FAIL)
                    warn(f"Trial {number} is left out: {fitted}")
                    continue
                store.add(job.trial, job.rung, fitted, fitted.losses[ranking])
                plan.tell(job, fitted.losses[ranking])
                best = ", ".join(f"{name} {score:.4g}" for name, score in store.best.scores.items())
                show(min(plan.progress, 1), f"{len(store.fits)} fits, best {best}")


def _attempt(subject: Subject, work: tuple[int, dict[str, Any]]) -> tuple[int, Attempt | StrainwiseError]:
    return work[0], subject.attempt(work[1])


class _Stopped(BaseException):
    """Ctrl-C. A fit would catch KeyboardInterrupt, and give a half-trained model as the result."""


@contextmanager
def _stoppable() -> Iterator[None]:
    def stop(*_: object) -> None:
        raise _Stopped

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGINT, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
