"""Find a text table's separator, headings, units and first row from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile
from statistics import multimode

from strainwise.errors import StrainwiseError, warn
from strainwise.io.columns.group import MAX_CHANNELS, distinct
from strainwise.io.columns.headings import (
    Column,
    Kind,
    clean_unit,
    from_text,
    is_unit,
    split_unit,
    split_units,
    time_unit,
)
from strainwise.io.text.cells import assumed_mark, decimal_mark, kind_of
from strainwise.io.text.lines import HEAD_LINES, SPACES, Row, TextFile, split_rows

_VALUES = ("number", "stamp", "date", "daytime")


class NoSamplesError(StrainwiseError):
    """The text holds no table of numbers."""


@dataclass(frozen=True)
class Layout:
    """`sample` holds the first data rows, and `marks` the decimal mark of each column that shows one."""

    source: TextFile
    separator: str
    skip: int
    columns: list[Column]
    sample: list[list[str]]
    marks: dict[int, str] = field(default_factory=dict)

    def cells(self, column: Column) -> list[str]:
        return _column(self.sample, column.index)


def find_layout(source: TextFile, separator: str | None = None) -> Layout:
    separator = separator or _separator(source)
    rows = [row for row in split_rows(source.lines, separator) if any(row[1])]
    recent = [cells for _, cells in rows[-40:] if _has_value(cells)][-9:]
    if not recent:
        raise NoSamplesError(
            f"{source.path} holds no samples: there is no row of numbers in its first {HEAD_LINES} lines. "
            "Check that it is a recording, and export it again."
        )
    width = max(multimode(map(len, recent[-7:])))
    recent = [cells for cells in recent if len(cells) >= width]
    if width > MAX_CHANNELS:
        raise StrainwiseError(f"{source.path} has {width} columns. Save it with a row for each sample.")
    kinds = {i: kind for i in range(width) if (kind := _kind(_column(recent, i))) in _VALUES}
    is_data: list[bool] = []
    for _, cells in rows:
        is_data.append(_is_data(cells, kinds))
        if is_data[-4:] == [True] * 4:
            break
    if not any(is_data):
        raise NoSamplesError(f"{source.path} holds no column of numbers. Check that it is a recording.")
    first = next((i for i, pair in enumerate(pairwise(is_data)) if all(pair)), is_data.index(True))
    if is_data[first + 1 :][:1] == [True] and _numbers_columns(rows[first][1], recent):
        is_data[first], first = False, first + 1
    above = [(i, _headings(source, rows[i], separator, kinds)) for i in range(first) if not is_data[i]]
    at, names, units = _header(above, kinds, source)
    if separator == SPACES and len(names) > width:
        if time_unit(*split_unit(names[0])) is not None:
            raise StrainwiseError(
                f"{source.path}: the header has {len(names)} words for {width} columns. Put quotes round "
                "names with spaces, or separate the columns by tabs."
            )
        at, names, units = -1, [], None  # A title.
    if at >= 0 and _may_be_prose(source.lines[rows[at][0] - 1], names, units, separator):
        warn(
            f"{source.path.name}: the comment on line {rows[at][0]} has a word for each column, and is "
            "read as their names. If it is only a comment, delete it. If not, delete its first sign."
        )
    first = is_data.index(True, at + 1)
    if at < 0:  # A short row of numbers above a table without a header is a setting.
        first = next(
            (i for i in range(first, len(is_data)) if is_data[i] and len(rows[i][1]) > max(kinds)), first
        )
    skip = rows[first][0] - 1
    while width == 1 and skip and source.lines[skip - 1] == '""':  # How pandas writes a lone missing value.
        skip -= 1
    return make_layout(source, separator, skip, names, units)


def make_layout(
    source: TextFile, separator: str, skip: int, names: Sequence[str], units: Sequence[str] | None
) -> Layout:
    """The layout of a table whose header is known. Without a row of `units`, headings may hold them."""
    rows = [cells for _, cells in split_rows(source.lines[skip:], separator) if any(cells)]
    sample = [cells for cells in rows[:150] + rows[150:][-50:] if _has_value(cells)] or rows[:1]
    if not sample:
        raise StrainwiseError(f"{source.path} holds no samples. Copy or export it again.")
    width = max(len(names), Counter(map(len, sample)).most_common(1)[0][0])
    headings = [" ".join(from_text(name).splitlines()) for name in names] + [""] * (width - len(names))
    found = split_units(headings)
    for i, unit in enumerate(map(clean_unit, (units or [])[:width])):
        if unit and not (headings[i].endswith("]") and found[i][0] != headings[i]):
            found[i] = headings[i], unit
    titles = distinct(name or f"column_{i + 1}" for i, (name, _) in enumerate(found))
    columns = [
        Column(i, title, unit, _kind(_column(sample, i)), unnamed=not name)
        for i, (title, (name, unit)) in enumerate(zip(titles, found, strict=True))
    ]
    columns = _with_settings(columns, sample[-1])
    numeric = {c: _column(sample, c.index) for c in columns if c.kind == "number"}
    shown = {column: decimal_mark(cells) for column, cells in numeric.items()}
    usual = Counter(filter(None, shown.values())).most_common(1)
    marks = {}
    for column, cells in numeric.items():
        if mark := shown[column] or (usual[0][0] if usual else None):
            marks[column.index] = mark
        elif any("." in cell or "," in cell for cell in cells):
            marks[column.index] = settled_mark(cells, column, source)
    return Layout(source, separator, skip, columns, sample, marks)


def _with_settings(columns: list[Column], last: list[str]) -> list[Column]:
    """Oscilloscopes list settings beside the samples: a short column of words, then short ones of values."""
    found: list[Column] = []
    for column in columns:
        before = found[-1] if found else None
        apart = column.unnamed or (before is not None and before.unnamed and before.kind == "empty")
        opens = apart and column.kind == "text"
        goes_on = (
            before is not None
            and before.kind == "settings"
            and (column.kind != "empty" or not column.unnamed)
        )
        short = not any(last[column.index : column.index + 1]) and time_unit(column.name, column.unit) is None
        found.append(replace(column, kind="settings") if short and (opens or goes_on) else column)
    return found


def settled_mark(cells: list[str], column: Column, source: TextFile) -> str:
    if mark := decimal_mark(cells) or assumed_mark(cells):
        return mark
    example = next(cell for cell in cells if "." in cell or "," in cell)
    raise StrainwiseError(
        f"{source.path}: in {column.name!r}, the mark in {example} may be decimal or may group thousands. "
        "Save the file without thousands separators, or with another number of decimals."
    )


def _column(rows: list[list[str]], index: int) -> list[str]:
    return [cells[index] for cells in rows if index < len(cells)]


def _has_value(cells: list[str]) -> bool:
    return any(kind_of(cell) in _VALUES for cell in cells)


def _kind(cells: list[str]) -> Kind:
    counts = Counter(map(kind_of, cells))
    if counts["stamp"]:  # Spreadsheets leave out the time at midnight.
        counts["stamp"] += counts.pop("date", 0)
    del counts["empty"]
    return max(counts, key=lambda kind: (counts[kind], kind != "text"), default="empty")


def _separator(source: TextFile) -> str:
    """The separator under which the most digits belong to numbers and times."""
    if told := re.fullmatch(r'"?sep=(.)"?[,;\t]*', source.lines[0] if source.lines else "", re.IGNORECASE):
        return told[1]
    lines = [line for line in source.lines if line.strip(" \t,;") and not line.startswith("# ")][-12:]
    scores, tables = {}, {}
    for separator in ("\t", ";", "|", ",", SPACES):
        try:
            tables[separator] = [cells for _, cells in split_rows(lines, separator)]
        except csv.Error:
            tables[separator] = []
        # Titles and notes, which split into another number of cells, have no say.
        usual = Counter(map(len, tables[separator][-9:][::-1])).most_common(1)
        rows = [cells[:200] for cells in tables[separator] if len(cells) == usual[0][0]]
        digits = (sum(map(str.isdigit, cell)) for cells in rows for cell in cells if kind_of(cell) in _VALUES)
        scores[separator] = sum(digits)
    best = max(scores, key=scores.__getitem__)
    if scores[","] < scores[best] or best == "," or any(len(cells) > 1 for cells in tables[best][-3:]):
        return best
    # Each row reads as one number, or as two whole numbers with a comma between them.
    pairs = [cells for cells in tables[","] if len(cells) == 2 and kind_of(cells[1]) == "number"]
    header = [
        *takewhile(
            lambda line: kind_of(line) in ("text", "empty"), filter(None, map(str.strip, source.lines))
        )
    ]
    if not pairs or any(re.match("0[0-9]", cells[1]) for cells in pairs):
        return best
    if header:
        return "," if "," in header[-1] else best
    raise StrainwiseError(
        f"{source.path}: {','.join(pairs[0])} may be one number or two. Add a row of names above it."
    )


def _is_data(cells: list[str], kinds: dict[int, Kind]) -> bool:
    found = [(cells[i], kind_of(cells[i]), kind) for i, kind in kinds.items() if i < len(cells)]
    right = sum(seen == kind or {seen, kind} == {"date", "stamp"} for _, seen, kind in found)
    wrong = sum(seen != "empty" for _, seen, _ in found) - right
    if not right:
        return not wrong and any(cell.strip("-–—") for cell, _, _ in found)
    # Headings may be numbers, but then the first of them is a word.
    spoilt = len(found) == len(kinds) and re.search(r"(?<![\w.])[0-9]", found[0][0])
    named = found[0][1] == "text" and not spoilt
    return right >= wrong and not named and not cells[0].startswith("# ")


def _numbers_columns(cells: list[str], recent: list[list[str]]) -> bool:
    """pandas heads unnamed columns 0, 1, 2."""
    named = cells[1:] if not cells[0] else cells
    whole = any(cell.lstrip("-").isdigit() for cell in recent[-1][len(cells) - len(named) :])
    return named == [str(i) for i in range(len(named))] and len(cells) > 1 and not whole


def _may_be_prose(line: str, names: list[str], units: list[str] | None, separator: str) -> bool:
    """NumPy writes names as a comment. A time column, a unit or the separator tells them from a sentence."""
    if (
        not line.startswith(("#", "%"))
        or units
        or any(split_unit(n)[1] or time_unit(n, None) is not None for n in names)
    ):
        return False
    return (
        ("\t" not in line and len(names) > 1) if separator == SPACES else any(" " in name for name in names)
    )


def _headings(source: TextFile, row: Row, separator: str, kinds: dict[int, Kind]) -> list[str]:
    number, cells = row
    if separator == SPACES:
        line = source.lines[number - 1].lstrip("#% \t").rstrip()
        spaced = re.split(r" *\t *| {2,}", line)
        bracketed = re.split(r"(?<=[\])])\s+", line)
        words = re.findall(r'"[^"]*"|\S+(?: \[[^\]]*\]| \([^)]*\))?', line)
        width = max(kinds) + 1
        cells = next((c for c in (spaced, words, bracketed) if len(c) == width), words)
        if len(cells) == width - 1 and (kinds.get(0), kinds.get(1)) == ("date", "daytime"):
            cells = ["date", *cells]
        loose = any(not re.search(r"[\w%°-]", cell) or cell.endswith((":", "=")) for cell in cells)
        if source.lines[number - 1].startswith(("#", "%")) and (
            loose or 0 < sum(map(str.isdigit, cells)) < len(cells) - 1
        ):
            return [""]  # A sentence, or settings.
        return [cell.strip('"') for cell in cells]
    return [re.sub(r"^[#%] *(?=\S)", "", cells[0]), *cells[1:]]


def _header(
    above: list[tuple[int, list[str]]], kinds: dict[int, Kind], source: TextFile
) -> tuple[int, list[str], list[str] | None]:
    """The position and cells of the row of names, and the row of units. Other rows are titles and notes."""

    def under(cells: list[str]) -> list[str]:
        return [cells[i] for i in kinds if i < len(cells) and cells[i]]

    def are_units(cells: list[str]) -> bool:
        known = [is_unit(cell) or cell[0] + cell[-1] in ("[]", "()") for cell in under(cells)]
        if len(set(under(cells))) < len(known) and max(map(len, cells)) < 7 and cells is not above[0][1]:
            return True
        return 2 * sum(known) >= len(known) > 0 or (bool(known) and cells[0] in ("s", "ms", "sec"))

    def names_time(cells: list[str]) -> bool:
        return any(
            time_unit(*split_unit(c)) is not None and not is_unit(clean_unit(c) or "") for c in cells[:50]
        )

    full = [(i, c) for i, c in above if len(c) > max(kinds) and 2 * len(under(c)) > len(kinds) - (not c[0])]
    worded = [(i, c) for i, c in full if not _has_value(under(c)) or (i == above[-1][0] and names_time(c))]
    named = [(i, c) for i, c in worded if not are_units(c)]
    timed = [(i, c) for i, c in worded if names_time(c)]
    choices = timed or named or worded or [(i, c) for i, c in full if i == above[-1][0]]
    if not choices:
        if above and len(last := above[-1][1]) > 1 and (names_time(last) or 2 * len(last) == max(kinds) + 1):
            raise StrainwiseError(
                f"{source.path}: the header names {len(last)} columns, but the rows have {max(kinds) + 1}. "
                "Name every column. If the numbers have decimal commas, separate the columns by semicolons."
            )
        return -1, [], None
    at, names = choices[-1]
    near = [c for i, c in above if i > at] + [c for i, c in full if i == at - 1]
    return at, names, next((cells for cells in near if are_units(cells)), None)
