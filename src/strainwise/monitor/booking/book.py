"""The work on one file. It reads the file and its neighbours and writes nothing, so it can run anywhere."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from strainwise import units
from strainwise.channel import source_names
from strainwise.dsp.alignment.segments import align, split
from strainwise.dsp.screening.flags import CLIPPED, MISSING, OUTSIDE, STEP, Screened
from strainwise.errors import StrainwiseError, option
from strainwise.fatigue.assessment.attribution import NO_PASSAGE, passage_of_samples
from strainwise.monitor.booking.plan import Job, Slice
from strainwise.monitor.booking.records import Booking, Entry
from strainwise.monitor.booking.signals import CUT, Signals, cut_at
from strainwise.monitor.booking.tally import tally
from strainwise.monitor.booking.vehicles import find_passages
from strainwise.monitor.booking.window import ChangedError, Shelf, Window, differs, within
from strainwise.monitor.period import Period, load, sensor_reach
from strainwise.monitor.site import HotSpot, Site
from strainwise.plumbing.parallel import reuse_memory

_SPREAD = np.array([-0.25, 0.25])  # seconds


@dataclass(frozen=True)
class Bookkeeper:
    """`units` holds the unit that each hot spot's ranges are kept in."""

    site: Site
    period: Period
    units: dict[str, str | None]

    def __call__(self, job: Job) -> Booking:
        reuse_memory()
        shelf, source = Shelf(self.site), job.source
        try:
            rivals = [other for other in job.repeats if differs(shelf, source, other)]
            if claims := {
                r.source.id
                for r in rivals
                if any(a < r.middle < b for a, b in source.booked) and not r.source.yields
            }:
                return Booking(job, None, rivals=tuple(claims))
            signals = (
                Signals(Window(shelf, part), self.site.screening, self.period.reach) for part in job.parts
            )
            return Booking(
                job, tuple(map(self._entry, signals)), _conflict(job, rivals[0]) if rivals else None
            )
        except ChangedError:
            return Booking(job, None)
        except StrainwiseError as error:
            return Booking(job, None, fault=str(error))

    def _entry(self, signals: Signals) -> Entry:
        own = signals.window.part.own
        passages, classified = find_passages(signals, self.site, self.period)
        events, tallies = [passage.event for passage in passages], {}
        classes = sorted({event.label for event in events})
        predicted: dict[object, dict[str, list[Screened]]] = {}
        for spot in self.site.hot_spot:
            if spot.sensor and spot.sensor not in predicted:
                predicted[spot.sensor] = self._predicted(signals, spot)
            blocks = (
                predicted[spot.sensor].get(spot.channel, []) if spot.sensor else signals.blocks(spot.channel)
            )
            blocks = [self._converted(block, spot, signals.file.name) for block in blocks]
            sources = [block for name in self.period.sources(spot) for block in signals.blocks(name)]
            tallies[spot.name] = tally(
                blocks, sources, signals.screening, own.start, spot, self.units[spot.name], events, classes
            )
        moved = tuple(
            replace(p, event=replace(e, start=own.start + e.start, end=own.start + e.end))
            for p, e in zip(passages, events, strict=True)
        )
        return Entry(own.start, own.end, classified, moved, classes, tallies, signals.gauges())

    def _predicted(self, signals: Signals, spot: HotSpot) -> dict[str, list[Screened]]:
        """The outputs of a hot spot's sensor. They are not screened, as its inputs have been."""
        assert spot.sensor
        sensor = load(self.site, spot.sensor, self.period.models.signals[spot.name][1], "sensor")
        names = source_names(sensor.inputs)
        flat = source_names(spec for spec in sensor.inputs if spec.name in sensor.settings.keep_flat)
        usual = signals.screening.of_inputs(len(sensor.inputs))
        screenings = [usual.keeping("dead") if name in flat else usual for name in names]
        if not (recording := signals.recording(names, sensor_reach(sensor), screenings)):
            return {}
        steps = signals.lone_steps(names)
        try:
            predicted, account = sensor.assess(cut_at(recording, steps))
        except StrainwiseError:
            if split(align(recording, sensor.inputs, sensor.rate)):
                raise
            return {}  # A dead input is no fault of the file, which may serve other hot spots.
        lead, found = predicted.channels[0], {name: list[Screened]() for name in predicted.names}
        # A clipped input spoils the prediction for a little longer than it lasts.
        spans: dict[int, Any] = {
            OUTSIDE: [(span.start, span.end) for span in account.outside],
            CLIPPED: signals.flagged(names, CLIPPED) + _SPREAD,
        }
        for first, end, time in lead.stretches():
            grid, flags = (time, lead.rate, end - first), np.isnan(lead.values[first:end]).view(np.uint8)
            for flag, own in spans.items():
                if len(own):
                    flags[(passage_of_samples(own, *grid) != NO_PASSAGE) & (flags != MISSING)] |= flag
            after = np.round((np.array(steps) - time) * lead.rate).astype(int) + CUT
            flags[after[(after >= 0) & (after < len(flags))]] |= STEP
            core = slice(*within(signals.window.part.own, *grid))
            for channel in predicted.channels:
                found[channel.name].append(
                    Screened(channel.values[first:end], flags, lead.rate, time, core, channel.unit)
                )
        return found

    def _converted(self, block: Screened, spot: HotSpot, file: str) -> Screened:
        unit = self.units[spot.name]
        if units.factor(block.unit, unit) is None:
            raise StrainwiseError(
                f"{file} gives {spot.channel!r} in {block.unit or 'no unit'}, but {spot.name!r} is booked in "
                f"{unit or 'no unit'}. Give the file that unit, or book it to a hot spot with another name."
            )
        return block.converted(unit)


def _conflict(job: Job, rival: Slice) -> str:
    name = job.source.path.name
    if rival.source.path == job.source.path:
        return (
            f"{name} has been cut short or overwritten since it was booked, and the first booking stays. If "
            "the logger's clock was reset, correct the times. If the new version is right, give "
            f"{option('withdraw', name)}."
        )
    return (
        f"{name} and {rival.source.path.name} hold different values for the same time, which is booked from "
        "the second only. Correct the clocks, or set time_pattern in the site file."
    )
