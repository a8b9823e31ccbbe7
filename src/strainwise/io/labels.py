"""Tables of labels and events: `file,start,end,label`, and `confidence` for predicted ones."""

import csv
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from strainwise import units
from strainwise.errors import StrainwiseError, warn
from strainwise.events import BACKGROUND, LABELLED, Event, Events
from strainwise.files import PathLike, atomic, check_output
from strainwise.io.formats import FORMATS
from strainwise.io.headings import as_text, from_text, split_unit
from strainwise.io.source import Row, Source, split_rows

MAX_BYTES = 500_000_000
_REQUIRED = ("file", "start", "end", "label")
_HEADINGS = {
    "file": ("file", "filename", "recording", "datei"),
    "start": ("start", "starttime", "begin", "from", "beginn", "tstart"),
    "end": ("end", "endtime", "stop", "to", "ende", "tend"),
    "label": ("label", "class", "klasse", "vehicleclass"),
    "confidence": ("confidence",),
}


def read_events(path: PathLike) -> Events:
    """Read a table whose times are seconds from each file's first sample, or timestamps."""
    from strainwise.io.label_times import read_times

    file = Path(path)
    if not file.is_file():
        raise StrainwiseError(f"There is no label table {file}. Check the name.")
    if file.stat().st_size > MAX_BYTES:
        raise StrainwiseError(f"{file} is over {MAX_BYTES // 10**6} MB. Check that it is the label table.")
    columns, scales, rows = _table(Source.of(file, file.stat().st_size + 1))
    lines = [line for line, _ in rows]
    cells = {key: [row[i] if i < len(row) else "" for _, row in rows] for key, i in columns.items()}
    times = read_times({key: cells[key] for key in cells if key not in ("file", "label")}, lines, file)
    events = []
    for i, line in enumerate(lines):
        start, end = times["start"][i], times["end"][i]
        name, label = (unicodedata.normalize("NFC", from_text(cells[key][i])) for key in ("file", "label"))
        confidence = times["confidence"][i] if "confidence" in times else None
        fault = None
        if not name or not label or start is None or end is None:
            fault = f"has no {next(key for key in _REQUIRED if not cells[key][i])}"
        elif isinstance(confidence, datetime) or not 0 <= (confidence or 0) <= 1:
            fault = f"has the confidence {cells['confidence'][i]}, which is not between 0 and 1"
        elif isinstance(start, float) and isinstance(end, float):
            events.append(Event(name, start * scales["start"], end * scales["end"], label, confidence))
        elif (
            isinstance(start, datetime)
            and isinstance(end, datetime)
            and bool(start.tzinfo) == bool(end.tzinfo)
        ):
            events.append(Event(name, 0.0, (end - start).total_seconds(), label, confidence, start))
        else:
            fault = "gives its start and its end in different forms"
        if not fault and events[-1].end <= events[-1].start:
            fault = f"ends at {cells['end'][i]}, which is not after its start at {cells['start'][i]}"
        if fault:
            raise StrainwiseError(f"{file}: line {line} {fault}. Correct or delete that line.")
    return Events(_one_spelling(events, file))


def check_table(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> Path:
    """Refuse a name that `write_events` would refuse. Call it before long work."""
    target = check_output(path, inputs)
    if any(known.magic and target.suffix.lower() in known.suffixes for known in FORMATS):
        raise StrainwiseError(f"Passages are written as CSV, so {path} would be misnamed. End it in .csv.")
    return target


def write_events(events: Iterable[Event], path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Write a table that `read_events` reads back, whole or not at all."""
    rows = [*events, *(events.labelled if isinstance(events, Events) else ())]
    rated = any(event.confidence is not None for event in rows)
    target = check_table(path, inputs)
    with atomic(target) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*_REQUIRED, *(["confidence"] if rated or not rows else [])])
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


def _table(source: Source) -> tuple[dict[str, int], dict[str, float], list[Row]]:
    """Each known column's position, the seconds in a tick of each, and the rows below the header."""
    best: dict[str, int] = {}
    for number, line in enumerate(source.lines, 1):
        for separator in ",;\t|":
            header = next(split_rows([line[:10_000]], separator))[1]
            columns, scales = _columns(header)
            best = max(best, columns, key=len)
            if columns.keys() >= set(_REQUIRED):
                return columns, scales, _rows(source, number, separator, header, columns, scales)
    raise StrainwiseError(
        f"{source.path} has no column {next(key for key in _REQUIRED if key not in best)!r}. "
        "A label table begins with the row: file,start,end,label"
    )


def _columns(header: list[str]) -> tuple[dict[str, int], dict[str, float]]:
    ranked = []
    for i, heading in enumerate(header):
        name, unit = split_unit(re.sub(r"(?i)_(m?s|sec)$", r" [\1]", heading))
        word = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).lower())
        scale = units.factor((unit or "s").lower(), "s") or 1.0
        ranked += [(words.index(word), i, key, scale) for key, words in _HEADINGS.items() if word in words]
    ranked.sort(reverse=True)  # So `label` wins over `class`.
    return {key: i for _, i, key, _ in ranked}, {key: scale for _, _, key, scale in ranked}


def _rows(
    source: Source,
    skip: int,
    separator: str,
    header: list[str],
    columns: dict[str, int],
    scales: dict[str, float],
) -> list[Row]:
    lines = source.path.read_text(source.encoding, errors="replace").split("\n")[skip:]
    rows: list[Row] = []
    try:
        for line, cells in split_rows(lines, separator, skip + 1):
            times = [cells[columns[key]] if columns[key] < len(cells) else "" for key in ("start", "end")]
            factors = [units.factor(time.strip("[]()"), "s") for time in times] if not rows else [None]
            if all(factors):
                scales.update(start=factors[0] or 1.0, end=factors[1] or 1.0)
            elif any(cells[len(header) :]) or any(
                cell.count(separator) > 2 and "\n" in cell for cell in cells
            ):
                raise StrainwiseError(
                    f"{source.path}: line {line} does not have the header's {len(header)} cells. "
                    f"Put quotes round a cell that holds {separator!r}, and close every quote."
                )
            elif cells != header and not _is_note(cells, times):
                rows.append((line, cells))
    except csv.Error as error:
        raise StrainwiseError(
            f"{source.path} cannot be split into cells ({error}). Close every quote."
        ) from error
    return rows


def _is_note(cells: list[str], times: list[str]) -> bool:
    if not "".join(cells).strip("-\x1a"):
        return True
    return cells[0].startswith(("#", "```")) and not all(re.search("[0-9]", time) for time in times)


def _one_spelling(events: list[Event], path: Path) -> list[Event]:
    """`Car` among many `car` is a slip of the hand, not a class of its own."""
    counts = Events(events).counts()
    usual = {label.casefold(): label for label in sorted(counts, key=counts.__getitem__)}
    usual |= {BACKGROUND: BACKGROUND, LABELLED: LABELLED}
    for label in counts:
        if usual[label.casefold()] != label:
            warn(f"{path}: the label {label!r} is read as {usual[label.casefold()]!r}.")
    return [
        e if e.label == usual[e.label.casefold()] else replace(e, label=usual[e.label.casefold()])
        for e in events
    ]
