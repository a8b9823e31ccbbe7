"""From the layout of a text table to its channels and their times."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property, partial

import numpy as np
import polars as pl

from strainwise.io.columns.group import CATMAN_NO_VALUE, TIME, Array, Block, Group
from strainwise.io.columns.headings import Column, check_unstacked, counts_rows, find_clocks, time_unit
from strainwise.io.text.cells import DATE, day_first, daytimes, moment, numbers, timestamps, zone_of
from strainwise.io.text.layout import Layout
from strainwise.io.text.rows import LINE, Body

_DAY = 86_400.0


def layout_groups(layout: Layout) -> list[Group]:
    """Each channel goes by the nearest time column to its left, or else by the first one."""
    sample = partial(_sample, layout)
    clocks = find_clocks(layout.columns, sample)
    for clock in clocks[:1]:
        check_unstacked(layout.columns, clock, layout.cells, layout.source.path.name)
    skipped = {c.name: "holds text" for c in layout.columns if c.kind == "text" and not c.unnamed}
    skipped |= {c.name: "holds settings beside the samples" for c in layout.columns if c.kind == "settings"}
    skipped |= {
        c.name: "is a clock" for c in layout.columns if c in clocks or c.kind in ("stamp", "date", "daytime")
    }
    groups: dict[Column | None, list[Column]] = {}
    for column in layout.columns:
        numeric = column.kind == "number" or (column.numeric and not column.unnamed)
        if (
            column.index == 0
            and column.unnamed
            and numeric
            and len(layout.columns) > 1
            and counts_rows(sample(column))
        ):
            skipped[column.name] = "counts the rows"
        elif numeric and column not in clocks:
            left = [clock for clock in clocks if clock.index < column.index] or clocks[:1]
            groups.setdefault(left[-1] if left else None, []).append(column)
    tables = [body_group(Body(layout, channels, clock)) for clock, channels in groups.items()]
    return [*tables, Group({}, skipped=skipped)]


def _sample(layout: Layout, column: Column) -> Array:
    return numbers(pl.Series(layout.cells(column)[:150]), layout.marks.get(column.index, ".")).to_numpy()


def body_group(body: Body, catman: bool = False) -> Group:
    columns = {column.name: column for column in body.channels}
    times = _Times(body, body.clock) if body.clock else None

    def load(names: Sequence[str], rows: int | None) -> Iterator[Block]:
        wanted = [columns[name] for name in names if name != TIME]
        latest = None
        for frame in body.frames(wanted + (times.columns if times else [])):
            block = {c.name: frame[str(c.index)].to_numpy() for c in wanted}
            if catman:
                block = {name: np.where(v == CATMAN_NO_VALUE, np.nan, v) for name, v in block.items()}
            if times and TIME in names:
                block[TIME] = times.of(frame, latest)
                latest = block[TIME][-1]
            yield block

    units = {name: column.unit for name, column in columns.items()}
    if times is None:
        return Group(units, load)
    clock = times.clock
    doubtful = (
        clock.unnamed
        and clock.bare
        and (
            all(cell.isdigit() for cell in body.layout.cells(clock))
            or counts_rows(_sample(body.layout, clock))
        )
    )
    return Group(units, load, timed=True, bare=clock.bare, doubtful=doubtful, start=times.start())


@dataclass(frozen=True)
class _Times:
    """A time column, with the column of dates that goes with a time of day."""

    body: Body
    clock: Column

    @cached_property
    def columns(self) -> list[Column]:
        dates = [c for c in self.body.layout.columns if c.kind == "date" and self.clock.kind == "daytime"]
        return [*dates[:1], self.clock]

    @property
    def dated(self) -> bool:
        return self.columns[0].kind in ("stamp", "date")

    def start(self) -> datetime | None:
        layout = self.body.layout
        if self.dated:
            zone = zone_of(next(filter(None, layout.cells(self.clock)), ""))
            return datetime(1970, 1, 2, tzinfo=zone) if zone and self.day_first is not None else None
        # Beside a clock in seconds, a column of timestamps says when the recording starts.
        beside = [c for c in layout.columns if c.kind == "stamp" and time_unit(c.name, None) is not None]
        if not beside or self.clock.kind != "number" or (order := day_first(layout.cells(beside[0]))) is None:
            return None
        cell, seconds = layout.cells(beside[0])[0], layout.cells(self.clock)[0]
        first = moment(cell, order)
        origin = numbers(pl.Series([seconds]), layout.marks.get(self.clock.index, "."))[0]
        if first is None or origin is None or abs(origin * self.clock.seconds) > 1e8:
            return None
        return first - timedelta(seconds=origin * self.clock.seconds)

    @cached_property
    def day_first(self) -> bool | None:
        """If no date settles it, the reading that makes the recording shorter. None if that is a tie too."""
        column = self.columns[0]
        order = day_first(self.body.layout.cells(column))
        if order is not None:
            return order
        found = (frame[str(column.index)].str.extract(f"^({DATE})") for frame in self.body.frames([column]))
        dates = pl.concat([each.drop_nulls().unique() for each in found]).unique()
        if (order := day_first(dates)) is not None:
            return order
        by_day, by_month = (np.ptp(timestamps(dates, each).to_numpy()) for each in (True, False))
        if by_day != by_month:
            return bool(by_day < by_month)
        self.body.warn(
            f"{dates[0]} may have the day or the month first, so the start of the "
            "recording counts as unknown. Where the date matters, write it as year-month-day."
        )
        return None

    def of(self, frame: pl.DataFrame, latest: float | None) -> Array:
        cells = frame[str(self.clock.index)]
        if self.dated:
            if len(self.columns) > 1:
                cells = frame[str(self.columns[0].index)] + " " + cells
            times = timestamps(cells, self.day_first is not False)
        else:
            times = cells if self.clock.kind == "number" else daytimes(cells)
        if times.has_nulls():
            row = times.is_null().arg_true()[0]
            what = f"has {cells[row][:40]!r} for its time" if cells[row] else "has values but no time"
            raise self.body.fault(frame[LINE][row], what)
        values = times.to_numpy()
        if self.clock.kind == "number":
            return values if self.clock.seconds == 1 else values / (1 / self.clock.seconds)
        if not self.dated:  # A time of day starts again at midnight.
            return np.unwrap(
                np.concatenate([values[:1] if latest is None else [latest], values]), period=_DAY
            )[1:]
        if self.day_first is None:
            day = timestamps(pl.Series(self.body.layout.cells(self.columns[0])[:1])).to_numpy()
            return np.asarray((values - day.astype("datetime64[D]")) / np.timedelta64(1, "s"))
        return values
