"""The figures of a weighing model and of its scores."""

from __future__ import annotations

from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from strainwise import charts
from strainwise.wim.doubts import is_doubtful
from strainwise.wim.evaluation import QUANTITIES, WeighingScores
from strainwise.wim.lanes import STEP

if TYPE_CHECKING:
    from strainwise.wim.model import Weigher


def influence_lines(model: Weigher) -> go.Figure:
    names, units = [spec.name for spec in model.inputs], {spec.unit for spec in model.inputs}
    titles = [
        charts.plain(f"Lane {lane.name}: {part}") for lane in model.lanes for part in ("gauges", "detectors")
    ]
    figure = make_subplots(len(model.lanes), 2, subplot_titles=titles)
    colours, listed = dict(zip(names, cycle(charts.COLOURS))), set()
    for row, (lane, own) in enumerate(zip(model.lanes, model.influences, strict=True), 1):
        places = own.start + STEP * np.arange(own.lines.shape[1])
        for column, channels in enumerate((model.gauges, (lane.first, lane.second)), 1):
            for name in channels:
                line = go.Scatter(x=places, y=own.lines[names.index(name)], line_color=colours[name])
                line.update(name=charts.plain(name), legendgroup=name, showlegend=name not in listed)
                figure.add_trace(line, row, column)
                listed.add(name)
    unit = units.pop() if len(units) == 1 else None
    figure.update_xaxes(title="Metres past the first detector", row=len(model.lanes))
    figure.update_yaxes(title=charts.plain(f"{unit or 'Response'} per kN"), col=1)
    return charts.styled(figure.update_layout(height=100 + 280 * len(model.lanes)))


def against_static(scores: WeighingScores) -> go.Figure:
    figure = make_subplots(1, 2, subplot_titles=["Gross weight", "Errors"])
    top = max(sum(known.axle_loads) for known, _ in scores.pairs)
    figure.add_scatter(
        x=[0, top], y=[0, top], mode="lines", line_color=charts.GREY, showlegend=False, row=1, col=1
    )
    for name, colour in (("sound", charts.COLOURS[0]), ("doubtful", charts.COLOURS[1])):
        own = [(k, w) for k, w in scores.found if is_doubtful(w) == (name == "doubtful")]
        points = go.Scatter(
            x=[sum(k.axle_loads) for k, _ in own],
            y=[w.weight for _, w in own],
            text=[charts.plain(f"{w.file}, {w.start:g} s: {w.label}") for _, w in own],
        )
        figure.add_trace(points.update(name=name, mode="markers", marker_color=colour), 1, 1)
    for quantity in ("gross_weight", "groups", "single_axles"):
        errors = [100 * (measured / known - 1) for known, measured in scores.compared(quantity)]
        box = go.Box(y=errors, name=QUANTITIES[quantity], marker_color=charts.COLOURS[0], showlegend=False)
        figure.add_trace(box, 1, 2)
    figure.update_xaxes(title="Static [kN]", col=1).update_yaxes(title="Weighed [kN]", col=1)
    return charts.styled(figure.update_yaxes(title="Error [%]", col=2).update_layout(height=420))
