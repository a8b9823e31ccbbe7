"""A local web page for labelling passages. It is the viewer, with proposals and labels on top."""

from strainwise.labelling.workbench import Workbench

__all__ = ["Workbench"]
