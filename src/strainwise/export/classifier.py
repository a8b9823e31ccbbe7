"""A classifier's network as a graph from features to logits."""

from dataclasses import asdict
from typing import Any

import numpy as np

from strainwise.classifier import Classifier
from strainwise.classifier.network import lstm_layers
from strainwise.events import BACKGROUND
from strainwise.export.graph import Graph, integers, singles


def classifier_graph(model: Classifier) -> tuple[Graph, dict[str, Any]]:
    graph, weights, states = Graph(), model.weights, [BACKGROUND, *model.classes]
    x = graph.input("features", np.float32, ["steps", "windows", model.features.width])
    x = graph("Div", graph("Sub", x, singles(weights["mean"])), singles(weights["deviation"]))
    if "encoder.weight" in weights:
        x = graph("Relu", graph.dense(x, weights["encoder.weight"].T, weights["encoder.bias"]))
    for directions in lstm_layers(weights):
        both = graph("Transpose", graph.lstm(x, directions)[0], perm=[0, 2, 1, 3])
        x = graph("Reshape", both, integers(0, 0, -1))
    logits = graph.dense(x, weights["head.weight"].T, weights["head.bias"])
    graph.output("logits", graph.cut(logits, 0, -1, axis=2), np.float32, ["steps", "windows", len(states)])
    graph.output("late", graph.cut(logits, -1, axis=2), np.float32, ["steps", "windows", 1])
    return graph, {
        "kind": "classifier",
        "inputs": [spec.as_dict() for spec in model.inputs],
        "rate": model.rate,
        "classes": states,
        "lanes": list(model.lanes),
        "features": asdict(model.features),
    }
