"""Recordings and label tables on disk. Each format's module is imported when a file needs it."""

from strainwise.io.formats import expand, spare_recordings
from strainwise.io.labels import read_events, write_events
from strainwise.io.reading import channel_units, read, read_pieces
from strainwise.io.writing import check_writable, write

__all__ = [
    "channel_units",
    "check_writable",
    "expand",
    "read",
    "read_events",
    "read_pieces",
    "spare_recordings",
    "write",
    "write_events",
]
