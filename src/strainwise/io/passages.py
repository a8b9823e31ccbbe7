"""The passage table: `file,start,end`, then a label, a confidence, a vehicle's figures or anything else."""

import csv
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from strainwise import units
from strainwise.errors import StrainwiseError, warn
from strainwise.events import BACKGROUND, COLUMNS, LABELLED, UNKNOWN, Event, Events
from strainwise.io.columns.headings import as_text, clean_unit, from_text, split_unit
from strainwise.io.text.lines import Row, TextFile, split_rows
from strainwise.plumbing.files import PathLike, as_path, atomic, check_output, check_suffix
from strainwise.plumbing.provenance import note_file

MAX_BYTES = 500_000_000
_REQUIRED = COLUMNS[:3]
_HEADINGS = {key: (key.replace("_", ""),) for key in COLUMNS} | {
    "file": ("file", "filename", "recording", "datei"),
    "start": ("start", "starttime", "begin", "from", "beginn", "tstart"),
    "end": ("end", "endtime", "stop", "to", "ende", "tend"),
    "label": ("label", "class", "klasse", "vehicleclass"),
}
_FIGURES = {"speed": "km/h", "weight": "kN", "axle_loads": "kN", "spacings": "m"}
_LISTS = ("axle_loads", "spacings")
_WEIGHED_AS = {"kg": "kgf", "t": "tf", "tonne": "tf", "tonnes": "tf", "lb": "lbf", "lbs": "lbf"}


@dataclass(frozen=True)
class _Sheet:
    """A table's cells. `columns` has the position of each known column, and `units` each column's unit."""

    path: Path
    header: list[str]
    columns: dict[str, int]
    units: list[str | None]
    rows: list[Row]

    def cells(self, key: str) -> list[str]:
        return [row[self.columns[key]] if key in self.columns else "" for _, row in self.rows]

    def fault(self, line: int, what: str) -> StrainwiseError:
        return StrainwiseError(f"{self.path}: line {line} {what}. Correct or delete that line.")


def read_events(path: PathLike) -> Events:
    """Read the passage table at `path`. Its times are seconds from each file's first sample, or timestamps.

    Example: `sw.read_events("labels.csv").counts()`
    """
    file = as_path(path, "a path")
    if not file.is_file():
        raise StrainwiseError(f"There is no passage table {file}. Check the name.")
    if file.stat().st_size > MAX_BYTES:
        raise StrainwiseError(f"{file} is over {MAX_BYTES // 10**6} MB. Check that it is the passage table.")
    note_file(file, "passage table")
    sheet = _sheet(TextFile.of(file, file.stat().st_size + 1))
    cells = {key: sheet.cells(key) for key in COLUMNS[:6]}
    timed = ("start", "end", "confidence")
    every, lines = [cell for key in timed for cell in cells[key]], [line for line, _ in sheet.rows]
    times = {key: _values(file, key, cells[key], lines, every) for key in timed}
    figures = _figures(sheet)
    ticks = [units.factor((sheet.units[sheet.columns[key]] or "s").lower(), "s") or 1.0 for key in timed[:2]]
    used = {i for key, i in sheet.columns.items() if key in cells or key in figures}
    others = [
        i
        for i, name in enumerate(sheet.header)
        if i not in used and (name or any(r[i] for _, r in sheet.rows))
    ]
    events = []
    for i, (line, row) in enumerate(sheet.rows):
        start, end, confidence = (times[key][i] for key in timed)
        name, label, lane = (
            unicodedata.normalize("NFC", from_text(cells[key][i])) for key in ("file", "label", "lane")
        )
        lane = re.sub(r"^([0-9]+)[.,]0$", r"\1", lane)  # pandas writes 1.0 in a column with empty cells.
        vehicle = {key: values[i] for key, values in figures.items()}
        weighed = vehicle.get("weight") or vehicle.get("axle_loads")
        for key in _REQUIRED if weighed or "label" not in sheet.columns else COLUMNS[:4]:
            if not cells[key][i]:
                raise sheet.fault(line, f"has no {key}")
        if isinstance(confidence, datetime) or not 0 <= (confidence or 0) <= 1:
            raise sheet.fault(
                line, f"has the confidence {cells['confidence'][i]}, which is not between 0 and 1"
            )
        if isinstance(start, float) and isinstance(end, float):
            span, epoch = (start * ticks[0], end * ticks[1]), None
        elif (
            isinstance(start, datetime)
            and isinstance(end, datetime)
            and bool(start.tzinfo) == bool(end.tzinfo)
        ):
            span, epoch = (0.0, (end - start).total_seconds()), start
        else:
            raise sheet.fault(line, "gives its start and its end in different forms")
        if span[1] <= span[0]:
            raise sheet.fault(
                line, f"ends at {cells['end'][i]}, which is not after its start at {cells['start'][i]}"
            )
        other = tuple((from_text(sheet.header[k]), from_text(row[k])) for k in others)
        events.append(Event(name, *span, label, confidence, epoch, lane=lane or None, other=other, **vehicle))
    return Events(_one_spelling(events, file))


