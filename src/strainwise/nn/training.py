"""The one training loop: schedule, validation, best checkpoint, progress and Ctrl-C."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from strainwise import progress
from strainwise.errors import StrainwiseError, warn
from strainwise.nn.soap import Soap, Units


@dataclass(frozen=True)
class Plan:
    """How long and how to train.

    It ends when `steps` or `seconds` run out. With SOAP the rate warms up, holds and decays, and a running
    average of the weights is what gets validated; the published recipes' optimisers hold their rate.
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


@dataclass(frozen=True)
class Check:
    """One point of the training curve: the mean loss since the last point, and the validation score."""

    step: int
    loss: float
    score: float


@contextmanager
def repeatable(seed: int) -> Iterator[None]:
    """Seed PyTorch and keep its thread pool off the kernel's cores; both are restored afterwards."""
    threads = torch.get_num_threads()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def usable_device(name: str) -> torch.device:
    try:
        return torch.ones(1, device=name).add(1).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise StrainwiseError(f"PyTorch cannot use the device {name!r} here. Use --device cpu.") from error


class Training:
    """Train `model` on the batches that `loss` draws, keeping the weights that `validate` scores lowest."""

    def __init__(
        self,
        model: nn.Module,
        loss: Callable[[], Tensor],
        validate: Callable[[], float],
        plan: Plan,
        label: str = "Training",
        units: Units | None = None,
    ) -> None:
        self.model, self.plan, self.label = model, plan, label
        self.history: list[Check] = []
        self.best_score = math.inf
        self.interrupted = False
        self.steps = 0
        self._loss, self._validate = loss, validate
        self._seconds = self._usual_norm = 0.0
        self._losses: list[float] = []
        self._parameters = list(model.parameters())
        self._weights = [p.detach() for p in self._parameters]
        self._live, self._average, self._best = self._copy(), self._copy(), self._copy()
        given = units or {}
        self._units: Units = {p: given.get(p, torch.ones(p.shape)).to(p) for p in self._parameters}
        self._update = self._optimizer()

    @property
    def done(self) -> float:
        """The share of the plan that has run."""
        return max(self.steps / self.plan.steps, self._seconds / (self.plan.seconds or math.inf))

    def run(self, until: float = 1.0) -> None:
        """Train up to that share of the plan, and leave the best weights so far in the model.

        A later call goes on where this one stopped. Ctrl-C ends the run and sets `interrupted`.
        """
        self._load(self._live)
        self.model.train()
        began = time.perf_counter() - self._seconds
        try:
            with progress.bar(self.label) as show:
                while self.done < until:
                    due = min(until, (math.floor(self.done * self.plan.checks + 1e-9) + 1) / self.plan.checks)
                    while self.done < due:
                        self._step()
                        self._seconds = time.perf_counter() - began
                        show(self.done / until, f"best {self.best_score:.4g}" if self.history else "")
                    self._check()
        except KeyboardInterrupt:
            self.interrupted = True
            if self._losses:
                self._check()
            if not self.history:
                raise
            warn("Training was interrupted. The best model so far is kept.")
        self._live = self._copy()
        self._load(self._best)
        self.model.eval()

    def _step(self) -> None:
        for parameter in self._parameters:
            parameter.grad = None
        with torch.enable_grad():
            loss = self._loss()
            loss.backward()
        gradients = [p.grad for p in self._parameters if p.grad is not None]
        torch._foreach_mul_(gradients, [unit for p, unit in self._units.items() if p.grad is not None])
        norm = float(torch.cat([gradient.reshape(-1) for gradient in gradients]).norm())
        if math.isfinite(norm):  # one overflowing batch must not wreck the weights
            usual = self._usual_norm or norm
            limit = self.plan.spikes * usual if self.plan.spikes else 1
            if norm > limit:
                torch._foreach_mul_(gradients, limit / norm)
            self._usual_norm = usual + 0.02 * (min(norm, limit) - usual)
            self._update()
        self.steps += 1
        self._losses.append(loss.item())
        span = self.plan.averaging * self.steps if self.plan.optimizer == "soap" else 0
        torch._foreach_lerp_(self._average, self._weights, 1 / (1 + span))

    def _check(self) -> None:
        live = self._copy()
        self._load(self._average)
        self.model.eval()
        with torch.no_grad():
            score = self._validate()
        if score < self.best_score:
            self.best_score, self._best = score, self._copy()
        self.history.append(Check(self.steps, sum(self._losses) / len(self._losses), score))
        self._losses = []
        self._load(live)
        self.model.train()

    def _optimizer(self) -> Callable[[], object]:
        plan = self.plan
        if plan.optimizer != "soap":
            kind = torch.optim.RMSprop if plan.optimizer == "rmsprop" else torch.optim.Adam
            return kind(self._parameters, plan.learning_rate, weight_decay=plan.weight_decay).step
        soap = Soap(self.model, plan.weight_decay, self._units)

        def update() -> None:
            warm = max(self.done / 0.02, (self.steps + 1) / 200)
            soap.step(plan.learning_rate * min(1, warm, (1 - self.done) / 0.7))

        return update

    def _copy(self) -> list[Tensor]:
        return [weight.clone() for weight in self._weights]

    def _load(self, weights: list[Tensor]) -> None:
        torch._foreach_copy_(self._weights, weights)
