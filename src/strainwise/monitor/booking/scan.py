"""A first look at a file: what it holds, and when."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from strainwise import io
from strainwise.errors import StrainwiseError, nearest
from strainwise.fatigue.assessment.joining import JITTER, Extent, Span, first_sample
from strainwise.monitor.site import time_in_name
from strainwise.plumbing.provenance import sha256
from strainwise.recording import Recording

Checksums = dict[str, tuple[int, int]]
"""For each channel, a number of samples from the first on, and their CRC."""

_YEARS = (-2e9, 1e10)  # 1906 to 2286


@dataclass(frozen=True)
class Reading:
    """How a site's files are read."""

    channels: tuple[str, ...]
    rate: float | None
    time_pattern: str | None


@dataclass(frozen=True)
class Scan:
    """`start` is the time of the first sample, and `spans` are the times that the file covers.

    `units` has the channels that the site uses, and `others` the rest. `extends` names the earlier versions
    of the file whose samples it begins with.
    """

    sha256: str
    start: float
    dated: bool
    spans: tuple[Span, ...]
    fastest: float
    slowest: float
    samples: int
    units: dict[str, str | None]
    others: dict[str, str | None] = field(default_factory=dict)
    checksums: Checksums = field(default_factory=dict)
    extends: tuple[str, ...] = ()


@dataclass(frozen=True)
class Seen:
    """A file's `stamp` changes whenever it does. It has a scan, or else a fault."""

    path: Path
    stamp: str
    scan: Scan | None = None
    fault: str | None = None


def stamp(path: Path) -> str:
    """Empty for a file that has gone."""
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def look(reading: Reading, file: tuple[Path, Sequence[Scan]]) -> Seen:
    """`file` is a path with the scans of what was booked under it before."""
    path, earlier = file
    before = stamp(path)
    try:
        scan = _scan(path, reading, earlier)
    except (StrainwiseError, OSError) as error:
        return Seen(path, before, fault=str(error))
    if stamp(path) != before:
        return Seen(path, before, fault=f"{path.name} is still being written. Run the monitor again.")
    return Seen(path, before, scan)


def _scan(path: Path, reading: Reading, earlier: Sequence[Scan]) -> Scan:
    known = io.channel_units(path)
    names = [name for name in reading.channels if name in known]
    if not names:
        raise StrainwiseError(lacking(path.name, reading.channels[0], list(known)))
    sums = _Checksums([scan.checksums for scan in earlier])
    extent = Extent.of(sums.passing(io.read_pieces(path, names, rate=reading.rate)))
    if extent.backwards > JITTER:
        raise StrainwiseError(
            f"The clock of {path.name} runs back by {extent.backwards:.4g} s, so its samples have no place "
            "in time. Split the file there, and correct the times."
        )
    head = extent.head
    start = time_in_name(path.name, reading.time_pattern) if reading.time_pattern else first_sample(head)
    if not _YEARS[0] < start <= start + extent.spans[-1][1] < _YEARS[1]:
        raise StrainwiseError(
            f"The clock of {path.name} reads {start:g} s, which is no date. Check its unit."
        )
    return Scan(
        sha256(path),
        start,
        bool(reading.time_pattern or head.start),
        tuple((start + a, start + b) for a, b in extent.spans),
        head.rate,
        min(channel.rate for channel in head.channels),
        extent.samples,
        {channel.name: channel.unit for channel in head.channels},
        {name: unit for name, unit in known.items() if name not in names},
        sums.own,
        tuple(scan.sha256 for scan in earlier if scan.checksums and sums.begins_with(scan.checksums)),
    )


class _Checksums:
    """Sums a file's samples as they pass, but for the last one: a logger may have been writing it."""

    def __init__(self, earlier: Sequence[Checksums]) -> None:
        self.own: Checksums = {}
        self._wanted = {(name, count) for sums in earlier for name, (count, _) in sums.items()}
        self._found: set[tuple[str, int, int]] = set()
        self._last: dict[str, np.ndarray] = {}

    def passing(self, pieces: Iterable[Recording]) -> Iterator[Recording]:
        for piece in pieces:
            for channel in piece.channels:
                name, (count, crc) = channel.name, self.own.get(channel.name, (0, 0))
                values = np.concatenate([self._last.get(name, []), channel.values], dtype="<f4")
                for _, wanted in (each for each in self._wanted if each[0] == name):
                    if count <= wanted <= count + len(values):
                        self._found.add((name, wanted, zlib.crc32(values[: wanted - count].data, crc)))
                self.own[name] = count + len(values[:-1]), zlib.crc32(values[:-1].data, crc)
                self._last[name] = values[-1:]
            yield piece

    def begins_with(self, sums: Checksums) -> bool:
        return all((name, *pair) in self._found for name, pair in sums.items() if name in self.own)


def lacking(file: str, channel: str, known: list[str]) -> str:
    return f"{file} has no channel {channel!r}. {nearest(channel, known)}"
