"""A sensor as a graph from a chunk and a state to as many rows of output and the next state.

It is `sensor.predictor` stage by stage. All memories lie end to end in one vector. Its first number counts
the rows so far, so a state of zeros starts a run. The caller sets its second number to 1 to end one.
"""

import math
from typing import Any

import numpy as np

from strainwise.derive.formulas import weighted_sums
from strainwise.dsp.fir import Fir
from strainwise.errors import StrainwiseError
from strainwise.export.graph import Graph, integers, singles
from strainwise.sensor import VirtualSensor
from strainwise.sensor.stages.estimator import Estimator
from strainwise.sensor.stages.network import SensorNetwork
from strainwise.sensor.stages.predictor import Predictor
from strainwise.sensor.stages.resting import LEAST_WEIGHT, Resting


def sensor_graph(sensor: VirtualSensor) -> tuple[Graph, dict[str, Any]]:
    predictor, width = sensor.predictor, len(sensor.inputs)
    if predictor.members[0].windows:
        raise StrainwiseError(
            "The paper's recipe blends overlapping subsequences, so it has no state to carry from chunk to "
            "chunk. Fit the sensor with the tuned recipe to export it."
        )
    graph = Graph()
    raw, matrix, offset = weighted_sums(sensor.inputs)
    x, derived = graph.input("x", np.float64, ["samples", len(raw)]), any(s.derivation for s in sensor.inputs)
    stages = _Stages(graph, predictor, graph("Add", graph("MatMul", x, matrix), offset) if derived else x)
    # Doubles up to the scaling, where a large offset would otherwise use up the digits.
    x = stages.padded(width)
    if predictor.band:
        x = stages.filtered(x, width, predictor.band)
    x = graph.cast(
        graph("Div", graph("Sub", x, predictor.inputs.mean), predictor.inputs.deviation), np.float32
    )
    y = graph.cast(stages.mean(x, width), np.float64)
    if predictor.restoration:
        y = stages.filtered(y, len(sensor.outputs), predictor.restoration)
    y = graph("Add", graph("Mul", stages.due(y), predictor.outputs.deviation), predictor.outputs.mean)
    graph.input("state", np.float64, [stages.size])
    graph.output("y", y, np.float64, ["samples", len(sensor.outputs)])
    graph.output("next_state", graph("Concat", *stages.kept, axis=0), np.float64, [stages.size])
    return graph, {
        "kind": "sensor",
        "inputs": [spec.as_dict() for spec in raw],
        "outputs": [spec.as_dict() for spec in sensor.outputs],
        "verdict": sensor.verdict,
        "damage_interval": sensor.damage_interval,
        "rate": sensor.rate,
        "latency_samples": int(predictor.delay),
        "settling_samples": round(sensor.settling * sensor.rate),
        "rest": None if predictor.rest is None or predictor.mixing or derived else predictor.rest.tolist(),
        "state_size": stages.size,
    }


