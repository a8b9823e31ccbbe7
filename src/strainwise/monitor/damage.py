"""A hot spot's damage: what closed within each part, and what closes when their residues are merged."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from strainwise.errors import StrainwiseError
from strainwise.fatigue import attribution as rule
from strainwise.fatigue.kernel import Values
from strainwise.fatigue.spectrum import condense
from strainwise.fatigue.stress import Scale
from strainwise.monitor.ledger import Ledger
from strainwise.monitor.records import SHARE, SPECTRUM
from strainwise.monitor.site import HotSpot
from strainwise.monitor.traffic import Traffic

_BATCH = 500  # spectra that are held before they are condensed into one


@dataclass(frozen=True, eq=False)
class Damage:
    """Arrays have a row for each of the traffic's parts, or else each of its passages; ranges are scaled.

    `outside` is the damage from beyond a sensor's training range. `reassessed` says that some was worked out
    from range spectra, because the curve, scale or factors have changed since it was booked.
    """

    scale: Scale
    seconds: Values
    by_part_and_class: Values
    outside: float
    by_passage: Values
    largest_by_passage: Values
    ranges: Values
    counts: Values
    reassessed: bool

    @classmethod
    def read(cls, ledger: Ledger, traffic: Traffic, spot: HotSpot) -> Damage:
        units, periods, curve, assessment = ledger.units(), ledger.periods(), spot.sn_curve, spot.assessment
        if spot.name not in units:
            held = [name for (name,) in ledger.database.execute("SELECT DISTINCT hot_spot FROM tallies")]
            hint = f" If it was renamed, the ledger holds {', '.join(map(repr, held))}." if held else ""
            raise StrainwiseError(f"Nothing is booked to {spot.name!r} yet. Run strainwise monitor.{hint}")
        scale = Scale.of(spot.channel, units[spot.name], curve, spot.scale)

        def stress(ranges: Values) -> Values:
            return np.asarray(ranges, np.float64) * abs(scale.factor)

        parts, passages = traffic.parts, len(traffic.passages)
        seconds, table = np.zeros(len(parts)), np.zeros((len(parts), len(traffic.classes)))
        by_passage, largest = np.zeros(passages), np.zeros(passages)
        outside, reassessed = 0.0, False
        spectra: list[tuple[Values, Values]] = []
        chains: dict[object, list[rule.Points]] = {}
        signal, changes = None, 0
        query = "SELECT seconds, assessment, damage, spectrum, shares, residue FROM tallies WHERE part = ? AND hot_spot = ?"
        for row, (part, start, end, _, period) in enumerate(parts.tolist()):
            if not (found := ledger.database.execute(query, (part, spot.name)).fetchone()):
                continue
            seconds[row], booked_as = found[:2]
            damage, spectrum, shares, residue = map(
                np.frombuffer, found[2:], ("<f8", SPECTRUM, SHARE, rule.POINT)
            )
            own = slice(*traffic.first_passage[row : row + 2])
            by_passage[own], largest[own] = shares["damage"], stress(shares["largest"])
            spectra.append((stress(spectrum["range"]), spectrum["count"].astype(np.float64)))
            if booked_as != assessment:
                reassessed = True
                damage = np.bincount(
                    spectrum["group"], curve.damage_of_ranges(spectra[-1][0]) * spectra[-1][1]
                )
                by_passage[own] = curve.damage_of_ranges(largest[own])
            np.add.at(table[row], traffic.class_of[period][np.arange(len(damage)) // 2], damage)
            outside += damage[1::2].sum()
            if len(spectra) > _BATCH:
                spectra = [_condensed(spectra)]

            # Another sensor has another zero, so it breaks the chain of residues as a re-zero does.
            changes += signal != (signal := periods[period].models.signals[spot.name])
            zeroes = sum(time <= (start + end) / 2 for time, _ in spot.rezeroed)
            points = residue.copy()
            points["passage"][points["passage"] != rule.NO_PASSAGE] += own.start
            chains.setdefault((changes, zeroes), []).append(points)

        slow = rule.Booked.join([rule.finish(_with_vehicles(chain, traffic)) for chain in chains.values()])
        slow = replace(slow, range=stress(slow.range))
        damage = curve.damage_of_ranges(slow.range) * slow.count
        live = np.flatnonzero(seconds)
        rows = live[np.searchsorted(parts["end"][live][:-1], slow.time + 1e-5, side="right")]
        np.add.at(table, (rows, np.append(traffic.passages["class"], 0)[slow.passage]), damage)
        outside += damage[slow.flags & rule.OUTSIDE > 0].sum()

        named = slow.passage != rule.NO_PASSAGE
        vehicles = np.append(traffic.vehicle, slow.passage[named])
        by_vehicle = np.bincount(vehicles, np.append(by_passage, damage[named]), passages).astype(np.float64)
        np.maximum.at(largest, vehicles, np.append(largest, slow.range[named]))
        ranges, counts = _condensed([*spectra, (slow.range, slow.count)])
        return cls(scale, seconds, table, float(outside), by_vehicle, largest, ranges, counts, reassessed)


def _with_vehicles(chain: list[rule.Points], traffic: Traffic) -> list[rule.Points]:
    points = np.frombuffer(b"".join(chain), rule.POINT).copy()
    points["passage"] = np.append(traffic.vehicle, rule.NO_PASSAGE)[points["passage"]]
    return [points]


def _condensed(spectra: list[tuple[Values, Values]]) -> tuple[Values, Values]:
    ranges, counts = map(np.concatenate, zip(*spectra, strict=True))
    return condense(ranges, counts)[:2]
