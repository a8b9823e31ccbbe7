"""A hot spot's damage: what closed within each part, and what closes when their residues are merged."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from strainwise.errors import StrainwiseError
from strainwise.fatigue.assessment import counting
from strainwise.fatigue.assessment.attribution import NO_PASSAGE, POINT, Company, Points
from strainwise.fatigue.assessment.counting import Booked
from strainwise.fatigue.cycles import rainflow
from strainwise.fatigue.kernel import Indices, Values
from strainwise.fatigue.spectrum import condense
from strainwise.monitor.booking.records import Tally, group
from strainwise.monitor.doubts import Doubts
from strainwise.monitor.ledger import Ledger
from strainwise.monitor.site import HotSpot
from strainwise.monitor.summary.traffic import Traffic

_BATCH = 200  # spectra that are held before they are condensed into one
_SEASON = 180 * 86400.0  # In a longer record, the largest slow cycle is the year's, and comes again.


class Damage:
    """Arrays have a row for each of the traffic's parts, or else each of its passages. Ranges are scaled.

    The damage is the sum of three kinds. `missable` is from loads that a gap in the record would hide. `slow`
    is from changes of level between the parts, which are counted whole across gaps. `once` is from cycles
    over twice as large as those of nearly all days.

    `outside` is the damage from beyond a sensor's training range, `suspect` that from clipped peaks, and
    `shared` that from vehicles on the span together. `left_out` is what faulty time, spikes, dead spans and
    the `rezeros` that were found would add. `reassessed` says that some was worked out from range spectra,
    because the curve, scale or factors have changed since it was booked.
    """

    def __init__(self, ledger: Ledger, traffic: Traffic, spot: HotSpot, doubts: Doubts) -> None:
        self._traffic, self._assessment, self._detail = (
            traffic,
            spot.assessment,
            spot.detail(_unit(ledger, spot)),
        )
        self._spectra: list[tuple[Values, Values]] = [(np.empty(0), np.empty(0))]
        self.scale, self.seconds = self._detail.scale, doubts.seconds
        self.by_part_and_class = np.zeros((len(traffic.parts), len(traffic.classes)))
        self.by_passage, self.largest_by_passage = np.zeros((2, len(traffic.passages)))
        self._largest = np.zeros(len(traffic.parts))
        self.outside = self.suspect = self.left_out = 0.0
        self.reassessed = self.other_mean_stress = False

        points, levels, declared = self._add_parts(ledger, spot, doubts)
        rezeros = counting.rezeros(points, ledger.site.screening, declared)
        self.rezeros: list[float] = points["time"][rezeros].tolist()
        whole = counting.close(points, [*declared, *rezeros])
        if len(rezeros):
            self.left_out += self._damage(counting.close(points, declared)).sum() - self._damage(whole).sum()
        for name in ("value", "rest"):
            points[name] -= levels
        levelled = counting.close(points, [*declared, *rezeros])
        self._divide(ledger, spot, whole, levelled)
        self._add_open(whole)
        self._share_out()
        self.ranges, self.counts = self._condensed()

    def _add_parts(self, ledger: Ledger, spot: HotSpot, doubts: Doubts) -> tuple[Points, Values, list[int]]:
        """Give the open points, the level of each one's part, and the points before which the zero is new."""
        periods, site = ledger.periods(), ledger.site
        zeros = [time for time, _ in spot.rezeroed] + [
            t for c in doubts.channels for t in site.gauge_of(c).replaced
        ]
        residues, levels, cuts, count, state = [], [np.empty(0)], [], 0, None
        for row, (part, start, end, _, period, _) in enumerate(self._traffic.parts.tolist()):
            ranges, counts = map(np.array, doubts.evidence[row].doubted)
            self.left_out += float(self._of_ranges(ranges) @ counts)
            if doubts.faulty[row]:
                self.left_out, state = self.left_out + doubts.evidence[row].damage, None
            elif (tally := ledger.tally(part, spot.name)) and len(points := self._add_closed(row, tally)):
                # Another sensor has another zero, and so may a gauge after a fault.
                now = (
                    periods[period].models.signals[spot.name],
                    sum(time <= (start + end) / 2 for time in zeros),
                )
                cuts += [count] * (now != state)
                residues.append(points.tobytes())
                levels.append(np.full(len(points), np.median(points["rest"])))
                count, state = count + len(points), now
                self.other_mean_stress |= not tally.assessment.endswith(
                    f"={spot.gamma_ff}{spot.correction}"
                ) and ("mean_stress" in tally.assessment + spot.correction)
        return np.frombuffer(b"".join(residues), POINT).copy(), np.concatenate(levels), cuts

    def _add_closed(self, row: int, tally: Tally) -> Points:
        """Add the cycles that closed in a part. Return its residue, with passages as the traffic's rows."""
        factor, own = abs(self.scale.factor), slice(*self._traffic.first_passage[row : row + 2])
        ranges, counts = (tally.spectrum[name].astype(np.float64) for name in ("range", "count"))
        self.by_passage[own], self.largest_by_passage[own] = (
            tally.shares["damage"],
            tally.shares["largest"] * factor,
        )
        self._largest[row], damage, class_of = (
            ranges.max(initial=0) * factor,
            tally.damage,
            self._traffic.class_of[row],
        )
        if tally.assessment != self._assessment:
            self.reassessed = True
            damage = np.bincount(tally.spectrum["group"], self._of_ranges(ranges) * counts).astype(np.float64)
            # Each class's damage goes to its passages by their largest ranges.
            classes, each = self._traffic.passages["class"][own], self._of_ranges(tally.shares["largest"])
            totals = np.bincount(class_of[np.arange(len(damage)) // 4], damage, len(self._traffic.classes))
            self.by_passage[own] = (
                each * totals[classes] / np.maximum(np.bincount(classes, each)[classes], 1e-300)
            )
        groups = np.arange(len(damage))
        self._add(row, class_of[groups // 4], groups, damage)
        self._spectra.append((ranges * factor, counts))
        if len(self._spectra) > _BATCH:
            self._spectra = [self._condensed()]
        points = tally.residue.copy()
        named = points["passage"] != NO_PASSAGE
        points["passage"][named] = self._traffic.vehicle[own][points["passage"][named]]
        return points

    def _divide(self, ledger: Ledger, spot: HotSpot, whole: Booked, levelled: Booked) -> None:
        """Tell the three kinds apart. `levelled` are the open cycles as if all parts had one level."""
        parts, factor = self._traffic.parts, abs(self.scale.factor)
        largest = self._largest.copy()
        np.maximum.at(largest, self._rows(whole), whole.range * factor)
        daily = np.zeros(parts["hour"][-1] // 24 - parts["hour"][0] // 24 + 1)
        np.maximum.at(daily, parts["hour"] // 24 - parts["hour"][0] // 24, largest)
        self._one_off = limit = 2 * np.sort(daily)[-3] if np.count_nonzero(daily) > 4 else np.inf

        closed_once = np.zeros(len(parts))
        for row in np.flatnonzero(self._largest > limit):
            if tally := ledger.tally(int(parts["id"][row]), spot.name):
                rare = tally.spectrum[tally.spectrum["range"] * factor > limit]
                closed_once[row] = self._of_ranges(rare["range"]) @ rare["count"]
        closed = self.by_part_and_class.sum(axis=1)
        closed_once = np.minimum(closed_once, closed)
        fast, damage = self._damage(levelled) * (levelled.range * factor <= limit), self._damage(whole)
        rare_open = (whole.range * factor > limit) & (parts["end"][-1] - parts["start"][0] < _SEASON)
        self.missable = closed - closed_once + np.bincount(self._rows(levelled), fast, len(parts))
        self.once = float(closed_once.sum() + damage[rare_open].sum())
        self.slow = float(damage[~rare_open].sum() - fast.sum())
        usual = np.where(self.largest_by_passage > limit, 0, self.by_passage)
        self._missable_by_passage = self._by_vehicle(usual, levelled, fast)

    def _add_open(self, cycles: Booked) -> None:
        traffic, damage = self._traffic, self._damage(cycles)
        ranges, named = self._detail.stress(cycles.range, cycles.mean), cycles.passage != NO_PASSAGE
        classes = np.append(traffic.passages["class"], 0)[cycles.passage]
        self._add(self._rows(cycles), classes, group(classes, cycles.flags), damage)
        self._spectra.append((ranges, cycles.count))
        self.by_passage = self._by_vehicle(self.by_passage, cycles, damage)
        vehicles = np.append(traffic.vehicle, cycles.passage[named])
        np.maximum.at(self.largest_by_passage, vehicles, np.append(self.largest_by_passage, ranges[named]))

    def _share_out(self) -> None:
        rows = self._traffic.counted
        found, own = self._traffic.passages[rows], self.by_passage[rows]
        spans, weights = np.column_stack([found["start"], found["end"]]), found["weight"].astype(float)
        self._company = Company.of(
            own, spans, found["class"], found["lane"], weights, self._detail.curve.slope
        )
        damage = self._company.shared_out(own)
        np.add.at(self.by_part_and_class, (self._traffic.part_of(rows), found["class"]), damage - own)
        self.by_passage[rows], self.shared = damage, float(damage[self._company.together].sum())

    def spared(self, ledger: Ledger, spot: str, away: NDArray[np.bool_]) -> Values:
        """The missable damage in each part that would go if these passages stayed away.

        One vehicle's peak often pairs with another's valley, so the cycles are counted again without them.
        A part of format 1 has no outline for that, and loses the damage that was attributed to them.
        """
        traffic, company, rows = self._traffic, self._company, self._traffic.counted
        beside, gone = company.beside(away[rows]), np.zeros(len(away), bool)
        gone[rows] = away[rows] | beside
        spared, staying = (
            np.bincount(traffic.part_of(rows), each, len(self.seconds)).astype(np.float64)
            for each in (company.spared(self._missable_by_passage[rows], away[rows]), company.alone * beside)
        )
        for row in np.flatnonzero(self.missable):
            own = gone[traffic.vehicle[slice(*traffic.first_passage[row : row + 2])]]
            if own.any() and len(outline := ledger.outline(int(traffic.parts["id"][row]), spot)):
                left = outline["value"][~np.append(own, False)[outline["passage"]]]
                if before := self._recurring(outline["value"]):
                    spared[row] = self.missable[row] * (1 - self._recurring(left) / before) - staying[row]
        return spared

    def _recurring(self, turns: Values) -> float:
        if len(turns) < 2:
            return 0.0
        cycles = rainflow(turns)
        usual = cycles.range * abs(self.scale.factor) <= self._one_off
        return float(self._detail.damage(cycles.range, cycles.mean) @ (cycles.count * usual))

    def _by_vehicle(self, closed: Values, cycles: Booked, damage: Values) -> Values:
        named = cycles.passage != NO_PASSAGE
        vehicles = np.append(self._traffic.vehicle, cycles.passage[named])
        return np.bincount(vehicles, np.append(closed, damage[named]), len(closed)).astype(np.float64)

    def _rows(self, cycles: Booked) -> Indices:
        live = np.flatnonzero(self.seconds)
        return live[np.searchsorted(self._traffic.parts["end"][live][:-1], cycles.time + 1e-5, side="right")]

    def _damage(self, cycles: Booked) -> Values:
        return self._detail.damage(cycles.range, cycles.mean) * cycles.count

    def _of_ranges(self, ranges: Values) -> Values:
        return self._detail.curve.damage_of_ranges(ranges.astype(np.float64) * abs(self.scale.factor))

    def _add(self, rows: int | Indices, classes: Indices, groups: Indices, damage: Values) -> None:
        np.add.at(self.by_part_and_class.ravel(), rows * len(self._traffic.classes) + classes, damage)
        self.outside += float(damage[groups & 1 > 0].sum())
        self.suspect += float(damage[groups & 2 > 0].sum())

    def _condensed(self) -> tuple[Values, Values]:
        ranges, counts = map(np.concatenate, zip(*self._spectra, strict=True))
        return condense(ranges, counts)[:2]


def _unit(ledger: Ledger, spot: HotSpot) -> str | None:
    units = ledger.units()
    if spot.name not in units:
        held = [name for (name,) in ledger.database.execute("SELECT DISTINCT hot_spot FROM tallies")]
        hint = f" If it was renamed, the ledger holds {', '.join(map(repr, held))}." if held else ""
        raise StrainwiseError(f"Nothing is booked to {spot.name!r} yet. Run strainwise monitor.{hint}")
    return units[spot.name]
