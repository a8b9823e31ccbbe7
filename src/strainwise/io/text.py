"""Delimited text."""

import csv
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from strainwise.io.delimited import layout_tables
from strainwise.io.dialects import DIALECTS
from strainwise.io.headings import as_text, join_unit
from strainwise.io.layout import find_layout
from strainwise.io.source import Source
from strainwise.io.table import Array, Table
from strainwise.recording import Recording


def tables(path: Path) -> Iterator[list[Table]]:
    source = Source.of(path)
    first = source.lines[0].lstrip('"') if source.lines else ""
    dialect = next((reader for mark, reader in DIALECTS.items() if first.startswith(mark)), None)
    yield dialect(source) if dialect else layout_tables(find_layout(source))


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
