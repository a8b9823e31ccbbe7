"""Looking at recordings: on a local web page, on an offline page, or as a picture."""

from strainwise.viewer.writing import write_plot

__all__ = ["write_plot"]
