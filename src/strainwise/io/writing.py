"""Write a recording: a `time` column, then a column for each channel."""

import itertools
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path

import numpy as np

from strainwise.dsp.alignment.segments import align_pieces
from strainwise.dsp.screening.flags import Findings, tell_left_out
from strainwise.errors import StrainwiseError, option, warn
from strainwise.io.columns.group import Array
from strainwise.io.columns.headings import as_text
from strainwise.io.columns.timeline import time_column
from strainwise.io.formats import format_of, named_as
from strainwise.plumbing.files import PathLike, as_path, atomic, check_output, check_suffix
from strainwise.recording import Recording, same_rate
from strainwise.results import Table

_NOT_GAPS = {"marker", "spike", "clipped", "step"}  # What was missing before needs no warning.
_WRITERS = {
    ".csv": "delimited",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".rsp": "rpc",
    ".drv": "rpc",
    ".tim": "rpc",
}


def check_writable(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> Path:
    """Refuse a `path` that `write` would refuse, before long work: `check_writable("b.csv", ["a.csv"])`."""
    if as_path(path, "a path").suffix.lower() not in _WRITERS:
        raise StrainwiseError(f"Cannot tell a format from the name {path}. End it in {', '.join(_WRITERS)}.")
    return check_output(path, inputs)


def spare_recordings(
    path: PathLike, inputs: Iterable[PathLike | None] = (), suffix: str | None = None
) -> Path:
    """Refuse the `path` of a model, page or ONNX file if it is one of `inputs`, or has not that `suffix`.

    It must not replace a recording either: after `-o *.csv`, the shell makes one the output.

    Example: `sw.io.spare_recordings("force.model", ["run.rsp"], ".model")`
    """
    target = check_output(path, inputs)
    # Models are often named .bin, so such a file counts only if it begins like a recording.
    named = named_as(target) if target.exists() else None
    if named and (named.in_folders == "always" or (target.stat().st_size and format_of(target) == named)):
        raise StrainwiseError(f"{path} is named like a recording, and would be lost. Choose another name.")
    check_suffix(path, *([suffix] if suffix else [".model", ".html", ".onnx"]))
    return target


def write(
    recording: Recording | Iterable[Recording],
    path: PathLike,
    inputs: Iterable[PathLike | None] = (),
    *,
    int16: bool = False,
) -> None:
    """Write a recording, or its consecutive pieces, in the format that the suffix names.

    The file appears whole or not at all, and never in place of `inputs` or of the recording's own file.
    `int16` is for RPC III, which is otherwise written as floating point.

    Example: `sw.write(sw.read("run.tdms"), "run.parquet")`
    """
    inputs = list(inputs)
    module = _WRITERS[check_writable(path, inputs).suffix.lower()]
    if int16 and module != "rpc":
        raise StrainwiseError(
            f"Only RPC III files hold 16-bit integers. Leave {option('int16', True)} out for {path}."
        )
    pieces = iter(
        recording if isinstance(recording, Iterable) and not isinstance(recording, Recording) else [recording]
    )
    first = next(pieces, None)
    if not isinstance(first, Recording | None):
        raise StrainwiseError(f"Give a Recording to write, not a value of type {type(recording).__name__}.")
    if first is None or not any(len(channel.values) for channel in first.channels):
        raise StrainwiseError(f"There are no samples to write to {path}.")
    if module != "rpc" and "time" in first.names:
        raise StrainwiseError(
            f"Cannot write {path}: a channel is named 'time', like the clock. Leave it out."
        )
    aligned = for_writing(itertools.chain([first], pieces), path)
    writer = import_module(f"strainwise.io.formats.{module}")
    with atomic(path, [*inputs, first.path]) as scratch:
        if module == "rpc":
            writer.write(aligned, scratch, int16=int16, drive=Path(path).suffix.lower() == ".drv")
        else:
            writer.write(_timed(aligned), scratch)


def for_writing(
    pieces: Iterator[Recording], path: PathLike, rate: float | None = None
) -> Iterator[Recording]:
    """On one clock, by default the fastest channel's. Only what a filter would smear is left out."""
    first, found = next(pieces), dict[str, Findings]()
    if not rate and (slower := [c.name for c in first.channels if not same_rate(c.rate, first.rate)]):
        warn(
            f"{Path(path).name} has one clock: {', '.join(slower[:5])} are interpolated to {first.rate:g} Hz."
        )
    yield from align_pieces(itertools.chain([first], pieces), first.names, rate, keep_flat=True, found=found)
    tell_left_out(first.name, {name: own for name, own in found.items() if own.counts.keys() & _NOT_GAPS})


def check_results(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> Path:
    """Refuse a `path` that `write_results` would refuse, as in `check_results("m.csv", ["run.csv"])`."""
    target = check_output(path, inputs)
    if target.suffix.lower() != ".csv":
        raise StrainwiseError(f"{path} would be misnamed: the table is a CSV file. End it in .csv.")
    if target.exists() and target.stat().st_size and not holds_results(target):
        raise StrainwiseError(f"{path} holds something else, and would be lost. Choose another name.")
    return target


def write_results(table: Table, path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Write a `table` with a row for each channel's result to the CSV file `path`, and never over `inputs`.

    Example: `sw.io.write_results(assess("run.rsp", curve="m=5,range=10,cycles=1e6").matrix(), "matrix.csv")`
    """
    import polars as pl

    frame = pl.DataFrame({key: pl.Series(_listed(column)) for key, column in table.as_dict().items()})
    words = (frame[key] for key, kind in frame.schema.items() if kind == pl.String)
    frame = frame.with_columns(
        each.replace({word: as_text(word) or None for word in each.drop_nulls().unique()}) for each in words
    )
    with atomic(check_results(path, inputs)) as scratch:
        frame.write_csv(scratch)


def holds_results(path: Path) -> bool:
    if path.suffix.lower() != ".csv" or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(18) in (b"channel,unit,range", b"channel,unit,level")


def _listed(column: Array) -> Iterable[object]:
    return column.tolist() if getattr(column, "dtype", None) == np.dtype(object) else column


def _timed(pieces: Iterator[Recording]) -> Iterator[tuple[Array, Recording]]:
    for piece in pieces:
        yield time_column(piece.channels[0].times(), piece.start, piece.origin), piece
