"""A figure of signals for an offline page, in which zooming reaches the true samples.

The figure holds its lines thinned to the screen, and the samples in its `meta`. `SCRIPT` thins them again on
each zoom. Without the script, as in a notebook, it is an ordinary figure.
"""

import base64
import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from strainwise.charts import INK, plain, styled
from strainwise.dsp.traces import Points, Trace, thinned
from strainwise.recording import Floats

SCRIPT = (files(__package__) / "templates" / "signals.js").read_text(encoding="utf-8")
"""For the `post_script` of Plotly's `to_html` and `show`. `report.page` adds it by itself."""

_PIXELS = 1000
_PANEL_HEIGHT, _TITLE_HEIGHT = 170, 26
_Y_AXIS = {"fixedrange": True, "zeroline": False, "tickformat": ".9~g", "hoverformat": ".7~g"}


@dataclass(frozen=True)
class Line:
    """Lines of one name share an entry in the legend. `style` has further properties of a Plotly scatter."""

    name: str
    trace: Trace
    colour: str
    style: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Shade:
    """Spans of one kind, as rows of start and end. Each stays visible, however short it is."""

    name: str
    spans: Floats
    colour: str


@dataclass(frozen=True)
class Panel:
    """Lines on one vertical axis. They are thinned at the same samples, and hover shows them together."""

    title: str
    lines: Sequence[Line]
    shades: Sequence[Shade] = ()


def signal_figure(
    panels: Sequence[Panel], span: tuple[float, float] | None = None, *, most_samples: int = 2_000_000
) -> go.Figure:
    """Panels above each other on one axis of seconds, as a part of a `report.page.Section`.

    Args:
        panels: What to draw. Titles and names may be users' text.
        span: The start and end in seconds. The default takes in all samples.
        most_samples: How many samples the page may hold, at 2 to 5 bytes each. Of more it holds the peaks,
            and the figure says so.

    Example:
        signal_figure([Panel("weld [µm/m]", [Line("measured", Trace(recording.channel("weld")), "grey")])])
    """
    groups = [[line.trace for line in panel.lines] for panel in panels]
    start, end = span or _extent([trace for group in groups for trace in group])
    held, note = _held(groups, start, end, most_samples)
    clocks: dict[bytes, int] = {}
    named: set[str] = set()

    def in_legend(name: str) -> dict[str, Any]:
        new = name not in named
        named.add(name)
        return {"name": plain(name), "legendgroup": name, "showlegend": new}

    traces, shapes, titles, axes = [], [], [], dict[str, Any]()
    for row, (panel, group, samples) in enumerate(zip(panels, groups, held, strict=True)):
        number = str(row + 1) if row else ""
        top = 1 - (row + _TITLE_HEIGHT / _PANEL_HEIGHT) / len(panels)
        domain = [1 - (row + 1) / len(panels), top]
        axes[f"yaxis{number}"] = {"domain": domain, **_Y_AXIS}
        titles.append(_text(f"<b>{plain(panel.title)}</b>", 0, top, "left"))
        for line, shown, own in zip(panel.lines, thinned(group, start, end, _PIXELS), samples, strict=True):
            look: dict[str, Any] = {
                "line": {"color": line.colour, "width": 1, "simplify": False},
                "marker": {"size": 4},
            }
            data = {"x": shown.times, "y": shown.values, "meta": _packed(own, line.trace.rate, clocks)}
            look["mode"] = "lines+markers" if shown.dots else "lines"
            scatter = go.Scatter(**data, **look, **in_legend(line.name), yaxis=f"y{number}")
            traces.append(scatter.update(line.style))
        shapes += [_shape(shade, f"y{number}") | in_legend(shade.name) for shade in panel.shades]
    layout = {
        "xaxis": _time_axis(start, end) | {"anchor": f"y{number}"},
        "height": 100 + _PANEL_HEIGHT * len(panels),
        "hovermode": "x unified",  # For one panel only: the others are thinned at other samples.
        "hoverlabel": {"namelength": -1},
        "showlegend": True,
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"},
        "annotations": titles + [_text(note, 1, axes["yaxis"]["domain"][1], "right")] * bool(note),
        "shapes": shapes,
        "meta": {"signals": {"span": [start, end], "clocks": [_deflated(clock) for clock in clocks]}},
    }
    return styled(go.Figure(traces, layout | axes))


def script_for(figure: go.Figure) -> str | None:
    return SCRIPT if "signals" in (figure.layout.meta or ()) else None


def _extent(traces: Sequence[Trace]) -> tuple[float, float]:
    extents = [(trace.extent[0], trace.extent[1] + 1 / trace.rate) for trace in traces if len(trace)]
    starts, ends = zip(*extents or [(0.0, 1.0)], strict=True)
    return min(starts), max(ends)


def _held(
    groups: Sequence[Sequence[Trace]], start: float, end: float, most: int
) -> tuple[list[list[Points]], str]:
    """The samples that go into the page, and what its reader must know of them."""
    if sum(trace.count(start, end) for group in groups for trace in group) <= most:
        return [[trace.whole(start, end) for trace in group] for group in groups], ""
    # In each step, each line of a panel gets the two peaks of all, each with its time: twice the room.
    steps = max(most // sum(4 * len(group) ** 2 for group in groups), _PIXELS)
    held = [thinned(group, start, end, steps * math.ceil(len(group) / 3)) for group in groups]
    return held, f"Thinned to the highest and the lowest sample of every {(end - start) / steps:.2g} s"


@np.errstate(over="ignore")
def _packed(points: Points, rate: float, clocks: dict[bytes, int]) -> dict[str, Any]:
    """Times go as steps of nanoseconds, which deflate to almost nothing and which most lines share."""
    steps = np.diff(np.rint(points.times * 1e9), prepend=0.0).astype("<f8").tobytes()
    # Single precision is too coarse for a small signal on a large offset, so the offset goes apart.
    some = points.values[:: len(points.values) // 1000 + 1]
    some = some[np.isfinite(some)]
    level = 0.0 if (some.astype(np.float32) == some).all() else float(np.median(some))
    values = (points.values - level).clip(-3e38, 3e38).astype("<f4")
    clock = clocks.setdefault(steps, len(clocks))
    return {"clock": clock, "rate": rate, "level": level, "values": _deflated(values)}


def _deflated(data: bytes | NDArray[np.float32]) -> str:
    return base64.urlsafe_b64encode(zlib.compress(bytes(data), 1)).decode()  # Plotly would escape each slash.


def _time_axis(start: float, end: float) -> dict[str, Any]:
    return {
        "title": "time [s]",
        "range": [start, end],
        "autorangeoptions": {"minallowed": start, "maxallowed": end},
        "exponentformat": "none",
        "hoverformat": ".12~g",
        "zeroline": False,
    }


def _text(text: str, x: float, y: float, side: str) -> dict[str, Any]:
    place = {"xref": "paper", "yref": "paper", "x": x, "y": y, "xanchor": side, "yanchor": "bottom"}
    return place | {"text": text, "showarrow": False, "font": {"color": INK}}


def _shape(shade: Shade, axis: str) -> dict[str, Any]:
    path = "".join(f"M{start!r},0V1H{end!r}V0Z" for start, end in shade.spans.tolist())
    look = {"fillcolor": shade.colour, "line": {"color": shade.colour, "width": 5}, "opacity": 0.35}
    return {"type": "path", "path": path, "xref": "x", "yref": f"{axis} domain", "layer": "below"} | look
