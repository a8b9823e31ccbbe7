"""The figures of a sensor and of its evaluation."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from strainwise.charts import COLOURS, GREY, INK, LOG, chart, joined, line, titled
from strainwise.dsp.charts import Line, Panel, Shade, closed_up, density_chart, marked, signal_figures
from strainwise.dsp.traces import Trace
from strainwise.fatigue import rainflow
from strainwise.recording import Channel, ChannelSpec, Floats
from strainwise.sensor.evaluation import SensorEvaluation
from strainwise.sensor.model import VirtualSensor
from strainwise.sensor.scores import SensorScores

MOST_CHANNELS = 8
_CLOSE_UP = 100  # Samples on either side.
_WIDTHS = {"measured": 2.5}  # so that it shows behind a good prediction


class Charts:
    """Figures of an evaluation, for the outputs with the largest errors.

    All files lie on one time axis, each where the one before it ends, and `offsets` has their starts there.
    """

    def __init__(self, evaluation: SensorEvaluation) -> None:
        self._sensor, self._files = sensor, files = evaluation.sensor, evaluation.files
        self._shown = {output: sensor.outputs[output] for output in worst_outputs(evaluation.scores)}
        traces = [trace for file in files for trace in file.traces]
        self._runs = {"measured": [t.measured for t in traces], "frf": [t.frf for t in traces]}
        self._runs[sensor.method] = [t.predicted for t in traces]
        self._errors = {"error": [t.predicted - t.measured for t in traces]}
        filtered = sensor.band or sensor.drift
        self._unfiltered = {"unfiltered": [t.unfiltered for t in traces]} if filtered else {}
        self._colours = {"measured": GREY, "frf": COLOURS[1], "error": COLOURS[2], "unfiltered": INK}
        self._colours[sensor.method] = COLOURS[0]

        self.offsets, self.shortened = [0.0], False
        self._starts, self._outside = list[float](), list[Floats]()
        for file in files:
            times = np.array([(t.time, t.time + len(t.measured) / sensor.rate) for t in file.traces])
            shifts = closed_up(*times.T) - times[:, 0]
            self.shortened |= bool(shifts.any())
            places = times + shifts[:, None] + self.offsets[-1]
            spans = np.reshape([(e.start, e.end) for e in file.account.outside], (-1, 2))
            self._outside.append(np.interp(spans, times.ravel(), places.ravel()))
            self._starts += places[:, 0].tolist()
            self.offsets.append(float(places[-1, 1]))
        self.offsets.pop()

    def overlays(self, most_samples: int, together: int = 1) -> list[go.Figure]:
        """Each output over time, with its error below."""
        outside = np.concatenate(self._outside)
        shades = [Shade("outside the training range", outside, COLOURS[4])] if len(outside) else []
        panels = [
            Panel(
                _titled(spec),
                [self._over_time(name, runs, output) for name, runs in self._runs.items()],
                shades,
                self._over_time("error", self._errors["error"], output),
            )
            for output, spec in self._shown.items()
        ]
        figures = signal_figures(panels, most_samples=most_samples, together=together)
        return [marked(figure, [file.name for file in self._files], self.offsets) for figure in figures]

    def close_ups(self) -> list[go.Figure]:
        figures = []
        for output, spec in self._shown.items():
            measured, errors = _column(self._runs["measured"], output), _column(self._errors["error"], output)
            mean = np.concatenate(measured).mean()
            for what, own in (("value", [run - mean for run in measured]), ("error", errors)):
                which = int(np.argmax([np.abs(run).max() for run in own]))
                middle = int(np.abs(own[which]).argmax())
                near = np.arange(max(middle - _CLOSE_UP, 0), min(middle + _CLOSE_UP, len(own[which])))
                time = self._starts[which] + near / self._sensor.rate
                lines = [
                    self._line(name, time, runs[which][near, output]) for name, runs in self._runs.items()
                ]
                title = f"{spec.name}: the largest {what}"
                figures.append(
                    chart(title, "time [s]", _titled(spec), lines, hovermode="x unified", height=260)
                )
        return figures

    def spectra(self) -> list[go.Figure]:
        signals = self._unfiltered | self._runs | self._errors
        return [
            density_chart(spec.name, spec.unit, own, self._colours, self._sensor.rate)
            for output, spec in self._shown.items()
            for own in [{name: _column(runs, output) for name, runs in signals.items()}]
        ]

    def load_spectra(self) -> list[go.Figure]:
        figures, axes = [], {"xaxis": LOG, "yaxis_rangemode": "tozero"}
        for output, spec in self._shown.items():
            lines = [
                self._line(name, *_exceedances(_column(runs, output))).update(line_shape="vh")
                for name, runs in (self._unfiltered | self._runs).items()
            ]
            x, y = "cycles of this range or more", titled("range", spec.unit)
            figures.append(chart(spec.name, x, y, lines, **axes))
        return figures

    def _over_time(self, name: str, runs: Sequence[Floats], output: int) -> Line:
        firsts = np.cumsum([0, *map(len, runs[:-1])]).tolist()
        starts = tuple(zip(firsts, self._starts, strict=True))
        channel = Channel(name, np.concatenate(_column(runs, output)), self._sensor.rate, starts=starts)
        hidden = name == "frf" and self._sensor.method != "frf"
        style = {"line_width": _WIDTHS.get(name, 1), "visible": "legendonly" if hidden else True}
        return Line(name, Trace(channel), self._colours[name], style)

    def _line(self, name: str, x: Floats, y: Floats) -> go.Scatter:
        return line(name, x, y, self._colours[name], line_width=_WIDTHS.get(name, 1.1))


def overlay(evaluation: SensorEvaluation) -> go.Figure:
    return Charts(evaluation).overlays(most_samples=0, together=MOST_CHANNELS)[0].update_layout(title=None)


def worst_outputs(scores: SensorScores) -> list[int]:
    return sorted(np.argsort([-channel.nrmse for channel in scores.channels])[:MOST_CHANNELS].tolist())


def frf_chart(sensor: VirtualSensor) -> go.Figure:
    return joined(frf_charts(sensor, worst_outputs(sensor.validation)), 3)


def frf_charts(sensor: VirtualSensor, shown: Sequence[int]) -> list[go.Figure]:
    """Three for each output. Of many inputs, those with the largest part in the outputs."""
    (hertz, response), predictor = sensor.frequency_response(), sensor.predictor
    weight = np.abs(response / predictor.outputs.deviation[:, None]).mean((0, 1))
    inputs = np.sort(np.argsort(-weight * predictor.inputs.deviation)[: len(COLOURS)])
    figures, x, dots = (
        [],
        "frequency [Hz]",
        {"mode": "markers", "marker_size": 2},
    )  # Lines would join the wraps.
    for output in shown:
        spec, sizes, phases = sensor.outputs[output], [], []
        for input, colour in zip(inputs, COLOURS, strict=False):
            own, name = response[:, output, input], _titled(sensor.inputs[input])
            sizes.append(line(name, hertz, np.abs(own), colour))
            phases.append(line(name, hertz, np.angle(own, deg=True), colour, **dots))
        coherence = [line("coherence", hertz, sensor.coherence[:, output], INK)]
        turn = {"yaxis": {"range": [-185, 185], "dtick": 90}, "legend_itemsizing": "constant"}
        per_input = titled("magnitude", spec.unit and f"{spec.unit} per unit of input")
        figures += [
            chart(f"{spec.name}: magnitude", x, per_input, sizes, yaxis=LOG, showlegend=True),
            chart(f"{spec.name}: phase", x, "phase [°]", phases, **turn),
            chart(f"{spec.name}: coherence", x, "multiple coherence", coherence, yaxis_range=[0, 1.03]),
        ]
    return figures


def training_curves(sensor: VirtualSensor) -> list[go.Figure]:
    errors, losses = [], []
    for entry, colour in zip((entry for entry in sensor.race if entry.curve), COLOURS, strict=False):
        steps, loss, error = zip(*entry.curve, strict=True)
        errors.append(line(entry.method, steps, error, colour))
        losses.append(line(entry.method, steps, loss, colour))
    linear = next(entry.error for entry in sensor.race if entry.method == "frf")
    errors.append(line("frf", [0, max(e.steps for e in sensor.race)], [linear] * 2, GREY, line_dash="dash"))
    return [
        chart("Validation error", "training step", "normalised RMS error", errors, yaxis=LOG),
        chart("Training loss", "training step", "loss, on each method's own scale", losses, yaxis=LOG),
    ]


def _titled(spec: ChannelSpec) -> str:
    return titled(spec.name, spec.unit)


def _column(runs: Sequence[Floats], output: int) -> list[Floats]:
    return [run[:, output] for run in runs]


def _exceedances(runs: Sequence[Floats]) -> tuple[Floats, Floats]:
    """How many cycles reach a range, for a few hundred ranges."""
    cycles = [rainflow(run) for run in runs]
    ranges, counts = np.concatenate([c.range for c in cycles]), np.concatenate([c.count for c in cycles])
    order = np.argsort(-ranges)
    kept = np.unique(np.geomspace(1, len(order) or 1, 300).round().astype(int) - 1)[: len(order)]
    return np.cumsum(counts[order])[kept], ranges[order][kept]
