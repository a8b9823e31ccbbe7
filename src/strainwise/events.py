"""One table of intervals for labels, detections and bad spans."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from datetime import UTC, datetime

from strainwise.errors import StrainwiseError, warn
from strainwise.recording import Recording

BACKGROUND = "n/a"
"""The class of time without a passage."""

UNKNOWN = "unknown"
"""The label of a vehicle of no known class."""

LABELLED = "(labelled)"
"""Not a class: a row with this label says that every passage within its span has been labelled."""


@dataclass(frozen=True)
class Event:
    """An interval in seconds from the first sample of `file`, or from `epoch` if it came as timestamps.

    A vehicle may have its `lane`, its `speed` in km/h, its `weight` and `axle_loads` in kN, and the
    `spacings` of its axles in m. `other` holds a table's further columns, as (heading, text) pairs.
    """

    file: str
    start: float
    end: float
    label: str = ""
    confidence: float | None = None
    epoch: datetime | None = None
    _: KW_ONLY
    lane: str | None = None
    speed: float | None = None
    weight: float | None = None
    axle_loads: tuple[float, ...] = ()
    spacings: tuple[float, ...] = ()
    other: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True, init=False)
class Events:
    """Passages or other intervals. Rows labelled `LABELLED` are kept apart, in `labelled`."""

    rows: tuple[Event, ...]
    labelled: tuple[Event, ...]

    def __init__(self, rows: Iterable[Event] = ()) -> None:
        given = tuple(rows)
        object.__setattr__(self, "rows", tuple(e for e in given if e.label != LABELLED))
        object.__setattr__(self, "labelled", tuple(e for e in given if e.label == LABELLED))

    def __iter__(self) -> Iterator[Event]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Event:
        return self.rows[index]

    def counts(self) -> dict[str, int]:
        return dict(sorted(Counter(event.label for event in self.rows).items()))

    def of(self, recording: Recording) -> Events:
        """The rows of one recording in time order, in seconds from its first sample."""
        names = (recording.name, unicodedata.normalize("NFC", recording.name))  # macOS splits ü in two.
        rows = (_in_seconds(e, recording) for e in self.rows + self.labelled if e.file in names)
        return Events(sorted(rows, key=lambda e: e.start))


def _in_seconds(event: Event, recording: Recording) -> Event:
    if event.epoch is None:
        return event
    epoch, start = event.epoch, recording.start
    if start is None:
        raise StrainwiseError(
            f"The labels of {recording.name} are timestamps, but the file does not say when it starts. "
            "Give them in seconds from its first sample."
        )
    if (epoch.tzinfo is None) != (start.tzinfo is None):
        zone = epoch.tzinfo or start.tzinfo
        warn(f"Only one of {recording.name} and its labels has a time zone. Both are taken to be in {zone}.")
        epoch, start = epoch.replace(tzinfo=zone), start.replace(tzinfo=zone)
    shift = ((epoch.astimezone(UTC) if epoch.tzinfo else epoch) - start).total_seconds()
    return replace(event, start=round(event.start + shift, 6), end=round(event.end + shift, 6), epoch=None)
