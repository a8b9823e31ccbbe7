"""From recordings to damage: joining files, counting, and attribution. The monitor uses the same parts."""

from strainwise.fatigue.assessment.record import assess
from strainwise.fatigue.assessment.results import Assessment

__all__ = ["Assessment", "assess"]
