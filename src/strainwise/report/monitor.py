"""The monitor's report: how much life is left, and what is using it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from strainwise.charts import chart, line, titled
from strainwise.fatigue.assessment.joining import spell
from strainwise.fatigue.charts import class_chart, spectrum_chart
from strainwise.monitor.life import CONFIDENCE, Life, spell_years
from strainwise.monitor.summary.results import ASSUMPTIONS, WHAT_IF, Summary
from strainwise.monitor.summary.spot import SpotSummary
from strainwise.plumbing.files import PathLike
from strainwise.plumbing.provenance import InputFile, InputRecording, Provenance
from strainwise.report import traffic
from strainwise.report.page import Grid, Headlines, Section, write_page
from strainwise.report.record import spell_seconds
from strainwise.results import Percent, Table

_LISTED = 200  # rows in a table
_WAVEFORMS = 60  # for all hot spots together
_INTERVAL = f"{CONFIDENCE * 100:.0f} % interval"
_MEANING = (
    "The life runs from the last recording until the damage sum reaches 1. Its interval holds the scatter of "
    "the traffic from day to day, and the error of a virtual sensor. It leaves out the scatter of fatigue "
    "strength, which is far larger, and seasons that were not monitored."
)


def write_report(summary: Summary, path: PathLike) -> None:
    """Write one offline page: `write_report(summarise("site.toml"), "life.html")`."""
    sections = [
        Section("Remaining life", [*_life(summary)]),
        Section("With the ban or the weight limit", [*_what_if(summary)]),
        *(Section(spot.name, [*_hot_spot(summary, spot)]) for spot in summary.hot_spots),
        Section("Traffic", [*traffic.vehicles(summary)] if summary.vehicles else []),
        Section("Weights and speeds", [*traffic.weights(summary)]),
        Section("Data", [*_data(summary)]),
        Section("Assumptions", [[*ASSUMPTIONS]]),
    ]
    write_page(
        path,
        f"Fatigue monitor: {summary.site.name or summary.site.path.stem}",
        [section for section in sections if section.parts],
        summary.inputs(),
        alerts=_alerts(summary),
        provenance=_provenance(summary),
        counted="; ".join(f"{s.name}: {spell_seconds(s.detail.seconds.sum())}" for s in summary.hot_spots),
    )


def _alerts(summary: Summary) -> Iterator[str]:
    yield from (f"Alarm{', acknowledged' * alarm.acknowledged}: {alarm}" for alarm in summary.alarms)
    for spot in summary.hot_spots:
        if (used := spot.life.consumed or spot.settings.prior_damage + spot.damage) >= 1:
            yield f"{spot.name}: the damage sum is {used:.3g}, so the detail is used up. Have it inspected."
        if spot.life.years is None:
            yield f"No life for {spot.name}: {spot.life.why_none}"
    yield from summary.warnings()


def _years(life: Life) -> tuple[str, str | None]:
    if life.years is None or life.interval is None:
        return "no figure", None
    return spell_years(life.years), " to ".join(map(spell_years, life.interval))


def _life(summary: Summary) -> Iterator[object]:
    header = ["years of life left", f"years, {_INTERVAL}", "S-N curve", "prior damage", "damage booked"]
    header.append("of the time without data")
    spots = sorted(summary.hot_spots, key=lambda s: -math.inf if s.life.years is None else s.life.years)
    rows = [
        (*_years(s.life), str(s.settings.sn_curve), s.settings.prior_damage, s.shown_damage(), missing)
        for s in spots
        for missing in [Percent(1 - s.availability)]
    ]
    if len(spots) == 1:
        yield Headlines([pair for pair in zip(header, rows[0], strict=True) if pair[1] is not None])
    else:
        columns = ("hot spot", "years left", _INTERVAL, *header[2:-1], "time without data")
        yield Table(columns, [(s.name, *row) for s, row in zip(spots, rows, strict=True)])
    yield _MEANING
    alarms = len(summary.alarms) or "none"
    yield f"The record runs from {summary.start} to {summary.end}. Gauge alarms: {alarms}."


def _what_if(summary: Summary) -> Iterator[object]:
    if not (measure := summary.hot_spots[0].what_if):
        return
    yield f"With {measure.measure}, which concerns {measure.vehicles} of the counted vehicles. {WHAT_IF}"
    rows = [
        (s.name, _years(s.life)[0], *_years(s.what_if.life), s.years_gained and spell_years(s.years_gained))
        for s in summary.hot_spots
        if s.what_if
    ]
    yield Table(("hot spot", "years without it", "years with it", _INTERVAL, "years gained"), rows)


def _hot_spot(summary: Summary, spot: SpotSummary) -> Iterator[object]:
    detail, rate = spot.detail, spot.life.damage_per_year
    yearly = [f"At the present rate, a year adds a damage of {rate:.3g}."] if rate else []
    yield [
        *yearly,
        *summary.explanations(replace(spot, what_if=None)),
    ]  # The last is the classifier's quality.
    if summary.vehicles:
        yield Grid([summary.class_table(spot), class_chart(spot.by_class)])
    yield Grid([*summary.vehicle_tables(spot).values()])
    yield traffic.damage_over_time(summary, spot)
    spectrum = {spot.name: (detail.ranges, detail.counts)}
    yield spectrum_chart(spectrum, spot.settings.sn_curve, detail.scale.unit)
    if spot.worst:
        yield from _worst(summary, spot)


def _worst(summary: Summary, spot: SpotSummary) -> Iterator[object]:
    unit, colours = spot.detail.scale.unit, traffic.colours(summary)
    weighed = any(math.isfinite(w.tonnes) for w in spot.worst)
    yield (
        f"The {len(spot.worst)} passages that did the most damage. The range is that of the waveform below. "
        "The largest cycle can be larger: rainflow counting may pair the passage's peak with a valley from "
        "another time."
    ) + " A dash means that the ledger has kept no waveform." * any(w.waveform is None for w in spot.worst)
    rows = [
        (rank, spell(w.start, summary.dated), w.label, *tonnes, w.own_range, w.range, w.damage, share, w.file)
        for rank, w in enumerate(spot.worst, 1)
        for tonnes, share in [([w.tonnes] * weighed, Percent(w.damage / (spot.damage or 1)))]
    ]
    sizes = titled("range", unit), titled("largest cycle", unit)
    yield Table(
        ("rank", "start", "class", *["weight [t]"] * weighed, *sizes, "damage", "share", "file"), rows
    )
    drawn = spot.worst[: max(_WAVEFORMS // len(summary.hot_spots), 4)]
    figures = [
        chart(
            f"No. {rank}: {w.label}, {w.own_range:.4g} {unit or ''}",
            "time [s]",
            titled("stress", unit),
            [own],
            height=180,
        )
        for rank, w in enumerate(drawn, 1)
        if w.waveform is not None
        for own in [line("", w.waveform[0], w.waveform[1], colours[w.label])]
    ]
    yield Grid(figures, 200)


def _data(summary: Summary) -> Iterator[object]:
    yield traffic.availability(summary)
    periods = [
        (
            p["label"],
            p["start"],
            p["end"],
            _hashes(p["classifier"], *p["sensors"].values()),
            *p["damage"].values(),
        )
        for p in summary.period_rows()
    ]
    damages = (f"damage: {spot.name}" for spot in summary.hot_spots)
    yield Table(("period", "from", "to", "models' SHA-256", *damages), periods)
    spans = [
        (spot.name, kind, spell(start, summary.dated), end - start)
        for spot in summary.hot_spots
        for kind, start, end in spot.spans
    ]
    for header, rows in (
        (("file set aside", "reason"), [*summary.set_aside.items()]),
        (("duplicate or overlapping file", "booked from another file [s]"), [*summary.repeated.items()]),
        (("hot spot", "left out", "start", "length [s]"), spans),
    ):
        if rows:
            yield Table(header, rows[:_LISTED])
        if len(rows) > _LISTED:
            yield f"These are the first {_LISTED}. `strainwise report --json` lists more."


def _hashes(*digests: str | None) -> str | None:
    return ", ".join(dict.fromkeys(digest[:8] for digest in digests if digest)) or None


def _provenance(summary: Summary) -> Provenance:
    """The recordings and models are those that the ledger was booked with, whatever the files hold now."""
    site, parts, own = summary.site, summary.traffic.parts, summary.provenance or Provenance()
    latest = summary.periods[int(parts["period"][-1])].models
    models = [
        (site.classifier, "classifier", latest.classifier),
        (site.weighing, "weighing model", latest.weighing),
    ]
    models += [(s.sensor, "sensor", latest.signals.get(s.name, ("", None))[1]) for s in site.hot_spot]
    files = [InputFile(site.locate(site.ledger).absolute(), "ledger", None)]
    files += [InputFile(site.locate(path).absolute(), kind, digest) for path, kind, digest in models if path]
    names, firsts, index = np.unique(summary.traffic.files, return_index=True, return_inverse=True)
    seconds, recordings = np.bincount(index, parts["end"] - parts["start"]), dict[object, InputRecording]()
    for k in np.argsort(firsts):
        start = datetime.fromtimestamp(round(parts["start"][firsts[k]], 3), UTC).replace(tzinfo=None)
        path = site.locate(Path(names[k])).absolute()
        recordings[path] = InputRecording(path, start if summary.dated else None, seconds[k])
    return replace(own, files=own.files | {file.path: file for file in files}, recordings=recordings)
