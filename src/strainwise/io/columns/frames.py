"""Typed tables: what Parquet files and pandas frames have in common."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
import pyarrow as pa

from strainwise.channel import Channel
from strainwise.dsp.alignment.grid import on_one_clock
from strainwise.errors import StrainwiseError, needs_extra
from strainwise.io.columns.assembly import Assembled, assemble
from strainwise.io.columns.group import TIME, Array, Block, Group, distinct
from strainwise.io.columns.headings import (
    Column,
    Kind,
    check_unstacked,
    clean_unit,
    counts_rows,
    find_clocks,
    split_units,
    time_unit,
)
from strainwise.io.columns.timeline import needs_unit, time_column
from strainwise.io.text.cells import day_first, kind_of, timestamps, zone_of

if TYPE_CHECKING:
    import pandas as pd

Batches = Callable[[list[str], int | None], Iterable[Any]]
"""Yields Arrow batches of the named fields, of about so many rows."""


def arrow_group(schema: Any, batches: Batches) -> Group:
    notes = {key: json.loads((schema.metadata or {}).get(key, b"{}")) for key in (b"pandas", b"PANDAS_ATTRS")}
    index, stated = notes[b"pandas"].get("index_columns", []), notes[b"PANDAS_ATTRS"].get("units")
    fields = sorted(schema, key=lambda field: field.name not in index)

    def head(position: int) -> pl.Series:
        key = fields[position].name
        return next((pl.Series(batch[key]) for batch in batches([key], 150)), pl.Series([]))

    headings = [
        _stated(field, stated if isinstance(stated, dict) else {}) or split
        for field, split in zip(fields, split_units([field.name for field in fields]), strict=True)
    ]
    columns = []
    for i, (field, name) in enumerate(zip(fields, distinct(name for name, _ in headings), strict=True)):
        kind = _kind(field.type)
        if kind == "text" and (time_unit(name, None) is not None or field.name in index):
            kind = "stamp" if kind_of(str(next(iter(head(i)), ""))) == "stamp" else kind
        columns.append(Column(i, name, headings[i][1], kind, unnamed=field.name in index))

    def sample(column: Column) -> Array:
        return head(column.index).cast(pl.Float64).to_numpy()

    clock = next(iter(find_clocks(columns, sample)), None)
    channels = {
        c.name: c for c in columns if c.kind == "number" and c != clock and not c.name.startswith("__index_")
    }
    skipped = {
        c.name: "is a clock" if c == clock else "is not numeric" for c in columns if c.name not in channels
    }

    def load(names: Sequence[str], rows: int | None) -> Iterator[Block]:
        wanted = {name: clock if name == TIME and clock else channels[name] for name in names}
        for batch in batches([fields[column.index].name for column in wanted.values()], rows):
            series = {name: pl.Series(batch[fields[c.index].name]) for name, c in wanted.items()}
            yield {n: _times(s, wanted[n]) if n == TIME else _values(s) for n, s in series.items()}

    table = Group({name: column.unit for name, column in channels.items()}, load, skipped=skipped)
    if clock is None:
        return table
    check_unstacked(columns, clock, lambda column: head(column.index).to_list(), "The table")
    start = None
    if clock.kind == "stamp" and (first := next(iter(head(clock.index)), None)) is not None:
        zone = zone_of(first) if isinstance(first, str) else first.tzinfo
        start = datetime(1970, 1, 2, tzinfo=zone) if zone else None
    doubtful = (
        clock.bare
        and time_unit(clock.name, clock.unit) is None
        and (pa.types.is_integer(fields[clock.index].type) or counts_rows(sample(clock)))
    )
    return replace(table, timed=True, bare=clock.bare, doubtful=doubtful, start=start)


def _stated(field: Any, units: Mapping[str, str | None]) -> tuple[str, str | None] | None:
    metadata = field.metadata or {}
    if b"unit" in metadata or b"units" in metadata:
        return field.name, clean_unit(metadata.get(b"unit") or metadata.get(b"units"))
    return (field.name, clean_unit(units[field.name])) if field.name in units else None


def _kind(kind: Any) -> Kind:
    types = pa.types
    if types.is_floating(kind) or types.is_integer(kind) or types.is_decimal(kind) or types.is_boolean(kind):
        return "number"
    return (
        "stamp"
        if types.is_timestamp(kind)
        else "daytime"
        if types.is_duration(kind) or types.is_time(kind)
        else "text"
    )


def _values(series: pl.Series) -> Array:
    return (series if series.dtype.is_float() else series.cast(pl.Float64)).to_numpy()


def _times(series: pl.Series, clock: Column) -> Array:
    if clock.kind == "number":
        ticks = series.to_numpy() if series.dtype.is_integer() else _values(series)
        return ticks if clock.seconds == 1 else ticks.astype(float) / (1 / clock.seconds)
    if clock.kind == "daytime":
        ticks = (
            (series if series.dtype == pl.Time else series.dt.total_nanoseconds()).cast(pl.Int64).to_numpy()
        )
        return ticks / 1e9
    if series.dtype != pl.Datetime:
        text = series.cast(pl.String)
        if (order := day_first(text.drop_nulls().gather_every(max(len(text) // 200, 1)))) is None:
            raise StrainwiseError(
                f"{text[0]} may have the day or the month first. Store the times as timestamps."
            )
        series = timestamps(text, order)
    return series.to_numpy()


def from_pandas(
    frame: pd.DataFrame, rate: float | None, units: Mapping[str, str | None], name: str
) -> Assembled:
    with needs_extra("pandas", "A pandas frame"):
        import pandas as pd
    if not isinstance(frame, pd.DataFrame | pd.Series):
        raise StrainwiseError(f"Give a pandas frame, not a value of type {type(frame).__name__}.")
    frame = frame.to_frame() if frame.ndim == 1 else frame  # type: ignore[operator]
    stated = {str(key): unit for key, unit in {**frame.attrs.get("units", {}), **units}.items()}
    frame = frame.set_axis(distinct(map(str, frame.columns)), axis="columns")
    objects = [key for key, kind in frame.dtypes.items() if kind == np.dtype(object)]
    frame = frame.assign(**{str(key): _typed(frame[key]) for key in objects})
    frame.attrs = {}
    # Row numbers show where `dropna` took rows out, and where `concat` joined two runs.
    numbered = frame.index.name is None and frame.index.dtype.kind == "i"
    broken = numbered and len(frame) > 2 and 0.75 <= np.mean(np.diff(frame.index) == 1) < 1
    keep_index = frame.index.name not in frame.columns and (broken or not numbered)
    arrow = pa.Table.from_pandas(frame, preserve_index=keep_index)
    schema = arrow.schema.with_metadata(
        {**arrow.schema.metadata, b"PANDAS_ATTRS": json.dumps({"units": stated})}
    )
    table = arrow_group(schema, lambda keys, rows: [arrow[:rows]])
    for unknown in units.keys() - table.units.keys():
        raise StrainwiseError(f"A unit is given for {unknown!r}, which is not a numeric column of the frame.")
    channels, start, origin = next(assemble([table], None, rate, None, name))
    # The caller may go on to change the frame.
    return tuple(replace(c, values=c.values.copy()) for c in channels), start, origin


def _typed(column: pd.Series[Any]) -> pd.Series[Any]:
    try:
        return column.astype(float)
    except (TypeError, ValueError):
        return column.astype(str)


def to_pandas(channels: Sequence[Channel], start: datetime | None, origin: float, name: str) -> pd.DataFrame:
    with needs_extra("pandas", "A pandas frame"):
        import pandas as pd
    if not (channels and (aligned := on_one_clock(channels, name))):
        raise StrainwiseError(f"{name} holds no samples.")
    index = pd.Index(time_column(aligned[0].times(), start, origin), name="time")
    if isinstance(index, pd.DatetimeIndex) and start and start.tzinfo:
        index = index.tz_localize("UTC").tz_convert(start.tzinfo)
    frame = pd.DataFrame({channel.name: channel.values for channel in aligned}, index, copy=True)
    frame.attrs["units"] = {channel.name: channel.unit for channel in aligned}
    if needs_unit(aligned[0].rate, start):
        frame.attrs["units"]["time"] = "s"
    return frame
