"""The picture of `plot -o PICTURE.png`, drawn by Matplotlib without a browser or a display."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from strainwise.charts import COLOURS
from strainwise.plumbing.files import atomic
from strainwise.viewer.overlay import MARK_COLOURS, ChannelPanel, Overlay

_WIDTH, _PANEL_HEIGHT, _DPI = 12, 1.6, 150  # inches
_PIXELS = 1300
_STYLE = {
    "font.size": 9,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titlesize": 9,
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#EAEEF2",
    "lines.linewidth": 0.6,
    "lines.markersize": 2,
    "path.simplify": False,  # Simplifying would cut peaks.
}


def write_picture(
    path: Path, overlay: Overlay, names: Sequence[str], span: tuple[float, float], screened: bool
) -> None:
    """A row for each channel, with the signal on the left and its spectrum on the right."""
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        rows = len(overlay.panels)
        figure = Figure(
            (_WIDTH, 0.9 + 0.2 * (len(names) // 4) + _PANEL_HEIGHT * rows), _DPI, layout="constrained"
        )
        axes = figure.subplots(rows, 2, sharex="col", squeeze=False, width_ratios=[3.5, 1])
        kinds: dict[str, None] = {}
        for panel, (signals, spectra) in zip(overlay.panels, axes, strict=True):
            kinds |= dict.fromkeys(_draw_signals(signals, panel, span, screened))
            _draw_spectra(spectra, panel, span)
        axes[-1, 0].set(xlim=span, xlabel=_plain(overlay.time_title))
        axes[-1, 1].set_xlabel("frequency [Hz]")
        handles = [Line2D([], [], color=_colour(file), linewidth=2) for file in range(len(names))]
        marks = [Patch(color=MARK_COLOURS[kind], alpha=0.6) for kind in kinds]
        texts = [*map(_plain, names), *kinds]
        columns = max(1, min(len(texts), 150 // (max(map(len, texts)) + 8)))
        figure.legend([*handles, *marks], texts, loc="outside upper left", ncols=columns, frameon=False)
        with atomic(path) as scratch:
            figure.savefig(scratch, format=path.suffix[1:].lower())


def _draw_signals(axes: Axes, panel: ChannelPanel, span: tuple[float, float], screened: bool) -> list[str]:
    """Returns the kinds of screened span that it marked."""
    axes.set_title(_plain(panel.title), weight="bold")
    for line, points in zip(panel.lines, panel.points(*span, _PIXELS, screened), strict=True):
        axes.plot(points.times, points.values, color=_colour(line.file), marker="o" if points.dots else "")
    marks = panel.marks(*span, _PIXELS)
    for kind, spans in marks.items():
        bars = [(start, end - start) for start, end in spans]
        look = {
            "color": MARK_COLOURS[kind],
            "alpha": 0.35,
            "linewidth": 3,
        }  # The edge keeps a short span visible.
        axes.broken_barh(bars, (0, 1), transform=axes.get_xaxis_transform(), **look)  # type: ignore[arg-type]
    return list(marks)


def _draw_spectra(axes: Axes, panel: ChannelPanel, span: tuple[float, float]) -> None:
    axes.set_title(_plain(f"PSD [{panel.density_unit}]"))
    for line, (hertz, power) in zip(panel.lines, panel.spectra(*span), strict=True):
        if (power > 0).any():
            axes.semilogy(hertz, power, color=_colour(line.file))
    axes.minorticks_off()


def _colour(file: int) -> str:
    return COLOURS[file % len(COLOURS)]


def _plain(text: str) -> str:
    """Matplotlib would read users' text between two dollar signs as a formula."""
    return text.replace("$", r"\$")
