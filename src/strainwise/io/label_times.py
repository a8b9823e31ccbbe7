"""The numbers and timestamps of a label table."""

import re
from datetime import datetime
from pathlib import Path

import polars as pl

from strainwise.errors import StrainwiseError
from strainwise.io import stamps
from strainwise.io.cells import NO_VALUE, assumed_mark, decimal_mark, numbers


def read_times(
    columns: dict[str, list[str]], lines: list[int], path: Path
) -> dict[str, list[float | datetime | None]]:
    """Each cell's value, or None if empty. The whole table settles the decimal mark and the date order."""
    every = [cell for cells in columns.values() for cell in cells]
    mark, order = (
        decimal_mark(every[:: len(every) // 3000 + 1]) or assumed_mark(every),
        stamps.day_first(every),
    )
    values: dict[str, list[float | datetime | None]] = {}
    for key, cells in columns.items():
        series = pl.Series(cells, dtype=pl.String)
        found = numbers(series, mark or ".")
        # Someone may have typed 12.5 into a table of decimal commas, but 1.250 there is in doubt.
        other = numbers(series, "," if mark == "." else ".")
        moments = stamps.timestamps(series, order is not False) if found.has_nulls() else [None] * len(cells)
        values[key] = []
        for line, cell, number, second, moment in zip(lines, cells, found, other, moments, strict=True):
            value = next((each for each in (number, second, moment) if each is not None), None)
            fault = None
            if cell and (value is None or (isinstance(value, float) and not abs(value) < 1e15)):
                fault = (
                    f"has {cell[:40]!r} for {key}. Write seconds, or a timestamp such as 2024-03-15 14:00:05"
                )
            elif mark is None and number != second and moment is None:
                fault = f"has {cell}, where the mark may be decimal or may group thousands. Use no grouping"
            elif moment is not None and order is None and stamps.day_first([cell]) is None:
                fault = f"has {cell}, which may have the day or the month first. Write it as year-month-day"
            if fault:
                raise StrainwiseError(f"{path}: line {line} {fault}.")
            if moment is not None and (zone := stamps.zone_of(cell)):
                value = zone.fromutc(moment.replace(tzinfo=zone))
            values[key].append(value)
    return values


def read_numbers(
    key: str, cells: list[str], lines: list[int], path: Path, beside: list[str]
) -> list[float | None]:
    """Each cell's number, or None for no value. The numbers `beside` them help to settle the decimal mark."""
    mark = decimal_mark(beside[:1000]) or decimal_mark(cells[:3000]) or assumed_mark(cells)
    series = pl.Series(cells, dtype=pl.String)
    values: list[float | None] = []
    for line, cell, first, second in zip(
        lines, cells, numbers(series, mark or "."), numbers(series, "."), strict=True
    ):
        value = second if first is None else first
        if re.match(NO_VALUE, cell):
            value = None
        elif value is None or not abs(value) < 1e15:
            raise StrainwiseError(
                f"{path}: line {line} has {cell[:40]!r} for {key}. Write numbers, with spaces in a list."
            )
        elif mark is None and not cell.isdigit():
            raise StrainwiseError(
                f"{path}: line {line} has {cell}, where the mark may be decimal or may group thousands. "
                "Use no grouping."
            )
        values.append(value)
    return values
