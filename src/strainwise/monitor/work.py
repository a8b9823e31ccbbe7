"""The work on one file. It reads the file and its neighbours and writes nothing, so it can run anywhere."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from strainwise import units
from strainwise.dsp.quality import survey
from strainwise.dsp.segments import align, split
from strainwise.errors import StrainwiseError
from strainwise.fatigue import attribution as rule
from strainwise.monitor import period as models
from strainwise.monitor.plan import Job
from strainwise.monitor.records import Booking, Entry, Passage
from strainwise.monitor.site import HotSpot, Site
from strainwise.monitor.tally import tally
from strainwise.monitor.window import ChangedError, Shelf, Window, differs
from strainwise.recording import Channel, Recording


@dataclass(frozen=True)
class Bookkeeper:
    """`units` holds the unit that each hot spot's ranges are kept in."""

    site: Site
    period: models.Period
    units: dict[str, str | None]

    def __call__(self, job: Job) -> Booking:
        shelf = Shelf(self.site.rate, self.site.missing_values)
        try:
            entries = tuple(self._entry(Window(shelf, part)) for part in job.parts)
            rivals = [other.source for other in job.repeats if differs(shelf, job.source, other)]
        except ChangedError:
            return Booking(job, None)
        except StrainwiseError as error:
            return Booking(job, None, fault=str(error))
        conflict = None
        if rivals:
            conflict = (
                f"{job.source.path.name} and {rivals[0].path.name} hold different values for the same time, "
                "which is booked from the second only. Correct the clocks, or set time_pattern in the site "
                "file."
            )
        return Booking(job, entries, conflict)

    def _entry(self, window: Window) -> Entry:
        own = window.part.own
        passages, classified = self._passages(window)
        signals: dict[object, tuple[Recording, rule.Marks] | None] = {}
        tallies = {}
        for spot in self.site.hot_spot:
            if (key := spot.sensor or spot.channel) not in signals:
                signals[key] = self._predicted(window, spot) if spot.sensor else _measured(window, spot)
            if signal := signals[key]:
                channel = self._converted(signal[0].channel(spot.channel), spot, signal[0].name)
            else:
                channel = Channel(spot.channel, np.empty(0), 1.0, self.units[spot.name])
            marks = signal[1] if signal else {}
            tallies[spot.name] = tally(channel, marks, own, spot, passages, self.period.classes)
        moved = tuple(replace(p, start=own.start + p.start, end=own.start + p.end) for p in passages)
        return Entry(own.start, own.end, classified, moved, tallies)

    def _passages(self, window: Window) -> tuple[list[Passage], float]:
        if not self.site.classifier:
            return [], 0.0
        from strainwise.monitor.classifying import classify  # SciPy is slow to import.

        path = self.site.locate(self.site.classifier)
        return classify(models.load_classifier(path, self.period.models.classifier), window)

    def _predicted(self, window: Window, spot: HotSpot) -> tuple[Recording, rule.Marks] | None:
        path, (_, digest) = self.site.locate(spot.sensor or ""), self.period.models.signals[spot.name]
        sensor = models.load_sensor(path, digest)
        recording = window.recording([spec.name for spec in sensor.inputs], *models.sensor_reach(sensor))
        if not recording:
            return None
        try:
            predicted, account = sensor.assess(recording)
        except StrainwiseError:
            if split(align(recording, sensor.inputs, sensor.rate, keep_flat=sensor.settings.keep_flat)):
                raise
            return None  # A dead input is no fault of the file, which may serve other hot spots.
        return predicted, {rule.OUTSIDE: np.array([(span.start, span.end) for span in account.outside])}

    def _converted(self, channel: Channel, spot: HotSpot, file: str) -> Channel:
        unit = self.units[spot.name]
        factor = units.factor(channel.unit, unit)
        if factor is None:
            raise StrainwiseError(
                f"{file} gives {channel.name!r} in {channel.unit or 'no unit'}, but {spot.name!r} is booked "
                f"in {unit or 'no unit'}. Give the file that unit, or book it to a hot spot with another "
                "name."
            )
        return replace(channel, values=channel.values.astype(np.float64) * factor, unit=unit)


def _measured(window: Window, spot: HotSpot) -> tuple[Recording, rule.Marks] | None:
    reach = rule.context_seconds(window.part.own.source.scan.slowest)
    recording = window.recording([spot.channel], reach, reach)
    return (recording, rule.suspect(survey(recording)[0].spans, recording.rate)) if recording else None
