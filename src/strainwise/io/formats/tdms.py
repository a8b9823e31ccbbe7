"""NI TDMS, through npTDMS."""

import logging
import struct
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from nptdms import TdmsFile
from nptdms.log import log_manager
from nptdms.scaling import get_scaling

from strainwise.errors import StrainwiseError
from strainwise.io.clock import stated_rate
from strainwise.io.group import TIME, Array, Group, distinct, sliced
from strainwise.io.headings import Column, clean_unit, find_clocks

_LEAD_IN = 28
_BIG_ENDIAN = 1 << 6

log_manager.set_level(logging.ERROR)  # What it would warn of is refused here, in the user's terms.


def groups(path: Path) -> Iterator[list[Group]]:
    _check_whole(path)
    # Given a name, npTDMS would trust an index file beside it, which may be out of date.
    with path.open("rb") as raw, TdmsFile.open(raw) as file:
        channels = [
            (group, channel) for group in file.groups() for channel in group.channels() if len(channel)
        ]
        counts = Counter(channel.name for _, channel in channels)
        names = distinct(c.name if counts[c.name] == 1 else f"{g.name}/{c.name}" for g, c in channels)
        alike: dict[tuple[Any, ...], dict[str, Any]] = {}
        for name, (group, channel) in zip(names, channels, strict=True):
            timing = (
                channel.properties.get(key) for key in ("wf_increment", "wf_start_offset", "wf_start_time")
            )
            alike.setdefault((group.name, len(channel), *timing), {})[name] = channel
        found = []
        for (group, length, step, offset, start), members in alike.items():
            # A time channel serves the other channels of its group that are as long.
            peers = {
                n: c for key, each in alike.items() if key[:2] == (group, length) for n, c in each.items()
            }
            found.append(
                _group(members, peers, (step, offset, start), [file[group].properties, file.properties], path)
            )
        yield found


def _group(
    members: dict[str, Any], peers: dict[str, Any], timing: Any, inherited: list[Any], path: Path
) -> Group:
    listed = list(peers.values())
    columns = [
        Column(
            i,
            c.name,
            _unit(c),
            "stamp" if c.dtype.kind == "M" else "number" if c.dtype.kind in "fiub" else "text",
        )
        for i, c in enumerate(listed)
    ]
    clock = next(iter(find_clocks(columns, lambda column: listed[column.index][:150].astype(float))), None)
    kinds = dict(zip(peers, columns, strict=True))
    units = {
        name: kinds[name].unit for name in members if kinds[name].kind == "number" and kinds[name] != clock
    }

    def take(name: str, rows: slice) -> Array:
        channel = listed[clock.index] if name == TIME and clock else members[name]
        _check_scaling(channel, inherited, path)
        values: Array = channel.read_data(rows.start, rows.stop - rows.start)
        return values * clock.seconds if name == TIME and clock and clock.seconds != 1 else values

    load = sliced(len(listed[0]), take)
    skipped = {n: "is a clock" if kinds[n] == clock else "is not numeric" for n in members if n not in units}
    step, offset, start = timing
    began = start.astype("datetime64[us]").item() if isinstance(start, np.datetime64) else None
    # LabVIEW's zero time stands for none, and so does its default step of 1 beside a time channel.
    began = began.replace(tzinfo=UTC) if isinstance(began, datetime) and began.year > 1904 else None
    rate = (
        stated_rate(repr(float(step)))
        if step is not None and not (step == 1 and (clock or not began))
        else None
    )
    if rate or clock is None:
        return Group(units, load, rate, ((0, float(offset or 0)),), start=began, skipped=skipped)
    zone = datetime(1970, 1, 2, tzinfo=UTC) if clock.kind == "stamp" else None
    return Group(units, load, timed=True, bare=clock.bare, start=zone, skipped=skipped)


def _unit(channel: Any) -> str | None:
    return clean_unit(channel.properties.get("unit_string") or channel.properties.get("NI_UnitDescription"))


def _check_scaling(channel: Any, inherited: list[Any], path: Path) -> None:
    """npTDMS would hand over the raw counts of a channel whose scale it does not know."""
    for properties in (channel.properties, *inherited):
        kinds = [str(kind) for key, kind in properties.items() if key.endswith("]_Scale_Type")]
        wanted = (
            kinds
            and properties.get("NI_Scaling_Status") != "scaled"
            and properties.get("NI_Number_Of_Scales") != 0
        )
        if wanted and get_scaling(properties, {}, {}) is None:
            raise StrainwiseError(
                f"{path}: channel {channel.name!r} is stored raw, with a scale of unknown type "
                f"({', '.join(kinds)}). Export it with the scaling applied, or name only other channels."
            )
        if wanted:
            return


def _check_whole(path: Path) -> None:
    """npTDMS reads what is left of a cut file without an error. Each segment states its length."""
    size, position = path.stat().st_size, 0
    with path.open("rb") as file:
        while position + _LEAD_IN <= size:
            file.seek(position)
            lead = file.read(_LEAD_IN)
            order = ">" if lead[4] & _BIG_ENDIAN else "<"
            position += _LEAD_IN + struct.unpack_from(f"{order}Q", lead, 12)[0]
    if position != size:
        raise StrainwiseError(
            f"{path} is cut short or still being written. Copy it again once it is complete."
        )
