"""A first look at a file: what it holds, and when."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from strainwise import io
from strainwise.errors import StrainwiseError, nearest
from strainwise.fatigue.clocks import JITTER, first_sample
from strainwise.monitor.site import time_in_name

Span = tuple[float, float]

_SHORT_GAP = 60.0  # Shorter gaps stay within a span, so that a stuttering logger does not swell the ledger.
_YEARS = (-2e9, 1e10)  # 1906 to 2286


@dataclass(frozen=True)
class Reading:
    """How a site's files are read."""

    channels: tuple[str, ...]
    rate: float | None
    time_pattern: str | None


@dataclass(frozen=True)
class Scan:
    """`start` is the time of the first sample, and `spans` are the times that the file covers."""

    sha256: str
    start: float
    dated: bool
    spans: tuple[Span, ...]
    fastest: float
    slowest: float
    samples: int
    units: dict[str, str | None]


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


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def look(reading: Reading, path: Path) -> Seen:
    before = stamp(path)
    try:
        scan = _scan(path, reading)
    except (StrainwiseError, OSError) as error:
        return Seen(path, before, fault=str(error))
    if stamp(path) != before:
        return Seen(path, before, fault=f"{path.name} is still being written. Run the monitor again.")
    return Seen(path, before, scan)


def _scan(path: Path, reading: Reading) -> Scan:
    known = io.channel_units(path)
    names = [name for name in reading.channels if name in known]
    if not names:
        raise StrainwiseError(lacking(path.name, reading.channels[0], list(known)))
    stretches: list[Span] = []
    reached = dict.fromkeys(names, 0.0)
    samples = 0
    for piece in io.read_pieces(path, names, rate=reading.rate):
        for channel in piece.channels:
            samples += len(channel.values)
            for first, end, time in channel.stretches():
                if first == end:
                    continue
                if time < reached[channel.name] - JITTER:
                    raise StrainwiseError(
                        f"The clock of {path.name} runs back by {reached[channel.name] - time:.4g} s, so its "
                        "samples have no place in time. Split the file there, and correct the times."
                    )
                reached[channel.name] = time + (end - first - 1) / channel.rate + 1 / piece.rate
                stretches.append((time, reached[channel.name]))
    start = time_in_name(path.name, reading.time_pattern) if reading.time_pattern else first_sample(piece)
    slowest = min(channel.rate for channel in piece.channels)
    spans = united(((start + a, start + b) for a, b in stretches), max(_SHORT_GAP, 2 / slowest))
    if not _YEARS[0] < start <= spans[-1][1] < _YEARS[1]:
        raise StrainwiseError(
            f"The clock of {path.name} reads {start:g} s, which is no date. Check its unit."
        )
    return Scan(
        sha256(path),
        start,
        bool(reading.time_pattern or piece.start),
        tuple(spans),
        piece.rate,
        slowest,
        samples,
        {channel.name: channel.unit for channel in piece.channels},
    )


def united(spans: Iterable[Span], gap: float = 0.0) -> list[Span]:
    """Join the spans that overlap, or lie at most `gap` apart."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start - joined[-1][1] <= gap:
            joined[-1] = (joined[-1][0], max(joined[-1][1], end))
        else:
            joined.append((start, end))
    return joined


def lacking(file: str, channel: str, known: list[str]) -> str:
    return f"{file} has no channel {channel!r}. {nearest(channel, known)}"
