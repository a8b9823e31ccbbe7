"""Rainflow counting, S-N curves and damage."""

from strainwise.fatigue.curves import SNCurve
from strainwise.fatigue.cycles import Cycles, rainflow
from strainwise.fatigue.multirain import multi_rain, multi_rain_ratio, pseudo_damage

__all__ = ["Cycles", "SNCurve", "multi_rain", "multi_rain_ratio", "pseudo_damage", "rainflow"]
