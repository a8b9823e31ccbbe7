"""The life report's parts on the days of the record: their vehicles, their damage and their data."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import plotly.graph_objects as go

from strainwise.charts import COLOURS, GREY, chart, plain
from strainwise.dsp.spans import runs
from strainwise.fatigue.charts import class_colours
from strainwise.fatigue.kernel import Indices, Values
from strainwise.monitor.summary.results import Summary
from strainwise.monitor.summary.spot import SpotSummary
from strainwise.monitor.summary.traffic import KN_PER_TONNE
from strainwise.report.page import Grid, Headlines
from strainwise.results import Percent, Table

_LIGHT = 3.5  # tonnes. The many cars would flatten a histogram.
_HOURLY = 72  # A record of fewer hours is drawn hour by hour.


def vehicles(summary: Summary) -> Iterator[object]:
    counts, total = summary.vehicles, sum(summary.vehicles.values())
    rows = [(name, n, Percent(n / (total or 1))) for name, n in sorted(counts.items(), key=lambda c: -c[1])]
    yield "Vehicles are counted only in the time with data."
    table = Table(("class", "vehicles", "share"), [*rows, ("all", total, Percent(1))])
    daily = dict(zip(counts, summary.vehicles_by_day().T, strict=True))
    days = np.unique(summary.traffic.hours // 24)
    yield Grid([table, _stacked(summary, "Vehicles counted each day", "vehicles", days, 24, daily)])
    if summary.unknown:
        yield (
            "The heaviest vehicles of no known class. They are unlike the classifier's training data, and "
            "their damage is counted."
        )
        yield summary.unknown_table()


def weights(summary: Summary) -> Iterator[object]:
    if not (found := summary.weighing()):
        return
    headlines = [
        ("vehicles weighed", found["weighed"]),
        ("more with a doubtful weight", found["doubtful"]),
        (f"over {found['legal_weight']:g} t", found["overloaded"]),
        ("the heaviest", f"{found['heaviest']:.1f} t"),
        ("median speed", f"{found['median_speed']:.0f} km/h"),
        ("highest speed", f"{found['highest_speed']:.0f} km/h"),
    ]
    rows = summary.traffic.passages[summary.traffic.counted]
    rows, legal = rows[~np.isnan(rows["weight"]) & ~rows["doubtful"]], found["legal_weight"]
    tonnes = rows["weight"] / KN_PER_TONNE
    heavy = _histogram(f"Gross weights over {_LIGHT:g} t", "weight [t]", tonnes[tonnes > _LIGHT], 2)
    heavy.add_vline(legal, line={"color": COLOURS[1], "dash": "dash"}, annotation_text=f"{legal:g} t")
    yield Headlines(headlines)
    yield Grid([heavy, _histogram("Speeds", "speed [km/h]", rows["speed"], 5)])


def damage_over_time(summary: Summary, spot: SpotSummary) -> go.Figure:
    hours = summary.traffic.hours
    name, step = ("hour", 1) if np.ptp(hours) < _HOURLY else ("day", 24)
    steps, index = np.unique(hours // step, return_inverse=True)
    damage = dict(zip(summary.traffic.classes, spot.detail.by_part_and_class.T, strict=True))
    columns = {label: np.bincount(index, damage[label]) for label in spot.by_class}
    counted = np.bincount(index, spot.detail.seconds) > 0
    columns = {label: own[counted] for label, own in columns.items()}
    return _stacked(summary, f"Damage booked each {name}", "damage", steps[counted], step, columns)


def availability(summary: Summary) -> go.Figure:
    hours = summary.traffic.hours
    days = np.arange(hours[0] // 24, hours.max() // 24 + 1)
    seconds = [np.bincount(hours - 24 * days[0], s.detail.seconds, 24 * len(days)) for s in summary.hot_spots]
    least = np.min(seconds, axis=0)
    cells = go.Heatmap(
        x0=_times(summary, days, 24)[0],
        dx=_step(summary, 24),
        z=np.where(least > 0, least / 60, np.nan).reshape(-1, 24).T.astype(np.float32),
        zmin=0,
        zmax=60,
        colorscale=[(0, "#BFDDF0"), (1, COLOURS[0])],
        colorbar={"title": "minutes", "thickness": 12},
        hoverongaps=False,
        hovertemplate="%{x}, hour %{y}: %{z:.3~g} minutes<extra></extra>",
    )
    title, axis = "Minutes with data at every hot spot. White is no data", _axis(summary, len(days), 24)
    return chart(title, "", "hour of the day", [cells], xaxis=axis, yaxis={"dtick": 6, "zeroline": False})


def colours(summary: Summary) -> dict[str, str]:
    return class_colours([*summary.hot_spots[0].by_class])


def _histogram(title: str, x: str, values: Values, width: float) -> go.Figure:
    bins, counts = np.unique(values[np.isfinite(values)] // width, return_counts=True)
    return chart(title, x, "vehicles", [go.Bar(x=(bins + 0.5) * width, y=counts, width=0.9 * width)])


def _stacked(
    summary: Summary, title: str, y: str, steps: Indices, hours: int, columns: Mapping[str, Any]
) -> go.Figure:
    """A bar for each of the `steps` with data, which take so many `hours`. The other steps are outlined."""
    first, last = summary.traffic.hours[0] // hours, summary.traffic.hours.max() // hours
    x, width, own = (
        _times(summary, steps, hours),
        0.85 * _step(summary, hours),
        colours(summary),
    )
    bars = [
        go.Bar(x=x, y=v, width=width, name=plain(name), marker_color=own[name]) for name, v in columns.items()
    ]
    look = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below", "name": "no data"}
    look |= {"line": {"color": GREY, "dash": "dot", "width": 1}}  # Filled, it would look like a bar.
    gaps = (
        _times(summary, first + run - 0.5, hours) for run in runs(~np.isin(range(first, last + 1), steps))
    )
    shades = [look | {"x0": a, "x1": b, "showlegend": not k} for k, (a, b) in enumerate(gaps)]
    axis = _axis(summary, last - first + 1, hours)
    axis["range"] = _times(summary, np.array([first - 0.5, last + 0.5]), hours)
    return chart(title, "", y, bars, xaxis=axis, shapes=shades, barmode="stack", showlegend=True, height=340)


def _times(summary: Summary, steps: Any, hours: int) -> list[Any]:
    """Dates, or the number of the day or hour if the recordings have none."""
    dates = np.datetime_as_string(np.rint(steps * hours * 60).astype("datetime64[m]"))
    return list((dates if summary.dated else steps + 1).tolist())


def _step(summary: Summary, hours: int) -> float:
    """Plotly measures an axis of dates in milliseconds."""
    return hours * 3.6e6 if summary.dated else 1


def _axis(summary: Summary, count: int, hours: int) -> dict[str, Any]:
    """Over a few steps, Plotly's own ticks would lie between them."""
    few = {"dtick": -(-count // 5) * _step(summary, hours)} if count < 30 else {}
    if not summary.dated:
        return {"title": "day" if hours > 1 else "hour", "showgrid": False} | few
    return {"type": "date", "hoverformat": "%Y-%m-%d" + " %H:%M" * (hours == 1), "showgrid": False} | few
