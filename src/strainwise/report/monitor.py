"""The monitor's report: how much life is left, and what is using it."""

from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from strainwise.charts import plain
from strainwise.fatigue.assessment.joining import spell
from strainwise.fatigue.charts import class_chart, class_colours, spectrum_chart
from strainwise.fatigue.kernel import Values
from strainwise.files import PathLike
from strainwise.monitor.booking.plan import HOUR
from strainwise.monitor.life import CONFIDENCE, spell_years
from strainwise.monitor.results import ASSUMPTIONS, SpotSummary, Summary
from strainwise.report.page import Alert, Headlines, Section, write_page
from strainwise.results import Table

_LISTED = 200  # files in a table
_TIMES = {"type": "category", "nticks": 12}


def write_report(summary: Summary, path: PathLike) -> None:
    sections = [
        _overview(summary),
        *([_traffic(summary)] if summary.vehicles else []),
        *(_hot_spot(summary, spot) for spot in summary.hot_spots),
        _data(summary),
        Section("Assumptions", ASSUMPTIONS),
    ]
    write_page(
        path, f"Fatigue monitor: {summary.site.name or summary.site.path.stem}", sections, summary.inputs()
    )


def _overview(summary: Summary) -> Section:
    parts, dated = summary.traffic.parts, summary.dated
    alerts = [*(Alert(f"Alarm: {alarm}") for alarm in summary.alarms), *map(Alert, summary.notes)]
    if summary.set_aside:
        alerts.insert(0, Alert(f"Files set aside: {len(summary.set_aside)}. They are listed under Data."))
    rows = []
    for spot in summary.hot_spots:
        label = max(spot.by_class, key=lambda name: spot.by_class[name])
        most = f"{label}, {spot.by_class[label] / spot.damage:.0%}" if spot.damage else None
        life = "no figure yet" if spot.life.why_none else str(spot.life)
        rows.append((spot.name, life, spot.damage, most, f"{spot.availability:.1%}"))
    hours = (parts["end"] - parts["start"]).sum() / HOUR
    return Section(
        "Overview",
        [
            f"{hours:,.1f} hours of data from {spell(parts['start'][0], dated)} to "
            f"{spell(parts['end'].max(), dated)}.",
            *alerts,
            Table(("hot spot", "remaining life", "damage booked", "most from", "availability"), rows),
        ],
    )


def _colours(summary: Summary) -> dict[str, str]:
    return class_colours([*summary.hot_spots[0].by_class])


def _stacked(times: Any, columns: dict[str, Values], colours: dict[str, str], title: str) -> go.Figure:
    bars = [go.Bar(x=times, y=y, name=plain(name), marker_color=colours[name]) for name, y in columns.items()]
    figure = go.Figure(bars).update_yaxes(exponentformat="power", minexponent=5).update_xaxes(_TIMES)
    return figure.update_layout(barmode="stack", title=title, showlegend=True)


def _traffic(summary: Summary) -> Section:
    (days, _), counts = summary.days(), summary.vehicles_by_day()
    columns = dict(zip(summary.vehicles, counts.T, strict=True))
    return Section(
        "Traffic",
        [
            Table((*summary.vehicles, "all"), [(*summary.vehicles.values(), int(counts.sum()))]),
            _stacked(days, columns, _colours(summary), "Vehicles counted each day, in the time with data"),
        ],
    )


def _hot_spot(summary: Summary, spot: SpotSummary) -> Section:
    given, detail, life = spot.settings, spot.detail, spot.life
    figures: list[tuple[str, object]] = [("damage booked", spot.damage)]
    words: list[str | Alert] = [
        f"Channel {given.channel}, {f'predicted by {given.sensor.name}' if given.sensor else 'measured'}. "
        f"Scale: {detail.scale.reason}. Curve {given.sn_curve}, γMf {given.gamma_mf:g}, γFf "
        f"{given.gamma_ff:g}."
    ]
    if life.years is not None and life.interval:
        figures[:0] = [
            ("years of life left", spell_years(life.years)),
            (f"years, {CONFIDENCE:.0%} interval", " to ".join(map(spell_years, life.interval))),
            ("damage a year", life.damage_per_year),
        ]
        words.append(
            f"Used so far: {life.consumed:.4g}, of which {given.prior_damage:g} is prior damage and "
            f"{life.unmonitored:.4g} is estimated for the time without data. Traffic grows by "
            f"{summary.site.traffic_growth:.1%} a year."
        )
    else:
        words.append(Alert(f"Remaining life: {life}"))
    if given.sensor:
        figures.append(("of it from outside the training range", f"{spot.outside_share:.1%}"))
        words.append(
            "The sensor's interval puts the true damage at {:.3g} to {:.3g} times the booked.".format(
                *spot.factors
            )
        )
    charts = [
        *([class_chart(spot.by_class)] if summary.vehicles else []),
        _over_time(summary, spot),
        spectrum_chart({spot.name: (detail.ranges, detail.counts)}, given.sn_curve, detail.scale.unit),
    ]
    return Section(spot.name, [Headlines(figures), *words, *charts, *_worst(summary, spot)])


