"""imc FAMOS files (format 2): blocks such as `|CN,1,27,...;` describe channels, and `CS` holds samples.

IMCtermite, which the tests compare with, drops the µ from µm/m and keeps only nine decimals.
"""

import os
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import BinaryIO

import numpy as np

from strainwise.io.clock import stated_rate
from strainwise.io.columns.group import TIME, Array, Group, distinct, sliced
from strainwise.io.columns.headings import clean_unit
from strainwise.io.formats import cut_short
from strainwise.units import factor

_KEY = re.compile(rb"\s*\|([A-Za-z]{2}), *[0-9]+, *([0-9]{1,15}) *,")
_TYPES = dict(enumerate(("u1", "i1", "<u2", "<i2", "<u4", "<i4", "<f4", "<f8"), 1))
_EVEN, _WITH_TIMES = 1, (2, 3)  # kinds of channel
_Blocks = dict[str, list[str]]
"""The fields of the blocks that describe one component: a channel's values, or its times."""


def groups(path: Path) -> Iterator[list[Group]]:
    with path.open("rb") as file:
        channels: list[list[_Blocks]] = []
        shared: _Blocks = {}
        stores: dict[int, range] = {}
        encoding = "cp1252"
        for key, begin, end in _walk(file, path):
            body = file.read(min(end - begin, 32 if key == "CS" else 1 << 16))
            fields = body.decode(encoding, errors="replace").split(",")
            if key == "CS":
                stores[int(fields[0])] = range(begin + len(fields[0]) + 1, end)
            elif key == "NL":
                encoding = f"cp{int(fields[0]) or 1252}"
            elif key == "CG":
                channels.append([])
                shared[key] = fields
            elif key == "CC":
                channels[-1].append(shared | {key: fields})
            elif channels and channels[-1]:
                channels[-1][-1][key] = fields
            else:  # The step and the trigger time hold for the components that follow.
                shared[key] = fields
        titles = (next((_text(part["CN"], 3) for part in parts if "CN" in part), "") for parts in channels)
        names = distinct(title or f"channel_{number}" for number, title in enumerate(titles, 1))
        yield [_group(file, n, parts, stores, path) for n, parts in zip(names, channels, strict=True)]


def _walk(file: BinaryIO, path: Path) -> Iterator[tuple[str, int, int]]:
    """Each block's key and where its body begins and ends. The file is left at its beginning."""
    while (ahead := file.read(256)).strip(b" \r\n\0"):
        if key := _KEY.match(ahead):
            begin = file.seek(key.end() - len(ahead), os.SEEK_CUR)
            yield key[1].decode(), begin, begin + int(key[2])
            file.seek(begin + int(key[2]))
        if not key or file.read(1) != b";":
            raise cut_short(path, "a block is not as long as it claims")


def _group(file: BinaryIO, name: str, parts: list[_Blocks], stores: dict[int, range], path: Path) -> Group:
    kind = int(parts[0]["CG"][1])
    if (kind != _EVEN and kind not in _WITH_TIMES) or not all(map(_is_plain, parts)):
        return Group({}, skipped={name: "is digital, complex or stored in pieces, which is not read"})
    values, timed = parts[0], kind != _EVEN
    if (
        tick := factor((_unit(parts[1]) if timed else clean_unit(_text(values["CD"], 2))) or "s", "s")
    ) is None:
        return Group({}, skipped={name: "is not sampled over time"})
    places = [stores.get(int(p["Cb"][3]), range(0))[int(p["Cb"][4]) :][: int(p["Cb"][7])] for p in parts]
    if any(len(place) < int(part["Cb"][7]) for place, part in zip(places, parts, strict=True)):
        raise cut_short(path, f"{name!r} claims more samples")
    types = [np.dtype(_TYPES[int(part["CP"][2])]) for part in parts]

    def take(key: str, rows: slice) -> Array:
        i = int(key == TIME)
        file.seek(places[i].start + rows.start * types[i].itemsize)
        found: Array = np.fromfile(file, types[i], rows.stop - rows.start)
        scaled, slope, offset = map(float, parts[i].get("CR", "000")[:3])
        found = found.astype(float) * slope + offset if scaled else found
        return found * tick if key == TIME else found

    first, later = map(float, values["Cb"][9:11])
    day, month, year, hour, minute, second = map(float, values.get("NT", ["1", "1", "1980", *"000"])[:6])
    start = datetime(*map(int, (year, month, day, hour, minute))) + timedelta(seconds=second + later)  # type: ignore[arg-type]
    return Group(
        {name: _unit(values)},
        sliced(min(len(place) // each.itemsize for place, each in zip(places, types, strict=True)), take),
        None if timed else stated_rate(values["CD"][0], tick),
        ((0, first * tick),),
        timed=timed,
        start=start if start.year > 1980 else None,  # imc's zero time stands for none.
    )


def _is_plain(part: _Blocks) -> bool:
    """Analog numbers, one after another in one buffer of their own, from one trigger."""
    packing, buffer = part["CP"], part.get("Cb", ["0"])
    return (
        (int(part["CC"][1]), int(buffer[0])) == (1, 1)
        and int(packing[2]) in _TYPES
        and int(packing[0]) == int(buffer[2])
        and not any(map(int, (packing[4], packing[5], packing[7], buffer[6])))
        and "Cv" not in part
    )


def _unit(part: _Blocks) -> str | None:
    return clean_unit(_text(part["CR"], 4)) if "CR" in part else None


def _text(fields: list[str], at: int) -> str:
    """A text follows its length. It may hold commas, and may be in quotes."""
    return ",".join(fields[at + 1 :]).removeprefix('"')[: int(fields[at])].strip('"')
