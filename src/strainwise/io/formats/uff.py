"""Time histories in Universal File Format data sets 58 and 58b, through pyuff."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyuff

from strainwise.errors import StrainwiseError
from strainwise.io.clock import stated_rate
from strainwise.io.group import TIME, Array, Group, distinct, sliced
from strainwise.io.headings import clean_unit, time_unit
from strainwise.units import factor

_GENERAL, _TIME_RESPONSE, _TIME_AXIS = 0, 1, 17
_REAL = (2, 4)


def groups(path: Path) -> Iterator[list[Group]]:
    with path.open("rb") as raw:
        raw.seek(max(path.stat().st_size - 400, 0))
        if not raw.read().rstrip(b" \r\n\0\x1a").endswith(b"    -1"):
            raise StrainwiseError(f"{path} is cut short: its last data set has no end. Copy it again.")
    file = pyuff.UFF(str(path))
    headers = {
        n: file.read_sets(n, header_only=True) for n, kind in enumerate(file.get_set_types()) if kind == 58
    }
    histories = {n: header for n, header in headers.items() if _is_history(header)}
    if not histories:
        raise StrainwiseError(f"{path} holds no time histories (data set 58). Export the time signals.")
    titles = Counter(header["id1"] for header in histories.values())
    names = distinct(_name(header, titles[header["id1"]] == 1) for header in histories.values())
    yield [
        _group(file, n, header, name, path)
        for name, (n, header) in zip(names, histories.items(), strict=True)
    ]


def _is_history(header: dict[str, Any]) -> bool:
    timed = header["func_type"] == _GENERAL and header["abscissa_spec_data_type"] == _TIME_AXIS
    return header["ord_data_type"] in _REAL and (header["func_type"] == _TIME_RESPONSE or timed)


def _name(header: dict[str, Any], unique: bool) -> str:
    """The title, or where that does not tell channels apart, the node and direction too."""
    title = "" if header["id1"] == "NONE" else header["id1"]
    way = header["rsp_dir"]
    axis = (
        f"{'+' if way > 0 else '-'}{('X', 'Y', 'Z', 'RX', 'RY', 'RZ')[abs(way) - 1]}"
        if 0 < abs(way) < 7
        else ""
    )
    return title if title and unique else f"{title} {header['rsp_node']}{axis}".strip()


def _unit(label: str) -> str | None:
    """pyuff replaces the letters of Latin-1. In a unit, their place shows what they were."""
    for lost, letter in (("^\ufffd(?=[CF]?$)", "°"), ("^\ufffd", "µ"), ("(?<=[sm])\ufffd$", "²")):
        label = re.sub(lost, letter, label)
    return clean_unit(label)


def _group(file: Any, number: int, header: dict[str, Any], name: str, path: Path) -> Group:
    length = header["num_pts"]
    tick = factor(time_unit("time", clean_unit(header["abscissa_axis_units_lab"])) or "s", "s") or 1.0

    @lru_cache(1)
    def whole() -> Any:
        return file.read_sets(number)

    def take(key: str, rows: slice) -> Array:
        values: Array = whole()["x"] * tick if key == TIME else whole()["data"]
        if len(values) < length:
            raise StrainwiseError(
                f"{path} is cut short: {name!r} claims {length} samples, not {len(values)}. Copy it again."
            )
        return values[rows]

    units = {name: _unit(header["ordinate_axis_units_lab"])}
    if not header["abscissa_spacing"]:
        return Group(units, sliced(length, take), timed=True)
    rate = stated_rate(f"{header['abscissa_inc']:.5E}", tick)
    return Group(units, sliced(length, take), rate, ((0, header["abscissa_min"] * tick),))
