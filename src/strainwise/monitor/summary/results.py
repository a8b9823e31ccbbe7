"""What the ledger says: traffic, damage by class, and remaining life."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from strainwise.fatigue.assessment import attribution
from strainwise.fatigue.assessment.joining import spell
from strainwise.fatigue.cycles import RULES
from strainwise.fatigue.kernel import Indices
from strainwise.monitor.health import Alarm
from strainwise.monitor.life import CONFIDENCE, spell_years
from strainwise.monitor.period import Period
from strainwise.monitor.site import Site
from strainwise.monitor.summary.spot import SpotSummary
from strainwise.monitor.summary.traffic import KN_PER_TONNE, Traffic
from strainwise.results import Percent, Result, Table

if TYPE_CHECKING:
    import plotly.graph_objects as go

ASSUMPTIONS = (
    f"Cycles: {RULES['half']}. Residues carry across files and gaps, but not across a re-zero, a "
    "gauge's fault or a new sensor.",
    attribution.RULE,
    attribution.SHARING,
    "Damage adds up by Miner's rule, and the detail is used up at 1.",
    "Future traffic is like the monitored traffic, with every weekday and hour of the day weighted equally. "
    "Seasons that were not monitored are taken to be like those that were.",
    "Time without data is charged at that same rate. Slow cycles, such as the day's thermal one, are "
    "counted whole across gaps and are not scaled up, and a one-off event is not expected again.",
    "Time before the first recording counts only through "
    "prior_damage, and the damage rate grows by traffic_growth each year from the last recording on.",
    f"The interval on life is the {CONFIDENCE:.0%} interval from day-to-day scatter, widened by the sensor's "
    "own interval on damage. It leaves out the scatter of fatigue strength, which is far larger: the S-N "
    "curve and the partial factors stand for that.",
)
WHAT_IF = "It is assumed that they stay away from now on, and that no other vehicles carry their loads."
_BANDS = (3.5, 7.5, 18, 26, 32, 40, 44, 60)  # tonnes
_LISTED = 1000  # spans


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Result):
    """The result of `summarise`. `unknown` has the heaviest vehicles of no known class.

    `notes` are what a reader must know before trusting the figures, beside `alarms` and the files
    `set_aside`.
    """

    site: Site
    dated: bool
    traffic: Traffic
    hot_spots: list[SpotSummary]
    periods: dict[int, Period]
    alarms: tuple[Alarm, ...]
    set_aside: dict[str, str]
    repeated: dict[str, float]
    notes: list[str]
    unknown: list[dict[str, object]]

    def headline(self) -> str:
        return (
            f"{self.site.name or self.site.path.stem}, {self.start} to {self.end}. Alarms: {len(self.alarms)}"
        )

    @property
    def start(self) -> str:
        return spell(self.traffic.parts["start"][0], self.dated)

    @property
    def end(self) -> str:
        return spell(self.traffic.parts["end"].max(), self.dated)

    @property
    def classifier_f1(self) -> float | None:
        """The macro F1 that the latest classifier reached on its validation data."""
        return [*self.periods.values()][-1].f1

    def as_table(self) -> Table:
        rows = [
            (
                s.name,
                s.life.years,
                *(s.life.interval or (None, None)),
                s.shown_damage(),
                Percent(s.availability),
            )
            for s in self.hot_spots
        ]
        return Table(("hot spot", "years left", "from", "to", "damage", "availability"), rows)

    def plot(self) -> go.Figure:
        """Each class's share of the damage at the first hot spot."""
        from strainwise.fatigue.charts import class_chart

        return class_chart(self.hot_spots[0].by_class)

    def warnings(self) -> list[str]:
        """The `notes`, and one for the files that are set aside."""
        first = next(iter(self.set_aside.values()), None)
        return self.notes + [f"files set aside: {len(self.set_aside)}. {first}"] * bool(self.set_aside)

    def explanations(self, spot: SpotSummary) -> Iterator[str]:
        """What stands behind a hot spot's life, as sentences."""
        given, life, curve = spot.settings, spot.life, spot.settings.sn_curve
        if spot.what_if:
            gain = (
                f", a gain of {spell_years(spot.years_gained)} years" if spot.years_gained is not None else ""
            )
            after = "no figure" if spot.withheld else spot.what_if.life
            yield (
                f"With {spot.what_if.measure}: {after}{gain}. That concerns {spot.what_if.vehicles} of the "
                f"counted vehicles. {WHAT_IF}"
            )
        source = f"predicted by {given.sensor.name}" if given.sensor else "measured"
        yield f"Channel {given.channel}, {source}. Scale: {spot.detail.scale.reason}."
        yield (
            f"Curve {curve}, gamma_mf {given.gamma_mf:g}, gamma_ff {given.gamma_ff:g}, mean stress "
            f"{given.mean_stress}."
        )
        if curve.limit is not None:
            yield curve.explain_limit(spot.largest_range)
        if life.years is not None:
            yield (
                f"Used so far: {life.consumed:.4g}, of which {given.prior_damage:g} is prior damage and "
                f"{life.unmonitored:.4g} is estimated for the time without data. Traffic grows by "
                f"{self.site.traffic_growth:.1%} a year."
            )
        if given.sensor:
            low, high = spot.factors
            yield (
                f"The sensor's interval puts the true damage at {low:.3g} to {high:.3g} times the booked. "
                f"{spot.outside_share:.1%} of it is from outside the training range."
            )
        if spot.detail.shared:
            yield (
                f"{spot.detail.shared / spot.damage:.1%} of the damage is from vehicles that were on the "
                "span together."
            )
        if self.classifier_f1 is not None:
            yield (
                f"The classes are from a classifier with a macro F1 of {self.classifier_f1:.3f} on its "
                "validation data."
            )

    def weighing_in_words(self) -> str | None:
        words = (
            "{weighed} vehicles were weighed, and {doubtful} more have a doubtful weight. {overloaded} are "
            "over {legal_weight:g} t, and the heaviest has {heaviest:.1f} t. The median speed is "
            "{median_speed:.0f} km/h, and the highest {highest_speed:.0f} km/h."
        )
        return words.format(**found) if (found := self.weighing()) else None

    def unknown_table(self) -> Table:
        first = self.hot_spots[0]
        unit = first.detail.scale.unit
        header = (
            "start",
            "nearest class",
            "lane",
            "tonnes",
            f"largest cycle at {first.name}" + (f" [{unit}]" if unit else ""),
            "file",
        )
        return Table(header, [[*row.values()] for row in self.unknown])

    def class_table(self, spot: SpotSummary) -> Table:
        vehicles, total = self.vehicles, spot.damage or 1
        rows = [
            (name, vehicles.get(name), damage, Percent(damage / total))
            for name, damage in spot.by_class.items()
        ]
        return Table(("class", "vehicles", "damage", "share"), sorted(rows, key=lambda row: -row[2]))

    def vehicle_tables(self, spot: SpotSummary) -> dict[str, Table]:
        """The damage by lane and by weight band, as far as the vehicles have those."""
        rows, tables = self.traffic.counted, {}
        found, damage = self.traffic.passages[rows], spot.detail.by_passage[rows]
        tonnes = np.where(found["doubtful"], np.nan, found["weight"]) / KN_PER_TONNE
        bands = [
            f"up to {_BANDS[0]:g} t",
            *(f"{a:g} to {b:g} t" for a, b in pairwise(_BANDS)),
            f"over {_BANDS[-1]:g} t",
            "doubtful or not weighed",
        ]
        for title, names, index, known in (
            ("lane", [name or "no lane" for name in self.traffic.lanes], found["lane"], found["lane"].any()),
            (
                "weight",
                bands,
                np.where(np.isnan(tonnes), len(bands) - 1, np.searchsorted(_BANDS, tonnes)),
                not np.isnan(tonnes).all(),
            ),
        ):
            counts, sums = np.bincount(index).tolist(), np.bincount(index, damage).tolist()
            if known:
                own = [
                    (name, n, d, Percent(d / (spot.damage or 1)))
                    for name, n, d in zip(names, counts, sums, strict=False)
                    if n
                ]
                tables[title] = Table(
                    (title, "vehicles", "damage", "share"), sorted(own) if title == "lane" else own
                )
        return tables

    def weighing(self) -> dict[str, float] | None:
        """The weighed vehicles, those over the legal weight, the heaviest, and the speeds in km/h."""
        found = self.traffic.passages[self.traffic.counted]
        doubtful, found = int(found["doubtful"].sum()), found[~np.isnan(found["weight"]) & ~found["doubtful"]]
        if not len(found):
            return None
        tonnes = found["weight"] / KN_PER_TONNE
        return {
            "weighed": len(found),
            "doubtful": doubtful,
            "legal_weight": self.site.legal_weight,
            "overloaded": int((tonnes > self.site.legal_weight).sum()),
            "heaviest": float(tonnes.max()),
            "median_speed": float(np.nanmedian(found["speed"])),
            "highest_speed": float(np.nanmax(found["speed"])),
        }

    @property
    def vehicles(self) -> dict[str, int]:
        return dict(zip(self.traffic.classes[1:], self.vehicles_by_day().sum(axis=0).tolist(), strict=True))

    def inputs(self) -> list[Path]:
        """The files that no output may replace."""
        return [*self.site.own_files(), *self.site.recordings()]

    def days(self) -> tuple[list[str], Indices]:
        """The names of the days with data, and for each part the index of its day."""
        days, index = np.unique(self.traffic.hours // 24, return_inverse=True)
        return [spell(d * 86400)[:10] if self.dated else f"day {d + 1}" for d in days.tolist()], index

    def vehicles_by_day(self) -> Indices:
        (names, day), rows = self.days(), self.traffic.counted
        counts = np.zeros((len(names), len(self.traffic.classes)), np.int64)
        np.add.at(counts, (day[self.traffic.part_of(rows)], self.traffic.passages["class"][rows]), 1)
        return counts[:, 1:]

    def period_rows(self) -> Iterator[dict[str, Any]]:
        for number, period in self.periods.items():
            own = self.traffic.parts["period"] == number
            if own.any():
                yield {
                    "label": period.label or f"period {number}",
                    "start": spell(self.traffic.parts["start"][own].min(), self.dated),
                    "end": spell(self.traffic.parts["end"][own].max(), self.dated),
                    "classifier": period.models.classifier,
                    "sensors": {
                        name: digest for name, (_, digest) in period.models.signals.items() if digest
                    },
                    "damage": {s.name: float(s.detail.by_part_and_class[own].sum()) for s in self.hot_spots},
                }

    def as_dict(self) -> dict[str, Any]:
        classes, (days, _) = self.traffic.classes[1:], self.days()
        counts = self.vehicles_by_day().tolist()
        return {
            "hot_spots": [self._spot_dict(spot) for spot in self.hot_spots],
            "vehicles": self.vehicles,
            "vehicles_by_day": {
                d: dict(zip(classes, n, strict=True)) for d, n in zip(days, counts, strict=True)
            },
            "weighing": self.weighing(),
            "unknown_vehicles": self.unknown,
            "classifier_f1": self.classifier_f1,
            "start": self.start,
            "end": self.end,
            "alarms": [alarm.as_dict() for alarm in self.alarms],
            "traffic_growth": self.site.traffic_growth,
            "periods": [*self.period_rows()],
            "set_aside": [{"file": file, "reason": reason} for file, reason in self.set_aside.items()],
            "repeated": [{"file": file, "seconds": seconds} for file, seconds in self.repeated.items()],
            "notes": self.notes,
            "assumptions": ASSUMPTIONS,
        }

    def _spot_dict(self, spot: SpotSummary) -> dict[str, Any]:
        (days, day), detail = self.days(), spot.detail
        by_day = np.bincount(day, detail.by_part_and_class.sum(axis=1)).tolist()
        return {
            "name": spot.name,
            "damage": spot.damage,
            "lower_bound": spot.lower_bound,
            "damage_with_left_out": spot.damage + detail.left_out,
            "one_off_damage": detail.once,
            "seconds_left_out": spot.left_out,
            "left_out": [
                {"reason": kind, "start": spell(start, self.dated), "seconds": end - start}
                for kind, start, end in spot.spans[:_LISTED]
            ],
            "by_class": spot.by_class,
            **{
                f"by_{title}": {row[0]: row[2] for row in table.rows}
                for title, table in self.vehicle_tables(spot).items()
            },
            "shared_share": detail.shared / (spot.damage or 1),
            "largest_range": spot.largest_range,
            "passes_limit": spot.settings.sn_curve.passes_limit(spot.largest_range),
            "by_day": dict(zip(days, by_day, strict=True)),
            "cycles": float(detail.counts.sum()),
            **spot.settings.model_dump(
                include={"channel", "curve", "gamma_mf", "gamma_ff", "prior_damage", "mean_stress"}
            ),
            "scale": detail.scale.factor,
            "scale_note": detail.scale.reason,
            "reassessed": detail.reassessed,
            "seconds": float(detail.seconds.sum()),
            "availability": spot.availability,
            "damage_interval": [spot.damage * factor for factor in spot.factors],
            "outside_training_share": spot.outside_share,
            "suspect_share": spot.suspect_share,
            "life": asdict(spot.life),
            "what_if": spot.what_if
            and asdict(spot.what_if) | {"years_gained": spot.years_gained, "assumption": WHAT_IF},
            "worst_passages": [
                {"start": spell(w.start, self.dated), "seconds": w.end - w.start, "label": w.label}
                | {
                    "file": w.file,
                    "damage": w.damage,
                    "range": w.range,
                    "own_range": w.own_range,
                    "tonnes": w.tonnes,
                }
                for w in spot.worst
            ],
            "spectrum": {"range": detail.ranges.tolist(), "count": detail.counts.tolist()},
        }
