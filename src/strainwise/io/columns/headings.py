"""What a column's heading says: a name, a unit, and whether it is the clock."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from strainwise import units
from strainwise.errors import StrainwiseError
from strainwise.io.columns.group import Array

Kind = Literal["number", "stamp", "date", "daytime", "text", "empty", "settings"]

_BRACKETS = re.compile(r"(.*\S)\s*\[([^\[\]]*)\]", re.DOTALL)
_OTHERS = re.compile(r"(.*\S)\s*\(([^()]*)\)|(.*\S)(?:\s+/|\s+in|,)\s+(\S+)", re.DOTALL)
_LETTERED = re.compile(r"(.*\S)\s*[(\[]([A-Za-z])[)\]]", re.DOTALL)
_SURE = {"time", "zeit", "temps", "tiempo", "tempo", "tijd", "tid", "uhrzeit", "messzeit"}
_SURE |= {"timestamp", "timestamps", "zeitstempel", "datetime", "elapsed", "tstamp"}
_TIME_WORDS = _SURE | {"t", "ts", "times", "date", "datum", "epoch"}
_MODIFIERS = {"stamp", "rel", "relative", "abs", "absolute", "utc", "local", "unix", "test"}
_MODIFIERS |= {"total", "running", "sample", "in", "channel", "vector", "axis"}
_NO_UNITS = ("unit", "units", "einheit", "utc", "unix", "epoch", "ts")
_KEY = re.compile(r"(?i)(?:channel|chan|ch|kanal|sensor|id)(?:[ _]?(?:id|no|number))?")
_FORMULA = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Column:
    """One column of a table. It is `unnamed` if the file gives it no heading, or holds it as an index."""

    index: int
    name: str
    unit: str | None
    kind: Kind
    unnamed: bool = False

    @property
    def numeric(self) -> bool:
        """A column whose first rows are empty may yet hold numbers."""
        return self.kind in ("number", "empty")

    @property
    def seconds(self) -> float:
        """The length of one tick, for a time column."""
        return units.factor(self._tick or "s", "s") or 1.0

    @property
    def bare(self) -> bool:
        return self.kind == "number" and not self._tick

    @property
    def _tick(self) -> str | None:
        return time_unit(self.name, self.unit) or (self.unit and time_unit("time", self.unit))


def find_clocks(columns: Sequence[Column], sample: Callable[[Column], Array]) -> list[Column]:
    """The time columns. `sample` gives the first values of a column whose heading leaves a doubt."""
    numeric = [column for column in columns if column.kind == "number"]
    named = [column for column in numeric if time_unit(column.name, column.unit) is not None]
    # T may be a temperature, and `hours` a meter.
    sure = [c for c in named if _SURE.intersection(_words(c.name))]
    dated = [column for column in columns if column.kind in ("stamp", "daytime")]
    if sure:
        rising = [column for column in sure if _rises(sample(column))] if len(sure) > 1 or dated else sure
        if rising or not dated:
            # A further clock heads a further group of channels. One right beside the last is just a channel.
            indices = [column.index for column in rising]
            return [column for column in rising if column.index - 1 not in indices] or sure[:1]
    if dated:
        return [min(dated, key=lambda column: time_unit(column.name, None) is None)]
    first = [column for column in numeric[:1] if column.unnamed] if len(numeric) > 1 else []
    # An oscilloscope heads its times `X`, in seconds.
    by_unit = [c for c in numeric if not c.bare and c.seconds <= 1 and len(numeric) > 1]
    for column in named + by_unit + first:
        values = sample(column)
        if _rises(values) and (column in named or _even(values) or counts_rows(values)):
            return [column]
    return [
        column for column in columns if column.kind == "date" and time_unit(column.name, None) is not None
    ][:1]


def check_unstacked(
    columns: Sequence[Column], clock: Column, head: Callable[[Column], Sequence[object]], file: str
) -> None:
    """Refuse rows of time, channel and value: read as one channel, each row would make a cycle."""
    if _changes(head(clock)) > 0.6:
        return
    for column in columns:
        if column.kind == "text" or (column.kind == "number" and _KEY.fullmatch(column.name)):
            cells = head(column)
            turn = len(set(map(str, cells)))
            if 1 < turn < len(cells) / 2 and _changes(cells, turn) < 0.1 and _changes(cells) > 0.9:
                raise StrainwiseError(
                    f"{file} has several rows for each time, and {column.name!r} seems to name their "
                    "channels. Pivot the table, so that each channel has a column of its own."
                )


def _changes(cells: Sequence[object], lag: int = 1) -> float:
    return sum(a != b for a, b in zip(cells, cells[lag:], strict=False)) / max(len(cells) - lag, 1)


def counts_rows(values: Array) -> bool:
    return len(values) > 1 and values[0] in (0, 1) and bool(np.median(np.diff(values)) == 1)


def _rises(values: Array) -> bool:
    steps = np.diff(values[np.isfinite(values)])
    return not len(steps) or bool(np.mean(steps >= 0) > 0.9 and steps.max() > 0)


def _even(values: Array) -> bool:
    steps = np.diff(values[np.isfinite(values)])
    if len(steps) < 2 or (usual := np.median(steps)) <= 0:
        return False
    return bool(np.mean(np.abs(steps - usual) <= 0.55 * usual) > 0.9)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def split_unit(heading: str) -> tuple[str, str | None]:
    """`Force [kN]`, `Force (kN)` and `Force / kN` are in kN. `T(42)` and `gauge (left)` are names."""
    heading = heading.strip()
    if (match := _BRACKETS.fullmatch(heading)) and not match[2].strip().isdigit():
        return match[1], clean_unit(match[2])
    if match := _OTHERS.fullmatch(heading):
        name, unit = match[1] or match[3], (match[2] or match[4] or "").strip()
        if is_unit(unit) or (match[1] and _SURE.intersection(_words(name)) and not unit.isdigit()):
            return name, clean_unit(unit)
    return heading, None


def split_units(headings: Sequence[str]) -> list[tuple[str, str | None]]:
    """`split_unit` for a row, where `gauge (A)` beside `gauge (B)` is a name and not a current."""
    matches = [_LETTERED.fullmatch(heading.strip()) for heading in headings]
    stems = Counter(match[1] for match in matches if match)
    tagged = {match[1] for match in matches if match and stems[match[1]] > 1 and not is_unit(match[2])}
    return [
        (match[0], None) if match and match[1] in tagged else split_unit(heading)
        for heading, match in zip(headings, matches, strict=True)
    ]


def join_unit(name: str, unit: str | None) -> str:
    """The heading that `split_unit` takes apart again."""
    if unit:
        return f"{name} [{unit.replace('[', '(').replace(']', ')')}]"
    return name if split_unit(name) == (name, None) else f"{name} []"


def is_unit(text: str) -> bool:
    return bool(units.quantity(text)) or text in ("%", "-", "kg", "K", "W", "kW", "µS", "uS", "counts")


def clean_unit(text: object) -> str | None:
    unit = text.decode(errors="replace") if isinstance(text, bytes) else str(text or "")
    unit = unit.strip("\0 \t").replace("\\", "/")
    if unit[:1] + unit[-1:] in ("[]", "()"):
        unit = unit[1:-1].strip()
    return None if unit.lower() in ("", "-", "none") else unit


def time_unit(name: str, unit: str | None) -> str | None:
    """The unit of a column that is named as a clock, "" if it states none, or None for any other column."""
    words = _words(name)
    stated = [word for word in words if units.quantity(word) == "time"]
    rest = {word for word in words if word not in stated} - _MODIFIERS
    if unit and units.quantity(unit.lower()) == "time":
        return unit.lower() if _TIME_WORDS.intersection(words) or not rest else None
    numbered = re.search(r"\d", name) and not rest & _SURE
    if rest - _TIME_WORDS or numbered or (unit and unit.lower() not in _NO_UNITS):
        return None
    if rest:
        return stated[0] if stated else ""
    return stated[0] if stated and len(stated[0]) > 2 and stated[0] != "min" else None


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a `cell` as a formula: `as_text("=a")` is `"'=a"`."""
    return f"'{cell}" if cell.lstrip("'").startswith(_FORMULA) else cell


def from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell.lstrip("'").startswith(_FORMULA) else cell
