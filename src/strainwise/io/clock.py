"""From a column of times to a rate and the stretches of unbroken clock."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from strainwise.errors import StrainwiseError

Times = NDArray[np.float64]

_HEAD = 8192  # The usual step is learnt from this many rows, so that a long file needs one pass only.
_PROBE = 256  # Every so many rows, the clock is compared with the even spacing that stands for it.
_USUAL_RATES = [c * 2**a * 5**b for c in (1, 3) for a in range(18) for b in range(8)]


class UnevenClockError(StrainwiseError):
    """No one rate describes these times."""


class SingleTimeError(UnevenClockError):
    """There is no step between times."""


@dataclass(frozen=True)
class Clock:
    """`starts` holds (row, seconds) for each stretch. `stray` is how far the times lie from that model."""

    rate: float
    starts: tuple[tuple[int, float], ...] = ((0, 0.0),)
    stray: float = 0.0
    rows: int = 0


def round_rate(rate: float, tolerance: float) -> float:
    """The rate with the fewest digits, or with a still shorter step, within a relative tolerance."""
    rate_digits, near_rate = _shortest(rate, tolerance)
    step_digits, near_step = _shortest(1 / rate, tolerance)
    by_step = step_digits < rate_digits - (1 if rate > 1 else 0)
    return 1 / near_step if by_step else near_rate


def stated_rate(step: str, seconds: float = 1.0) -> float | None:
    """The rate for a time step as a header prints it: 0.000977 s is 1024 Hz to the digits shown."""
    step = step.strip().replace(",", ".")
    if (
        not re.fullmatch(r"\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?", step)
        or not 1e-12 < float(step) * seconds < 1e12
    ):
        return None
    number = Decimal(step)
    blur = 0.5 * 10.0 ** int(number.as_tuple().exponent) / float(number)
    return round_rate(1 / (float(number) * seconds), min(max(blur, 1e-14), 6e-4))


def printed_rate(step: str, seconds: float = 1.0) -> float | None:
    """`stated_rate` for a step cut to few digits, where instruments' usual rates come first: 0.000195 s."""
    if (rate := stated_rate(step, seconds)) is None:
        return None
    number = Decimal(step.strip().replace(",", "."))
    blur, exact = 0.5 * 10.0 ** int(number.as_tuple().exponent) / float(number), 1 / (float(number) * seconds)
    usual = min(_USUAL_RATES, key=lambda each: abs(each - exact))
    return float(usual) if blur < 0.015 and abs(exact / usual - 1) <= blur else rate


def paused(marks: Sequence[tuple[int, datetime | None, float]], rate: float) -> tuple[tuple[int, float], ...]:
    """The stretches of a file that restates its start, as (row, moment, seconds after that moment)."""
    first, began, offset = marks[0]
    starts, time = [(0, offset)], offset
    for row, moment, seconds in marks[1:]:
        apart = ((moment - began).total_seconds() if began and moment else 0) + seconds - offset
        if apart and row > first:  # The same start again says nothing new.
            length, time = (row - first) / rate, time + apart
            if abs(apart - length) > max(0.5 / rate, 1e-3 * length):
                starts.append((row, time))
            first, began, offset = row, moment, seconds
    return tuple(starts)


def counts_days(origin: float, rate: float) -> datetime | None:
    """The start, if a bare clock is a spreadsheet's or MATLAB's date: its rate is rounder that way."""
    for first in (36_526, 730_486):  # 1 January 2000 in each
        if first <= origin < first + 36_525 and _digits(rate / 86_400) < _digits(rate):
            return datetime(2000, 1, 1) + timedelta(milliseconds=round((origin - first) * 86_400_000))
    return None


def _digits(rate: float) -> int:
    return min(_shortest(value, 1e-4)[0] for value in (rate, 1 / rate))


def _shortest(value: float, tolerance: float) -> tuple[int, float]:
    rounded = ((digits, float(f"{value:.{digits}g}")) for digits in range(1, 18))
    return next((digits, near) for digits, near in rounded if abs(near - value) <= tolerance * value)


