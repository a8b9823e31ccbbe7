"""Open a stored model of any kind."""

from __future__ import annotations

from typing import TYPE_CHECKING

from strainwise import modelfile
from strainwise.plumbing.files import PathLike

if TYPE_CHECKING:
    from strainwise.classifier import Classifier
    from strainwise.sensor import VirtualSensor
    from strainwise.wim import Weigher


def load(path: PathLike) -> VirtualSensor | Classifier | Weigher:
    """The sensor, classifier or weighing model in the file at `path`. Example: `sw.load("force.model")`."""
    kind = modelfile.read(path).kind
    if kind == "classifier":
        from strainwise.classifier import Classifier

        return Classifier.load(path)
    if kind == "weighing model":
        from strainwise.wim import Weigher

        return Weigher.load(path)
    from strainwise.sensor import VirtualSensor

    return VirtualSensor.load(path)
