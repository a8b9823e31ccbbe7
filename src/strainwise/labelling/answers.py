"""Which of a file's proposals are still open, and which time a fit may learn from.

An answer is a label or a dismissal. Each marks the time round it as fully labelled, up to the next open
proposal. So the table itself tells a fit what to leave out, wherever the user stops.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from strainwise.events import LABELLED, Event

Span = tuple[float, float]
SAME = 2e-6  # Seconds: times are rounded to the microsecond.
_REACH = 10.0  # Seconds on either side of an answer. Further off, the user has hardly looked.
# What a label leaves of a proposal may hold a vehicle if it lasts as long as this many usual passages.
_REST_OF_CUT, _REST_OF_OTHER = 0.5, 1.5
_TRIM = 0.25  # Seconds. Less than this is a tidied edge, unless whole passages are as short.


class Proposal(NamedTuple):
    """`rank` is the place in the queue. The rests of a proposal keep its rank."""

    rank: int
    event: Event


def split(rows: Sequence[Event]) -> tuple[list[Event], list[Event]]:
    """A file's answers, and its marks."""
    return [e for e in rows if e.label != LABELLED], [e for e in rows if e.label == LABELLED]


def open_proposals(proposals: Sequence[Event], rows: Sequence[Event]) -> list[Proposal]:
    """What the answers leave of the proposals, unless most of it is marked as fully labelled."""
    answers, marks = split(rows)
    # Labels that came without marks were not cut from these proposals, and fit them only roughly.
    return _unmarked(rests_of(proposals, answers, _REST_OF_CUT if marks else _REST_OF_OTHER), marks)


def rests_of(
    proposals: Sequence[Event], answers: Sequence[Event], least: float = _REST_OF_OTHER
) -> list[Proposal]:
    """The proposals without an answer, and the parts of the others that are long enough for a vehicle."""
    answered, found = Cover(answers), []
    usual = min(_usual(proposals), _usual(answers))
    shortest = max(least * usual, min(usual, _TRIM))
    for rank, event in enumerate(proposals):
        rests = answered.outside(event)
        if rests == [(event.start, event.end)]:
            found.append(Proposal(rank, event))
        else:
            found += [Proposal(rank, replace(event, start=a, end=b)) for a, b in rests if b - a >= shortest]
    return found


def marks_after(
    rows: Sequence[Event],
    removed: Sequence[Event],
    added: Sequence[Event],
    proposals: Sequence[Event],
    duration: float,
) -> list[Event]:
    """The marks of a file that has these `rows`, now that `removed` have gone and `added` have come."""
    (answers, marks), (gone, unmarked), (new, _) = split(rows), split(removed), split(added)
    rests = rests_of(proposals, answers, _REST_OF_CUT)
    # Whatever a deleted or shortened answer has set free may hold a passage again.
    freed = Cover(Cover(new).cut_from(gone))
    reopened = [p.event for p in rests if freed.meets(p.event)]
    # Without marks a fit takes the whole file as labelled. A mere correction does not change that.
    earlier = [] if marks else [*(e for e in answers if e not in new), *gone]
    if earlier:
        if len(gone) == len(new) and not (unmarked or reopened):
            return []
        marks = _round(earlier, open_proposals(proposals, earlier), duration)
    unsure = Cover(replace(e, lane=None) for e in (*reopened, *(gone if not new else ())))
    marks = unsure.cut_from(marks)
    marked = Cover(e for e in marks if not e.lane)
    marks += marked.cut_from(_round(new, _unmarked(rests, marks), duration))
    if earlier and not _unmarked(rests, marks):
        return []
    # One mark must stay, even where open proposals of another lane leave no room for it.
    return _joined(marks) or [Event(e.file, e.start, e.end, LABELLED, lane=e.lane) for e in answers[:1]]


def _unmarked(proposals: Sequence[Proposal], marks: Sequence[Event]) -> list[Proposal]:
    marked = Cover(marks)
    return [p for p in proposals if sum(b - a for a, b in marked.outside(p.event)) > _length(p.event) / 2]


def _round(answers: Sequence[Event], still_open: Sequence[Proposal], duration: float) -> list[Event]:
    """Marks from each answer to the open proposals on either side of it, in any lane."""
    unsure, marks = Cover(replace(p.event, lane=None) for p in still_open), []
    for e in answers:
        near = Event(
            e.file, round(max(e.start - _REACH, 0), 6), round(min(e.end + _REACH, duration), 6), LABELLED
        )
        marks += [mark for mark in unsure.cut_from([near]) if mark.start < e.end and e.start < mark.end]
    return marks


def _joined(marks: Sequence[Event]) -> list[Event]:
    """Marks that touch become one row, unless one has a lane or a remark."""
    special = [e for e in marks if e.lane or any(text for _, text in e.other)]
    plain = [e for e in marks if not (e.lane or any(text for _, text in e.other))]
    return special + [replace(plain[0], start=a, end=b) for a, b in union((e.start, e.end) for e in plain)]


class Cover:
    """The time that some rows take up. A row without a lane is in all lanes."""

    def __init__(self, rows: Iterable[Event]) -> None:
        self._rows = list(rows)
        self._lanes: dict[str | None, list[Span]] = {}

    def outside(self, event: Event) -> list[Span]:
        """The parts of an event that no row of its lane covers."""
        if event.lane not in self._lanes:
            self._lanes[event.lane] = union((e.start, e.end) for e in self._rows if share_lane(e, event))
        spans, parts, reached = self._lanes[event.lane], [], event.start
        for index in range(bisect_right(spans, event.start, key=lambda span: span[1]), len(spans)):
            start, end = spans[index]
            if start >= event.end:
                break
            parts.append((reached, start))
            reached = end
        return [(a, b) for a, b in (*parts, (reached, event.end)) if b - a > SAME]

    def cut_from(self, events: Iterable[Event]) -> list[Event]:
        return [replace(e, start=start, end=end) for e in events for start, end in self.outside(e)]

    def meets(self, event: Event) -> bool:
        return self.outside(event) != [(event.start, event.end)]


def share_lane(one: Event, other: Event) -> bool:
    return not (one.lane and other.lane) or one.lane == other.lane


def union(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1] + SAME:
            joined[-1] = (joined[-1][0], max(joined[-1][1], end))
        else:
            joined.append((start, end))
    return joined


def _length(event: Event) -> float:
    return event.end - event.start


def _usual(events: Sequence[Event]) -> float:
    return float(np.median([_length(event) for event in events] or [0.0]))
