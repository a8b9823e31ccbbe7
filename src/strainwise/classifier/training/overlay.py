"""Make rare encounters common by adding pieces of levelled signal: a bridge's responses add up."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from strainwise.classifier.labels import LabelledExcerpt
from strainwise.recording import Floats

_MEAN_GAP = 0.6  # of the added passage's length


def with_neighbour(
    excerpt: LabelledExcerpt,
    place: int,
    other: LabelledExcerpt,
    other_place: int,
    random: np.random.Generator,
) -> LabelledExcerpt:
    """Add the passage at `other_place` just before or after the one at `place`, if there is room."""
    if excerpt.states[place] <= 0 or other.states[other_place] <= 0:
        return excerpt
    own_first, own_end, _ = _passage_at(excerpt, place)
    first, end, state = _passage_at(other, other_place)
    length = end - first
    gap = int(random.exponential(_MEAN_GAP * length))
    begin = own_end + gap if random.random() < 0.5 else own_first - gap - length
    # The bridge moves before and after a passage too: that comes along, if nothing else is in it.
    room = min(2 * length, first, len(other) - end, begin, len(excerpt) - begin - length)
    if room < length or excerpt.states[begin : begin + length].any():
        return excerpt
    if np.count_nonzero(other.states[first - room : end + room]) > length:
        return excerpt
    signal, states = excerpt.signal.copy(), excerpt.states.copy()
    signal[:, begin - room : begin + length + room] += _faded(
        other.signal[:, first - room : end + room], room // 2
    )
    states[begin : begin + length] = state
    passages = np.vstack([excerpt.passages, (begin, begin + length, state)])
    return LabelledExcerpt(signal, states, passages[passages[:, 0].argsort()], excerpt.lane)


class Disturbances:
    """Pieces of `n/a`, drawn by their size: mostly traffic in other lanes, which can hide a faint vehicle."""

    def __init__(self, excerpts: Sequence[LabelledExcerpt], length: int) -> None:
        self._pieces = [
            excerpt.signal[:, first : first + length]
            for excerpt in excerpts
            for first in range(0, len(excerpt) - length, length // 2)
            if not excerpt.states[first : first + length].any()
        ]
        self._chances = np.cumsum(
            [np.mean(piece[:, length // 4 : -length // 4] ** 2) for piece in self._pieces]
        )

    def added(self, excerpt: LabelledExcerpt, place: int, random: np.random.Generator) -> LabelledExcerpt:
        if not self._pieces:
            return excerpt
        piece = self._pieces[np.searchsorted(self._chances, random.random() * self._chances[-1])]
        length = piece.shape[1]
        first = place - int(length * random.uniform(0.2, 0.8))
        if first < 0 or first + length > len(excerpt):
            return excerpt
        signal = excerpt.signal.copy()
        signal[:, first : first + length] += _faded(piece, length // 5)
        return replace(excerpt, signal=signal)


def _passage_at(excerpt: LabelledExcerpt, place: int) -> list[int]:
    return list(excerpt.passages[np.searchsorted(excerpt.passages[:, 0], place, "right") - 1])


def _faded(signal: Floats, samples: int) -> Floats:
    inward = np.minimum(np.arange(signal.shape[1]), np.arange(signal.shape[1])[::-1])
    return signal * np.minimum(inward / max(samples, 1), 1)
