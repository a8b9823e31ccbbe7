"""The damage in one or more recordings: what `strainwise fatigue` does."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from strainwise import progress, units
from strainwise.errors import StrainwiseError, nearest, warn
from strainwise.events import BACKGROUND, Events
from strainwise.fatigue import attribution as rule
from strainwise.fatigue.curves import SNCurve
from strainwise.fatigue.cycles import RULES
from strainwise.fatigue.joining import Input, by_clock, end_to_end
from strainwise.fatigue.kernel import Indices, Values
from strainwise.fatigue.results import Assessment
from strainwise.fatigue.stream import Stream
from strainwise.fatigue.stress import MeanStress, Scale
from strainwise.fatigue.totals import Totals
from strainwise.files import PathLike
from strainwise.recording import Recording


def assess(
    recordings: PathLike | Recording | Sequence[PathLike | Recording],
    channels: Sequence[str],
    curve: SNCurve | str,
    *,
    scale: float | None = None,
    events: Events | None = None,
    separate: bool = False,
    in_order: bool = False,
    mean_stress: str = "none",
    residue: str = "half",
    exclude: Collection[str] = (),
    rate: float | None = None,
) -> Assessment:
    """Count files or recordings as one record, or each alone, and sum the damage, in bounded memory."""
    curve = SNCurve.parse(curve) if isinstance(curve, str) else curve
    correction, skip = MeanStress.parse(mean_stress), _skipped(exclude)
    channels = [channels] if isinstance(channels, str) else [*dict.fromkeys(channels)]
    sources = [recordings] if isinstance(recordings, str | os.PathLike | Recording) else [*recordings]
    if not sources or not channels or residue not in RULES:
        raise StrainwiseError(
            "Give at least one recording and one channel, and 'half' or 'repeat' for residue."
        )
    given = [Input.of(source, channels, rate) for source in progress.track(sources, "Reading")]
    clocked = None if separate or in_order else by_clock(given)
    inputs = clocked or end_to_end(given)
    labels, classes, passages = _passages(events, inputs, separate)
    totals, streams, factors = {}, {}, {name: _factors(name, inputs) for name in channels}
    duration = sum(each.seconds for each in inputs)
    for name in channels:
        scaled = Scale.of(name, inputs[0].quality[name].unit, curve, scale)
        totals[name] = own = Totals(curve, scaled, correction, skip, inputs, duration, classes)
        streams[name] = Stream(skip, own.add_cycles, own.add_span)

    for number, file in enumerate(progress.track(inputs, "Counting")):
        marks = {name: rule.suspect(found.spans, found.rate) for name, found in file.quality.items()}
        for channel, time, values in file.stretches(file.repeated or -math.inf):
            grid = (channel.rate, len(values))
            passage = rule.span_of_samples(passages, file.offset + time, *grid)
            flags = rule.marked(marks[channel.name], time, *grid)
            converted = values.astype(np.float64) * factors[channel.name][number]
            streams[channel.name].push(
                rule.Trace(converted, channel.rate, file.offset + time, passage, flags)
            )
        if separate or file is inputs[-1]:
            for name in channels:
                streams[name].finish(residue)
                totals[name].end_count(file.head.name)

    conventions = {
        "counting": RULES[residue],
        "stress": "ranges, not amplitudes",
        "mean stress": str(correction),
    }
    if len(inputs) > 1:
        joined = "joined by their clocks" if clocked else "joined in the order given"
        repeated = sum(each.repeated for each in inputs)
        twice = f"; {repeated:.6g} s that two files hold count once" if repeated else ""
        conventions["files"] = "each counted alone, and the damage added" if separate else joined + twice
    if events is not None:
        conventions["attribution"] = rule.RULE
    results = [totals[name].result(name, labels, separate) for name in channels]
    return Assessment(curve, [each.head.name for each in inputs], conventions, results)


def _skipped(exclude: Collection[str]) -> int:
    skip = rule.MISSING | rule.DEAD
    for kind in [exclude] if isinstance(exclude, str) else exclude:
        if (flag := rule.SUSPECT.get(kind.lower().removesuffix("s"))) is None:
            raise StrainwiseError(f"Cannot exclude {kind!r}. {nearest(kind, rule.SUSPECT)}")
        skip |= flag
    return skip


def _factors(name: str, inputs: Sequence[Input]) -> list[float]:
    """What turns each file's channel into the first file's unit."""
    unit, factors = inputs[0].quality[name].unit, []
    for file in inputs:
        if (factor := units.factor(file.quality[name].unit, unit)) is None:
            raise StrainwiseError(
                f"{name!r} is in {unit or 'no unit'} in {inputs[0].head.name}, but in "
                f"{file.quality[name].unit or 'no unit'} in {file.head.name}. Give both the same unit."
            )
        factors.append(factor)
    return factors


def _passages(
    events: Events | None, inputs: Sequence[Input], separate: bool
) -> tuple[list[str] | None, Indices, Values]:
    """The class names, each passage's class, and the passages' spans on the common axis."""
    if events is None:
        return None, np.zeros(1, np.int64), np.empty(0)
    names = Counter(each.head.name for each in inputs)
    if twins := [name for name, count in names.items() if count > 1]:
        raise StrainwiseError(
            f"Two files are named {twins[0]}, so the events cannot tell them apart. Rename one."
        )
    known = {event.file for event in events}
    if known and known.isdisjoint(names):
        first = inputs[0].head.name
        raise StrainwiseError(f"No event is in {first} or the other files given. {nearest(first, known)}")
    if bare := [name for name in names if name not in known]:
        warn(f"There are no events for {', '.join(bare[:5])}, so the damage there is unattributed.")
    rows = [(each, e) for each in inputs for e in events.of(each.head) if e.label != BACKGROUND]
    if astray := [e for each, e in rows if e.start > each.seconds or e.end < max(e.start, 0)]:
        raise StrainwiseError(
            f"The event from {astray[0].start:g} to {astray[0].end:g} s lies outside {astray[0].file}. Give "
            "times in seconds from the file's first sample."
        )
    labels = [*sorted({e.label for _, e in rows} - {rule.UNATTRIBUTED}), rule.UNATTRIBUTED]
    classes = np.array([*(labels.index(e.label) for _, e in rows), len(labels) - 1])
    spans = np.array([(e.start, e.end) for _, e in rows]).reshape(-1, 2)
    if separate:  # A passage runs on into the next file only if the files are joined.
        spans = np.clip(spans, 0, np.array([each.seconds - each.step for each, _ in rows])[:, None])
    return labels, classes, spans + np.array([each.offset for each, _ in rows])[:, None]
