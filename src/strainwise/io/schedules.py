"""The schedule table: a row of `file,repeats` for each event of a duty cycle, in the order of playing."""

import csv
import re
from decimal import Decimal
from pathlib import Path

from strainwise.errors import StrainwiseError, nearest
from strainwise.io.columns.headings import from_text, split_unit
from strainwise.io.text.lines import TextFile, split_rows
from strainwise.plumbing.files import PathLike, as_path
from strainwise.plumbing.provenance import note_file

MAX_BYTES = 20_000_000
MOST_REPEATS = 10**15  # Floats count exactly up to here.
_FILE = ("file", "filename", "path", "recording", "datei", "event")
_REPEATS = ("repeats", "repeat", "repetitions", "reps", "wiederholungen", "count", "passes", "laps", "n")
_TOTALS = ("total", "sum", "summe", "gesamt")


def read_schedule(path: PathLike) -> list[tuple[Path, int]]:
    """The rows of the schedule at `path`, as (file, repeats). Files are relative to the table's folder.

    Example: `sw.io.read_schedule("duty.csv")`
    """
    table = as_path(path, "the path of a schedule")
    if not table.is_file():
        raise StrainwiseError(f"There is no schedule {table}. Check the name.")
    if table.stat().st_size > MAX_BYTES:
        raise StrainwiseError(f"{table} is over {MAX_BYTES // 10**6} MB. Check that it is the schedule.")
    note_file(table, "schedule")
    text = TextFile.of(table, table.stat().st_size + 1)
    if not (layout := _layout(text)):
        raise StrainwiseError(f"{table} is no schedule. Begin it with the row: file,repeats")
    separator, skip, header, at_file, at_repeats = layout
    lines = table.read_text(text.encoding, errors="replace").split("\n")[skip:]
    try:
        found = [*split_rows(lines, separator, skip + 1)]
    except csv.Error as error:
        raise StrainwiseError(f"{table} cannot be split into cells ({error}). Close every quote.") from error
    rows, files = [], dict[str, Path]()
    for line, cells in found:
        cells += [""] * (len(header) - len(cells))
        name, where = from_text(cells[at_file]), f"{table}: line {line}"
        note = cells[0].startswith("#") or name.lower().rstrip(":") in _TOTALS
        if cells == header or not "".join(cells).strip("-\x1a") or (note and not _file(table, name)):
            continue
        if any(cells[len(header) :]) or any("\n" in cell for cell in cells):
            raise StrainwiseError(
                f"{where} does not have {len(header)} cells. Write the repeats without a thousands mark, put "
                f"quotes round a name that holds {separator!r}, and close every quote."
            )
        if repeats := _repeats(cells[at_repeats], where):
            if not (file := files.get(name) or _file(table, name)):
                hint = nearest(name, (each.name for each in table.parent.iterdir()))
                raise StrainwiseError(f"{where} names {name!r}, which is no file in {table.parent}. {hint}")
            rows.append((files.setdefault(name, file), repeats))
    return rows


def is_schedule(path: Path) -> bool:
    """Whether a file is a schedule, and not a recording."""
    if path.suffix.lower() not in (".csv", ".tsv", ".txt") or not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(4000).replace(b"\0", b"")
    # Only a table whose rows name files is worth a closer look.
    if path.stat().st_size > MAX_BYTES or not re.search(
        rb"\.[a-zA-Z]\w{1,6}[\"' ]*[,;\t|\r\n]", head + b"\n"
    ):
        return False
    try:
        return _layout(TextFile.of(path)) is not None
    except StrainwiseError:
        return False


def _layout(text: TextFile) -> tuple[str, int, list[str], int, int] | None:
    """The separator, the lines above the rows, the header, and the columns of the file and the repeats."""
    for number, line in enumerate(text.lines[:50]):
        for separator in ",;\t|":
            cells = next(split_rows([line[:10_000]], separator))[1]
            words = [re.sub(r"[\W_]", "", split_unit(cell)[0].lower()) for cell in cells]
            file, repeats = ([words.index(w) for w in known if w in words] for known in (_FILE, _REPEATS))
            if file and repeats:
                return separator, number + 1, cells, file[0], repeats[0]
            if not number and len(cells) == 2 and cells[1][:1].isdigit() and _file(text.path, cells[0]):
                return separator, 0, ["file", "repeats"], 0, 1
    return None


def _file(table: Path, name: str) -> Path | None:
    for spelling in (name, name.replace("\\", "/")):
        try:
            if (path := table.parent / Path(spelling).expanduser()).is_file():
                return path
        except (OSError, RuntimeError):  # too long for a name, or a home folder that does not exist
            continue
    return None


def _repeats(cell: str, where: str) -> int:
    # One point or comma before three digits may be decimal. Any other grouping is certain.
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell):
        raise StrainwiseError(
            f"{where} has {cell} repeats, where the mark may be decimal or may group thousands. Use no mark."
        )
    grouped = re.fullmatch(r"[1-9]\d{0,2}([.,'\s_])\d{3}(\1\d{3})*", cell)
    digits = re.sub(r"\D", "", cell) if grouped else cell.replace(",", ".")
    number = Decimal(digits) if re.fullmatch(r"\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?", digits) else None
    if number is None or number > MOST_REPEATS or number != number.to_integral_value():
        raise StrainwiseError(
            f"{where} has {cell[:40]!r} for the repeats. Give a whole number from 0 to {MOST_REPEATS:.0e}. "
            "For a part of an event, cut the file with: strainwise convert --end SECONDS"
        )
    return int(number)
