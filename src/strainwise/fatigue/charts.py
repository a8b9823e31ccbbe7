"""Charts of range spectra and of damage by class."""

from collections.abc import Mapping

import numpy as np
import plotly.graph_objects as go

from strainwise.charts import COLOURS, GREY, INK, plain, styled
from strainwise.fatigue.curves import SNCurve
from strainwise.fatigue.kernel import Values


def spectrum_chart(
    spectra: Mapping[str, tuple[Values, Values]], curve: SNCurve | None, unit: str | None
) -> go.Figure:
    """How often each range was reached, beside how often it can be endured and where the damage lies."""
    figure = go.Figure()
    for name, (ranges, counts) in spectra.items():
        order = np.argsort(-ranges)
        ranges, counts = ranges[order], counts[order]
        damage = np.cumsum(counts * (curve.damage_of_ranges(ranges) if curve else 0))
        shown = (ranges > ranges.max(initial=0) / 300) & (ranges > 0)
        share = " do %{customdata:.0%} of the damage" if curve else ""
        figure.add_scatter(
            x=np.append(0.3, np.cumsum(counts)[shown]),  # The largest range gets a step of its own.
            y=np.append(ranges[:1], ranges[shown]),
            name=plain(name),
            mode="lines+markers" if shown.sum() < 30 else "lines",
            line={"shape": "vh"},
            customdata=np.append(0, damage[shown]) / (damage.max(initial=0) or 1),
            hovertemplate=f"%{{x:,}} cycles of %{{y:.4g}} or more{share}<extra></extra>",
        )
    if curve:
        _add_curve(figure, curve, max(ranges.max(initial=0) for ranges, _ in spectra.values()))
    figure.update_xaxes(type="log", title="cycles of this range or more", exponentformat="power", dtick=1)
    figure.update_yaxes(
        type="log",
        title=_titled("range", unit),
        dtick="D2",
        minorloglabels="complete",
    )
    figure.update_layout(title="Range spectrum", legend={"orientation": "h", "y": -0.2}, height=440)
    return styled(figure)


def _add_curve(figure: go.Figure, curve: SNCurve, largest: float) -> None:
    """The curve reaches up to the largest range, or at least to its strength at 10,000 cycles."""
    factor = curve.gamma_mf * curve.gamma_ff
    fewest = min(1e4, 1 / max(float(curve.damage_of_ranges([largest])[0]), 1e-4))
    corners = {name: cycles for name, cycles in (("knee", curve.knee), ("cut-off", curve.cutoff)) if cycles}
    endured = sorted({max(fewest, 0.3), curve.cycles, *corners.values(), 1e9})
    strength = [curve.range_at(cycles) / factor for cycles in endured]
    name = f"S-N curve {curve}, with its partial factors"
    figure.add_scatter(x=endured, y=strength, name=name, mode="lines", line={"color": INK})
    ranges = [curve.range_at(cycles) / factor for cycles in corners.values()]
    figure.add_scatter(
        x=[*corners.values()],
        y=ranges,
        text=[f"{name} {size:.3g}" for name, size in zip(corners, ranges, strict=True)],
        mode="markers+text",
        textposition="top right",
        marker={"color": INK},
        showlegend=False,
        hoverinfo="skip",
    )


def matrix_chart(
    range_edges: Values, mean_edges: Values, counts: Values, damage: Values | None, unit: str | None
) -> go.Figure:
    """The colours follow the logarithm of the count, since the few large cycles matter most."""
    with np.errstate(divide="ignore"):
        decades = np.where(counts > 0, np.log10(counts), np.nan)
    ticks = np.arange(np.ceil(np.nanmax(decades, initial=0)) + 1)
    share = counts * 0 if damage is None else damage / (damage.sum() or 1)
    harm = "" if damage is None else ", %{customdata[1]:.1%} of the damage"
    cells = go.Heatmap(
        x=mean_edges,
        y=range_edges,
        z=decades.astype(np.float32),
        customdata=np.stack([counts, share], axis=-1),
        colorscale="Viridis",
        colorbar={"title": "cycles", "tickvals": ticks, "ticktext": [f"{10**tick:g}" for tick in ticks]},
        hoverongaps=False,
        hovertemplate=f"range %{{y}}, mean %{{x}}: %{{customdata[0]:,}} cycles{harm}<extra></extra>",
    )
    layout = {"xaxis_title": _titled("mean", unit), "yaxis_title": _titled("range", unit), "height": 440}
    return styled(go.Figure(cells).update_layout(title="Rainflow matrix", **layout))


def crossings_chart(levels: Values, counts: Values, unit: str | None) -> go.Figure:
    line = go.Scatter(
        x=counts, y=levels, mode="lines+markers", hovertemplate="%{x:,} times up through %{y}<extra></extra>"
    )
    figure = go.Figure(line).update_xaxes(
        type="log", title="upward crossings", exponentformat="power", dtick=1
    )
    return styled(figure.update_layout(title="Level crossings", yaxis_title=_titled("level", unit)))


def _titled(word: str, unit: str | None) -> str:
    return f"{word}, {plain(unit)}" if unit else word


def class_colours(classes: list[str]) -> dict[str, str]:
    """The last class is the unattributed one."""
    return {name: COLOURS[i % len(COLOURS)] for i, name in enumerate(classes)} | {classes[-1]: GREY}


def class_chart(by_class: dict[str, float]) -> go.Figure:
    colours, total = class_colours([*by_class]), sum(by_class.values()) or 1.0
    names = sorted(by_class, key=lambda name: by_class[name])
    shares = [by_class[name] / total for name in names]
    bars = go.Bar(
        x=shares,
        y=[plain(name) for name in names],
        orientation="h",
        marker_color=[colours[name] for name in names],
        text=[f"{share:.1%}" for share in shares],
    )
    figure = go.Figure(bars).update_xaxes(tickformat=".0%", rangemode="tozero").update_yaxes(type="category")
    return styled(figure.update_layout(title="Share of the damage", height=130 + 28 * len(names)))
