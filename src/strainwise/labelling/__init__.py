"""A local web page for labelling passages."""

from strainwise.labelling.server import Server
from strainwise.labelling.workbench import Workbench

__all__ = ["Server", "Workbench"]
