"""One recording in a gzip or zip file. It is unpacked to a scratch file, and read as its content says."""

import gzip
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path, PurePosixPath

from strainwise.errors import StrainwiseError
from strainwise.io.columns.group import Group
from strainwise.io.formats import format_of, named_as, opened, stand_in

MAX_GROWTH = 200  # Measured data pack by a factor of 2 to 20, and only a constant packs by 1,000.
FREE_BYTES = 250_000_000


def groups(path: Path) -> Iterator[list[Group]]:
    with stand_in(path) as scratch:
        with ExitStack() as stack, path.open("rb") as raw, scratch.open("wb") as target:
            if raw.peek(2).startswith(b"PK"):
                archive = stack.enter_context(zipfile.ZipFile(raw))
                member = _member(archive, path)
                check_growth(member.file_size, path)
                packed = archive.open(member)
            else:
                packed = gzip.GzipFile(fileobj=raw)  # type: ignore[assignment]
            while block := packed.read(1 << 20):
                check_growth(target.tell(), path)
                target.write(block)
        if format_of(scratch).module == "archive":
            raise StrainwiseError(f"{path} holds another archive. Unpack it.")
        with opened(scratch) as found:
            yield found


def check_growth(unpacked: int, path: Path) -> None:
    if unpacked > max(FREE_BYTES, MAX_GROWTH * path.stat().st_size):
        raise StrainwiseError(
            f"{path} unpacks to over {MAX_GROWTH} times its size, which no measurement does. "
            "If you trust it, unpack it or export it as CSV."
        )


def _member(archive: zipfile.ZipFile, path: Path) -> zipfile.ZipInfo:
    """The one file, apart from notes and what operating systems add."""
    files = [
        member
        for member in archive.infolist()
        if not member.is_dir()
        and not PurePosixPath(member.filename).name.lower().startswith((".", "readme", "licen"))
    ]
    files = [member for member in files if named_as(Path(member.filename))] or files
    if len(files) != 1:
        listed = ", ".join(repr(member.filename) for member in files[:3])
        raise StrainwiseError(
            f"{path} holds {len(files)} recordings, not one{listed and f' ({listed})'}. Unpack it."
        )
    if files[0].flag_bits & 1:
        raise StrainwiseError(f"{path} needs a password. Unpack it.")
    if files[0].compress_type not in (
        zipfile.ZIP_STORED,
        zipfile.ZIP_DEFLATED,
    ):  # Others unpack without bound.
        raise StrainwiseError(f"{path} is not packed by the usual method, deflate. Unpack it.")
    return files[0]
