"""`torch.nn.LSTM`, on the fused kernel wherever that applies."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from strainwise.nn.layer import LayerPass, Weights


class LSTM(torch.nn.LSTM):
    """Constructed and called like `torch.nn.LSTM`, with the same weights and state dict.

    Float32 tensors on the CPU take the fused kernel, which has first derivatives only. GPUs, other
    precisions, packed sequences, projections and tracing take PyTorch's own code.
    """

    def forward(self, input: Any, hx: tuple[Tensor, Tensor] | None = None) -> Any:
        if not self._fits_kernel(input, hx):
            return super().forward(input, hx)
        batched = input.dim() == 3
        x = input.unsqueeze(1) if not batched else input.transpose(0, 1) if self.batch_first else input
        directions = 2 if self.bidirectional else 1
        shape = (self.num_layers * directions, x.shape[1], self.hidden_size)
        if hx is None:
            h = c = x.new_zeros(shape)
        else:
            h, c = hx if batched else (hx[0].unsqueeze(1), hx[1].unsqueeze(1))
        self.check_input(x, None)
        self.check_hidden_size(h, shape, "Expected hidden[0] size {}, got {}")
        self.check_hidden_size(c, shape, "Expected hidden[1] size {}, got {}")
        last_h, last_c = [], []
        for layer in range(self.num_layers):
            if layer and self.dropout and self.training:
                x = x * dropout_mask(x, self.dropout)
            own = slice(layer * directions, (layer + 1) * directions)
            weights = [getattr(self, name) for names in self._all_weights[own] for name in names]
            x, layer_h, layer_c = _apply(torch.is_grad_enabled(), x, h[own], c[own], *weights)
            last_h.append(layer_h)
            last_c.append(layer_c)
        h, c = (torch.cat(parts) if len(parts) > 1 else parts[0] for parts in (last_h, last_c))
        if not batched:
            return x.squeeze(1), (h.squeeze(1), c.squeeze(1))
        return x.transpose(0, 1) if self.batch_first else x, (h, c)

    def _fits_kernel(self, x: Any, hx: tuple[Tensor, Tensor] | None) -> bool:
        return (
            isinstance(x, Tensor)
            and x.dim() in (2, 3)
            and x.numel() > 0
            and not self.proj_size
            and all(t.is_cpu and t.dtype == torch.float32 for t in (x, self.weight_hh_l0, *(hx or ())))
            and not (torch.jit.is_tracing() or torch.compiler.is_compiling())  # type: ignore[attr-defined,no-untyped-call]
        )


def dropout_mask(x: Tensor, share: float) -> Tensor:
    """PyTorch draws the seed and NumPy the mask, which is several times faster than `F.dropout`."""
    random = np.random.default_rng(int(torch.randint(2**62, ())))
    draws = random.bit_generator.random_raw(x.numel() // 4 + 1).view(np.uint16)[: x.numel()]
    dropped = round(share * 2**16)
    scale = np.float32(2**16 / max(1, 2**16 - dropped))
    return torch.from_numpy((draws >= dropped) * scale).view(x.shape)


class _Layer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, train: bool, x: Tensor, h: Tensor, c: Tensor, *parameters: Tensor) -> Any:
        arrays = [np.ascontiguousarray(p.numpy(force=True)) for p in parameters]
        ctx.per_direction = len(arrays) // len(h)
        weights = []
        for first in range(0, len(arrays), ctx.per_direction):
            input, hidden, *biases = arrays[first : first + ctx.per_direction]
            weights.append(Weights(hidden, input, sum(biases, np.zeros(len(input), np.float32))[:, None]))
        train = train and any(ctx.needs_input_grad)
        ctx.run = LayerPass(x.numpy(force=True), h.numpy(force=True), c.numpy(force=True), weights, train)
        return torch.from_numpy(ctx.run.y), torch.from_numpy(ctx.run.h), torch.from_numpy(ctx.run.c)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor, dh: Tensor, dc: Tensor) -> Any:
        want_dx = ctx.needs_input_grad[1]
        dx, *state, weights = ctx.run.backward(dy.numpy(), dh.numpy(), dc.numpy(), want_dx)
        arrays = list(state)
        for own in weights:
            arrays += [own.input, own.hidden, own.bias[:, 0], own.bias[:, 0].copy()][: ctx.per_direction]
        return None, torch.from_numpy(dx) if want_dx else None, *map(torch.from_numpy, arrays)


_apply: Callable[..., tuple[Tensor, Tensor, Tensor]] = _Layer.apply
