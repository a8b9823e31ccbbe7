"""Time histories in Universal File Format data sets 58 and 58b, through pyuff."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyuff

from strainwise.errors import StrainwiseError, warn
from strainwise.io.clock import stated_rate
from strainwise.io.columns.group import TIME, Array, Group, distinct, sliced
from strainwise.io.columns.headings import clean_unit, time_unit
from strainwise.io.formats import cut_short, stand_in
from strainwise.units import factor

_GENERAL, _TIME_RESPONSE, _TIME_AXIS = 0, 1, 17
_REAL = (2, 4)
_D_EXPONENT = re.compile(rb"[dD](?<=[0-9]{4}.)(?=[+-][0-9]{2})")
# By the ordinate's data type: the SI unit, and the powers of length and force in it.
_QUANTITIES = {2: ("Pa", -2, 1), 15: ("Pa", -2, 1), 9: ("N", 0, 1), 13: ("N", 0, 1)}
_QUANTITIES |= {8: ("m", 1, 0), 11: ("m/s", 1, 0), 12: ("m/s²", 1, 0)}
_ROTATIONS = {9: ("Nm", 1, 1), 13: ("Nm", 1, 1), 8: ("rad", 0, 0), 11: ("rad/s", 0, 0), 12: ("rad/s²", 0, 0)}


def groups(path: Path) -> Iterator[list[Group]]:
    data = path.read_bytes()
    if not data[-400:].rstrip(b" \r\n\0\x1a").endswith(b"    -1"):
        raise cut_short(path, "its last data set has no end")
    with stand_in(path) as scratch:
        if fortran := _D_EXPONENT.search(data):  # pyuff does not read these.
            scratch.write_bytes(_D_EXPONENT.sub(b"E", data))
        file = pyuff.UFF(str(scratch if fortran else path))
        histories: dict[int, dict[str, Any]] = {}
        system = None
        for number, kind in enumerate(file.get_set_types()):
            if kind == 164:
                system = file.read_sets(number)
            elif kind == 58 and _is_history(header := file.read_sets(number, header_only=True)):
                histories[number] = header | {"system": system}
        if not histories:
            raise StrainwiseError(f"{path} holds no time histories (data set 58). Export the time signals.")
        titles = Counter(header["id1"] for header in histories.values())
        names = distinct(_name(header, titles[header["id1"]] == 1) for header in histories.values())
        del data, fortran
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


def _unit(header: dict[str, Any], name: str, path: Path) -> tuple[str | None, float]:
    """The unit, and the factor to it. Without a label, the file's unit system (data set 164) gives SI."""
    label, system = header["ordinate_axis_units_lab"], header["system"]
    # pyuff replaces the letters of Latin-1. In a unit, their place shows what they were.
    for lost, letter in (("^\ufffd(?=[CF]?$)", "°"), ("^\ufffd", "µ"), ("(?<=[sm])\ufffd$", "²")):
        label = re.sub(lost, letter, label)
    stated, kind = clean_unit(label), header["ordinate_spec_data_type"]
    known = (_ROTATIONS if abs(header["rsp_dir"]) > 3 and kind not in (2, 15) else _QUANTITIES).get(kind)
    if not system or not known:
        return stated, 1.0
    unit, length, force = known
    scale = 1 / (system["length"] ** length * system["force"] ** force)
    if stated is None:
        return unit, scale
    if scale != 1 and abs((factor(stated, unit) or scale) / scale - 1) > 1e-3:
        warn(f"{path.name}: {name!r} is read in {stated}, as its label says, but set 164 gives other units.")
    return stated, 1.0


def _group(file: Any, number: int, header: dict[str, Any], name: str, path: Path) -> Group:
    length = header["num_pts"]
    tick = factor(time_unit("time", clean_unit(header["abscissa_axis_units_lab"])) or "s", "s") or 1.0

    (unit, scale), whole = _unit(header, name, path), lru_cache(1)(lambda: file.read_sets(number))

    def take(key: str, rows: slice) -> Array:
        values: Array = whole()["x" if key == TIME else "data"]
        if len(values) < length:
            raise cut_short(path, f"{name!r} claims {length} samples, not {len(values)}")
        return values[rows] * (tick if key == TIME else scale)

    units = {name: unit}
    if not header["abscissa_spacing"]:
        return Group(units, sliced(length, take), timed=True)
    rate = stated_rate(f"{header['abscissa_inc']:.5E}", tick)
    return Group(units, sliced(length, take), rate, ((0, header["abscissa_min"] * tick),))
