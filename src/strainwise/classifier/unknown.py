"""Tell the passages that are unlike the training data. The network alone gives a class to anything."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from strainwise.classifier.labels import Integers
from strainwise.jit import jit
from strainwise.recording import Floats

_FEWEST_IN_QUEUE = 3  # unknown passages in a row, which are then taken for the axles of slow vehicles
_QUEUE_REACH = 4  # windows either side, within which the widest gap parts a queue


@dataclass(frozen=True, eq=False)
class Familiar:
    """What each class looked like in training. A passage beyond either limit of its class is unknown.

    Its *shape* is the state of each LSTM layer over its two halves, and its duration. The distance is
    Mahalanobis's, as a mean of logarithms over the layers. Its *size* is its RMS over weighted channels.
    """

    means: Floats
    """`[class, layer, value]`."""
    whitening: Floats
    """`[class, layer, value, value]`: the inverse root of the covariance."""
    farthest: Floats
    channel_weights: Floats
    largest: Floats
    closest: Floats
    """One number: the steps that nearly always lay between two passages."""

    def distances(self, shapes: Floats, states: Integers) -> Floats:
        found = np.zeros(len(shapes))
        for state in np.unique(states):
            apart = (shapes[states == state] - self.means[state - 1]).transpose(1, 0, 2)
            squares = np.square(apart @ self.whitening[state - 1]).sum(axis=2)
            found[states == state] = np.log(squares + 1e-12).mean(axis=0) / 2
        return found

    def unknown(self, table: Integers, hidden: Floats, signal: Floats, frame: int) -> NDArray[np.bool_]:
        """Which rows of first step, step past the end and state are unknown."""
        states = table[:, 2]
        far = self.distances(shapes_of(table, hidden), states) > self.farthest[states - 1]
        heavy = sizes_of(table[:, :2] * frame, signal, self.channel_weights) > self.largest[states - 1]
        return np.asarray(far | heavy)

    def vehicles(self, table: Integers, unknown: NDArray[np.bool_], window: int) -> list[Integers]:
        """The rows that make up each unknown vehicle.

        The network cuts what it does not know into parts, and takes each axle of a slow vehicle for a
        vehicle. So an unknown passage takes in those that nearly touch it, and a queue of them is joined.
        """
        starts, ends = table[:, 0], table[:, 1]
        gaps = starts[1:] - ends[:-1]
        touching = np.cumsum(np.append(0, gaps >= self.closest))
        rows = np.flatnonzero(np.isin(touching, touching[unknown]))
        gaps = np.append(np.inf, np.append(starts[rows[1:]] - ends[rows[:-1]], np.inf))
        chains = np.cumsum(gaps[:-1] > window)
        queued = np.bincount(chains)[chains[1:]] >= _FEWEST_IN_QUEUE
        # Parting a queue at its widest gaps keeps its passages short, and so independent of far signal.
        places = starts[rows]
        low, high = (places.searchsorted(places[1:] + way * _QUEUE_REACH * window) for way in (-1, 1))
        widest = np.array([gaps[a : b + 1].max() for a, b in zip(low, high, strict=True)])
        joined = (gaps[1:-1] < self.closest) | (queued & (gaps[1:-1] <= window))
        parts = np.split(rows, 1 + np.flatnonzero(~joined | (gaps[1:-1] >= widest)))
        return [np.arange(part[0], part[-1] + 1) for part in parts if len(part)]


@jit(fastmath=True)
def shapes_of(table: Integers, hidden: Floats) -> Floats:
    """`[passage, layer, value]` from `hidden[layer, step, cell]`."""
    layers, _, cells = hidden.shape
    shapes = np.zeros((len(table), layers, 2 * cells + 1), np.float32)
    for row in range(len(table)):
        first, length = table[row, 0], table[row, 1] - table[row, 0]
        shapes[row, :, -1] = np.log(length)
        for layer in range(layers):
            for half_step in range(2 * length):
                total = shapes[row, layer, half_step // length * cells :]
                for cell in range(cells):
                    total[cell] += hidden[layer, first + half_step // 2, cell] / np.float32(length)
    return shapes


def sizes_of(spans: Integers, signal: Floats, channel_weights: Floats) -> Floats:
    """The logarithm of the weighted RMS between each first sample and end."""
    power = np.append(channel_weights @ np.square(signal), np.float32(0))
    spans = spans.clip(0, signal.shape[1])
    energy = np.add.reduceat(power, spans.ravel(), dtype=np.float64)[::2]
    return np.asarray(np.log(energy / (spans[:, 1] - spans[:, 0]) + 1e-12) / 2)
