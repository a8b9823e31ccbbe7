"""One network on one fold: its first weights, the gradient on a batch, and its validation error."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from strainwise.nn.kernel import Array
from strainwise.nn.layer import Shard, Weights
from strainwise.nn.optimisers import Matrices
from strainwise.plumbing.jit import jit
from strainwise.sensor.stages.estimator import Estimator
from strainwise.sensor.stages.network import SensorNetwork, start
from strainwise.sensor.training.batches import Batches, Streams, Subsequences
from strainwise.sensor.training.dataset import Dataset, with_history
from strainwise.sensor.training.holdout import Fold, Mask

ROWS, UNROLL, PAPER_ROWS = 8, 128, 32  # of a batch
_HEADROOM = 6.0
_MEMORY = 20  # samples
_UNSEEN = 0.632  # the weight of held-out samples in a score, as in Efron's .632 estimator
_STARTS = 256  # that a finished network is tried from
_HISTORY = 1024  # samples run before a validation block

_Span = tuple[Array, list[tuple[int, Array]]]
"""Inputs to run through, with the first row and the targets of each block that is scored."""


class Learner:
    """A `Trainee`. `blank` is its estimator, still without the network.

    With `mirrored`, every other row of a batch has inputs and outputs negated, and one more input that says
    so. Where a structure behaves alike in both directions, that doubles the data.
    """

    def __init__(
        self,
        blank: Estimator,
        data: Dataset,
        fold: Fold,
        layers: int,
        cells: int,
        mirrored: bool,
        seed: tuple[int, ...],
        shard: Callable[[Array, slice, int], Shard] = Shard,
    ) -> None:
        self._blank, random = blank, np.random.default_rng(seed)
        windows, pad = blank.windows, blank.warm_up
        # A stream learns from the padding before a run too, to start as a prediction does.
        used = [np.pad(mask, (0 if windows else pad, 0)) for mask in fold.train]
        self.batches: Batches = (
            Subsequences(used, PAPER_ROWS, windows, int(random.integers(2**62)))
            if windows
            else Streams(used, ROWS, UNROLL, int(random.integers(2**62)))
        )
        self._lay_out(data, fold, used)
        steps, rows, inputs = self.batches.steps, len(self.batches.first), self._seen.shape[1] + mirrored
        self._signs = np.resize(np.array([1, -1 if mirrored else 1], np.float32), rows)
        self._widths = [inputs] + [cells] * layers
        self.weights, self.units, self.decaying = _first_weights(
            self._widths, data.outputs, bool(windows), random
        )

        # Everything that a step works on is made once, since a step takes well under a millisecond.
        self._x, self._y, self._counted = (
            np.zeros((steps, rows, *last), np.float32) for last in ([inputs], [data.outputs], [])
        )
        self._x[:, :, self._seen.shape[1] :] = self._signs[:, None] < 0
        self._h, self._dh = np.zeros((2, layers, steps, rows, 1, cells), np.float32)
        self._state, self._d_state = np.zeros((2, layers, 2, rows, cells), np.float32)
        shards = [shard(matrix, slice(0, rows), steps) for matrix in self.weights.each[:-1]]
        below, d_below = [self._x, *self._h[:, :, :, 0]], [self._x[:, :, :0].copy(), *self._dh[:, :, :, 0]]
        self._forward = [(own, below[k], self._h[k], tuple(self._state[k])) for k, own in enumerate(shards)]
        self._backward = [
            (own, k, self._dh[k], d_below[k], *self._d_state[k]) for k, own in enumerate(shards)
        ]

    def _lay_out(self, data: Dataset, fold: Fold, used: list[np.ndarray]) -> None:
        """Put the network's inputs and targets in tables as `Batches` has them, and keep the validation's."""
        blank, pad, gap = self._blank, self._blank.warm_up, self.batches.steps
        self._used = np.concatenate([np.pad(mask, (0, gap)) for mask in used])
        self._seen = np.zeros((len(self._used), blank.features(data.x[0][:1])[0].shape[1]), np.float32)
        self._target = np.zeros((len(self._used), data.outputs), np.float32)
        self._blocks: tuple[list[_Span], list[_Span]] = [], []  # held out, and as many that are learnt
        self.errors: list[float] = []
        """The validation error at each `score`."""
        end, means = 0, []
        for x, y, train, held, own in zip(data.x, data.y, fold.train, fold.validate, used, strict=True):
            (seen, linear), end = blank.features(x), end + len(own)
            target = y - linear[pad:]
            self._seen[end - len(own) : end], self._target[end - len(y) : end] = seen[-len(own) :], target
            for spans, mask in zip(self._blocks, (held, train & np.roll(held, -_HISTORY)), strict=True):
                spans += [
                    (seen[a : b + pad].copy(), [(c - a + pad, target[c:d].copy()) for c, d in blocks])
                    for a, b, blocks in with_history(mask, _HISTORY)
                ]
            means += [own.mean(0) for own in np.array_split(seen[pad:], max(1, len(y) // pad))]
            end += gap
        self._steady = None if blank.windows else np.stack([np.min(means, 0), np.max(means, 0)])
        if self._steady is not None:  # Bound the padding before each run, as a prediction does.
            for first in np.cumsum([0] + [len(own) + gap for own in used[:-1]]):
                self._seen[first : first + pad] = self._seen[first : first + pad].clip(*self._steady)
        self._scale = self._target[self._used].std(0) + np.float32(1e-9)
        self._target /= self._scale

    def learn_also(self, masks: Sequence[Mask]) -> None:
        """From now on, learn from these samples of the runs too."""
        self._used |= np.concatenate([np.pad(own, (self._blank.warm_up, UNROLL)) for own in masks])

    def learn(self, gradient: Matrices) -> float:
        for row in self.batches.advance():
            self._state[:, :, row] = 0
        self.batches.take(self._seen, self._signs, self._x)
        self.batches.take(self._target, self._signs, self._y)
        self.batches.weigh(self._used, self._counted)
        for shard, x, y, (h, c) in self._forward:
            shard.forward(x, y, h, c)
        readout, root = (self.weights.each[-1], gradient.each[-1]), not self._blank.windows
        loss = _read_out(self._x, self._h, self._y, self._counted, *readout, self._dh, root)
        self._d_state.fill(0)
        for shard, layer, dy, dx, dh, dc in reversed(self._backward):
            shard.backward(dy, dx, gradient.each[layer], dh, dc)
        return loss

    def score(self, weights: Matrices) -> float:
        """The error on held-out and on learnt samples together, since service holds loads of both kinds.

        Noise that is learnt by heart adds as much to the first as it takes from the second, so it loses.
        """
        network, (held, learnt) = self._network(weights), self._blocks
        self.errors.append(unseen := self._error(network, held))
        familiar = self._error(network, learnt) if learnt and not self._blank.windows else unseen
        return math.sqrt(_UNSEEN * unseen**2 + (1 - _UNSEEN) * familiar**2)

    def _error(self, network: SensorNetwork, spans: list[_Span]) -> float:
        blank, errors = self._blank, []
        late = blank.delay - blank.lead
        for x, blocks in spans:
            y = start(network, blank.windows, blank.warm_up).push(np.pad(x, ((0, late), (0, 0)), "edge"))
            errors += [y[late + first :][: len(target)] - target for first, target in blocks]
        return float(np.sqrt(np.square(np.concatenate(errors)).mean(0)).mean())

    def estimator(self, weights: Matrices) -> Estimator:
        network = self._network(weights)
        return replace(self._blank, network=replace(network, warms=self._may_warm_up(network)))

    def _may_warm_up(self, network: SensorNetwork) -> bool:
        """Training mostly starts from zero, so a warm-up may lead to a wrong state that lasts. Try both."""
        if self._steady is None:
            return True
        pad, length = self._blank.warm_up, min(384, len(self._seen) // 2)
        rows = np.arange(length)[:, None] + np.linspace(
            0, len(self._seen) - length, min(_STARTS, len(self._seen) // 64), dtype=int
        )
        x, late = self._seen[rows], rows[-length // 4 :]
        held = np.concatenate([np.repeat(x[:1].clip(*self._steady), pad, axis=0), x])
        cold, warm = (
            np.square(network.from_rest(own)[-len(late) :] - self._target[late] * self._scale)[
                self._used[late]
            ]
            for own in (x, held)
        )
        return bool(warm.sum() <= 1.1 * cold.sum())

    def _network(self, weights: Matrices) -> SensorNetwork:
        """The input that marks mirrored data is 0 from here on, and is left out."""
        *layers, readout = weights.each
        first, *others = (Weights(*map(np.array, Weights.of(matrix))) for matrix in layers)
        direct, *read, bias = np.split(readout * self._scale, np.cumsum(self._widths))
        inputs = self._seen.shape[1]
        first = first._replace(input=first.input[:, :inputs].copy())
        return SensorNetwork((first, *others), (direct[:inputs], *read), bias[0], self._steady)


def _first_weights(
    widths: list[int], outputs: int, paper: bool, random: np.random.Generator
) -> tuple[Matrices, Array, Array]:
    """The weights, their units, and which of them decay. The paper's network starts as PyTorch's does.

    Our output layer reads the inputs and every layer. Our cells begin with time constants spread from one
    sample to `_MEMORY` (Tallec and Ollivier 2018). What they store is `_HEADROOM` times smaller than usual,
    and whatever reads them is that much larger. So tanh is nearly straight for them: they fit a mildly
    nonlinear system more closely, and do not flatten the first peak that is higher than those they have seen.
    """
    cells = widths[-1]
    shapes = [(4 * cells, cells + width + 1) for width in widths[:-1]] + [(sum(widths) + 1, outputs)]
    weights, units, decaying = (Matrices(shapes) for _ in range(3))
    weights.flat[:] = random.uniform(-1, 1, len(weights.flat)) / math.sqrt(cells)
    units.flat[:] = decaying.flat[:] = 1
    if paper:
        units.each[-1][: -cells - 1] = 0
    else:
        for index, (layer, unit) in enumerate(zip(weights.each[:-1], units.each, strict=False)):
            shift = random.random(cells) * math.log(_MEMORY)
            layer[: 2 * cells, -1] += np.append(-shift, shift)
            layer[:, -1] /= 2
            unit[:, -1], decaying.each[index][:, -1] = 2, 0
            unit[:, : -1 if index else cells] *= _HEADROOM
            unit[2 * cells : 3 * cells] /= _HEADROOM
        weights.each[0][:, cells:-1] /= 2
        weights.each[-1][:] *= 0.05  # begin close to no correction at all
        units.each[-1][widths[0] : -1] = _HEADROOM
    weights.flat *= units.flat
    return weights, units.flat, decaying.flat


@jit(fastmath={"reassoc", "contract"})
def _read_out(
    x: Array, h: Array, y: Array, counted: Array, readout: Array, d_readout: Array, dh: Array, root: bool
) -> float:
    """The output layer and the loss, with the gradients of the `readout` and of each layer's `h`.

    The loss is the mean square error or, with `root`, the mean of each output's RMS error. The root keeps
    gradients from fading as the fit improves, and lets each output count alike.
    """
    count, inputs, cells = counted.size, x.shape[2], h.shape[4]
    seen, target, weight = x.reshape(count, inputs), y.reshape(count, -1), counted.reshape(count)
    hidden, d_hidden = h.reshape(len(h), count, cells), dh.reshape(len(h), count, cells)
    error = np.dot(seen, readout[:inputs])
    flat = error.reshape(error.size)
    for layer in range(len(h)):
        part = np.dot(hidden[layer], readout[inputs + layer * cells :][:cells]).reshape(error.size)
        for k in range(len(flat)):
            flat[k] += part[k]
    loss = 0.0
    for output in range(error.shape[1]):
        own, square, total = error[:, output], np.float32(0), np.float32(0)
        for k in range(count):
            own[k] = (own[k] + readout[-1, output] - target[k, output]) * weight[k]
            square += own[k] * own[k]
        loss += math.sqrt(square / count) if root else float(square / count)
        slope = np.float32((1 / (math.sqrt(square / count) + 1e-12) if root else 2) / error.size)
        for k in range(count):
            own[k] *= slope
            total += own[k]
        d_readout[-1, output] = total
    np.dot(seen.T, error, d_readout[:inputs])
    for layer in range(len(h)):
        np.dot(hidden[layer].T, error, d_readout[inputs + layer * cells :][:cells])
        np.dot(error, readout[inputs + layer * cells :][:cells].T, d_hidden[layer])
    return float(loss / error.shape[1])
