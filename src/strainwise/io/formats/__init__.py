"""The list of formats. A reader is a module with `groups(path)`, which yields once while the file is open."""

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
    Format("delimited text", "delimited", (".csv", ".tsv", ".txt", ".dat", ".asc", ".lvm")),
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
