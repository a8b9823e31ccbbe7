"""The lines of a text file."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any

from strainwise.errors import StrainwiseError

HEAD_BYTES = 1 << 20
HEAD_LINES = 1200
BLOCK_BYTES = 1 << 23
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")
SPACES = " "
"""As a separator, this stands for any run of spaces and tabs."""

Row = tuple[int, list[str]]
"""The number of a row's first line, and its stripped cells."""


@dataclass(frozen=True)
class TextFile:
    """A text file and its first lines. A `raw` file can be cut into lines without decoding it."""

    path: Path
    encoding: str
    lines: list[str]
    raw: bool

    @classmethod
    def of(cls, path: Path, worded_bytes: int = 1 << 16) -> "TextFile":
        """The encoding is chosen to fit the first `worded_bytes`. Digits are the same in all of them."""
        import chardet

        with path.open("rb") as file:
            head = file.read(worded_bytes).rstrip(b"\0\x1a") or b" "  # Loggers fill a file up with these.
        found = chardet.detect(head, max_bytes=len(head), include_encodings=_ENCODINGS)["encoding"]
        if found is None:
            raise StrainwiseError(
                f"{path} is neither a known kind of recording nor text in UTF-8, UTF-16 or Windows-1252. "
                "Export it as CSV."
            )
        encoding = "utf-8-sig" if found in ("ascii", "utf-8") else found
        with path.open(encoding=encoding, errors="replace", newline="") as text:
            lines = list(islice(StringIO(text.read(HEAD_BYTES) + text.readline(HEAD_BYTES), ""), HEAD_LINES))
        if any(len(line) >= HEAD_BYTES for line in lines):
            raise StrainwiseError(f"{path} has a line of over 1 MB. Save it with a row for each sample.")
        raw = "16" not in encoding and not any(line.endswith("\r") for line in lines)
        return cls(path, encoding, [line.rstrip("\r\n") for line in lines], raw)

    def blocks(self, skip: int) -> Iterator[bytes]:
        """Whole rows past the first `skip` lines, as UTF-8 or, if `raw`, as the file has them."""
        quote: Any = b'"' if self.raw else '"'
        form: Any = {"mode": "rb"} if self.raw else {"encoding": self.encoding, "errors": "replace"}
        with self.path.open(**form) as file:
            for _ in range(skip):
                file.readline()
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
