"""Run the checks over the ledger's hours, and turn what they find into alarms."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from strainwise import units
from strainwise.dsp import gauges as measures
from strainwise.fatigue.kernel import Values
from strainwise.monitor.health import alone, together
from strainwise.monitor.health.alarms import GROWN, UNUSABLE, Alarm, Finding, History, Training
from strainwise.monitor.ledger import Ledger, Parts
from strainwise.monitor.period import Period
from strainwise.monitor.site import Site

_RELAPSES = 5  # A gauge that has failed so often is not trusted again.


@dataclass(frozen=True)
class Health:
    """The alarms in time order. Gauges that are `resting` are too coarse to show noise."""

    alarms: tuple[Alarm, ...] = ()
    resting: frozenset[str] = frozenset()

    @classmethod
    def read(cls, ledger: Ledger, parts: Parts) -> Health:
        site, (names, gauge_units, history, bounds) = ledger.site, _history(ledger, parts)
        if not history:
            return cls()
        periods = ledger.periods()
        used = periods[max(periods)].channels
        strained = {spot.channel for spot in site.hot_spot if not spot.sensor}
        strained |= {n for n in used if units.quantity(gauge_units.get(n)) in ("strain", "stress")}
        for gauge in (each for each in site.gauge if each.channel in names):
            column = history.era[:, names.index(gauge.channel)]
            eras = np.searchsorted(sorted(gauge.replaced), bounds.T, side="right")
            column[:] = np.where(
                (column == UNUSABLE) | (eras[0] != eras[1]) | gauge.unchecked, UNUSABLE, eras[0]
            )
        resting = frozenset(name for column, name in enumerate(names) if alone.can_rest(history, column))
        checked = [c for c, name in enumerate(names) if not site.gauge_of(name).unchecked]
        findings = [f for c in checked if names[c] in used for f in alone.flat(history, c)]
        trained = [*_trained(history, periods, parts, names, gauge_units)]
        findings = _joined(findings + _Checks(history, [name in strained for name in names], trained).run())
        alarms = filter(None, (_alarm(found, names, bounds, site, ledger.dated()) for found in findings))
        return cls(tuple(sorted(alarms, key=lambda alarm: (alarm.start, alarm.gauges))), resting)

    def concerning(self, channels: Collection[str]) -> list[Alarm]:
        return [alarm for alarm in self.alarms if {*alarm.gauges, alarm.other} & {*channels}]

    def faulty(self, channels: Collection[str], parts: Parts) -> NDArray[np.bool_]:
        """The parts in which one of these channels gave no true response."""
        middle, found = (parts["start"] + parts["end"]) / 2, np.zeros(len(parts), bool)
        for alarm in self.alarms:
            if alarm.fault != "grown" and {*alarm.gauges} & {*channels}:
                found |= (alarm.span[0] <= middle) & (middle < alarm.span[1])
        return found


def _alarm(found: Finding, names: list[str], bounds: Values, site: Site, dated: bool) -> Alarm | None:
    """None if the gauge was declared replaced when the change began."""
    named, start = tuple(names[column] for column in found.gauges), float(bounds[found.rows[0], 0])
    declared = [site.gauge_of(name) for name in named]
    ends = [time for each in declared for time in each.replaced if time >= start - 1]
    end = min(ends + ([] if found.lasts else [float(bounds[found.rows[-1], 1])]), default=None)
    known, other = (
        any(each.knows(start) for each in declared),
        None if found.other is None else names[found.other],
    )
    return (
        Alarm(found.fault, named, start, end, found.gain, other, known, dated)
        if end is None or end > start
        else None
    )


@dataclass(frozen=True)
class _Checks:
    """Each finding takes its hours out, so that the later checks see sound hours only."""

    history: History
    strained: Sequence[bool]
    trained: Sequence[Training]

    def run(self) -> list[Finding]:
        found: list[Finding] = []
        for column, rows in self._eras():
            found += map(self._take, list(alone.silent(self.history, column, rows, self.strained[column])))
        compared = np.zeros(len(self.strained), bool)
        while candidates := [*self._disagreements(compared)]:
            first = min(candidates, key=lambda finding: finding.rows[0])
            if sum(bool({*first.gauges} & {*earlier.gauges}) for earlier in found) >= _RELAPSES - 1:
                first = replace(
                    first,
                    fault="loose" if first.fault == "grown" else first.fault,
                    rows=np.arange(first.rows[0], len(self.history.hours)),
                    lasts=True,
                )
            found.append(self._take(first))
        for training in self.trained:
            found += map(self._take, alone.unlike_training(self.history, training, self.strained))
        for check in (alone.reversal, alone.rescaling, alone.heavy_loads):
            for column, rows in self._eras():
                if self.strained[column] and (check is alone.rescaling or not compared[column]):
                    found += map(self._take, list(check(self.history, column, rows)))
        # An exceptional vehicle can load the gauges in other proportions for an hour.
        return [f for f in found if f.lasts or len(f.rows) > 1 or f.fault not in ("rescaled", "grown")]

    def _eras(self) -> Iterator[tuple[int, NDArray[np.int64]]]:
        for column, eras in enumerate(self.history.era.T):
            for era in np.unique(eras[eras != UNUSABLE]):
                yield column, np.flatnonzero(eras == era)

    def _disagreements(self, compared: NDArray[np.bool_]) -> Iterator[Finding]:
        for training in (each for each in self.trained if len(each.gauges) > 1):
            comparison = together.with_training(self.history, training)
            if found := comparison.first_fault(np.ones(len(comparison.rows), bool)):
                yield found
        for comparison, tested in together.comparisons(self.history):
            compared[comparison.gauges] |= comparison.related()
            if found := comparison.first_fault(tested):
                yield found

    def _take(self, found: Finding) -> Finding:
        for column in found.gauges:
            eras = self.history.era[:, column]
            span = slice(found.rows[0], None if found.lasts else found.rows[-1] + 1)
            own = eras[found.rows[0]]
            mark = own + GROWN if found.fault == "grown" and found.lasts else UNUSABLE
            eras[span] = np.where(eras[span] == own, mark, eras[span])
        return found


def _joined(findings: list[Finding]) -> list[Finding]:
    """The hour in which a fault begins is partly sound, and may look like another fault. It is the same."""
    joined: list[Finding] = []
    for found in sorted(findings, key=lambda each: (each.gauges, each.rows[0])):
        last = joined[-1] if joined else None
        if (
            last
            and last.gauges == found.gauges
            and found.rows[0] - last.rows[-1] <= 3
            and (last.fault == found.fault != "grown" or len(last.rows) == 1)
        ):
            rows = np.union1d(joined.pop().rows, found.rows)
            found = replace(
                found, rows=rows, lasts=found.lasts or (last.lasts and last.rows[-1] >= found.rows[-1])
            )
        joined.append(found)
    return joined


def _history(
    ledger: Ledger, parts: Parts
) -> tuple[list[str], dict[str, str | None], History | None, NDArray[np.float64]]:
    """The gauges' names and units, their hours, and when each hour's data begin and end."""
    stored = [(row, found) for row, found in enumerate(ledger.gauges(parts)) if found]
    known: dict[str, str | None] = {}
    for _, found in stored:
        known = found.units | known
    names, rows = sorted(known), [row for row, _ in stored]
    hours, hour = np.unique(parts["hour"][rows], return_inverse=True)
    octaves = max((len(found.spectra) for _, found in stored), default=0)
    spectra = np.zeros((len(hours), octaves, len(names), len(names)), np.float32)
    levels = np.zeros((len(rows), len(names), len(measures.LEVEL.descr)))
    layouts: dict[tuple[tuple[str, str | None], ...], tuple[NDArray[np.int64], NDArray[np.float64]]] = {}
    for row, (_, found) in enumerate(stored):
        if (layout := tuple(found.units.items())) not in layouts:
            factors = [units.factor(unit, known[name]) or 1.0 for name, unit in layout]
            layouts[layout] = np.searchsorted(names, [*found.units]), np.array(factors)
        columns, factor = layouts[layout]
        levels[row, columns] = found.levels.view("<f4").reshape(len(columns), -1)
        levels[row, columns, -3:] *= factor[:, None]
        spectra[hour[row], : len(found.spectra), columns[:, None], columns] += np.moveaxis(
            found.spectra * factor * factor[:, None], 0, -1
        )

    if not rows:
        return names, known, None, np.empty((0, 2))
    first = np.searchsorted(hour, np.arange(len(hours)))
    bounds = np.column_stack([parts["start"][rows][first], np.maximum.reduceat(parts["end"][rows], first)])
    live, noise = levels[..., 0], levels[..., -3]
    hourly = np.concatenate(
        [np.add.reduceat(levels[..., :-2], first), np.maximum.reduceat(levels[..., -2:], first)], axis=2
    )
    hourly[..., -3] = np.add.reduceat(noise * live, first) / np.maximum(hourly[..., 0], 1e-9)
    return names, known, History.of(hours, hourly.astype("<f4").view(measures.LEVEL)[..., 0], spectra), bounds


def _trained(
    history: History, periods: dict[int, Period], parts: Parts, names: list[str], known: dict[str, str | None]
) -> Iterator[Training]:
    """Each sensor's inputs, their training stretches in the ledger's units, and the hours that it served."""
    sensors: dict[str | None, tuple[measures.Behaviour, set[int]]] = {}
    for number, period in periods.items():
        for name, prediction in period.predictions.items():
            if prediction.training and {*prediction.training.units} <= {*names}:
                _, served = sensors.setdefault(period.models.signals[name][1], (prediction.training, set()))
                served.add(number)
    for training, served in sensors.values():
        factor = np.array([units.factor(unit, known[name]) or 1.0 for name, unit in training.units.items()])
        spectra = measures.unpacked(np.array(training.spectra)) * factor * factor[:, None]
        hours = np.isin(history.hours, parts["hour"][np.isin(parts["period"], [*served])])
        yield Training(
            np.searchsorted(names, [*training.units]),
            factor * training.noise,
            spectra,
            training.seconds,
            training.loads,
            hours,
        )
