"""Run a fitted network over signal of any length, on NumPy alone: PyTorch takes seconds to import."""

from collections.abc import Mapping

import numpy as np
from threadpoolctl import ThreadpoolController

from strainwise.classifier.features import Features
from strainwise.nn.layer import LayerPass, Weights
from strainwise.recording import Floats

_LENGTH, _STRIDE = 3, 2.5  # in training windows
_VALUES_IN_BATCH = 1 << 21
_pools = ThreadpoolController()


def lstm_layers(weights: Mapping[str, Floats]) -> list[list[Weights]]:
    """The forward and backward weights of each layer of the BiLSTM."""

    def direction(name: str) -> Weights:
        bias: Floats = weights[f"lstm.bias_hh_{name}"] + weights[f"lstm.bias_ih_{name}"]
        return Weights(weights[f"lstm.weight_hh_{name}"], weights[f"lstm.weight_ih_{name}"], bias[:, None])

    count = sum(name.startswith("lstm.weight_hh") for name in weights) // 2
    return [[direction(f"l{layer}"), direction(f"l{layer}_reverse")] for layer in range(count)]


def logits(weights: Mapping[str, Floats], inputs: Floats) -> tuple[Floats, list[Floats]]:
    """What `BiLSTM` computes from `inputs[step, window, value]`, and the output of each LSTM layer."""

    def dense(name: str, x: Floats) -> Floats:
        flat = x.reshape(-1, x.shape[2]) @ weights[f"{name}.weight"].T
        flat += weights[f"{name}.bias"]
        return flat.reshape(*x.shape[:2], -1)

    x: Floats = (inputs - weights["mean"]) / weights["deviation"]
    if "encoder.weight" in weights:
        x = np.maximum(dense("encoder", x), 0)
    hidden = []
    for directions in lstm_layers(weights):
        rest = np.zeros((2, x.shape[1], directions[0].hidden.shape[1]), np.float32)
        hidden.append(x := LayerPass(x, rest, rest, directions).y)
    return dense("head", x), hidden


def scores(
    weights: Mapping[str, Floats], features: Features, levelled: Floats, lane: int
) -> tuple[Floats, Floats]:
    """For each step, the probability of each state and then that of being late in a passage.

    The second result is the network's `hidden[layer, step, cell]`. Windows overlap, and each counts for
    little near its ends, where it has seen only one side.
    """
    steps = features.steps(levelled.shape[1])
    length = min(_LENGTH * features.window, steps)
    firsts = np.append(np.arange(0, steps - length, stride(features) // features.frame), steps - length)
    inward = np.minimum(np.arange(1, length + 1), np.arange(length, 0, -1))
    taper = (np.minimum(inward / (features.window / 2), 1) ** 3).astype(np.float32)[:, None]
    total, weight = np.zeros((steps, len(weights["head.bias"])), np.float32), np.zeros((steps, 1), np.float32)
    hidden = np.empty((len(lstm_layers(weights)), steps, weights["head.weight"].shape[1]), np.float32)
    together = max(_VALUES_IN_BATCH // (length * max(features.width, 256)) // 4 * 4, 4)
    for batch in np.split(firsts, range(together, len(firsts), together)):
        with _pools.limit(limits=1, user_api="blas"):  # Its idle threads spin on the LSTM kernel's cores.
            frames = features.frames(levelled, batch[-1] - batch[0] + length, batch[0] * features.frame)
            found, states = logits(
                weights, features.finished(frames, lane)[np.arange(length)[:, None] + batch - batch[0]]
            )
        for window, first in enumerate(batch):
            total[first : first + length] += taper * found[:, window]
            weight[first : first + length] += taper
            skip = features.window // 4 if first else 0
            for kept, state in zip(hidden, states, strict=True):
                kept[first + skip : first + length] = state[skip:, window]
    total /= weight
    odds = np.exp(total[:, :-1] - total[:, :-1].max(axis=1, keepdims=True))
    total[:, :-1] = odds / odds.sum(axis=1, keepdims=True)
    total[:, -1] = 0.5 + 0.5 * np.tanh(total[:, -1] / 2)
    return total, hidden


def stride(features: Features) -> int:
    """Samples from one window to the next."""
    return int(features.window * _STRIDE) * features.frame


def reach(features: Features) -> int:
    """Samples on either side of a step that its scores depend on."""
    return _LENGTH * features.window * features.frame + features.reach
