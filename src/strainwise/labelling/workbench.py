"""The recordings, proposals and labels behind the page, and the answer to each of its requests."""

import base64
import threading
from collections import Counter
from collections.abc import Sequence
from datetime import UTC
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from strainwise import io
from strainwise.dsp.passages import passages
from strainwise.errors import StrainwiseError
from strainwise.events import Event
from strainwise.files import PathLike
from strainwise.labelling.requests import Change, NewClass, OfFile, View
from strainwise.labelling.table import LabelTable
from strainwise.labelling.views import Picture, Trace, check_clock
from strainwise.recording import Recording

if TYPE_CHECKING:
    from strainwise.classifier import Classifier

Json = dict[str, Any]


class _OpenFile:
    def __init__(self, recording: Recording, proposals: list[Event]) -> None:
        self.recording = recording
        self.proposals = proposals
        self.trace = cache(lambda name: Trace(recording.channel(name)))
        self.picture = cache(lambda name: Picture(recording.channel(name)))


class Workbench:
    """Labels `files` into the CSV `labels`. A `model` proposes the passages, or else signal activity does."""

    def __init__(
        self,
        files: Sequence[PathLike],
        labels: PathLike,
        *,
        model: "Classifier | None" = None,
        inputs: Sequence[str] | None = None,
        rate: float | None = None,
    ) -> None:
        paths = io.expand(files)
        self._paths = [p for p in paths if p.resolve() != Path(labels).resolve()]
        if not self._paths:
            raise StrainwiseError(f"{labels} is the table of labels. Give the recordings as well.")
        name, count = Counter(path.name for path in self._paths).most_common(1)[0]
        if count > 1:
            raise StrainwiseError(f"Two files are named {name}, and labels go by a file's name. Rename one.")
        self._table = LabelTable(io.check_table(labels), model.classes if model else ())
        self._model, self._inputs, self._rate = model, inputs and io.match_channels(inputs, self._paths), rate
        self._needed = [spec.name for spec in model.inputs] if model else []
        self._loading = threading.Lock()
        self._load = lru_cache(maxsize=2)(self._read)  # Two, for two tabs.
        self.state(OfFile(file=0))  # A fault in the first file or in the table stops the start.

    def files(self) -> list[str]:
        return [path.name for path in self._paths]

    def describe(self, asked: OfFile) -> Json:
        recording = self._open(asked).recording
        start = recording.start
        return {
            "channels": list(self._inputs or dict.fromkeys([*self._needed, *recording.names])),
            "units": {channel.name: channel.unit for channel in recording.channels},
            "rate": recording.rate,
            "duration": recording.duration,
            "start": start and start.replace(tzinfo=UTC).timestamp(),
            "zone": (start and start.tzname()) or "",
        }

    def view(self, asked: View) -> Json:
        opened, span = self._open(asked), (asked.start, asked.end, asked.pixels)
        lines = [opened.trace(name).line(*span) for name in asked.channels]
        picture = opened.picture(asked.spectrogram)
        return {
            "lines": [{"x": _typed(x, "f8"), "y": _typed(y, "f8")} for x, y in lines],
            "picture": {"shades": _typed(picture.image(*span)[::-1], "u1"), "band": picture.band},
        }

    def state(self, asked: OfFile) -> Json:
        opened = self._open(asked)
        found = self._table.read(opened.recording)
        here = found.labels.counts()
        settled = _covered(opened.proposals, [*found.labels, *found.labels.labelled, *found.dismissed])
        return {
            "table": self._table.path.name,
            "labels": [_row(event) for event in found.labels],
            "labelled": [_row(event) for event in found.labels.labelled],
            "proposals": [{**_row(e), "rank": i} for i, e in enumerate(opened.proposals) if not settled[i]],
            "classes": [
                {"name": n, "here": here.get(n, 0), "everywhere": c} for n, c in found.counts.items()
            ],
        }

    def change(self, asked: Change) -> Json:
        recording = self._open(asked).recording
        remove, add = (
            [Event(recording.name, **row.model_dump()) for row in rows] for rows in (asked.remove, asked.add)
        )
        self._table.change(recording, remove, add)
        return self.state(asked)

    def add_class(self, asked: NewClass) -> Json:
        self._table.add_class(asked.name)
        return self.state(asked)

    def _open(self, asked: OfFile) -> _OpenFile:
        if asked.file >= len(self._paths):
            raise StrainwiseError(f"There is no file number {asked.file}. Reload the page.")
        with self._loading:
            return self._load(self._paths[asked.file])

    def _read(self, path: Path) -> _OpenFile:
        names = list(dict.fromkeys([*self._inputs, *self._needed])) if self._inputs else None
        recording = io.read(path, names, rate=self._rate)
        for channel in recording.channels:
            check_clock(channel, recording.name)
        if self._model is None:
            return _OpenFile(recording, list(passages(recording)))
        return _OpenFile(recording, sorted(self._model.predict(recording), key=lambda e: e.confidence or 0))


def _covered(proposals: Sequence[Event], decided: Sequence[Event]) -> NDArray[np.bool_]:
    """Which proposals need no answer: a decided span shares half of the time of the shorter one."""
    starts, ends = np.array([(e.start, e.end) for e in proposals]).reshape(-1, 2).T
    order = np.argsort(starts)
    settled = np.zeros(len(proposals), bool)
    reached = np.maximum.accumulate(ends[order])
    firsts = np.searchsorted(reached, [e.start for e in decided], "right")
    lasts = np.searchsorted(starts[order], [e.end for e in decided])
    for event, first, last in zip(decided, firsts, lasts, strict=True):
        for i in order[first:last]:
            shared = min(ends[i], event.end) - max(starts[i], event.start)
            settled[i] |= shared >= min(ends[i] - starts[i], event.end - event.start) / 2
    return settled


def _row(event: Event) -> Json:
    return {"start": event.start, "end": event.end, "label": event.label, "confidence": event.confidence}


def _typed(array: NDArray[Any], kind: str) -> Json:
    """An array as Plotly's JavaScript takes it without parsing numbers."""
    data = base64.b64encode(array.astype(f"<{kind}").tobytes()).decode()
    return {"dtype": kind, "bdata": data, "shape": ",".join(map(str, array.shape))}
