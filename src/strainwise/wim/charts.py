"""The figures of a weighing model and of its scores."""

from __future__ import annotations

from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import plotly.graph_objects as go

from strainwise.charts import COLOURS, GREY, chart, line, plain, titled
from strainwise.wim.doubts import is_doubtful
from strainwise.wim.evaluation import QUANTITIES, WeighingScores
from strainwise.wim.lanes import STEP

if TYPE_CHECKING:
    from strainwise.wim.model import Weigher


def influence_lines(model: Weigher) -> list[go.Figure]:
    """Two for each lane."""
    names, figures = [spec.name for spec in model.inputs], []
    colours, x = dict(zip(names, cycle(COLOURS))), "distance past the first detector [m]"
    for lane, own in zip(model.lanes, model.influences, strict=True):
        places = own.start + STEP * np.arange(own.lines.shape[1])
        for part, channels in (("gauges", model.gauges), ("detectors", (lane.first, lane.second))):
            lines = [line(name, places, own.lines[names.index(name)], colours[name]) for name in channels]
            units = dict.fromkeys(spec.unit or "1" for spec in model.inputs if spec.name in channels)
            y = titled("response", f"{' or '.join(units)} per kN")
            figures.append(chart(f"Lane {lane.name}: {part}", x, y, lines))
    return figures


def against_static(scores: WeighingScores) -> list[go.Figure]:
    ends = [0, max(sum(known.axle_loads) for known, _ in scores.pairs)]
    points = [line("exact", ends, ends, GREY, showlegend=False)]
    for name, colour in (("sound", COLOURS[0]), ("doubtful", COLOURS[1])):
        own = [(k, w) for k, w in scores.found if is_doubtful(w) == (name == "doubtful")]
        x, y = [sum(k.axle_loads) for k, _ in own], np.array([w.weight for _, w in own], float)
        text = [plain(f"{w.file}, {w.start:g} s: {w.label}") for _, w in own]
        points.append(line(name, x, y, colour, mode="markers", text=text))
    boxes = [
        go.Box(y=errors, name=QUANTITIES[quantity], marker_color=COLOURS[0], showlegend=False)
        for quantity in ("gross_weight", "groups", "single_axles")
        for errors in [[100 * (measured / known - 1) for known, measured in scores.compared(quantity)]]
    ]
    return [
        chart("Gross weight", "static [kN]", "weighed [kN]", points, height=360),
        chart("Errors", "", "error [%]", boxes, height=360),
    ]
