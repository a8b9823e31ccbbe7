"""Tell the passages that are unlike the training data. The network alone gives a class to anything."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from strainwise.classifier.features import Features
from strainwise.classifier.labels import Integers
from strainwise.classifier.network import HIDDEN_UNIT, Hidden
from strainwise.plumbing.jit import jit
from strainwise.recording import Floats

_QUEUE = 3  # doubtful passages close together, which are then taken for the axles of slow vehicles
REACH = 4  # windows on either side that count as close
_DOUBTFUL, _UNUSUAL = 0.65, 0.2  # shares of the way from the usual distance to the limit
_FAINTER = 0.3  # as a logarithm: how far below `faintest` a passage that looks familiar is still believed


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
    usual: Floats
    farthest: Floats
    channel_weights: Floats
    largest: Floats
    faintest: Floats
    """One number: the size below which a passage is only noise."""
    closest: Floats
    """One number: the steps that nearly always lay between two passages."""

    def distances(self, shapes: Floats, states: Integers) -> Floats:
        found = np.zeros(len(shapes))
        for state in np.unique(states):
            apart = (shapes[states == state] - self.means[state - 1]).transpose(1, 0, 2)
            squares = np.square(apart @ self.whitening[state - 1]).sum(axis=2)
            found[states == state] = np.log(squares + 1e-12).mean(axis=0) / 2
        return found

    def judged(
        self, table: Integers, hidden: Hidden, signal: Floats, features: Features
    ) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Which rows of first step, step past the end and state are unknown, and which are only noise."""
        own = table[:, 2] - 1
        distances = self.distances(shapes_of(table, hidden), table[:, 2])
        far = (distances - self.usual[own]) / (self.farthest - self.usual)[own]
        # Among mostly doubtful passages, the few that happen to look like something are not believed either.
        low, high = _around(table[:, 0], REACH * features.window)
        counted = np.cumsum(np.append(0, far > _DOUBTFUL))
        doubtful = counted[high] - counted[low] >= np.maximum(_QUEUE, (high - low) / 2)
        sizes = sizes_of(table[:, :2] * features.frame, signal, self.channel_weights)
        unknown = (far > np.where(doubtful, _UNUSUAL, 1)) | (sizes > self.largest[own])
        noise = sizes < self.faintest - np.where(doubtful | unknown, 0, _FAINTER)
        return unknown & ~noise, noise

    def vehicles(self, table: Integers, unknown: NDArray[np.bool_], window: int) -> list[Integers]:
        """The first and the last row of each unknown vehicle.

        The network cuts what it does not know into parts, and takes each axle of a slow vehicle for a
        vehicle. So an unknown passage takes in those that nearly touch it, and a queue of them is joined.
        """
        starts, ends = table[:, 0], table[:, 1]
        touching = np.cumsum(np.append(0, starts[1:] - ends[:-1] >= self.closest))
        rows = np.flatnonzero(np.isin(touching, touching[unknown]))
        before = np.append(np.inf, np.append(starts[rows[1:]] - ends[rows[:-1]], np.inf))
        gaps, chains = before[1:-1], np.cumsum(before[:-1] > window)
        queued = (np.bincount(chains)[chains[1:]] >= _QUEUE) & (gaps <= window)
        # Parting a queue at its widest gaps keeps its passages short, and so independent of far signal.
        widest = [before[a : b + 1].max() for a, b in _around(starts[rows], REACH * window).T[1:]]
        parted = ~(queued | (gaps < self.closest)) | (gaps >= widest)
        return [part[[0, -1]] for part in np.split(rows, 1 + np.flatnonzero(parted)) if len(part)]


def _around(places: Integers, reach: int) -> Integers:
    """For each of the ordered places, the first within reach and the one past the last."""
    return np.asarray(places.searchsorted([places - reach, places + reach]))


@jit(fastmath=True)
def shapes_of(table: Integers, hidden: Hidden) -> Floats:
    """`[passage, layer, value]` from `hidden[layer, step, cell]`."""
    layers, _, cells = hidden.shape
    shapes = np.zeros((len(table), layers, 2 * cells + 1), np.float32)
    for row in range(len(table)):
        first, length = table[row, 0], table[row, 1] - table[row, 0]
        shapes[row, :, -1], share = np.log(length), np.float32(1 / (length * HIDDEN_UNIT))
        for layer in range(layers):
            for half_step in range(2 * length):
                total, state = (
                    shapes[row, layer, half_step // length * cells :],
                    hidden[layer, first + half_step // 2],
                )
                for cell in range(cells):
                    total[cell] += state[cell] * share
    return shapes


def sizes_of(spans: Integers, signal: Floats, channel_weights: Floats) -> Floats:
    """The logarithm of the weighted RMS between each first sample and end."""
    power = np.append(channel_weights @ np.square(signal), np.float32(0))
    spans = spans.clip(0, signal.shape[1])
    energy = np.add.reduceat(power, spans.ravel(), dtype=np.float64)[::2]
    return np.asarray(np.log(energy / (spans[:, 1] - spans[:, 0]) + 1e-12) / 2)
