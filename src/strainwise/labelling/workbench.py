"""The recordings, proposals and labels behind the page, and the answer to each of its requests."""

import itertools
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from strainwise import io
from strainwise.channel import source_names
from strainwise.errors import StrainwiseError, collected_warnings
from strainwise.events import BACKGROUND, Event
from strainwise.labelling import edits
from strainwise.labelling.answers import open_proposals, split
from strainwise.labelling.proposals import propose
from strainwise.labelling.table import DISMISSED, Column, Labels, LabelTable
from strainwise.plumbing.files import PathLike
from strainwise.recording import Recording
from strainwise.viewer.folder import Folder
from strainwise.viewer.live import Asked, AskedSpan, FileNumber, Json, Viewer
from strainwise.viewer.server import Answer

if TYPE_CHECKING:
    from strainwise.classifier import Classifier

_STEPS = 5000  # that can be taken back


class _Row(AskedSpan):
    label: str
    lane: str | None = None


class _OfFile(Asked):
    file: FileNumber


class _Change(_OfFile):
    remove: list[_Row] = Field(default_factory=list)
    add: list[_Row] = Field(default_factory=list)


class _Naming(_OfFile):
    column: Column = "label"
    name: str | None


class _Renaming(_Naming):
    to: str | None


class _Reverting(_OfFile):
    step: int


class Workbench:
    """Labels `files` into the CSV `labels`. A `model` proposes the passages, or else signal activity does."""

    template = "labelling/static/label.html"

    def __init__(
        self,
        files: Sequence[PathLike],
        labels: PathLike,
        *,
        model: "Classifier | None" = None,
        inputs: Sequence[str] | None = None,
        rate: float | None = None,
    ) -> None:
        self._paths = [p for p in io.expand(files) if p.resolve() != Path(labels).resolve()]
        if not self._paths:
            raise StrainwiseError(f"{labels} is the table of labels. Give the recordings as well.")
        name, count = Counter(path.name for path in self._paths).most_common(1)[0]
        if count > 1:
            raise StrainwiseError(f"Two files are named {name}, and labels go by a file's name. Rename one.")
        offered = (model.classes, model.lanes) if model else ((), ())
        self._table = LabelTable(io.check_table(labels), *offered)
        self._needed = [*source_names(model.inputs)] if model else []
        channels = [*inputs, *self._needed] if inputs else None
        self._folder = Folder(self._paths, channels, rate, held=2)  # Two, for two tabs.
        self._proposed = lru_cache(16)(lambda file: propose(self._folder.recording(file), model))
        self._proposing = threading.Lock()
        self._steps: dict[int, edits.Edit] = {}
        self._step_numbers = itertools.count()
        self._left: dict[str, int] = {}
        self._table.check_writable()
        self._table.read()
        self._folder.first_readable(lambda file: self.state(_OfFile(file=file)))

    def answers(self) -> Sequence[Answer]:
        return (
            *Viewer(self._folder).answers(),
            self.state,
            self.change,
            self.add_name,
            self.rename,
            self.revert,
        )

    def state(self, asked: _OfFile) -> Json:
        recording, labels = self._folder.recording(asked.file), self._table.read()
        rows = edits.rows_of(labels, recording)
        answers, marks = split(rows)
        proposals = open_proposals(self._proposals(asked.file, labels), rows)
        self._left[recording.name] = len(proposals)
        here, everywhere = Counter(e.label for e in answers), labels.events.counts()
        in_lanes = Counter(e.lane for e in labels.events if e.label != BACKGROUND)
        lanes = [*labels.names["lane"], *([None] if labels.names["lane"] and in_lanes[None] else [])]
        return {
            "table": self._table.path.name,
            "inputs": self._needed,
            "labels": [_row(e) for e in answers if e.label != DISMISSED],
            "dismissed": [_row(e) for e in answers if e.label == DISMISSED],
            "labelled": [_row(e) for e in marks],
            "proposals": [{**_row(event), "rank": rank} for rank, event in proposals],
            "classes": [
                {"name": name, "here": here[name], "everywhere": everywhere.get(name, 0)}
                for name in labels.names["label"]
            ],
            "lanes": [{"name": name, "everywhere": in_lanes[name]} for name in lanes],
            "files": self._progress(labels),
        }

    def change(self, asked: _Change) -> Json:
        name = self._folder.recording(asked.file).name
        remove, add = (
            [Event(name, **row.model_dump()) for row in rows] for rows in (asked.remove, asked.add)
        )
        return self._edit(asked, partial(edits.change, remove=remove, add=add))

    def add_name(self, asked: _Naming) -> Json:
        return self._edit(asked, lambda labels, *_: edits.add_name(labels, asked.column, asked.name or ""))

    def rename(self, asked: _Renaming) -> Json:
        names = asked.column, asked.name, asked.to
        return self._edit(asked, lambda labels, *_: edits.rename(labels, *names), whole_table=True)

    def revert(self, asked: _Reverting) -> Json:
        """Take a step back. That is a step too, and taking it back is a redo."""
        if (step := self._steps.get(asked.step)) is None:
            raise StrainwiseError("That step is too old to be taken back.")
        return self._edit(asked, step.revert, whole_table=step.outcome is None)

    def _edit(
        self,
        asked: _OfFile,
        edit: Callable[[Labels, Recording, list[Event]], None],
        whole_table: bool = False,
    ) -> Json:
        recording = self._folder.recording(asked.file)
        self._found(asked.file)  # This may take long, so not under the lock.
        with collected_warnings() as notices, self._table.editing() as labels:
            before, proposals = edits.snapshot(labels), self._proposals(asked.file, labels)
            edit(labels, recording, proposals)
            labels.left[recording.name] = len(open_proposals(proposals, edits.rows_of(labels, recording)))
        number = next(self._step_numbers)
        self._steps[number] = edits.Edit.between(before, labels, None if whole_table else recording)
        self._steps.pop(number - _STEPS, None)
        return {"state": self.state(asked), "step": number, "notices": list(dict.fromkeys(notices))}

    def _proposals(self, file: int, labels: Labels) -> list[Event]:
        """In the order of the queue, and under the names that the classes and lanes now have."""
        if not any(labels.renamed.values()):
            return self._found(file)
        return [
            replace(
                e, label=labels.current("label", e.label), lane=labels.current("lane", e.lane or "") or None
            )
            for e in self._found(file)
        ]

    def _found(self, file: int) -> list[Event]:
        with self._proposing:
            return self._proposed(file)

    def _progress(self, labels: Labels) -> list[Json]:
        """For each file, its rows by label, and its open proposals if it has ever been opened."""
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for event in labels.events:
            counts[event.file][event.label] += 1
        dismissed, left, found = Counter(e.file for e in labels.dismissed), labels.left | self._left, []
        for path in self._paths:
            own = Counter[str]()
            with suppress(StrainwiseError):  # The page says so when that file is opened.
                own = sum(
                    (counts[f] for f in labels.events.files_of(Recording((), path.name, path=path))), own
                )
            found.append({"labels": own, "dismissed": dismissed[path.name], "left": left.get(path.name)})
        return found


def _row(event: Event) -> Json:
    return {key: getattr(event, key) for key in ("start", "end", "label", "lane", "confidence")}
