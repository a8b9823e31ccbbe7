"""Excel and OpenDocument workbooks, through calamine. Each sheet is read as the text table that it shows."""

import csv
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from strainwise.errors import StrainwiseError, warn
from strainwise.io.columns.group import Group, renamed
from strainwise.io.formats import stand_in
from strainwise.io.formats.archive import check_growth
from strainwise.io.text.cells import assumed_mark, decimal_mark
from strainwise.io.text.channels import layout_groups
from strainwise.io.text.layout import NoSamplesError, find_layout
from strainwise.io.text.lines import TextFile

MAX_CELLS = 100_000_000


def groups(path: Path) -> Iterator[list[Group]]:
    _check_size(path)
    sheets: dict[str, list[Group]] = {}
    lengths, skipped, faults = {}, {}, []
    with ExitStack() as stack:
        with path.open("rb") as raw, CalamineWorkbook.from_filelike(raw) as book:
            for sheet in book.sheets_metadata:
                skipped[sheet.name] = "is a sheet without a table of numbers"
                if sheet.visible != SheetVisibleEnum.Visible:
                    skipped[sheet.name] = "is a hidden sheet"
                elif sheet.typ == SheetTypeEnum.WorkSheet:
                    rows = book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(
                        skip_empty_area=False
                    )
                    scratch = stack.enter_context(stand_in(path))
                    with scratch.open("w", encoding="utf-8", newline="") as file:
                        csv.writer(file, lineterminator="\n").writerows(_with_one_mark(rows))
                    try:
                        sheets[sheet.name] = layout_groups(find_layout(TextFile.of(scratch), ","))
                        lengths[sheet.name] = len(rows)
                        del skipped[sheet.name]
                    except NoSamplesError:
                        pass
                    except StrainwiseError as error:
                        skipped[sheet.name] = "is a sheet that cannot be read"
                        faults.append(str(error).replace(str(scratch), f"{path}, sheet {sheet.name!r}"))
        if faults and not sheets:
            raise StrainwiseError(faults[0])
        for fault in faults:
            warn(f"{fault} Until then, that sheet is skipped.")
        # A shorter sheet without a clock holds settings or results.
        main = [
            n
            for n, own in sheets.items()
            if lengths[n] == max(lengths.values()) or any(g.timed and not g.doubtful for g in own)
        ]
        counts = Counter(name for sheet in main for group in sheets[sheet] for name in group.units)
        found = [Group({}, skipped=skipped)]
        for title, own in sheets.items():
            for group in own:
                names = [n if title in main and counts[n] == 1 else f"{title}/{n}" for n in group.units]
                found.append(replace(renamed(group, names), minor=title not in main))
        yield found


def _with_one_mark(rows: list[list[Any]]) -> list[list[Any]]:
    """Numbers that were pasted as text may have decimal commas. True numbers then get them too."""
    texts = [cell for row in rows for cell in row if type(cell) is str and cell][-3000:]
    if (decimal_mark(texts) or assumed_mark(texts)) != ",":
        return rows
    return [[str(cell).replace(".", ",") if type(cell) is float else cell for cell in row] for row in rows]


def _check_size(path: Path) -> None:
    """calamine reserves memory for a sheet's whole rectangle, and ends the process if there is none."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        check_growth(sum(member.file_size for member in archive.infolist()), path)
        for name in filter(re.compile(r"xl/worksheets/[^/]*\.xml").fullmatch, archive.namelist()):
            with archive.open(name) as sheet:
                corners = re.findall(rb'dimension ref="[A-Z0-9]+:([A-Z]+)([0-9]+)"', head := sheet.read(4096))
                if not corners or _area(corners) > MAX_CELLS:  # The stated size counts empty cells too.
                    corners = re.findall(rb'c r="([A-Z]+)([0-9]+)"[^>/]*>', head + sheet.read())
            if corners and _area(corners) > MAX_CELLS:
                raise StrainwiseError(
                    f"{path} has a sheet that spans over {MAX_CELLS:,} cells. Delete stray cells far from "
                    "the table, or export it as CSV."
                )


def _area(corners: list[tuple[bytes, bytes]]) -> int:
    letters = max({column for column, _ in corners}, key=lambda column: (len(column), column))
    width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
    return width * max(int(row) for _, row in corners)
