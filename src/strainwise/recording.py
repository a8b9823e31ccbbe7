"""Named channels with units and a clock: what every other package passes around."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from strainwise.errors import StrainwiseError, nearest

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.floating[Any]]


def same_rate(one: float, other: float) -> bool:
    """Rates within 0.1 % are the same rate: headers round their steps, and clocks drift."""
    return math.isclose(one, other, rel_tol=1e-3)


@dataclass(frozen=True, eq=False)
class Channel:
    """Evenly spaced samples. NaN is a missing value.

    `starts` has one (index, seconds) pair for each stretch of unbroken clock: a gap, or a clock that runs
    backwards, begins a new one. Seconds count from the first sample of the recording's file.
    A channel that is `screened` has had a logger's faults taken out, and is not judged again.
    """

    name: str
    values: Floats
    rate: float
    unit: str | None = None
    starts: tuple[tuple[int, float], ...] = ((0, 0.0),)
    screened: bool = False

    def __post_init__(self) -> None:
        if not (math.isfinite(self.rate) and self.rate > 0):
            raise StrainwiseError(f"Channel {self.name!r}: the rate must be above 0 Hz, not {self.rate}.")
        if self.values.ndim != 1:
            raise StrainwiseError(f"Channel {self.name!r} has shape {self.values.shape}. Give one column.")
        frozen = self.values.view()
        frozen.flags.writeable = False
        object.__setattr__(self, "values", frozen)

    def stretches(self) -> list[tuple[int, int, float]]:
        """First index, index past the end and starting time of each stretch of unbroken clock."""
        ends = [index for index, _ in self.starts[1:]] + [len(self.values)]
        return [(first, end, time) for (first, time), end in zip(self.starts, ends, strict=True)]

    def times(self) -> NDArray[np.float64]:
        return np.concatenate([time + np.arange(b - a) / self.rate for a, b, time in self.stretches()])


@dataclass(frozen=True, eq=False)
class Recording:
    """The channels of one file or run.

    `start` is the wall-clock time of the file's first sample, and `origin` the reading there of a clock that
    counts plain seconds.
    """

    channels: tuple[Channel, ...]
    name: str = "recording"
    start: datetime | None = None
    origin: float = 0.0
    path: Path | None = None

    @classmethod
    def from_arrays(
        cls,
        arrays: Mapping[str, ArrayLike],
        rate: float,
        *,
        units: Mapping[str, str | None] | None = None,
        name: str = "recording",
        start: datetime | None = None,
    ) -> Recording:
        """Copy evenly spaced samples, `rate` a second. Masked and infinite values are missing."""
        units = units or {}
        arrays = dict(arrays)
        if not (start is None or isinstance(start, datetime)):
            raise StrainwiseError(f"Give the start as a datetime, not {start!r}.")
        if not arrays:
            raise StrainwiseError("Give at least one array, under its channel's name.")
        for unknown in units.keys() - arrays.keys():
            raise StrainwiseError(
                f"A unit is given for {unknown!r}, which has no array. {nearest(unknown, arrays)}"
            )
        channels = tuple(Channel(str(n), _copied(n, a), rate, units.get(n)) for n, a in arrays.items())
        return cls(channels, name, start)

    @classmethod
    def from_pandas(
        cls,
        frame: pd.DataFrame,
        rate: float | None = None,
        *,
        units: Mapping[str, str | None] | None = None,
        name: str = "recording",
    ) -> Recording:
        """Copy the numeric columns. The clock is the index or a time column; `rate` serves without one."""
        from strainwise.io.frames import from_pandas

        return from_pandas(frame, rate, units, name)

    def to_pandas(self) -> pd.DataFrame:
        """All channels on the fastest one's clock, with time as the index and the units in `attrs`."""
        from strainwise.io.frames import to_pandas

        return to_pandas(self)

    @property
    def names(self) -> list[str]:
        return [channel.name for channel in self.channels]

    @property
    def rate(self) -> float:
        """The rate of the fastest channel."""
        return max(channel.rate for channel in self.channels)

    @property
    def duration(self) -> float:
        """Seconds from the file's first sample to one step past the last."""
        return max(time + (b - a) / c.rate for c in self.channels for a, b, time in c.stretches())

    def channel(self, name: str) -> Channel:
        for channel in self.channels:
            if channel.name == name:
                return channel
        raise StrainwiseError(f"{self.name} has no channel {name!r}. {nearest(str(name), self.names)}")

    def __getitem__(self, name: str) -> Floats:
        return self.channel(name).values

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def select(self, names: Sequence[str]) -> Recording:
        return replace(self, channels=tuple(self.channel(name) for name in names))


def _copied(name: str, samples: ArrayLike) -> Floats:
    try:
        values = np.array(samples, np.float64)
    except (TypeError, ValueError) as error:
        raise StrainwiseError(f"Channel {name!r} must hold numbers ({error}).") from error
    values[np.isinf(values) | np.ma.getmask(samples)] = np.nan
    return values


@dataclass(frozen=True)
class ChannelSpec:
    """What a model remembers of a channel that it was fitted on."""

    name: str
    unit: str | None
    rate: float

    @classmethod
    def of(cls, channel: Channel) -> ChannelSpec:
        return cls(channel.name, channel.unit, channel.rate)


@dataclass(frozen=True, eq=False)
class Segment:
    """Usable samples of several channels on one unbroken clock: no window, filter or state may leave it.

    `values` has a column for each channel. The first sample is `row` of the aligned recording, at `time`
    seconds from the file's first sample.
    """

    values: Floats
    rate: float
    time: float = 0.0
    row: int = 0
