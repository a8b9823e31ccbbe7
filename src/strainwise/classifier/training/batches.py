"""Random training windows, varied so that the network learns more than the recordings at hand."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from strainwise.classifier.features import Features
from strainwise.classifier.labels import UNLABELLED, Integers, LabelledExcerpt, passages_of
from strainwise.classifier.training.overlay import Disturbances, with_neighbour
from strainwise.recording import Floats

_STEPS_IN_BATCH = 2400
_BATCHES_IN_POOL = 4
_BALANCE = 0.7  # 0 draws each passage equally often, and 1 each class
# Shares of the windows.
_ON_PASSAGES, _OTHER_PACE, _WITH_NEIGHBOUR, _DISTURBED, _MASKED = 0.75, 0.75, 0.3, 0.25, 2 / 3
# Deviations: of logarithms for the first two, and in units of the channels' scales for the others.
_PACE, _GAIN, _CROSS_TALK, _OFFSET = 0.12, 0.12, 0.3, 0.5
_WIDEST_MASK = 0.2


class WindowBatch(NamedTuple):
    """Arrays of `[step, window]`. `late` rises from 0 to 1 over the middle third of a passage."""

    inputs: Floats
    states: Integers
    late: Floats


class WindowSampler:
    """Windows never leave their excerpt and are never padded: short ones are batched with each other."""

    def __init__(
        self, excerpts: Sequence[LabelledExcerpt], features: Features, paper: bool, seed: int
    ) -> None:
        self._excerpts, self._features, self._paper = excerpts, features, paper
        self._random = np.random.default_rng(seed)
        self.size = 4 * int(np.clip(round(_STEPS_IN_BATCH / features.window / 4), 1, 12))
        self._owners, self._places, self._chances = _anchors(excerpts, features, paper)
        self._lengths = np.minimum([features.steps(len(s)) for s in excerpts], features.window)[self._owners]
        first, end, states = passages_of(excerpts).T
        sizes = np.sqrt(
            [np.mean(s.signal[:, max(a, 0) : b] ** 2) for s in excerpts for a, b, _ in s.passages]
        )
        self._boldness, self._left = _boldness(sizes, states), 1.0
        # If speeds vary widely, more will come between them.
        self._least_pace, self._least_gain = _spread(end - first, states) / 2, _spread(sizes, states)
        self._disturbances = Disturbances(
            excerpts if features.additive else (), features.window * features.frame
        )
        self._pool: list[Integers] = []

    def draw(self, done: float = 0.0) -> WindowBatch:
        """`done` is the share of the training that has run.

        Changes of gain and pace would blur classes that differ only in size or speed. So they fade, down to
        what the spread within the classes allows.
        """
        self._left = 1 - done
        if not self._pool:
            pool = np.searchsorted(self._chances, self._random.random(self.size * _BATCHES_IN_POOL))
            by_length = pool[np.argsort(self._lengths[pool], kind="stable")]
            self._pool = list(self._random.permutation(by_length.reshape(-1, self.size)))
        anchors = self._pool.pop()
        steps = int(self._lengths[anchors].min())
        windows = [self._window(*self._surroundings(anchor), steps) for anchor in anchors]
        frames, states, late = (np.stack(parts, axis=1) for parts in zip(*windows, strict=True))
        lanes = [self._anchor(anchor)[0].lane for anchor in anchors]
        frames = self._masked(frames) if self._paper else self._varied(frames)
        return WindowBatch(self._features.finished(frames, lanes), states.astype(np.int64), late)

    def _anchor(self, number: int) -> tuple[LabelledExcerpt, int]:
        return self._excerpts[self._owners[number]], int(self._places[number])

    def _surroundings(self, anchor: int) -> tuple[LabelledExcerpt, int]:
        (excerpt, place), luck = self._anchor(anchor), self._random.random()
        if not self._features.additive or luck > _WITH_NEIGHBOUR + _DISTURBED:
            return excerpt, place
        reach = 2 * self._features.window * self._features.frame
        excerpt, place = excerpt.cut(max(place - reach, 0), place + reach), min(place, reach)
        if luck > _WITH_NEIGHBOUR:
            return self._disturbances.added(excerpt, place, self._random), place
        other = self._anchor(int(np.searchsorted(self._chances, self._random.random())))
        return with_neighbour(excerpt, place, *other, self._random), place

    def _window(
        self, excerpt: LabelledExcerpt, place: int, steps: int
    ) -> tuple[Floats, NDArray[np.int16], Floats]:
        random, frame = self._random, self._features.frame
        steady = self._paper or random.random() > _OTHER_PACE
        pace = 1.0 if steady else math.exp(random.normal(0, max(_PACE * self._left, self._least_pace)))
        span = steps * frame * pace
        latest = len(excerpt) - span + random.random() * frame
        first = int(max(min(place - random.random() * span, latest), 0))
        centres = (first + (np.arange(steps) + 0.5) * frame * pace).astype(int)
        states = np.where(centres < len(excerpt), excerpt.states.take(centres, mode="clip"), UNLABELLED)
        late = np.zeros(steps, np.float32)
        if len(excerpt.passages):
            begins, ends, _ = excerpt.passages[excerpt.passages[:, 0].searchsorted(centres, "right") - 1].T
            late[:] = (3 * (centres - begins) / (ends - begins) - 1).clip(0, 1)
        return self._features.frames(excerpt.signal, steps, first, pace), states, late

    def _masked(self, frames: Floats) -> Floats:
        """SpecAugment's frequency masking (Park et al. 2019): two masked copies for each plain window."""
        random, bands = self._random, frames.shape[3]
        for window in np.flatnonzero(random.random(frames.shape[1]) < _MASKED):
            width = random.integers(1, max(int(_WIDEST_MASK * bands), 1) + 1)
            lowest = random.integers(bands - width + 1)
            frames[:, window, :, lowest : lowest + width] = 0
        return frames

    def _varied(self, frames: Floats) -> Floats:
        """As other sensors would have seen it: with other gains, cross-talk and an offset."""
        steps, windows, channels, _ = frames.shape
        strengths = self._random.uniform(0, 1.7, (windows, 1, 1)).astype(np.float32)

        def drawn(deviation: float, rows: int, columns: int) -> Floats:
            return strengths * deviation * self._random.standard_normal((windows, rows, columns), np.float32)

        if self._features.kind != "fsst":
            waves = frames[..., : self._features.taps]
            by_channel = waves.transpose(1, 2, 0, 3).reshape(windows, channels, -1)
            mixing = drawn(_CROSS_TALK * self._boldness / channels**0.5, channels, channels)
            mixing[:, range(channels), range(channels)] = 0  # A channel's own gain is varied below.
            talk = mixing @ by_channel + drawn(_OFFSET, channels, 1)
            waves += talk.reshape(windows, channels, steps, -1).transpose(2, 0, 1, 3)
        gain = _GAIN * self._boldness**0.5
        gain = min(gain, max(gain * self._left, self._least_gain))
        frames *= np.exp(drawn(gain, 1, 1) + drawn(gain, channels, 1))
        return frames


