"""The figures of a classifier and its scores."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from strainwise.charts import plain, styled
from strainwise.results import Table


def confusion(table: Table) -> go.Figure:
    counts = np.array([[count or 0 for count in row[1:]] for row in table.rows])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    shares[-1] = counts[-1] / np.maximum(counts.sum(axis=0), 1)
    # Right answers are blue and mistakes red; the root keeps a single mistake visible.
    tint = np.sqrt(shares) * np.where(np.eye(len(counts)), 1, -1)
    text = np.where(counts > 0, counts.astype(str), "").tolist()
    colours = [[0, "#D55E00"], [0.5, "#FFFFFF"], [1, "#56B4E9"]]
    figure = go.Figure(go.Heatmap(z=tint, zmin=-1, zmax=1, colorscale=colours, showscale=False, text=text))
    figure.update_traces(texttemplate="%{text}", hoverinfo="skip", xgap=2, ygap=2)
    axis = {"tickvals": list(range(len(counts))), "automargin": True, "zeroline": False}
    figure.update_xaxes(axis, title="predicted", ticktext=[plain(name) for name in table.header[1:]])
    figure.update_yaxes(axis, title="labelled", ticktext=[plain(str(row[0])) for row in table.rows])
    return styled(figure.update_yaxes(autorange="reversed").update_layout(height=170 + 30 * len(counts)))


def training_curve(history: Sequence[tuple[int, float, float]]) -> go.Figure:
    steps, losses, errors = np.reshape(history, (-1, 3)).T
    figure = go.Figure().add_scatter(x=steps, y=losses, name="training loss")
    figure.add_scatter(x=steps, y=errors, name="validation error")
    return styled(figure.update_xaxes(title="training steps").update_yaxes(type="log"))