def _figures(sheet: _Sheet) -> dict[str, list[Any]]:
    """The vehicles' figures in our units. In a table of labels, `speed` may just as well hold remarks."""
    strict = "label" not in sheet.columns or sheet.columns.keys() >= set(_LISTS)
    found = {}
    for key in (key for key in _FIGURES if key in sheet.columns):
        try:
            found[key] = _figure(sheet, key)
        except StrainwiseError:
            if strict:
                raise
    for (line, _), loads, spacings in zip(sheet.rows, *(found.get(key, ()) for key in _LISTS), strict=False):
        if loads and spacings and len(loads) != len(spacings) + 1:
            raise sheet.fault(
                line,
                f"has {len(loads)} axle loads, which need {len(loads) - 1} spacings, not {len(spacings)}",
            )
    return found


def _figure(sheet: _Sheet, key: str) -> list[Any]:
    unit = sheet.units[sheet.columns[key]] or _FIGURES[key]
    factor = units.factor(_WEIGHED_AS.get(unit.lower(), unit), _FIGURES[key])
    if factor is None:
        raise StrainwiseError(
            f"{sheet.path}: {key} cannot be converted from {unit!r}. Give it in {_FIGURES[key]}."
        )
    items = [cell.split() if key in _LISTS else [cell] for cell in sheet.cells(key)]
    lines = [line for (line, _), own in zip(sheet.rows, items, strict=True) for _ in own]
    flat = [item for own in items for item in own]
    values = iter(_values(sheet.path, key, flat, lines, [*sheet.cells("start"), *sheet.cells("end"), *flat]))
    rows = [tuple(factor * v for v in [next(values) for _ in own] if v is not None) for own in items]
    return rows if key in _LISTS else [row[0] if row else None for row in rows]


