"""Numbers as people and programs write them in a table."""

import re
import unicodedata
from collections.abc import Iterable

import polars as pl

from strainwise.io.headings import Kind
from strainwise.io.stamps import DATE, DAYTIME, STAMP

_GROUP = "'\u2019\u00a0\u202f\u2009"
_POWER = r"(?:[eEdD][+\-−]?[0-9]+)?"
_DIGITS = {
    ".": rf"[0-9]+\.?[0-9]*|\.[0-9]+|[1-9][0-9]{{0,2}}(?:[,{_GROUP}][0-9]{{3}})+(?:\.[0-9]*)?",
    ",": rf"[0-9]+,?[0-9]*|,[0-9]+|[1-9][0-9]{{0,2}}(?:[.{_GROUP}][0-9]{{3}})+(?:,[0-9]*)?"
    r"|[1-9][0-9]{0,2}(?: [0-9]{3})+,[0-9]+",
}
_NUMBER = {m: rf"^(?:[+\-−–]?(?:{d}){_POWER}|\((?:{d})\)|(?:{d})-)$" for m, d in _DIGITS.items()}
_MATCH = {mark: re.compile(pattern).match for mark, pattern in _NUMBER.items()}

_WORDS = r"[+-]?(?:nan|inf|infinity|1\.#\w+)|n\.?/?a\.?|null|none|nat"
NO_VALUE = rf"(?i)^(?:|[-–—.?*#]+|{_WORDS}|#[\w/]+[!?]|#n/?[av])$"
_KINDS: tuple[tuple[Kind, re.Pattern[str]], ...] = (
    ("empty", re.compile(NO_VALUE)),
    ("number", re.compile("|".join(_NUMBER.values()))),
    ("date", re.compile(f"^{DATE}$")),
    ("stamp", re.compile(STAMP)),
    ("daytime", re.compile(DAYTIME)),
)
_SURE_DATE = re.compile(r"[0-9]+([-/.]) ?[0-9]+\1|[0-9]*[-/. ]*[A-Za-z]")  # 3.9,39 is two numbers.
_WIDE = {chr(code): chr(code - 0xFEE0) for code in range(0xFF0B, 0xFF1A)}  # Full-width digits and signs


def kind_of(cell: str) -> Kind:
    if len(cell) > 400:
        return "text"
    cell = cell if cell.isascii() else unicodedata.normalize("NFC", cell).translate(str.maketrans(_WIDE))
    kind: Kind = next((each for each, pattern in _KINDS if pattern.match(cell)), "text")
    return "text" if kind in ("date", "stamp") and not _SURE_DATE.match(cell) else kind


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most of these numbers must have. 1.234 and 1,234 could have either, and do not count."""
    votes = sum(bool(_MATCH["."](cell)) - bool(_MATCH[","](cell)) for cell in cells)
    return None if votes == 0 else "." if votes > 0 else ","


def assumed_mark(cells: Iterable[str]) -> str | None:
    """For numbers that all allow either mark: the one that they show, unless it may well group thousands."""
    found = [cell for cell in cells if _MATCH["."](cell)]
    marked = [cell for cell in found if "." in cell or "," in cell]
    if not marked:
        return "."
    mark = "," if "," in marked[0] else "."
    # A program that writes 700 does not write 1.400 for 1.4.
    grouped = len(marked) < len(found) and (mark == "," or any(cell.endswith("0") for cell in marked))
    return None if grouped else mark


def numbers(cells: pl.Series, mark: str) -> pl.Series:
    """The values of stripped cells, and null for those that are not numbers with this decimal mark."""
    if mark == ".":
        plain = cells.cast(pl.Float64, strict=False)
    else:
        plain = cells.str.replace(".", "x", literal=True).str.replace(",", ".", literal=True)
        plain = plain.cast(pl.Float64, strict=False)
    odd = plain.is_null().arg_true()
    if not len(odd):
        return plain
    text = pl.first().str.replace_many(_WIDE)
    bare = text.str.replace_all(rf"[{_GROUP} (){'.' if mark == ',' else ','}]|-$", "")
    value = bare.str.replace_many([",", "−", "–", "d", "D"], [".", "-", "-", "e", "e"]).cast(
        pl.Float64, strict=False
    )
    signed = pl.when(text.str.contains(r"[)\-]$")).then(-value).otherwise(value)
    spelt = cells.gather(odd).to_frame().select(pl.when(text.str.contains(_NUMBER[mark])).then(signed))
    return plain.scatter(odd, spelt.to_series())
