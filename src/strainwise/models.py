"""Open a stored model of either kind."""

from __future__ import annotations

from typing import TYPE_CHECKING

from strainwise import modelfile
from strainwise.files import PathLike

if TYPE_CHECKING:
    from strainwise.classifier import Classifier
    from strainwise.sensor import VirtualSensor


def load(path: PathLike) -> VirtualSensor | Classifier:
    if modelfile.read(path).kind == "classifier":
        from strainwise.classifier import Classifier

        return Classifier.load(path)
    from strainwise.sensor import VirtualSensor

    return VirtualSensor.load(path)
