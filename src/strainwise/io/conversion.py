"""What `convert` does, in this order: set units, merge loggers, derive, resample, trim and write."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from strainwise import units as known_units
from strainwise.derive.preparation import Preparation, PreparedFile
from strainwise.errors import StrainwiseError, nearest, option, warn
from strainwise.io.columns.assembly import as_names, matched
from strainwise.io.columns.group import Group
from strainwise.io.preparing import overruling, preparation_of_pieces
from strainwise.io.reading import PIECE_ROWS, channel_units, read_pieces
from strainwise.io.writing import check_writable, for_writing, write
from strainwise.plumbing.files import PathLike
from strainwise.recording import Channel, Recording

_MOST_THINNING = 1e7  # The filter grows with the ratio of the rates.
_MOST_UPSAMPLING = 100
_LOWEST_RATE = 1e-5  # About one sample a day.


def convert(
    source: PathLike,
    target: PathLike,
    channels: Sequence[str] | None = None,
    *,
    start: float = 0.0,
    end: float = math.inf,
    units: Mapping[str, str] | None = None,
    merge: Sequence[PathLike] = (),
    derive: str | Sequence[str] = (),
    resample: float | None = None,
    keep: Collection[str] = (),
    exclude: Collection[str] = (),
    missing_values: Collection[float] = (),
    int16: bool = False,
    rate: float | None = None,
) -> None:
    """Write a recording anew, in bounded memory. A sample that needs no filter stays as it is, fault or not.

    Args:
        source, target: The file to read, and the one to write. The suffix chooses the format.
        channels: Those to write. The default is all, with the merged and the derived ones.
        start, end: Write only this span, in seconds from the first sample of `source`.
        units: Units for channels that have none, under their names or wildcards.
        merge: Files of other loggers. Their channels are added by their clocks, for the time of `source`.
        derive, keep, exclude, missing_values: As for `sw.prepare`.
        resample: The rate to write, in Hz.
        int16: Write RPC III as 16-bit integers.
        rate: In Hz, for files without a clock.

    Example: `sw.io.convert("run.csv", "run.rsp", start=12, units={"gauge_*": "µm/m"}, resample=1024)`
    """
    files = [Path(each) for each in (source, *([merge] if isinstance(merge, str | Path) else merge))]
    check_writable(target, files)
    if not 0 <= start < end:
        raise StrainwiseError(f"Give {option('start')} from 0 s on, and {option('end')} after it.")
    screening, loggers = overruling(keep, exclude, missing_values), None
    read = partial(read_pieces, PreparedFile(files[0], Preparation({}, screening)), channels, rate=rate)
    if files[1:] or units or derive:
        loggers = _Loggers(files, units or {}, rate)
        preparation = preparation_of_pieces(
            loggers.units,
            files[0].name,
            derive,
            screening,
            lambda own, names: [(_trimmed(loggers.prepared(own, names, PIECE_ROWS), start, end), 1)],
        )
        offered = [Group(dict.fromkeys([*loggers.units, *preparation.derived]))]
        names = None if channels is None else matched(as_names(channels), offered, files[0].name, set())
        read = partial(loggers.prepared, preparation, names)
    first = next(pieces := read(rows=PIECE_ROWS))
    if resample is not None and _checked(resample, first) > first.rate:  # The pieces must not swell.
        first = next(pieces := read(rows=int(PIECE_ROWS * first.rate / resample)))
    aligned = for_writing(chain([first], pieces), target, resample)
    write(_trimmed(aligned, start, end, loggers), target, files, int16=int16)


def _checked(resample: float, first: Recording) -> float:
    lowest, highest = max(first.rate / _MOST_THINNING, _LOWEST_RATE), first.rate * _MOST_UPSAMPLING
    if not lowest <= resample <= highest:
        raise StrainwiseError(
            f"{option('resample', resample)} is too {'high' if resample > highest else 'low'} for "
            f"{first.name}, at {first.rate:g} Hz. Give at least {lowest:g}, and at most {highest:g}."
        )
    return resample


class _Loggers:
    """The first file, and others on its clock. A name that is taken gets its file's: `other/force`."""

    def __init__(self, files: list[Path], given: Mapping[str, str], rate: float | None) -> None:
        self.files, self.rate, self.end = files, rate, math.inf
        self.units: dict[str, str | None] = {}
        self.homes: dict[str, tuple[Path, str]] = {}
        for file in files:
            for own, unit in channel_units(file).items():
                name = f"{file.stem}/{own}" if own in self.homes else own
                if name in self.homes or files.count(file) > 1:
                    raise StrainwiseError(
                        f"{file.name} is given twice. Give each file once, under its own name."
                    )
                self.units[name], self.homes[name] = unit, (file, own)
        for pattern, unit in given.items():
            for name in matched([pattern], [Group(self.units)], files[0].name, set()):
                if name not in self.units:
                    raise StrainwiseError(
                        f"{files[0].name} has no channel {name!r}. {nearest(name, self.units)}"
                    )
                if (stated := self.units[name]) and known_units.factor(stated, unit) != 1:
                    raise StrainwiseError(
                        f"{name!r} is in {stated}, and only a missing unit can be set. To convert, derive: "
                        f"new [{unit}] = {name}"
                    )
                self.units[name] = stated or unit

    def prepared(
        self, preparation: Preparation, names: Sequence[str] | None, rows: int
    ) -> Iterator[Recording]:
        return preparation.applied(self._pieces(names and preparation.raw(names), rows), names)

    def _pieces(self, names: Sequence[str] | None, rows: int) -> Iterator[Recording]:
        """Pieces of the first file, each with as much of the others as has been reached."""
        main, *others = (self._read(file, names, rows) for file in self.files)
        piece: Recording | None = next(main)
        assert piece is not None
        followers = [_Follower(stream, piece) for stream in others]
        while piece is not None:
            following = next(main, None)
            more = [c for each in followers for c in each.until(piece.duration, final=following is None)]
            self.end = piece.duration if followers and following is None else math.inf
            both = replace(piece, channels=(*piece.channels, *more))
            yield both if names is None else both.select(names)
            piece = following

    def _read(self, file: Path, names: Sequence[str] | None, rows: int) -> Iterator[Recording]:
        called = {own: name for name, (home, own) in self.homes.items() if home == file}
        # A name that no file has is left for the first one to refuse.
        homes = (self.homes.get(name, (self.files[0], name)) for name in names or ())
        wanted = [own for home, own in homes if home == file] or ([*called][:1] if names else names)
        for piece in read_pieces(file, wanted, rate=self.rate, rows=rows):
            own = (replace(c, name=called[c.name], unit=self.units[called[c.name]]) for c in piece.channels)
            yield replace(piece, channels=tuple(own))


