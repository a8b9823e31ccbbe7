"""Recordings and passage tables on disk. Each format's module is imported when a file needs it."""

from strainwise.io.columns.headings import as_text
from strainwise.io.columns.timeline import OneRowError
from strainwise.io.conversion import convert
from strainwise.io.passages import check_table, read_events, write_events
from strainwise.io.reading import channel_units, read, read_pieces
from strainwise.io.schedules import read_schedule
from strainwise.io.sources import (
    Passages,
    Source,
    Sources,
    as_events,
    as_recording,
    as_recordings,
    as_sources,
    expand,
    match_channels,
)
from strainwise.io.writing import check_results, check_writable, spare_recordings, write, write_results

__all__ = [
    "OneRowError",
    "Passages",
    "Source",
    "Sources",
    "as_events",
    "as_recording",
    "as_recordings",
    "as_sources",
    "as_text",
    "channel_units",
    "check_results",
    "check_table",
    "check_writable",
    "convert",
    "expand",
    "match_channels",
    "read",
    "read_events",
    "read_pieces",
    "read_schedule",
    "spare_recordings",
    "write",
    "write_events",
    "write_results",
]
