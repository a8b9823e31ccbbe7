"""Figures of a span of time: labels and predictions over the signal, in the channels' own units."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from strainwise.charts import COLOURS, GREY, MORE_COLOURS, plain, styled
from strainwise.classifier import Classifier, ClassifierEvaluation
from strainwise.dsp.alignment.segments import align, split
from strainwise.dsp.fsst import fsst
from strainwise.envelope import peak_indices
from strainwise.events import UNKNOWN, Event, Events
from strainwise.recording import Floats, Recording

_POINTS, _COLUMNS, _CHANNELS = 2000, 500, 8


class Scenes:
    """Draws the passages of an evaluation."""

    def __init__(
        self, model: Classifier, recordings: Sequence[Recording], evaluation: ClassifierEvaluation
    ) -> None:
        self._model, self._evaluation = model, evaluation
        self._recordings = {recording.name: recording for recording in recordings}
        self._segments = lru_cache(4)(
            lambda file: split(align(self._recordings[file], model.inputs, model.rate))
        )

    def figure(self, first: Event, last: Event, title: str, spectrogram: bool = False) -> go.Figure:
        """The time from one passage to another, with a panel for each unit."""
        model, file = self._model, first.file
        room = model.features.window * model.features.frame / model.rate / 3
        start, end = max(first.start - room, 0), min(last.end + room, self._recordings[file].duration)
        times, signal = self.signal(file, start, end)
        strongest = np.argsort(-np.nansum(signal**2, axis=1) / np.square(model.features.scales))[:_CHANNELS]
        units = list(dict.fromkeys(model.inputs[channel].unit for channel in sorted(strongest)))
        heights = [50 * (len(model.lanes) or 1), 170, *[100] * (len(units) - 1), *[140] * spectrogram]
        figure = make_subplots(len(heights), 1, shared_xaxes=True, row_heights=heights, vertical_spacing=0.04)
        rows = []
        for lane in model.lanes or [None]:
            for name, events in (
                ("labelled", self._evaluation.labels),
                ("predicted", self._evaluation.predictions),
            ):
                rows.append(name if lane is None else f"lane {plain(lane)}, {name}")
                figure.add_trace(self._bars(rows[-1], events, file, lane, start, end), 1, 1)
        figure.update_yaxes(categoryarray=rows, range=[len(rows) - 0.5, -0.5], type="category", row=1)
        for colour, channel in zip(COLOURS, sorted(strongest), strict=False):
            spec, kept = model.inputs[channel], peak_indices(signal[channel], _POINTS)
            row, line = 2 + units.index(spec.unit), {"width": 1, "color": colour}
            figure.add_scatter(
                x=times[kept], y=signal[channel, kept], name=plain(spec.name), line=line, row=row, col=1
            )
            figure.update_yaxes(title=plain(spec.unit or "no unit"), row=row)
        if spectrogram and len(times):
            figure.add_trace(self._spectrogram(times, signal[strongest[0]]), len(heights), 1)
            name = plain(model.inputs[strongest[0]].name)
            figure.update_yaxes(title=f"FSST of<br>{name} [Hz]", row=len(heights))
        figure.update_xaxes(range=[start, end]).update_yaxes(automargin=True)
        figure.update_xaxes(title="time in the file [s]", exponentformat="none", row=len(heights))
        layout = {"title": plain(title), "height": 110 + sum(heights), "hovermode": "x unified"}
        return styled(figure.update_layout(**layout, barmode="overlay", bargap=0.15))

    def signal(self, file: str, start: float, end: float) -> tuple[Floats, Floats]:
        """Times, and `signal[channel, sample]` less its baseline, with NaN where there is none."""
        segments, features = self._segments(file), self._model.features
        rate = segments[0].rate if segments else self._model.rate
        first, last = round(start * rate), round(end * rate)
        signal = np.full((len(features.scales), max(last - first, 0)), np.nan)
        for segment in segments:
            offset = round(segment.time * rate)
            low, high = max(first - offset, 0), min(last - offset, len(segment.values))
            if low < high:
                begin = max(low - features.reach, 0)
                levelled = features.levelled(segment.values[begin : high + features.reach].T, offset + begin)
                signal[:, offset + low - first : offset + high - first] = levelled[
                    :, low - begin : high - begin
                ]
        levels = np.array([level or 0 for level in features.levels])
        return np.arange(first, last) / rate, (signal.T * features.scales + levels).T.astype(np.float32)

    def _bars(
        self, row: str, events: Events, file: str, lane: str | None, start: float, end: float
    ) -> go.Bar:
        own = [
            e for e in events if e.file == file and e.end > start and e.start < end and lane in (None, e.lane)
        ]
        classes = self._evaluation.classes
        return go.Bar(
            y=[row] * len(own),
            base=[event.start for event in own],
            x=[event.end - event.start for event in own],
            orientation="h",
            marker_color=[
                GREY if e.label == UNKNOWN else MORE_COLOURS[classes.index(e.label) % len(MORE_COLOURS)]
                for e in own
            ],
            text=[plain(event.label) for event in own],
            textposition="auto",
            insidetextanchor="middle",
            textangle=0,
            hovertext=[plain(e.label) + (f", {e.confidence:.2f}" if e.confidence else "") for e in own],
            hoverinfo="text",
            showlegend=False,
        )

    def _spectrogram(self, times: Floats, signal: Floats) -> go.Heatmap:
        hop, window = max(len(times) // _COLUMNS, 1), max(self._model.features.fsst_window, 64)
        values, frequencies, _ = fsst(signal, self._model.rate, window, hop)
        decibels = 20 * np.log10(np.abs(values) + 1e-12)
        top = float(np.nan_to_num(decibels, nan=-240).max())
        colours = {"colorscale": "Blues", "zmin": top - 70, "zmax": top, "showscale": False}
        return go.Heatmap(x=times[::hop], y=frequencies, z=decibels, hoverinfo="skip", **colours)
