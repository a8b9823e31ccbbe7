"""The values in the body of a text table: quickly where a block is clean, and cell by cell where not."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import polars as pl

from strainwise.errors import StrainwiseError, warn
from strainwise.io.columns.headings import Column, clean_unit
from strainwise.io.text.cells import NO_VALUE, kind_of, numbers
from strainwise.io.text.layout import Layout, settled_mark
from strainwise.io.text.lines import SPACES, Row, split_rows
from strainwise.units import quantity

LINE = "line"
_BLANKS = " \t\r\0\x1a\u00a0"


@dataclass(frozen=True)
class Body:
    """The rows of some `channels` and their `clock`. `notes` matches the first cell of rows to pass over.

    Without a clock, a row of empty cells is a missing sample, unless the format uses such `spacers`.
    """

    layout: Layout
    channels: Sequence[Column]
    clock: Column | None
    notes: str = r"^(?:#(?: |$)|//|%|```|TOA5$)"
    spacers: bool = False

    def frames(self, wanted: Sequence[Column]) -> Iterator[pl.DataFrame]:
        """Floats or text, named by the column's index, and each row's `LINE`."""
        wanted, line = list(dict.fromkeys([*wanted, *filter(None, [self.clock])])), self.layout.skip + 1
        waiting = pl.DataFrame()
        for block, following in pairwise(chain(self.layout.source.blocks(self.layout.skip), [None])):
            assert block is not None
            ends = int(np.count_nonzero(np.frombuffer(block, np.uint8) == 10))
            frame = self._quick(block, ends + (not block.endswith(b"\n")), wanted, line)
            filled = len(frame) if frame is not None else 0
            if frame is None:
                frame, filled = self._careful(block, wanted, line, last=following is None)
            line += ends
            # Rows of empty cells are missing samples, unless nothing follows them.
            if filled:
                yield pl.concat([waiting, frame[:filled]]) if len(waiting) else frame[:filled]
            waiting = frame[filled:] if filled or not len(waiting) else pl.concat([waiting, frame])

    def _quick(self, block: bytes, rows: int, wanted: list[Column], line: int) -> pl.DataFrame | None:
        layout, separator = self.layout, self.layout.separator.encode()
        parsed = {self.clock or self.channels[0], *wanted}  # A word in the first marks a note or a total.
        floats = {column.index for column in parsed if column.numeric}
        mark, *others = {layout.marks.get(index, ".") for index in floats} or {"."}
        if others or layout.separator in (SPACES, mark) or (mark == "," and b"." in block):
            return None
        # Polars does not check the rows' lengths when it reads only some columns.
        width = block[: block.find(b"\n")].count(separator) + 1
        separators = np.count_nonzero(np.frombuffer(block, np.uint8) == separator[0])
        last = max(column.index for column in (*self.channels, *parsed))
        if separators != rows * (width - 1) or not last < width <= len(layout.columns):
            return None
        try:
            frame = pl.read_csv(
                block,
                has_header=False,
                separator=layout.separator,
                schema={str(i): pl.Float64 if i in floats else pl.String for i in range(width)},
                columns=sorted(column.index for column in parsed),
                decimal_comma=mark == ",",
                quote_char='"' if b'"' in block else None,
                encoding="utf8-lossy",
            )
        except pl.exceptions.PolarsError:
            return None
        required = [self.clock] if self.clock else parsed
        if len(frame) != rows or any(frame[str(column.index)].has_nulls() for column in required):
            return None
        if self.clock and self.clock.kind != "number":
            frame = frame.with_columns(pl.col(pl.String).str.strip_chars(_BLANKS))
            if not frame[str(self.clock.index)].str.contains("^[0-9]").all():
                return None
        return frame.select(*(str(c.index) for c in wanted), (pl.int_range(rows) + line).alias(LINE))

    def _careful(self, block: bytes, wanted: list[Column], line: int, last: bool) -> tuple[pl.DataFrame, int]:
        """The rows of a block, and how many of them come before any empty ones at its end."""
        own = list(dict.fromkeys([*filter(None, [self.clock]), *self.channels]))
        frame = self._cells(self.layout.source.decode(block), line, {*own, *wanted})
        cells = [pl.col(str(column.index)) for column in own]
        empty = pl.all_horizontal(cell == "" for cell in cells)
        valued = pl.any_horizontal(cell.str.contains(r"^[^A-Za-z0-9]{0,2}\d") for cell in cells)
        worded = ~cells[0].str.contains(r"\d") & ~cells[0].str.contains(NO_VALUE)
        frame = frame.filter(~pl.col("first").str.contains(self.notes))
        self._check_headings(frame.filter(~valued, *(cell != "" for cell in cells)), own[0])
        if self.clock:
            frame = frame.filter(valued)
            worded |= cells[0] == ""
        else:
            headings = pl.all_horizontal(c.str.starts_with(o.name) for c, o in zip(cells, own, strict=True))
            frame = self._without_blank_lines(frame.filter(~headings), empty)
        if last:
            frame = self._without_footer(frame, worded | (empty if not self.clock else False), valued)
        self._check_lengths(frame.filter(valued), cut=line + block.count(b"\n") if last else None)
        values = [
            self._numbers(frame, column) if column.numeric else frame[str(column.index)] for column in wanted
        ]
        filled = frame.select((~empty).arg_true().max()).item()
        return pl.DataFrame([*values, frame[LINE]]), 0 if filled is None else filled + 1

    def _cells(self, text: str, line: int, columns: set[Column]) -> pl.DataFrame:
        separator = self.layout.separator
        lines = [each if each.strip(" \r") else "" for each in text.removesuffix("\n").split("\n")]
        if '"' in text:
            try:
                numbered, rows = zip(
                    *split_rows([each.rstrip("\r") for each in lines], separator, line), strict=True
                )
            except csv.Error as error:
                raise self.fault(line, f"or a later one cannot be split into cells ({error})") from error
            parts = pl.DataFrame({LINE: numbered, "all": pl.Series(rows, dtype=pl.List(pl.String))})
            if len(rows) < len(lines):
                self._check_quotes(zip(numbered, rows, strict=True))
        else:
            each = pl.first().str.strip_chars_end("\r\0\x1a")
            split = each.str.extract_all(r"[^ \t]+") if separator == SPACES else each.str.split(separator)
            parts = pl.DataFrame([lines]).select((pl.int_range(pl.len()) + line).alias(LINE), all=split)
            parts = parts.with_columns(pl.when(pl.col("all") != [""]).then("all").otherwise([]).alias("all"))

        def cell(index: int) -> pl.Expr:
            return pl.col("all").list.get(index, null_on_oob=True).str.strip_chars(_BLANKS).fill_null("")

        return parts.with_columns(*(cell(c.index).alias(str(c.index)) for c in columns), first=cell(0))

    def _check_headings(self, worded: pl.DataFrame, first: Column) -> None:
        """Exports that were joined repeat their header. Another header would mix channels or units."""
        header = _letters(self.layout.source.lines[: self.layout.skip])
        rows = worded.unique("all", maintain_order=True, keep="first").select(LINE, str(first.index), "all")
        for line, cell, cells in rows.iter_rows():
            heads = cell.lstrip("\ufeff").startswith(first.name) or quantity(clean_unit(cell)) == "time"
            if heads and _letters(cells) not in header:
                raise StrainwiseError(
                    f"{self.layout.source.path}: line {line} heads a further table, with other names or "
                    "units. Save each table as a file of its own."
                )

    def _check_quotes(self, rows: Iterable[Row]) -> None:
        """A remark may run over several lines, but lines of samples inside one were swallowed."""
        separators = len(self.layout.columns) - 1
        for line, cells in rows:
            inner = (each for cell in cells for each in cell.split("\n")[1:])
            if any(
                each.lstrip("-")[:1].isdigit() and each.count(self.layout.separator) >= separators
                for each in inner
            ):
                raise self.fault(line, "opens a quote that it does not close")

    def _without_blank_lines(self, frame: pl.DataFrame, empty: pl.Expr) -> pl.DataFrame:
        blank = ((pl.col("all").list.len() < min(2, len(self.layout.columns))) | self.spacers) & empty
        inner = frame.filter(blank & ~empty.shift(-1, fill_value=True))
        if len(self.layout.columns) == 1 and len(inner):
            self.warn(f"empty lines, such as line {inner[LINE][0]}, are not counted as samples.")
        return frame.filter(~blank)

    def _without_footer(self, frame: pl.DataFrame, worded: pl.Expr, valued: pl.Expr) -> pl.DataFrame:
        """Totals and remarks below the table are not samples."""
        last = frame.select((~worded).arg_true().max()).item()
        kept = 0 if last is None else last + 1
        if len(sums := frame[kept:].filter(valued)):
            if len(sums) > 20:
                return frame
            self.warn(f"the rows from line {sums[LINE][0]} on are a footer, and are left out.")
        return frame[:kept]

    def _check_lengths(self, frame: pl.DataFrame, cut: int | None) -> None:
        """A row with too few or too many cells may have its values under the wrong headings."""
        columns, count = self.layout.columns, pl.col("all").list.len()
        needed = max((c.index for c in columns if c.kind == "number" or c == self.clock), default=0) + 1
        if len(short := frame.filter(count < min(needed, max(c.index for c in self.channels) + 1))):
            line, found = short[LINE][-1], len(short["all"][-1])
            if line == cut or self.layout.separator == SPACES:
                raise self.fault(line, f"has {found} of {needed} values, so the file seems cut short")
            self.warn(f"short rows, such as line {line}, have missing values at their end.")
        named = max((c.index for c in columns if not c.unnamed or c.kind != "empty"), default=0) + 1
        for line, cells in (
            frame.filter(count > named)
            .select(LINE, pl.col("all").list.slice(needed))
            .filter(pl.col("all").list.join("").str.contains("[0-9]"))
            .iter_rows()
        ):
            if any(cell.strip() for cell in cells[named - needed :]) and "number" in map(
                kind_of, map(str.strip, cells)
            ):
                raise self.fault(line, f"has {needed + len(cells)} cells, but the table has {named} columns")

    def _numbers(self, frame: pl.DataFrame, column: Column) -> pl.Series:
        cells = frame[str(column.index)]
        mark = self.layout.marks.get(column.index)
        if mark is None:
            marked = cells.filter(cells.str.contains("[.,]")).head(200).to_list()
            mark = settled_mark([*marked, "0"], column, self.layout.source) if marked else "."
        values = numbers(cells, mark)
        odd = frame.filter(values.is_null()).select(LINE, cell=str(column.index))
        odd = odd.filter(~pl.col("cell").str.contains(NO_VALUE))
        if column.kind == "empty" and values.null_count() == len(values):
            return values  # A column of remarks.
        if len(wrong := odd.filter(pl.col("cell").str.contains(r"\d"))):
            raise self.fault(
                wrong[LINE][0], f"has {wrong['cell'][0][:40]!r} for {column.name!r}, which is not a number"
            )
        if len(odd) and column != self.clock:
            line, cell = odd.row(0)
            self.warn(
                f"words in {column.name!r}, such as {cell[:40]!r} on line {line}, count as missing values."
            )
        return values

    def warn(self, what: str) -> None:
        warn(f"{self.layout.source.path.name}: {what}")

    def fault(self, line: int, what: str) -> StrainwiseError:
        return StrainwiseError(f"{self.layout.source.path}: line {line} {what}. Correct or delete that line.")


def _letters(texts: Iterable[str]) -> str:
    return "".join(filter(str.isalnum, "".join(texts)))
