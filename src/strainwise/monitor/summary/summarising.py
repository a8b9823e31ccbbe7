"""Work out the summary from the ledger alone: it needs no recordings and no models."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from strainwise.errors import StrainwiseError, checked, nearest, option
from strainwise.events import UNKNOWN
from strainwise.fatigue.assessment.attribution import UNATTRIBUTED
from strainwise.fatigue.assessment.joining import spell
from strainwise.fatigue.kernel import Values
from strainwise.monitor.booking.scan import stamp
from strainwise.monitor.database import for_reading
from strainwise.monitor.doubts import Doubts
from strainwise.monitor.health import Health
from strainwise.monitor.ledger import Ledger
from strainwise.monitor.life import Life, remaining_life
from strainwise.monitor.logger import watched_hours
from strainwise.monitor.site import HotSpot, Site
from strainwise.monitor.summary.damage import Damage
from strainwise.monitor.summary.results import Summary
from strainwise.monitor.summary.spot import SpotSummary, WhatIf, Worst
from strainwise.monitor.summary.traffic import KN_PER_TONNE, Traffic, details
from strainwise.plumbing.files import PathLike
from strainwise.plumbing.provenance import note_file, traced

WORST = 20
_UNWEIGHED = 0.25  # of the vehicles' damage, above which a weight limit cannot be judged
_DAY = 86400.0
_LONG_GAP = 180 * _DAY


@traced
def summarise(
    site: PathLike | Site,
    *,
    prior_damage: float | None = None,
    traffic_growth: float | None = None,
    ban: Collection[str] = (),
    weight_limit: float | None = None,
) -> Summary:
    """Assess a site's ledger with the curves, scales and factors that the site file has now.

    Args:
        site: The site file.
        prior_damage: The damage before the first recording, in place of the site file's.
        traffic_growth: The yearly growth of the damage rate, in place of the site file's.
        ban: Also give the life if these classes stayed away.
        weight_limit: Also give the life if vehicles over so many tonnes stayed away.

    Example:
        summarise("bridge/site.toml", ban=["articulated"]).hot_spots[0].what_if
    """
    given = Site.load(site).model_dump()
    if prior_damage is not None:
        given["hot_spot"] = [spot | {"prior_damage": prior_damage} for spot in given["hot_spot"]]
    if traffic_growth is not None:
        given["traffic_growth"] = traffic_growth
    with checked("Cannot estimate life"):
        site = Site.model_validate(given)
    note_file(site.path, "site file")
    with for_reading(site.locate(site.ledger)) as database:
        ledger = Ledger(database, site)
        (parts, files), problems = ledger.parts(), ledger.problems()
        if not len(parts):
            cause = f" {len(problems)} files are set aside. {min(problems.values())}" if problems else ""
            raise StrainwiseError(f"Nothing is booked in {site.ledger} yet. Run strainwise monitor.{cause}")
        health = Health.read(ledger, parts)
        traffic = Traffic.read(ledger, parts, files, health)
        measure = _measure(traffic, [ban] if isinstance(ban, str) else ban, weight_limit)
        spots = [_Spot(ledger, traffic, health, spot).summary(measure) for spot in site.hot_spot]
        found = Summary(
            site,
            ledger.dated(),
            traffic,
            spots,
            ledger.periods(),
            health.alarms,
            problems,
            ledger.repeated(),
            [],
            [],
        )
        return replace(found, notes=[*_notes(ledger, found)], unknown=[*_unknown(ledger, found)])


@dataclass(frozen=True, eq=False)
class _Measure:
    """A ban or a weight limit, the passages that it keeps `away`, and those whose weight it would need."""

    words: str
    away: NDArray[np.bool_]
    unweighed: NDArray[np.bool_]


def _measure(traffic: Traffic, ban: Collection[str], limit: float | None) -> _Measure | None:
    passages, words = traffic.passages, []
    away, unweighed = np.zeros((2, len(passages)), bool)
    for name in ban:
        if name not in traffic.classes[1:]:
            raise StrainwiseError(
                f"The ledger has no class {name!r} to ban. {nearest(name, traffic.classes[1:])}"
            )
        away |= passages["class"] == traffic.classes.index(name)
        words.append(f"a ban on {name}")
    if limit is not None:
        if not 0 < limit < np.inf:
            raise StrainwiseError(f"Give {option('weight_limit')} in tonnes, above 0.")
        if np.isnan(passages["weight"]).all():
            raise StrainwiseError("No vehicle has been weighed. Name a weighing model in the site file.")
        unweighed = ~away & (passages["doubtful"] | np.isnan(passages["weight"]))
        away |= passages["weight"] > limit * KN_PER_TONNE
        words.append(f"a weight limit of {limit:g} t")
    return _Measure(" and ".join(words), away, unweighed) if words else None


@dataclass
class _Spot:
    ledger: Ledger
    traffic: Traffic
    health: Health
    spot: HotSpot

    def __post_init__(self) -> None:
        parts = self.traffic.parts
        self.doubts = Doubts.read(self.ledger, parts, self.health, self.spot)
        self.detail = Damage(self.ledger, self.traffic, self.spot, self.doubts)
        self.span = float(parts["end"].max() - parts["start"][0])
        self.hours, self.seconds = self._watched()
        by_part, bounds = self.detail.by_part_and_class.sum(axis=1), np.zeros(2)
        for number, period in self.ledger.periods().items():
            interval = (
                period.predictions[self.spot.name].interval
                if self.spot.name in period.predictions
                else (1, 1)
            )
            bounds += by_part[parts["period"] == number].sum() * np.array(interval)
        self.factors = tuple((bounds / by_part.sum()).tolist()) if by_part.sum() else (1.0, 1.0)

    def summary(self, measure: _Measure | None) -> SpotSummary:
        traffic, detail = self.traffic, self.detail
        by_class = dict(zip(traffic.classes, detail.by_part_and_class.sum(axis=0).tolist(), strict=True))
        by_class[UNATTRIBUTED] = by_class.pop(UNATTRIBUTED)
        left_out: Counter[str] = Counter()
        for part in self.doubts.evidence:
            left_out.update({kind: seconds for kind, (_, seconds) in part.left_out.items()})
        spans = [span for part in self.doubts.evidence for span in part.spans]
        spans += [("step", time, time) for time in detail.rezeros]
        return SpotSummary(
            settings=self.spot,
            detail=detail,
            damage=sum(by_class.values()),
            by_class=by_class,
            availability=min(float(self.seconds.sum()) / self.span, 1),
            factors=self.factors,
            life=self._life(),
            withheld=bool(self.doubts.reasons),
            what_if=self._what_if(measure) if measure else None,
            left_out=dict(left_out),
            spans=sorted(spans, key=lambda span: span[1]),
            worst=[*self._worst()],
        )

    def _what_if(self, measure: _Measure) -> WhatIf:
        damage = self.detail.by_passage
        share = damage[measure.unweighed].sum() / (damage.sum() or 1)
        if share > _UNWEIGHED:
            life = Life(
                why_none=f"Vehicles with a doubtful weight, or with none, do {share:.0%} of the traffic's "
                "damage. Check the gauges, and calibrate the weighing model again."
            )
        else:
            life = self._life(self.detail.spared(self.ledger, self.spot.name, measure.away))
        return WhatIf(measure.words, int(measure.away[self.traffic.counted].sum()), life)

    def _watched(self) -> tuple[NDArray[np.int64], Values]:
        """Every hour of the record, and its seconds in which a load would have been counted."""
        parts, doubts, seconds = self.traffic.parts, self.doubts, self.detail.seconds
        if doubts.channels and self.health.resting >= {
            *doubts.channels
        }:  # One value is then a quiet road, and no fault.
            rests = [
                part.left_out.get("dead", (0, 0.0))[1] / len(doubts.channels) for part in doubts.evidence
            ]
            seconds = seconds + np.where(doubts.faulty, 0, rests)
        row = parts["hour"] - parts["hour"][0]
        if self.ledger.site.logger != "triggered":
            return np.arange(parts["hour"][0], parts["hour"][-1] + 1), np.bincount(row, seconds).astype(float)
        hours, seconds = watched_hours(doubts.evidence, parts["hour"], parts["start"][0], parts["end"].max())
        seconds[row[doubts.faulty | (self.detail.seconds == 0)]] = 0
        return hours, seconds * (self.ledger.site.armed_share or 1)

    def _life(self, spared: Values | float = 0.0) -> Life:
        """`spared` is the damage in each part that would not come again."""
        if self.doubts.reasons:
            return Life(why_none=" ".join(self.doubts.reasons))
        parts, detail, site = self.traffic.parts, self.detail, self.ledger.site
        future = detail.missable - spared
        for alarm in self.doubts.alarms:
            if alarm.fault == "grown" and alarm.end is None and alarm.gain and detail.missable.any():
                # The earlier traffic would do more damage now.
                old, new = (
                    self.spot.sn_curve.damage_of_ranges(detail.ranges * g) @ detail.counts
                    for g in (1, alarm.gain)
                )
                future = np.where(parts["end"] <= alarm.start, future * new / old, future)
        # Slow cycles are seen whole, unless a gap is longer than the day's own cycle.
        live = parts[detail.seconds > 0]
        seen = (
            np.ptp([*live["start"], *live["end"]] or [0])
            - np.maximum(live["start"][1:] - live["end"][:-1] - _DAY, 0).sum()
        )
        slow = detail.slow / max(seen, 1e-9) * self.seconds
        past, future = (
            np.bincount(parts["hour"] - self.hours[0], rows) + slow for rows in (detail.missable, future)
        )
        life = remaining_life(
            self.hours,
            self.seconds,
            past,
            future=future,
            once=detail.once,
            missing=max(self.span - self.seconds.sum(), 0),
            prior=self.spot.prior_damage,
            growth=site.traffic_growth,
            factors=self.factors,
        )
        faults = [str(alarm) for alarm in self.doubts.alarms if alarm.fault != "grown"]
        return replace(life, why_none=" ".join([life.why_none, *faults])) if life.why_none else life

    def _worst(self) -> Iterator[Worst]:
        traffic, detail, rows = self.traffic, self.detail, self.traffic.counted
        rows = rows[~self.doubts.faulty[traffic.part_of(rows)]]
        rows = rows[np.lexsort((-detail.largest_by_passage[rows], -detail.by_passage[rows]))[:WORST]]
        for row, part in zip(rows.tolist(), traffic.part_of(rows).tolist(), strict=True):
            start, end, label = traffic.passages[row].tolist()[:3]
            waveform = self.ledger.waveform(
                int(traffic.parts["id"][part]), row - int(traffic.first_passage[part]), self.spot.name
            )
            if waveform is not None:
                waveform = waveform * np.array([[1], [detail.scale.factor]])
            sizes = float(detail.by_passage[row]), float(detail.largest_by_passage[row])
            tonnes = float(traffic.passages["weight"][row]) / KN_PER_TONNE
            yield Worst(start, end, traffic.classes[label], traffic.files[part], *sizes, tonnes, waveform)


def _unknown(ledger: Ledger, summary: Summary) -> Iterator[dict[str, object]]:
    """The heaviest vehicles of no known class: by weight if they have one, or else by their largest range."""
    traffic, rows = summary.traffic, summary.traffic.counted
    rows = rows[np.array(traffic.classes)[traffic.passages["class"][rows]] == UNKNOWN]
    ranges, weights = summary.hot_spots[0].detail.largest_by_passage, traffic.passages["weight"]
    rows = rows[np.lexsort((-ranges[rows], -np.nan_to_num(weights[rows])))[:WORST]]
    for row, part in zip(rows.tolist(), traffic.part_of(rows).tolist(), strict=True):
        known = details(ledger, int(traffic.parts["id"][part]))
        yield {
            "start": spell(traffic.passages["start"][row], summary.dated),
            "nearest": known[row - traffic.first_passage[part]][5].get("nearest") if known else None,
            "lane": traffic.lanes[traffic.passages["lane"][row]] or None,
            "tonnes": float(weights[row]) / KN_PER_TONNE,
            "range": float(ranges[row]),
            "file": traffic.files[part],
        }


def _notes(ledger: Ledger, summary: Summary) -> Iterator[str]:
    site, known, traffic = ledger.site, ledger.files(), summary.traffic
    parts = traffic.parts
    recorded = (parts["end"] - parts["start"]).sum()
    waiting = sum(known.get(ledger.key(path), ("",))[0] != stamp(path) for path in site.recordings())
    waiting += ledger.database.execute("SELECT count(*) FROM recordings WHERE period IS NULL").fetchone()[0]
    if waiting:
        yield f"Files that are new or changed, and not booked yet: {waiting}. Run strainwise monitor."
    gaps = parts["start"][1:] - parts["end"][:-1]
    if gaps.max(initial=0) > _LONG_GAP:
        before, after = traffic.files[gaps.argmax() : gaps.argmax() + 2]
        yield (
            f"{gaps.max() / _DAY:,.0f} days lie between {before} and {after}, and the life estimate charges "
            "traffic to them. If a clock was wrong, remove the file and give it to the monitor's "
            f"{option('withdraw')}."
        )
    if (site.classifier or site.weighing) and (share := 1 - parts["classified"].sum() / recorded) > 0.01:
        yield f"No classifier could run on {share:.0%} of the data, so no vehicles are counted there."
    for spot in summary.hot_spots:
        yield from (f"{spot.name}: {note}" for note in _spot_notes(spot, summary, recorded))


def _spot_notes(spot: SpotSummary, summary: Summary, recorded: float) -> Iterator[str]:
    detail, traffic = spot.detail, summary.traffic
    if (lost := recorded - detail.seconds.sum()) > 0.001 * recorded and summary.site.logger != "triggered":
        yield (
            f"{lost:.0f} s of the recordings ({lost / recorded:.1%}) are missing, dead, faulty or not booked."
        )
    if faults := [span for span in spot.spans if span[0] != "missing"]:
        kinds = ", ".join(dict.fromkeys(kind for kind, _, _ in faults))
        yield f"left out: {kinds}, first at {spell(faults[0][1], summary.dated)}."
    if detail.left_out > 0.01 * spot.damage:
        yield f"with what was left out, the damage would be {spot.damage + detail.left_out:.4g}."
    if detail.once > 0.01 * spot.damage:
        yield (
            f"{detail.once / spot.damage:.0%} of the damage comes from a one-off event. The life does not "
            "expect it again, and the lower end of its interval does."
        )
    if spot.outside_share >= 0.01:
        yield (
            f"{spot.outside_share:.0%} of the damage comes from spans outside the sensor's training range, "
            "where its interval does not hold. Fit it on such loads too."
        )
    if spot.what_if and spot.what_if.life.years is None and spot.life.years is not None:
        yield f"with {spot.what_if.measure}: {spot.what_if.life}"
    if spot.lower_bound:
        yield (
            f"{spot.suspect_share:.0%} of the damage comes from clipped peaks, so the damage is a lower "
            "bound."
        )
    if detail.reassessed:
        yield (
            "the curve, scale or factors have changed, so damage is reassessed from the stored range "
            "spectra, and each passage is judged mainly by its largest range."
        )
    if detail.other_mean_stress:
        yield "files that have gone keep the correction for mean stress that they were booked with."
    margin = 0.01 * (traffic.parts["end"] - traffic.parts["start"])
    for time, until in spot.settings.rezeroed:
        for row in np.flatnonzero(
            (traffic.parts["start"] + margin < until) & (time < traffic.parts["end"] - margin)
        ):
            if not any(time - 1 <= found <= until + 1 for found in detail.rezeros):
                yield (
                    f"{traffic.files[row]} was booked before its re-zero was declared, so the step counts as "
                    f"a cycle. With the file in place, run the monitor with {option('rebook', True)}."
                )
