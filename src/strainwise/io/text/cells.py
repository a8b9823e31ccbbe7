"""Numbers, dates and times as people and programs write them in a table."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, timezone, tzinfo

import polars as pl

from strainwise.io.columns.headings import Kind

_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTHS = {name: str(number) for number, name in enumerate(_NAMES, 1)}
_MONTHS |= {"mär": "3", "mrz": "3", "mai": "5", "okt": "10", "dez": "12"}

_WORD = r"[A-Za-zä]{3,9}"
DATE = (
    rf"(?P<a>[0-9]{{1,4}}|{_WORD})(?P<mark>[-/. ]) ?(?P<b>[0-9]{{1,2}}|{_WORD})"
    r"[-/., ] ?(?P<c>[0-9]{4}|[0-9]{1,2})"
)
_CLOCK = (
    r"(?P<h>[0-9]{1,3}):(?P<m>[0-9]{2})(?::(?P<s>[0-9]{2}))?(?:[.,:](?P<f>[0-9]+))? ?(?P<half>[AaPp][Mm])?"
)
_ZONE = r" ?(?P<zone>Z|UTC|GMT|(?:UTC|GMT)?[+-][0-9]{2}(?::?[0-9]{2})?)"
STAMP = rf"^{DATE}(?:(?:T|_|-|,? +){_CLOCK}(?:{_ZONE})?)?$"
DAYTIME = rf"^(?:(?P<days>[0-9]{{1,4}}) days?,? )?{_CLOCK}$"
_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([T ])[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]{1,9})?(Z|\+00:00)?")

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


def day_first(cells: Iterable[str]) -> bool | None:
    """Whether dates such as 03/04/2024 have the day first. None if these dates leave it open."""
    doubt = False
    for match in filter(None, map(re.compile(STAMP).match, cells)):
        a, b = match["a"], match["b"]
        if not (a + b).isdigit() or len(a) == 4:
            continue
        if match["mark"] == "." or int(a) > 12 or int(b) > 12:
            return int(b) <= 12
        doubt |= int(a) != int(b)
    return None if doubt else True


def zone_of(cell: str) -> tzinfo | None:
    match = re.match(STAMP, cell)
    if not match or not match["zone"]:
        return None
    digits = re.sub(r"\D", "", match["zone"]).ljust(4, "0")
    offset = timedelta(hours=int(digits[:2]) % 24, minutes=int(digits[2:]) % 60)
    return timezone(-offset if "-" in match["zone"] else offset) if offset else UTC


def timestamps(cells: pl.Series, days_first: bool = True) -> pl.Series:
    """Times to the nanosecond, in UTC where a cell has a zone, and null for cells that are no timestamps."""
    if len(cells) and (iso := _ISO.fullmatch(cells[0] or "")):
        form = f"%Y-%m-%d{iso[1]}%H:%M:%S%.f"
        quick = cells.str.strip_suffix(iso[2] or "").str.to_datetime(
            form, time_unit="ns", strict=False, cache=False
        )
        if quick.null_count() == cells.null_count():
            return quick
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    year_first = a.str.contains("^[0-9]{4}$")
    month_first = a.str.contains("^[^0-9]") | (b.str.contains("^[0-9]") & (not days_first))
    year = pl.when(year_first).then(a).otherwise(c).str.pad_start(3, "0").str.pad_start(4, "2")
    month = pl.when(month_first & ~year_first).then(a).otherwise(b).str.to_lowercase().str.slice(0, 3)
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    date = pl.concat_str(year, month.replace(_MONTHS), day, separator="-")
    midnight = date.str.to_datetime("%Y-%m-%d", time_unit="ns", strict=False).cast(pl.Int64)
    digits = pl.col("zone").str.replace_all("[^0-9]", "").str.pad_end(4, "0").cast(pl.Int64)
    east = (digits // 100 * 60 + digits % 100) * pl.when(pl.col("zone").str.contains("-")).then(-1).otherwise(
        1
    )
    moment = midnight + _nanoseconds() - east.fill_null(0) * 60 * 10**9
    valid = year.cast(pl.Int64).is_between(1900, 2200) & (pl.col("h").cast(pl.Int64).fill_null(0) <= 24)
    parts = cells.str.extract_groups(STAMP).struct.unnest()
    return parts.select(pl.when(valid).then(moment).cast(pl.Datetime("ns"))).to_series()


def moment(cell: str, days_first: bool | None = None) -> datetime | None:
    """One timestamp, in its own zone. None if the cell is none, or leaves the order of day and month open."""
    order = day_first([cell]) if days_first is None else days_first
    found: datetime | None = None if order is None else timestamps(pl.Series([cell]), order)[0]
    return in_zone(found, cell) if found else None


def in_zone(utc: datetime, cell: str) -> datetime:
    """A time from `timestamps`, in the zone that its cell names, if any."""
    return zone.fromutc(utc.replace(tzinfo=zone)) if (zone := zone_of(cell)) else utc


def daytimes(cells: pl.Series) -> pl.Series:
    """Seconds for 13:05:07.5, 1:05 PM, 2 days 13:05:07 and, as spreadsheets shorten it, 05:07.5."""
    shortened = pl.col("s").is_null() & pl.col("f").is_not_null()
    parts = (
        cells.str.replace(r"^([0-9]+:[0-9]{2}[.,][0-9]+)$", "0:$1")
        .str.extract_groups(DAYTIME)
        .struct.unnest()
    )
    days = pl.col("days").cast(pl.Int64).fill_null(0) * 86_400 * 10**9
    return parts.select(
        pl.when(pl.col("h").is_not_null() & ~shortened).then((days + _nanoseconds()) / 1e9)
    ).to_series()


def _nanoseconds() -> pl.Expr:
    hour, minute, second = (pl.col(part).cast(pl.Int64).fill_null(0) for part in "hms")
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm").cast(pl.Int64))
    fraction = pl.col("f").str.pad_end(9, "0").str.slice(0, 9).cast(pl.Int64).fill_null(0)
    return pl.when((minute < 60) & (second <= 60)).then(
        ((hour * 60 + minute) * 60 + second) * 10**9 + fraction
    )
