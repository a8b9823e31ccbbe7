"""The passages in a part, as one run over the whole record would find them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from strainwise.channel import source_names
from strainwise.derive.formulas import reach
from strainwise.dsp.alignment.segments import align, split
from strainwise.errors import collected_warnings
from strainwise.events import UNKNOWN, Event
from strainwise.fatigue.assessment.attribution import VEHICLE
from strainwise.monitor.booking.records import Passage
from strainwise.monitor.booking.signals import Signals
from strainwise.monitor.booking.window import within
from strainwise.monitor.period import Period, load
from strainwise.monitor.site import Site
from strainwise.recording import Recording

_EDGE = 0.5  # seconds from the end of the data, within which a passage may have been cut short


def find_passages(signals: Signals, site: Site, period: Period) -> tuple[list[Passage], float]:
    """The passages that meet the part, timed from its start, and its seconds in which they could be seen."""
    own, events = signals.window.part.own, None
    seen: list[tuple[float, float]] = []
    if site.weighing:
        weighing = load(site, site.weighing, period.models.weighing, "weighing model")
        if recording := _inputs(signals, weighing):
            with collected_warnings():  # The ledger lists the holes, and the context's ends cut vehicles.
                events, seen = list(weighing.predict(recording)), _usable(recording)
    if site.classifier:
        classifier = load(site, site.classifier, period.models.classifier, "classifier")
        if recording := _inputs(signals, classifier):
            found = classifier.predict_part(recording, own.start)
            events, seen = (
                _weighed(found.rows, events or []),
                [(span.start, span.end) for span in found.labelled],
            )
    if not (site.weighing or site.classifier):
        from strainwise.dsp.passages import CONTEXT, passages

        if recording := signals.recording(period.traffic, CONTEXT):
            events = [replace(event, label=VEHICLE) for event in passages(recording, zero=own.start)]
            seen = _usable(recording)
    rate, edges = own.source.scan.fastest, np.array(seen).ravel()
    spans = (within(own, start, rate, round((end - start) * rate)) for start, end in seen)
    meeting = (e for e in events or () if e.end > 1e-4 and e.start < own.end - own.start - 1e-4)
    return [
        Passage(e, bool(np.abs(edges[:, None] - [e.start, e.end]).min(initial=np.inf) < _EDGE))
        for e in sorted(meeting, key=lambda event: event.start)
    ], sum(end - first for first, end in spans) / rate


def _inputs(signals: Signals, model: Any) -> Recording | None:
    return signals.recording(source_names(model.inputs), model.context + reach(model.inputs))


def _usable(recording: Recording) -> list[tuple[float, float]]:
    return [(s.time, s.time + len(s.values) / s.rate) for s in split(align(recording, recording.names))]


def _weighed(classified: Sequence[Event], weighed: Sequence[Event]) -> list[Event]:
    """Each classified passage with the weighing that overlaps it most. The other weighings are unknown."""
    if not (classified and weighed):
        return [*classified, *(replace(event, label=UNKNOWN) for event in weighed)]
    ours, theirs = (np.array([(e.start, e.end) for e in events]) for events in (classified, weighed))
    low, high = (
        pick.outer(ours[:, side], theirs[:, side]) for side, pick in enumerate((np.maximum, np.minimum))
    )
    share = (high - low) / (np.diff(ours) + np.diff(theirs).T - (high - low))
    found, free = list(classified), dict(enumerate(weighed))
    taken: set[int] = set()
    for i, j in sorted(np.argwhere(share > 0).tolist(), key=lambda pair: -share[pair[0], pair[1]]):
        if i not in taken and j in free and classified[i].lane in (None, weighed[j].lane):
            one, other = classified[i], free.pop(j)
            found[i] = replace(
                other,
                start=one.start,
                end=one.end,
                label=one.label,
                confidence=one.confidence,
                other=one.other + other.other,
            )
            taken.add(i)
    return [*found, *(replace(event, label=UNKNOWN) for event in free.values())]