class _Stages:
    """Each stage takes its part of the state, and adds what is to replace that part to `kept`."""

    def __init__(self, graph: Graph, predictor: Predictor, x: str) -> None:
        self._graph, self._predictor, self._x = graph, predictor, x
        self.size = 0
        self.kept: list[str] = []
        self._before, last = (self._recall((1,), np.int64) for _ in range(2))
        self._given = graph("Add", self._before, graph("Shape", x, end=1))
        self._keep(self._given, graph("Mul", last, integers(0)))
        self._end = graph("Add", self._given, graph("Mul", last, integers(predictor.delay)))
        self._started = graph("GreaterOrEqual", self._before, integers(predictor.first_rows))
        # Until there are rows enough to make the padding from, the stages run idle.
        ready = graph("GreaterOrEqual", self._end, integers(predictor.first_rows))
        starts = graph("And", ready, graph("Not", self._started))
        self._first = graph("Where", starts, integers(-predictor.lead_in), self._before)

    def padded(self, width: int) -> str:
        """The mixed rows that go through the stages now, with any padding before or after the run."""
        graph, predictor, kept = self._graph, self._predictor, self._predictor.first_rows + 1
        x = graph("Concat", self._recall((kept, width), np.float64), self._x, axis=0)
        self._keep(graph.cut(x, -kept))
        rows, last = self._range(self._first, self._end), graph("Sub", self._given, integers(1))
        early, late = graph("Less", rows, integers(0)), graph("Greater", rows, last)
        head = self._folded(graph("Sub", integers(-1), rows))
        tail = graph("Sub", last, self._folded(graph("Sub", rows, self._given)))
        rows = graph("Where", early, head, graph("Where", late, tail, rows))

        def taken(rows: str) -> str:
            return graph("Gather", x, graph("Add", graph("Sub", rows, self._before), integers(kept)))

        if predictor.mixing:
            x = graph("MatMul", x, predictor.mixing.matrix)
            after = graph("Min", graph("Max", rows, integers(1)), last)
            steps = graph(
                "Sub", taken(after), taken(graph("Max", graph("Sub", after, integers(1)), integers(0)))
            )
            x = graph("Where", predictor.mixing.rising, steps, taken(rows))
        else:
            x = taken(rows)
        if predictor.rest is None:
            return x
        return graph("Where", graph("Unsqueeze", graph("Or", early, late), integers(1)), predictor.rest, x)

    def due(self, y: str) -> str:
        """The rows of `y` that belong to this chunk. See `SensorStream` for the one that may be guessed."""
        graph = self._graph
        y = graph.cut(y, graph("Sub", self._before, self._first))
        if self._predictor.first_rows <= self._predictor.delay + 1:
            return y
        known = graph("Greater", self._range(self._before, self._end), integers(0))
        return graph("Where", graph("Unsqueeze", known, integers(1)), y, np.zeros(1))

    def filtered(self, x: str, width: int, fir: Fir) -> str:
        """Each column by itself."""
        graph, taps = self._graph, np.broadcast_to(fir.taps[::-1].T, (width, len(fir.taps)))
        joined = self._with_past(x, len(fir.taps) - 1, width, np.float64)
        level = graph.cut(joined, 0, 1)  # Conv takes no doubles, so the offset goes round it.
        rows = graph("Transpose", graph.cast(graph("Sub", joined, level), np.float32))
        filtered = graph("Conv", graph("Unsqueeze", rows, integers(0)), singles(taps[:, None]), group=width)
        filtered = graph.cast(graph("Transpose", graph("Squeeze", filtered, integers(0))), np.float64)
        return graph("Add", filtered, graph("Mul", level, taps.sum(1)))

    def mean(self, x: str, width: int) -> str:
        graph, members, resting = self._graph, self._predictor.members, self._predictor.resting
        static = []
        if resting:
            excess = self._excess(x, width, resting)
            x, response = graph("Sub", x, excess), graph("MatMul", excess, singles(resting.gain))
            static.append(self._late(response, members[0].delay, members[0].outputs))
        return graph("Sum", graph("Mean", *(self._estimator(x, width, own) for own in members)), *static)

    def _excess(self, x: str, width: int, resting: Resting) -> str:
        graph, rests, one = self._graph, resting.rests.astype(float), np.ones(1)
        joined = graph.cast(self._with_past(x, resting.window + resting.lag, width, np.float32), np.float64)
        now = graph.cut(joined, resting.lag)
        step = graph("Sub", now, graph.cut(joined, 0, -resting.lag))
        change = graph("MatMul", graph("Mul", step, step), rests[:, None] / resting.quiet)
        root = graph("Div", graph("Sign", change), graph("Add", change, one))
        weight = graph("Add", graph("Mul", root, root), LEAST_WEIGHT * one)
        sums = (graph("CumSum", own, np.int64(0)) for own in (graph("Mul", weight, now), weight))
        ends = ((graph.cut(own, resting.window), graph.cut(own, 0, -resting.window)) for own in sums)
        level = graph("Div", *(graph("Sub", *pair) for pair in ends))
        known = graph("Min", graph("Max", level, resting.lowest), resting.highest)
        return graph.cast(graph("Mul", graph("Sub", level, known), rests), np.float32)

    def _estimator(self, x: str, width: int, member: Estimator) -> str:
        graph, terms = self._graph, []
        seen = [self._late(x, member.lead - ahead, width) for ahead in member.ahead] if member.network else []
        if member.frf:
            linear = self._frf(x, width, member.frf)
            linear = self._late(linear, member.lead - member.frf.lead, member.frf.taps.shape[1])
            terms.append(graph.cut(linear, 0, member.outputs, axis=1))
            seen += [linear] if member.method == "hybrid-input" else []
        if member.network:
            origin = integers(self._predictor.band_lead + member.lead)
            early = graph(
                "Unsqueeze", graph("Less", self._range(self._first, self._end), origin), integers(1)
            )
            terms.append(self._network(graph("Concat", *seen, axis=1), early, member.network))
        return graph("Sum", *terms)

    def _frf(self, x: str, width: int, fir: Fir) -> str:
        graph = self._graph
        rows = graph("Transpose", self._with_past(x, len(fir.taps) - 1, width, np.float32))
        kernel, offset = fir.taps[::-1].transpose(1, 2, 0), np.broadcast_to(fir.offset, fir.taps.shape[1])
        filtered = graph("Conv", graph("Unsqueeze", rows, integers(0)), singles(kernel), singles(offset))
        return graph("Transpose", graph("Squeeze", filtered, integers(0)))

    def _network(self, x: str, early: str, network: SensorNetwork) -> str:
        """The `early` rows are padding."""
        graph = self._graph
        if network.steady is not None:
            low, high = singles(network.steady)
            x = graph("Where", early, graph("Min", graph("Max", x, low), high), x)
        signals = [x]
        for weights in network.layers:
            x = signals[-1]
            if not network.warms:  # One more input shuts every gate, so that the state stays zero.
                x = graph("Concat", x, graph.cast(early, np.float32), axis=1)
                weights = weights._replace(
                    input=np.pad(weights.input, ((0, 0), (0, 1)), constant_values=-1e3)
                )
            stored = [self._recall((1, 1, weights.hidden.shape[1]), np.float32) for _ in "hc"]
            before = [graph("Where", self._started, own, singles(0)) for own in stored]
            y, *after = graph.lstm(graph("Unsqueeze", x, integers(1)), [weights], *before)
            self._keep(*after)
            signals.append(graph("Squeeze", y, integers(1, 2)))
        return graph.dense(graph("Concat", *signals, axis=1), np.concatenate(network.readout), network.bias)

    def _late(self, x: str, rows: int, width: int) -> str:
        return self._graph.cut(self._with_past(x, rows, width, np.float32), 0, -rows) if rows else x

    def _with_past(self, x: str, rows: int, width: int, dtype: type) -> str:
        """`x` after the `rows` before it, which at the start are copies of its first."""
        if not rows:
            return x
        graph = self._graph
        past = graph("Where", self._started, self._recall((rows, width), dtype), graph.cut(x, 0, 1))
        joined = graph("Concat", past, x, axis=0)
        self._keep(graph.cut(joined, -rows))
        return joined

    def _range(self, first: str, end: str) -> str:
        return self._graph("Range", self._graph("Squeeze", first), self._graph("Squeeze", end), np.int64(1))

    def _folded(self, rows: str) -> str:
        """How far inside the run lies the mirror image of a row that is so far outside."""
        graph = self._graph
        period = graph(
            "Mul", graph("Min", self._given, integers(self._predictor.band_lead or 1)), integers(2)
        )
        phase = graph("Mod", rows, period)
        return graph("Min", phase, graph("Sub", graph("Sub", period, integers(1)), phase))

    def _recall(self, shape: tuple[int, ...], dtype: type) -> str:
        first, self.size = self.size, self.size + math.prod(shape)
        part = self._graph.cut("state", first, self.size)
        return self._graph.cast(self._graph("Reshape", part, integers(*shape)), dtype)

    def _keep(self, *tensors: str) -> None:
        self.kept += [self._graph.cast(self._graph("Reshape", t, integers(-1)), np.float64) for t in tensors]
