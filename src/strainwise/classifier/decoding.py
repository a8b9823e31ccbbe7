"""From the probabilities of each step to passages.

A passage runs through an early and a late half of one class, and starting one has a price. The likeliest
such path (Viterbi) gives a vehicle one class, ignores flickers, and parts two vehicles that touch, because
"late" turns to "early" between them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from strainwise.classifier.labels import Integers
from strainwise.plumbing.jit import jit
from strainwise.recording import Floats

_FLOOR = 1e-3  # no single step can veto a path
_SURE = (1e-4, 1 - 1e-4)


@dataclass(frozen=True)
class Decoder:
    """`prices` are in nats, one for each class. Confidence is `sigmoid(slope * logit(p) + intercept)`."""

    prices: Sequence[float]
    slope: float = 1.0
    intercept: float = 0.0

    def passages(self, scores: Floats) -> tuple[Integers, Floats]:
        """Rows of start and end in steps and state, and the confidence of each passage."""
        halves = np.minimum(2 * np.c_[1 - scores[:, -1], scores[:, -1]], 1)
        path = _likeliest_path(np.log(scores + _FLOOR), np.log(halves + _FLOOR), np.array(self.prices))
        states, late = (path + 1) // 2, (path > 0) & (path % 2 == 0)
        changes = np.flatnonzero((states[1:] != states[:-1]) | (late[:-1] & ~late[1:])) + 1
        edges = np.concatenate([[0], changes, [len(path)]])
        states = states[edges[:-1]].astype(np.int64)
        own = scores[np.arange(len(path)), np.repeat(states, np.diff(edges))]
        mean = np.add.reduceat(own, edges[:-1], dtype=np.float64) / np.diff(edges)
        found = states > 0
        table = np.stack([edges[:-1], edges[1:], states], axis=1)
        return table[found], expit(self.slope * logit(mean[found].clip(*_SURE)) + self.intercept)

    def calibrated(self, confidences: Floats, right: NDArray[np.bool_]) -> Decoder:
        """Platt's scaling of uncalibrated confidences, with a prior that holds it back on few passages."""
        from scipy.optimize import minimize

        hits, odds = right.sum(), logit(confidences.clip(*_SURE))
        targets = np.where(right, (hits + 1) / (hits + 2), 1 / (len(right) - hits + 2))

        def loss(line: Floats) -> float:
            said = line[0] * odds + line[1]
            return float(np.sum(np.logaddexp(0, said) - targets * said) + np.sum((line - (1, 0)) ** 2) / 2)

        slope, intercept = minimize(loss, (1, 0), bounds=[(0, None), (None, None)]).x
        return replace(self, slope=float(slope), intercept=float(intercept))


@jit()
def _likeliest_path(fits: Floats, halves: Floats, prices: Floats) -> NDArray[np.int32]:
    """0 for the background, then early and late for each class. The ends may cut a passage short."""
    steps, count = len(fits), 2 * len(prices) + 1
    stayed = np.ones((steps, count), np.bool_)
    ended = np.zeros(steps, np.int32)
    best = np.zeros(count)
    best[1::2] = best[2::2] = -prices
    for t in range(steps):
        for last in range(2, count, 2):
            ended[t] = last if best[last] > best[ended[t]] else ended[t]
        free, if_early, if_late = best[ended[t]], halves[t, 0], halves[t, 1]
        stayed[t, 0] = ended[t] == 0
        best[0] = free + fits[t, 0]
        for k in range(len(prices)):
            early, fit = 2 * k + 1, fits[t, k + 1]
            stayed[t, early + 1] = best[early + 1] >= best[early]
            best[early + 1] = max(best[early + 1], best[early]) + fit + if_late
            stayed[t, early] = best[early] >= free - prices[k]
            best[early] = max(best[early], free - prices[k]) + fit + if_early
    path = np.empty(steps, np.int32)
    state = best.argmax()
    for t in range(steps - 1, -1, -1):
        path[t] = state
        if not stayed[t, state]:
            state = state - 1 if state and state % 2 == 0 else ended[t]
    return path
