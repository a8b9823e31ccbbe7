"""What the Python API accepts: wherever a recording or a passage table goes, a path does too."""

import os
from collections.abc import Iterable, Sequence

from strainwise.errors import StrainwiseError
from strainwise.events import Event, Events
from strainwise.files import PathLike
from strainwise.io.formats import expand
from strainwise.io.labels import read_events
from strainwise.io.reading import read
from strainwise.recording import Recording

Source = Recording | PathLike
Sources = Source | Iterable[Source]
Passages = Events | Iterable[Event] | PathLike


def as_sources(given: Sources) -> list[Source]:
    """One or several recordings, files, folders or patterns, as recordings and files. Nothing is read."""
    several = isinstance(given, Iterable) and not isinstance(given, Recording | str)
    found: list[Source] = []
    for item in given if several else [given]:  # type: ignore[union-attr]
        found += [item] if isinstance(item, Recording) else expand(_path(item, "a Recording"))
    return found


def as_recording(
    given: Source, channels: Sequence[str] | None = None, rate: float | None = None
) -> Recording:
    """A recording as it is, or the `channels` of a file."""
    return given if isinstance(given, Recording) else read(_path(given, "a Recording"), channels, rate=rate)


def as_recordings(
    given: Sources, channels: Sequence[str] | None = None, rate: float | None = None
) -> list[Recording]:
    return [as_recording(source, channels, rate) for source in as_sources(given)]


def as_events(given: Passages) -> Events:
    if isinstance(given, Events):
        return given
    if isinstance(given, Iterable) and not isinstance(given, str):
        rows = list(given)
        if all(isinstance(row, Event) for row in rows):
            return Events(rows)
    return read_events(_path(given, "Events"))


def _path(given: object, other: str) -> PathLike:
    if not isinstance(given, str | os.PathLike):
        raise StrainwiseError(f"Give {other} or a path, not a value of type {type(given).__name__}.")
    return given
