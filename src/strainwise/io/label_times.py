"""The numbers and timestamps of a label table."""

from datetime import datetime
from pathlib import Path

import polars as pl

from strainwise.errors import StrainwiseError
from strainwise.io import stamps
from strainwise.io.cells import assumed_mark, decimal_mark, numbers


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
