"""What the ledger says: traffic, damage by class, and remaining life. It needs no recordings and no models."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from strainwise.errors import StrainwiseError, checked
from strainwise.fatigue import attribution
from strainwise.fatigue.clocks import spell
from strainwise.fatigue.cycles import RULES
from strainwise.fatigue.kernel import Indices, Values
from strainwise.files import PathLike
from strainwise.monitor.damage import Damage
from strainwise.monitor.database import for_reading
from strainwise.monitor.ledger import Ledger
from strainwise.monitor.life import CONFIDENCE, Life, remaining_life
from strainwise.monitor.period import Period
from strainwise.monitor.scan import stamp
from strainwise.monitor.site import HotSpot, Site
from strainwise.monitor.traffic import Traffic

WORST = 20
ASSUMPTIONS = (
    f"Cycles: {RULES['half']}. Residues carry across files and gaps, but not across a re-zero or a new sensor.",
    attribution.RULE,
    "Damage adds up by Miner's rule, and the detail is used up at 1. Mean stress is ignored.",
    "Future traffic is like the monitored traffic, with every weekday and hour of the day weighted equally. "
    "Seasons that were not monitored are taken to be like those that were.",
    "Time without data is charged at that same rate. Time before the first recording counts only through "
    "prior_damage, and the damage rate grows by traffic_growth each year from the last recording on.",
    f"The interval on life is the {CONFIDENCE:.0%} interval from day-to-day scatter, widened by the sensor's own "
    "interval on damage. It leaves out the scatter of fatigue strength, which is far larger: the S-N curve and "
    "the partial factors stand for that.",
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
            "life": asdict(spot.life),
            "worst_passages": [
                {"start": spell(w.start, self.dated), "seconds": w.end - w.start, "label": w.label}
                | {"file": w.file, "damage": w.damage, "range": w.range}
                for w in spot.worst
            ],
            "spectrum": {"range": detail.ranges.tolist(), "count": detail.counts.tolist()},
        }


def summarise(
    site: PathLike | Site, *, prior_damage: float | None = None, traffic_growth: float | None = None
) -> Summary:
    """Assess a site's ledger with the curves, scales and factors that the site file has now."""
    given = Site.load(site).model_dump()
    if prior_damage is not None:
        given["hot_spot"] = [spot | {"prior_damage": prior_damage} for spot in given["hot_spot"]]
    if traffic_growth is not None:
        given["traffic_growth"] = traffic_growth
    with checked("Cannot estimate life"):
        site = Site.model_validate(given)
    with for_reading(site.locate(site.ledger)) as database:
        ledger = Ledger(database, site)
        traffic, problems = Traffic.read(ledger), ledger.problems()
        if not len(traffic.parts):
            cause = f" {len(problems)} files are set aside. {[*problems.values()][0]}" if problems else ""
            raise StrainwiseError(f"Nothing is booked in {site.ledger} yet. Run strainwise monitor.{cause}")
        spots = [_spot(ledger, traffic, spot) for spot in site.hot_spot]
        dated = "SELECT max(json_extract(scan, '$.dated')) FROM recordings WHERE period IS NOT NULL"
        return Summary(
            site,
            bool(database.execute(dated).fetchone()[0]),
            traffic,
            spots,
            ledger.periods(),
            problems,
            ledger.repeated(),
            [*_notes(ledger, traffic, spots)],
        )


def _spot(ledger: Ledger, traffic: Traffic, spot: HotSpot) -> SpotSummary:
    detail, parts = Damage.read(ledger, traffic, spot), traffic.parts
    by_part, by_class = detail.by_part_and_class.sum(axis=1), detail.by_part_and_class.sum(axis=0).tolist()
    total, bounds = sum(by_class), np.zeros(2)
    for number, period in ledger.periods().items():
        interval = period.predictions[spot.name].interval if spot.name in period.predictions else (1, 1)
        bounds += by_part[parts["period"] == number].sum() * np.array(interval)
    low, high = (bounds / by_part.sum()).tolist() if total else (1.0, 1.0)
    span, seen = float(parts["end"].max() - parts["start"][0]), float(detail.seconds.sum())
    life = remaining_life(
        traffic.hours,
        detail.seconds,
        by_part,
        missing=max(span - seen, 0),
        prior=spot.prior_damage,
        growth=ledger.site.traffic_growth,
        factors=(low, high),
    )
    named = dict(zip(traffic.classes, by_class, strict=True))
    named[attribution.UNATTRIBUTED] = named.pop(attribution.UNATTRIBUTED)
    worst = [*_worst(ledger, traffic, spot, detail)]
    return SpotSummary(spot, detail, total, named, min(seen / span, 1), (low, high), life, worst)


def _worst(ledger: Ledger, traffic: Traffic, spot: HotSpot, detail: Damage) -> Iterator[Worst]:
    rows = traffic.counted
    rows = rows[np.lexsort((-detail.largest_by_passage[rows], -detail.by_passage[rows]))[:WORST]]
    for row, part in zip(rows.tolist(), traffic.part_of(rows).tolist(), strict=True):
        start, end, label = traffic.passages[row].tolist()[:3]
        waveform = ledger.waveform(
            int(traffic.parts["id"][part]), row - int(traffic.first_passage[part]), spot.name
        )
        if waveform is not None:
            waveform = waveform * np.array([[1], [detail.scale.factor]])
        sizes = float(detail.by_passage[row]), float(detail.largest_by_passage[row])
        yield Worst(start, end, traffic.classes[label], traffic.files[part], *sizes, waveform)


def _notes(ledger: Ledger, traffic: Traffic, spots: list[SpotSummary]) -> Iterator[str]:
    site, known, parts = ledger.site, ledger.files(), traffic.parts
    waiting = sum(known.get(ledger.key(path), ("",))[0] != stamp(path) for path in site.recordings())
    waiting += ledger.database.execute("SELECT count(*) FROM recordings WHERE period IS NULL").fetchone()[0]
    if waiting:
        yield f"Files that are new or changed, and not booked yet: {waiting}. Run strainwise monitor."
    if site.classifier and parts["classified"].sum() < 0.99 * (parts["end"] - parts["start"]).sum():
        share = 1 - parts["classified"].sum() / (parts["end"] - parts["start"]).sum()
        yield f"For {share:.0%} of the data no classifier could run: no vehicles are counted or charged there."
    for spot in spots:
        recorded = (parts["end"] - parts["start"]).sum()
        if (lost := recorded - spot.detail.seconds.sum()) > 0.001 * recorded:
            yield f"{spot.name}: {lost:.0f} s of the recordings ({lost / recorded:.1%}) are missing, dead or not booked."
        if spot.outside_share >= 0.01:
            yield (
                f"{spot.name}: {spot.outside_share:.0%} of the damage comes from spans outside the sensor's "
                "training range, where its interval does not hold. Fit it on such loads too."
            )
        if spot.detail.reassessed:
            yield (
                f"{spot.name}: the curve, scale or factors have changed, so damage is reassessed from the "
                "stored range spectra, and each passage is judged mainly by its largest range."
            )
        for time, until in spot.settings.rezeroed:
            margin = 0.01 * (parts["end"] - parts["start"])
            for row in np.flatnonzero((parts["start"] + margin < until) & (time < parts["end"] - margin)):
                yield (
                    f"{spot.name}: {traffic.files[row]} was booked before its re-zero was declared, so the "
                    "step counts as a cycle. With the file in place, run strainwise monitor --rebook."
                )