def _over_time(summary: Summary, spot: SpotSummary) -> go.Figure:
    times, index = summary.days()
    step = "day"
    if len(times) < 3:
        hours, index = np.unique(summary.traffic.hours, return_inverse=True)
        times, step = [spell(h * HOUR) if summary.dated else f"hour {h + 1}" for h in hours.tolist()], "hour"
    damage = dict(zip(summary.traffic.classes, spot.detail.by_part_and_class.T, strict=True))
    columns = {name: np.bincount(index, damage[name]).astype(np.float64) for name in spot.by_class}
    return _stacked(times, columns, _colours(summary), f"Damage booked each {step}")


def _worst(summary: Summary, spot: SpotSummary) -> list[Any]:
    if not spot.worst:
        return []
    unit, colours, lines = spot.detail.scale.unit or "", _colours(summary), -(-len(spot.worst) // 5)
    titles = [f"{rank}. {plain(worst.label)}" for rank, worst in enumerate(spot.worst, 1)]
    figure = make_subplots(
        lines, 5, subplot_titles=titles, shared_yaxes="all", x_title="seconds", y_title=plain(unit)
    )
    for index, worst in enumerate(spot.worst):
        x, y = worst.waveform if worst.waveform is not None else ([], [])
        line = {"color": colours[worst.label], "width": 1.3}
        figure.add_scatter(x=x, y=y, mode="lines", line=line, name="", row=index // 5 + 1, col=index % 5 + 1)
    figure.update_annotations(font_size=12).update_layout(showlegend=False, height=100 + 150 * lines)
    rows = [
        (
            rank,
            spell(w.start, summary.dated),
            w.label,
            w.range,
            w.damage,
            f"{w.damage / (spot.damage or 1):.2%}",
            w.file,
        )
        for rank, w in enumerate(spot.worst, 1)
    ]
    header = ("", "start", "class", f"largest range, {unit}", "damage", "share", "file")
    return [f"The {len(rows)} worst passages:", Table(header, rows), figure]


def _data(summary: Summary) -> Section:
    hours, spots = summary.traffic.hours, summary.hot_spots
    first, days = hours[0] // 24, hours.max() // 24 - hours[0] // 24 + 1
    least = np.min([np.bincount(hours - 24 * first, s.detail.seconds, 24 * days) for s in spots], axis=0)
    names = [spell(d * 86400)[:10] if summary.dated else f"day {d + 1}" for d in range(first, first + days)]
    minutes = np.where(least > 0, least / 60, np.nan).reshape(-1, 24).T
    colours = [(0, "#BFDDF0"), (1, "#0072B2")]
    figure = go.Figure(go.Heatmap(x=names, z=minutes, zmin=0, zmax=60, colorscale=colours, hoverongaps=False))
    figure.update_layout(
        title="Minutes with data at every hot spot", yaxis_title="hour of the day", xaxis=_TIMES
    )
    periods = [
        (
            p["label"],
            p["start"],
            p["end"],
            _hashes(p["classifier"]),
            _hashes(*p["sensors"].values()),
            *p["damage"].values(),
        )
        for p in summary.period_rows()
    ]
    header = ("period", "from", "to", "classifier", "sensors", *(f"damage: {spot.name}" for spot in spots))
    parts: list[Any] = [figure, Table(header, periods)]
    for titles, files in (
        (("file set aside", "reason"), summary.set_aside),
        (("duplicate or overlapping file", "seconds booked from another file"), summary.repeated),
    ):
        if files:
            more = [(f"and {len(files) - _LISTED} more, in --json", "")] * (len(files) > _LISTED)
            parts.append(Table(titles, [*[*files.items()][:_LISTED], *more]))
    return Section("Data", parts)


def _hashes(*digests: str | None) -> str | None:
    return ", ".join(dict.fromkeys(digest[:8] for digest in digests if digest)) or None
