"""Figures of signals: their spectra, and their samples over time.

A figure over time holds its lines thinned to the screen, and the samples in its `meta`. In a page,
report/templates/signals.js thins them again on each zoom. In a notebook it is an ordinary figure.
"""

import base64
import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from strainwise.charts import GREY, INK, LOG, chart, line, plain, styled, titled
from strainwise.dsp.frf import power_spectra
from strainwise.dsp.traces import Points, Trace, thinned
from strainwise.recording import Floats

Span = tuple[float, float]

_PIXELS = 1000
_PANEL_HEIGHT, _ERROR_HEIGHT, _TITLE_HEIGHT = 190, 100, 26
_MOST_MARKED, _MOST_NAMED = 60, 8  # files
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
    """Lines on one vertical axis. They are thinned at the same samples, and hover shows them together.

    The `error` is one of them, but has an axis of its own below, so that it stands about zero.
    """

    title: str
    lines: Sequence[Line]
    shades: Sequence[Shade] = ()
    error: Line | None = None

    @property
    def traces(self) -> list[Trace]:
        return [own.trace for own in (*self.lines, self.error) if own]


def signal_figures(
    panels: Sequence[Panel], span: Span | None = None, *, most_samples: int = 2_000_000, together: int = 4
) -> list[go.Figure]:
    """Panels above each other on one axis of seconds, as parts of a `report.page.Section`.

    Args:
        panels: What to draw. Titles and names may be users' text.
        span: The start and end in seconds. The default takes in all samples.
        most_samples: How many samples the page may hold, at 2 to 5 bytes each. Of more it holds the peaks,
            and the figures say so.
        together: The panels in one figure. More than four would not fit on a sheet of paper.

    Example:
        signal_figures([Panel("weld [µm/m]", [Line("measured", Trace(recording.channel("weld")), "grey")])])
    """
    groups = [panel.traces for panel in panels]
    span = span or _extent([trace for group in groups for trace in group])
    held, note = _held(groups, *span, most_samples)
    parts = (slice(first, first + together) for first in range(0, len(panels), together))
    return [_figure(panels[part], held[part], span, note) for part in parts]


def density_chart(
    title: str,
    unit: str | None,
    signals: Mapping[str, Sequence[Floats]],
    colours: Mapping[str, str],
    rate: float,
) -> go.Figure:
    """The amplitude density of each signal, which is given as its unbroken runs."""
    lines = []
    for name, runs in signals.items():
        length = int(np.clip(max(map(len, runs)) // 8, 8, 2048))
        power = power_spectra([np.nan_to_num(run - np.nanmean(run))[:, None] for run in runs], length)[1:, 0]
        hertz = np.fft.rfftfreq(length, 1 / rate)[1:]
        lines.append(line(name, hertz, np.sqrt(2 / rate * power), colours[name]))
    y = titled("amplitude density", f"{unit or 1}/√Hz")
    return chart(title, "frequency [Hz]", y, lines, yaxis=LOG, hovermode="x unified")


def closed_up(starts: Floats, ends: Floats) -> Floats:
    """Where to draw spans of time, which are in order, so that long gaps do not leave them as slivers."""
    gaps, covered = starts[1:] - ends[:-1], float(np.sum(ends - starts))
    if not 0 < covered < gaps.sum():
        return starts
    cut = gaps - np.minimum(gaps, covered / (len(gaps) + 5) / 4)
    return np.asarray(starts - np.append(0, np.cumsum(cut)))


def marked(figure: go.Figure, names: Sequence[str], times: Sequence[float]) -> go.Figure:
    """Draw a line where each of several files begins. A few files get their names too."""
    if 1 < len(names) <= _MOST_MARKED:
        pen = {"type": "line", "yref": "y domain", "y0": 0, "y1": 1, "line": {"color": GREY, "width": 1}}
        figure.layout.shapes += tuple(pen | {"x0": time, "x1": time} for time in times)
    if 1 < len(names) <= _MOST_NAMED:
        look = {"yref": "y domain", "y": 1, "xanchor": "left", "yanchor": "top", "showarrow": False}
        look |= {"textangle": -90, "font": {"size": 10}, "bgcolor": "rgba(255,255,255,0.8)"}
        labels = zip(times, map(plain, names), strict=True)
        figure.layout.annotations += tuple(look | {"x": time, "text": text} for time, text in labels)
    return figure


def _figure(panels: Sequence[Panel], held: Sequence[list[Points]], span: Span, note: str) -> go.Figure:
    clocks: dict[bytes, int] = {}
    named: set[str] = set()
    traces, shapes, titles, axes = [], [], [], dict[str, Any]()
    height = sum(_PANEL_HEIGHT + _ERROR_HEIGHT * bool(panel.error) for panel in panels)
    top = 1.0

    def in_legend(name: str) -> dict[str, Any]:
        new = name not in named
        named.add(name)
        return {"name": plain(name), "legendgroup": name, "showlegend": new}

    def new_axis(title: str, pixels: int) -> str:
        nonlocal top
        number = str(len(axes) + 1) if axes else ""
        domain = [max(top - pixels / height, 0), top - _TITLE_HEIGHT / height]
        axes[f"yaxis{number}"], top = {"domain": domain, **_Y_AXIS}, domain[0]
        titles.append(_text(title, domain[1]))
        return f"y{number}"

    for number, (panel, samples) in enumerate(zip(panels, held, strict=True)):
        axis = new_axis(f"<b>{plain(panel.title)}</b>", _PANEL_HEIGHT)
        shapes += [_shape(shade, axis) | in_legend(shade.name) for shade in panel.shades]
        lines = [*panel.lines, *filter(None, [panel.error])]
        for own, shown, kept in zip(lines, thinned(panel.traces, *span, _PIXELS), samples, strict=True):
            axis = new_axis(plain(own.name), _ERROR_HEIGHT) if own is panel.error else axis
            look = {"line": {"color": own.colour, "width": 1, "simplify": False}, "marker": {"size": 4}}
            meta = _packed(kept, own.trace.rate, clocks) | {"panel": number}
            data = {"x": shown.times, "y": shown.values, "mode": "lines+markers" if shown.dots else "lines"}
            traces.append(
                go.Scatter(**data, **look, **in_legend(own.name), meta=meta, yaxis=axis).update(own.style)
            )
    layout = {
        "title": note,
        "xaxis": _time_axis(*span) | {"anchor": axis},
        "height": 90 + height,
        "hovermode": "x unified",
        "hoversubplots": "axis"
        if len(panels) == 1
        else "single",  # Other panels are thinned at other samples.
        "showlegend": True,
        "annotations": titles,
        "shapes": shapes,
        "meta": {"signals": {"span": span, "clocks": [_deflated(clock) for clock in clocks]}},
    }
    return styled(go.Figure(traces, layout | axes))


def _extent(traces: Sequence[Trace]) -> Span:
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


def _text(text: str, y: float) -> dict[str, Any]:
    place = {"xref": "paper", "yref": "paper", "x": 0, "y": y, "xanchor": "left", "yanchor": "bottom"}
    return place | {"text": text, "showarrow": False, "font": {"color": INK}}


def _shape(shade: Shade, axis: str) -> dict[str, Any]:
    path = "".join(f"M{start!r},0V1H{end!r}V0Z" for start, end in shade.spans.tolist())
    look = {"fillcolor": shade.colour, "line": {"color": shade.colour, "width": 5}, "opacity": 0.35}
    return {"type": "path", "path": path, "xref": "x", "yref": f"{axis} domain", "layer": "below"} | look
