"""Parameter studies: many fits on the same data, stored so that they can be resumed."""

from strainwise.study.result import Fit, Study
from strainwise.study.running import classifier_study, sensor_study

__all__ = ["Fit", "Study", "classifier_study", "sensor_study"]
