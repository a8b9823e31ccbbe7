"""What a reader hands over. Clocks, selection, pieces and messages are handled once, in `reading`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Block = Mapping[str, Array]
Load = Callable[[Sequence[str], int | None], Iterable[Block]]

TIME = "\0time"
"""The key of a table's time column in a block: seconds, or datetime64. No channel has this name."""

MAX_CHANNELS = 20_000
CATMAN_NO_VALUE = -1_000_000.0


@dataclass(frozen=True)
class Group:
    """Channels that share a clock: a `TIME` column if `timed`, or else a stated `rate`, or none."""

    units: Mapping[str, str | None]
    load: Load = lambda names, rows: ()
    """Yields consecutive blocks of the named channels, best of about so many rows, or whole for None."""
    rate: float | None = None
    starts: tuple[tuple[int, float], ...] = ((0, 0.0),)
    """The row and time at which each stretch of a stated rate begins."""
    timed: bool = False
    bare: bool = False
    """The time column states no unit."""
    doubtful: bool = False
    """The time column has neither a name nor decimals. It may count anything, so it needs the user's rate."""
    start: datetime | None = None
    """The wall-clock time at 0 s. For datetime64 times, which are then in UTC, it gives only the zone."""
    minor: bool = False
    """These arrays have no clock and may not be time histories at all. They are read only when named."""
    skipped: Mapping[str, str] = field(default_factory=dict)
    """What the file holds besides channels, and why each is none: "holds text"."""
    notes: Mapping[str, str] = field(default_factory=dict)
    """What the file says of some channels. An `Estimate` is read from this."""


def sliced(length: int, take: Callable[[str, slice], Array]) -> Load:
    """A `load` for formats that can fetch any rows of any channel."""

    def load(names: Sequence[str], rows: int | None) -> Iterator[Block]:
        size = rows or max(length, 1)
        for first in range(0, length, size):
            yield {name: take(name, slice(first, min(first + size, length))) for name in names}

    return load


def renamed(group: Group, names: Sequence[str]) -> Group:
    """The same channels under other `names`."""
    old = {TIME: TIME} | dict(zip(names, group.units, strict=True))

    def load(wanted: Sequence[str], rows: int | None) -> Iterator[Block]:
        return ({n: block[old[n]] for n in wanted} for block in group.load([old[n] for n in wanted], rows))

    return replace(group, units={name: group.units[old[name]] for name in names}, load=load)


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
