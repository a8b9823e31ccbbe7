"""A sensor as a graph from a chunk and a state to as many rows of output and the next state.

It is `sensor.estimator` stage by stage. All memories lie end to end in one vector, whose first number is 0
until the first chunk has been seen: so a state of zeros starts a run.
"""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from strainwise.dsp.fir import Fir
from strainwise.errors import StrainwiseError
from strainwise.export.graph import Graph, integers, singles
from strainwise.sensor import VirtualSensor
from strainwise.sensor.estimator import Estimator
from strainwise.sensor.network import Network


def sensor_graph(sensor: VirtualSensor) -> tuple[Graph, dict[str, Any]]:
    predictor, width = sensor.predictor, len(sensor.inputs)
    if predictor.members[0].windows:
        raise StrainwiseError(
            "The paper's recipe blends overlapping subsequences, so it has no state to carry from chunk to "
            "chunk. Fit the sensor with the tuned recipe to export it."
        )
    graph = Graph()
    stages = _Stages(graph)
    # Doubles up to the scaling, where a large offset would otherwise use up the digits.
    x = graph.input("x", np.float64, ["samples", width])
    warm_up = graph("Where", stages.started, integers(0), integers(predictor.members[0].warm_up))
    x = graph("Pad", x, graph("Concat", warm_up, integers(0, 0, 0), axis=0), mode="edge")
    if predictor.rest is not None:
        rest = graph("Expand", predictor.rest, graph("Concat", warm_up, integers(width), axis=0))
        x = graph("Concat", rest, graph.cut(x, warm_up), axis=0)
    if predictor.band:
        x = stages.band(x, width, predictor.band)
    x = graph.cast(
        graph("Div", graph("Sub", x, predictor.inputs.mean), predictor.inputs.deviation), np.float32
    )
    y = graph.cast(graph("Mean", *(stages.estimator(x, width, m) for m in predictor.members)), np.float64)
    y = graph("Add", graph("Mul", graph.cut(y, warm_up), predictor.outputs.deviation), predictor.outputs.mean)
    graph.input("state", np.float64, [stages.size])
    graph.output("y", y, np.float64, ["samples", len(sensor.outputs)])
    graph.output("next_state", graph("Concat", np.ones(1), *stages.kept, axis=0), np.float64, [stages.size])
    return graph, {
        "kind": "sensor",
        "inputs": [asdict(spec) for spec in sensor.inputs],
        "outputs": [asdict(spec) for spec in sensor.outputs],
        "rate": sensor.rate,
        "latency_samples": int(predictor.delay),
        "settling_samples": round(sensor.settling * sensor.rate),
        "rest": None if predictor.rest is None else predictor.rest.tolist(),
        "state_size": stages.size,
    }


class _Stages:
    """Each stage takes its part of the state, and adds what is to replace that part to `kept`."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.started = graph("Greater", graph.cut("state", 0, 1), np.zeros(1))
        self.size = 1
        self.kept: list[str] = []

    def band(self, x: str, width: int, fir: Fir) -> str:
        graph = self._graph
        joined = self._with_past(x, len(fir.taps) - 1, width, np.float64)
        level = graph.cut(joined, 0, 1)  # Conv takes no doubles, so the offset goes round it.
        rows = graph("Transpose", graph.cast(graph("Sub", joined, level), np.float32))
        filtered = graph("Conv", graph("Unsqueeze", rows, integers(1)), singles(fir.taps[None, None, ::-1]))
        filtered = graph.cast(graph("Transpose", graph("Squeeze", filtered, integers(1))), np.float64)
        return graph("Add", filtered, graph("Mul", level, np.float64(fir.taps.sum())))

    def estimator(self, x: str, width: int, member: Estimator) -> str:
        graph, terms = self._graph, []
        seen = [self._late(x, member.lead - ahead, width) for ahead in member.ahead] if member.network else []
        if member.frf:
            linear = self._frf(x, width, member.frf)
            linear = self._late(linear, member.lead - member.frf.lead, member.frf.taps.shape[1])
            terms.append(graph.cut(linear, 0, member.outputs, axis=1))
            seen += [linear] if member.method == "hybrid-input" else []
        if member.network:
            terms.append(self._network(graph("Concat", *seen, axis=1), member.network))
        return graph("Sum", *terms)

    def _frf(self, x: str, width: int, fir: Fir) -> str:
        graph = self._graph
        rows = graph("Transpose", self._with_past(x, len(fir.taps) - 1, width, np.float32))
        kernel, offset = fir.taps[::-1].transpose(1, 2, 0), np.broadcast_to(fir.offset, fir.taps.shape[1])
        filtered = graph("Conv", graph("Unsqueeze", rows, integers(0)), singles(kernel), singles(offset))
        return graph("Transpose", graph("Squeeze", filtered, integers(0)))

    def _network(self, x: str, network: Network) -> str:
        graph, signals = self._graph, [x]
        for weights in network.layers:
            before = [self._recall((1, 1, weights.hidden.shape[1]), np.float32) for _ in "hc"]
            y, *after = graph.lstm(graph("Unsqueeze", signals[-1], integers(1)), [weights], *before)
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
        past = graph("Where", self.started, self._recall((rows, width), dtype), graph.cut(x, 0, 1))
        joined = graph("Concat", past, x, axis=0)
        self._keep(graph.cut(joined, -rows))
        return joined

    def _recall(self, shape: tuple[int, ...], dtype: type) -> str:
        first, self.size = self.size, self.size + math.prod(shape)
        part = self._graph.cut("state", first, self.size)
        return self._graph.cast(self._graph("Reshape", part, integers(*shape)), dtype)

    def _keep(self, *tensors: str) -> None:
        self.kept += [self._graph.cast(self._graph("Reshape", t, integers(-1)), np.float64) for t in tensors]
