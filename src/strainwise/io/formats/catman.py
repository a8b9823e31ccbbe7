"""HBM catman's binary files (versions 5010 to 5012): a header for each channel, then each one's samples."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from strainwise.errors import StrainwiseError
from strainwise.io.clock import stated_rate
from strainwise.io.columns.group import CATMAN_NO_VALUE, TIME, Array, Group, distinct, sliced
from strainwise.io.columns.headings import clean_unit, time_unit
from strainwise.io.formats import cut_short
from strainwise.units import factor

_RESERVED_TEXTS = 32
_TYPES = ("<f8", "<f4", "<u2")  # by the export format, which is at this place in the extended header:
_EXPORT_FORMAT = 140
_STEPS = 32767  # 16-bit samples count these from the lowest value to the highest.


@dataclass(frozen=True)
class _Stored:
    """One channel. `day` counts from 1899-12-30 in local time, and the samples begin at `offset`."""

    name: str
    unit: str | None
    length: int
    rate: float | None
    day: float
    dtype: np.dtype[Any]
    offset: int

    @property
    def end(self) -> int:
        return (
            self.offset
            + self.length * self.dtype.itemsize
            + 16 * (self.dtype.kind == "u" and self.length > 0)
        )

    def take(self, file: BinaryIO, rows: slice) -> Array:
        file.seek(self.offset)
        low, high = _unpack(file, "2d") if self.dtype.kind == "u" else (None, None)
        file.seek(rows.start * self.dtype.itemsize, 1)
        values = np.fromfile(file, self.dtype, rows.stop - rows.start)
        if low is not None:
            values = low + values * ((high - low) / _STEPS)
        values[values == CATMAN_NO_VALUE] = np.nan
        return values


def groups(path: Path) -> Iterator[list[Group]]:
    with path.open("rb") as file:
        try:
            channels = _channels(file, path)
        except (struct.error, IndexError) as error:
            raise cut_short(path, "its header is incomplete") from error
        if channels and channels[-1].end > path.stat().st_size:
            raise cut_short(path, "its header claims more samples")
        alike: dict[tuple[object, ...], dict[str, _Stored]] = {}
        for name, channel in zip(distinct(c.name for c in channels), channels, strict=True):
            alike.setdefault((channel.length, channel.rate, channel.day), {})[name] = channel
        yield [_group(file, members) for (length, *_), members in alike.items() if length]


def _channels(file: BinaryIO, path: Path) -> list[_Stored]:
    _, offset = _unpack(file, "HI")
    for _ in range(1 + _RESERVED_TEXTS):
        _text(file)
    count, _ = _unpack(file, "HI")
    channels: list[_Stored] = []
    for place in _unpack(file, f"{count}I"):
        file.seek(max(place - 2, 0))  # The place is that of the length, after the number.
        number, length = _unpack(file, "HI")
        name, unit, _ = _text(file), _text(file), _text(file)
        kind, _, day, size = _unpack(file, "HHdI")
        if kind and length:  # Its size in the file is not documented, so the later channels cannot be found.
            raise StrainwiseError(
                f"{path}: {name!r} holds text or objects. Export the numeric channels alone."
            )
        extended = file.read(min(size, 1024))
        step = struct.unpack_from("<d", extended, 8)[0]  # in ms
        dtype = np.dtype(_TYPES[extended[_EXPORT_FORMAT] if size > _EXPORT_FORMAT else 0])
        rate = stated_rate(f"{step:.5e}", 1e-3)
        channels.append(
            _Stored(name or f"channel_{number}", clean_unit(unit), length, rate, day, dtype, offset)
        )
        offset = channels[-1].end
    return channels


def _group(file: BinaryIO, members: dict[str, _Stored]) -> Group:
    first = next(iter(members.values()))
    clocks = [name for name, c in members.items() if c.unit and time_unit(c.name, c.unit)]
    clock = members[clocks[0]] if clocks else None

    def take(name: str, rows: slice) -> Any:
        if name == TIME and clock:
            return clock.take(file, rows).astype(float) * (
                factor(time_unit(clock.name, clock.unit), "s") or 1.0
            )
        return members[name].take(file, rows)

    # A time channel may have lost digits in the export. It is needed only if it shows that the logger paused.
    timed, begin = clock is not None, 0.0
    if clock and first.rate:
        begin, end = (float(take(TIME, slice(row, row + 1))[0]) for row in (0, first.length - 1))
        blur = 0.5 / first.rate + 1e-5 * (end - begin) + abs(end) * (2e-7 if clock.dtype.itemsize < 8 else 0)
        timed = abs(end - begin - (first.length - 1) / first.rate) > blur
    dated = 1 < first.day < 100_000 and abs(begin) < 1e8  # A hardware clock gives Unix time itself.
    return Group(
        {name: channel.unit for name, channel in members.items() if name not in clocks},
        sliced(first.length, take),
        first.rate,
        ((0, begin if abs(begin) < 1e12 else 0.0),),
        timed=timed,
        start=datetime(1899, 12, 30) + timedelta(milliseconds=round(first.day * 86_400_000))
        if dated
        else None,
        skipped=dict.fromkeys(clocks, "is a clock"),
    )


def _unpack(file: BinaryIO, form: str) -> tuple[Any, ...]:
    return struct.unpack(f"<{form}", file.read(struct.calcsize(f"<{form}")))


def _text(file: BinaryIO) -> str:
    return file.read(_unpack(file, "H")[0]).decode("cp1252", errors="replace").strip("\0 ")
