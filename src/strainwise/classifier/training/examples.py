"""Turn recordings and labels into what a fit trains and validates on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from strainwise import units
from strainwise.classifier import coverage
from strainwise.classifier.description import ClassifierSettings
from strainwise.classifier.features import Features
from strainwise.classifier.labels import UNLABELLED, Excerpt, attach, classes_of, listed, passages_of
from strainwise.classifier.passages import usable_segments
from strainwise.classifier.training.design import features_for
from strainwise.errors import StrainwiseError, option, warn
from strainwise.events import Events
from strainwise.recording import ChannelSpec, Recording

_HELD_OUT = 1 / 6
_BLOCKS = 24
_FEWEST_TO_VALIDATE = 4


@dataclass(frozen=True)
class TrainingData:
    """The excerpts hold levelled signal."""

    inputs: tuple[ChannelSpec, ...]
    rate: float
    classes: tuple[str, ...]
    features: Features
    training: Sequence[Excerpt]
    validation: Sequence[Excerpt]

    @classmethod
    def of(
        cls,
        recordings: Sequence[Recording],
        validate: Sequence[Recording],
        labels: Events,
        inputs: Sequence[str] | None,
        settings: ClassifierSettings,
    ) -> TrainingData:
        apart = {recording.name for recording in validate}
        # A file that was given for both, perhaps with its folder, only validates.
        given = {recording.path.resolve() if recording.path else recording for recording in validate}
        recordings = [r for r in recordings if (r.path.resolve() if r.path else r) not in given]
        labelled = attach([*recordings, *validate], labels)
        classes = classes_of(labelled)
        if validate and not any(item.recording.name in apart for item in labelled):
            raise StrainwiseError(f"No label names {listed(sorted(apart))}. Validate on labelled recordings.")
        specs = _specs(labelled[0].recording, inputs)
        rate = max(spec.rate for spec in specs)
        sources = [
            (item, s)
            for item in labelled
            for s in usable_segments([item.recording], specs, rate, labelled=True)
        ]
        raw = [item.excerpt(segment, classes) for item, segment in sources]
        trains = [item.recording.name not in apart for item, _ in sources]
        own = [excerpt for excerpt, train in zip(raw, trains, strict=True) if train]
        _check_learnable(own, classes)

        features = features_for(
            own, settings, [units.quantity(s.unit) in ("strain", "stress") for s in specs]
        )
        levelled = [replace(excerpt, signal=features.levelled(excerpt.signal)) for excerpt in raw]
        levelled = coverage.checked(sources, levelled, "That span is left out.")
        training = [excerpt for excerpt, train in zip(levelled, trains, strict=True) if train]
        validation = [excerpt for excerpt, train in zip(levelled, trains, strict=True) if not train]
        # Not the user's seed: fits that are to be compared must validate on the same passages.
        random = np.random.default_rng(0)
        training = _blocks_of(training, 2 * features.window * features.frame)
        if not validate:
            training, validation = _hold_out(training, len(classes) + 1, random)
        if settings.hours:
            training = at_most(training, round(settings.hours * 3600 * rate), random)
            if not len(passages_of(training)):
                raise StrainwiseError(f"{option('hours', settings.hours)} leaves no passage. Allow more.")
        if rare := _absent(validation, classes):
            warn(
                f"Too few passages to validate {listed(rare)}: the validation scores and the confidence say "
                "nothing about them. Label more, spread over the recordings, or merge classes."
            )
        return cls(specs, rate, tuple(classes), features, training, validation)


def _specs(recording: Recording, inputs: Sequence[str] | None) -> tuple[ChannelSpec, ...]:
    names = recording.names if inputs is None else list(inputs)
    if not names or len(set(names)) < len(names):
        raise StrainwiseError(f"Name each input once, and at least one, not: {', '.join(names) or 'none'}.")
    return tuple(ChannelSpec.of(recording.channel(name)) for name in names)


def _check_learnable(excerpts: Sequence[Excerpt], classes: Sequence[str]) -> None:
    if not classes:
        raise StrainwiseError("The labels hold no passage. Label some first: strainwise label")
    if absent := _absent(excerpts, classes):
        raise StrainwiseError(
            f"There is nothing to learn {listed(absent)} from: no such passage lies where a training "
            "recording has all inputs. Label some there, leave out a dead input, or delete the class."
        )


def _absent(excerpts: Sequence[Excerpt], classes: Sequence[str]) -> list[str]:
    present = set(passages_of(excerpts)[:, 2])
    return [name for state, name in enumerate(classes, 1) if state not in present]


def known_samples(excerpts: Sequence[Excerpt]) -> int:
    return sum(int(np.count_nonzero(excerpt.states != UNLABELLED)) for excerpt in excerpts)


def _blocks_of(excerpts: Sequence[Excerpt], shortest: int) -> list[Excerpt]:
    """Cut long excerpts between passages. Many short recordings stay whole, as they often differ in kind."""
    length = max(known_samples(excerpts) // _BLOCKS, shortest)
    blocks: list[Excerpt] = []
    for excerpt in excerpts:
        cuts = {0, len(excerpt)}
        for cut in np.linspace(0, len(excerpt), len(excerpt) // length + 1)[1:-1].astype(int):
            # Midway between the passages on either side, unless the cut is clear of both.
            after = np.searchsorted(excerpt.passages[:, 0], cut)
            low = excerpt.passages[after - 1, 1] if after else 0
            high = excerpt.passages[after, 0] if after < len(excerpt.passages) else len(excerpt)
            room = min(shortest // 4, (high - low) // 2)
            cuts.add(int(np.clip(cut, low + room, high - room)))
        blocks += [excerpt.cut(first, end) for first, end in pairwise(sorted(cuts))]
    return [block for block in blocks if known_samples([block])]


def _hold_out(
    blocks: Sequence[Excerpt], states: int, random: np.random.Generator
) -> tuple[list[Excerpt], list[Excerpt]]:
    """Choose validation blocks that hold a sixth of the time and of each class, as nearly as can be.

    Training keeps at least half of each class, and all of a class with very few passages.
    """
    blocks = [blocks[i] for i in random.permutation(len(blocks))]
    counts = np.array([np.bincount(block.passages[:, 2], minlength=states) for block in blocks], float)
    counts[:, 0] = [known_samples([block]) for block in blocks]
    totals = np.maximum(counts.sum(axis=0), 1)
    shares, most = counts / totals, np.where(totals >= _FEWEST_TO_VALIDATE, 0.5, 0)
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


def at_most(blocks: Sequence[Excerpt], samples: int, random: np.random.Generator) -> list[Excerpt]:
    """Randomly chosen blocks with that many labelled samples in all."""
    chosen = []
    for index in random.permutation(len(blocks)):
        known = np.flatnonzero(blocks[index].states != UNLABELLED)
        if samples > 0:
            chosen.append(blocks[index] if len(known) <= samples else blocks[index].cut(0, known[samples]))
        samples -= len(known)
    return chosen
