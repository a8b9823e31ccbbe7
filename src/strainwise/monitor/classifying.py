"""The passages in a part, as one run of the classifier over the whole record would find them."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from strainwise.classifier import Classifier, scoring
from strainwise.dsp import segments
from strainwise.monitor.records import Passage
from strainwise.monitor.window import Window, within
from strainwise.recording import Segment

_EDGE = 0.5  # seconds from the end of the data, within which a passage may have been cut short


def classify(classifier: Classifier, window: Window) -> tuple[list[Passage], float]:
    """The passages that meet the part, timed from its start, and its seconds with all the inputs usable."""
    own, names = window.part.own, [spec.name for spec in classifier.inputs]
    recording = window.recording(names, classifier.context, classifier.context)
    if not recording:
        return [], 0.0
    passages: list[Passage] = []
    seconds = 0.0
    for segment in segments.split(segments.align(recording, classifier.inputs, classifier.rate)):
        first, end = within(own, segment.time, segment.rate, len(segment.values))
        if first < end:
            seconds += (end - first) / segment.rate
            passages += _passages(classifier, segment, own.start)
    return [p for p in passages if p.end > 1e-4 and p.start < own.end - own.start - 1e-4], seconds


def _passages(classifier: Classifier, segment: Segment, zero: float) -> Iterator[Passage]:
    # The network's windows begin at its first sample. Mirroring the signal back to a point on a fixed grid
    # of time puts them in the same places however the record was cut. The baseline goes by the clock.
    grid = scoring.stride(classifier.features) * classifier.features.frame
    sample = math.floor((zero + segment.time) * classifier.rate + 0.3)
    lead = sample % grid
    clock = (sample - lead) / segment.rate
    padded = replace(segment, values=np.pad(segment.values, ((lead, 0), (0, 0)), "symmetric"), time=clock)
    first, last = segment.time, segment.time + len(segment.values) / segment.rate
    for event in classifier.predict_segment(padded):
        start, end = (first + (time - clock) - lead / segment.rate for time in (event.start, event.end))
        if end > first + 1.5 * classifier.features.frame / segment.rate:
            cut = start < first + _EDGE or end > last - _EDGE
            yield Passage(max(start, first), end, event.label, event.confidence, cut)
