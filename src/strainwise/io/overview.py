"""What `info` does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from strainwise.dsp.screening.quality import Quality, survey
from strainwise.io.reading import not_channels, read_pieces
from strainwise.plumbing.files import PathLike
from strainwise.recording import Recording

_LISTED_SPANS = 100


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
