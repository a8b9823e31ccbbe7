"""One signal with its unit and its clock."""

from __future__ import annotations

import math
import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, cast, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from strainwise.envelope import peak_indices
from strainwise.errors import StrainwiseError, needs_extra
from strainwise.results import Exact, Result, Table

if TYPE_CHECKING:
    import pandas as pd
    import plotly.graph_objects as go

Floats = NDArray[np.floating[Any]]
Verdict = Literal["fit for fatigue", "marginal", "unfit"]
Doubt = Literal["outside training", "input clipped", "many gaps"]
MOSTLY_OUTSIDE = 0.5
"""The share outside a sensor's training range at which a prediction is unfit, and gives no life."""


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=get_args(Verdict).index)


POINTS = 4000  # in a plotted line
_MOST_PLOTTED = 32


def same_rate(one: float, other: float) -> bool:
    """Rates within 0.1 % are the same rate: headers round their steps, and clocks drift."""
    return math.isclose(one, other, rel_tol=1e-3)


@dataclass(frozen=True)
class Derivation:
    """How a channel is made. The last of `formulas` is its own, and `sources` are raw channels with units."""

    formulas: tuple[str, ...]
    sources: tuple[tuple[str, str | None], ...]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.sources)


@dataclass(frozen=True)
class Estimate:
    """Marks a channel as a sensor's prediction, with a `verdict`.

    Nine times in ten, the real damage at `slope` lies from `low` to `high` times the channel's. With a
    `doubt` about the inputs, that interval does not hold, and the verdict may be worse than the sensor's own.
    Files hold this as the line that `str` gives.

    Example: `sw.read("forces.parquet").channel("force_z").estimate.verdict`
    """

    verdict: Verdict
    low: float
    high: float
    slope: float
    doubt: Doubt | None = None

    def __str__(self) -> str:
        interval = f"damage x {self.low:.4g} to {self.high:.4g} at slope {self.slope:g}"
        return ", ".join(filter(None, ["predicted", self.verdict, interval, self.doubt]))

    @classmethod
    def parse(cls, text: str) -> Estimate | None:
        """None for any other text."""
        number = r"(\d+(?:\.\d+)?(?:e[+-]\d+)?|inf)"
        verdicts, doubts = ("|".join(get_args(words)) for words in (Verdict, Doubt))
        found = re.fullmatch(
            rf"predicted, ({verdicts}), damage x {number} to {number} at slope {number}(?:, ({doubts}))?",
            text,
        )
        if not (found and float(found[4])):
            return None
        low, high, slope = map(float, found.group(2, 3, 4))
        return cls(cast(Verdict, found[1]), low, high, slope, cast(Doubt | None, found[5]))


@dataclass(frozen=True, eq=False, repr=False)
class Channel(Result):
    """Evenly spaced samples. NaN is a missing value.

    Args:
        name, values, unit: The channel's name, its samples and their unit, if it is known.
        rate: Samples in a second.
        starts: One (index, seconds) pair for each stretch of unbroken clock: a gap, or a clock that runs
            backwards, begins a new one. Seconds count from the first sample of the recording's file.
        screened: A logger's faults have been taken out, so the samples are not judged again.
        derivation: The formulas that `prepare` made it by, for a model to store.
        estimate: How far to trust it, if a sensor has predicted it.

    Example: `sw.read("run.rsp").channel("force").plot()`
    """

    name: str
    values: Floats
    rate: float
    unit: str | None = None
    starts: tuple[tuple[int, float], ...] = ((0, 0.0),)
    screened: bool = False
    derivation: Derivation | None = None
    estimate: Estimate | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.rate, Real) and math.isfinite(self.rate) and self.rate > 0):
            raise StrainwiseError(f"Channel {self.name!r}: the rate must be above 0 Hz, not {self.rate!r}.")
        plain = type(self.values) is np.ndarray and self.values.dtype.kind == "f"
        frozen = self.values.view() if plain else as_samples(self.name, self.values)
        if frozen.ndim != 1:
            raise StrainwiseError(f"Channel {self.name!r} has shape {frozen.shape}. Give one column.")
        frozen.flags.writeable = False
        object.__setattr__(self, "values", frozen)
        object.__setattr__(self, "unit", self.unit or None)

    def stretches(self) -> list[tuple[int, int, float]]:
        """First index, index past the end and starting time of each stretch of unbroken clock.

        Example: `[channel.values[first:end] for first, end, time in channel.stretches()]`
        """
        ends = [index for index, _ in self.starts[1:]] + [len(self.values)]
        return [(first, end, time) for (first, time), end in zip(self.starts, ends, strict=True)]

    def times(self) -> NDArray[np.float64]:
        """The seconds of each sample, as in `channel.times()[channel.values.argmax()]`."""
        return np.concatenate([time + np.arange(b - a) / self.rate for a, b, time in self.stretches()])

    def shifted(self, seconds: float) -> Channel:
        """The same samples, so many `seconds` later, as in `channel.shifted(-0.25)`."""
        return replace(self, starts=tuple((row, time + seconds) for row, time in self.starts))

    def between(self, start: float = -math.inf, end: float = math.inf) -> Channel:
        """The samples from `start` to before `end`, with their own times, as in `channel.between(10, 20)`."""
        parts, starts, rows = [], [], 0
        for first, stop, time in self.stretches():
            a, b = (
                math.ceil(min(max((edge - time) * self.rate - 1e-6, 0), stop - first))
                for edge in (start, end)
            )
            if a < b:
                parts.append(self.values[first + a : first + b])
                starts.append((rows, time + a / self.rate))
                rows += b - a
        values = parts[0] if len(parts) == 1 else np.concatenate([self.values[:0], *parts])
        return replace(self, values=values, starts=tuple(starts) or self.starts[:1])

    def headline(self) -> str:
        return f"Channel {self.name!r}"

    def as_table(self) -> Table:
        """The unit, rate, length and extremes, as in `print(channel.as_table())`."""
        return described([self])

    def as_dict(self) -> dict[str, Any]:
        """The name, values, rate, unit and starts, as in `sw.Channel(**channel.as_dict())`."""
        return {key: getattr(self, key) for key in ("name", "values", "rate", "unit", "starts")}

    def to_pandas(self) -> pd.Series[float]:  # type: ignore[override]
        """The samples, with seconds as the index and the unit in `attrs`: `channel.to_pandas().idxmax()`."""
        with needs_extra("pandas", "A pandas series"):
            import pandas as pd

        series: pd.Series[float] = pd.Series(self.values.copy(), pd.Index(self.times(), name="time"))
        series.name, series.attrs["units"] = self.name, {self.name: self.unit}
        return series

    def plot(self, points: int = POINTS) -> go.Figure:
        """A Plotly figure. A long signal is thinned to about so many `points`, and keeps its peaks.

        Example: `channel.plot().show()`
        """
        return plotted([self], points)


