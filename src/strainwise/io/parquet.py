"""Parquet, as Strainwise, pandas and others write it. A unit is the `unit` entry of a field's metadata."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from strainwise import units
from strainwise.io.headings import clean_unit, split_unit, time_unit
from strainwise.io.table import TIME, Array, Block, Table, distinct
from strainwise.recording import Recording


def tables(path: Path) -> Iterator[list[Table]]:
    with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:

        def batches(columns: list[str], rows: int | None) -> Any:
            if rows is None or rows >= file.metadata.num_rows:
                return [file.read(columns, use_threads=False)]
            return file.iter_batches(rows, columns=columns, use_threads=False)

        yield [arrow_table(file.schema_arrow, batches)]


def arrow_table(schema: Any, batches: Any) -> Table:
    fields = {}
    for field in schema:
        name, unit = split_unit(field.name)
        if field.metadata and b"unit" in field.metadata:
            name, unit = field.name, clean_unit(field.metadata[b"unit"])
        fields[field.name] = (name, unit)
    numeric = [f.name for f in schema if pa.types.is_floating(f.type) or pa.types.is_integer(f.type)]
    stamps = [f.name for f in schema if pa.types.is_timestamp(f.type)]
    named = [key for key in numeric if time_unit(*fields[key]) is not None]
    clock = next(iter(stamps + named), None)
    keys = [key for key in numeric if key != clock]
    columns = dict(zip(distinct(fields[key][0] for key in keys), keys, strict=True))
    unit = time_unit(*fields[clock]) if clock in named else "s"
    scale = units.factor(unit or "s", "s")

    def load(names: Sequence[str], rows: int | None) -> Iterator[Block]:
        wanted = {name: clock if name == TIME else columns[name] for name in names}
        for batch in batches(list(wanted.values()), rows):
            block = {name: batch[key].to_numpy(zero_copy_only=False) for name, key in wanted.items()}
            if TIME in block and scale != 1:
                block[TIME] = block[TIME] * scale
            yield block

    zone = datetime(1970, 1, 1, tzinfo=UTC) if stamps and schema.field(clock).type.tz else None
    return Table(
        {name: fields[key][1] for name, key in columns.items()},
        load,
        timed=bool(clock),
        start=zone,
        bare=not unit,
    )


def write(pieces: Iterator[tuple[Array, Recording]], path: Path) -> None:
    writer = None
    try:
        for times, piece in pieces:
            zone = "UTC" if piece.start and piece.start.tzinfo else None
            kind = pa.timestamp("ns", zone) if times.dtype.kind == "M" else pa.float64()
            if writer is None:
                fields = [pa.field("time", kind)]
                for c in piece.channels:
                    fields.append(
                        pa.field(c.name, pa.from_numpy_dtype(c.values.dtype), metadata={"unit": c.unit or ""})
                    )
                writer = pq.ParquetWriter(path, pa.schema(fields), compression="zstd", use_dictionary=False)
            arrays = [times, *(np.ascontiguousarray(c.values) for c in piece.channels)]
            writer.write_table(pa.table(arrays, schema=writer.schema))
    finally:
        if writer is not None:
            writer.close()
