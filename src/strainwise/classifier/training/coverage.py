"""Notice where a user has stopped labelling but the traffic has not."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from strainwise.classifier.labels import UNLABELLED, WHOLE, Integers, Labelled, LabelledExcerpt, passages_of
from strainwise.errors import warn
from strainwise.events import LABELLED
from strainwise.recording import Floats, Segment

_FEWEST = 5  # labelled passages to judge by, and look-alikes to make a span suspect
_IMPROBABLE = 5  # nats by which a gap outlasts the longest that chance would give


def checked(
    sources: Sequence[tuple[Labelled, Segment]], excerpts: Sequence[LabelledExcerpt], consequence: str
) -> list[LabelledExcerpt]:
    """Warn of spans of levelled excerpts that look unlabelled, and mark them so.

    A user who has said what is labelled is believed.
    """
    result = []
    for (item, segment), excerpt, spans in zip(sources, excerpts, _unlabelled_traffic(excerpts), strict=True):
        states = excerpt.states.copy()
        for first, end in spans if item.known == WHOLE else ():
            states[first:end] = UNLABELLED
            since, until = (segment.time + sample / segment.rate for sample in (first, end))
            warn(
                f"The labels of {item.recording.name} look partial: from {since:.0f} to {until:.0f} s there "
                f"are none, yet the signal looks like traffic. {consequence} Say what is fully labelled in "
                f"rows with the label {LABELLED}."
            )
        result.append(replace(excerpt, states=states))
    return result


def _unlabelled_traffic(excerpts: Sequence[LabelledExcerpt]) -> list[list[tuple[int, int]]]:
    """For each excerpt, the improbably long gaps between labels that are as busy as the rest."""
    passages = passages_of(excerpts)
    if len(passages) < _FEWEST:
        return [[] for _ in excerpts]
    activity = [np.abs(excerpt.signal).mean(axis=0) for excerpt in excerpts]
    peaks = [own[a:b].max() for s, own in zip(excerpts, activity, strict=True) for a, b, _ in s.passages]
    strong, duration = np.median(peaks), int(np.median(np.diff(passages[:, :2]))) + 1
    gaps = [_gaps(excerpt) for excerpt in excerpts]
    # The median of exponential waiting times is ln 2 of their mean, and a few long gaps do not move it.
    spacing = duration + np.median(np.diff(np.concatenate(gaps)).tolist() or 0) / np.log(2)
    longest = spacing * (np.log(len(passages)) + _IMPROBABLE)

    def busy(span: Floats) -> bool:
        loud = np.maximum.reduceat(span, np.arange(0, len(span), duration)) > strong
        bursts = np.count_nonzero(np.diff(loud.astype(int), prepend=0) > 0)
        return bool(bursts >= max(_FEWEST, 0.15 * len(span) / spacing))

    return [
        [(a, b) for a, b in own_gaps.tolist() if b - a > longest and busy(own[a:b])]
        for own_gaps, own in zip(gaps, activity, strict=True)
    ]


def _gaps(excerpt: LabelledExcerpt) -> Integers:
    return np.flatnonzero(np.diff(excerpt.states == 0, prepend=False, append=False)).reshape(-1, 2)
