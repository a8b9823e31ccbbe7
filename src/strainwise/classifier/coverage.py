"""Notice where a user has stopped labelling but the traffic has not."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from strainwise.classifier.labels import WHOLE, Labelled
from strainwise.classifier.stretches import UNKNOWN, Integers, Stretch, passages_of
from strainwise.errors import warn
from strainwise.events import LABELLED
from strainwise.recording import Floats, Segment

_FEWEST = 5  # labelled passages to judge by, and look-alikes to make a span suspect
_IMPROBABLE = 5  # nats by which a gap outlasts the longest that chance would give


def checked(
    sources: Sequence[tuple[Labelled, Segment]], stretches: Sequence[Stretch], consequence: str
) -> list[Stretch]:
    """Warn of spans of levelled stretches that look unlabelled, and mark them unknown.

    A user who has said what is labelled is believed.
    """
    result = []
    for (item, segment), stretch, spans in zip(
        sources, stretches, _unlabelled_traffic(stretches), strict=True
    ):
        states = stretch.states.copy()
        for first, end in spans if item.known == WHOLE else ():
            states[first:end] = UNKNOWN
            since, until = (segment.time + sample / segment.rate for sample in (first, end))
            warn(
                f"The labels of {item.recording.name} look partial: from {since:.0f} to {until:.0f} s there "
                f"are none, yet the signal looks like traffic. {consequence} Say what is fully labelled in "
                f"rows with the label {LABELLED}."
            )
        result.append(replace(stretch, states=states))
    return result


def _unlabelled_traffic(stretches: Sequence[Stretch]) -> list[list[tuple[int, int]]]:
    """For each stretch, the improbably long gaps between labels that are as busy as the rest."""
    passages = passages_of(stretches)
    if len(passages) < _FEWEST:
        return [[] for _ in stretches]
    activity = [np.abs(stretch.signal).mean(axis=0) for stretch in stretches]
    peaks = [own[a:b].max() for s, own in zip(stretches, activity, strict=True) for a, b, _ in s.passages]
    strong, duration = np.median(peaks), int(np.median(np.diff(passages[:, :2]))) + 1
    gaps = [_gaps(stretch) for stretch in stretches]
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


def _gaps(stretch: Stretch) -> Integers:
    return np.flatnonzero(np.diff(stretch.states == 0, prepend=False, append=False)).reshape(-1, 2)
