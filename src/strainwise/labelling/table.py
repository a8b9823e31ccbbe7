"""The label table on disk. Each change reads it afresh under a lock, so no writer undoes another's work."""

import itertools
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal
from unicodedata import normalize

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field

from strainwise import io
from strainwise.errors import StrainwiseError, checked, warn
from strainwise.events import BACKGROUND, LABELLED, Event, Events
from strainwise.files import atomic
from strainwise.recording import Recording

DISMISSED = "(dismissed)"
"""The label of a proposal that the user turned down. It goes to the notes, never to the table."""

MAX_NAME = 80
_SAME = 2e-6  # Seconds: the table is written to the microsecond.


class _Notes(BaseModel):
    """What the table has no place for: the order of the keys, classes without a label yet, and dismissals."""

    format_version: Literal[1] = 1
    classes: list[str] = Field(default_factory=list)
    dismissed: list[Event] = Field(default_factory=list)


@dataclass(frozen=True)
class Found:
    """One recording's rows, and the count of each class in the whole table, in the order of the keys."""

    labels: Events
    dismissed: list[Event]
    counts: dict[str, int]


class LabelTable:
    def __init__(self, path: Path, classes: Sequence[str] = ()) -> None:
        self.path = path.resolve()
        self._offered = [name for name in classes if name != BACKGROUND]
        self._notes_path = self.path.with_name(f".{self.path.name}.notes.json")
        self._lock = FileLock(self.path.with_name(f".{self.path.name}.lock"), timeout=10)
        self._known_to_be_ours = b""
        self._parsed = (b"", Events())

    def read(self, recording: Recording) -> Found:
        with self._locked() as (events, notes):
            counts = events.counts()
            dismissed = [e for e in notes.dismissed if e.file == recording.name]
            return Found(events.of(recording), dismissed, {n: counts.get(n, 0) for n in notes.classes})

    def add_class(self, name: str) -> None:
        name = normalize("NFC", name.strip())
        if not (0 < len(name) <= MAX_NAME and name.isprintable()):
            raise StrainwiseError(f"Give the class a name of 1 to {MAX_NAME} printable characters.")
        with self._locked() as (_, notes):
            for taken in (*notes.classes, BACKGROUND, LABELLED, DISMISSED):
                if taken.casefold() == name.casefold():
                    raise StrainwiseError(f"The name {taken!r} is taken. Choose another.")
            notes.classes.append(name)
            self._write_notes(notes)

    def change(self, recording: Recording, remove: Sequence[Event], add: Sequence[Event]) -> None:
        """Take rows of one recording out and put others in: all of them, or with an error none."""
        with self._locked() as (events, notes):
            files = events.files_of(recording)
            others = [e for e in events.rows + events.labelled if e.file not in files]
            own = events.of(recording)
            rows = [*own, *own.labelled, *(e for e in notes.dismissed if e.file == recording.name)]
            for event in remove:
                rows.remove(_stored(event, rows))
            for event in add:
                rows.append(_admitted(event, rows, notes.classes, recording))
            notes.dismissed = [e for e in notes.dismissed if e.file != recording.name]
            notes.dismissed += [e for e in rows if e.label == DISMISSED]
            self._write_notes(notes)
            if any(event.label != DISMISSED for event in (*remove, *add)):
                self._keep_original(events)
                name = max(files, key=len, default=normalize("NFC", recording.name))  # With its folder.
                kept = sorted(
                    (replace(e, file=name) for e in rows if e.label != DISMISSED), key=lambda e: e.start
                )
                io.write_events(Events(sorted(others + kept, key=lambda e: e.file)), self.path)
                self._known_to_be_ours = self.path.read_bytes()

    @contextmanager
    def _locked(self) -> Iterator[tuple[Events, _Notes]]:
        try:
            with self._lock:
                if (content := self._content()) != self._parsed[0]:
                    self._parsed = (content, io.read_events(self.path) if content else Events())
                events, notes = self._parsed[1], _Notes()
                if self._notes_path.exists():
                    with checked(f"{self._notes_path} cannot be read. It holds no labels, so delete it"):
                        notes = _Notes.model_validate_json(self._notes_path.read_bytes())
                notes.classes = list(dict.fromkeys([*notes.classes, *self._offered, *events.counts()]))
                yield events, notes
        except Timeout as error:
            raise StrainwiseError(f"Another program keeps {self.path} locked. Try again.") from error

    def _content(self) -> bytes:
        return self.path.read_bytes() if self.path.exists() else b""

    def _write_notes(self, notes: _Notes) -> None:
        with atomic(self._notes_path) as scratch:
            scratch.write_text(notes.model_dump_json(exclude_none=True), encoding="utf-8")

    def _keep_original(self, events: Events) -> None:
        """A table from elsewhere may hold more than we write back, such as a column of remarks."""
        content = self._content()
        if content in (b"", self._known_to_be_ours):
            return
        with tempfile.TemporaryDirectory() as folder:
            io.write_events(events, rewritten := Path(folder, self.path.name))
            if rewritten.read_bytes() == content:
                return
        copies = (self.path.with_name(f"{self.path.name}.{number}.bak") for number in itertools.count(1))
        copy = next(path for path in copies if not path.exists())
        with atomic(copy) as scratch:
            scratch.write_bytes(content)
        warn(f"{self.path.name} is now saved in the standard form. The table as it was is in {copy}.")


def _stored(event: Event, rows: Sequence[Event]) -> Event:
    for row in rows:
        if row.label == event.label and max(abs(row.start - event.start), abs(row.end - event.end)) < _SAME:
            return row
    raise StrainwiseError(f"The {_named(event)} was changed elsewhere. The page now shows the saved labels.")


def _admitted(event: Event, rows: Sequence[Event], classes: Sequence[str], recording: Recording) -> Event:
    """The row as it will be stored, if a fit would accept it."""
    if event.label not in (*classes, LABELLED, DISMISSED):
        raise StrainwiseError(f"There is no class {event.label!r}. Add it first.")
    start, end = round(max(event.start, 0.0), 6), round(min(event.end, recording.duration), 6)
    if end - start < 1 / recording.rate:
        raise StrainwiseError(f"The {_named(event)} holds no sample of {recording.name}.")
    for row in rows:
        if (
            row.label in classes
            and event.label in classes
            and min(row.end, end) - max(row.start, start) > _SAME
        ):
            raise StrainwiseError(f"That would overlap the {_named(row)}. Shorten one of the two.")
    return replace(event, start=start, end=end)


def _named(event: Event) -> str:
    return f"span {event.label!r} from {event.start:.2f} to {event.end:.2f} s"
