"""Read a recording of any format, whole or in pieces."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path

from strainwise.channel import ChannelSpec, Wanted
from strainwise.derive.preparation import Preparation, PreparedFile
from strainwise.io.columns.assembly import as_names, assemble, matched
from strainwise.io.columns.group import Group
from strainwise.io.formats import opened
from strainwise.plumbing.files import PathLike, as_path
from strainwise.plumbing.provenance import note_recording
from strainwise.recording import Recording

PIECE_ROWS = 1 << 19


def read(path: PathLike, channels: Wanted | None = None, *, rate: float | None = None) -> Recording:
    """Read the recording at `path`, in any known format.

    `channels` names those to load, with wildcards if you like. `rate`, in Hz, serves files without a clock.

    Example: `sw.read("run.csv", ["force", "gauge_*"])`
    """
    with closing(_pieces(path, channels, rate, None)) as pieces:
        return next(pieces)


def read_pieces(
    path: PathLike,
    channels: Wanted | None = None,
    *,
    rate: float | None = None,
    rows: int = PIECE_ROWS,
) -> Iterator[Recording]:
    """As `read`, in consecutive pieces of at most `rows` rows. Times count from the file's first sample.

    Example: `max(piece["force"].max() for piece in sw.io.read_pieces("long.csv", ["force"]))`
    """
    return _pieces(path, channels, rate, rows)


def _pieces(
    path: PathLike, channels: Wanted | None, rate: float | None, rows: int | None
) -> Generator[Recording, None, None]:
    file, preparation = as_path(path, "a path"), preparation_of(path)
    with opened(file) as groups:
        names = None if channels is None else _names(channels, groups, path)
        found = assemble(groups, names and preparation.raw(names), rate, rows, file.name)
        pieces = (Recording(own, file.name, start, origin, file) for own, start, origin in found)
        for piece in preparation.applied(pieces, names) if isinstance(path, PreparedFile) else pieces:
            note_recording(piece)
            yield piece


def _names(channels: Wanted, groups: list[Group], path: PathLike) -> list[str]:
    """With wildcards filled in, and with its sources for a channel that a model derives."""
    groups, file = derived_too(groups, path), Path(path).name
    known, names = {name for group in groups for name in group.units}, list[str]()
    for each in channels if isinstance(channels, Iterable) and not isinstance(channels, str) else [channels]:
        if isinstance(each, ChannelSpec):
            each.check_formula(preparation_of(path).derived.get(each.name), file)
            names += each.sources(known)
        else:
            names += matched(as_names([each]), groups, file, set())
    return [*dict.fromkeys(names)]


def preparation_of(path: PathLike) -> Preparation:
    return path.preparation if isinstance(path, PreparedFile) else Preparation()


def derived_too(groups: list[Group], path: PathLike) -> list[Group]:
    """A file's groups, and the names that its preparation adds."""
    return [*groups, Group(dict.fromkeys(preparation_of(path).derived))]


def channel_units(path: PathLike) -> dict[str, str | None]:
    """The names and units of the channels in the file at `path`, as in `sw.io.channel_units("run.rsp")`."""
    with opened(as_path(path, "a path")) as groups:
        return {name: unit for group in derived_too(groups, path) for name, unit in group.units.items()}


def not_channels(path: PathLike) -> dict[str, str]:
    """What `read` passes over in a file, and why."""
    with opened(Path(path)) as groups:
        minor = {
            name: "has no clock, and is read only when named" for g in groups if g.minor for name in g.units
        }
        return {name: why for group in groups for name, why in group.skipped.items()} | minor
