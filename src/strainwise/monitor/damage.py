"""A hot spot's damage: what closed within each part, and what closes when their residues are merged."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from strainwise.errors import StrainwiseError
from strainwise.fatigue import attribution as rule
from strainwise.fatigue.kernel import Indices, Values
from strainwise.fatigue.spectrum import condense
from strainwise.fatigue.stress import Scale
from strainwise.monitor.ledger import Ledger
from strainwise.monitor.records import Tally, group
from strainwise.monitor.site import HotSpot
from strainwise.monitor.traffic import Traffic

_BATCH = 200  # spectra that are held before they are condensed into one


class Damage:
    """Arrays have a row for each of the traffic's parts, or else each of its passages. Ranges are scaled.

    `outside` is the damage from beyond a sensor's training range, and `suspect` that from spikes, clipped
    spans and markers. `reassessed` says that some was worked out from range spectra, because the curve, scale
    or factors have changed since it was booked.
    """

    def __init__(self, ledger: Ledger, traffic: Traffic, spot: HotSpot) -> None:
        self._traffic, self._curve, self._assessment = traffic, spot.sn_curve, spot.assessment
        self._spectra: list[tuple[Values, Values]] = []
        self.scale = Scale.of(spot.channel, _unit(ledger, spot), self._curve, spot.scale)
        self.seconds = np.zeros(len(traffic.parts))
        self.by_part_and_class = np.zeros((len(traffic.parts), len(traffic.classes)))
        self.by_passage, self.largest_by_passage = np.zeros((2, len(traffic.passages)))
        self.outside = self.suspect = 0.0
        self.reassessed = False

        periods, signal, changes = ledger.periods(), None, 0
        chains = defaultdict(list)
        for row, (part, start, end, _, period) in enumerate(traffic.parts.tolist()):
            if tally := ledger.tally(part, spot.name):
                # Another sensor has another zero, so it breaks the chain of residues as a re-zero does.
                changes += signal != (signal := periods[period].models.signals[spot.name])
                zeroes = sum(time <= (start + end) / 2 for time, _ in spot.rezeroed)
                chains[changes, zeroes].append(self._add_part(row, traffic.class_of[period], tally))
        self._add_residues([np.frombuffer(b"".join(chain), rule.POINT) for chain in chains.values()])
        self.ranges, self.counts = self._condensed()

    def _add_part(self, row: int, class_of: Indices, tally: Tally) -> bytes:
        """Add the cycles that closed in a part. Return its residue, with passages as the traffic's rows."""
        factor, own = abs(self.scale.factor), slice(*self._traffic.first_passage[row : row + 2])
        ranges, counts = (tally.spectrum[name].astype(np.float64) for name in ("range", "count"))
        self.seconds[row] = tally.seconds
        self.by_passage[own], self.largest_by_passage[own] = (
            tally.shares["damage"],
            tally.shares["largest"] * factor,
        )
        damage = tally.damage
        if tally.assessment != self._assessment:
            self.reassessed = True
            each = self._curve.damage_of_ranges(ranges * factor) * counts
            damage = np.bincount(tally.spectrum["group"], each).astype(np.float64)
            self.by_passage[own] = self._curve.damage_of_ranges(self.largest_by_passage[own])
        groups = np.arange(len(damage))
        self._add(row, class_of[groups // 4], groups, damage)
        self._spectra.append((ranges * factor, counts))
        if len(self._spectra) > _BATCH:
            self._spectra = [self._condensed()]
        points = tally.residue.copy()
        named = points["passage"] != rule.NO_PASSAGE
        points["passage"][named] = self._traffic.vehicle[own][points["passage"][named]]
        return points.tobytes()

    def _add_residues(self, chains: list[rule.Points]) -> None:
        traffic, slow = self._traffic, rule.Booked.join([rule.finish([chain]) for chain in chains])
        ranges = slow.range * abs(self.scale.factor)
        damage = self._curve.damage_of_ranges(ranges) * slow.count
        live = np.flatnonzero(self.seconds)
        rows = live[np.searchsorted(traffic.parts["end"][live][:-1], slow.time + 1e-5, side="right")]
        classes = np.append(traffic.passages["class"], 0)[slow.passage]
        self._add(rows, classes, group(classes, slow.flags), damage)
        self._spectra.append((ranges, slow.count))

        named = slow.passage != rule.NO_PASSAGE
        vehicles, closed = np.append(traffic.vehicle, slow.passage[named]), self.by_passage.copy()
        self.by_passage[:] = np.bincount(vehicles, np.append(closed, damage[named]), len(closed))
        np.maximum.at(self.largest_by_passage, vehicles, np.append(self.largest_by_passage, ranges[named]))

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
