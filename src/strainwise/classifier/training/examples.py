"""Turn recordings and labels into what a fit trains and validates on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress, pairwise

import numpy as np

from strainwise import io, units
from strainwise.classifier.description import ClassifierSettings
from strainwise.classifier.features import Features
from strainwise.classifier.labels import (
    MOST_LANES,
    UNLABELLED,
    LabelledExcerpt,
    attach,
    classes_of,
    listed,
    passages_of,
)
from strainwise.classifier.passages import usable_segments
from strainwise.classifier.training.coverage import FEWEST_TO_VALIDATE, covered
from strainwise.classifier.training.design import features_for, with_lanes
from strainwise.errors import StrainwiseError, option, warn
from strainwise.events import UNKNOWN, Events
from strainwise.recording import ChannelSpec, Recording

_HELD_OUT = 1 / 6
_BLOCKS = 24


@dataclass(frozen=True)
class TrainingData:
    """The excerpts hold levelled signal, as each one's lane sees it."""

    inputs: tuple[ChannelSpec, ...]
    rate: float
    classes: tuple[str, ...]
    lanes: tuple[str, ...]
    features: Features
    training: Sequence[LabelledExcerpt]
    validation: Sequence[LabelledExcerpt]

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
        labelled, lanes = attach([*recordings, *validate], labels)
        classes = [name for name in classes_of(labelled) if name != UNKNOWN]
        if validate and not any(item.recording.name in apart for item, *_ in labelled):
            raise StrainwiseError(f"No label names {listed(sorted(apart))}. Validate on labelled recordings.")
        specs = _specs(labelled[0][0].recording, inputs)
        rate = max(spec.rate for spec in specs)
        sources = [
            (item, segment)
            for items in labelled
            for segment in usable_segments([items[0].recording], specs, rate, labelled=True)
            for item in items
        ]
        excerpts = [item.excerpt(segment, classes) for item, segment in sources]
        trains = [item.recording.name not in apart for item, _ in sources]
        _check_learnable(list(compress(excerpts, trains)), classes, lanes)

        strains = [units.quantity(spec.unit) in ("strain", "stress") for spec in specs]
        features = features_for(list(compress(excerpts, trains)), settings, strains)
        excerpts = [replace(e, signal=features.levelled(e.signal)) for e in excerpts]
        features = with_lanes(features, list(compress(excerpts, trains)), len(lanes))
        excerpts = [replace(e, signal=features.in_lane(e.signal, e.lane)) for e in excerpts]
        seen = sum(items[0].recording.duration for items in labelled)
        excerpts = covered(sources, excerpts, more=sum(r.duration for r in recordings) > 2 * seen)
        training = list(compress(excerpts, trains))
        validation = [excerpt for excerpt, train in zip(excerpts, trains, strict=True) if not train]
        # Not the user's seed: fits that are to be compared must validate on the same passages.
        random = np.random.default_rng(0)
        training = _blocks_of(training, 2 * features.window * features.frame)
        if not validate:
            training, validation = _hold_out(training, len(classes) + 1, random)
        if settings.hours:
            training = at_most(training, round(settings.hours * 3600 * rate * max(len(lanes), 1)), random)
            if not len(passages_of(training)):
                raise StrainwiseError(f"{option('hours', settings.hours)} leaves no passage. Allow more.")
        if rare := _absent(validation, classes):
            warn(
                f"Too few passages to validate {listed(rare)}: the validation scores and the confidence say "
                "nothing about them. Label more, spread over the recordings, or merge classes."
            )
        return cls(specs, rate, tuple(classes), tuple(lanes), features, training, validation)


def _specs(recording: Recording, inputs: Sequence[str] | None) -> tuple[ChannelSpec, ...]:
    names = recording.names if inputs is None else io.match_channels(inputs, recording)
    if not names or len(set(names)) < len(names):
        raise StrainwiseError(f"Name each input once, and at least one, not: {', '.join(names) or 'none'}.")
    return tuple(ChannelSpec.of(recording.channel(name)) for name in names)


def _check_learnable(
    excerpts: Sequence[LabelledExcerpt], classes: Sequence[str], lanes: Sequence[str]
) -> None:
    if not classes:
        raise StrainwiseError("The labels hold no passage with a class. Label some first: strainwise label")
    used = {excerpt.lane for excerpt in excerpts if len(excerpt.passages)}
    if absent := _absent(excerpts, classes) + [f"lane {n}" for i, n in enumerate(lanes) if i not in used]:
        raise StrainwiseError(
            f"There is nothing to learn {listed(absent)} from: no such passage lies where a training "
            "recording has all inputs. Label some there, leave out a dead input, or delete its rows."
        )


def _absent(excerpts: Sequence[LabelledExcerpt], classes: Sequence[str]) -> list[str]:
    present = set(passages_of(excerpts)[:, 2])
    return [name for state, name in enumerate(classes, 1) if state not in present]


def known_samples(excerpts: Sequence[LabelledExcerpt]) -> int:
    return sum(int(np.count_nonzero(excerpt.states != UNLABELLED)) for excerpt in excerpts)


def _blocks_of(excerpts: Sequence[LabelledExcerpt], shortest: int) -> list[LabelledExcerpt]:
    """Cut long excerpts between passages. Many short recordings stay whole, as they often differ in kind."""
    length = max(known_samples(excerpts) // _BLOCKS, shortest)
    blocks: list[LabelledExcerpt] = []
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
    blocks: Sequence[LabelledExcerpt], states: int, random: np.random.Generator
) -> tuple[list[LabelledExcerpt], list[LabelledExcerpt]]:
    """Choose validation blocks with a sixth of the time, of each class and of each lane, or nearly so.

    Training keeps at least half of each class, and all of a class with very few passages.
    """
    blocks = [blocks[i] for i in random.permutation(len(blocks))]
    counts = np.array([np.bincount(block.passages[:, 2], minlength=states) for block in blocks], float)
    counts[:, 0] = [known_samples([block]) for block in blocks]
    counts = np.c_[
        counts, [np.arange(1, MOST_LANES) == b.lane for b in blocks] * counts[:, 1:].sum(1)[:, None]
    ]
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


def at_most(
    blocks: Sequence[LabelledExcerpt], samples: int, random: np.random.Generator
) -> list[LabelledExcerpt]:
    """Randomly chosen blocks with that many labelled samples in all."""
    chosen = []
    for index in random.permutation(len(blocks)):
        known = np.flatnonzero(blocks[index].states != UNLABELLED)
        if samples > 0:
            chosen.append(blocks[index] if len(known) <= samples else blocks[index].cut(0, known[samples]))
        samples -= len(known)
    return chosen
