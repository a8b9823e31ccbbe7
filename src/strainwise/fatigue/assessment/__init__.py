"""From recordings to damage: joining files, counting, and attribution. The monitor uses the same parts."""

from strainwise.fatigue.assessment.record import assess
from strainwise.fatigue.assessment.results import Assessment
from strainwise.fatigue.assessment.schedule import Schedule

__all__ = ["Assessment", "Schedule", "assess"]
