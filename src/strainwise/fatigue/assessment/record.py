"""The damage in one or more recordings: what `strainwise fatigue` does."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from strainwise import io, progress
from strainwise.dsp.screening import Screening
from strainwise.errors import StrainwiseError, nearest, warn
from strainwise.events import BACKGROUND, Events
from strainwise.fatigue.assessment import attribution
from strainwise.fatigue.assessment.inputs import Input, Record
from strainwise.fatigue.assessment.results import Assessment
from strainwise.fatigue.assessment.totals import Totals
from strainwise.fatigue.curves import SNCurve
from strainwise.fatigue.cycles import RULES
from strainwise.fatigue.stress import Detail


def assess(
    recordings: io.Sources,
    channels: Sequence[str],
    curve: SNCurve | str,
    *,
    scale: float | None = None,
    events: io.Passages | None = None,
    separate: bool = False,
    in_order: bool = False,
    mean_stress: str = "none",
    residue: str = "half",
    keep: Collection[str] = (),
    exclude: Collection[str] = (),
    missing_values: Collection[float] = (),
    rate: float | None = None,
) -> Assessment:
    """Count files or recordings as one record and sum their damage, in bounded memory.

    Args:
        recordings: recordings, files, folders or patterns.
        channels: the channels to count.
        curve: an S-N curve, or its text.
        scale: MPa for one unit of the channels.
        events: passages, among whose classes the damage is shared.
        separate: count each file alone, and add the damage.
        in_order: join the files as given, whatever their clocks say.
        mean_stress: "none", "swt", "goodman:510" or "gerber:510".
        residue: "half", or "repeat" for a block that is played over and over.
        keep: kinds to count as load: "marker", "spike", "dead", "step".
        exclude: kinds to leave out: "clipped", "step" or "spike".
        missing_values: the logger's own no-value markers.
        rate: in Hz, for files without a clock.

    Example:
        >>> assess("bridge/train", ["weld"], "en1993:71", scale=0.21).channels[0].damage
    """
    curve = SNCurve.parse(curve) if isinstance(curve, str) else curve
    screening, sources = Screening.of(keep, exclude, missing_values), io.as_sources(recordings)
    channels = [*dict.fromkeys(io.match_channels(channels, sources))]
    if not sources or not channels or residue not in RULES:
        raise StrainwiseError(
            "Give at least one recording and one channel, and 'half' or 'repeat' for residue."
        )
    inputs = [Input.of(source, channels, rate) for source in progress.track(sources, "Reading")]
    record = Record.of(inputs, in_order or separate)
    passages = None if events is None else _passages(io.as_events(events), record, separate)
    totals = {
        c.name: Totals(c, Detail.of(c.name, c.unit, curve, scale, mean_stress), screening, record, passages)
        for c in record.inputs[0].head.channels
    }
    for excerpt in progress.track(record.excerpts, "Counting"):
        for channel in excerpt.channels():
            totals[channel.name].push(channel)
        for total in totals.values():
            if separate or excerpt is record.excerpts[-1]:
                total.end_count(excerpt.file.head.name, residue)
            elif not record.clocked:
                total.end_run()

    conventions = {"counting": RULES[residue], "stress": "ranges, not amplitudes"}
    conventions["mean stress"] = str(next(iter(totals.values())).detail.mean_stress)
    if len(inputs) > 1:
        joined = "joined by their clocks" if record.clocked else "joined in the order given"
        twice = f"; {record.repeated:.6g} s that two files hold count once" if record.repeated else ""
        conventions["files"] = "each counted alone, and the damage added" if separate else joined + twice
    if passages is not None:
        conventions["attribution"] = attribution.RULE
        if len({event.lane for event in passages}) > 1:
            conventions["sharing"] = attribution.SHARING
    results = [total.result(separate) for total in totals.values()]
    return Assessment(curve, [each.head.name for each in record.inputs], conventions, results)


def _passages(events: Events, record: Record, separate: bool) -> Events:
    """The passages on the record's common axis, in the order of their starts."""
    names = Counter(each.head.name for each in record.inputs)
    if twins := [name for name, count in names.items() if count > 1]:
        raise StrainwiseError(
            f"Two files are named {twins[0]}, so the events cannot tell them apart. Rename one."
        )
    own = {each: events.of(each.head) for each in record.inputs}
    if len(events) and not any(own.values()):
        first = record.inputs[0].head.name
        hint = nearest(first, {event.file for event in events})
        raise StrainwiseError(f"No event is in {first} or the other files given. {hint}")
    if bare := [each.head.name for each, rows in own.items() if not rows]:
        warn(f"There are no events for {', '.join(bare[:5])}, so the damage there is unattributed.")
    found = []
    for file, rows in own.items():
        for event in (row for row in rows if row.label != BACKGROUND):
            if event.start > file.seconds or event.end < max(event.start, 0):
                raise StrainwiseError(
                    f"The event from {event.start:g} to {event.end:g} s lies outside {event.file}. Give "
                    "times in seconds from the file's first sample."
                )
            span = np.array([event.start, event.end])
            if separate:  # A passage runs on into the next file only if the files are joined.
                span = np.clip(span, 0, file.seconds - 1 / file.head.rate)
            start, end = (span + file.offset).tolist()
            found.append(replace(event, start=start, end=end, label=event.label or attribution.VEHICLE))
    return Events(sorted(found, key=lambda event: event.start))
