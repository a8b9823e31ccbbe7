"""Parquet, as Strainwise, pandas and others write it. A unit is the `unit` entry of a field's metadata."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from strainwise.io.columns.frames import arrow_group
from strainwise.io.columns.group import Array, Group
from strainwise.io.columns.timeline import needs_unit
from strainwise.recording import Recording

_NOTES = b"strainwise.notes"  # Not in the schema, which is written before the last piece is known.


def groups(path: Path) -> Iterator[list[Group]]:
    with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20, page_checksum_verification=True) as file:

        def batches(columns: list[str], rows: int | None) -> Any:
            if rows is None or rows >= file.metadata.num_rows:
                return [file.read(columns, use_threads=False)]
            return file.iter_batches(rows, columns=columns, use_threads=False)

        notes = json.loads((file.metadata.metadata or {}).get(_NOTES, b"{}"))
        yield [replace(arrow_group(file.schema_arrow, batches), notes=notes)]


def write(pieces: Iterator[tuple[Array, Recording]], path: Path) -> None:
    with ExitStack() as stack:
        writer = None
        for times, piece in pieces:
            clock = pl.Series("time", times)
            if times.dtype.kind == "M" and piece.start and piece.start.tzinfo:
                clock = clock.dt.replace_time_zone("UTC")
            table = pl.DataFrame([clock, *(pl.Series(c.name, c.values) for c in piece.channels)]).to_arrow()
            if writer is None:
                fields = [table.field(c.name).with_metadata({"unit": c.unit or ""}) for c in piece.channels]
                schema = pa.schema(
                    [
                        table.field("time").with_metadata(
                            {"unit": "s"} if needs_unit(piece.rate, piece.start) else {}
                        ),
                        *fields,
                    ]
                )
                options = {"compression": "zstd", "use_dictionary": False, "write_page_checksum": True}
                writer = stack.enter_context(pq.ParquetWriter(path, schema, **options))
            writer.write_table(table.cast(writer.schema))
        if writer and (notes := {c.name: str(c.estimate) for c in piece.channels if c.estimate}):
            writer.add_key_value_metadata({_NOTES: json.dumps(notes)})
