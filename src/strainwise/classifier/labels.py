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
from strainwise.events import BACKGROUND, LABELLED, Event, Events
from strainwise.recording import Floats, Recording, Segment

MOST_CLASSES = 1000
WHOLE = ((0.0, math.inf),)
Integers = NDArray[np.int64]
UNLABELLED = -1
"""The state of a sample that nobody has labelled. State 0 is the background, and the classes follow."""


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Unbroken `signal[channel, sample]` with a state for each sample.

    `passages` has rows of first sample, sample past the end, and state, in time order.
    """

    signal: Floats
    states: NDArray[np.int16]
    passages: Integers

    def __len__(self) -> int:
        return len(self.states)

    def cut(self, first: int, end: int) -> Excerpt:
        inside = (self.passages[:, 1] > first) & (self.passages[:, 0] < end)
        passages = self.passages[inside] - np.array([first, first, 0], np.int64)
        return Excerpt(self.signal[:, first:end], self.states[first:end], passages)


def passages_of(excerpts: Sequence[Excerpt]) -> Integers:
    return np.concatenate([np.empty((0, 3), np.int64), *(excerpt.passages for excerpt in excerpts)])


@dataclass(frozen=True)
class Labelled:
    """A recording, its passages in time order, and the spans outside them that are known to be empty."""

    recording: Recording
    passages: tuple[Event, ...]
    known: tuple[tuple[float, float], ...]

    def table(self, classes: Sequence[str]) -> Floats:
        """Rows of start, end and state."""
        states = {name: state for state, name in enumerate(classes, 1)}
        return np.array([(e.start, e.end, states[e.label]) for e in self.passages], float).reshape(-1, 3)

    def knows(self, times: Floats) -> NDArray[np.bool_]:
        starts, ends = np.sort(np.array(self.known).reshape(-1, 2), axis=0).T
        return np.searchsorted(starts, times, "right") > np.searchsorted(ends, times, "right")

    def excerpt(self, segment: Segment, classes: Sequence[str]) -> Excerpt:
        count = len(segment.values)
        states = np.full(count, UNLABELLED, np.int16)
        for first, end in ((np.array(self.known) - segment.time) * segment.rate).clip(0, count):
            states[round(first) : round(end)] = 0
        table = self.table(classes)
        table[:, :2] = ((table[:, :2] - segment.time) * segment.rate).clip(0, count)
        passages = table.round().astype(np.int64)
        passages = passages[passages[:, 1] > passages[:, 0]]
        for first, end, state in passages:
            states[first:end] = state
        return Excerpt(segment.values.T, states, passages)


def attach(recordings: Sequence[Recording], labels: Events) -> list[Labelled]:
    """Each recording that has labels, with them. What cannot be right is refused."""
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
        strangers = list(dict.fromkeys(event.file for event in rows if event.file not in names))
        warn(f"{unused} labels are not used, as they name files that were not given: {listed(strangers)}.")
    if bare:
        warn(
            f"No label names {listed(bare)}: left out. To use a recording without passages, add a row that "
            f"covers it, with the label {LABELLED}."
        )
    return [_checked(r, rows) for r, rows in zip(recordings, own, strict=True) if r.name not in bare]


def check_names(names: Sequence[str]) -> None:
    if not names:
        raise StrainwiseError("Give at least one recording.")
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise StrainwiseError(
            f"Two recordings are named {twice[0]!r}, so a table of passages cannot tell them apart. "
            "Give each file once, under a name of its own."
        )


def classes_of(labelled: Sequence[Labelled]) -> list[str]:
    classes = sorted({event.label for item in labelled for event in item.passages})
    for one, other in pairwise(sorted(classes, key=lambda name: name.strip().casefold())):
        if one.strip().casefold() == other.strip().casefold():
            raise StrainwiseError(f"The labels have both {one!r} and {other!r}. Spell each class one way.")
    if len(classes) > MOST_CLASSES:
        raise StrainwiseError(
            f"The labels have {len(classes)} classes, and {MOST_CLASSES} is the most. Check the label column."
        )
    return classes


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _checked(recording: Recording, rows: Events) -> Labelled:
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
                f"{_named(one)} overlaps {other.label!r} from {other.start:.10g} s. A moment has one class: "
                "shorten or delete one of them."
            )
        events[index] = replace(one, end=min(one.end, other.start))
    # Rows of the background only say that nothing passed.
    known = [(e.start, e.end) for e in (*rows.labelled, *events)] if rows.labelled else WHOLE
    return Labelled(recording, tuple(e for e in events if e.label.casefold() != BACKGROUND), tuple(known))


def _named(event: Event) -> str:
    return f"{event.file}: the label {event.label!r} from {event.start:.10g} to {event.end:.10g} s"
