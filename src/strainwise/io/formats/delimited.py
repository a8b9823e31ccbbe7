"""Delimited text: plain tables, and instruments' files whose headers say more."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import polars as pl

from strainwise import units
from strainwise.errors import StrainwiseError
from strainwise.io.clock import paused, printed_rate
from strainwise.io.columns.group import Array, Group
from strainwise.io.columns.headings import Column, as_text, join_unit, time_unit
from strainwise.io.columns.timeline import needs_unit
from strainwise.io.formats import cut_short
from strainwise.io.text.cells import kind_of, moment, numbers
from strainwise.io.text.channels import body_group, layout_groups
from strainwise.io.text.layout import find_layout, make_layout
from strainwise.io.text.lines import TextFile, split_rows
from strainwise.io.text.rows import Body
from strainwise.recording import Recording


def groups(path: Path) -> Iterator[list[Group]]:
    source = TextFile.of(path)
    first = source.lines[0].lstrip('"') if source.lines else ""
    known = {"TOA5": toa5, "HBM_CATMAN_DATAFILE": catman, "LabVIEW Measurement": lvm}
    dialect = next((reader for mark, reader in known.items() if first.startswith(mark)), None)
    yield dialect(source) if dialect else layout_groups(find_layout(source))


def write(pieces: Iterator[tuple[Array, Recording]], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        for number, (times, piece) in enumerate(pieces):
            if number == 0:
                headings = (as_text(join_unit(c.name, c.unit)) for c in piece.channels)
                csv.writer(file, lineterminator="\n").writerow(
                    ["time [s]" if needs_unit(piece.rate, piece.start) else "time", *headings]
                )
                file.flush()
            columns = [times, *(channel.values for channel in piece.channels)]
            frame = pl.DataFrame({str(i): column for i, column in enumerate(columns)}, nan_to_null=True)
            zone = "Z" if piece.start and piece.start.tzinfo else ""
            frame.write_csv(file, include_header=False, datetime_format=f"%Y-%m-%dT%H:%M:%S%.9f{zone}")


def toa5(source: TextFile) -> list[Group]:
    """Campbell Scientific: a row each for the station, names, units and processing."""
    separator = source.lines[0].lstrip('"')[4:].lstrip('"')[:1] or ","
    header = [cells for _, cells in split_rows(source.lines[:4], separator)]
    if len(header) < 4:
        raise cut_short(source.path, "it ends inside its header")
    return layout_groups(make_layout(source, separator, 4, header[1], header[2]))


def catman(source: TextFile) -> list[Group]:
    """HBM catman: a few settings, an empty line, a row for each property of the channels, an empty line."""
    settings = dict(re.findall(r"^([A-Z]+): *([0-9]+)", "\n".join(source.lines[:12]), re.MULTILINE))
    separator = chr(int(settings.get("SEPARATOR", 9)))
    at = next(
        (i + 1 for i, line in enumerate(source.lines) if line.startswith("MAXLINES")), len(source.lines)
    )
    rows = [(n, line.split(separator)) for n, line in enumerate(source.lines[at:], at) if line.strip()]
    skip = next(
        (n for n, cells in rows[2:] if {kind_of(c.strip()) for c in cells} - {"empty"} == {"number"}), None
    )
    if skip is None:
        raise cut_short(source.path, "it ends inside its header")
    header = [[cell.strip() for cell in cells] for n, cells in rows if n < skip]
    layout = make_layout(source, separator, skip, header[0], header[1])
    _check_length(source, skip, int(settings.get("MAXLINES", 0)))

    def told(key: str, column: Column) -> str:
        cells = (row[column.index] for row in header if column.index < len(row))
        return next((cell.partition("=")[2].strip() for cell in cells if re.match(rf"{key} *=", cell)), "")

    def rate(column: Column) -> float | None:
        step, _, unit = told("dt", column).partition(" ")
        seconds = units.factor(unit, "s")
        return printed_rate(step, seconds) if seconds and kind_of(step) == "number" else None

    groups: dict[tuple[float | None, str], list[Column]] = {}
    for column in layout.columns:
        if column.numeric and not column.unnamed:
            groups.setdefault((rate(column), told("T0", column)), []).append(column)
    tables = []
    for (stated, start), columns in groups.items():
        clocks = [c for c in columns if c.unit and time_unit(c.name, c.unit)]
        skipped = {clock.name: "is a clock" for clock in clocks}
        if channels := [column for column in columns if column not in clocks]:
            table = body_group(Body(layout, channels, next(iter(clocks), None)), catman=True)
            tables.append(replace(table, rate=stated, start=moment(start), skipped=skipped))
    return tables


def lvm(source: TextFile) -> list[Group]:
    """LabVIEW: a header for the file, and one for each segment or only for the first."""
    separator = "," if any(line.startswith("Separator,") for line in source.lines[:12]) else "\t"
    told: dict[str, list[str]] = {}
    skip = 0
    while "X_Value" not in told:
        if skip == len(source.lines):
            raise cut_short(source.path, "it ends inside its header")
        cells = [cell.strip() for cell in f"{source.lines[skip]}{separator}".split(separator)]
        told[cells[0]], skip = cells, skip + 1
    if any(cell not in ("", "Time") for cell in told.get("X_Dimension", [])[1:]):
        raise StrainwiseError(f"{source.path} holds no time histories. Export the time signals.")
    style = told.get("X_Columns", ["", "One"])[1]

    def of(key: str, column: Column) -> str:
        cells = told.get(key, [])
        return next(
            filter(None, cells[column.index : column.index + 1] + cells[column.index - 1 : column.index]), ""
        )

    layout = make_layout(source, separator, skip, told["X_Value"][:-1], None)
    named = [c for c in layout.columns if not c.unnamed and c.name != "Comment" and c.kind != "text"]
    groups: dict[tuple[Column | None, str], list[Column]] = {}
    clock = None
    for column in named:
        if column.name.startswith("X_Value"):
            clock = None if style == "No" else replace(column, name="time", unit="s")
        else:
            stated = told.get("Y_Unit_Label", [])[column.index : column.index + 1]
            unit = column.unit or next(filter(None, stated), None)
            groups.setdefault((clock, of("Delta_X", column)), []).append(replace(column, unit=unit))
    tables = []
    for (clock, step), channels in groups.items():
        # A segment's header has a word in the first cell, where a row of samples has a time or nothing.
        table = body_group(Body(layout, channels, clock, notes=r"^[A-Za-z*]", spacers=True))
        start = moment(f"{of('Date', channels[0])} {of('Time', channels[0])}")
        rate = printed_rate(step) if kind_of(step) == "number" else None
        if clock is None and rate:
            table = replace(table, starts=_segments(source, separator, channels[0], rate, table.starts))
        tables.append(replace(table, rate=rate, start=start))
    _check_length(source, skip, max((int(n) for n in told.get("Samples", []) if n.isdecimal()), default=0))
    return tables


def _segments(
    source: TextFile, separator: str, column: Column, rate: float, default: tuple[tuple[int, float], ...]
) -> tuple[tuple[int, float], ...]:
    """Where an LVM file without times pauses: each segment's header says when it starts."""
    found: list[tuple[int, datetime | None, float]] = []
    told: dict[str, str] = {}
    rows = 0
    with source.path.open(encoding=source.encoding, errors="replace") as file:
        for line in file:
            if line.startswith("Multi_Headings") and "No" in line:
                return default
            if line.startswith(separator):
                rows += bool(found and line.strip())
            elif line.startswith(f"X_Value{separator}"):
                offset = numbers(pl.Series([told.get("X0", "").replace(",", ".")]), ".")[0] or 0.0
                found.append((rows, moment(f"{told.get('Date')} {told.get('Time')}"), offset))
            elif len(cells := line.rstrip("\n").split(separator)) > column.index:
                told[cells[0]] = cells[column.index]
    found = [mark for mark in found if mark[0] < rows]
    return paused(found, rate) if found else default


def _check_length(source: TextFile, skip: int, claimed: int) -> None:
    found = sum(block.count(b"\n") + (not block.endswith(b"\n")) for block in source.blocks(skip))
    if found < claimed:
        raise cut_short(source.path, f"its header claims {claimed} rows, not {found}")
