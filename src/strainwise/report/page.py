"""The parts that every report is made of, and the page that holds them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

import strainwise
from strainwise.charts import styled
from strainwise.files import PathLike, atomic
from strainwise.io import spare_recordings
from strainwise.report.signals import script_for
from strainwise.results import shown

# Plotly would otherwise offer a button that uploads the chart.
_CHART = {"displaylogo": False, "showSendToCloud": False}


@dataclass(frozen=True)
class Alert:
    """Something that the reader must not miss."""

    text: str


@dataclass(frozen=True)
class Headlines:
    """The few figures that answer the report's question, as (caption, value) pairs."""

    items: Sequence[tuple[str, object]]


@dataclass(frozen=True)
class Anchor:
    """A place in the page, ahead of the part that a `Link` leads to."""

    name: str


@dataclass(frozen=True)
class Link:
    """A table's cell that leads to an `Anchor`."""

    text: str
    anchor: Anchor


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs (strings), tables, alerts, headlines and Plotly figures."""

    title: str
    parts: Sequence[Any]


def write_page(
    path: PathLike, title: str, sections: Sequence[Section], inputs: Iterable[PathLike | None] = ()
) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("strainwise.report"), autoescape=True, trim_blocks=True
    )
    templates.filters.update(kind=lambda part: type(part).__name__, number=shown, chart=_chart)
    page = templates.get_template("page.html").render(
        title=title, sections=sections, plotly=get_plotlyjs(), version=strainwise.__version__
    )
    with atomic(spare_recordings(path, inputs, ".html")) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _chart(figure: go.Figure) -> str:
    script = script_for(figure)
    return str(styled(figure).to_html(_CHART, full_html=False, include_plotlyjs=False, post_script=script))
