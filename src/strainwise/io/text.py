"""Delimited text."""

import csv
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from strainwise.io.headings import as_text, join_unit
from strainwise.io.parquet import arrow_table
from strainwise.io.table import Array, Table
from strainwise.recording import Recording


def tables(path: Path) -> Iterator[list[Table]]:
    table = pl.read_csv(path, try_parse_dates=True, infer_schema_length=None).to_arrow()
    yield [arrow_table(table.schema, lambda columns, rows: [table])]


def write(pieces: Iterator[tuple[Array, Recording]], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        for number, (times, piece) in enumerate(pieces):
            if number == 0:
                headings = (as_text(join_unit(c.name, c.unit)) for c in piece.channels)
                csv.writer(file, lineterminator="\n").writerow(["time", *headings])
                file.flush()
            columns = [times, *(channel.values for channel in piece.channels)]
            frame = pl.DataFrame({str(i): column for i, column in enumerate(columns)}, nan_to_null=True)
            zone = "Z" if piece.start and piece.start.tzinfo else ""
            frame.write_csv(file, include_header=False, datetime_format=f"%Y-%m-%dT%H:%M:%S%.9f{zone}")
