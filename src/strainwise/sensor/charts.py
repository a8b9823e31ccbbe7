"""The figures of a sensor and of its evaluation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from strainwise.charts import COLOURS, GREY, INK, plain, styled
from strainwise.dsp.frf import power_spectra
from strainwise.envelope import peak_indices
from strainwise.fatigue import rainflow
from strainwise.recording import ChannelSpec, Floats
from strainwise.sensor.evaluation import SensorEvaluation
from strainwise.sensor.model import VirtualSensor
from strainwise.sensor.scores import SensorScores

MOST_CHANNELS = 8
_POINTS = 3000
_CLOSE_UP = 100  # Samples on either side.
_MOST_SHADES = 60
_LOG = {"type": "log", "exponentformat": "power", "dtick": 1}


class Charts:
    """Figures of an evaluation, for the outputs with the largest errors."""

    def __init__(self, evaluation: SensorEvaluation) -> None:
        sensor, shown = evaluation.sensor, worst_outputs(evaluation.scores)
        self._sensor, self._files, self._shown = sensor, evaluation.files, shown
        self._names = [_titled(sensor.outputs[output]) for output in shown]
        traces = [trace for file in evaluation.files for trace in file.traces]
        self._runs = {"measured": [t.measured for t in traces], "frf": [t.frf for t in traces]}
        self._runs[sensor.method] = [t.predicted for t in traces]
        self._colours = {"measured": GREY, "frf": COLOURS[1], "unfiltered": INK, sensor.method: COLOURS[0]}
        self._errors = {"error": [t.predicted - t.measured for t in traces]}
        self._unfiltered = (
            {"unfiltered": [t.unfiltered for t in traces]} if sensor.band or sensor.drift else {}
        )
        # One time axis for all files: each begins where the one before it ends.
        ends = [max(t.time + len(t.measured) / sensor.rate for t in file.traces) for file in self._files]
        self._offsets = np.cumsum([0.0, *ends[:-1]])
        self._starts = [
            offset + t.time for f, offset in zip(self._files, self._offsets, strict=True) for t in f.traces
        ]

    def overlay(self) -> go.Figure:
        figure = _rows(self._names, 1)
        total = sum(map(len, self._runs["measured"]))
        for row, output in enumerate(self._shown, 1):
            for name, runs in (self._runs | self._errors).items():
                # About zero, the error would flatten a channel that has an offset.
                parts, level = [], self._mean(output) if name == "error" else 0
                for start, run in zip(self._starts, runs, strict=True):
                    kept = peak_indices(run[:, output], max(2, _POINTS * len(run) // total))
                    parts += [
                        np.stack([start + kept / self._sensor.rate, level + run[kept, output]]),
                        np.full((2, 1), np.nan),
                    ]
                time, values = np.hstack(parts)
                hidden = name == "frf" and self._sensor.method != "frf"
                self._line(figure, name, time, values, row, 1, visible="legendonly" if hidden else True)
        files = list(zip(self._files, self._offsets, strict=True))
        spans = np.array([(at + e.start, at + e.end) for file, at in files for e in file.account.outside])
        longest = sorted(spans.tolist(), key=lambda span: span[0] - span[1])[:_MOST_SHADES]
        tall = {"xref": "x", "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
        shapes = [{**tall, "x0": a, "x1": b, "fillcolor": "#FFE3BD", "line_width": 0} for a, b in longest]
        seams = files[1:] if len(files) <= _MOST_SHADES else []
        shapes += [
            {**tall, "type": "line", "x0": at, "x1": at, "line": {"color": GREY, "width": 1}}
            for _, at in seams
        ]
        figure.update_xaxes(matches="x").update_xaxes(title="s", row=len(self._shown))
        return figure.update_layout(shapes=shapes)

    def close_ups(self) -> go.Figure:
        figure = _rows(self._names, 2, column_titles=["largest value", "largest error"])
        measured = self._runs["measured"]
        for row, output in enumerate(self._shown, 1):
            mean = self._mean(output)
            sizes = [np.abs(run[:, output] - mean) for run in measured]
            errors = [np.abs(run[:, output]) for run in self._errors["error"]]
            for column, own in enumerate((sizes, errors), 1):
                which = int(np.argmax([run.max() for run in own]))
                middle = int(own[which].argmax())
                near = np.arange(max(middle - _CLOSE_UP, 0), min(middle + _CLOSE_UP, len(own[which])))
                for name, runs in self._runs.items():
                    time = self._starts[which] + near / self._sensor.rate
                    self._line(figure, name, time, runs[which][near, output], row, column)
        return figure.update_xaxes(title="s", row=len(self._shown))

    def spectra(self) -> go.Figure:
        figure, places = self._panels()
        measured, rate = self._runs["measured"], self._sensor.rate
        length = int(np.clip(max(map(len, measured)) // 8, 8, 2048))
        for name, runs in (self._unfiltered | self._runs | self._errors).items():
            centred = [run[:, self._shown] - run[:, self._shown].mean(0) for run in runs]
            density = np.sqrt(2 / rate * power_spectra(centred, length))
            for own, place in zip(density.T, places, strict=True):
                self._line(figure, name, np.fft.rfftfreq(length, 1 / rate)[1:], own[1:], *place)
        figure.update_yaxes(**_LOG).update_yaxes(title="amplitude density, per √Hz", col=1)
        return figure.update_xaxes(title="Hz")

    def load_spectra(self) -> go.Figure:
        figure, places = self._panels()
        for name, runs in (self._unfiltered | self._runs).items():
            for output, place in zip(self._shown, places, strict=True):
                cycles = [rainflow(run[:, output]) for run in runs]
                ranges, counts = (
                    np.concatenate([c.range for c in cycles]),
                    np.concatenate([c.count for c in cycles]),
                )
                order = np.argsort(-ranges)
                kept = np.unique(np.geomspace(1, len(order) or 1, 300).round().astype(int) - 1)[: len(order)]
                self._line(
                    figure, name, np.cumsum(counts[order])[kept], ranges[order][kept], *place, line_shape="vh"
                )
        figure.update_yaxes(rangemode="tozero").update_yaxes(title="range", col=1)
        return figure.update_xaxes(title="cycles of that range or more", **_LOG)

    def _mean(self, output: int) -> float:
        measured = self._runs["measured"]
        return float(sum(run[:, output].sum(dtype=np.float64) for run in measured) / sum(map(len, measured)))

    def _panels(self) -> tuple[go.Figure, list[tuple[int, int]]]:
        """Up to three outputs side by side, and the row and column of each."""
        columns = min(len(self._shown), 3)
        rows = -(-len(self._shown) // columns)
        figure = make_subplots(rows, columns, subplot_titles=self._names, vertical_spacing=0.3 / rows)
        places = [(1 + i // columns, 1 + i % columns) for i in range(len(self._shown))]
        return figure.update_layout(height=60 + 330 * rows), places

    def _line(self, figure: go.Figure, name: str, x: Floats, y: Floats, *place: int, **style: Any) -> None:
        _line(figure, name, self._colours.get(name, COLOURS[2]), x, y, *place, **style)


def worst_outputs(scores: SensorScores) -> list[int]:
    return sorted(np.argsort([-channel.nrmse for channel in scores.channels])[:MOST_CHANNELS].tolist())


def frf_chart(sensor: VirtualSensor, shown: Sequence[int] | None = None) -> go.Figure:
    """A row for each output. Of many inputs, those with the largest part in the outputs."""
    shown = shown or worst_outputs(sensor.validation)
    titles = ["magnitude, per unit of input", "phase [°]", "multiple coherence"]
    figure = _rows([_titled(sensor.outputs[output]) for output in shown], 3, column_titles=titles)
    (hertz, response), predictor = sensor.frequency_response(), sensor.predictor
    weight = np.abs(response / predictor.outputs.deviation[:, None]).mean((0, 1))
    inputs = np.sort(np.argsort(-weight * predictor.inputs.deviation)[: len(COLOURS)])
    for row, output in enumerate(shown, 1):
        for input, colour in zip(inputs, COLOURS, strict=False):
            own, name = response[:, output, input], _titled(sensor.inputs[input])
            _line(figure, name, colour, hertz, np.abs(own), row, 1)
            dots = {"mode": "markers", "marker": {"size": 2, "color": colour}}  # Lines would join the wraps.
            _line(figure, name, colour, hertz, np.angle(own, deg=True), row, 2, **dots)
        _line(figure, "coherence", INK, hertz, sensor.coherence[:, output], row, 3)
    figure.update_yaxes(**_LOG, col=1).update_yaxes(range=[-185, 185], dtick=90, col=2)
    return figure.update_yaxes(range=[0, 1.03], col=3).update_xaxes(title="Hz", row=len(shown))


def training_curves(sensor: VirtualSensor) -> go.Figure:
    figure = make_subplots(
        1, 2, subplot_titles=["validation error", "training loss, on each method's own scale"]
    )
    for entry, colour in zip((entry for entry in sensor.race if entry.curve), COLOURS, strict=False):
        steps, losses, errors = zip(*entry.curve, strict=True)
        style = {
            "x": steps,
            "name": entry.method,
            "legendgroup": entry.method,
            "line_color": colour,
            "mode": "lines",
        }
        figure.add_trace(go.Scatter(y=errors, **style), 1, 1)
        figure.add_trace(go.Scatter(y=losses, showlegend=False, **style), 1, 2)
    linear = next(entry.error for entry in sensor.race if entry.method == "frf")
    last = max(entry.steps for entry in sensor.race)
    figure.add_trace(
        go.Scatter(
            x=[0, last], y=[linear] * 2, name="frf", mode="lines", line={"color": GREY, "dash": "dash"}
        ),
        1,
        1,
    )
    return figure.update_yaxes(type="log").update_xaxes(title="step")


def _titled(spec: ChannelSpec) -> str:
    return plain(f"{spec.name} [{spec.unit}]" if spec.unit else spec.name)


def _rows(names: Sequence[str], columns: int, **options: Any) -> go.Figure:
    count = len(names)
    figure = make_subplots(count, columns, vertical_spacing=0.2 / count, horizontal_spacing=0.06, **options)
    for row, name in enumerate(names, 1):
        figure.update_yaxes(title=name, row=row, col=1)
    return styled(figure.update_layout(height=130 + 190 * count))


def _line(figure: go.Figure, name: str, colour: str, x: Floats, y: Floats, *place: int, **style: Any) -> None:
    new = all(trace.name != name for trace in figure.data)
    line = {"color": colour, "width": 2.5 if name == "measured" else 1.1}
    trace = go.Scatter(x=x, y=y, mode="lines", name=name, legendgroup=name, showlegend=new, line=line)
    figure.add_trace(trace.update(**style), *place)
