"""From a continuous recording to a list of classified passages. Only `training` imports PyTorch."""

from strainwise.classifier.evaluation import ClassifierEvaluation
from strainwise.classifier.model import Classifier

__all__ = ["Classifier", "ClassifierEvaluation"]
