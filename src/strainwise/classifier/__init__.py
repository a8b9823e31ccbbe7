"""From a continuous recording to a list of classified passages. Only fitting and export import PyTorch."""

from strainwise.classifier.evaluation import Evaluation
from strainwise.classifier.model import Classifier
from strainwise.classifier.settings import Settings

__all__ = ["Classifier", "Evaluation", "Settings"]
