"""Charts that the fatigue and monitor reports share."""

import numpy as np
import plotly.graph_objects as go

from strainwise.charts import COLOURS, GREY, INK, plain
from strainwise.fatigue.curves import SNCurve
from strainwise.fatigue.kernel import Values


def spectrum_chart(ranges: Values, counts: Values, curve: SNCurve, unit: str) -> go.Figure:
    """How often each range was reached, beside how often it can be endured and where the damage lies."""
    order = np.argsort(-ranges)
    ranges, counts = ranges[order], counts[order]
    damage = np.cumsum(counts * curve.damage_of_ranges(ranges))
    shown = (ranges > ranges.max(initial=0) / 300) & (ranges > 0)
    endured = np.unique([*np.geomspace(1e4, 1e9, 6), *filter(None, (curve.knee, curve.cutoff))])
    strength = [curve.range_at(cycles) / (curve.gamma_mf * curve.gamma_ff) for cycles in endured]
    figure = go.Figure()
    figure.add_scatter(
        x=np.append(0.3, np.cumsum(counts)[shown]),  # The largest range gets a step of its own.
        y=np.append(ranges[:1], ranges[shown]),
        name="cycles of this range or more",
        mode="lines+markers" if shown.sum() < 30 else "lines",
        line={"shape": "vh", "color": COLOURS[0]},
        customdata=np.append(0, damage[shown]) / (damage.max(initial=0) or 1),
        hovertemplate="%{x:,} cycles of %{y:.4g} or more do %{customdata:.0%} of the damage<extra></extra>",
    )
    name = f"S-N curve {curve}, with its partial factors"
    figure.add_scatter(x=endured, y=strength, name=name, mode="lines", line={"color": INK})
    figure.update_xaxes(type="log", title="cycles", exponentformat="power", dtick=1)
    figure.update_yaxes(type="log", title=f"range, {plain(unit)}", dtick="D2", minorloglabels="complete")
    return figure.update_layout(title="Range spectrum", legend={"orientation": "h", "y": -0.2}, height=440)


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
    return figure.update_layout(title="Share of the damage", height=130 + 28 * len(names))
