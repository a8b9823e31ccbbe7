"""Turn recordings and labels into what a fit trains and validates on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from strainwise import units
from strainwise.classifier import coverage
from strainwise.classifier.features import Features
from strainwise.classifier.labels import attach, classes_of, listed
from strainwise.classifier.settings import Settings
from strainwise.classifier.stretches import Stretch, at_most, blocks_of, hold_out, passages_of
from strainwise.classifier.usable import usable_segments
from strainwise.errors import StrainwiseError, warn
from strainwise.events import Events
from strainwise.recording import ChannelSpec, Recording


@dataclass(frozen=True)
class Examples:
    """The stretches hold levelled signal."""

    inputs: tuple[ChannelSpec, ...]
    rate: float
    classes: tuple[str, ...]
    features: Features
    training: Sequence[Stretch]
    validation: Sequence[Stretch]

    @classmethod
    def of(
        cls,
        recordings: Sequence[Recording],
        validate: Sequence[Recording],
        labels: Events,
        inputs: Sequence[str] | None,
        settings: Settings,
    ) -> Examples:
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
        raw = [item.stretch(segment, classes) for item, segment in sources]
        trains = [item.recording.name not in apart for item, _ in sources]
        own = [stretch for stretch, train in zip(raw, trains, strict=True) if train]
        _check_learnable(own, classes)

        features = Features.design(
            own, settings, [units.quantity(s.unit) in ("strain", "stress") for s in specs]
        )
        levelled = [replace(stretch, signal=features.levelled(stretch.signal)) for stretch in raw]
        levelled = coverage.checked(sources, levelled, "That span is left out.")
        training = [stretch for stretch, train in zip(levelled, trains, strict=True) if train]
        validation = [stretch for stretch, train in zip(levelled, trains, strict=True) if not train]
        # Not the user's seed: fits that are to be compared must validate on the same passages.
        random = np.random.default_rng(0)
        training = blocks_of(training, 2 * features.window * features.frame)
        if not validate:
            training, validation = hold_out(training, len(classes) + 1, random)
        if settings.hours:
            training = at_most(training, round(settings.hours * 3600 * rate), random)
            if not len(passages_of(training)):
                raise StrainwiseError(f"The {settings.hours:g} hours chosen hold no passage. Allow more.")
        if rare := _absent(validation, classes):
            warn(
                f"Too few passages to validate {listed(rare)}: the validation scores and the confidence say "
                "nothing about them. Label more, spread over the recordings, or merge classes."
            )
        return cls(specs, rate, tuple(classes), features, training, validation)


def _specs(recording: Recording, inputs: Sequence[str] | None) -> tuple[ChannelSpec, ...]:
    names = recording.names if inputs is None else [inputs] if isinstance(inputs, str) else list(inputs)
    if not names or len(set(names)) < len(names):
        raise StrainwiseError(f"Name each input once, and at least one, not: {', '.join(names) or 'none'}.")
    return tuple(ChannelSpec.of(recording.channel(name)) for name in names)


def _check_learnable(stretches: Sequence[Stretch], classes: Sequence[str]) -> None:
    if not classes:
        raise StrainwiseError("The labels hold no passage. Label some first: strainwise label")
    if absent := _absent(stretches, classes):
        raise StrainwiseError(
            f"There is nothing to learn {listed(absent)} from: no such passage lies where a training "
            "recording has all inputs. Label some there, leave out a dead input, or delete the class."
        )


def _absent(stretches: Sequence[Stretch], classes: Sequence[str]) -> list[str]:
    present = set(passages_of(stretches)[:, 2])
    return [name for state, name in enumerate(classes, 1) if state not in present]
