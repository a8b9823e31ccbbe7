"""Results go to standard output, and everything else to standard error."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from strainwise.results import Table, plain


def say(message: str) -> None:
    print(message, file=sys.stderr)


def print_json(result: Any) -> None:
    print(json.dumps(plain(result), indent=2, default=str))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(Table(header, list(rows)))
