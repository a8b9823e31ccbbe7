"""The figures of a classifier and its scores."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from strainwise.charts import COLOURS, LOG, chart, line, plain
from strainwise.results import Table


def confusion(table: Table) -> go.Figure:
    counts = np.array([[count or 0 for count in row[1:]] for row in table.rows])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    shares[-1] = counts[-1] / np.maximum(counts.sum(axis=0), 1)
    # Right answers are blue and mistakes red; the root keeps a single mistake visible.
    tint = np.sqrt(shares) * np.where(np.eye(len(counts)), 1, -1)
    text = np.where(counts > 0, counts.astype(str), "").tolist()
    colours = [[0, "#D55E00"], [0.5, "#FFFFFF"], [1, "#56B4E9"]]
    cells = go.Heatmap(z=tint, zmin=-1, zmax=1, colorscale=colours, showscale=False, text=text)
    cells.update(texttemplate="%{text}", hoverinfo="skip", xgap=2, ygap=2)
    axis = {"tickvals": list(range(len(counts))), "zeroline": False}
    x = axis | {"ticktext": [plain(name) for name in table.header[1:]], "tickangle": -45}
    y = axis | {"ticktext": [plain(str(row[0])) for row in table.rows], "autorange": "reversed"}
    height = min(170 + 30 * len(counts), 900)  # which fits on a sheet of paper
    return chart("Passages by class", "predicted", "labelled", [cells], xaxis=x, yaxis=y, height=height)


def training_curve(history: Sequence[tuple[int, float, float]]) -> go.Figure:
    steps, losses, errors = np.reshape(history, (-1, 3)).T
    lines = [
        line("training loss", steps, losses, COLOURS[0]),
        line("validation error", steps, errors, COLOURS[1]),
    ]
    return chart("Training", "training step", "loss or error", lines, yaxis=LOG)
