"""The page of `plot -o PAGE.html`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import plotly.graph_objects as go

from strainwise.charts import COLOURS, plain
from strainwise.report.page import Section, write_page
from strainwise.report.signals import Line, Panel, Shade, signal_figure
from strainwise.results import Exact, Table
from strainwise.viewer.overlay import MARK_COLOURS, Overlay

MOST_SAMPLES = 10_000_000
_MOST_MARKS = 5000  # of one kind in one panel


def write_offline_page(
    path: Path, overlay: Overlay, names: Sequence[str], span: tuple[float, float], screened: bool
) -> None:
    panels = [
        Panel(
            panel.title,
            [Line(names[n.file], n.trace(screened), COLOURS[n.file % len(COLOURS)]) for n in panel.lines],
            [
                Shade(kind, spans, MARK_COLOURS[kind])
                for kind, spans in panel.marks(*span, _MOST_MARKS).items()
            ],
        )
        for panel in overlay.panels
    ]
    count = sum(line.trace.count(*span) for panel in panels for line in panel.lines)
    held = (
        f"This page holds all {count:,} samples."
        if count <= MOST_SAMPLES
        else f"A page holds up to {MOST_SAMPLES:,} samples, and there are {count:,}. This page holds their "
        "peaks, so a close zoom does not show every sample. For that, plot a shorter span or fewer channels."
    )
    left_out = "" if screened else " Markers, spikes and dead spans are left out."
    signals = signal_figure(panels, span, most_samples=MOST_SAMPLES)
    signals.update_xaxes(title=plain(overlay.time_title))
    welch = "Power spectral density by Welch's method, without markers, spikes and dead spans."
    sections = [
        Section("Signals", [f"Drag to zoom, and double-click to go back. {held}{left_out}", signals]),
        Section("Spectra", [welch, _spectra(overlay, names, span)]),
        Section("Screened spans", [_screened(overlay, names, span)]),
        Section("Files", [_files(overlay, names)]),
    ]
    write_page(path, ", ".join(names) if len(names) <= 3 else f"{len(names)} recordings", sections)


def _spectra(overlay: Overlay, names: Sequence[str], span: tuple[float, float]) -> go.Figure:
    traces, axes, named = [], dict[str, object](), set[str]()
    columns = min(len(overlay.panels), 2)
    for number, panel in enumerate(overlay.panels, 1):
        axes[f"xaxis{number}"] = {"title": {"text": "Hz", "standoff": 2}}
        title = plain(panel.name) + "<br>" + plain(panel.density_unit)
        axes[f"yaxis{number}"] = {
            "title": title,
            "type": "log",
            "exponentformat": "power",
            "hoverformat": ".4g",
        }
        for line, (hertz, power) in zip(panel.lines, panel.spectra(*span), strict=True):
            name, pen = plain(names[line.file]), {"color": COLOURS[line.file % len(COLOURS)], "width": 1}
            legend = {"name": name, "legendgroup": name, "showlegend": name not in named}
            place = {"xaxis": f"x{number}", "yaxis": f"y{number}"}
            traces.append(go.Scatter(x=hertz, y=power, mode="lines", line=pen, **legend, **place))
            named.add(name)
    rows = -(-len(overlay.panels) // columns)
    layout = {
        "grid": {"rows": rows, "columns": columns, "pattern": "independent", "ygap": 0.25},
        "height": 100 + 240 * rows,
        "hovermode": "x unified",
        "hoverlabel": {"namelength": -1},
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"},
    }
    return go.Figure(traces, layout | axes)


def _screened(overlay: Overlay, names: Sequence[str], span: tuple[float, float]) -> Table | str:
    rows = [
        [names[line.file], panel.name, kind, len(own), float(np.diff(own).sum()), Exact(round(own[0, 0], 6))]
        for panel in overlay.panels
        for line in panel.lines
        for kind, spans in line.marks.items()
        if len(own := spans[(spans[:, 1] >= span[0]) & (spans[:, 0] <= span[1])].clip(*span))
    ]
    header = ["file", "channel", "kind", "spans", "seconds", "first at [s]"]
    return Table(header, rows) if rows else "The screening found nothing."


def _files(overlay: Overlay, names: Sequence[str]) -> Table:
    rows = [
        [name, r.start and r.start.isoformat(" "), Exact(round(r.duration, 6)), Exact(round(r.rate, 6))]
        for name, r in zip(names, overlay.recordings, strict=True)
    ]
    return Table(["file", "start", "seconds", "rate [Hz]"], rows)
