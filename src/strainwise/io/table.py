"""What a reader hands over. Clocks, selection, pieces and messages are handled once, in `reading`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Block = Mapping[str, Array]

TIME = "\0time"
"""The key of a table's clock in a block: seconds, or datetime64. No channel has this name."""


@dataclass(frozen=True)
class Table:
    """Channels that share a clock.

    `load(names, rows)` yields consecutive blocks of the named channels, best of about `rows` rows each, or
    whole if that is None. A table has a `TIME` column if it is `timed`, or states its `rate`, or has no clock.
    A stated rate counts from `offset` seconds. `start` is the wall-clock time at 0 s; for a datetime64 clock,
    which is UTC or without a zone, it gives only the zone. `bare` says that the file gives no unit for its times.
    """

    units: Mapping[str, str | None]
    load: Callable[[Sequence[str], int | None], Iterable[Block]]
    rate: float | None = None
    timed: bool = False
    offset: float = 0.0
    start: datetime | None = None
    bare: bool = False


def sliced(
    length: int, take: Callable[[str, slice], Array]
) -> Callable[[Sequence[str], int | None], Iterator[Block]]:
    """A `load` for formats that can fetch any rows of any channel."""

    def load(names: Sequence[str], rows: int | None) -> Iterator[Block]:
        size = rows or max(length, 1)
        for first in range(0, length, size):
            yield {name: take(name, slice(first, min(first + size, length))) for name in names}

    return load


def distinct(names: Iterable[str]) -> list[str]:
    """Number the repeats of a name: `a`, `a #2`."""
    seen: dict[str, None] = {}
    counts: dict[str, int] = {}
    for name in names:
        new = name
        while new in seen:
            counts[name] = counts.get(name, 1) + 1
            new = f"{name} #{counts[name]}"
        seen[new] = None
    return list(seen)
