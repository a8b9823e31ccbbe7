"""Results go to standard output, and everything else to standard error."""

import json
import math
import sys
from collections.abc import Iterable, Sequence
from typing import Any


def say(message: str) -> None:
    print(message, file=sys.stderr)


def print_json(result: Any) -> None:
    print(json.dumps(_plain(result), indent=2, default=str))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned plain text, never wrapped or cut, whatever the terminal's width."""
    lines = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def _cell(value: object) -> str:
    value = _plain(value)
    if value is None:
        return "-"
    text = f"{value:.4g}" if isinstance(value, float) else str(value)
    return text if text.isprintable() else repr(text)


def _plain(value: Any) -> Any:
    """NumPy's numbers as Python's, and null where JSON has no spelling for a number."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
