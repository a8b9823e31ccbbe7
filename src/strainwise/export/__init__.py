"""Models as ONNX files, which run without Python."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from strainwise.classifier import Classifier
from strainwise.errors import needs_extra
from strainwise.files import PathLike, atomic
from strainwise.io import spare_recordings
from strainwise.sensor import VirtualSensor


def export_onnx(
    model: VirtualSensor | Classifier, path: PathLike, inputs: Iterable[PathLike | None] = ()
) -> dict[str, Any]:
    """Write the file, and give the facts that a caller of it needs. They are in its metadata too."""
    with needs_extra("onnx", "Export"):
        from strainwise.export.classifier import classifier_graph
        from strainwise.export.sensor import sensor_graph

    graph, facts = classifier_graph(model) if isinstance(model, Classifier) else sensor_graph(model)
    with atomic(spare_recordings(path, inputs, ".onnx")) as scratch:
        scratch.write_bytes(graph.serialised(facts))
    return facts
