"""Offline HTML pages: one module for each kind of report, on the parts in `page`."""
