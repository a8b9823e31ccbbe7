"""From a reader's groups to the chosen channels on one timeline, whole or in pieces."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from itertools import chain, repeat
from numbers import Real

import numpy as np

from strainwise.channel import Channel, Estimate, same_rate
from strainwise.errors import StrainwiseError, nearest, option, warn
from strainwise.io.clock import Clock
from strainwise.io.columns.group import TIME, Block, Group
from strainwise.io.columns.headings import split_unit
from strainwise.io.columns.timeline import NoClockError, Timing, first_sample, shifted, timing
from strainwise.io.columns.values import Cleaner

_PIECE_VALUES = 1 << 22
WILDCARD = re.compile(r"[*?\[]")

Assembled = tuple[tuple[Channel, ...], datetime | None, float]
"""Channels, with the `start` and the `origin` of their recording."""


def as_names(given: str | Iterable[str]) -> list[str]:
    """One name or several, as a list."""
    names = [*given] if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for wrong in (name for name in names if not isinstance(name, str)):
        raise StrainwiseError(f"Give channels by their names, not as values of type {type(wrong).__name__}.")
    return names


def matched(asked: list[str], groups: list[Group], file: str, without: set[str]) -> list[str]:
    """`asked`, with each wildcard replaced by the channels that it fits."""
    known = {name: group.minor for group in groups for name in group.units}
    found: list[str] = []
    for pattern in asked:
        if pattern in known or not WILDCARD.search(pattern):
            found.append(pattern)
            continue
        # Names hold brackets too, so `acc[x]*` is first tried with its brackets as they are.
        for each in (pattern.replace("[", "[[]"), pattern):
            if matches := [name for name in known if fnmatchcase(name, each) and name not in without]:
                found += [name for name in matches if not known[name]] or matches
                break
        else:
            raise StrainwiseError(
                f"{file} has no channel {pattern!r}. {nearest(split_unit(pattern)[0], known)}"
            )
    return list(dict.fromkeys(found))


@dataclass(frozen=True)
class _Part:
    """The chosen channels of one group."""

    group: Group
    names: list[str]
    blocks: Iterable[Block]
    timing: Timing


def assemble(
    groups: list[Group], channels: Sequence[str] | None, rate: float | None, rows: int | None, name: str
) -> Iterator[Assembled]:
    """The recording that a reader's groups hold, in pieces of `rows` or as one."""
    if rate is not None and not (isinstance(rate, Real) and 0 < rate < math.inf):
        raise StrainwiseError(f"{option('rate')} must be above 0 Hz, not {rate!r}.")
    order = _chosen(groups, channels, name)
    rows = rows and max(1, min(rows, _PIECE_VALUES // len(order)))
    parts = _parts(groups, order, rate, rows, name, named=channels is not None)
    # The file's first sample is the same whichever channels are asked for.
    others = (
        _beginning(group, parts[0].timing.tick)
        for group in groups
        if group.units and all(group is not p.group for p in parts)
    )
    clocks, origin, start = shifted([*(part.timing for part in parts), *filter(None, others)])
    fastest = max(part.timing.clock.rate for part in parts)
    streams = [
        _channels(part, clock, rows and math.ceil(rows * clock.rate / fastest), Cleaner(name))
        for part, clock in zip(parts, clocks, strict=False)
    ]
    for number, pieces in enumerate(zip(*streams, strict=False)):
        found = {channel.name: channel for each in pieces for channel in each}
        if not any(len(channel.values) for channel in found.values()):
            if number:
                return
            raise StrainwiseError(f"{name} holds no samples. Copy or export it again.")
        yield tuple(found[n] for n in order if n in found), start, origin


def _parts(
    groups: list[Group], order: dict[str, None], rate: float | None, rows: int | None, name: str, named: bool
) -> list[_Part]:
    parts, untimed = [], []
    for group in groups:
        if not (names := [n for n in group.units if n in order]):
            continue
        blocks, times = (
            group.load(names, rows),
            group.load([TIME], rows),
        )  # In pieces, the times need a pass first.
        if rows is None:
            blocks = times = list(group.load([*names, TIME] if group.timed else names, None))
        try:
            parts.append(_Part(group, names, blocks, timing(group, (b[TIME] for b in times), rate, name)))
        except NoClockError as error:
            untimed.append((error, len(names)))
    if untimed and (named or not parts):
        raise untimed[0][0]
    if untimed:  # Settings and event logs beside the time histories should not make a file unreadable.
        warn(f"{untimed[0][0]} Until then, {sum(count for _, count in untimed)} of its channels are skipped.")
    if rate and not any(same_rate(rate, part.timing.clock.rate) for part in parts):
        raise StrainwiseError(
            f"{name} is sampled at {parts[0].timing.clock.rate:g} Hz, but {option('rate')} says {rate:g} Hz. "
            "Leave it out. To change the rate, use: strainwise convert --resample HZ"
        )
    return parts


def _channels(part: _Part, clock: Clock, size: int | None, clean: Cleaner) -> Iterator[list[Channel]]:
    """Piece after piece, and then empty ones for as long as the file's other groups go on."""
    done, empty = 0, dict.fromkeys(part.names, np.empty(0, np.float32))
    estimates = {name: Estimate.parse(part.group.notes.get(name, "")) for name in part.names}
    for block in chain(_cut(part.blocks, part.names, size), repeat(empty)):
        first, done = done, done + len(block[part.names[0]])
        starts = _starts(clock, first, done)
        yield [
            Channel(n, clean(n, block[n]), clock.rate, part.group.units[n], starts, estimate=estimates[n])
            for n in part.names
        ]


def _chosen(groups: list[Group], channels: Sequence[str] | None, name: str) -> dict[str, None]:
    """The names of the channels to read, in order."""
    known = [n for group in groups for n in group.units]
    skipped = {n: why for group in groups for n, why in group.skipped.items()}
    if not known:
        others = "; ".join(f"{n!r} {why}" for n, why in list(skipped.items())[:4])
        raise StrainwiseError(
            f"{name} holds no numeric channels{others and f' ({others})'}. Check that it is a recording."
        )
    if channels is None:
        return dict.fromkeys(n for group in groups if not group.minor for n in group.units)
    chosen = dict.fromkeys(matched(as_names(channels), groups, name, set()))
    if not chosen:
        raise StrainwiseError(f"Name at least one channel of {name}. {nearest('', known)}")
    for asked in (n for n in chosen if n not in known):
        if asked in skipped:
            raise StrainwiseError(
                f"{name}: {asked!r} {skipped[asked]}, so it is no channel. {nearest('', known)}"
            )
        raise StrainwiseError(f"{name} has no channel {asked!r}. {nearest(split_unit(asked)[0], known)}")
    return chosen


def _beginning(group: Group, tick: float) -> Timing | None:
    first = next((block[TIME] for block in group.load([TIME], 16)), None) if group.timed else None
    if (group.timed and (first is None or not len(first))) or not (group.timed or group.rate):
        return None
    if first is not None and not np.isfinite(first[0]):
        return None
    origin, start, _ = first_sample(group, first)
    return Timing(Clock(1.0), origin * (tick if group.bare else 1), start)


def _cut(blocks: Iterable[Block], names: list[str], size: int | None) -> Iterator[Block]:
    """The same rows in blocks of `size`, or in one."""
    held: list[Block] = []
    count = 0

    def joined() -> Block:
        return held[0] if len(held) == 1 else {n: np.concatenate([b[n] for b in held]) for n in names}

    for block in blocks:
        held.append(block)
        count += len(block[names[0]])
        while size and count >= size:
            whole = joined()
            yield {n: whole[n][:size] for n in names}
            count -= size
            held = [{n: whole[n][size:] for n in names}] if count else []
    if count:
        yield joined()


def _starts(clock: Clock, first: int, end: int) -> tuple[tuple[int, float], ...]:
    low = bisect_right(clock.starts, first, key=lambda start: start[0])
    high = bisect_left(clock.starts, end, key=lambda start: start[0])
    row, time = clock.starts[low - 1]
    return ((0, time + (first - row) / clock.rate), *((r - first, t) for r, t in clock.starts[low:high]))
