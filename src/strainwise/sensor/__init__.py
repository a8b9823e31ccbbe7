"""Virtual sensors: predict some channels from others.

A signal passes through `conditioning`, `estimator` and `network`, which `predictor` joins into a stream.
`prediction` runs that over a recording and its `holes`, and watches the `training_range`.
Fitting is in `training`.
"""

from strainwise.sensor.account import Account
from strainwise.sensor.evaluation import SensorEvaluation
from strainwise.sensor.model import VirtualSensor

__all__ = ["Account", "SensorEvaluation", "VirtualSensor"]
