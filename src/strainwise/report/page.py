"""The parts that every report is made of, and the page that holds them."""

import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import jinja2
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

import strainwise
from strainwise.io import spare_recordings
from strainwise.plumbing.files import PathLike, atomic
from strainwise.plumbing.provenance import Provenance, completed
from strainwise.report.record import record
from strainwise.results import Table, shown


@dataclass(frozen=True)
class Headlines:
    """The few figures that answer the report's question, as (caption, value) pairs."""

    items: Sequence[tuple[str, object]]


@dataclass(frozen=True)
class Grid:
    """Figures or tables side by side, as far as each gets `width` pixels."""

    parts: Sequence[go.Figure | Table]
    width: int = 320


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
    """A heading over paragraphs (strings), lists of strings, tables, headlines, Plotly figures and grids."""

    title: str
    parts: Sequence[Any]


def write_page(
    path: PathLike,
    title: str,
    sections: Sequence[Section],
    inputs: Iterable[PathLike | None] = (),
    *,
    alerts: Iterable[str] = (),
    provenance: Provenance | None = None,
    counted: str | None = None,
) -> None:
    """Write one offline page, but never over one of the `inputs`.

    The `alerts` stand at its top, with all warnings of the running command and of the result's `provenance`.
    Its last section says how it was made, and what time was `counted`.
    """
    provenance, now = completed(provenance), datetime.now().astimezone()
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("strainwise.report"), autoescape=True, trim_blocks=True
    )
    templates.filters.update(kind=lambda part: type(part).__name__, shown=shown, caption=_caption)
    page = templates.get_template("page.html").render(
        title=title,
        made=f"Made on {now:%Y-%m-%d at %H:%M} (UTC{now:%z}) by Strainwise {strainwise.__version__}.",
        alerts=dict.fromkeys([*alerts, *provenance.warnings]),
        sections=[*sections, Section("How this page was made", [*record(provenance, counted)])],
        plotly=get_plotlyjs(),
    )
    with atomic(spare_recordings(path, [*inputs, *provenance.paths()], ".html")) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _caption(figure: go.Figure) -> str:
    """The page writes a figure's title itself, as Plotly's own would not wrap."""
    return html.unescape(figure.layout.title.text or "")
