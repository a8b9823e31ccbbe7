"""One channel on its way to a common clock: its unit, its screening and the samples still needed."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from strainwise import units
from strainwise.channel import Channel, ChannelSpec, Floats, same_rate
from strainwise.dsp.screening.flags import Findings, Screener, Screening
from strainwise.errors import StrainwiseError, warn

SNAP = 1e-3  # Times that differ by less than this share of a step are the same time.


@dataclass
class Stretch:
    """Unbroken clock from `time` to `last`. `lap` counts how often the clock has run backwards before it."""

    lap: int
    time: float
    last: float
    after: float
    values: Floats
    dropped: int = 0


class Feed:
    """Takes the pieces of a channel, and gives its values on a grid of `rate`."""

    def __init__(
        self, first: Channel, spec: ChannelSpec, rate: float, screening: Screening | None, file: str
    ) -> None:
        needed = min(spec.rate, rate)
        if first.rate < needed and not same_rate(first.rate, needed):
            raise StrainwiseError(
                f"{file}: {first.name!r} is sampled at {first.rate:g} Hz, but {needed:g} Hz is needed. What "
                "lies between its samples cannot be recovered: record it faster, or fit at the lower rate."
            )
        self.name, self.own_rate, self.rate = first.name, first.rate, rate
        self.screener = Screener(screening) if screening and not first.screened else None
        self.estimate = first.estimate
        self.screened, self.findings = bool(screening or first.screened), Findings()
        self.unit, self.factor = spec.unit or first.unit, unit_factor(first, spec, file)
        self.band = 1.0 if same_rate(first.rate, needed) else needed / first.rate
        self.dtype = first.values.dtype
        self.stretches: deque[Stretch] = deque()
        self.newest: Stretch | None = None

    @property
    def margin(self) -> int:
        """How many samples on either side a result depends on."""
        return math.ceil(64 / self.band)

    def push(self, channel: Channel, final: bool) -> None:
        self.estimate = channel.estimate
        for time, values in self._usable(channel, final):
            old = self.newest
            if not len(values):
                continue
            if old and abs((time - old.last) * self.own_rate - 1) < 0.1:
                old.values = np.concatenate([old.values, values])
            else:
                lap = old.lap + (time <= old.last + SNAP / self.own_rate) if old else 0
                after = old.last if old and old.lap == lap else -math.inf
                self.newest = old = Stretch(lap, time, time, after, values)
                self.stretches.append(old)
            old.last = old.time + (old.dropped + len(old.values) - 1) / self.own_rate

    def _usable(self, channel: Channel, final: bool) -> Iterator[tuple[float, Floats]]:
        if not self.screener:
            yield from ((time, channel.values[first:end]) for first, end, time in channel.stretches())
            return
        for block in self.screener.push(channel, final):
            self.findings.add_left_out(block, self.screener.screening)
            yield block.start, block.usable(self.screener.screening.left_out)

    def settled(self) -> tuple[float, float]:
        """The lap and time before which no later piece can change a result."""
        if self.newest is None:
            return (0, -math.inf)
        return (self.newest.lap, self.newest.last - self.margin / self.own_rate)

    def take(self, stretches: list[Stretch], anchor: float, first: int, end: int) -> Floats:
        """The values at `anchor + k / rate` for k from `first` to `end`, and NaN where there are none."""
        parts = list(self._parts(stretches, anchor, first, end))
        if len(parts) == 1 and len(parts[0][1]) == end - first:
            result = parts[0][1]
        else:
            result = np.full(end - first, np.nan, self.dtype)
            for low, values in parts:
                result[low - first : low - first + len(values)] = values
        return result if self.factor == 1 else result * self.factor

    def forget(self, lap: int, time: float) -> None:
        """Let go of the samples that no result from `time` on needs."""
        while self.stretches and (self.stretches[0].lap, self.stretches[0].last) < (lap, time):
            self.stretches.popleft()
        if self.stretches and (old := self.stretches[0]).lap == lap:
            spare = math.floor((time - old.time) * self.own_rate) - self.margin - old.dropped
            if spare > 0:
                old.values, old.dropped = old.values[spare:], old.dropped + spare

    def _parts(
        self, stretches: list[Stretch], anchor: float, first: int, end: int
    ) -> Iterator[tuple[int, Floats]]:
        ratio = self.own_rate / self.rate
        for stretch in stretches:
            shift = (anchor - stretch.time) * self.own_rate
            count = stretch.dropped + len(stretch.values)
            low, high = math.ceil((-SNAP - shift) / ratio), math.floor((count - 1 + SNAP - shift) / ratio) + 1
            if low > 0 and stretch.after >= anchor + (low - 1 - SNAP) / self.rate:
                low += 1  # A gap that falls between two results must still show.
            low, high = max(low, first), min(high, end)
            if low >= high:
                continue
            values = stretch.values
            if ratio == 1 and self.band == 1 and abs(shift - round(shift)) < SNAP:
                offset = round(shift) - stretch.dropped
                yield low, values[low + offset : high + offset]
            else:
                at = shift + np.arange(low, high) * ratio
                at = np.where(np.abs(at - np.round(at)) <= SNAP, np.round(at), at)
                yield low, self.between(values, np.clip(at, 0, count - 1) - stretch.dropped)

    def between(self, values: Floats, at: NDArray[np.float64]) -> Floats:
        """The values at fractional indices."""
        from strainwise.dsp.alignment.resample import resample  # Numba takes a while to import.

        return resample(values, at, self.band)


def unit_factor(channel: Channel, spec: ChannelSpec, file: str) -> float:
    """What brings a channel to the unit that it must have."""
    if channel.unit is None and spec.unit is not None:
        warn(f"{file} gives no unit for {channel.name!r}. It is taken to be in {spec.unit}.")
    elif channel.unit is not None and spec.unit is None:
        warn(
            f"{file} has {channel.name!r} in {channel.unit}, but the data that it must match had no unit. "
            "The values are used as they are: check that the unit is the same."
        )
    elif (factor := units.factor(channel.unit, spec.unit)) is None:
        raise StrainwiseError(
            f"{file}: {channel.name!r} is in {channel.unit}, which cannot be converted to {spec.unit}. "
            f"Check that it is the right channel, or export it in {spec.unit}."
        )
    else:
        return factor
    return 1.0
