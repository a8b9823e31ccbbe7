"""One table of intervals for labels, predictions, weighed vehicles and bad spans."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any

from strainwise.errors import StrainwiseError, warn
from strainwise.results import Exact, Result, Table

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from strainwise.recording import Recording

BACKGROUND = "n/a"
"""The class of time without a passage."""

UNKNOWN = "unknown"
"""The label of a vehicle of no known class."""

LABELLED = "(labelled)"
"""Not a class: a row with this label says that every passage within its span has been labelled."""


COLUMNS = ("file", "start", "end", "label", "confidence", "lane", "speed", "weight", "axle_loads", "spacings")
"""The columns of a passage table. Only the first three are required."""


@dataclass(frozen=True)
class Event:
    """An interval in seconds from the first sample of `file`, or from `epoch` if it came as timestamps.

    A vehicle may have its `lane`, its `speed` in km/h, its `weight` and `axle_loads` in kN, and the
    `spacings` of its axles in m. `other` holds a table's further columns, as (heading, text) pairs.

    Example: `Event("day1.csv", 9.5, 10.4, "lorry", axle_loads=(60, 95), spacings=(4.2,))`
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
    other: tuple[tuple[str, str], ...] = field(default=(), compare=False)


@dataclass(frozen=True, init=False, repr=False)
class Events(Result):
    """A sequence of passages or other intervals. `rows` labelled `LABELLED` are kept apart, in `labelled`.

    Example: `Events([Event("day1.csv", 9.5, 10.4, "lorry")]).to_pandas()`
    """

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
        """The number of passages of each label, as in `{"bus": 2, "car": 40}`."""
        return dict(sorted(Counter(event.label for event in self.rows).items()))

    def of(self, recording: Recording) -> Events:
        """The rows of one `recording` in time order, under its name and in seconds from its first sample.

        Example: `sw.read_events("labels.csv").of(sw.read("day1.csv"))`
        """
        files = self.files_of(recording)
        own = (replace(e, file=recording.name) for e in self.rows + self.labelled if e.file in files)
        rows = (_in_seconds(e, recording) for e in own)
        return Events(sorted(rows, key=lambda e: e.start))

    def files_of(self, recording: Recording) -> set[str]:
        """The entries of the `file` column that mean `recording`: its name, with or without a folder."""
        place = _parts(str(recording.path.absolute().parent)) if recording.path else ()
        place += _parts(recording.name)
        named = self._files.get(place[-1:], {})
        if fitting := {file for file, parts in named.items() if place[-len(parts) :] == parts}:
            return fitting
        # The folder may have moved since the table was written, unless it lies beside the recording's own.
        if path := recording.path:
            beside = path.absolute().parent.parent
            named = {
                file: parts
                for file, parts in named.items()
                if parts[-2:] == place[-2:] or not os.path.isfile(beside.joinpath(*parts[-2:]))  # noqa: PTH113
            }
        named = {file: parts for file, parts in named.items() if parts[-2:] == place[-2:]} or named
        if len(set(named.values())) > 1:
            raise StrainwiseError(
                f"The passage table has rows for {' and '.join(sorted(named)[:3])}, and {recording.name} "
                "could be either. Write the recording's own folder in its rows, or rename the files."
            )
        return set(named)

    @cached_property
    def _files(self) -> dict[tuple[str, ...], dict[str, tuple[str, ...]]]:
        """By a file's name, each entry that ends in it, with its folders."""
        found: dict[tuple[str, ...], dict[str, tuple[str, ...]]] = {}
        for file in {event.file for event in self.rows + self.labelled}:
            found.setdefault(_parts(file)[-1:], {})[file] = _parts(file)
        return found

    def headline(self) -> str:
        counts = ", ".join(f"{count} {label}" for label, count in list(self.counts().items())[:12] if label)
        return f"{len(self)} passage{'s' * (len(self) != 1)}{counts and f': {counts}'}"

    def as_table(self) -> Table:
        """The passage table, with the columns that any row fills. `labelled` rows come last."""
        events = self.rows + self.labelled
        filled = [key for key in COLUMNS[3:] if any(getattr(e, key) not in (None, "", ()) for e in events)]
        keys = filled if events else COLUMNS[3:5]
        others = [_numbered(event.other) for event in events]
        further = list(dict.fromkeys(key for other in others for key in other))
        rows = [
            [e.file, _time(e, e.start), _time(e, e.end), *(getattr(e, key) for key in keys)]
            + [other.get(key, "") for key in further]
            for e, other in zip(events, others, strict=True)
        ]
        return Table([*COLUMNS[:3], *keys, *(heading for heading, _ in further)], rows)

    def as_dict(self) -> dict[str, Any]:
        """Each column of the passage table under its heading."""
        return self.as_table().as_dict()

    def plot(self) -> Figure:
        """The passages over time as a Plotly figure: a row for each label, or for each of several files.

        Example: `sw.read_events("labels.csv").plot().show()`
        """
        import plotly.graph_objects as go

        from strainwise import charts

        several, dated = len({e.file for e in self}) > 1, all(e.epoch for e in self)
        if not dated and any(e.epoch for e in self):
            raise StrainwiseError("These passages mix seconds and timestamps. Plot `.of(recording)` instead.")
        figure = go.Figure()
        for label in self.counts():
            own, name = [e for e in self if e.label == label], charts.plain(label or "passage")
            figure.add_scatter(
                x=[x for e in own for x in (_time(e, e.start), _time(e, e.end), None)],
                y=[y for e in own for y in (*[charts.plain(e.file) if several else name] * 2, None)],
                name=name,
                mode="lines+markers",
                line={"width": 14},
                marker={"symbol": "line-ns-open", "size": 10},
            )
        figure.update_layout(xaxis_title="time" if dated else "time (s)", yaxis_type="category")
        return charts.styled(figure)


def _parts(file: str) -> tuple[str, ...]:
    """Folders and name, by either slash. NFC, because macOS splits ü in two."""
    return tuple(
        p for p in re.split(r"[\\/]", unicodedata.normalize("NFC", file)) if p not in ("", ".", "..")
    )


def _numbered(cells: Iterable[tuple[str, str]]) -> dict[tuple[str, int], str]:
    """Two columns may have the same heading."""
    found: dict[tuple[str, int], str] = {}
    for heading, text in cells:
        found[heading, sum(heading == earlier for earlier, _ in found)] = text
    return found


def _time(event: Event, seconds: float) -> datetime | Exact:
    return event.epoch + timedelta(seconds=seconds) if event.epoch else Exact(seconds)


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
