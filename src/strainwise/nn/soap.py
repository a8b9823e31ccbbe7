"""SOAP (Vyas et al. 2024): Adam in the eigenbasis of each layer's gradient covariances.

A layer's weights and bias are joined into one matrix. That preconditions them together, and with networks
this small the cost of a step is the number of PyTorch calls, which it cuts several times over.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

_MOMENTUM, _MEMORY = 0.95, 0.99
_REFRESH_STEPS = 20
_LARGEST_SIDE = 600  # a longer side of a matrix is left unrotated

Units = Mapping[Tensor, Tensor]
"""The natural size of each weight. Gradients are given, and steps are taken, in these units."""


class Soap:
    def __init__(self, model: nn.Module, weight_decay: float, units: Units) -> None:
        self._layers = [_Layer(group, units) for group in _groups(model)]
        self._weight_decay = weight_decay
        self._steps = 0

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        self._steps += 1
        corrected = learning_rate * (1 - _MEMORY**self._steps) ** 0.5 / (1 - _MOMENTUM**self._steps)
        refresh = self._steps % _REFRESH_STEPS == 0 or self._steps in (1, 2, 4, 8)
        for layer in self._layers:
            layer.step(corrected, learning_rate * self._weight_decay, refresh)


class _Layer:
    def __init__(self, parameters: list[nn.Parameter], units: Units) -> None:
        self.parameters = parameters
        self.matrices = [_as_matrix(p.detach()) for p in parameters]
        self.widths = [matrix.shape[1] for matrix in self.matrices]
        self.units = torch.cat([_as_matrix(units[p]) for p in parameters], 1)
        self.mean = torch.zeros_like(self.units)
        self.square = torch.zeros_like(self.mean)
        sides = [(axis, n) for axis, n in enumerate(self.mean.shape) if 1 < n <= _LARGEST_SIDE]
        self.covariances = {axis: self.mean.new_zeros(n, n) for axis, n in sides}
        self.bases = {axis: torch.eye(n).to(self.mean) for axis, n in sides}

    def step(self, rate: float, decay: float, refresh: bool) -> None:
        gradient = torch.cat(
            [_as_matrix(torch.zeros_like(p) if p.grad is None else p.grad) for p in self.parameters], 1
        )
        rotated = self._into_basis(gradient)
        self.mean.lerp_(rotated, 1 - _MOMENTUM)
        self.square.lerp_(rotated.square(), 1 - _MEMORY)
        update = self._out_of_basis((self.square + 1e-20).rsqrt_().mul_(self.mean)).mul_(self.units)
        for matrix, part in zip(self.matrices, update.split_with_sizes(self.widths, 1), strict=True):
            if decay:
                matrix.mul_(1 - decay)
            matrix.add_(part, alpha=-rate)
        for axis, covariance in self.covariances.items():
            side = gradient.T if axis else gradient
            covariance.addmm_(side, side.T, beta=_MEMORY)
        if refresh:
            self._refresh()

    def _refresh(self) -> None:
        """One step of orthogonal iteration on each basis; the moments follow it."""
        mean = self._out_of_basis(self.mean)
        for axis, covariance in self.covariances.items():
            basis = self.bases[axis]
            image = covariance @ basis
            strengths = (image * basis).sum(0)
            image += basis * (1e-7 * strengths.max() + 1e-30)  # keeps unexcited directions where they are
            self.bases[axis] = torch.linalg.qr(image[:, strengths.argsort(descending=True)]).Q
            overlap = (self.bases[axis].T @ basis).square()
            self.square = self.square @ overlap.T if axis else overlap @ self.square
        self.mean = self._into_basis(mean)

    def _into_basis(self, matrix: Tensor) -> Tensor:
        for axis, basis in self.bases.items():
            matrix = matrix @ basis if axis else basis.T @ matrix
        return matrix

    def _out_of_basis(self, matrix: Tensor) -> Tensor:
        for axis, basis in self.bases.items():
            matrix = matrix @ basis.T if axis else basis @ matrix
        return matrix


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
