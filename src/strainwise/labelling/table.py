"""The label table on disk. Each change reads it afresh under a lock, so no writer undoes another's work."""

import itertools
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field

from strainwise import io
from strainwise.errors import StrainwiseError, checked, warn
from strainwise.events import UNKNOWN, Event, Events
from strainwise.plumbing.files import atomic, check_output

DISMISSED = "(dismissed)"
"""The label of a proposal that the user turned down. It goes to the notes, never to the table."""

Column = Literal["label", "lane"]
_PATIENCE = 3  # seconds to wait for another writer


class _Dismissal(BaseModel):
    file: str
    start: float
    end: float
    label: str = DISMISSED
    lane: str | None = None


class _Notes(BaseModel):
    """What the table has no place for. The first release wrote only `classes` and `dismissed`."""

    format_version: Literal[1] = 1
    classes: list[str] = Field(default_factory=list)
    lanes: list[str] = Field(default_factory=list)
    renamed: dict[Column, dict[str, str]] = Field(default_factory=dict)
    dismissed: list[_Dismissal] = Field(default_factory=list)
    left: dict[str, int] = Field(default_factory=dict)


@dataclass
class Labels:
    """The table and its notes.

    `names` has the classes and the lanes in the order of their keys, with those that have no label yet.
    `renamed` says what a model's names are called now. `left` counts each file's open proposals.
    """

    events: Events
    dismissed: list[Event]
    names: dict[Column, list[str]]
    renamed: dict[Column, dict[str, str]]
    left: dict[str, int]

    @property
    def rows(self) -> list[Event]:
        return [*self.events, *self.events.labelled, *self.dismissed]

    @rows.setter
    def rows(self, rows: Sequence[Event]) -> None:
        ordered = sorted(rows, key=lambda e: (e.file, e.epoch.isoformat() if e.epoch else "", e.start))
        self.events = Events(e for e in ordered if e.label != DISMISSED)
        self.dismissed = [e for e in ordered if e.label == DISMISSED]

    def current(self, column: Column, name: str) -> str:
        """A model's name as it is now. That of a removed class is empty."""
        return self.renamed[column].get(name, name)


class LabelTable:
    """The table at `path`. A model's `classes` and `lanes` are offered beside its own."""

    def __init__(self, path: Path, classes: Sequence[str] = (), lanes: Sequence[str] = ()) -> None:
        self.path = path.resolve()
        self._offered: dict[Column, Sequence[str]] = {"label": classes, "lane": lanes}
        self._notes_path = self.path.with_name(f".{self.path.name}.notes.json")
        self._lock = FileLock(self.path.with_name(f".{self.path.name}.lock"), timeout=_PATIENCE)
        self._parsed = (b"", Events())
        self._known_to_be_ours = b""

    def read(self) -> Labels:
        """This takes no lock, since writers replace whole files."""
        content, parsed = self._content(), self._parsed
        if content != parsed[0]:
            found = io.read_events(self.path) if content else Events()
            # `strainwise passages` writes no classes.
            rows = (e if e.label else replace(e, label=UNKNOWN) for e in found.rows + found.labelled)
            self._parsed = parsed = (content, Events(rows))
        events, notes = parsed[1], _Notes()
        if self._notes_path.exists():
            with checked(f"{self._notes_path} cannot be read. It holds no labels, so delete it"):
                notes = _Notes.model_validate_json(self._notes_path.read_bytes())
        dismissed = [Event(**row.model_dump()) for row in notes.dismissed]
        labels = Labels(
            events, dismissed, {}, {c: notes.renamed.get(c, {}) for c in self._offered}, notes.left
        )
        for column, noted in zip(self._offered, (notes.classes, notes.lanes), strict=True):
            offered = (labels.current(column, name) for name in self._offered[column])
            used = sorted({getattr(event, column) or "" for event in events})
            labels.names[column] = list(filter(None, dict.fromkeys([*noted, *offered, *used])))
        return labels

    @contextmanager
    def editing(self) -> Iterator[Labels]:
        """Save what the block does to the labels: all of it, or with an error none."""
        try:
            self.check_writable()
            with self._lock:
                labels = self.read()
                before = labels.events
                yield labels
                with atomic(self._notes_path) as scratch:  # The notes take effect only after the table.
                    scratch.write_text(_notes(labels).model_dump_json(exclude_none=True), encoding="utf-8")
                    if labels.events != before:
                        self._keep_original(before)
                        io.write_events(labels.events, self.path)
                        self._known_to_be_ours = self._content()
                        self._parsed = (self._known_to_be_ours, labels.events)
        except Timeout as error:
            raise StrainwiseError(f"Another program keeps {self.path} locked. Try again.") from error
        except OSError as error:
            remedy = "Close it in other programs" if isinstance(error, PermissionError) else "Free some space"
            raise StrainwiseError(
                f"Cannot write {self.path}: {error.strerror}. It is as it was. {remedy}, and try again."
            ) from error

    def check_writable(self) -> None:
        check_output(self.path)
        if self.path.exists() and not os.access(self.path, os.W_OK):
            raise StrainwiseError(f"{self.path} is read-only. Allow writing to it, or label a copy.")

    def _content(self) -> bytes:
        return self.path.read_bytes() if self.path.exists() else b""

    def _keep_original(self, events: Events) -> None:
        """A table from elsewhere may hold more than we write back, such as a title or its own units."""
        content = self._content()
        if content in (b"", self._known_to_be_ours):
            return
        with tempfile.TemporaryDirectory() as folder:
            io.write_events(events, rewritten := Path(folder, self.path.name))
            if sorted(rewritten.read_bytes().splitlines()) == sorted(content.splitlines()):
                return
        copies = (self.path.with_name(f"{self.path.name}.{number}.bak") for number in itertools.count(1))
        copy = next(path for path in copies if not path.exists() or path.read_bytes() == content)
        with atomic(copy) as scratch:
            scratch.write_bytes(content)
        warn(f"{self.path.name} is now saved in the standard form. The table as it was is in {copy.name}.")


def _notes(labels: Labels) -> _Notes:
    dismissed = [_Dismissal.model_validate(event, from_attributes=True) for event in labels.dismissed]
    classes, lanes = labels.names["label"], labels.names["lane"]
    return _Notes(classes=classes, lanes=lanes, renamed=labels.renamed, dismissed=dismissed, left=labels.left)
