"""What a user can do to the labels, and how each step is taken back."""

from collections import Counter
from collections.abc import Hashable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any
from unicodedata import normalize

from strainwise.errors import StrainwiseError, warn
from strainwise.events import BACKGROUND, LABELLED, UNKNOWN, Event, Events
from strainwise.labelling.answers import SAME, marks_after, open_proposals, share_lane, split
from strainwise.labelling.table import DISMISSED, Column, Labels
from strainwise.recording import Recording

MAX_NAME = 80
_NO_CLASS = (LABELLED, DISMISSED)


def rows_of(labels: Labels, recording: Recording) -> list[Event]:
    """A recording's labels, marks and dismissals, in seconds."""
    own = labels.events.of(recording)
    return [*own, *own.labelled, *(e for e in labels.dismissed if e.file == recording.name)]


def change(
    labels: Labels,
    recording: Recording,
    proposals: Sequence[Event],
    remove: Sequence[Event],
    add: Sequence[Event],
) -> None:
    """Take rows of one recording out and put others in. The marks follow."""
    before = rows_of(labels, recording)
    rows = list(before)
    removed = [rows.pop(_place(event, rows)) for event in remove]
    edited = [_edited(old, new) for old, new in zip(removed, add, strict=False)]
    added = [_admitted(event, labels, recording) for event in (*edited, *add[len(edited) :])]
    _check_apart(added, rows)
    rows += added
    marks = marks_after(rows, removed, added, proposals, recording.duration)
    rows = split(rows)[0] + marks
    if marks and before and not split(before)[1] and (left := len(open_proposals(proposals, rows))):
        warn(
            f"A fit now leaves out the open proposals of {recording.name} ({left}). If none of them is a "
            "passage that you want, press Home and then M."
        )
    files = labels.events.files_of(recording)
    name = max(files, key=len, default=normalize("NFC", recording.name))  # With its folder, as in the table.
    others = [e for e in labels.rows if e.file not in ({recording.name} if e.label == DISMISSED else files)]
    labels.rows = others + [replace(e, file=recording.name if e.label == DISMISSED else name) for e in rows]


def add_name(labels: Labels, column: Column, name: str) -> None:
    name = _spelled(name, labels.names[column])
    if name in labels.names[column]:
        raise StrainwiseError(f"The name {name!r} is taken. Choose another.")
    labels.names[column].append(name)
    labels.renamed[column].pop(name, None)


def rename(labels: Labels, column: Column, old: str | None, new: str | None) -> None:
    """Rename a class or a lane in the whole table. A name that is taken merges the two, and none removes it.

    The labels of a removed class become `unknown`: deleted, their vehicles would be learnt as empty road.
    The lane None stands for the labels that have no lane.
    """
    names = labels.names[column]
    if old not in names and (old or column == "label"):
        raise StrainwiseError(f"{old!r} was changed elsewhere. The page now shows the saved names.")
    own = [e for e in labels.rows if getattr(e, column) == old and (old or e.label not in _NO_CLASS)]
    if new is not None:
        new = _spelled(new, [name for name in names if name != old])
    elif any(e.label != DISMISSED for e in own) and (column == "lane" or old == UNKNOWN):
        raise StrainwiseError(f"{old!r} still has labels. Merge it into another, or delete them first.")
    target: dict[str, Any] = {column: new or (UNKNOWN if column == "label" else None)}
    moved, others = [replace(e, **target) for e in own], _without(labels.rows, own)
    if column == "lane":
        _check_apart(moved, [e for e in others if e.lane])
    labels.rows = others + moved
    in_its_place = [] if new is None or (new in names and new != old) else [new]
    place = names.index(old) if old else len(names)
    names[place : place + 1] = in_its_place
    names += [UNKNOWN] if moved and target[column] == UNKNOWN and UNKNOWN not in names else []
    if old:
        earlier = {model: (new or "") if now == old else now for model, now in labels.renamed[column].items()}
        labels.renamed[column] = {old: new or ""} | earlier


def snapshot(labels: Labels) -> Labels:
    return replace(labels, names=deepcopy(labels.names), renamed=deepcopy(labels.renamed))