def _anchors(
    excerpts: Sequence[LabelledExcerpt], features: Features, paper: bool
) -> tuple[Integers, Integers, Floats]:
    """Samples to draw windows round: the excerpt, the sample and the cumulative chance of each.

    The paper's lie evenly in time. Most of ours lie on passages, above all those of rare classes.
    """
    spacing = features.window * features.frame // 4
    even = [np.flatnonzero(excerpt.states != UNLABELLED)[::spacing].copy() for excerpt in excerpts]
    middles = [s.passages[:, :2].mean(axis=1).astype(int).clip(0, len(s) - 1) for s in excerpts]
    owners = np.repeat(np.tile(np.arange(len(excerpts)), 2), [len(places) for places in even + middles])
    states = passages_of(excerpts)[:, 2]
    rarity = np.bincount(states)[states] ** -_BALANCE
    share, count = 0 if paper else _ON_PASSAGES, sum(map(len, even))
    chances = np.cumsum(np.concatenate([np.full(count, (1 - share) / count), share * rarity / rarity.sum()]))
    return owners, np.concatenate(even + middles), chances / chances[-1]


def _spread(values: Floats, states: Integers) -> float:
    """The usual deviation of the logarithm within a class."""
    return float(np.median([np.log(values[states == state] + 1e-12).std() for state in np.unique(states)]))


def _boldness(sizes: Floats, states: Integers) -> float:
    """How far windows may be varied. A faint class beside a strong one would drown in cross-talk."""
    usual = [np.median(sizes[states == state]) for state in np.unique(states)]
    return float(np.clip(6 * min(usual) / (max(usual) or 1), 0.1, 1))
