"""Bridge weigh-in-motion: each vehicle's lane, speed, axles and weight from the strain that it causes."""

from strainwise.wim.doubts import DOUBTFUL, is_doubtful
from strainwise.wim.evaluation import WeighingScores
from strainwise.wim.lanes import Lane
from strainwise.wim.model import Weigher

__all__ = ["DOUBTFUL", "Lane", "Weigher", "WeighingScores", "is_doubtful"]
