"""The figures of a round."""

from dataclasses import replace
from itertools import cycle

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from strainwise.charts import COLOURS, GREY, plain, styled
from strainwise.drive.result import NextDrive
from strainwise.dsp.frf import power_spectra
from strainwise.recording import Channel

MOST_CHANNELS = 8
LINES = (GREY, *COLOURS[:2])  # for those of `compared`


def convergence(result: NextDrive) -> go.Figure:
    """The last point of each line is what the model expects of the next run."""
    runs = [*result.runs, result.outlook]
    figure = make_subplots(1, 2, subplot_titles=["error", "damage over the target's"])
    numbers = [*range(1, len(runs) + 1)]
    for column, colour in zip(range(len(result.outlook.channels)), cycle(COLOURS)):
        own = [run.channels[column] for run in runs]
        name, symbols = plain(own[0].name), ["circle"] * len(result.runs) + ["circle-open"]
        style = {
            "x": numbers,
            "name": name,
            "legendgroup": name,
            "line_color": colour,
            "marker_symbol": symbols,
        }
        figure.add_trace(go.Scatter(y=[match.error for match in own], **style), 1, 1)
        figure.add_trace(go.Scatter(y=[match.damage_ratio for match in own], showlegend=False, **style), 1, 2)
    figure.update_traces(mode="lines+markers", marker_size=8).add_hline(1, line_color=GREY, col=2)
    figure.update_xaxes(title="run", tickvals=numbers, ticktext=[*numbers[:-1], "next, expected"])
    return styled(figure.update_yaxes(type="log", tickformat=".2~%", col=1))


def compared(result: NextDrive) -> dict[str, tuple[Channel, ...]]:
    """Target, response and error of the channels with the largest errors, in the best run or as expected."""
    response, scores = result.response or result.expected, result.best_run or result.outlook
    worst = sorted(np.argsort([-match.error for match in scores.channels])[:MOST_CHANNELS])
    wanted, got = (tuple(own.channels[column] for column in worst) for own in (result.target, response))
    # About zero, the error would flatten a channel that has an offset.
    errors = (
        replace(a, values=b.values - a.values + np.nanmean(a.values))
        for a, b in zip(wanted, got, strict=True)
    )
    return {"target": wanted, f"run {result.best}" if result.best else "expected": got, "error": (*errors,)}


def spectra(result: NextDrive) -> go.Figure:
    signals, rate = compared(result), result.target.rate
    titles = [titled(channel) for channel in signals["target"]]
    rows, columns = -(-len(titles) // 3), min(len(titles), 3)
    figure = make_subplots(rows, columns, subplot_titles=[*map(plain, titles)], vertical_spacing=0.3 / rows)
    for (name, channels), colour in zip(signals.items(), LINES, strict=True):
        for k, values in enumerate(channel.values for channel in channels):
            length = int(np.clip(len(values) // 8, 8, 2048))
            power = power_spectra([np.nan_to_num(values - np.nanmean(values))[:, None]], length)[1:, 0]
            line = {"x": np.fft.rfftfreq(length, 1 / rate)[1:], "y": np.sqrt(2 / rate * power)}
            style = {"name": name, "legendgroup": name, "showlegend": not k, "line_color": colour}
            figure.add_scatter(**line, **style, mode="lines", line_width=1.2, row=1 + k // 3, col=1 + k % 3)
    figure.update_yaxes(type="log", exponentformat="power", dtick=1).update_xaxes(title="Hz")
    return styled(figure.update_layout(height=60 + 300 * rows))


def titled(channel: Channel) -> str:
    return channel.name + f" [{channel.unit}]" * bool(channel.unit)
