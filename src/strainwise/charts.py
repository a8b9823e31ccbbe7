"""The look that all Plotly figures share. Plotly is slow to import, so import this inside a `plot` method.

A chart of several panels is made as a list of figures. A page lays those out to fit its width, and `joined`
makes one figure of them for a notebook.
"""

import html
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike, NDArray
from plotly.subplots import make_subplots

# Okabe and Ito's palette, which stays distinct for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#6A3D9A", "#8C6D31")
MORE_COLOURS = (*COLOURS, "#1B2A49", "#C9C227", "#8B1A3A", "#8FD6B4")  # for classes, which can be many
INK = "#24292F"
GREY = "#9AA4AF"
LOG = {"type": "log"}

# Plotly's own ticks would write 5e-6 as 5µ, beside a unit such as µm/m.
_AXIS = {
    "automargin": True,
    "exponentformat": "power",
    "minexponent": 4,
    "gridcolor": "#E6EAEE",
    "zerolinecolor": "#D0D7DE",
    "title": {"standoff": 8, "font": {"size": 12}},
}
_TEMPLATE = {
    "layout": {
        "colorway": COLOURS,
        "font": {"family": "system-ui, sans-serif", "color": INK},
        "hoverlabel": {"namelength": -1},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "margin": {"l": 55, "r": 15, "t": 70, "b": 45},
        "separators": ".",  # Many readers take a comma between thousands for a decimal point.
        "title": {"y": 0.97},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
}


def plain(text: str) -> str:
    """Users' text for a Plotly title, legend or tick, where tags and templates would otherwise be obeyed."""
    return html.escape(text, quote=False).replace("%{", "&#37;{")


def titled(name: str, unit: str | None) -> str:
    return f"{name} [{unit}]" if unit else name


def styled(figure: go.Figure) -> go.Figure:
    figure.layout.template = _TEMPLATE
    return figure.update_layout(height=figure.layout.height or 380)


def chart(title: str, x: str, y: str, traces: Iterable[Any], **layout: Any) -> go.Figure:
    """A figure of one panel. Its title, and those of its axes, may be users' text."""
    titles = {"title": plain(title), "xaxis": {"title": plain(x)}, "yaxis": {"title": plain(y)}}
    figure = go.Figure([*traces], {"template": _TEMPLATE, "height": 300, **titles}).update_layout(layout)
    for side in "xy":
        if (axis := figure.layout[f"{side}axis"]).type == "log" and axis.tickvals is None:
            axis.update(_log_ticks(np.concatenate([np.asarray(t[side], float) for t in figure.data])))
    return figure


def _log_ticks(values: NDArray[np.float64]) -> dict[str, Any]:
    """Plotly's own ticks crowd each other in a small panel. A narrow span needs no logarithm."""
    values = values[np.isfinite(values) & (values > 0)]
    decades = np.ptp(np.log10(values)) if len(values) else 0
    if decades > 2:
        return {"dtick": int(decades // 8 + 1), "minexponent": 3}
    if decades > 0.7:
        return {"dtick": "D2", "exponentformat": "none", "minorloglabels": "complete"}
    return {"type": "linear"}


def line(name: str, x: ArrayLike, y: ArrayLike, colour: str, **style: Any) -> go.Scatter:
    pen = {"color": colour, "width": 1.2}
    return go.Scatter(x=x, y=y, name=plain(name), mode="lines", line=pen, marker_color=colour).update(style)


def joined(panels: Sequence[go.Figure], columns: int) -> go.Figure:
    """One figure of several `chart`s, with one legend."""
    rows, named = -(-len(panels) // columns), set[str]()
    titles = [panel.layout.title.text for panel in panels]
    figure = make_subplots(rows, columns, subplot_titles=titles, vertical_spacing=0.35 / rows)
    for number, panel in enumerate(panels):
        place = {"row": 1 + number // columns, "col": 1 + number % columns}
        for trace in panel.data:
            listed = trace.name not in named and trace.showlegend is not False
            figure.add_trace(trace, **place).data[-1].update(legendgroup=trace.name, showlegend=listed)
            named.add(trace.name)
        figure.update_xaxes(panel.layout.xaxis, **place).update_yaxes(panel.layout.yaxis, **place)
    return styled(
        figure.update_layout(height=120 + 280 * rows, legend={"y": 1, "yref": "container", "yanchor": "top"})
    )