@dataclass(frozen=True)
class ChannelSpec:
    """What a model remembers of a channel that it was fitted on, as in `sensor.inputs[0].unit`."""

    name: str
    unit: str | None
    rate: float
    derivation: Derivation | None = None

    @classmethod
    def of(cls, channel: Channel) -> ChannelSpec:
        return cls(channel.name, channel.unit, channel.rate, channel.derivation)

    def as_dict(self) -> dict[str, Any]:
        """The name, unit and rate, and the derivation if there is one."""
        return {key: value for key, value in asdict(self).items() if value or key != "derivation"}

    def sources(self, available: Container[str] = ()) -> tuple[str, ...]:
        """The channels to read for this one. A derived one serves as it is if only it is `available`."""
        raw = self.derivation.names if self.derivation else (self.name,)
        return (self.name,) if self.name in available and not all(n in available for n in raw) else raw

    def check_formula(self, given: Derivation | None, file: str) -> None:
        """Refuse another formula for this channel, as one of the two would be ignored."""
        if self.derivation and given and given.formulas != self.derivation.formulas:
            raise StrainwiseError(
                f"{file} has {given.formulas[-1]!r}, where {self.derivation.formulas[-1]!r} is needed. "
                "Prepare all recordings of a fit in one call, and give a model the raw ones."
            )


def source_names(specs: Iterable[ChannelSpec]) -> tuple[str, ...]:
    """The raw channels that a model's channels rest on."""
    return tuple(dict.fromkeys(name for spec in specs for name in spec.sources()))


Wanted = Sequence[str | ChannelSpec]
"""Channels by their names, or as a model remembers them."""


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


def as_samples(name: str, samples: ArrayLike) -> Floats:
    """A copy in which masked and infinite values are missing."""
    try:
        if np.iscomplexobj(samples):
            raise TypeError("they are complex")
        values = np.array(samples, np.float64)
    except (TypeError, ValueError) as error:
        raise StrainwiseError(f"Channel {name!r} must hold real numbers ({error}).") from error
    values[np.isinf(values) | np.ma.getmask(samples)] = np.nan
    return values


def described(channels: Sequence[Channel]) -> Table:
    """A row for each channel."""
    rows = [
        (c.name, c.unit, Exact(f"{c.rate:.7g}"), len(c.values), int(np.isnan(c.values).sum()), *extremes)
        for c in channels
        for extremes in [[float(pick.reduce(c.values, initial=np.nan)) for pick in (np.fmin, np.fmax)]]
    ]
    return Table(("channel", "unit", "rate (Hz)", "samples", "missing", "min", "max"), rows)


def plotted(channels: Sequence[Channel], points: int) -> go.Figure:
    """The channels above each other, on one time axis."""
    from plotly.subplots import make_subplots

    from strainwise import charts

    if not (isinstance(points, int) and points >= 2):
        raise StrainwiseError(f"Give at least 2 points for a plot, not {points!r}.")
    if len(channels) > _MOST_PLOTTED:
        raise StrainwiseError(f"A plot has at most {_MOST_PLOTTED} channels. Choose some with select().")
    figure = make_subplots(len(channels), shared_xaxes=True, vertical_spacing=0.15 / len(channels))
    for row, channel in enumerate(channels, 1):
        x, y = [], []
        for first, end, time in channel.stretches():
            own = channel.values[first:end]
            at = peak_indices(own, max(points * len(own) // max(len(channel.values), 1), 2))
            x += [time + at / channel.rate, np.array([np.nan])]  # The line breaks where the clock does.
            y += [own[at], x[-1]]
        name = charts.plain(channel.name)
        line = {"x": np.hstack(x)[:-1], "y": np.hstack(y)[:-1], "mode": "lines", "line_width": 1}
        figure.add_scatter(**line, name=name, row=row, col=1)
        figure.update_yaxes(
            title=name + f"<br>{charts.plain(channel.unit or '')}" * bool(channel.unit), row=row
        )
    figure.update_xaxes(title="time (s)", row=len(channels))
    return charts.styled(figure.update_layout(height=160 + 140 * len(channels), showlegend=False))
