"""Training with PyTorch: a module in the training loop, and a layer on another device."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
import torch
from torch import Tensor, nn

from strainwise.errors import StrainwiseError, option
from strainwise.nn.kernel import Array
from strainwise.nn.layer import Shard, Weights
from strainwise.nn.optimisers import Matrices
from strainwise.nn.training import Plan, Training

_precision = threading.RLock()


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


@contextmanager
def full_precision() -> Iterator[None]:
    """Keep cuDNN's LSTM from TF32, whose three digits are fewer than a good sensor has."""
    with _precision:  # The setting is the whole process's, so threads take turns.
        before, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
        try:
            yield
        finally:
            torch.backends.cudnn.allow_tf32 = before


def usable_device(name: str) -> torch.device:
    try:
        return torch.ones(1, device=name).add(1).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise StrainwiseError(
            f"PyTorch cannot use the device {name!r} here. Use {option('device', 'cpu')}."
        ) from error


class DeviceShard(Shard):
    """A whole layer on PyTorch's own LSTM, for a GPU. Signals and weights are copied there at each step."""

    def __init__(self, matrix: Array, rows: slice, steps: int, device: torch.device) -> None:
        self._weights, self._device = Weights.of(matrix), device
        self._lstm = nn.LSTM(*(part.shape[1] for part in (self._weights.input, self._weights.hidden))).to(
            device
        )
        input, hidden, bias, unused = self._lstm.all_weights[0]
        self._parameters = [hidden, input, bias]
        nn.init.zeros_(unused)

    def forward(self, x: Array, y: Array, h: Array, c: Array) -> None:
        for parameter, part in zip(self._parameters, self._weights, strict=True):
            _as_matrix(parameter.detach()).copy_(torch.from_numpy(part))
        self._x = self._moved(x).requires_grad_()
        with torch.enable_grad(), full_precision():
            self._y, state = self._lstm(self._x, (self._moved(h[None]), self._moved(c[None])))
        y[:, :, 0], h[:], c[:] = (own.numpy(force=True) for own in (self._y, *state))

    def backward(self, dy: Array, dx: Array, d_matrix: Array, dh: Array, dc: Array) -> None:
        """No gradient passes through the state here, as none does between a sensor's batches."""
        with full_precision():
            found, *parts = torch.autograd.grad(
                self._y, [self._x, *self._parameters], self._moved(dy[:, :, 0])
            )
        dx += found.numpy(force=True)[:, :, : dx.shape[2]]
        d_matrix[:] = torch.cat([_as_matrix(part) for part in parts], 1).numpy(force=True)

    def _moved(self, array: Array) -> Tensor:
        return torch.tensor(array, device=self._device)


class ModuleTraining(Training):
    """Train `model` on the batches that `loss` draws. Each run leaves its best weights in it."""

    def __init__(
        self,
        model: nn.Module,
        loss: Callable[[], Tensor],
        validate: Callable[[], float],
        plan: Plan,
        label: str = "Training",
    ) -> None:
        self.model, self._module = model, _Module(model, loss, validate)
        super().__init__(self._module, plan, label)

    def run(self, until: float = 1.0) -> None:
        on_cpu = all(parameter.is_cpu for parameter in self.model.parameters())
        with nullcontext() if on_cpu else full_precision():
            super().run(until)
        self._module.load(self.best, training=False)


class _Module:
    """A `Trainee` whose matrices each hold the parameters of one layer side by side."""

    def __init__(self, model: nn.Module, loss: Callable[[], Tensor], validate: Callable[[], float]) -> None:
        self._model, self._loss, self._validate, self._groups = model, loss, validate, _groups(model)
        joined = [torch.cat([_as_matrix(p.detach().cpu()) for p in group], 1) for group in self._groups]
        flat = torch.cat([matrix.reshape(-1) for matrix in joined]).numpy()
        self.weights, self.units = Matrices([(len(m), m.shape[1]) for m in joined], flat), np.ones_like(flat)
        self.decaying = self.units

    def learn(self, gradient: Matrices) -> float:
        self.load(self.weights, training=True)
        self._model.zero_grad()
        with torch.enable_grad():
            loss = self._loss()
            loss.backward()
        for parameter, part in self._parts(gradient):
            part.zero_() if parameter.grad is None else part.copy_(_as_matrix(parameter.grad))
        return loss.item()

    def score(self, weights: Matrices) -> float:
        self.load(weights, training=False)
        with torch.no_grad():
            return self._validate()

    def load(self, weights: Matrices, training: bool) -> None:
        for parameter, part in self._parts(weights):
            _as_matrix(parameter.detach()).copy_(part)
        if self._model.training != training:
            self._model.train(training)

    def _parts(self, matrices: Matrices) -> Iterator[tuple[nn.Parameter, Tensor]]:
        for group, matrix in zip(self._groups, matrices.each, strict=True):
            widths = [parameter.numel() // len(matrix) for parameter in group]
            yield from zip(group, torch.from_numpy(matrix).split_with_sizes(widths, 1), strict=True)


def _as_matrix(tensor: Tensor) -> Tensor:
    return tensor if tensor.dim() == 2 else tensor.view(len(tensor) if tensor.dim() else 1, -1)


def _groups(model: nn.Module) -> list[list[nn.Parameter]]:
    groups: list[list[nn.Parameter]] = []
    for module in model.modules():
        own = list(module.parameters(recurse=False))
        if isinstance(module, nn.LSTM):
            groups += module.all_weights
        elif isinstance(module, nn.Linear | nn.Conv1d):
            groups.append(own)
        else:
            groups += [[parameter] for parameter in own]
    return groups
