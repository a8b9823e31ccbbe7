"""Outputs appear whole or not at all, and never in place of an input."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from strainwise.errors import StrainwiseError

PathLike = str | os.PathLike[str]

# Suffixes by which other programs, and people, know a format.
_FORMATS = """
.csv .tsv .lvm .parquet .pq .parq .rsp .drv .tim .rpc .tdms .mf4 .mdf .mat .h5 .hdf5 .hdf .uff .unv .dxd
.d7d .wav .xlsx .xlsm .xlsb .xls .ods .gz .zip .tar .7z .html .htm .pdf .doc .docx .odt .pptx .md .tex .png
.jpg .jpeg .svg .json .xml .yaml .yml .toml .sqlite .db .onnx .fmu .slx .mdl .m .c .h .py .dll .so .pt .pth
.pkl .pickle .joblib .npy .npz .keras .tflite .pb .model .safetensors
"""
_SAME = {".html": (".htm",), ".model": (".safetensors",), ".csv": (".tsv",)}


def as_path(given: object, wanted: str) -> Path:
    """A path, or an error that says what else was `wanted`."""
    if not isinstance(given, str | os.PathLike):
        raise StrainwiseError(f"Give {wanted}, not a value of type {type(given).__name__}.")
    return Path(given)


def check_suffix(path: PathLike, *own: str) -> None:
    """Refuse a name whose suffix promises another format than `own`. Unknown suffixes promise nothing."""
    suffix = Path(path).suffix.lower()
    if suffix in _FORMATS.split() and not any(suffix in (each, *_SAME.get(each, ())) for each in own):
        raise StrainwiseError(
            f"{path} would be misnamed: this is no {suffix} file. End it in {' or '.join(own)}."
        )


def check_output(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> Path:
    """Refuse an output that cannot or must not be written. Call it before long work, too."""
    target = Path(path)
    if target.is_dir():
        raise StrainwiseError(f"{target} is a folder. Give a file name for the output.")
    if not target.parent.is_dir():
        raise StrainwiseError(f"Cannot write {target}: the folder {target.parent} does not exist. Create it.")
    if not os.access(target.parent, os.W_OK):
        raise StrainwiseError(f"Cannot write {target}: the folder is read-only. Choose another one.")
    if target.exists() and not target.is_file():
        raise StrainwiseError(f"{target} is not an ordinary file. Choose another name for the output.")
    if target.exists() and any(p and Path(p).exists() and target.samefile(p) for p in inputs):
        raise StrainwiseError(f"{target} is also an input. Choose another name for the output.")
    return target


@contextmanager
def atomic(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block succeeds."""
    target = check_output(path, inputs).resolve()
    scratch = target.with_name(f".{uuid4().hex}.part")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