class _Follower:
    """Another logger's samples on the clock of `lead`, from just before its first sample."""

    def __init__(self, pieces: Iterator[Recording], lead: Recording) -> None:
        first = next(pieces)
        self.name, self.lead, self.offset = first.name, lead.name, _offset(first, lead)
        self.pieces, self.empty = chain([first], pieces), [c.between(math.inf) for c in first.channels]
        self.reached, self.slack = -math.inf, 1.001 / min(c.rate for c in first.channels)

    def until(self, time: float, final: bool) -> list[Channel]:
        parts = [[c.shifted(self.offset)] for c in self.empty]
        # An interpolated value draws on up to 64 later samples.
        while self.reached < time + 64 * self.slack and (piece := next(self.pieces, None)):
            self.reached = piece.duration + self.offset
            for own, channel in zip(parts, piece.channels, strict=True):
                own.append(channel.shifted(self.offset).between(-0.999 / channel.rate))
        if final and (self.offset >= time or self.reached <= 0):
            raise StrainwiseError(
                f"By their clocks, {self.lead} and {self.name} share no time: {self.name} starts at "
                f"{self.offset:.6g} s of {self.lead}. Check the clocks and their time zones."
            )
        if final and (self.offset > self.slack or self.reached < time - self.slack):
            warn(f"{self.name} covers only a part of {self.lead}, so its channels have empty rows.")
        return [_joined(own) for own in parts]


def _offset(other: Recording, lead: Recording) -> float:
    if other.start and lead.start and bool(other.start.tzinfo) == bool(lead.start.tzinfo):
        return (other.start - lead.start).total_seconds()
    if other.start or lead.start:
        kind = "time zone" if other.start and lead.start else "date"
        raise StrainwiseError(
            f"Only one of {lead.name} and {other.name} has a {kind}, so their clocks cannot be compared. "
            "Export both with the same kind of time."
        )
    if other.origin == lead.origin == 0:
        warn(f"{lead.name} and {other.name} both count from 0 s, so they are taken to start together.")
    return other.origin - lead.origin


def _joined(parts: list[Channel]) -> Channel:
    parts = [part for part in parts if len(part.values)] or parts[:1]
    rows = np.cumsum([0, *(len(part.values) for part in parts)]).tolist()
    starts = tuple(
        (row + at, time) for row, part in zip(rows, parts, strict=False) for at, time in part.starts
    )
    return replace(parts[0], values=np.concatenate([part.values for part in parts]), starts=starts)


def _trimmed(
    pieces: Iterable[Recording], start: float, end: float, loggers: _Loggers | None = None
) -> Iterator[Recording]:
    found = False
    for piece in pieces:
        stop = min(end, loggers.end) if loggers else end
        # A clock that runs backwards may go below 0 s, and no such sample is lost unasked.
        begin = start if start or (loggers and len(loggers.files) > 1) else -math.inf
        cut = replace(piece, channels=tuple(channel.between(begin, stop) for channel in piece.channels))
        if any(len(channel.values) for channel in cut.channels):
            found = True
            yield cut
    if not found:
        raise StrainwiseError(
            f"{piece.name} has no samples in that span. Give seconds from its first sample: "
            f"it lasts {piece.duration:.6g} s."
        )
