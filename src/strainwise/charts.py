"""The look that all Plotly figures share. Plotly is slow to import, so import this inside a `plot` method."""

import html

import plotly.graph_objects as go

# Okabe and Ito's palette, which stays distinct for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#6A3D9A", "#8C6D31")
INK = "#24292F"
GREY = "#9AA4AF"


def plain(text: str) -> str:
    """Users' text for a Plotly title, legend or tick, where tags would otherwise be obeyed."""
    return html.escape(text, quote=False)


def styled(figure: go.Figure) -> go.Figure:
    return figure.update_layout(
        template="plotly_white",
        colorway=COLOURS,
        font={"family": "system-ui, sans-serif", "color": INK},
        margin={"l": 70, "r": 20, "t": 50, "b": 50},
        height=figure.layout.height or 380,
    )
