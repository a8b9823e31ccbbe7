"""The page of `plot -o PAGE.html`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from strainwise.charts import COLOURS, LOG, chart, line, plain, titled
from strainwise.dsp.charts import Line, Panel, Shade, signal_figures
from strainwise.report.page import Grid, Section, write_page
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
    count = sum(trace.count(*span) for panel in panels for trace in panel.traces)
    held = (
        f"This page holds all {count:,} samples."
        if count <= MOST_SAMPLES
        else f"A page holds up to {MOST_SAMPLES:,} samples, and there are {count:,}. This page holds their "
        "peaks, so a close zoom does not show every sample. For that, plot a shorter span or fewer channels."
    )
    left_out = "" if screened else " Markers, spikes and dead spans are left out."
    signals = signal_figures(panels, span, most_samples=MOST_SAMPLES)
    signals = [figure.update_xaxes(title=plain(overlay.time_title)) for figure in signals]
    rates = ", ".join(dict.fromkeys(f"{recording.rate:.8g}" for recording in overlay.recordings))
    welch = "Power spectral density by Welch's method, without markers, spikes and dead spans."
    welch += f" Sampled at {rates} Hz."
    sections = [
        Section("Signals", [f"Drag to zoom, and double-click to go back. {held}{left_out}", *signals]),
        Section("Spectra", [welch, _spectra(overlay, names, span)]),
        Section("Screened spans", [_screened(overlay, names, span)]),
    ]
    write_page(path, ", ".join(names) if len(names) <= 3 else f"{len(names)} recordings", sections)


def _spectra(overlay: Overlay, names: Sequence[str], span: tuple[float, float]) -> Grid:
    figures = []
    for panel in overlay.panels:
        lines = [
            line(names[own.file], hertz, power, COLOURS[own.file % len(COLOURS)])
            for own, (hertz, power) in zip(panel.lines, panel.spectra(*span), strict=True)
        ]
        y = titled("power density", panel.density_unit)
        layout = {"yaxis": LOG, "hovermode": "x unified", "showlegend": len(names) > 1}
        figures.append(chart(panel.name, "frequency [Hz]", y, lines, **layout))
    return Grid(figures, 330)


def _screened(overlay: Overlay, names: Sequence[str], span: tuple[float, float]) -> Table | str:
    rows = [
        [names[drawn.file], panel.name, kind, len(own), float(np.diff(own).sum()), Exact(round(own[0, 0], 6))]
        for panel in overlay.panels
        for drawn in panel.lines
        for kind, spans in drawn.marks.items()
        if len(own := spans[(spans[:, 1] >= span[0]) & (spans[:, 0] <= span[1])].clip(*span))
    ]
    header = ["file", "channel", "kind", "spans", "seconds", "first at [s]"]
    return Table(header, rows) if rows else "The screening found nothing."