def fit_clock(blocks: Iterable[Times]) -> Clock:
    """Find the rate and the breaks. The result does not depend on how the times are cut into blocks."""
    rest = iter(blocks)
    head = _head(rest)
    if len(head) < 2:
        raise SingleTimeError("one row does not show a rate")
    # A file that was cut out of a longer one may begin and end with part of a step.
    inner = np.diff(head[1 : min(len(head), _HEAD) - 1] if len(head) > 5 else head)
    step, shortest, longest = _usual_steps(inner)
    usual = inner[(inner > 0) & (inner <= longest)]
    lowest, highest, cut = 0.9 * usual.min(), 1.1 * usual.max(), 0.0
    if shortest == 0:
        _check_scatter(np.delete(inner, _breaks(inner, step, shortest, longest)), step)
    firsts, begins, ends, probes = [0], [float(head[0])], [], []
    rows, wobble, tail = 0, 0.0, head[:0]
    for block in itertools.chain([head], rest, [None]):
        # A step is judged with its neighbours, so the last one of a block waits for the next block.
        times = tail if block is None else np.concatenate([tail, block]) if len(tail) else block
        steps = np.diff(times)
        low, high = (1 if rows > 2 else 0), len(steps) - (block is not None)
        low = min(max(len(tail) - 2, 0), low)
        breaks = _breaks(steps, step, shortest, longest)
        breaks = breaks[(breaks >= low) & (breaks < high)]
        firsts += (breaks + 1 + rows - len(tail)).tolist()
        begins += times[breaks + 1].tolist()
        ends += times[breaks].tolist()
        steps[breaks] = step
        for end in [0] * (rows == 0) + [-1] * (block is None):
            if shortest == 0 and not lowest <= steps[end] <= highest:
                cut, steps[end] = cut + step - steps[end], step
        if high > low:
            wobble = max(wobble, steps[low:high].max() - step, step - steps[low:high].min())
        if block is not None:
            probes.append(block[-rows % _PROBE :: _PROBE].copy())
            rows, tail = rows + len(block), times[-3:]
    ends.append(float(tail[-1]))

    span = math.fsum(ends) - math.fsum(begins) + cut
    if span <= 0 or len(firsts) > max(3, rows / 4):
        raise UnevenClockError(f"their steps are uneven in {len(firsts) - 1} of {rows} rows")
    blur = wobble * math.sqrt(len(firsts)) + 4 * math.ulp(max(map(abs, begins + ends))) * len(firsts)
    estimates = [(blur / span, (rows - len(firsts)) / span)]
    if shortest < 0:
        estimates += _between_ticks(head[: min([_HEAD, *firsts[1:2]])])
        if min(estimates)[0] > 0.02:
            raise UnevenClockError("they have too few digits to show the rate")
    tolerance, estimate = min(estimates)
    rate = round_rate(estimate, tolerance)
    probed = np.arange(0, rows, _PROBE)
    stretch = np.searchsorted(firsts, probed, side="right") - 1
    even = np.array(begins)[stretch] + (probed - np.array(firsts)[stretch]) / rate
    lasts = np.array(begins) + (np.diff([*firsts, rows]) - 1) / rate
    stray = float(max(np.abs(np.concatenate(probes) - even).max(), np.abs(lasts - ends).max()))
    if stray > max(4 * longest, 0.005 * span):
        raise UnevenClockError(f"their rate changes: they stray {stray:.3g} s from an even {rate:g} Hz")
    return Clock(rate, tuple(zip(firsts, begins, strict=True)), stray if stray > 4 * longest else 0.0, rows)


def _between_ticks(times: Times) -> list[tuple[float, float]]:
    """Tolerance and rate by the rows at which a coarse clock moves on, which are exact to one row."""
    moved = np.flatnonzero(np.diff(times)) + 1
    if len(moved) < 2:
        return []
    rows, seconds = int(moved[-1] - moved[0]), float(times[moved[-1]] - times[moved[0]])
    return [(1 / rows, rows / seconds)]


def _head(blocks: Iterator[Times]) -> Times:
    parts: list[Times] = []
    for block in blocks:
        parts.append(block)
        if sum(map(len, parts)) >= _HEAD:
            break
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0), *parts])


def _usual_steps(steps: Times) -> tuple[float, float, float]:
    """The mean step, and the bounds outside which a step is a break."""
    forward = np.sort(steps[steps > 0])
    if len(forward) <= np.count_nonzero(steps < 0):
        raise UnevenClockError("they do not run forward (is the table sorted by time?)")
    tick = float(forward[(len(forward) - 1) // 2])
    # Times with too few decimals repeat, or skip a tick, at regular intervals. Lost rows are not regular.
    for odd, longest in ((steps == 0, 1.6 * tick), (np.abs(steps - 2 * tick) < 0.01 * tick, 2.5 * tick)):
        decimal = abs(math.log10(tick) - round(math.log10(tick))) < 0.01
        if (odd.mean() > 0.3 and longest < 2 * tick) or (decimal and _regular(odd)):
            return float(steps[(steps >= 0) & (steps < longest)].mean()), -0.5 * tick, longest
    step = float(forward[forward < 1.75 * tick].mean())
    # Jitter shortens steps as much as it lengthens them, and gaps only lengthen them.
    jitter = step - float(forward[len(forward) // 50])
    return step, 0.0, step + max(0.5 * step, min(1.5 * jitter, 0.95 * step))


def _check_scatter(steps: Times, step: float) -> None:
    """Steps may scatter widely if the times keep to an even grid. A few rows cannot show that."""
    scattered = np.mean(np.abs(steps - step) > 0.35 * step) > 0.25
    if scattered and (len(steps) < 20 or np.ptp(np.cumsum(steps[:200] - steps[:200].mean())) > 2 * step):
        raise UnevenClockError("their steps are uneven")


def _regular(odd: NDArray[np.bool_]) -> bool:
    apart = np.diff(np.flatnonzero(odd))
    if len(apart) < 4:
        return False
    usual = np.median(apart)
    return bool(usual <= 100 and np.mean(np.abs(apart - usual) <= 1) > 0.9 and odd.mean() * usual > 0.5)


def _breaks(steps: Times, step: float, shortest: float, longest: float) -> NDArray[np.intp]:
    """The steps that break the clock. One late or early row does not: the next step makes up for it."""
    odd = np.flatnonzero((steps <= shortest) | (steps > longest))
    before, after = steps[np.maximum(odd - 1, 0)], steps[np.minimum(odd + 1, len(steps) - 1)]
    partner = np.minimum(before, after)
    made_up = (steps[odd] > 0) & (partner > 0) & (steps[odd] + partner < 2.4 * step)
    return odd[~made_up]
