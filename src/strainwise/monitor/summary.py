"""What the ledger says: traffic, damage by class, and remaining life."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from strainwise.fatigue import attribution
from strainwise.fatigue.clocks import spell
from strainwise.fatigue.cycles import RULES
from strainwise.fatigue.kernel import Indices, Values
from strainwise.monitor.damage import Damage
from strainwise.monitor.life import CONFIDENCE, Life
from strainwise.monitor.period import Period
from strainwise.monitor.site import HotSpot, Site
from strainwise.monitor.traffic import Traffic

ASSUMPTIONS = (
    f"Cycles: {RULES['half']}. Residues carry across files and gaps, but not across a re-zero or a new "
    "sensor.",
    attribution.RULE,
    "Damage adds up by Miner's rule, and the detail is used up at 1. Mean stress is ignored.",
    "Future traffic is like the monitored traffic, with every weekday and hour of the day weighted equally. "
    "Seasons that were not monitored are taken to be like those that were.",
    "Time without data is charged at that same rate. Time before the first recording counts only through "
    "prior_damage, and the damage rate grows by traffic_growth each year from the last recording on.",
    f"The interval on life is the {CONFIDENCE:.0%} interval from day-to-day scatter, widened by the sensor's "
    "own interval on damage. It leaves out the scatter of fatigue strength, which is far larger: the S-N "
    "curve and the partial factors stand for that.",
)


@dataclass(frozen=True, eq=False)
class Worst:
    """A passage with its damage and largest range. `waveform` has rows of seconds and of stress."""

    start: float
    end: float
    label: str
    file: str
    damage: float
    range: float
    waveform: Values | None


@dataclass(frozen=True, eq=False)
class SpotSummary:
    """`factors` bound the true damage over the booked, and are (1, 1) for a measured channel."""

    settings: HotSpot
    detail: Damage
    damage: float
    by_class: dict[str, float]
    availability: float
    factors: tuple[float, float]
    life: Life
    worst: list[Worst]

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def outside_share(self) -> float:
        return self.detail.outside / self.damage if self.damage else 0.0

    @property
    def suspect_share(self) -> float:
        return self.detail.suspect / self.damage if self.damage else 0.0


@dataclass(frozen=True, eq=False)
class Summary:
    """`notes` are what a reader must know before trusting the figures, beside the files `set_aside`."""

    site: Site
    dated: bool
    traffic: Traffic
    hot_spots: list[SpotSummary]
    periods: dict[int, Period]
    set_aside: dict[str, str]
    repeated: dict[str, float]
    notes: list[str]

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
            "start": spell(self.traffic.parts["start"][0], self.dated),
            "end": spell(self.traffic.parts["end"].max(), self.dated),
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
            "by_class": spot.by_class,
            "by_day": dict(zip(days, by_day, strict=True)),
            "cycles": float(detail.counts.sum()),
            **spot.settings.model_dump(include={"channel", "curve", "gamma_mf", "gamma_ff", "prior_damage"}),
            "scale": detail.scale.factor,
            "scale_note": detail.scale.reason,
            "reassessed": detail.reassessed,
            "seconds": float(detail.seconds.sum()),
            "availability": spot.availability,
            "damage_interval": [spot.damage * factor for factor in spot.factors],
            "outside_training_share": spot.outside_share,
            "suspect_share": spot.suspect_share,
            "life": asdict(spot.life),
            "worst_passages": [
                {"start": spell(w.start, self.dated), "seconds": w.end - w.start, "label": w.label}
                | {"file": w.file, "damage": w.damage, "range": w.range}
                for w in spot.worst
            ],
            "spectrum": {"range": detail.ranges.tolist(), "count": detail.counts.tolist()},
        }
