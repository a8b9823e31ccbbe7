"""The parts that every report is made of, and the page that holds them."""

import html
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

import strainwise
from strainwise.files import PathLike, atomic
from strainwise.io.formats import spare_recordings

# Okabe and Ito's palette, which stays distinct for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#6A3D9A", "#8C6D31")
INK = "#24292F"
GREY = "#9AA4AF"
# Plotly would otherwise offer a button that uploads the chart.
_CHART = {"displaylogo": False, "showSendToCloud": False}


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Alert:
    """Something that the reader must not miss."""

    text: str


@dataclass(frozen=True)
class Headlines:
    """The few figures that answer the report's question, as (caption, value) pairs."""

    items: Sequence[tuple[str, object]]


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs (strings), tables, alerts, headlines and Plotly figures."""

    title: str
    parts: Sequence[Any]


def plain(text: str) -> str:
    """Users' text for a Plotly title, legend or tick, where tags would otherwise be obeyed."""
    return html.escape(text, quote=False)


def write_page(
    path: PathLike, title: str, sections: Sequence[Section], inputs: Iterable[PathLike | None] = ()
) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("strainwise.report"), autoescape=True, trim_blocks=True
    )
    templates.filters.update(kind=lambda part: type(part).__name__, number=_number, chart=_chart)
    page = templates.get_template("page.html").render(
        title=title, sections=sections, plotly=get_plotlyjs(), version=strainwise.__version__
    )
    with atomic(spare_recordings(path, inputs)) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _number(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.4g}" if math.isfinite(value) else "–"
    return "–" if value is None else value


def _chart(figure: go.Figure) -> str:
    figure.update_layout(
        template="plotly_white",
        colorway=COLOURS,
        font={"family": "system-ui, sans-serif", "color": INK},
        margin={"l": 70, "r": 20, "t": 50, "b": 50},
        height=figure.layout.height or 380,
    )
    return str(figure.to_html(full_html=False, include_plotlyjs=False, config=_CHART))
