"""Outputs appear whole or not at all, and never in place of an input."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from strainwise.errors import StrainwiseError

PathLike = str | os.PathLike[str]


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
