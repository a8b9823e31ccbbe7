"""Models as ONNX files, which run without Python."""

from __future__ import annotations

import os
from typing import Any

from strainwise.classifier import Classifier
from strainwise.errors import StrainwiseError, needs_extra
from strainwise.io import spare_recordings
from strainwise.models import load
from strainwise.plumbing.files import PathLike, atomic
from strainwise.sensor import VirtualSensor


def export_onnx(
    model: VirtualSensor | Classifier | PathLike, path: PathLike, *, least_squares: bool = False
) -> dict[str, Any]:
    """Write an ONNX file, and give the facts that a caller of it needs. They are in its metadata too.

    Args:
        model: A sensor, a classifier or a model file.
        path: The file to write.
        least_squares: For a sensor, give the smallest RMSE in place of unbiased damage.

    >>> export_onnx("force.model", "force.onnx")["latency_samples"]
    """
    with needs_extra("onnx", "Export"):
        from strainwise.export.classifier import classifier_graph
        from strainwise.export.sensor import sensor_graph

    sources = []
    if isinstance(model, str | os.PathLike):
        loaded = load(model)
        if not isinstance(loaded, VirtualSensor | Classifier):
            raise StrainwiseError(
                f"{model} holds a weighing model. Only sensors and classifiers have an ONNX form."
            )
        sources, model = [model], loaded
    if isinstance(model, VirtualSensor):
        graph, facts = sensor_graph(model.as_least_squares() if least_squares else model)
    elif isinstance(model, Classifier):
        graph, facts = classifier_graph(model)
    else:
        raise StrainwiseError(
            f"Give a sensor, a classifier or a path, not a value of type {type(model).__name__}."
        )
    with atomic(spare_recordings(path, sources, ".onnx")) as scratch:
        scratch.write_bytes(graph.serialised(facts))
    return facts
