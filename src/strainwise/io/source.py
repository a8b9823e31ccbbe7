"""The lines of a text file."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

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
    def of(cls, path: Path) -> "Source":
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
        encoding = encoding_of(head, path)
        with path.open(encoding=encoding, errors="replace", newline="") as text:
            lines = list(islice(iter(lambda: text.readline(HEAD_BYTES), ""), 1))
            lines += (
                text.readlines(HEAD_BYTES)[: HEAD_LINES - 1]
                if len(lines[0] if lines else "") < HEAD_BYTES
                else []
            )
        if any(len(line) >= HEAD_BYTES for line in lines):
            raise StrainwiseError(f"{path} has a line of over 1 MB. Save it with a row for each sample.")
        raw = "16" not in encoding and not any(line.endswith("\r") for line in lines)
        return cls(path, encoding, [line.rstrip("\r\n") for line in lines], raw)

    def blocks(self, skip: int) -> Iterator[bytes]:
        """Whole rows after the first `skip` lines, as UTF-8 or, if `raw`, as the file has them."""
        file: IO[Any]
        with (
            self.path.open("rb")
            if self.raw
            else self.path.open(encoding=self.encoding, errors="replace") as file
        ):
            quote = b'"' if self.raw else '"'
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


def encoding_of(head: bytes, path: Path) -> str:
    whole = re.sub(rb"[\x80-\xff]{1,3}\Z", b"", head[:65536]) if len(head) > 65536 else head
    allowed = (
        ["utf_8", "utf_16", "utf_16_le", "cp1252"] if b"\0" in whole[:4] else ["utf_8", "utf_16", "cp1252"]
    )
    match = from_bytes(whole, cp_isolation=allowed, threshold=100, preemptive_behaviour=False).best()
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
        yield number, [cell.strip() for cell in cells]
        number = first + reader.line_num
