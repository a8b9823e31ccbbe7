"""Book a folder of recordings to a ledger, and ask the ledger what uses up the structure's life."""

from strainwise.monitor.health import Alarm
from strainwise.monitor.site import Site
from strainwise.monitor.summary.results import Summary
from strainwise.monitor.summary.summarising import summarise
from strainwise.monitor.update import Outcome, monitor, watch, withdraw

__all__ = ["Alarm", "Outcome", "Site", "Summary", "monitor", "summarise", "watch", "withdraw"]
