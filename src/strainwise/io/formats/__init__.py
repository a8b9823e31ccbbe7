"""The list of formats. A reader is a module with `groups(path)`, which yields once while the file is open."""

import errno
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Literal

from strainwise.errors import StrainwiseError, StrainwiseWarning
from strainwise.io.columns.group import Group


@dataclass(frozen=True)
class Format:
    title: str
    module: str
    suffixes: tuple[str, ...]
    magic: bytes | None = None
    """A pattern that matches the first bytes of every such file."""
    in_folders: Literal["always", "unless exported", "alone"] = "always"
    """When a folder stands for such a file. Loggers' own files often lie beside their exports, and a workbook
    or an archive among other recordings is seldom one of them."""


_ZIP = rb"PK\x03\x04[\0-\x3f]\0"
_WORKBOOK = rb"\xd0\xcf\x11\xe0"
_HDF5 = Format("HDF5", "hdf5", (".h5", ".hdf5", ".hdf"), rb"\x89HDF\r\n")
_EXCEL = Format("Excel", "excel", (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), _WORKBOOK, "alone")
FORMATS = (
    Format("Parquet", "parquet", (".parquet", ".pq", ".parq", ".parquet.gzip"), rb"PAR1"),
    Format("MTS RPC III", "rpc", (".rsp", ".drv", ".tim", ".rpc"), rb"FORMAT[\0 ]{26}"),
    Format("NI TDMS", "tdms", (".tdms",), rb"TDSm"),
    Format("ASAM MDF", "mdf", (".mf4", ".mdf"), rb"MDF {5}|UnFinMF "),
    Format("MATLAB", "matlab", (".mat",), rb"MATLAB \d\.\d MAT-file"),
    _HDF5,
    Format("UFF", "uff", (".uff", ".unv"), rb"\s* {4}-1 *\r?\n +\d+(b .*| *)\r?\n"),
    Format("catman binary", "catman", (".bin",), rb"[\x92-\x94]\x13", "unless exported"),
    Format(
        "Dewesoft", "dewesoft", (".dxd", ".d7d", ".dxz", ".d7z"), rb"MULTI_STREAM_FILE", "unless exported"
    ),
    Format("imc", "imc", (".raw",), rb"\|CF, *2,", "unless exported"),
    Format("WAV", "wav", (".wav",), rb"(?s)(RIF[FX]|RF64)....WAVE", "alone"),
    _EXCEL,
    Format("gzip or zip", "archive", (".gz", ".zip"), rb"\x1f\x8b\x08|" + _ZIP, "alone"),
    Format("delimited text", "delimited", (".csv", ".tsv", ".txt", ".dat", ".asc", ".lvm")),
)


def named_as(path: Path) -> Format | None:
    """The format that a file's suffix stands for."""
    return next((known for known in FORMATS if path.name.lower().endswith(known.suffixes)), None)


def format_of(path: Path) -> Format:
    """Go by a file's first bytes, since names mislead. Whatever has no signature is tried as text."""
    if not path.is_file():
        what = "is not an ordinary file" if path.exists() else "does not exist"
        raise StrainwiseError(
            f"{path} {'is a folder' if path.is_dir() else what}. Give the name of a recording."
        )
    with path.open("rb") as file:
        if not (head := file.read(512)):
            raise StrainwiseError(f"{path} is empty. Copy or export it again.")
        if re.match(_ZIP, head):  # A workbook is a zip file too. The list of members is at the end.
            file.seek(max(path.stat().st_size - (1 << 18), 0))
            if re.search(rb"xl/workbook\.(xml|bin)|opendocument\.spreadsheet", head + file.read()):
                return _EXCEL
        for known in FORMATS:
            if known.magic and re.match(known.magic, head):
                return known
        for power in range(9, path.stat().st_size.bit_length()):  # HDF5 may begin after a user block.
            file.seek(1 << power)
            if file.read(6) == b"\x89HDF\r\n":
                return _HDF5
    # Loggers write plain text under names such as .xls, .raw and .bin.
    if (named := named_as(path)) and named.magic and named.in_folders == "always":
        raise StrainwiseError(
            f"{path} is named as {named.title} but does not begin like it. Export it again, or give it "
            "the suffix of its real format."
        )
    return FORMATS[-1]


@contextmanager
def opened(path: Path) -> Iterator[list[Group]]:
    """The groups of channels in a file of any format."""
    kind = format_of(path)
    reader = import_module(f"{__name__}.{kind.module}")
    try:
        with contextmanager(reader.groups)(path) as groups:
            yield groups
    except (StrainwiseError, StrainwiseWarning, MemoryError):
        raise
    except Exception as error:  # The formats' libraries meet a damaged file with any kind of exception.
        if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EPERM, errno.ENOSPC):
            raise
        reason = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        raise StrainwiseError(
            f"{path} cannot be read as {kind.title} ({reason}). If it is cut short or damaged, copy it "
            "again. Otherwise, export it in another format."
        ) from error


def cut_short(path: Path, why: str) -> StrainwiseError:
    return StrainwiseError(f"{path} is cut short or damaged: {why}. Copy or export it again.")


@contextmanager
def stand_in(path: Path) -> Iterator[Path]:
    """A scratch file for a reader to read in place of `path`. Its errors name the real file."""
    with tempfile.TemporaryDirectory(prefix="strainwise-", ignore_cleanup_errors=True) as folder:
        scratch = Path(folder, path.name)
        try:
            yield scratch
        except StrainwiseError as error:
            error.args = (str(error).replace(str(scratch), str(path)),)
            raise
