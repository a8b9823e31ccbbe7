"""Run a fitted network over signal of any length, on NumPy alone: PyTorch takes seconds to import."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from strainwise.classifier.features import Features
from strainwise.classifier.labels import Integers
from strainwise.nn.layer import LayerPass, Weights
from strainwise.plumbing.blas import one_blas_thread
from strainwise.plumbing.jit import jit
from strainwise.recording import Floats

Hidden = NDArray[np.int16]
HIDDEN_UNIT = 32_000
"""An LSTM's outputs lie between -1 and 1, and are kept as whole numbers in half the memory."""

_LENGTH, _STRIDE = 3, 2.5  # in training windows
_MOST_KEPT = 64  # of a layer's outputs. Their covariances grow with the square.
_VALUES_IN_BATCH = 1 << 20


def lstm_layers(weights: Mapping[str, Floats]) -> list[list[Weights]]:
    """The forward and backward weights of each layer of the BiLSTM."""

    def direction(name: str) -> Weights:
        bias: Floats = weights[f"lstm.bias_hh_{name}"] + weights[f"lstm.bias_ih_{name}"]
        return Weights(weights[f"lstm.weight_hh_{name}"], weights[f"lstm.weight_ih_{name}"], bias[:, None])

    count = sum(name.startswith("lstm.weight_hh") for name in weights) // 2
    return [[direction(f"l{layer}"), direction(f"l{layer}_reverse")] for layer in range(count)]


def scores(
    weights: Mapping[str, Floats], features: Features, levelled: Floats, lane: int
) -> tuple[Floats, Hidden]:
    """For each step, the probability of each state and then that of being late in a passage.

    The second result is the network's `hidden[layer, step, cell]`. Windows overlap, and each counts for
    little near its ends, where it has seen only one side.
    """
    steps, layers = features.steps(levelled.shape[1]), lstm_layers(weights)
    length, (outputs, cells) = min(_LENGTH * features.window, steps), weights["head.weight"].shape
    firsts = np.append(np.arange(0, steps - length, stride(features) // features.frame), steps - length)
    inward = np.minimum(np.arange(1, length + 1), np.arange(length, 0, -1))
    taper = (np.minimum(inward / (features.window / 2), 1) ** 3).astype(np.float32)
    total, weight = np.zeros((outputs, steps), np.float32), np.zeros(steps, np.float32)
    every = -(-cells // _MOST_KEPT)
    hidden = np.empty((len(layers), steps, -(-cells // every)), np.int16)
    together = max(_VALUES_IN_BATCH // (length * max(features.width, 256)) // 4 * 4, 4)
    with one_blas_thread():
        for batch in np.split(firsts, range(together, len(firsts), together)):
            frames = features.frames(levelled, batch[-1] - batch[0] + length, batch[0] * features.frame)
            x = _encoded(weights, features.finished(frames, lane))[
                np.arange(length)[:, None] + batch - batch[0]
            ]
            rest = np.zeros((2, len(batch), cells // 2), np.float32)
            for directions, kept in zip(layers, hidden, strict=True):
                x = LayerPass(x, rest, rest, directions).y
                _keep(x[:, :, ::every], batch, features.window // 4, kept)
            _blend(x.reshape(-1, cells) @ weights["head.weight"].T, batch, taper, total, weight)
    total = total / weight + weights["head.bias"][:, None]
    total[:-1], total[-1] = softmax(total[:-1], axis=0), expit(total[-1])
    return np.ascontiguousarray(total.T), hidden


def _encoded(weights: Mapping[str, Floats], inputs: Floats) -> Floats:
    """What `BiLSTM` hands to its LSTM."""
    mean, deviation = weights["mean"], weights["deviation"]
    if "encoder.weight" not in weights:
        return (inputs - mean) / deviation
    matrix = weights["encoder.weight"] / deviation
    x: Floats = inputs @ matrix.T
    x += weights["encoder.bias"] - matrix @ mean
    return np.maximum(x, 0, out=x)


@jit(fastmath=True)
def _keep(states: Floats, firsts: Integers, skip: int, kept: Hidden) -> None:
    """Lay `states[step, window, cell]` end to end. Where two windows overlap, each gives the nearer half."""
    for window, first in enumerate(firsts):
        for step in range(skip if first else 0, len(states)):
            source, target = states[step, window], kept[first + step]
            for cell in range(len(source)):
                target[cell] = np.int32(source[cell] * np.float32(HIDDEN_UNIT))


@jit(fastmath=True)
def _blend(logits: Floats, firsts: Integers, taper: Floats, total: Floats, weight: Floats) -> None:
    for window, first in enumerate(firsts):
        for step in range(len(taper)):
            weight[first + step] += taper[step]
            for output in range(len(total)):
                total[output, first + step] += taper[step] * logits[step * len(firsts) + window, output]


def stride(features: Features) -> int:
    """Samples from one window to the next."""
    return int(features.window * _STRIDE) * features.frame


def reach(features: Features) -> int:
    """Samples on either side of a step that its scores depend on."""
    return _LENGTH * features.window * features.frame + features.reach