def _values(path: Path, key: str, cells: list[str], lines: list[int], every: list[str]) -> list[Any]:
    """Each cell's number or timestamp, or None. `every` cell settles the decimal mark and the date order."""
    import polars as pl

    from strainwise.io.text import cells as spelling

    if not any(cells):
        return [None] * len(cells)
    mark = spelling.decimal_mark(every[:: len(every) // 3000 + 1]) or spelling.assumed_mark(every)
    series, is_figure = pl.Series(cells, dtype=pl.String), key in _FIGURES
    # Someone may have typed 12.5 into a table of decimal commas, but 1.250 there is in doubt.
    found, other = (spelling.numbers(series, each) for each in (mark or ".", "," if mark == "." else "."))
    dated = found.has_nulls() and not is_figure
    order = spelling.day_first(every) if dated else None
    moments = spelling.timestamps(series, order is not False) if dated else [None] * len(cells)
    values = []
    for line, cell, number, second, moment in zip(lines, cells, found, other, moments, strict=True):
        value, fault = next((each for each in (number, second, moment) if each is not None), None), None
        if not cell or (is_figure and re.match(spelling.NO_VALUE, cell)):
            value = None
        elif value is None or (isinstance(value, float) and not abs(value) < 1e15):
            form = "seconds, or a timestamp such as 2024-03-15 14:00:05"
            form = "numbers, with spaces in a list" if is_figure else form
            fault = f"has {cell[:40]!r} for {key}. Write {form}"
        elif mark is None and number != second and moment is None:
            fault = f"has {cell}, where the mark may be decimal or may group thousands. Use no grouping"
        elif moment is not None and order is None and spelling.day_first([cell]) is None:
            fault = f"has {cell}, which may have the day or the month first. Write it as year-month-day"
        if fault:
            raise StrainwiseError(f"{path}: line {line} {fault}.")
        values.append(value if moment is None else spelling.in_zone(moment, cell))
    return values


def check_table(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> Path:
    """Refuse a `path` that `write_events` would refuse, before long work: `check_table("b.csv", inputs)`."""
    target = check_output(path, inputs)
    check_suffix(path, ".csv")
    return target


def write_events(events: Iterable[Event], path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Write `events` to the CSV file `path`, whole or not at all, and never in place of one of `inputs`.

    The table has the columns that any event fills. Among labelled events, one without a label is `unknown`.

    Example: `sw.write_events([sw.Event("day1.csv", 9.5, 10.4, "lorry")], "labels.csv")`
    """
    rows = [*events, *getattr(events, "labelled", ())] if isinstance(events, Iterable) else [events]
    if not all(isinstance(row, Event) for row in rows):
        raise StrainwiseError(f"Give Events to write, not a value of type {type(events).__name__}.")
    if any(event.label for event in rows):
        rows = [e if e.label or e.weight or e.axle_loads else replace(e, label=UNKNOWN) for e in rows]
    table = Events(rows).as_table()
    with (
        atomic(check_table(path, inputs)) as scratch,
        scratch.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.writer(
            file, delimiter="\t" if Path(path).suffix.lower() == ".tsv" else ",", lineterminator="\n"
        )
        writer.writerow(map(as_text, table.header))
        writer.writerows(map(_written, row, table.header) for row in table.rows)


def _written(value: Any, key: str) -> str:
    if isinstance(value, str):  # A negative number in a further column stays a number.
        return value if key not in COLUMNS and re.fullmatch(r"[-+][0-9.,]+", value) else as_text(value)
    if isinstance(value, datetime):
        return value.isoformat(timespec="microseconds")
    if isinstance(value, Iterable):
        return " ".join(_written(item, key) for item in value)
    if value is None or value != value:
        return ""
    if key == "confidence":
        return repr(round(float(value), 6))
    return f"{value:.{9 if key in _REQUIRED else 6}f}".rstrip("0").removesuffix(".")


def _sheet(source: TextFile) -> _Sheet:
    """The header is the first row with a label column, or else the first with the required ones."""
    best: tuple[int, int, str, list[str]] = (0, 0, ",", [])
    for number, line in enumerate(source.lines, 1):
        for separator in ",;\t|":
            header = next(split_rows([line[:10_000]], separator))[1]
            columns = _columns(header)[0]
            score = 2 * len(columns.keys() & _REQUIRED) + ("label" in columns)
            best = max(best, (score, number, separator, header), key=lambda each: each[0])
        if best[0] == 7:
            break
    _, number, separator, header = best
    sheet = _Sheet(source.path, header, *_columns(header), [])
    for key in (key for key in _REQUIRED if key not in sheet.columns):
        raise StrainwiseError(
            f"{source.path} has no column {key!r}. A passage table begins with the row: file,start,end,label"
        )
    lines = source.path.read_text(source.encoding, errors="replace").split("\n")[number:]
    try:
        for at, cells in split_rows(lines, separator, number + 1):
            cells += [""] * (len(header) - len(cells))
            times = [cells[sheet.columns[key]] for key in ("start", "end")]
            if not sheet.rows and all(units.factor(clean_unit(time), "s") for time in times):
                sheet.units[:] = [clean_unit(c) or unit for c, unit in zip(cells, sheet.units, strict=False)]
            elif any(cells[len(header) :]) or any(
                c.count(separator) > 1 + ("label" in sheet.columns) and "\n" in c for c in cells
            ):
                raise StrainwiseError(
                    f"{source.path}: line {at} does not have the header's {len(header)} cells. "
                    f"Put quotes round a cell that holds {separator!r}, and close every quote."
                )
            elif cells[sheet.columns["file"]].lower().rstrip(":") in ("total", "sum", "summe", "gesamt"):
                warn(f"{source.path}: line {at} is a total, and is left out.")
            elif cells != header and not _is_note(cells, times):
                sheet.rows.append((at, cells))
    except csv.Error as error:
        raise StrainwiseError(
            f"{source.path} cannot be split into cells ({error}). Close every quote."
        ) from error
    return sheet


def _columns(header: list[str]) -> tuple[dict[str, int], list[str | None]]:
    ranked, stated = [], []
    for i, heading in enumerate(header):
        heading = re.sub(r"(?i)_(m?s|sec)$", r" [\1]", heading)
        name, unit = split_unit(
            re.sub(r"(?i)^(speed|weight|axle.?loads|spacings) *\((.*)\)$", r"\1 [\2]", heading)
        )
        word = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).lower())
        ranked += [(words.index(word), i, key) for key, words in _HEADINGS.items() if word in words]
        stated.append(unit)
    ranked.sort(reverse=True)  # So `label` wins over `class`.
    return {key: i for _, i, key in ranked}, stated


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
