"""Read a recording of any format, whole or in pieces."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from strainwise.files import PathLike, as_path
from strainwise.io.assembly import assemble
from strainwise.io.formats import opened
from strainwise.recording import Recording

PIECE_ROWS = 1 << 19


def read(path: PathLike, channels: Sequence[str] | None = None, *, rate: float | None = None) -> Recording:
    """Read the recording at `path`, in any known format.

    `channels` names those to load, with wildcards if you like. `rate`, in Hz, serves files without a clock.

    Example: `sw.read("run.csv", ["force", "gauge_*"])`
    """
    with closing(_pieces(path, channels, rate, None)) as pieces:
        return next(pieces)


def read_pieces(
    path: PathLike,
    channels: Sequence[str] | None = None,
    *,
    rate: float | None = None,
    rows: int = PIECE_ROWS,
) -> Iterator[Recording]:
    """As `read`, in consecutive pieces of at most `rows` rows. Times count from the file's first sample.

    Example: `max(piece["force"].max() for piece in sw.io.read_pieces("long.csv", ["force"]))`
    """
    return _pieces(path, channels, rate, rows)


def _pieces(
    path: PathLike, channels: Sequence[str] | None, rate: float | None, rows: int | None
) -> Generator[Recording, None, None]:
    file = as_path(path, "a path")
    with opened(file) as groups:
        for found, start, origin in assemble(groups, channels, rate, rows, file.name):
            yield Recording(found, file.name, start, origin, file)


def channel_units(path: PathLike) -> dict[str, str | None]:
    """The names and units of the channels in the file at `path`, as in `sw.io.channel_units("run.rsp")`."""
    with opened(as_path(path, "a path")) as groups:
        return {name: unit for group in groups for name, unit in group.units.items()}


def not_channels(path: PathLike) -> dict[str, str]:
    """What `read` passes over in a file, and why."""
    with opened(Path(path)) as groups:
        minor = {
            name: "has no clock, and is read only when named" for g in groups if g.minor for name in g.units
        }
        return {name: why for group in groups for name, why in group.skipped.items()} | minor
