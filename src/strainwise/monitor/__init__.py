"""Book a folder of recordings to a ledger, and ask the ledger what uses up the structure's life."""

from strainwise.monitor.assessing import summarise
from strainwise.monitor.run import Outcome, monitor, watch, withdraw
from strainwise.monitor.site import Site
from strainwise.monitor.summary import Summary

__all__ = ["Outcome", "Site", "Summary", "monitor", "summarise", "watch", "withdraw"]
