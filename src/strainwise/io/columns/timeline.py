"""Put the groups of a file on one timeline: seconds from its first sample."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone

import numpy as np

from strainwise.channel import same_rate
from strainwise.errors import StrainwiseError, option, warn
from strainwise.io.clock import (
    Clock,
    SingleTimeError,
    Times,
    UnevenClockError,
    counts_days,
    fit_clock,
    round_rate,
)
from strainwise.io.columns.group import Array, Group

_UNIX_YEARS = (946_684_800, 4_102_444_800)  # 2000 to 2100


class NoClockError(StrainwiseError):
    """Only the user's rate can place these samples in time."""


class OneRowError(NoClockError):
    """The only row has a time, but shows no rate. Work that needs no rate may give any."""


@dataclass(frozen=True)
class Timing:
    """A group's clock, counted from its first sample, and what that sample's time was."""

    clock: Clock
    origin: float = 0.0
    start: datetime | None = None
    tick: float = 1.0
    """The seconds in one count of a time column without a unit."""


def first_sample(group: Group, first: Array | None) -> tuple[float, datetime | None, float]:
    """The origin, the wall-clock start and the seconds per tick, given the first block of times if any."""
    if first is not None and first.dtype.kind == "M":
        start = first[:1].astype("datetime64[us]").item()
        zone = group.start.tzinfo if group.start else None
        if zone and start:  # With a fixed offset, sums of times stay right when summer time ends.
            local = start.replace(tzinfo=UTC).astimezone(zone)
            start = local.astimezone(timezone(local.utcoffset() or timedelta()))
        return 0.0, start, 1.0
    origin = group.starts[0][1] if first is None else float(first[0])
    if group.start:
        return origin, group.start + timedelta(seconds=origin), 1.0
    for ticks in (1, 1e3, 1e6, 1e9) if group.bare else (1,):
        if _UNIX_YEARS[0] < origin / ticks < _UNIX_YEARS[1]:
            return origin / ticks, datetime.fromtimestamp(origin / ticks, UTC), 1 / ticks
    return origin, None, 1.0


def timing(group: Group, times: Iterable[Array], rate: float | None, name: str) -> Timing:
    """Read a group's clock. `rate` is the user's: it serves where the file gives none that can be used."""
    if not group.timed:
        if group.rate is None and rate is None:
            raise NoClockError(
                f"{name} has no time column and states no rate for {next(iter(group.units))!r}. "
                f"Give the sampling rate with {option('rate')}."
            )
        return Timing(Clock(group.rate or rate or 0.0, group.starts), *first_sample(group, None)[:2])
    blocks = (block for block in times if len(block))
    first = next(blocks, None)
    if first is None:
        raise StrainwiseError(f"{name} holds no samples. Copy or export it again.")
    seconds = _seconds(itertools.chain([first], blocks), name)
    head = next(seconds)
    origin, start, tick = first_sample(group, first)
    try:
        clock = fit_clock(block if tick == 1 else block * tick for block in itertools.chain([head], seconds))
    except UnevenClockError as error:
        if rate is None and group.rate is None:
            if isinstance(error, SingleTimeError):
                raise OneRowError(
                    f"{name} has one row, which shows no rate. Give it with {option('rate')}."
                ) from error
            raise NoClockError(
                f"{name}: the times of {next(iter(group.units))!r} cannot be used, because {error}. "
                f"If the rows are evenly spaced all the same, give their rate with {option('rate')}."
            ) from error
        if len(first) > 1:
            warn(
                f"{name}: the time column is not used, because {error}. The rows are taken as evenly spaced."
            )
        return Timing(Clock(group.rate or rate or 0.0), origin, start)
    known, counted = group.rate or rate, group.bare and tick == 1
    if known and counted and not same_rate(known, clock.rate):
        # The column states no unit, and the rate shows that it counts rows or thousandths.
        for scale in (1e-3, 1e-6, 1e-9, *([1 / known] if clock.rate == 1 else [])):
            if same_rate(clock.rate / scale, known):
                starts = tuple((row, time * scale) for row, time in clock.starts)
                return Timing(Clock(known, starts), origin * scale, start if group.start else None, scale)
    if group.bare and start is None and (day := counts_days(origin, clock.rate)):
        starts = tuple((row, time * 86_400) for row, time in clock.starts)
        return Timing(Clock(round_rate(clock.rate / 86_400, 1e-4), starts), 0.0, day)
    settled = known and same_rate(known, clock.rate)
    if group.doubtful and start is None and not settled:
        return timing(replace(group, timed=False), (), rate, name)
    if counted and not settled and _may_be_milliseconds(clock, unix=bool(start and not group.start)):
        raise NoClockError(
            f"{name}: the time column has no unit, and steps by {1 / clock.rate:.6g}. That is "
            f"{1e3 * clock.rate:.6g} Hz if it counts milliseconds, and {clock.rate:.6g} Hz if it counts "
            f"seconds. Give the true rate with {option('rate')} (in a site file, `rate`)."
        )
    if clock.stray:
        warn(f"{name}: the clock wanders. Times are up to {clock.stray:.3g} s from those in the file.")
    return Timing(clock, origin, start)


