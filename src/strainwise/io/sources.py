"""What users may give for recordings and passage tables: objects, files, folders and patterns."""

import glob
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from strainwise.channel import Wanted
from strainwise.derive.preparation import PreparedFile
from strainwise.errors import StrainwiseError
from strainwise.events import Event, Events
from strainwise.io.columns.assembly import WILDCARD, as_names, matched
from strainwise.io.columns.group import Group
from strainwise.io.formats import format_of, named_as, opened
from strainwise.io.passages import read_events
from strainwise.io.reading import derived_too, read
from strainwise.io.schedules import is_schedule
from strainwise.io.writing import holds_results
from strainwise.plumbing.files import PathLike, as_path
from strainwise.plumbing.provenance import note_recording
from strainwise.recording import Recording

Source = Recording | PathLike
Sources = Source | Iterable[Source]
Passages = Events | Iterable[Event] | PathLike


def as_sources(given: Sources) -> list[Source]:
    """The recordings, files, folders or patterns that are `given`, as recordings and files. None is read.

    Example: `sw.io.as_sources(["day1", run])`
    """
    # A frame would give its headings for file names, and an array its samples.
    samples = hasattr(given, "columns") or getattr(getattr(given, "dtype", None), "kind", "") in ("f", "i")
    several = isinstance(given, Iterable) and not isinstance(given, Recording | str) and not samples
    found: list[Source] = []
    for item in given if several else [given]:  # type: ignore[union-attr]
        if isinstance(item, Recording):
            note_recording(item)
        if isinstance(item, Recording | PreparedFile):
            found.append(item)
        else:
            found += expand(as_path(item, "a Recording or a path"))
    return found


def as_recording(given: Source, channels: Wanted | None = None, rate: float | None = None) -> Recording:
    """The `given` recording as it is, or the `channels` of a file. `rate` serves a file without a clock.

    Example: `sw.io.as_recording("run.rsp", ["force"])`
    """
    if isinstance(given, Recording):
        note_recording(given)
        return given
    as_path(given, "a Recording or a path")
    return read(given, channels, rate=rate)


def as_recordings(
    given: Sources, channels: Wanted | None = None, rate: float | None = None
) -> list[Recording]:
    """`as_recording` for each of `as_sources`, as in `sw.io.as_recordings("runs/*.rsp", ["force"])`."""
    return [as_recording(source, channels, rate) for source in as_sources(given)]


def match_channels(
    asked: str | Iterable[str], sources: Source | Sequence[Source], without: Iterable[str] = ()
) -> list[str]:
    """The names that `asked` stands for in the first of `sources`, with wildcards filled in.

    Wildcards are `*`, `?` and `[1-4]`. An exact name wins, and no wildcard takes a name in `without`.
    A file is opened only for a wildcard.

    Example: `sw.io.match_channels(["gauge_*", "force"], "run.csv", without=["gauge_9"])`
    """
    names = as_names(asked)
    if not any(WILDCARD.search(name) for name in names) or not (found := as_sources(sources)):
        return names
    if isinstance(first := found[0], Recording):
        return matched(names, [Group(dict.fromkeys(first.names))], first.name, {*without})
    with opened(Path(first)) as groups:
        return matched(names, derived_too(groups, first), Path(first).name, {*without})


def as_events(given: Passages) -> Events:
    """The `given` events, or the table at that path, as in `sw.io.as_events("labels.csv")`."""
    if isinstance(given, Events):
        return given
    if isinstance(given, Iterable) and not isinstance(given, str):
        rows = list(given)
        if all(isinstance(row, Event) for row in rows):
            return Events(rows)
    return read_events(as_path(given, "Events or a path"))


def expand(patterns: PathLike | Iterable[PathLike]) -> list[Path]:
    """The files that `patterns` (names, folders, globs) stand for: in the order given, and each once.

    Example: `sw.io.expand(["day1", "day2/*.csv"])`
    """
    found: dict[Path, Path] = {}
    for pattern in (
        [patterns] if isinstance(patterns, str) or not isinstance(patterns, Iterable) else patterns
    ):
        given = as_path(pattern, "a path").expanduser()
        search = glob.escape(str(given)) if given.exists() else str(given)
        matches = map(Path, glob.glob(search, recursive=True))  # noqa: PTH207
        files = [f for match in matches for f in (_recordings_in(match) if match.is_dir() else [match])]
        if not given.is_file():
            files = [file for file in files if not (_is_table(file) or is_schedule(file))]
        if not files:
            what = "holds no recordings" if given.is_dir() else "matches no file"
            raise StrainwiseError(f"{pattern} {what}. Check the name.")
        for file in sorted(files, key=_natural):
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _recordings_in(folder: Path) -> list[Path]:
    ranks: dict[str, list[Path]] = {"always": [], "unless exported": [], "alone": []}
    for path in folder.iterdir():
        if path.name.startswith((".", "~$")) or not (named := named_as(path)) or not path.is_file():
            continue
        if named.module == "archive" and named_as(Path(path.stem)):  # run.csv.gz
            ranks["unless exported"].append(path)
        elif named.in_folders != "unless exported" or (path.stat().st_size and format_of(path) == named):
            ranks[named.in_folders].append(path)
    exported = {name for path in ranks["always"] for name in (path.name, path.stem)}
    return ranks["always"] + [p for p in ranks["unless exported"] if p.stem not in exported] or ranks["alone"]


def _is_table(path: Path) -> bool:
    """Labels, predicted events and results often lie in the same folder as their recordings."""
    if holds_results(path):
        return True
    if path.suffix.lower() not in (".csv", ".tsv") or not path.is_file():
        return False
    with path.open("rb") as file:
        line = file.readline(500).replace(b"\0", b"").lower()
    # A recording's title may hold these words too, but not with a cell for each and no date.
    words = {
        re.sub(rb"^[^a-z]*([a-z]*).*", rb"\1", cell, flags=re.DOTALL) for cell in re.split(rb"[,;\t|]", line)
    }
    labelled = {b"file", b"start", b"end", b"label"} <= set(re.findall(rb"[a-z]+", line))
    return labelled or ({b"file", b"start", b"end"} <= words and not re.search(rb"[0-9][-:./][0-9]", line))


def _natural(path: Path) -> list[str | int]:
    """run2 comes before run10."""
    return [int(part) if odd % 2 else part for odd, part in enumerate(re.split(r"([0-9]+)", str(path)))]
