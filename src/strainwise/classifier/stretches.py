"""Labelled signal, and its division into a part to train on and a part to validate on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from strainwise.recording import Floats

Integers = NDArray[np.int64]
UNKNOWN = -1
"""The state of a sample that nobody has labelled. State 0 is the background, and the classes follow."""

_HELD_OUT = 1 / 6
_BLOCKS = 24
FEWEST_TO_VALIDATE = 4


@dataclass(frozen=True, eq=False)
class Stretch:
    """Unbroken `signal[channel, sample]` with a state for each sample.

    `passages` has rows of first sample, sample past the end, and state, in time order.
    """

    signal: Floats
    states: NDArray[np.int16]
    passages: Integers

    def __len__(self) -> int:
        return len(self.states)

    def cut(self, first: int, end: int) -> Stretch:
        inside = (self.passages[:, 1] > first) & (self.passages[:, 0] < end)
        passages = self.passages[inside] - np.array([first, first, 0], np.int64)
        return Stretch(self.signal[:, first:end], self.states[first:end], passages)


def passages_of(stretches: Sequence[Stretch]) -> Integers:
    return np.concatenate([np.empty((0, 3), np.int64), *(stretch.passages for stretch in stretches)])


def known_samples(stretches: Sequence[Stretch]) -> int:
    return sum(int(np.count_nonzero(stretch.states != UNKNOWN)) for stretch in stretches)


def blocks_of(stretches: Sequence[Stretch], shortest: int) -> list[Stretch]:
    """Cut long stretches between passages. Many short recordings stay whole, as they often differ in kind."""
    length = max(known_samples(stretches) // _BLOCKS, shortest)
    blocks: list[Stretch] = []
    for stretch in stretches:
        cuts = {0, len(stretch)}
        for cut in np.linspace(0, len(stretch), len(stretch) // length + 1)[1:-1].astype(int):
            # Midway between the passages on either side, unless the cut is clear of both.
            after = np.searchsorted(stretch.passages[:, 0], cut)
            low = stretch.passages[after - 1, 1] if after else 0
            high = stretch.passages[after, 0] if after < len(stretch.passages) else len(stretch)
            room = min(shortest // 4, (high - low) // 2)
            cuts.add(int(np.clip(cut, low + room, high - room)))
        blocks += [stretch.cut(first, end) for first, end in pairwise(sorted(cuts))]
    return [block for block in blocks if known_samples([block])]


def hold_out(
    blocks: Sequence[Stretch], states: int, random: np.random.Generator
) -> tuple[list[Stretch], list[Stretch]]:
    """Choose validation blocks that hold a sixth of the time and of each class, as nearly as can be.

    Training keeps at least half of each class, and all of a class with very few passages.
    """
    blocks = [blocks[i] for i in random.permutation(len(blocks))]
    counts = np.array([np.bincount(block.passages[:, 2], minlength=states) for block in blocks], float)
    counts[:, 0] = [known_samples([block]) for block in blocks]
    totals = np.maximum(counts.sum(axis=0), 1)
    shares, most = counts / totals, np.where(totals >= FEWEST_TO_VALIDATE, 0.5, 0)
    wanted = np.minimum(np.maximum(_HELD_OUT, 1 / totals), most)
    held = np.zeros(len(blocks), bool)
    for _ in blocks:
        so_far = shares[held].sum(axis=0)
        allowed = ~held & (so_far + shares <= most).all(axis=1)
        gains = np.abs(so_far - wanted).sum() - np.abs(so_far + shares - wanted).sum(axis=1)
        # The first block that helps, not the one that helps most: that would always be the busiest.
        helpful = allowed & (gains > 0.5 * gains[allowed].max(initial=0))
        if not helpful.any():
            break
        held[helpful.argmax()] = True
    return [blocks[i] for i in np.flatnonzero(~held)], [blocks[i] for i in np.flatnonzero(held)]


def at_most(blocks: Sequence[Stretch], samples: int, random: np.random.Generator) -> list[Stretch]:
    """Randomly chosen blocks with that many labelled samples in all."""
    chosen = []
    for index in random.permutation(len(blocks)):
        known = np.flatnonzero(blocks[index].states != UNKNOWN)
        if samples > 0:
            chosen.append(blocks[index] if len(known) <= samples else blocks[index].cut(0, known[samples]))
        samples -= len(known)
    return chosen
