"""Tables of labels and events: `file,start,end,label`, and `confidence` for predicted ones."""

import csv
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path

from strainwise.events import Event, Events
from strainwise.files import PathLike, atomic
from strainwise.io.headings import as_text, from_text


def read_events(path: PathLike) -> Events:
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return Events(
            Event(
                from_text(r["file"]),
                float(r["start"]),
                float(r["end"]),
                from_text(r["label"]),
                float(r["confidence"]) if r.get("confidence") else None,
            )
            for r in csv.DictReader(file)
        )


def write_events(events: Iterable[Event], path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Write a table that `read_events` reads back, whole or not at all."""
    rows = [*events, *(events.labelled if isinstance(events, Events) else ())]
    rated = any(event.confidence is not None for event in rows)
    with atomic(path, inputs) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["file", "start", "end", "label", *(["confidence"] if rated else [])])
        for event in rows:
            cells = [
                as_text(event.file),
                _time(event, event.start),
                _time(event, event.end),
                as_text(event.label),
            ]
            if rated:
                cells.append("" if event.confidence is None else repr(round(float(event.confidence), 6)))
            writer.writerow(cells)


def _time(event: Event, seconds: float) -> str:
    if event.epoch:
        return (event.epoch + timedelta(seconds=seconds)).isoformat(timespec="microseconds")
    return f"{seconds:.9f}".rstrip("0").removesuffix(".")
