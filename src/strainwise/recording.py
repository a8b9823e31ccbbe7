"""Named channels with units and a clock: what every other package passes around."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from strainwise.channel import (
    POINTS,
    Channel,
    ChannelSpec,
    Floats,
    Segment,
    as_samples,
    described,
    plotted,
    same_rate,
)
from strainwise.errors import StrainwiseError, nearest
from strainwise.results import Result, Table

if TYPE_CHECKING:
    import pandas as pd
    import plotly.graph_objects as go

    from strainwise.dsp.screening.flags import Screening

__all__ = ["Channel", "ChannelSpec", "Floats", "Recording", "Segment", "same_rate"]


@dataclass(frozen=True, eq=False, repr=False)
class Recording(Result):
    """The channels of one file or run. `recording["force"]` is a channel's array.

    Args:
        channels, name: The `Channel`s, and what messages and passage tables call the recording.
        start: The wall-clock time of the file's first sample.
        origin: The reading there of a clock that counts plain seconds.
        path: The file that it was read from.
        screening: Where `prepare` has overruled the screening.

    Example: `sw.read("run.rsp").select(["force", "travel"]).plot()`
    """

    channels: tuple[Channel, ...]
    name: str = "recording"
    start: datetime | None = None
    origin: float = 0.0
    path: Path | None = None
    screening: Screening | None = None

    def __post_init__(self) -> None:
        given: object = self.channels
        if not (isinstance(given, tuple | list) and all(isinstance(each, Channel) for each in given)):
            raise StrainwiseError(
                "A Recording takes a list of Channels. For arrays, use Recording.from_arrays."
            )
        object.__setattr__(self, "channels", tuple(given))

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
        """Copy evenly spaced samples. Masked and infinite values are missing.

        Args:
            arrays, units: Each channel's samples and unit, under its name.
            rate: Samples in a second.
            name, start: The recording's name, and the wall-clock time of its first sample.

        Example: `sw.Recording.from_arrays({"force": np.zeros(500)}, rate=100, units={"force": "kN"})`
        """
        units = _checked_units(units)
        if not (start is None or isinstance(start, datetime)):
            raise StrainwiseError(f"Give the start as a datetime, not {start!r}.")
        try:
            arrays = dict(arrays)
        except (TypeError, ValueError):
            arrays = {}
        if not arrays:
            raise StrainwiseError("Give at least one array, under its channel's name: {'force': values}.")
        for unknown in units.keys() - arrays.keys():
            raise StrainwiseError(
                f"A unit is given for {unknown!r}, which has no array. {nearest(unknown, map(str, arrays))}"
            )
        channels = tuple(Channel(str(n), as_samples(n, a), rate, units.get(n)) for n, a in arrays.items())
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
        """Copy the numeric columns of a `frame`. The clock is its index or a time column.

        Args:
            rate: In Hz, for a frame without a clock.
            units, name: Each channel's unit under its name, and the recording's name.

        Example: `sw.Recording.from_pandas(pd.DataFrame({"force": [0, 2, 1]}), rate=100)`
        """
        from strainwise.io.columns.frames import from_pandas  # Polars and Arrow take a while to import.

        channels, start, origin = from_pandas(frame, rate, _checked_units(units), name)
        return cls(channels, name, start, origin)

    def to_pandas(self) -> pd.DataFrame:
        """All channels on the fastest one's clock, with time as the index and the units in `attrs`.

        Example: `sw.read("run.rsp").to_pandas().describe()`
        """
        from strainwise.io.columns.frames import to_pandas

        return to_pandas(self.channels, self.start, self.origin, self.name)

    def plot(self, channels: Sequence[str] | None = None, points: int = POINTS) -> go.Figure:
        """A Plotly figure of the `channels`, by default all. Each is thinned to about so many `points`.

        The thinning keeps the peaks. Example: `sw.read("run.rsp").plot(["force"]).show()`
        """
        return plotted((self if channels is None else self.select(channels)).channels, points)

    def headline(self) -> str:
        length = f": {self.duration:.10g} s" if self.channels else ""
        return f"Recording {self.name!r}{length}{f' from {self.start}' * bool(self.start)}"

    def as_table(self) -> Table:
        """Each channel's unit, rate, length and extremes, as in `run.as_table().to_pandas()`."""
        return described(self.channels)

    def as_dict(self) -> dict[str, Any]:
        """The name, the clock and each channel's `as_dict`, as in `run.as_dict()["channels"][0]["unit"]`."""
        channels = [channel.as_dict() for channel in self.channels]
        return {"name": self.name, "start": self.start, "origin": self.origin, "channels": channels}

    @property
    def names(self) -> list[str]:
        """The channels' names, in order."""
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
        """The channel of this `name`, with its unit and clock, as in `run.channel("force").unit`."""
        if not isinstance(name, str):
            raise StrainwiseError(f"Give a channel's name, not a value of type {type(name).__name__}.")
        for channel in self.channels:
            if channel.name == name:
                return channel
        raise StrainwiseError(f"{self.name} has no channel {name!r}. {nearest(name, self.names)}")

    def __getitem__(self, name: str) -> Floats:
        return self.channel(name).values

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def select(self, names: Sequence[str]) -> Recording:
        """A recording with only the channels of these `names`, as in `run.select(["force"])`."""
        several = hasattr(names, "__iter__") and not isinstance(names, str)
        wanted: Any = names if several else [names]
        return replace(self, channels=tuple(map(self.channel, wanted)))


def _checked_units(units: Mapping[str, str | None] | None) -> Mapping[str, str | None]:
    if units is None:
        return {}
    if not (isinstance(units, Mapping) and all(isinstance(unit, str | None) for unit in units.values())):
        raise StrainwiseError("Give each unit as text under its channel's name: units={'force': 'kN'}.")
    return units
