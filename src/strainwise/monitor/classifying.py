"""The passages in a part, as one run of the classifier over the whole record would find them."""

from strainwise.classifier import Classifier
from strainwise.monitor.records import Passage
from strainwise.monitor.window import Window, within

_EDGE = 0.5  # seconds from the end of the data, within which a passage may have been cut short


def classify(classifier: Classifier, window: Window) -> tuple[list[Passage], float]:
    """The passages that meet the part, timed from its start, and its seconds with all the inputs usable."""
    own, names = window.part.own, [spec.name for spec in classifier.inputs]
    recording = window.recording(names, classifier.context, classifier.context)
    if not recording:
        return [], 0.0
    found, rate = classifier.predict_part(recording, own.start), classifier.rate
    passages: list[Passage] = []
    seconds = 0.0
    for span in found.labelled:
        first, end = within(own, span.start, rate, round((span.end - span.start) * rate))
        seconds += (end - first) / rate
        passages += [
            Passage(
                e.start, e.end, e.label, e.confidence, min(e.start - span.start, span.end - e.end) < _EDGE
            )
            for e in found
            if span.start <= e.start < span.end
        ]
    return [p for p in passages if p.end > 1e-4 and p.start < own.end - own.start - 1e-4], seconds
