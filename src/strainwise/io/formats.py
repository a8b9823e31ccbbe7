"""The list of formats. A reader is a module with `tables(path)`, which yields once while the file is open."""

import glob
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from strainwise.errors import StrainwiseError
from strainwise.files import PathLike, check_output


@dataclass(frozen=True)
class Format:
    title: str
    module: str
    suffixes: tuple[str, ...]
    magic: bytes | None = None
    """A pattern that matches the first bytes of every such file."""


FORMATS = (
    Format("Parquet", "parquet", (".parquet", ".pq", ".parq"), rb"PAR1"),
    Format("MTS RPC III", "rpc", (".rsp", ".drv", ".tim", ".rpc"), rb"FORMAT[\0 ]{26}"),
    Format("NI TDMS", "tdms", (".tdms",), rb"TDSm"),
    Format("ASAM MDF", "mdf", (".mf4", ".mdf"), rb"MDF {5}|UnFinMF "),
    Format("MATLAB", "matlab", (".mat",), rb"MATLAB \d\.\d MAT-file"),
    Format("HDF5", "hdf5", (".h5", ".hdf5", ".hdf"), rb"\x89HDF\r\n"),
    Format("UFF", "uff", (".uff", ".unv"), rb"\s* {4}-1 *\r?\n +\d+(b .*| *)\r?\n"),
    Format("delimited text", "text", (".csv", ".tsv", ".txt", ".dat", ".asc", ".lvm")),
)


def format_of(path: Path) -> Format:
    """Go by a file's first bytes, since names mislead. Whatever has no signature is tried as text."""
    if not path.is_file():
        what = (
            "is a folder"
            if path.is_dir()
            else "is not an ordinary file"
            if path.exists()
            else "does not exist"
        )
        raise StrainwiseError(f"{path} {what}. Give the name of a recording.")
    with path.open("rb") as file:
        head = file.read(512)
    if not head:
        raise StrainwiseError(f"{path} is empty. Copy or export it again.")
    for known in FORMATS:
        if known.magic and re.match(known.magic, head):
            return known
    for known in FORMATS:
        if known.magic and path.suffix.lower() in known.suffixes:
            raise StrainwiseError(
                f"{path} is named as {known.title} but does not begin like it. Export it again, or give it "
                "the suffix of its real format."
            )
    return FORMATS[-1]


def spare_recordings(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> Path:
    """`check_output` for a model or a page. After `-o *.csv`, the shell makes a recording the output."""
    target = check_output(path, inputs)
    if target.exists() and any(target.suffix.lower() in known.suffixes for known in FORMATS):
        raise StrainwiseError(f"{path} is named like a recording, and would be lost. Choose another name.")
    return target


def expand(patterns: PathLike | Iterable[PathLike]) -> list[Path]:
    """The files that names, folders and glob patterns stand for: in the order given, and each once."""
    found: dict[Path, Path] = {}
    for pattern in [patterns] if isinstance(patterns, str | os.PathLike) else patterns:
        given = Path(pattern).expanduser()
        search = glob.escape(str(given)) if given.exists() else str(given)
        matches = map(Path, glob.glob(search, recursive=True))  # noqa: PTH207
        files = [f for match in matches for f in (_recordings_in(match) if match.is_dir() else [match])]
        if not given.is_file():
            files = [file for file in files if not _is_label_table(file)]
        if not files:
            what = "holds no recordings" if given.is_dir() else "matches no file"
            raise StrainwiseError(f"{pattern} {what}. Check the name.")
        for file in sorted(files, key=_natural):
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _recordings_in(folder: Path) -> list[Path]:
    known = (*(suffix for each in FORMATS for suffix in each.suffixes), ".parquet.gzip")
    visible = (path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    return [path for path in visible if path.name.lower().endswith(known) and path.is_file()]


def _is_label_table(path: Path) -> bool:
    """Labels and predicted events often lie in the same folder as their recordings."""
    if path.suffix.lower() != ".csv" or not path.is_file():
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
