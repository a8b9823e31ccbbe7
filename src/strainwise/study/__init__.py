"""Many fits on the same data: parameter studies, which can be resumed, and the choice of inputs."""

from strainwise.study.result import Fit, Study
from strainwise.study.running import classifier_study, sensor_study
from strainwise.study.selection import Selection, select_inputs

__all__ = ["Fit", "Selection", "Study", "classifier_study", "select_inputs", "sensor_study"]
