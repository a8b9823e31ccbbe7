"""The one training loop: schedule, validation, best checkpoint, progress and Ctrl-C. It needs no PyTorch."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from strainwise.errors import warn
from strainwise.nn.kernel import Array
from strainwise.nn.layer import share
from strainwise.nn.optimisers import Adam, Matrices, Soap
from strainwise.plumbing import progress
from strainwise.plumbing.jit import jit
from strainwise.plumbing.stopping import stoppable


@dataclass(frozen=True)
class Plan:
    """How long and how to train.

    It ends when `steps` or `seconds` run out. With SOAP the rate warms up, holds and decays, gradients are
    clipped, and a running average of the weights is what gets validated. The published recipes' optimisers do
    none of that.
    """

    steps: int
    optimizer: Literal["soap", "rmsprop", "adam"] = "soap"
    learning_rate: float = 3e-3
    seconds: float | None = None
    checks: int = 30
    weight_decay: float = 0.0
    averaging: float = 0.02
    """The share of the steps so far that the running average spans."""
    spikes: float | None = None
    """Gradients are cut to this multiple of their recent norm. Without it, they are cut to a norm of 1."""
    holding: float = 0.3
    """The share of the steps before the rate begins to decay."""
    patience: float = 0.0
    """Later weights are kept even if they score this share worse than the best, which may have been luck."""


@dataclass(frozen=True)
class Check:
    """One point of the training curve: the mean loss since the last point, and the validation score."""

    step: int
    loss: float
    score: float


class Trainee(Protocol):
    """A network with its data."""

    weights: Matrices
    units: Array
    """The natural size of each weight. Gradients are measured, and steps are taken, in these units."""
    decaying: Array
    """1 for each weight that weight decay acts on, and 0 for the others."""

    def learn(self, gradient: Matrices) -> float:
        """Draw a batch, fill in the gradient of its loss at `weights`, and give the loss."""

    def score(self, weights: Matrices) -> float:
        """How these weights do on validation data. Lower is better."""


class Training:
    """Trains a network, and keeps in `best` the weights that scored lowest."""

    def __init__(self, trainee: Trainee, plan: Plan, label: str = "Training") -> None:
        self.plan, self.label, self._trainee = plan, label, trainee
        self.history: list[Check] = []
        self.best, self.best_score = trainee.weights.copy(), math.inf
        self.interrupted = False
        self.steps = 0
        self._seconds = self._usual_norm = 0.0
        self._losses: list[float] = []
        self._average, self._gradient = trainee.weights.copy(), Matrices(trainee.weights.shapes)
        self._optimizer = (
            Soap(trainee.weights, trainee.units, plan.weight_decay * trainee.decaying)
            if plan.optimizer == "soap"
            else Adam(trainee.weights, momentum=plan.optimizer == "adam")
        )

    @property
    def done(self) -> float:
        """The share of the plan that has run."""
        return max(self.steps / self.plan.steps, self._seconds / (self.plan.seconds or math.inf))

    def run(self, until: float = 1.0) -> None:
        """Train up to that share of the plan. A later call goes on where this one stopped."""
        with stoppable() as stop:
            run_together([self], until, stop)
        if stop.is_set():
            self.interrupted = True
            answer_interrupt(bool(self.history))

    def _advance(self, until: float, going: Callable[[], bool]) -> None:
        began = time.perf_counter() - self._seconds
        while self.done < until and going():
            due = min(until, (math.floor(self.done * self.plan.checks + 1e-9) + 1) / self.plan.checks)
            while self.done < due and going():
                self._step()
                self._seconds = time.perf_counter() - began
            if self._losses:
                self._check()

    def _step(self) -> None:
        plan, gradient, tuned = self.plan, self._gradient.flat, self.plan.optimizer == "soap"
        loss = self._trainee.learn(self._gradient)
        limit = (
            math.inf if not tuned else plan.spikes * (self._usual_norm or math.inf) if plan.spikes else 1.0
        )
        norm = _clip(gradient, self._trainee.units, limit)
        if math.isfinite(norm):  # one overflowing batch must not wreck the weights
            self._usual_norm += (0.02 if self._usual_norm else 1) * (min(norm, limit) - self._usual_norm)
            warm = max(self.done / 0.02, (self.steps + 1) / 200)
            self._optimizer.step(
                gradient,
                plan.learning_rate * (min(1, warm, (1 - self.done) / (1 - plan.holding)) if tuned else 1),
            )
        self.steps += 1
        self._losses.append(loss)
        _blend(self._average.flat, self._trainee.weights.flat, 1 / (1 + tuned * plan.averaging * self.steps))

    def _check(self) -> None:
        score = self._trainee.score(self._average)
        if score < self.best_score * (1 + self.plan.patience):
            self.best_score, self.best = min(score, self.best_score), self._average.copy()
        self.history.append(Check(self.steps, sum(self._losses) / len(self._losses), score))
        self._losses = []


def run_together(trainings: Sequence[Training], until: float, stop: threading.Event) -> None:
    """Train a network on each core, up to that share of their plans or until `stop` is set."""
    caller, shown = threading.current_thread(), time.perf_counter()

    def going() -> bool:
        nonlocal shown
        if threading.current_thread() is caller and time.perf_counter() > shown + 0.1:
            best, shown = min(own.best_score for own in trainings), time.perf_counter()
            done = sum(own.done for own in trainings) / len(trainings) / until
            show(done, f"best {best:.4g}" if best < math.inf else "")
        return not stop.is_set()

    with progress.bar(", ".join(dict.fromkeys(own.label for own in trainings))) as show:
        share(lambda training: training._advance(until, going), trainings, stop=stop)


def answer_interrupt(has_model: bool) -> None:
    if not has_model:
        raise KeyboardInterrupt
    warn("Training was interrupted. The best model so far is kept.")


# These two are too short to be worth handing the interpreter lock to another thread.
@jit(nogil=False, fastmath={"reassoc", "contract"})
def _clip(gradient: Array, units: Array, limit: float) -> float:
    """Put the gradient in the weights' units, cut it to the `limit`, and give its norm before that."""
    total = np.float32(0)
    for k in range(len(gradient)):
        gradient[k] *= units[k]
        total += gradient[k] * gradient[k]
    norm = math.sqrt(total)
    for k in range(len(gradient) if norm > limit else 0):
        gradient[k] *= limit / norm
    return norm


@jit(nogil=False)
def _blend(average: Array, weights: Array, share: float) -> None:
    for k in range(len(average)):
        average[k] += np.float32(share) * (weights[k] - average[k])
