"""What a column's heading says: a name, a unit, and whether it is the clock."""

import re

from strainwise import units

_BRACKETS = re.compile(r"(.*\S)\s*\[([^\[\]]*)\]", re.DOTALL)
_OTHERS = re.compile(r"(.*\S)\s*\(([^()]*)\)|(.*\S)\s+(?:/|in)\s+(\S+)", re.DOTALL)
_TIME_WORDS = {"time", "zeit", "temps", "tiempo", "tempo", "tijd", "tid", "uhrzeit", "t"}
_TIME_WORDS |= {"timestamp", "timestamps", "zeitstempel", "datetime", "elapsed", "times", "ts", "tstamp"}
_MODIFIERS = {"date", "stamp", "rel", "relative", "abs", "absolute", "utc", "local", "unix", "epoch", "test"}
_MODIFIERS |= {"total", "running", "sample", "in", "channel", "vector", "axis"}
_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def split_unit(heading: str) -> tuple[str, str | None]:
    """`Force [kN]`, `Force (kN)` and `Force / kN` are in kN. `AirT(42)` and `gauge (left)` are plain names."""
    heading = heading.strip()
    if (match := _BRACKETS.fullmatch(heading)) and not match[2].strip().isdigit():
        return match[1], clean_unit(match[2])
    if match := _OTHERS.fullmatch(heading):
        name, unit = match[1] or match[3], (match[2] or match[4] or "").strip()
        if is_unit(unit):
            return name, clean_unit(unit)
    return heading, None


def join_unit(name: str, unit: str | None) -> str:
    """The heading that `split_unit` takes apart again."""
    if unit:
        return f"{name} [{unit.replace('[', '(').replace(']', ')')}]"
    return name if split_unit(name) == (name, None) else f"{name} []"


def is_unit(text: str) -> bool:
    return bool(units.quantity(text)) or text in ("%", "-", "kg", "K", "W", "kW", "counts")


def clean_unit(text: object) -> str | None:
    unit = text.decode(errors="replace") if isinstance(text, bytes) else str(text or "")
    unit = unit.strip("\0 \t")
    if unit[:1] + unit[-1:] in ("[]", "()"):
        unit = unit[1:-1].strip()
    return None if unit.lower() in ("", "-", "none") else unit


def time_unit(name: str, unit: str | None) -> str | None:
    """The unit of a column that is named as a clock, "" if it states none, or None for any other column."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    stated = [word for word in words if units.quantity(word) == "time"]
    rest = {word for word in words if word not in stated} - _MODIFIERS
    if unit and units.quantity(unit.lower()) == "time":
        return unit.lower() if _TIME_WORDS.intersection(words) or not rest else None
    if rest - _TIME_WORDS or re.search(r"\d", name) or (unit and units.quantity(unit)):
        return None
    if rest:
        return stated[0] if stated else ""
    return stated[0] if stated and len(stated[0]) > 2 and stated[0] != "min" else None


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a name or label as a formula."""
    return f"'{cell}" if cell.lstrip("'").startswith(_FORMULA) else cell


def from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell.lstrip("'").startswith(_FORMULA) else cell
