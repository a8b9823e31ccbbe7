"""Virtual sensors: predict some channels from others."""

from strainwise.sensor.evaluation import Evaluation
from strainwise.sensor.model import VirtualSensor
from strainwise.sensor.settings import Settings

__all__ = ["Evaluation", "Settings", "VirtualSensor"]
