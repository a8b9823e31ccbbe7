"""What `info` and `convert` do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any

from strainwise.dsp.quality import Quality, survey
from strainwise.dsp.segments import align_pieces
from strainwise.errors import StrainwiseError, option
from strainwise.files import PathLike
from strainwise.io.reading import not_channels, read_pieces
from strainwise.io.writing import check_writable, write
from strainwise.recording import Recording, same_rate

_LISTED_SPANS = 100
_MOST_THINNING = 1e7  # The filter grows with the ratio of the rates.
_LOWEST_RATE = 1e-5  # About one sample a day.


@dataclass(frozen=True)
class Overview:
    """A file's channels, and what else it holds with the reason why that is no channel."""

    path: Path
    start: datetime | None
    duration: float
    channels: list[Quality]
    skipped: dict[str, str]

    def as_dict(self) -> dict[str, Any]:
        plain = ("name", "unit", "rate", "samples", "missing", "min", "max", "mean", "coarse")
        channels = [
            {key: getattr(channel, key) for key in plain}
            | {"quality": dict(sorted(channel.findings.counts.items()))}
            | {
                "spans": [
                    {"kind": e.label, "start": e.start, "end": e.end}
                    for e in channel.spans.rows[:_LISTED_SPANS]
                ]
            }
            for channel in self.channels
        ]
        start = self.start.isoformat() if self.start else None
        return {
            "file": str(self.path),
            "start": start,
            "duration": self.duration,
            "channels": channels,
            "skipped": self.skipped,
        }


def overview(path: PathLike, channels: Sequence[str] | None = None, *, rate: float | None = None) -> Overview:
    """Survey a file of any length in bounded memory."""
    start, duration = None, 0.0

    def pieces() -> Iterator[Recording]:
        nonlocal start, duration
        for piece in read_pieces(path, channels, rate=rate):
            start, duration = piece.start, max(duration, piece.duration)
            yield piece

    found = survey(pieces())
    return Overview(Path(path), start, duration, found, {} if channels else not_channels(path))


def convert(
    source: PathLike,
    target: PathLike,
    channels: Sequence[str] | None = None,
    *,
    rate: float | None = None,
    resample: float | None = None,
    int16: bool = False,
) -> None:
    """Write a recording in another format, or at a lower rate, in bounded memory. Dead spans are kept."""
    check_writable(target, [source])
    pieces = read_pieces(source, channels, rate=rate)
    if resample is not None:
        first = next(pieces)
        if resample > first.rate and not same_rate(resample, first.rate):
            raise StrainwiseError(
                f"{first.name} is sampled at {first.rate:g} Hz, and a higher rate would add nothing to it. "
                f"Give {option('resample')} at most {first.rate:g}."
            )
        if not resample >= (lowest := max(first.rate / _MOST_THINNING, _LOWEST_RATE)):
            raise StrainwiseError(
                f"{option('resample', resample)} is too low for {first.name}, at {first.rate:g} Hz. "
                f"Give at least {lowest:g}."
            )
        pieces = align_pieces(chain([first], pieces), first.names, resample, keep_flat=True)
    write(pieces, target, [source], int16=int16)
