"""ASAM MDF, through asammdf."""

import logging
import re
import struct
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from strainwise.errors import needs_extra
from strainwise.io.columns.group import TIME, Array, Group, distinct, sliced
from strainwise.io.columns.headings import clean_unit
from strainwise.io.formats import cut_short

_TIME_MASTER = 1
_ALL_INVALID = 1


def groups(path: Path) -> Iterator[list[Group]]:
    with needs_extra("mdf", f"Reading {path.name}"):
        from asammdf import MDF
    logging.getLogger("asammdf").setLevel(logging.CRITICAL)  # It logs the errors that it also raises.
    _check_whole(path)
    with path.open("rb") as raw, MDF(raw) as file:
        places = [
            (g, c)
            for g, group in enumerate(file.groups)
            for c in range(len(group.channels))
            if group.channel_group.cycles_nr and c != file.masters_db.get(g)
        ]
        names = distinct(file.groups[g].channels[c].name for g, c in places)
        groups: dict[int, dict[str, int]] = {}
        for name, (g, c) in zip(names, places, strict=True):
            groups.setdefault(g, {})[name] = c
        yield [_group(file, g, channels, path) for g, channels in groups.items()]


def _group(file: Any, g: int, channels: dict[str, int], path: Path) -> Group:
    group, master = file.groups[g], file.masters_db.get(g)
    if master is not None and getattr(group.channels[master], "sync_type", _TIME_MASTER) != _TIME_MASTER:
        return Group({}, skipped=dict.fromkeys(channels, "is not sampled over time"))

    def signal(name: str, first: int, count: int) -> Any:
        return file.get(
            group=g,
            index=channels[name],
            record_offset=first,
            record_count=count,
            ignore_invalidation_bits=True,
        )

    def take(name: str, rows: slice) -> Array:
        count = rows.stop - rows.start
        if name == TIME:
            values = file.get_master(g, record_offset=rows.start, record_count=count)
        elif getattr(group.channels[channels[name]], "flags", 0) & _ALL_INVALID:
            values = np.full(count, np.nan)
        else:
            found = signal(name, rows.start, count)
            values = found.samples
            if values.dtype.kind not in "fiub":  # A conversion that gives words for some raw values.
                values = np.array([_number(value) for value in values])
            if found.invalidation_bits is not None:
                values = np.where(found.invalidation_bits, np.nan, values)
        if len(values) != count:
            raise cut_short(path, "its header claims more samples")
        return np.asarray(values)

    def is_numeric(name: str, first: Any) -> bool:
        conversion = group.channels[channels[name]].conversion
        return first.samples.ndim == 1 and (first.samples.dtype.kind in "fiub" or _gives_numbers(conversion))

    firsts = {name: signal(name, 0, 1) for name in channels}
    units = {name: clean_unit(first.unit) for name, first in firsts.items() if is_numeric(name, first)}
    skipped = {name: "is not one number a sample" for name in channels if name not in units}
    load = sliced(group.channel_group.cycles_nr, take)
    return Group(units, load, timed=master is not None, start=_start(file), skipped=skipped)


def _gives_numbers(conversion: Any) -> bool:
    """A table of words for some raw values, such as "sensor fault", may scale all others."""
    blocks = getattr(conversion, "referenced_blocks", None) or {}
    return any(hasattr(block, "convert") for block in blocks.values())


def _start(file: Any) -> datetime | None:
    """MDF 3 may give only a local time as text. asammdf would take the reader's zone, or the present time."""
    header = file.header
    if file.version >= "4" or getattr(header, "abs_time", 0):
        return header.start_time  # type: ignore[no-any-return]
    try:
        return datetime.strptime((header.date + header.time).decode(), "%d:%m:%Y%H:%M:%S")
    except ValueError:
        return None


def _number(value: Any) -> float:
    try:
        return float(value)
    except ValueError:
        return np.nan


def _check_whole(path: Path) -> None:
    """Follow the links of an MDF 4 file. asammdf passes over blocks that lie beyond its end."""
    size, waiting, seen = path.stat().st_size, [64], {0}
    with path.open("rb") as file:
        if not re.match(rb"MDF {5}4", file.read(9)):
            return
        while waiting:
            if (position := waiting.pop()) in seen:
                continue
            seen.add(position)
            file.seek(min(position, size))
            mark, length, links = struct.unpack("<2s6xQQ", file.read(24).ljust(24, b"\0"))
            if mark != b"##" or position + length > size or 24 + 8 * links > length:
                raise cut_short(path, "a block lies beyond its end")
            waiting += struct.unpack(f"<{links}Q", file.read(8 * links))
