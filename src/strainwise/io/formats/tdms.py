"""NI TDMS, through npTDMS."""

import logging
import struct
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any, cast

import numpy as np
from nptdms import TdmsFile
from nptdms.log import log_manager
from nptdms.reader import TdmsReader
from nptdms.scaling import get_scaling

from strainwise.errors import StrainwiseError
from strainwise.io.clock import paused, stated_rate
from strainwise.io.columns.group import TIME, Array, Group, distinct, sliced
from strainwise.io.columns.headings import Column, Kind, clean_unit, find_clocks, time_unit
from strainwise.units import factor

_LEAD_IN = 28
_BIG_ENDIAN = 1 << 6
_OPEN_LENGTH = 2**64 - 1
_Marks = dict[int, dict[str, Any]]
"""By row, the waveform properties that hold from there on."""

log_manager.set_level(logging.ERROR)  # What it would warn of is refused here, in the user's terms.


def groups(path: Path) -> Iterator[list[Group]]:
    restated = _bursts(path) if _restates_start(path) else {}
    # Given a name, npTDMS would trust an index file beside it, which may be out of date.
    with path.open("rb") as raw, TdmsFile.open(raw) as file:
        channels = [channel for group in file.groups() for channel in group.channels() if len(channel)]
        counts = Counter(channel.name for channel in channels)
        names = distinct(c.name if counts[c.name] == 1 else f"{c.group_name}/{c.name}" for c in channels)
        # A time channel serves the other channels of its group that are as long.
        peers: dict[tuple[str, int], dict[str, Any]] = {}
        skipped = {}
        for name, channel in zip(names, channels, strict=True):
            if _step(channel.properties) == "":
                skipped[name] = "is not sampled over time"
            else:
                peers.setdefault((channel.group_name, len(channel)), {})[name] = channel
        found = (
            _groups(own, restated, [file[key[0]].properties, file.properties], path)
            for key, own in peers.items()
        )
        yield [*chain.from_iterable(found), Group({}, skipped=skipped)]


def _groups(
    channels: dict[str, Any], restated: dict[str, _Marks], inherited: list[Any], path: Path
) -> Iterator[Group]:
    listed, kinds = list(channels.values()), dict.fromkeys("fiub", "number") | {"M": "stamp"}
    columns = [
        Column(i, c.name, _unit(c), cast(Kind, kinds.get(c.dtype.kind, "text"))) for i, c in enumerate(listed)
    ]
    clock = next(iter(find_clocks(columns, lambda column: listed[column.index][:150].astype(float))), None)

    def take(name: str, rows: slice) -> Array:
        channel = listed[clock.index] if name == TIME and clock else channels[name]
        _check_scaling(channel, inherited, path)
        values: Array = channel.read_data(rows.start, rows.stop - rows.start)
        return values * clock.seconds if name == TIME and clock and clock.seconds != 1 else values

    alike: dict[tuple[Any, ...], dict[str, str | None]] = {}
    for (name, channel), column in zip(channels.items(), columns, strict=True):
        if column.kind != "number" or column == clock:
            yield Group({}, skipped={name: "is a clock" if column == clock else "is not numeric"})
        else:
            marks = restated.get(channel.path) or {0: channel.properties}
            alike.setdefault(_timing(marks, len(channel), clock is not None, path), {})[name] = column.unit
    for (rate, starts, began), units in alike.items():
        group = Group(units, sliced(len(listed[0]), take), rate, starts, start=began)
        if clock and not rate:
            zone = datetime(1970, 1, 2, tzinfo=UTC) if clock.kind == "stamp" else None
            group = replace(group, timed=True, bare=clock.bare, start=zone)
        yield group


def _step(properties: Mapping[str, Any]) -> str | None:
    """The unit of a waveform's step: "" if it is no time, as in a spectrum, and None if none is stated."""
    unit = clean_unit(properties.get("wf_xunit_string"))
    if unit is None or unit.lower() in ("samples", "sample"):
        return "" if "freq" in str(properties.get("wf_xname")).lower() else None
    return time_unit("time", unit) or ""


def _timing(marks: _Marks, length: int, timed: bool, path: Path) -> tuple[Any, ...]:
    """The rate, the stretches and the start that a channel's waveform properties give."""
    rows = [row for row in marks if row < length] or [*marks][:1]
    told = marks[rows[0]]
    step, tick = told.get("wf_increment"), factor(_step(told) or "s", "s") or 1.0
    if any(marks[row].get("wf_increment") != step for row in rows):
        raise StrainwiseError(f"{path} changes its rate part of the way through. Save each part as a file.")
    moments = [_moment(marks[row].get("wf_start_time")) for row in rows]
    # LabVIEW's default step of 1 stands for none, unless a start or a unit bears it out.
    unset = step is None or (step == 1 and (timed or not (moments[0] or tick != 1)))
    rate = None if unset else stated_rate(repr(float(step)), tick)  # type: ignore[arg-type]
    offsets = [float(marks[row].get("wf_start_offset") or 0) * tick for row in rows]
    starts = (
        paused(list(zip([0, *rows[1:]], moments, offsets, strict=True)), rate) if rate else ((0, offsets[0]),)
    )
    return rate, starts, moments[0]


def _moment(stamp: Any) -> datetime | None:
    stamp = stamp.as_datetime64() if hasattr(stamp, "as_datetime64") else stamp
    moment = stamp.astype("datetime64[us]").item() if isinstance(stamp, np.datetime64) else None
    # LabVIEW's zero time stands for none.
    return moment.replace(tzinfo=UTC) if isinstance(moment, datetime) and moment.year > 1904 else None


def _bursts(path: Path) -> dict[str, _Marks]:
    """npTDMS keeps only the last value of a property, which would join the bursts of a triggered logger."""
    found: dict[str, _Marks] = {}

    class Listener(TdmsReader):  # type: ignore[misc]
        def _read_segment_metadata(self, *arguments: Any) -> Any:
            segment, properties = super()._read_segment_metadata(*arguments)
            for key, stated in (properties or {}).items():
                if own := {name: value for name, value in stated if name.startswith("wf_")}:
                    marks, known = found.setdefault(key, {}), self.object_metadata.get(key)
                    marks[known.num_values if known else 0] = next(reversed(marks.values()), {}) | own
            return segment, properties

    with path.open("rb") as raw:
        Listener(raw).read_metadata()
    return found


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


def _restates_start(path: Path) -> bool:
    """Whether several segments give a waveform's timing. Refuses a cut file, which npTDMS would not."""
    size, position, stated = path.stat().st_size, 0, 0
    with path.open("rb") as file:
        while position + _LEAD_IN <= size:
            file.seek(position)
            lead = file.read(_LEAD_IN)
            length, header = struct.unpack_from(">2Q" if lead[4] & _BIG_ENDIAN else "<2Q", lead, 12)
            stated += stated < 2 and b"wf_" in file.read(min(header, size))
            # After a power cut, the last segment's length is left open. Its samples are sound.
            position = size if length == _OPEN_LENGTH else position + _LEAD_IN + length
    if position != size:
        raise StrainwiseError(
            f"{path} is cut short or still being written. Copy it again once it is complete."
        )
    return stated > 1
