"""Check a label table against its recordings, and lay it over their samples."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from strainwise.errors import StrainwiseError, nearest, warn
from strainwise.events import BACKGROUND, LABELLED, UNKNOWN, Event, Events
from strainwise.recording import Floats, Recording, Segment

MOST_CLASSES, MOST_LANES = 1000, 16
WHOLE = ((0.0, math.inf),)
Integers = NDArray[np.int64]
UNLABELLED = -1
"""The state of a sample that nobody has labelled. State 0 is the background, and the classes follow."""


@dataclass(frozen=True, eq=False)
class LabelledExcerpt:
    """Unbroken `signal[channel, sample]` with a state for each sample, in the lane of that number.

    `passages` has rows of first sample, sample past the end, and state, in time order.
    """

    signal: Floats
    states: NDArray[np.int16]
    passages: Integers
    lane: int = 0

    def __len__(self) -> int:
        return len(self.states)

    def cut(self, first: int, end: int) -> LabelledExcerpt:
        inside = (self.passages[:, 1] > first) & (self.passages[:, 0] < end)
        passages = self.passages[inside] - np.array([first, first, 0], np.int64)
        return LabelledExcerpt(self.signal[:, first:end], self.states[first:end], passages, self.lane)


def passages_of(excerpts: Sequence[LabelledExcerpt]) -> Integers:
    return np.concatenate([np.empty((0, 3), np.int64), *(excerpt.passages for excerpt in excerpts)])


@dataclass(frozen=True)
class Labelled:
    """One lane of a recording: its passages in time order, and the spans that are fully labelled."""

    recording: Recording
    passages: tuple[Event, ...]
    known: tuple[tuple[float, float], ...]
    lane: int

    def table(self, classes: Sequence[str]) -> Floats:
        """Rows of start, end and state. A vehicle of no class is unlabelled, and not empty road."""
        states = {name: state for state, name in enumerate(classes, 1)}
        rows = [(e.start, e.end, states.get(e.label, UNLABELLED)) for e in self.passages]
        return np.array(rows, float).reshape(-1, 3)

    def knows(self, times: Floats) -> NDArray[np.bool_]:
        starts, ends = np.sort(np.array(self.known).reshape(-1, 2), axis=0).T
        return np.searchsorted(starts, times, "right") > np.searchsorted(ends, times, "right")

    def excerpt(self, segment: Segment, classes: Sequence[str]) -> LabelledExcerpt:
        count = len(segment.values)
        states = np.full(count, UNLABELLED, np.int16)
        for first, end in ((np.reshape(self.known, (-1, 2)) - segment.time) * segment.rate).clip(0, count):
            states[round(first) : round(end)] = 0
        table = self.table(classes)
        table[:, :2] = ((table[:, :2] - segment.time) * segment.rate).clip(0, count)
        passages = table.round().astype(np.int64)
        passages = passages[passages[:, 1] > passages[:, 0]]
        for first, end, state in passages:
            states[first:end] = state
        return LabelledExcerpt(segment.values.T, states, passages[passages[:, 2] > 0], self.lane)


def attach(
    recordings: Sequence[Recording], labels: Events, lanes: Sequence[str] | None = None
) -> tuple[list[list[Labelled]], Sequence[str]]:
    """Each lane of each recording that has labels, and the `lanes`, which by default the labels name."""
    names = {recording.name for recording in recordings}
    check_names([recording.name for recording in recordings])
    own = [labels.of(recording) for recording in recordings]
    bare = [r.name for r, rows in zip(recordings, own, strict=True) if not (rows or rows.labelled)]
    rows = labels.rows + labels.labelled
    if not rows:
        raise StrainwiseError("The label table has no rows. Label some passages first: strainwise label")
    if len(bare) == len(recordings):
        raise StrainwiseError(
            f"The labels name none of the recordings given. They name {rows[0].file!r}. "
            f"{nearest(rows[0].file, sorted(names))}"
        )
    if unused := len(rows) - sum(len(rows) + len(rows.labelled) for rows in own):
        given = set[str]().union(*map(labels.files_of, recordings))
        strangers = list(dict.fromkeys(event.file for event in rows if event.file not in given))
        warn(f"{unused} labels are not used, as they name files that were not given: {listed(strangers)}.")
    if bare:
        warn(
            f"No label names {listed(bare)}: left out. To use a recording without passages, add a row that "
            f"covers it, with the label {LABELLED}."
        )
    passages = [event for rows in own for event in rows if event.label.casefold() != BACKGROUND]
    if lanes is None:
        lanes = sorted({event.lane for event in passages if event.lane})
        _check_spelling(lanes, "lane", MOST_LANES)
    for event in passages if lanes else ():
        if event.lane not in lanes and (event.lane or len(lanes) > 1):
            fault = f"has the lane {event.lane!r}" if event.lane else "has no lane"
            raise StrainwiseError(f"{_named(event)} {fault}. Give it one of: {', '.join(lanes)}.")
    used = [(r, rows) for r, rows in zip(recordings, own, strict=True) if r.name not in bare]
    return [[_checked(*pair, lanes, lane) for lane in range(len(lanes) or 1)] for pair in used], lanes


def check_names(names: Sequence[str]) -> None:
    if not names:
        raise StrainwiseError("Give at least one recording.")
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise StrainwiseError(
            f"Two recordings are named {twice[0]!r}, so a table of passages cannot tell them apart. "
            "Give each file once, under a name of its own."
        )


def classes_of(labelled: Sequence[Sequence[Labelled]]) -> list[str]:
    classes = sorted({event.label for lanes in labelled for item in lanes for event in item.passages})
    _check_spelling(classes, "label", MOST_CLASSES)
    return classes


def _check_spelling(names: Sequence[str], column: str, most: int) -> None:
    for one, other in pairwise(sorted(names, key=lambda name: name.strip().casefold())):
        if one.strip().casefold() == other.strip().casefold():
            raise StrainwiseError(f"The labels have both {one!r} and {other!r}. Spell each {column} one way.")
    if len(names) > most:
        raise StrainwiseError(
            f"The {column} column has {len(names)} names, and {most} is the most. Check it."
        )


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _checked(recording: Recording, table: Events, lanes: Sequence[str], lane: int) -> Labelled:
    rows = Events(e for e in table.rows + table.labelled if not (lanes and e.lane) or e.lane == lanes[lane])
    slack, duration = 1.5 / recording.rate, recording.duration  # times in a table are rounded
    for event in rows.rows + rows.labelled:
        if not event.label.strip():
            raise StrainwiseError(f"{_named(event)} has no class. Give it one, or delete the row.")
        if not (math.isfinite(event.end - event.start) and event.start < event.end):
            raise StrainwiseError(f"{_named(event)} does not end after it starts. Correct the row.")
        inside = event.start >= -slack and event.end <= duration + slack
        if not (inside or (event.label == LABELLED and event.start < duration and event.end > 0)):
            raise StrainwiseError(
                f"{_named(event)} lies outside the recording, which lasts {duration:g} s. Times count in "
                "seconds from the file's first sample; if they are timestamps, check their time zone."
            )
        if event.end - event.start < 1 / recording.rate:
            raise StrainwiseError(f"{_named(event)} is shorter than one sample. Give its times in seconds.")
    events = list(rows)
    for index, (one, other) in enumerate(pairwise(rows)):
        if one.end > other.start + slack or one.start == other.start:
            raise StrainwiseError(
                f"{_named(one)} overlaps {other.label!r} from {other.start:.10g} s. A lane holds one "
                "vehicle at a time: shorten or delete one of them, or fit on labels with a lane column."
            )
        events[index] = replace(one, end=min(one.end, other.start))
    events = [replace(e, label=UNKNOWN) if e.label.casefold() == UNKNOWN else e for e in events]
    # Rows of the background only say that nothing passed.
    known = [(e.start, e.end) for e in (*rows.labelled, *events)] if table.labelled else WHOLE
    return Labelled(
        recording, tuple(e for e in events if e.label.casefold() != BACKGROUND), tuple(known), lane
    )


def _named(event: Event) -> str:
    return f"{event.file}: the label {event.label!r} from {event.start:.10g} to {event.end:.10g} s"
