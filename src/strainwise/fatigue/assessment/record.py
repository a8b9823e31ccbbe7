"""The damage in one or more recordings: what `strainwise fatigue` does."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence, Sized
from dataclasses import replace
from functools import partial
from itertools import chain, repeat

import numpy as np

from strainwise import io
from strainwise.channel import Derivation, Estimate, worst
from strainwise.dsp.screening.flags import DEFAULT
from strainwise.errors import StrainwiseError, nearest, option, warn
from strainwise.events import BACKGROUND, Events
from strainwise.fatigue.assessment import attribution
from strainwise.fatigue.assessment.choosing import Side, choose, with_derived
from strainwise.fatigue.assessment.inputs import Input, Record
from strainwise.fatigue.assessment.results import Assessment
from strainwise.fatigue.assessment.schedule import Schedule
from strainwise.fatigue.assessment.sums import Sums
from strainwise.fatigue.assessment.totals import DoubtError, Totals
from strainwise.fatigue.curves import SNCurve
from strainwise.fatigue.cycles import RULES
from strainwise.fatigue.histograms import BINS
from strainwise.fatigue.stress import Detail
from strainwise.io.preparing import overruling
from strainwise.plumbing import progress
from strainwise.plumbing.provenance import traced
from strainwise.recording import Recording


@traced
def assess(
    recordings: io.Sources | Schedule,
    channels: Sequence[str] | None = None,
    curve: SNCurve | str | None = None,
    *,
    against: io.Sources | Schedule | None = None,
    derive: str | Sequence[str] = (),
    scale: float | None = None,
    events: io.Passages | None = None,
    separate: bool = False,
    in_order: bool = False,
    mean_stress: str = "none",
    residue: str = "half",
    keep: Collection[str] = (),
    exclude: Collection[str] = (),
    missing_values: Collection[float] = (),
    bins: int = BINS,
    list_cycles: bool = False,
    rate: float | None = None,
) -> Assessment:
    """Count files or recordings as one record and sum their damage, in bounded memory.

    Args:
        recordings: recordings, files, folders or patterns; or a `Schedule`, or the path of one.
        channels: the channels to count. The default is all that can be counted.
        curve: an S-N curve, or its text.
        against: other recordings or another schedule, to compare the damage with.
        derive: formulas for further channels, such as "hot = 1.5 * a - 0.5 * b".
        scale: MPa for one unit of the channels.
        events: passages, among whose classes the damage is shared.
        separate: count each file alone, and add the damage.
        in_order: join the files as given, whatever their clocks say.
        mean_stress: "none", "swt", "goodman:510" or "gerber:510".
        residue: "half", or "repeat" for a block that is played over and over.
        keep: kinds to count as load: "marker", "spike", "dead", "step", "clipped".
        exclude: kinds to leave out: "clipped", "step" or "spike".
        missing_values: the logger's own no-value markers.
        bins: the most bins across the signal, in the rainflow matrix and the level crossings.
        list_cycles: keep every cycle. The memory then grows with the files.
        rate: in Hz, for files without a clock.

    Example:
        >>> assess("bridge/train", ["weld"], "en1993:71", scale=0.21).channels[0].damage
    """
    if not isinstance(curve, SNCurve | str):
        raise StrainwiseError("Give an S-N curve or its text, as in curve='en1993:71'.")
    curve = SNCurve.parse(curve) if isinstance(curve, str) else curve
    if residue not in [*RULES]:
        raise StrainwiseError("Give 'half' or 'repeat' for residue.")
    stress = Detail.of("", "MPa", curve, None, mean_stress)
    screening = overruling(keep, exclude, missing_values)
    sides = [
        Side.of(given, derive, screening, rate, partial(stress.damage, strict=False))
        for given in ([recordings] if against is None else [recordings, against])
    ]
    if separate and any(side.schedule for side in sides):
        raise StrainwiseError(f"A schedule is counted as one sequence. Leave out {option('separate', True)}.")
    names = None if channels is None else sides[0].names(channels)
    inputs = [side.inputs(names, rate) for side in sides]
    heads = [
        [with_derived(each.head, side.preparation.derived, names) for each in own]
        for side, own in zip(sides, inputs, strict=True)
    ]
    details, skipped = choose([*chain(*heads)], names is not None, curve, scale, mean_stress)
    _check_counted(details, skipped)

    def assessed(side: Side, given: list[Input], events: io.Passages | None) -> Assessment:
        schedule, derived, raw = (
            side.schedule,
            side.preparation.derived,
            side.preparation.raw(c.name for c in details),
        )
        labels = schedule.names if schedule else [each.head.name for each in given]
        apart = separate or bool(schedule)
        record = Record.of([*map(Input.only, given, repeat(raw), labels)], in_order or apart)
        passages = None if events is None else _passages(io.as_events(events), record, apart)
        totals = [
            Totals(
                replace(channel, derivation=derived.get(channel.name)),
                Sums(detail, len(passages or ()), bins, list_cycles),
                side.preparation.screening or DEFAULT,
                record,
                passages,
            )
            for channel, detail in details.items()
        ]
        _count(record, totals, schedule, separate, residue)
        results, failed = [], {}
        for total in totals:
            try:
                results.append(total.result(separate, schedule))
            except StrainwiseError as error:
                if names is not None:
                    raise
                failed[total.channel.name] = error
        reasons = {name: str(error) for name, error in failed.items()} | skipped
        _check_counted(results, reasons)
        conventions = {"counting": RULES[residue], "stress": "ranges, not amplitudes"}
        conventions["mean stress"] = str(stress.mean_stress)
        conventions |= (
            {"derived": "; ".join(each.formulas[-1] for each in derived.values())} if derived else {}
        )
        conventions |= _conventions(record, schedule, separate, passages)
        in_doubt = tuple(name for name, error in failed.items() if isinstance(error, DoubtError))
        files = [each.head for each in record.inputs]
        estimates = {c.name: found for c in results if (found := _estimate(c.name, files, derived, curve))}
        return Assessment(
            curve, [file.name for file in files], conventions, results, reasons, in_doubt, estimates=estimates
        )

    result = assessed(sides[0], inputs[0], events)
    if against is None:
        return result
    try:
        return replace(result, against=assessed(sides[1], inputs[1], None))
    except StrainwiseError as error:
        raise StrainwiseError(f"In what {option('against')} names: {error}") from error


def _estimate(
    name: str, files: Sequence[Recording], derived: Mapping[str, Derivation], curve: SNCurve
) -> Estimate | None:
    """The worst of what the files say of a predicted channel, for this curve.

    An error in amplitude counts for more on a steeper slope. A formula has no interval, as errors may cancel.
    """
    sources = derived[name].names if name in derived else [name]
    found = [estimate for file in files for source in sources if (estimate := file.channel(source).estimate)]
    if not found:
        return None
    slope = max(curve.slope, curve.slope2 or 0)
    factors = np.array([np.power([own.low, own.high], max(slope / own.slope, 1)) for own in found])
    low, high = (math.nan, math.nan) if name in derived else (float(factors.min()), float(factors.max()))
    doubt = next((own.doubt for own in found if own.doubt), None)
    return Estimate(worst(own.verdict for own in found), low, high, slope, doubt)


def _check_counted(counted: Sized, skipped: dict[str, str]) -> None:
    if not len(counted):
        raise StrainwiseError(
            " ".join(["No channel can be counted.", *[*dict.fromkeys(skipped.values())][:3]])
        )


def _count(
    record: Record, totals: list[Totals], schedule: Schedule | None, separate: bool, rule: str
) -> None:
    for number, excerpt in enumerate(progress.track(record.excerpts, "Counting")):
        for total in totals:
            if schedule or separate or not number:
                total.begin_event(schedule.repeats[number] if schedule else 1)
            elif not record.clocked:
                total.end_run()
        for piece in excerpt.pieces():
            for total in totals:
                total.push(piece)
        if separate or excerpt is record.excerpts[-1]:
            for total in totals:
                total.end_count(excerpt.file.head.name, rule, schedule.order if schedule else (0,))


def _conventions(
    record: Record, schedule: Schedule | None, separate: bool, passages: Events | None
) -> dict[str, str]:
    conventions = {}
    if schedule:
        conventions["damage"] = "of the schedule as written, played once"
        conventions["damage per pass"] = (
            "of one pass among many, where the next pass closes the residue. The life is 1 over this"
        )
        conventions["events"] = "each with the damage that its repeats do alone, with half cycles at the ends"
    elif len(record.inputs) > 1:
        joined = "joined by their clocks" if record.clocked else "joined in the order given"
        twice = f"; {record.repeated:.6g} s that two files hold count once" if record.repeated else ""
        conventions["files"] = "each counted alone, and the damage added" if separate else joined + twice
    if passages is not None:
        conventions["attribution"] = attribution.RULE
        if len({event.lane for event in passages}) > 1:
            conventions["sharing"] = attribution.SHARING
    return conventions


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
