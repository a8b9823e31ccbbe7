"""Notice traffic that nobody has labelled. Learnt as empty road, it teaches the network to find nothing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.spatial import KDTree

from strainwise.classifier.labels import UNLABELLED, WHOLE, Integers, Labelled, LabelledExcerpt, passages_of
from strainwise.errors import StrainwiseError, warn
from strainwise.events import LABELLED
from strainwise.recording import Floats, Segment

FEWEST_TO_VALIDATE = 4
_FEWEST = 5  # look-alikes that make a span suspect
_IMPROBABLE = 5  # nats by which a gap outlasts the longest that chance would give
_NOTED, _MOST_SKIPPED = 0.2, 0.6  # look-alikes between the labels, for each label
_FEWEST_IN_SAMPLE, _MOST_RARE = 20, 0.1  # labels, and their share in classes too rare to validate
_SAY = f"say what is fully labelled in rows with the label {LABELLED}"


def covered(
    sources: Sequence[tuple[Labelled, Segment]], excerpts: Sequence[LabelledExcerpt], more: bool
) -> list[LabelledExcerpt]:
    """The levelled excerpts, less long spans where the labels stop. Labels that cannot serve are refused.

    A user who has said what is labelled is believed. `more` says that most recordings have no labels.
    """
    passages = passages_of(excerpts)
    duration = int(np.median(np.diff(passages[:, :2]))) + 1
    alike, worth = _look_alikes(excerpts, duration)
    gaps = [
        np.flatnonzero(np.diff(e.states == 0, prepend=False, append=False)).reshape(-1, 2) for e in excerpts
    ]
    # The median of exponential waiting times is ln 2 of their mean, and a few long gaps do not move it.
    spacing = duration + np.median(np.diff(np.concatenate(gaps)).tolist() or 0) / np.log(2)
    longest = spacing * (np.log(len(passages)) + _IMPROBABLE)
    result, notes, skipped, beyond = [], list[str](), 0.0, 0.0
    for (item, segment), excerpt, places, own in zip(sources, excerpts, alike, gaps, strict=True):
        states = excerpt.states.copy()
        for first, end in own[np.diff(own)[:, 0] > longest] if item.known == WHOLE else ():
            inside = np.count_nonzero((places >= first) & (places < end))
            if inside >= _FEWEST and worth * inside >= 0.15 * (end - first) / spacing:
                states[first:end] = UNLABELLED
                since, until = (segment.time + sample / segment.rate for sample in (first, end))
                notes.append(
                    f"The labels of {item.recording.name} look partial: from {since:.0f} to {until:.0f} s "
                    f"there are none, yet the signal looks like traffic. That span is left out: {_SAY}."
                )
        skipped += worth * np.count_nonzero(states[places] == 0) * (item.known == WHOLE)
        beyond += worth * np.count_nonzero(states[places] == UNLABELLED)
        result.append(replace(excerpt, states=states))
    fault = (
        f"The labels look partial: beside the {len(passages)} labelled, about {skipped:.0f} more passages "
        "look the same, and would be learnt as empty road. Label every passage in some part of the "
        f"recordings, and {_SAY}. If the others are to be ignored, let such a row cover each whole file."
    )
    if skipped > max(_MOST_SKIPPED * len(passages), 2 * _FEWEST):
        raise StrainwiseError(fault)
    notes += [fault] if skipped > max(_NOTED * len(passages), 2 * _FEWEST) else []
    if more or beyond > max(len(passages), 2 * _FEWEST):
        _check_sample(result)
    for note in notes:
        warn(note)
    return result


def _check_sample(excerpts: Sequence[LabelledExcerpt]) -> None:
    """Validation cannot show what a few labels miss of the traffic. The share of rare classes can."""
    counts = np.bincount(passages_of(excerpts)[:, 2])
    if (
        counts.sum() < _FEWEST_IN_SAMPLE
        or counts[counts < FEWEST_TO_VALIDATE].sum() > _MOST_RARE * counts.sum()
    ):
        raise StrainwiseError(
            f"The labels cover a small part of the traffic, and {counts.sum()} are too few to learn it from. "
            f"Label more with strainwise label: at least {_FEWEST_IN_SAMPLE} passages in all, and "
            f"{FEWEST_TO_VALIDATE} of each class. A few dozen of each give a good model."
        )
    rest, empty, full = (sum(np.count_nonzero(np.sign(e.states) == n) for e in excerpts) for n in (-1, 0, 1))
    if 10 * empty < full < rest:
        raise StrainwiseError(
            f"The {LABELLED} rows cover hardly any time between the passages, so the model could not "
            "learn what an empty road looks like. Let them cover unbroken spans of traffic."
        )


def _look_alikes(excerpts: Sequence[LabelledExcerpt], duration: int) -> tuple[list[Integers], float]:
    """Each excerpt's samples at which a burst outside the labels is like one inside them.

    Only clear cases count, so the second result says how many passages each stands for.
    """
    bursts = [_bursts(excerpt, duration) for excerpt in excerpts]
    labelled = np.concatenate(
        [sizes[e.states[at] > 0] for e, (at, sizes) in zip(excerpts, bursts, strict=True)]
    )
    if not len(labelled):
        return [np.empty(0, np.int64) for _ in excerpts], 0.0
    tree = KDTree(labelled)
    apart = tree.query(labelled, [2])[0][:, 0].clip(max=labelled.shape[1] ** 0.5)
    # The faintest quarter is left out: it may look like noise, or like another lane.
    radius, faint = np.quantile(apart, 0.75), np.quantile(labelled.mean(axis=1), 0.25)
    found = []
    for excerpt, (at, sizes) in zip(excerpts, bursts, strict=True):
        near = excerpt.states.take(at[:, None] + np.array([-1, 0, 1]) * duration // 2, mode="clip")
        free = (near <= 0).all(axis=1) & (sizes.mean(axis=1) >= faint)
        found.append(at[free][tree.query(sizes[free])[0] <= radius])
    clear = np.count_nonzero((apart <= radius) & (labelled.mean(axis=1) >= faint))
    return found, len(passages_of(excerpts)) / max(int(clear), 1)


def _bursts(excerpt: LabelledExcerpt, duration: int) -> tuple[Integers, Floats]:
    """Where the signal over a passage's duration peaks, and each channel's compressed RMS there."""
    hop = -(-duration // 4)
    firsts = np.arange(0, len(excerpt), hop)
    power = uniform_filter1d(np.add.reduceat(excerpt.signal**2, firsts, axis=1, dtype=float) / hop, 5)
    sizes = np.arcsinh(np.sqrt(power.clip(0))).T
    activity = sizes.mean(axis=1)
    peaks = activity == maximum_filter1d(activity, 9)
    return np.minimum(firsts[peaks] + hop // 2, len(excerpt) - 1), sizes[peaks]
