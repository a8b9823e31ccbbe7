"""Charts of the counted signal, of its cycles, and of damage by class."""

from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go

from strainwise.charts import COLOURS, GREY, INK, LOG, MORE_COLOURS, chart, line, plain, titled
from strainwise.dsp.charts import closed_up, marked
from strainwise.dsp.spans import runs
from strainwise.fatigue.curves import SNCurve
from strainwise.fatigue.kernel import Values

_LEFT = 0.3  # cycles at which a spectrum begins, so that its largest range gets a step of its own


def outline_chart(
    title: str, outline: Values, files: Sequence[tuple[str, float]], unit: str | None
) -> go.Figure:
    """`outline` has rows of times and of values, with NaN between runs. `files` have their starts."""
    (times, values), spans = outline, runs(~np.isnan(outline[1]))
    starts, ends = times[spans[:, 0]], times[spans[:, 1] - 1]
    shifts = closed_up(starts, ends) - starts
    x = times + shifts[(np.searchsorted(spans[:, 0], np.arange(len(times)), "right") - 1).clip(0)]
    x[np.isnan(values)] = np.nan
    names, offsets = map(np.array, zip(*sorted(files, key=lambda file: file[1]), strict=True))
    own = (np.searchsorted(offsets, times + 1e-6) - 1).clip(0)
    text = [f"{plain(names[k])} at {time - offsets[k]:.8g} s" for k, time in zip(own, times, strict=True)]
    signal = line("", x, values, COLOURS[0], text=text, hovertemplate="%{y:.5g}<br>%{text}", line_width=1)
    time = "time [s]" + ", with long gaps shortened" * bool(shifts.any())
    figure = chart(title, time, titled("value", unit), [signal], xaxis_exponentformat="none")
    drawn, first = np.unique(own[~np.isnan(values)], return_index=True)
    return marked(figure, names[drawn].tolist(), x[~np.isnan(values)][first].tolist())


def spectrum_chart(
    spectra: Mapping[str, tuple[Values, Values]], curve: SNCurve | None, unit: str | None
) -> go.Figure:
    """How often each range was reached, beside how often it can be endured and where the damage lies."""
    traces = []
    for name, (ranges, counts) in spectra.items():
        order = np.argsort(-ranges)
        ranges, counts = ranges[order], counts[order]
        damage = np.cumsum(counts * (curve.damage_of_ranges(ranges) if curve else 0))
        shown = (ranges > ranges.max(initial=0) / 300) & (ranges > 0)
        share = " do %{customdata:.0%} of the damage" if curve else ""
        steps = go.Scatter(
            x=np.append(_LEFT, np.cumsum(counts)[shown]),
            y=np.append(ranges[:1], ranges[shown]),
            name=plain(name),
            mode="lines+markers" if shown.sum() < 30 else "lines",
            line={"shape": "vh"},
            customdata=np.append(0, damage[shown]) / (damage.max(initial=0) or 1),
            hovertemplate=f"%{{x:,}} cycles of %{{y:.4g}} or more{share}<extra></extra>",
        )
        traces.append(steps)
    title = "Range spectrum"
    if curve:
        largest = max(ranges.max(initial=0) for ranges, _ in spectra.values())
        traces += _curve(curve, largest, max(counts.sum() for _, counts in spectra.values()))
        title += f" and the S-N curve {curve}, with its partial factors"
    x, y = "cycles of this range or more", titled("range", unit)
    return chart(title, x, y, traces, xaxis=LOG, yaxis=LOG, height=420)


def _curve(curve: SNCurve, largest: float, most: float) -> list[go.Scatter]:
    """It reaches the `largest` range and the `most` cycles. Dotted lines carry its corners across them."""
    factor = curve.gamma_mf * curve.gamma_ff
    fewest = 1 / max(float(curve.damage_of_ranges([largest])[0]), 1e-4)
    corners = {name: cycles for name, cycles in (("knee", curve.knee), ("cut-off", curve.cutoff)) if cycles}
    endured = sorted({max(fewest, _LEFT), curve.cycles, *corners.values(), max(1e9, most)})
    ranges = [curve.range_at(cycles) / factor for cycles in corners.values()]
    text = [f"{name} {size:.3g}" for name, size in zip(corners, ranges, strict=True)]
    places = ["top right" if name == "knee" else "bottom left" for name in corners]
    marks = {"mode": "markers+text", "text": text, "textposition": places, "showlegend": False}
    return [
        line(
            "S-N curve", endured, [curve.range_at(cycles) / factor for cycles in endured], INK, line_width=2
        ),
        line("", [*corners.values()], ranges, INK, hoverinfo="skip", **marks),
        *(
            line("", [_LEFT, cycles], [size] * 2, INK, line_dash="dot", hoverinfo="skip", showlegend=False)
            for cycles, size in zip(corners.values(), ranges, strict=True)
        ),
    ]


def matrix_chart(
    range_edges: Values, mean_edges: Values, counts: Values, damage: Values | None, unit: str | None
) -> go.Figure:
    """The colours follow the logarithm of the count, since the few large cycles matter most."""
    with np.errstate(divide="ignore"):
        decades = np.where(counts > 0, np.log10(counts), np.nan)
    ticks = np.arange(np.ceil(np.nanmax(decades, initial=0)) + 1)
    share = counts * 0 if damage is None else damage / (damage.sum() or 1)
    harm = "" if damage is None else ", %{customdata[1]:.1%} of the damage"
    texts = [f"{10**tick:g}" if tick < 4 else f"10<sup>{tick:g}</sup>" for tick in ticks]
    cells = go.Heatmap(
        x=mean_edges,
        y=range_edges,
        z=decades.astype(np.float32),
        customdata=np.stack([counts, share], axis=-1),
        colorscale="Viridis",
        colorbar={"title": "cycles", "tickvals": ticks, "ticktext": texts, "thickness": 12},
        hoverongaps=False,
        hovertemplate=f"range %{{y}}, mean %{{x}}: %{{customdata[0]:,}} cycles{harm}<extra></extra>",
    )
    return chart("Rainflow matrix", titled("mean", unit), titled("range", unit), [cells], height=380)


def crossings_chart(levels: Values, counts: Values, unit: str | None) -> go.Figure:
    hover = "%{x:,} times up through %{y}<extra></extra>"
    curve = line("", counts, levels, COLOURS[0], mode="lines+markers", marker_size=4, hovertemplate=hover)
    return chart("Level crossings", "upward crossings", titled("level", unit), [curve], xaxis=LOG, height=380)


def class_colours(classes: list[str]) -> dict[str, str]:
    """The last class is the unattributed one."""
    return {name: MORE_COLOURS[i % len(MORE_COLOURS)] for i, name in enumerate(classes)} | {classes[-1]: GREY}


def class_chart(by_class: dict[str, float]) -> go.Figure:
    """Of very many classes, those that do the most damage."""
    colours, total = class_colours([*by_class]), sum(by_class.values()) or 1.0
    names = sorted(by_class, key=lambda name: by_class[name])[-25:]
    shares = [by_class[name] / total for name in names]
    bars = go.Bar(
        x=shares,
        y=[plain(name) for name in names],
        orientation="h",
        marker_color=[colours[name] for name in names],
        text=[f"{share:.1%}" for share in shares],
    )
    title = "Share of the damage" + f", for the first {len(names)}" * (len(names) < len(by_class))
    axes = {"xaxis": {"tickformat": ".0%", "rangemode": "tozero"}, "yaxis": {"type": "category", "dtick": 1}}
    return chart(title, "share of the damage", "", [bars], height=110 + 26 * len(names), **axes)