@dataclass(frozen=True)
class Edit:
    """What an edit did: the rows that went and came, and the names before and after it.

    `outcome` stands for all rows of the edited recording afterwards. A step over the whole table has none.
    """

    removed: list[Event]
    added: list[Event]
    before: Labels
    after: Labels
    outcome: int | None

    @classmethod
    def between(cls, before: Labels, after: Labels, recording: Recording | None) -> "Edit":
        old, new = (replace(each, events=Events(), dismissed=[], left={}) for each in (before, after))
        outcome = _outcome(after, recording) if recording else None
        return cls(_without(before.rows, after.rows), _without(after.rows, before.rows), old, new, outcome)

    def revert(self, labels: Labels, recording: Recording, proposals: Sequence[Event]) -> None:
        exact = self.outcome in (None, _outcome(labels, recording))
        remove, add = (split(rows)[0] for rows in (self.added, self.removed))
        if not exact and (remove or add):
            # Another tab has worked in this file since, so the old marks may no longer be right.
            change(
                labels,
                recording,
                proposals,
                Events(remove).of(recording).rows,
                Events(add).of(recording).rows,
            )
            return
        if not exact or _without(self.added, labels.rows):
            raise StrainwiseError("That step cannot be taken back, as its rows were changed elsewhere.")
        labels.rows = _without(labels.rows, self.added) + self.removed
        for column, names in labels.names.items():
            if (old := self.before.names[column]) != (new := self.after.names[column]):
                names[:] = old + [name for name in names if name not in old + new]
                labels.renamed[column] = self.before.renamed[column]


def _outcome(labels: Labels, recording: Recording) -> int:
    return hash(frozenset(map(_key, rows_of(labels, recording))))


def _place(event: Event, rows: Sequence[Event]) -> int:
    for place, row in enumerate(rows):
        if _key(row)[2:] == _key(event)[2:]:
            return place
    raise StrainwiseError(f"The {_named(event)} was changed elsewhere. The page now shows the saved labels.")


def _edited(old: Event, new: Event) -> Event:
    """A row keeps its further columns when it gets another class, lane or time."""
    if old.label != new.label and {old.label, new.label} & {*_NO_CLASS}:
        return new
    confidence = old.confidence if old.label == new.label else None
    return replace(old, start=new.start, end=new.end, label=new.label, lane=new.lane, confidence=confidence)


def _admitted(event: Event, labels: Labels, recording: Recording) -> Event:
    """The row as it will be stored, if a fit would accept it."""
    if event.label not in (*labels.names["label"], UNKNOWN, *_NO_CLASS):
        raise StrainwiseError(f"There is no class {event.label!r}. Add it first.")
    if event.lane not in (*labels.names["lane"], None):
        raise StrainwiseError(f"There is no lane {event.lane!r}. Add it first.")
    start, end = round(max(event.start, 0.0), 6), round(min(event.end, recording.duration), 6)
    if end - start < 1 / recording.rate:
        raise StrainwiseError(f"The {_named(event)} holds no sample of {recording.name}.")
    return replace(event, start=start, end=end)


def _check_apart(new: Sequence[Event], others: Sequence[Event]) -> None:
    """A lane holds one vehicle at a time. Overlaps that the table already had do not stop a change."""

    def placed(event: Event) -> tuple[str, float, float]:
        zero = event.epoch.timestamp() if event.epoch else 0.0
        return event.file, zero + event.start, zero + event.end

    rows = [(*placed(e), e, i < len(new)) for i, e in enumerate([*new, *others]) if e.label not in _NO_CLASS]
    passing: list[tuple[str, float, float, Event, bool]] = []
    for row in sorted(rows, key=lambda row: row[:3]):
        file, start, _, event, is_new = row
        passing = [other for other in passing if other[0] == file and other[2] > start + SAME]
        for *_, other, other_is_new in passing:
            if is_new != other_is_new and share_lane(event, other):
                raise StrainwiseError(
                    f"That would overlap the {_named(other if is_new else event)} of {file}. "
                    "Shorten one of the two, or give them different lanes."
                )
        passing.append(row)


def _spelled(name: str, known: Sequence[str]) -> str:
    """A typed name, in the letter case that it has if it is known."""
    name = normalize("NFC", name.strip())
    if not (0 < len(name) <= MAX_NAME and name.isprintable()):
        raise StrainwiseError(f"Give a name of 1 to {MAX_NAME} printable characters.")
    if name.casefold() in (BACKGROUND, *_NO_CLASS):
        raise StrainwiseError(f"The name {name!r} has a meaning of its own. Choose another.")
    return next((each for each in (*known, UNKNOWN) if each.casefold() == name.casefold()), name)


def _key(event: Event) -> tuple[Hashable, ...]:
    """What tells a row from others, also after it has been written and read."""
    return event.file, event.epoch, round(event.start, 6), round(event.end, 6), event.label, event.lane


def _without(rows: Sequence[Event], others: Sequence[Event]) -> list[Event]:
    same = {*map(id, rows)} & {*map(id, others)}  # Most rows of a large table, and quickly found.
    counts, kept = Counter(_key(e) for e in others if id(e) not in same), []
    for event in (e for e in rows if id(e) not in same):
        counts[key := _key(event)] -= 1
        if counts[key] < 0:
            kept.append(event)
    return kept


def _named(event: Event) -> str:
    when = f"at {event.epoch}" if event.epoch else f"from {event.start:.2f} to {event.end:.2f} s"
    return f"span {event.label!r} {when}"
