"""The lines of a text file."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from strainwise.errors import StrainwiseError

HEAD_BYTES = 1 << 20
HEAD_LINES = 1200
BLOCK_BYTES = 1 << 23
SPACES = " "
"""As a separator, this stands for any run of spaces and tabs."""

Row = tuple[int, list[str]]
"""The number of a row's first line, and its stripped cells."""


@dataclass(frozen=True)
class Source:
    """A text file and its first lines. A `raw` file can be cut into lines without decoding it."""

    path: Path
    encoding: str
    lines: list[str]
    raw: bool

    @classmethod
    def of(cls, path: Path, worded_bytes: int = 1 << 16) -> "Source":
        """The encoding is chosen to fit the first `worded_bytes`. Digits are the same in all of them."""
        with path.open("rb") as file:
            encoding = _encoding(file.read(worded_bytes), worded_bytes, path)
        with path.open(encoding=encoding, errors="replace", newline="") as text:
            lines = StringIO(text.read(HEAD_BYTES) + text.readline(HEAD_BYTES), newline="").readlines()[
                :HEAD_LINES
            ]
        if any(len(line) >= HEAD_BYTES for line in lines):
            raise StrainwiseError(f"{path} has a line of over 1 MB. Save it with a row for each sample.")
        raw = "16" not in encoding and not any(line.endswith("\r") for line in lines)
        return cls(path, encoding, [line.rstrip("\r\n") for line in lines], raw)

    @contextmanager
    def after(self, skip: int) -> Iterator[Any]:
        """The open file past its first `skip` lines: as bytes if it is `raw`, or else as text."""
        with (
            self.path.open("rb")
            if self.raw
            else self.path.open(encoding=self.encoding, errors="replace") as file
        ):
            for _ in range(skip):
                file.readline()
            yield file

    def blocks(self, file: Any) -> Iterator[bytes]:
        """The rest of the open file in whole rows, as UTF-8 or, if `raw`, as the file has them."""
        quote = b'"' if self.raw else '"'
        while block := file.read(BLOCK_BYTES):
            block += file.readline(HEAD_BYTES)
            if quote in block and block.count(quote) % 2:  # A line end inside quotes does not end a row.
                for line in islice(file, 100):
                    block += line
                    if line.count(quote) % 2:
                        break
            yield block.removeprefix(b"\xef\xbb\xbf") if self.raw else block.encode()

    def decode(self, block: bytes) -> str:
        return block.decode(self.encoding if self.raw else "utf-8", errors="replace")


def _encoding(head: bytes, asked: int, path: Path) -> str:
    whole = head.rstrip(bytes(range(128, 256))) if len(head) == asked and b"\0" not in head else head
    allowed = ["utf_16", *["utf_16_le"] * (b"\0" in whole[:4]), "utf_8", "cp1252"]
    matches = from_bytes(whole, cp_isolation=allowed, threshold=100, preemptive_behaviour=False)
    # Almost any bytes are valid Windows-1252, and a table has too few words for the library to judge by.
    match = min(matches, key=lambda each: allowed.index(each.encoding), default=None)
    if match is None or len(re.findall(r"[\0-\x08\x0e-\x19]", str(match)[:2000])) > 8:
        raise StrainwiseError(
            f"{path} is neither a known kind of recording nor text in UTF-8, UTF-16 or Windows-1252. "
            "Export it as CSV."
        )
    return "utf_8_sig" if match.encoding == "utf_8" else match.encoding


def split_rows(lines: list[str], separator: str, first: int = 1) -> Iterator[Row]:
    if separator == SPACES:
        for number, line in enumerate(lines, first):
            yield number, [cell.strip('"') for cell in re.findall(r'"[^"]*"|[^ \t]+', line)]
        return
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    number = first
    for cells in reader:
        yield number, [cell.strip().strip("\0") for cell in cells]
        number = first + reader.line_num
