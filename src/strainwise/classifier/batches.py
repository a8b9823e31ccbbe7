"""Random training windows, varied so that the network learns more than the recordings at hand."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from strainwise.classifier.features import Features
from strainwise.classifier.stretches import UNKNOWN, Integers, Stretch, passages_of
from strainwise.recording import Floats

K = dict(
    batch=16,
    on_passage=0.75,
    balance=0.5,
    pace=0.15,
    paced=0.7,
    gain=0.05,
    cgain=0.03,
    mix=0.03,
    offset=0.2,
    noise=0.0,
    drop=0.0,
    rot=0.0,
)
_BATCHES_IN_POOL = 4
_MASKED_SHARE, _WIDEST_MASK = 2 / 3, 0.2


class Batch(NamedTuple):
    """Arrays of `[step, window]`. `late` is the share of its passage that has gone by, made steep."""

    inputs: Floats
    states: Integers
    late: Floats


def batches(
    stretches: Sequence[Stretch], features: Features, paper: bool, random: np.random.Generator
) -> Iterator[Batch]:
    """Windows never leave their stretch and are never padded: short ones are batched with each other."""
    size = K["batch"]
    lengths = np.array([-(-len(stretch) // features.frame) for stretch in stretches]).clip(
        max=features.window
    )
    owners, places, chances = _anchors(stretches, features, paper)
    while True:
        pool = np.searchsorted(chances, random.random(size * _BATCHES_IN_POOL))
        pool = pool[np.argsort(lengths[owners[pool]], kind="stable")].reshape(-1, size)
        for drawn in random.permutation(pool):
            steps = int(lengths[owners[drawn]].min())
            windows = [
                _window(stretches[owners[i]], places[i], steps, features, paper, random) for i in drawn
            ]
            frames, states, late = (np.stack(parts, axis=1) for parts in zip(*windows, strict=True))
            frames = _masked(frames, random) if paper else _varied(frames, features, random)
            yield Batch(features.finished(frames), states.astype(np.int64), late)


def _anchors(
    stretches: Sequence[Stretch], features: Features, paper: bool
) -> tuple[Integers, Integers, Floats]:
    """Samples to draw windows round: the stretch, the sample and the cumulative chance of each.

    The paper's lie evenly in time. Most of ours lie on passages, above all those of rare classes.
    """
    spacing = max(features.window * features.frame // 4, 1)
    even = [np.flatnonzero(stretch.states != UNKNOWN)[::spacing] for stretch in stretches]
    middles = [s.passages[:, :2].mean(axis=1).astype(int).clip(0, len(s) - 1) for s in stretches]
    owners = np.repeat(np.tile(np.arange(len(stretches)), 2), [len(places) for places in even + middles])
    states = passages_of(stretches)[:, 2]
    rarity = np.bincount(states)[states] ** -K["balance"]
    share, count = 0 if paper else K["on_passage"], sum(map(len, even))
    chances = np.cumsum(np.concatenate([np.full(count, (1 - share) / count), share * rarity / rarity.sum()]))
    return owners, np.concatenate(even + middles), chances / chances[-1]


def _window(
    stretch: Stretch, anchor: int, steps: int, features: Features, paper: bool, random: np.random.Generator
) -> tuple[Floats, Integers, Floats]:
    pace = 1.0 if paper or random.random() > K["paced"] else np.exp(random.uniform(-K["pace"], K["pace"]))
    span = steps * features.frame * pace
    first = int(
        max(min(anchor - random.random() * span, len(stretch) - span + random.random() * features.frame), 0)
    )
    centres = (first + (np.arange(steps) + 0.5) * features.frame * pace).astype(int)
    states = np.where(centres < len(stretch), stretch.states.take(centres, mode="clip"), UNKNOWN)
    late = np.zeros(steps, np.float32)
    if len(stretch.passages):
        begins, ends, _ = stretch.passages[np.searchsorted(stretch.passages[:, 0], centres, "right") - 1].T
        late[:] = (3 * (centres - begins) / (ends - begins) - 1).clip(0, 1)
    return features.frames(stretch.signal, steps, first, pace), states, late


def _masked(frames: Floats, random: np.random.Generator) -> Floats:
    """SpecAugment's frequency masking (Park et al. 2019): two masked copies for each plain window."""
    bands = frames.shape[3]
    for window in np.flatnonzero(random.random(frames.shape[1]) < _MASKED_SHARE):
        width = random.integers(1, max(int(_WIDEST_MASK * bands), 1) + 1)
        lowest = random.integers(bands - width + 1)
        frames[:, window, :, lowest : lowest + width] = 0
    return frames


def _varied(frames: Floats, features: Features, random: np.random.Generator) -> Floats:
    """As other sensors would have seen it: with other gains, a little cross-talk and an offset."""
    _, windows, channels, _ = frames.shape
    gains = np.exp(
        random.normal(0, K["gain"], (windows, 1)) + random.normal(0, K["cgain"], (windows, channels))
    )
    if features.kind != "fsst":
        waves = frames[..., : features.taps]
        talk = random.normal(0, K["mix"] / np.sqrt(channels), (windows, channels, channels))
        mixed = (np.eye(channels) + talk).astype(np.float32) @ waves.transpose(1, 2, 0, 3).reshape(
            windows, channels, -1
        )
        mixed += random.normal(0, K["offset"], (windows, channels, 1)).astype(np.float32)
        if K["noise"]:
            mixed += K["noise"] * random.standard_normal(mixed.shape, np.float32)
        waves[:] = mixed.reshape(windows, channels, len(frames), -1).transpose(2, 0, 1, 3)
    if K["drop"]:
        gains *= random.random(gains.shape) > K["drop"]
    frames *= gains[:, :, None].astype(np.float32)
    return frames
