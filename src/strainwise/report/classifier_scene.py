"""One figure of a span of time: labels, predictions, signal and spectrogram."""

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from strainwise.charts import COLOURS, plain
from strainwise.classifier import Classifier, ClassifierEvaluation
from strainwise.dsp.envelope import peak_indices
from strainwise.dsp.fsst import fsst
from strainwise.dsp.segments import align, split
from strainwise.events import Events
from strainwise.recording import Floats, Recording

_POINTS, _COLUMNS, _CHANNELS = 2000, 500, 8


def scene(
    model: Classifier,
    recording: Recording,
    evaluation: ClassifierEvaluation,
    start: float,
    end: float,
    title: str,
) -> go.Figure:
    figure = make_subplots(3, 1, shared_xaxes=True, row_heights=[0.17, 0.48, 0.35], vertical_spacing=0.03)
    for row, events in (("predicted", evaluation.predictions), ("labelled", evaluation.labels)):
        figure.add_trace(_bars(row, events, recording.name, start, end, evaluation), 1, 1)
    times, signal = _signal(model, recording, start, end)
    strongest = np.argsort(-np.nansum(signal**2, axis=1))
    for number, channel in enumerate(sorted(strongest[:_CHANNELS])):
        kept = peak_indices(signal[channel], _POINTS)
        line = {"width": 1, "color": COLOURS[number]}
        name = plain(model.inputs[channel].name)
        figure.add_scatter(
            x=times[kept], y=np.arcsinh(signal[channel, kept]), name=name, line=line, row=2, col=1
        )
    if len(times):
        hop = max(len(times) // _COLUMNS, 1)
        values, frequencies, _ = fsst(
            signal[strongest[0]], model.rate, max(model.features.fsst_window, 64), hop
        )
        decibels = 20 * np.log10(np.abs(values) + 1e-12)
        top = float(np.nan_to_num(decibels, nan=-240).max())
        colours = {
            "colorscale": "Blues",
            "zmin": top - 70,
            "zmax": top,
            "showscale": False,
            "hoverinfo": "skip",
        }
        figure.add_heatmap(x=times[::hop], y=frequencies, z=decibels, **colours, row=3, col=1)
        figure.update_yaxes(title=f"FSST of<br>{plain(model.inputs[strongest[0]].name)}, Hz", row=3)
    figure.update_yaxes(title="arcsinh of<br>scaled signal", row=2)
    figure.update_yaxes(categoryarray=["predicted", "labelled"], range=[-0.5, 1.5], type="category", row=1)
    figure.update_xaxes(range=[max(start, 0), min(end, recording.duration)])
    figure.update_xaxes(title="seconds from the file's first sample", row=3)
    return figure.update_layout(title=plain(title), height=520, barmode="overlay", bargap=0.15)


def _bars(
    row: str, events: Events, file: str, start: float, end: float, evaluation: ClassifierEvaluation
) -> go.Bar:
    own = [event for event in events if event.file == file and event.end > start and event.start < end]
    return go.Bar(
        y=[row] * len(own),
        base=[event.start for event in own],
        x=[event.end - event.start for event in own],
        orientation="h",
        marker_color=[COLOURS[evaluation.classes.index(event.label) % len(COLOURS)] for event in own],
        text=[plain(event.label) for event in own],
        textposition="auto",
        insidetextanchor="middle",
        textangle=0,
        hovertext=[plain(e.label) + ("" if e.confidence is None else f", {e.confidence:.2f}") for e in own],
        hoverinfo="text",
        showlegend=False,
    )


def _signal(model: Classifier, recording: Recording, start: float, end: float) -> tuple[Floats, Floats]:
    """Evenly spaced times and the levelled `signal[channel, sample]`, with NaN where there is none."""
    segments = split(align(recording, model.inputs, model.rate))
    rate, reach = segments[0].rate if segments else model.rate, model.features.reach
    first, last = round(max(start, 0) * rate), round(min(end, recording.duration) * rate)
    signal = np.full((len(model.inputs), max(last - first, 0)), np.nan, np.float32)
    for segment in segments:
        offset = round(segment.time * rate)
        low, high = max(first - offset, 0), min(last - offset, len(segment.values))
        if low < high:
            before = min(low, reach)
            levelled = model.features.levelled(segment.values[low - before : high + reach].T)
            signal[:, offset + low - first : offset + high - first] = levelled[
                :, before : before + high - low
            ]
    return np.arange(first, last) / rate, signal
