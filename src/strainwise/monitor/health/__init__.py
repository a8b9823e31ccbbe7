"""Gauge health: which gauge went wrong, how, and since when. It is worked out from the ledger alone."""

from strainwise.monitor.health.alarms import Alarm
from strainwise.monitor.health.diagnosis import Health

__all__ = ["Alarm", "Health"]