def _may_be_milliseconds(clock: Clock, unix: bool) -> bool:
    """Whether a time column without a unit steps too slowly to be taken for seconds unasked.

    Slow loggers use 1 s or quarters of a minute, and fast ones 10, 20 or 200 ms. Steps of 2 to 4 suit both,
    but a file of such seconds seldom holds over a day. A counter is seldom as high as Unix time.
    """
    step = round(1 / clock.rate, 3)
    if step < 2 or step % 15 == 0 or (unix and 60 % step == 0):
        return False
    return step >= 5 or clock.rows * step > 90_000


def _seconds(blocks: Iterator[Array], name: str) -> Iterator[Times]:
    zero, rows = None, 0
    for block in blocks:
        zero = block[0] if zero is None else zero
        if block.dtype.kind == "M":
            seconds = (block - zero) / np.timedelta64(1, "s")
        elif block.dtype.kind in "iu":
            seconds = (block.astype(np.int64) - int(zero)).astype(np.float64)
        else:
            seconds = block.astype(np.float64, copy=False)
        if not math.isfinite(seconds.min() + seconds.max()):
            row = rows + int(np.argmin(np.isfinite(seconds))) + 1
            raise StrainwiseError(f"{name}: data row {row} has no time. Fill it in, or delete the row.")
        rows += len(block)
        yield seconds


def shifted(timings: Sequence[Timing]) -> tuple[list[Clock], float, datetime | None]:
    """The clocks in seconds from the earliest first sample, with the origin and start there."""
    starts = [t.start.replace(tzinfo=t.start.tzinfo or UTC) for t in timings if t.start]
    if len(starts) == len(timings):
        offsets = [(start - starts[0]).total_seconds() for start in starts]
    else:
        offsets = [t.origin for t in timings]
    earliest = timings[offsets.index(min(offsets))]
    clocks = []
    for each, offset in zip(timings, offsets, strict=True):
        zero = each.clock.starts[0][1]
        moved = tuple((row, time - zero + (offset - min(offsets))) for row, time in each.clock.starts)
        clocks.append(replace(each.clock, starts=moved))
    return clocks, earliest.origin, earliest.start


def needs_unit(rate: float, start: datetime | None) -> bool:
    """Whether the times must say that they are seconds: long steps could be read as milliseconds."""
    return start is None and rate <= 0.5


def time_column(seconds: Array, start: datetime | None, origin: float) -> Array:
    """Timestamps (in UTC, if they have a zone) where the start is known, or else the file's own seconds."""
    if start is None or (start.tzinfo and abs(start.timestamp() - origin) < 1):
        # Without this rounding, 0.1 + 0.2 would be written with 17 digits.
        exact = origin + seconds
        short = np.round(exact, 9 if origin < 1e6 else 6)
        return np.where(np.abs(short - exact) <= 4 * np.spacing(np.abs(exact)), short, exact)
    zero = np.datetime64(start.astimezone(UTC).replace(tzinfo=None) if start.tzinfo else start, "ns")
    return np.asarray(zero + np.round(seconds * 1e9).astype("timedelta64[ns]"))
