"""Dewesoft, through dwdatareader, which wraps the maker's own library."""

import atexit
import locale
import re
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from strainwise.errors import StrainwiseError, needs_extra
from strainwise.io.columns.group import TIME, Array, Group, sliced
from strainwise.io.columns.headings import clean_unit
from strainwise.io.formats import cut_short


def groups(path: Path) -> Iterator[list[Group]]:
    if sys.platform not in ("linux", "win32"):
        raise StrainwiseError(
            f"Dewesoft's library runs only on Linux and Windows. Export {path} as MDF or CSV."
        )
    with needs_extra("dewesoft", f"Reading {path.name}"):
        import dwdatareader as dw

    _check_whole(path)
    with _same_locale():
        file = dw.DWFile(str(path))
    atexit.unregister(file.close)  # That would keep every file's object until the process ends.
    try:
        alike: dict[object, dict[str, Any]] = {}
        skipped = {}
        with _same_locale():
            for name, channel in file.items():
                try:
                    if type(channel) is not dw.DWChannel or channel.array_size != 1:
                        skipped[name] = "is not one number a sample"
                    elif (length := channel.number_of_samples) < 2:
                        skipped[name] = "is not a time history"
                    else:
                        next(channel.series_generator(1))  # Only reading shows whether the library can.
                        # A channel without a rate has times of its own.
                        alike.setdefault((length, channel.sample_rate or name), {})[name] = channel
                except dw.DWError:
                    skipped[name] = "is a CAN signal or another kind that Dewesoft's library does not read"
            found = [_group(members, file.info.start_measure_time) for members in alike.values()]
        yield [*found, Group({}, skipped=skipped)]
    finally:
        with _same_locale():
            file.close()


def _group(members: dict[str, Any], start: Any) -> Group:
    first = next(iter(members.values()))
    rate, whole = first.sample_rate, lru_cache(1)(first.scaled)

    def take(name: str, rows: slice) -> Array:
        channel, part = (first, 0) if name == TIME else (members[name], 1)
        with _same_locale():
            if rate:  # The library finds the first row as int(time * rate).
                return channel.scaled((rows.start + 0.5) / rate, count=rows.stop - rows.start)[part]  # type: ignore[no-any-return]
            return whole()[part][rows]  # type: ignore[no-any-return]

    # The times count even at a stated rate: a file that was stored on triggers has gaps.
    units = {name: clean_unit(channel.unit) for name, channel in members.items()}
    return Group(units, sliced(first.number_of_samples, take), timed=True, start=start)


def _check_whole(path: Path) -> None:
    """The library crashes on a cut file. An index gives each stream's last page, and the bytes used in it."""
    with path.open("rb") as file:
        head = file.read(1 << 12)
    if len(head) < 1 << 12:
        raise cut_short(path, "it ends inside its header")
    index = head.find(b"PAG1") + 44
    for at in range(index, index + 32 * 45, 45):
        name, first, last, used = struct.unpack_from("<8sqqi", head.ljust(1 << 13), at)
        if not re.fullmatch(rb"[A-Z0-9_]+\0*", name):
            return
        if 0 < first <= last and last + 32 + used > path.stat().st_size:
            raise cut_short(path, "its index claims more bytes")


@contextmanager
def _same_locale() -> Iterator[None]:
    """The library sets the whole process to the C locale."""
    before = locale.setlocale(locale.LC_ALL)
    try:
        yield
    finally:
        locale.setlocale(locale.LC_ALL, before)
