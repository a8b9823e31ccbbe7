"""Work out the summary from the ledger alone: it needs no recordings and no models."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from strainwise.errors import StrainwiseError, checked
from strainwise.fatigue import attribution
from strainwise.files import PathLike
from strainwise.monitor.damage import Damage
from strainwise.monitor.database import for_reading
from strainwise.monitor.ledger import Ledger
from strainwise.monitor.life import remaining_life
from strainwise.monitor.scan import stamp
from strainwise.monitor.site import HotSpot, Site
from strainwise.monitor.summary import SpotSummary, Summary, Worst
from strainwise.monitor.traffic import Traffic

WORST = 20
_LONG_GAP = 180 * 86400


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
            cause = f" {len(problems)} files are set aside. {min(problems.values())}" if problems else ""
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
    detail, parts = Damage(ledger, traffic, spot), traffic.parts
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
    gaps = parts["start"][1:] - parts["end"][:-1]
    if gaps.max(initial=0) > _LONG_GAP:
        before, after = traffic.files[gaps.argmax() : gaps.argmax() + 2]
        yield (
            f"{gaps.max() / 86400:,.0f} days lie between {before} and {after}, and the life estimate charges "
            "traffic to them. If a clock was wrong, remove the file and run strainwise monitor --withdraw."
        )
    if site.classifier and parts["classified"].sum() < 0.99 * (parts["end"] - parts["start"]).sum():
        share = 1 - parts["classified"].sum() / (parts["end"] - parts["start"]).sum()
        yield f"No classifier could run on {share:.0%} of the data, so no vehicles are counted there."
    for spot in spots:
        recorded = (parts["end"] - parts["start"]).sum()
        if (lost := recorded - spot.detail.seconds.sum()) > 0.001 * recorded:
            yield (
                f"{spot.name}: {lost:.0f} s of the recordings ({lost / recorded:.1%}) are missing, dead or "
                "not booked."
            )
        if spot.outside_share >= 0.01:
            yield (
                f"{spot.name}: {spot.outside_share:.0%} of the damage comes from spans outside the sensor's "
                "training range, where its interval does not hold. Fit it on such loads too."
            )
        if spot.suspect_share >= 0.01:
            yield (
                f"{spot.name}: {spot.suspect_share:.0%} of the damage comes from spikes, clipped spans or "
                "values that look like no-value markers. Check the files with strainwise info, and list any "
                "markers under missing_values."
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
