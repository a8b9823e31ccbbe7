"""Train one estimator's network with PyTorch."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from strainwise.nn.layer import Weights
from strainwise.nn.lstm import LSTM, dropout_mask
from strainwise.nn.soap import Units
from strainwise.nn.training import Plan, Training, usable_device
from strainwise.sensor.estimator import Estimator
from strainwise.sensor.network import SensorNetwork, start
from strainwise.sensor.training.batches import Streams, Subsequences
from strainwise.sensor.training.dataset import Dataset, with_history
from strainwise.sensor.training.holdout import Fold
from strainwise.sensor.training.recipe import Recipe

_NOISE, _DROPOUT = 0.1, 0.15
_MEMORY = 20
State = list[tuple[Tensor, Tensor] | None]


class Net(nn.Module):
    """The paper's network, or with `skips` ours, whose output layer reads the inputs and every layer.

    Our cells begin with time constants spread from one sample to `_MEMORY` (Tallec and Ollivier 2018).
    What they store is `headroom` times smaller than usual, and whatever reads them is that much larger. So
    tanh is nearly straight for them: they fit a mildly nonlinear system more closely, and do not flatten the
    first peak that is higher than those they have seen.
    """

    def __init__(
        self, inputs: int, outputs: int, layers: int, cells: int, skips: bool, headroom: float = 1.0
    ) -> None:
        super().__init__()
        self.skips = skips
        self.widths = [inputs] + [cells] * layers
        self.layers = [LSTM(width, cells) for width in self.widths[:-1]]
        self.registered = nn.ModuleList(self.layers)
        self.readout = nn.Linear(sum(self.widths) if self.skips else cells, outputs)
        self.units = self._units(inputs, cells, headroom) if skips else {}
        for parameter, unit in self.units.items():
            parameter.data *= unit
        if skips:
            self.readout.weight.data *= 0.1  # begin close to no correction at all
            self.readout.bias.data.zero_()
            for layer in self.layers:
                shift, bias = torch.rand(cells) * math.log(_MEMORY), layer.all_weights[0][2].data
                bias[:cells] -= shift
                bias[cells : 2 * cells] += shift

    def _units(self, inputs: int, cells: int, headroom: float) -> Units:
        gates = torch.tensor([1, 1, 1 / headroom, 1]).repeat_interleave(cells)
        read = torch.full_like(self.readout.weight.data, headroom)
        read[:, :inputs] = 1
        units = {self.readout.weight: read}
        for index, layer in enumerate(self.layers):
            input, hidden, *biases = layer.all_weights[0]
            units[input] = gates[:, None].expand_as(input) * (headroom if index else 1)
            units[hidden] = gates[:, None].expand_as(hidden) * headroom
            units |= dict.fromkeys(biases, gates)
        return units

    def forward(self, x: Tensor, state: State, dropout: float = 0.0) -> tuple[Tensor, State]:
        signals, after = [x], []
        for layer, own in zip(self.layers, state, strict=True):
            h, own = layer(signals[-1], own)
            signals.append(h * dropout_mask(h, dropout).to(h.device) if dropout else h)
            after.append(own)
        return self.readout(torch.cat(signals, 2) if self.skips else signals[-1]), after

    def frozen(self, scale: np.ndarray) -> SensorNetwork:
        """The weights as they stand, with outputs multiplied by `scale`."""
        layers = []
        for layer in self.layers:
            input, hidden, *biases = (p.numpy(force=True).copy() for p in layer.all_weights[0])
            layers.append(Weights(hidden, input, np.add(*biases)[:, None]))
        weight = self.readout.weight.numpy(force=True).T * scale
        weight = np.pad(weight, ((sum(self.widths) - len(weight), 0), (0, 0)))
        readout = np.split(np.ascontiguousarray(weight), np.cumsum(self.widths)[:-1])
        return SensorNetwork(tuple(layers), tuple(readout), self.readout.bias.numpy(force=True) * scale)


class Learner:
    """One network on one fold. `blank` is its estimator, still without the network."""

    def __init__(self, blank: Estimator, data: Dataset, fold: Fold, recipe: Recipe) -> None:
        self._blank, self._recipe, self._device = blank, recipe, usable_device(recipe.device)
        pad = blank.warm_up
        seen, linear = zip(*map(blank.features, data.x), strict=True)
        targets = [y - guess[pad:] for y, guess in zip(data.y, linear, strict=True)]
        self._scale = np.concatenate([t[m] for t, m in zip(targets, fold.train, strict=True)]).std(0) + 1e-9
        tables = [
            np.hstack([x, np.pad(np.column_stack([target / self._scale, used]), ((pad, 0), (0, 0)))])
            for x, target, used in zip(seen, targets, fold.train, strict=True)
            if used.any()
        ]
        seed = int(torch.randint(2**62, ()))
        self._batches = (
            Subsequences(
                [t[pad:] for t in tables], blank.windows.length, blank.windows.hop, recipe.batch, seed
            )
            if blank.windows
            else Streams(tables, recipe.batch, recipe.unroll, seed)
        )
        self._validation = [
            (x[first : end + pad].copy(), [(a - first + pad, target[a:b].copy()) for a, b in blocks])
            for x, target, mask in zip(seen, targets, fold.validate, strict=True)
            for first, end, blocks in with_history(mask, 1024)
        ]
        self._inputs = seen[0].shape[1]
        shape = self._inputs, data.outputs, recipe.layers, recipe.cells
        self._net = Net(*shape, not blank.windows, recipe.headroom).to(self._device)
        self._state: State = [None] * recipe.layers
        self._random = np.random.default_rng(seed + 1)
        steps = recipe.steps
        if recipe.epochs and isinstance(self._batches, Subsequences):
            steps = recipe.epochs * self._batches.per_epoch
        checks = 1 if recipe.cautious else min(40, max(10, steps // 50))
        plan = Plan(steps, "rmsprop", recipe.learning_rate, recipe.seconds, checks)
        if not blank.windows:
            plan = replace(plan, optimizer="soap", spikes=3)
        self.training = Training(self._net, self._loss, self._error, plan, blank.method, self._net.units)

    def estimator(self) -> Estimator:
        return replace(self._blank, network=self._net.frozen(self._scale))

    def _loss(self) -> Tensor:
        rows, goes_on = self._batches.draw()
        if self._recipe.cautious:
            x = rows[:, :, : self._inputs]
            x += (self._random.random(x.shape, np.float32) - 0.5) * (12**0.5 * _NOISE)
        batch = torch.from_numpy(rows).to(self._device)
        if not goes_on.any():
            self._state = [None] * len(self._state)
        elif not goes_on.all():
            keep = torch.from_numpy(goes_on[:, None]).to(self._device)
            self._state = [s and (s[0] * keep, s[1] * keep) for s in self._state]
        y, state = self._net(batch[:, :, : self._inputs], self._state, _DROPOUT * self._recipe.cautious)
        self._state = [(h.detach(), c.detach()) for h, c in state]
        errors: Tensor = ((y - batch[:, :, self._inputs : -1]) * batch[:, :, -1:]).flatten(0, 1)
        if self._blank.windows:
            return errors.square().mean()
        # The root keeps gradients from fading as the fit improves, and lets each output count alike.
        norms: Tensor = torch.linalg.vector_norm(errors, dim=0)
        return norms.mean() / math.sqrt(len(errors))

    def _error(self) -> float:
        network, windows, errors = self._net.frozen(self._scale), self._blank.windows, []
        late = self._blank.delay - self._blank.lead
        for x, blocks in self._validation:
            y = start(network, windows, self._blank.warm_up).push(np.pad(x, ((0, late), (0, 0)), "edge"))[
                late:
            ]
            errors += [y[first : first + len(target)] - target for first, target in blocks]
        return float(np.sqrt(np.square(np.concatenate(errors)).mean(0)).mean())
