"""Bridge weigh-in-motion: each vehicle's lane, speed, axles and weight from the strain that it causes."""

from strainwise.wim.evaluation import WeighingScores, is_doubtful
from strainwise.wim.lanes import Lane
from strainwise.wim.model import Weigher
from strainwise.wim.weighing import DOUBTFUL

__all__ = ["DOUBTFUL", "Lane", "Weigher", "WeighingScores", "is_doubtful"]
