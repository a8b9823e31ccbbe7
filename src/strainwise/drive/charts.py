"""The figures of a round."""

from dataclasses import replace
from itertools import cycle

import numpy as np
import plotly.graph_objects as go

from strainwise.charts import COLOURS, GREY, chart, joined, line, titled
from strainwise.drive.result import NextDrive
from strainwise.dsp.charts import Line, Panel, Shade, density_chart, signal_figures
from strainwise.dsp.traces import Trace
from strainwise.recording import Channel

MOST_CHANNELS = 8
_MOST_SAMPLES = 600_000
_LINES = (GREY, COLOURS[0], COLOURS[2])  # for those of `_compared`


def convergence(result: NextDrive) -> go.Figure:
    return joined(by_run(result), 2)


def by_run(result: NextDrive) -> list[go.Figure]:
    """The last point of each line is what the model expects of the next run."""
    runs, errors, ratios = [*result.runs, result.outlook], [], []
    numbers, symbols = [*range(1, len(runs) + 1)], ["circle"] * len(result.runs) + ["circle-open"]
    style = {"mode": "lines+markers", "marker_symbol": symbols, "marker_size": 8}
    for own, colour in zip(zip(*(run.channels for run in runs), strict=True), cycle(COLOURS)):
        errors.append(line(own[0].name, numbers, [match.error for match in own], colour, **style))
        ratios.append(line(own[0].name, numbers, [match.damage_ratio for match in own], colour, **style))
    ends = [0.5, len(runs) + 0.5]
    ratios.append(line("target", ends, [1, 1], GREY, showlegend=False))
    axis = {"tickvals": numbers, "ticktext": [*numbers[:-1], "next"], "range": ends}
    percent = {"type": "log", "tickformat": ".2~%"}
    return [
        chart("Error", "run", "error", errors, xaxis=axis, yaxis=percent),
        chart("Damage ratio", "run", "damage over the target's", ratios, xaxis=axis),
    ]


def responses(result: NextDrive) -> list[go.Figure]:
    signals, panels = _compared(result), []
    for channels in zip(*signals.values(), strict=True):
        *lines, error = map(Line, signals, map(Trace, channels), _LINES, ({"line_width": 2.5}, {}, {}))
        spans = [(part.start, part.end) for part in result.unreachable if part.channel == channels[0].name]
        shades = [Shade("out of reach", np.array(spans), COLOURS[4])] if spans else []
        panels.append(Panel(titled(channels[0].name, channels[0].unit), lines, shades, error))
    return signal_figures(panels, most_samples=_MOST_SAMPLES, together=1)


def drives(result: NextDrive) -> list[go.Figure]:
    channels = result.drive.channels
    panels = [Panel(titled(c.name, c.unit), [Line("drive", Trace(c), COLOURS[0])]) for c in channels]
    return signal_figures(panels, most_samples=_MOST_SAMPLES)


def spectra(result: NextDrive) -> list[go.Figure]:
    signals = _compared(result)
    colours = dict(zip(signals, _LINES, strict=True))
    return [
        density_chart(
            own.name, own.unit, {name: [c[k].values] for name, c in signals.items()}, colours, own.rate
        )
        for k, own in enumerate(signals["target"])
    ]


def _compared(result: NextDrive) -> dict[str, tuple[Channel, ...]]:
    """Target, response and error of the channels with the largest errors, in the best run or as expected."""
    response, scores = result.response or result.expected, result.best_run or result.outlook
    worst = sorted(np.argsort([-match.error for match in scores.channels])[:MOST_CHANNELS])
    wanted, got = (tuple(own.channels[column] for column in worst) for own in (result.target, response))
    errors = (replace(a, values=b.values - a.values) for a, b in zip(wanted, got, strict=True))
    return {"target": wanted, f"run {result.best}" if result.best else "expected": got, "error": (*errors,)}
