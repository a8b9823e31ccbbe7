"""The work on one file. It reads the file and its neighbours and writes nothing, so it can run anywhere."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from strainwise import units
from strainwise.dsp import segments
from strainwise.errors import StrainwiseError, StrainwiseWarning
from strainwise.fatigue import attribution as rule
from strainwise.fatigue.kernel import Values
from strainwise.fatigue.multirain import pseudo_damage
from strainwise.fatigue.spectrum import condense
from strainwise.fatigue.stress import Scale
from strainwise.monitor import period as models
from strainwise.monitor.plan import Job, Slice
from strainwise.monitor.records import SHARE, SPECTRUM, Booking, Entry, Passage, Tally, Waveform, group
from strainwise.monitor.site import HotSpot, Site
from strainwise.monitor.window import ChangedError, Shelf, Window, differs, within
from strainwise.recording import Channel, Recording

_EDGE = 0.5  # seconds from the end of the data, within which a passage may have been cut short


@dataclass(frozen=True)
class Bookkeeper:
    """`units` holds the unit that each hot spot's ranges are kept in."""

    site: Site
    period: models.Period
    units: dict[str, str | None]

    def __call__(self, job: Job) -> Booking:
        shelf = Shelf(self.site.rate)
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", StrainwiseWarning)
                entries = tuple(self._entry(Window(shelf, part)) for part in job.parts)
                rivals = [r.source for r in job.repeats if r.source.stamp and differs(shelf, job.source, r)]
        except ChangedError:
            return Booking(job, None)
        except StrainwiseError as error:
            return Booking(job, None, fault=str(error))
        conflict = None
        if rivals:
            conflict = (
                f"{job.source.path.name} and {rivals[0].path.name} hold different values for the same time, "
                "which is booked from the second only. Correct the clocks, or set time_pattern in the site file."
            )
        said = (str(w.message) for w in caught if issubclass(w.category, StrainwiseWarning))
        return Booking(job, entries, conflict, tuple(dict.fromkeys(said)))

    def _entry(self, window: Window) -> Entry:
        own = window.part.own
        passages, classified = self._passages(window)
        predicted: dict[object, tuple[Recording | None, Values]] = {}
        tallies = {}
        for spot in self.site.hot_spot:
            if spot.sensor:
                if spot.sensor not in predicted:
                    predicted[spot.sensor] = self._predict(window, spot)
                recording, outside = predicted[spot.sensor]
            else:
                reach = rule.context_seconds(own.source.scan.slowest)
                recording, outside = window.recording([spot.channel], reach, reach), np.empty(0)
            if recording:
                channel = self._converted(recording.channel(spot.channel), spot, recording.name)
                tallies[spot.name] = self._tally(channel, own, spot, passages, outside)
        moved = tuple(replace(p, start=own.start + p.start, end=own.start + p.end) for p in passages)
        return Entry(own.start, own.end, classified, moved, tallies)

    def _passages(self, window: Window) -> tuple[list[Passage], float]:
        """The passages that meet the part, and for how many of its seconds the classifier had its inputs."""
        if not self.site.classifier:
            return [], 0.0
        classifier = models.load_classifier(
            self.site.locate(self.site.classifier), self.period.models.classifier
        )
        own, reach = window.part.own, models.classifier_reach(classifier)
        recording = window.recording([spec.name for spec in classifier.inputs], reach, reach)
        if not recording:
            return [], 0.0
        usable = segments.split(segments.align(recording, classifier.inputs, classifier.rate))
        if not usable:
            return [], 0.0
        seconds = sum(
            (lambda a, b: b - a)(*within(own, s.time, s.rate, len(s.values))) / s.rate for s in usable
        )
        first, last = usable[0].time, usable[-1].time + len(usable[-1].values) / usable[-1].rate
        return [
            Passage(e.start, e.end, e.label, e.confidence, e.start < first + _EDGE or e.end > last - _EDGE)
            for e in sorted(classifier.predict(recording), key=lambda event: event.start)
            if e.end > 0 and e.start < own.end - own.start
        ], seconds

    def _predict(self, window: Window, spot: HotSpot) -> tuple[Recording | None, Values]:
        sensor = models.load_sensor(
            self.site.locate(spot.sensor or ""), self.period.models.signals[spot.name][1]
        )
        recording = window.recording([spec.name for spec in sensor.inputs], *models.sensor_reach(sensor))
        if not recording:
            return None, np.empty(0)
        return sensor.predict(recording), np.array([(e.start, e.end) for e in sensor.outside(recording)])

    def _converted(self, channel: Channel, spot: HotSpot, file: str) -> Channel:
        unit = self.units[spot.name]
        factor = units.factor(channel.unit, unit)
        if factor is None:
            raise StrainwiseError(
                f"{file} gives {channel.name!r} in {channel.unit or 'no unit'}, but {spot.name!r} is booked in "
                f"{unit or 'no unit'}. Give the file that unit, or book it to a hot spot with another name."
            )
        return replace(channel, values=channel.values.astype(np.float64) * factor, unit=unit)

    def _tally(
        self, channel: Channel, own: Slice, spot: HotSpot, passages: list[Passage], outside: Values
    ) -> Tally:
        spans, rate = np.array([(p.start, p.end) for p in passages]), channel.rate
        closed, residues, waveforms, samples = [rule.finish([])], [], {}, 0
        for first, end, time in channel.stretches():
            values = np.asarray(channel.values[first:end], np.float64)
            # A prediction may rest at one value. Its inputs have been searched for dead spans instead.
            flags = np.isnan(values).view(np.uint8) if spot.sensor else rule.unusable(values, rate)
            a, b = within(own, time, rate, len(values))
            samples += int(np.count_nonzero(flags[a:b] == 0))
            if len(outside):
                flags[rule.span_of_samples(outside, time, rate, len(values)) >= 0] |= rule.OUTSIDE
            passage = rule.span_of_samples(spans, time, rate, len(values))
            counted, residue = rule.Trace(values, rate, own.start + time, passage, flags).count(a, b)
            closed.append(counted)
            residues.append(residue)
            waveforms |= _waveforms(values, time, rate, passages)
        across, residue = rule.merge(residues)
        cycles = rule.Booked.join([*closed, across])

        curve = spot.sn_curve
        scale = Scale.of(spot.channel, channel.unit, curve, spot.scale)
        damage = curve.damage_of_ranges(cycles.range * abs(scale.factor))
        classes = np.array([*(self.period.classes.index(p.label) for p in passages), rule.NO_PASSAGE])
        groups = group(classes[cycles.passage], cycles.flags)
        spectrum = np.rec.fromarrays(condense(cycles.range, cycles.count, groups), SPECTRUM)
        shares: NDArray[np.void] = np.zeros(len(passages) + 1, SHARE)  # The last is for no passage.
        for name, gather, values in (("damage", np.add, damage), ("largest", np.maximum, cycles.range)):
            column = np.zeros(len(shares))
            gather.at(column, cycles.passage, values)
            shares[name] = column
        by_group = np.bincount(groups, damage).astype(np.float64)
        return Tally(
            samples / rate, channel.unit, spot.assessment, by_group, spectrum, shares[:-1], residue, waveforms
        )


def _waveforms(values: Values, time: float, rate: float, passages: list[Passage]) -> dict[int, Waveform]:
    found = {}
    for number, passage in enumerate(passages):
        spare = (passage.end - passage.start) / 4
        first, end = (max(round((t - time) * rate), 0) for t in (passage.start - spare, passage.end + spare))
        if len(shown := values[first:end]) > 1:
            weight = pseudo_damage(shown[~np.isnan(shown)], 3)
            found[number] = Waveform(
                weight, time + first / rate - passage.start, rate, shown.astype(np.float32)
            )
    return found
