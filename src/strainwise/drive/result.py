"""What a round gives: the next drive, how the runs so far did, and whether to go on."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from strainwise.drive.limits import Limits
from strainwise.drive.reach import Shortfall
from strainwise.io import write
from strainwise.plumbing.files import PathLike
from strainwise.recording import Recording
from strainwise.results import Exact, Percent, Result, Table

if TYPE_CHECKING:
    import plotly.graph_objects as go


@dataclass(frozen=True)
class Match:
    """One response against the target: RMS `error` over its deviation, and damage over its damage."""

    name: str
    error: float
    damage_ratio: float


@dataclass(frozen=True)
class RigRun:
    """How close a run came. Its `error` is the weighted mean over the `channels`.

    The `drive` begins `delay` seconds into the `response` file, which holds the share `recorded` of the run.
    A run that disagrees with the others is not `used`.
    """

    error: float
    channels: tuple[Match, ...]
    drive: str | None = None
    response: str | None = None
    delay: float = 0.0
    recorded: float = 1.0
    used: bool = True

    @property
    def damage_range(self) -> tuple[float, float]:
        """The lowest and the highest of the channels' damage ratios."""
        ratios = [channel.damage_ratio for channel in self.channels]
        return float(np.fmin.reduce(ratios)), float(np.fmax.reduce(ratios))


@dataclass(frozen=True, eq=False, repr=False)
class NextDrive(Result):
    """The `drive` to play next, from `strainwise.next_drive`.

    >>> result.save("drive2.drv")
    >>> result.runs[-1].error, result.stop, result.unreachable
    """

    drive: Recording
    expected: Recording
    """The response that the model expects of it, with what the best run has taught."""
    target: Recording
    response: Recording | None
    """That of the best run, on the target's clock."""
    runs: tuple[RigRun, ...]
    outlook: RigRun
    """The scores of `expected`. The rig will do somewhat worse."""
    best: int | None
    """The run that the drive goes on from, counted from 1."""
    step: float
    """The share of that run's error that the drive sets out to remove."""
    reason_to_stop: str | None
    unreachable: tuple[Shortfall, ...]
    limits: Limits
    cautions: tuple[str, ...] = ()
    """The warnings that were given."""
    inputs: tuple[PathLike, ...] = ()
    """The files that were read."""

    @property
    def stop(self) -> bool:
        """Whether to stop iterating, and run the test with the drive of the `best` run."""
        return self.reason_to_stop is not None

    @property
    def best_run(self) -> RigRun | None:
        """The scores of the `best` run."""
        return self.runs[self.best - 1] if self.best else None

    def save(self, path: PathLike, *, int16: bool = False) -> None:
        """Write the drive to `path`, in the format that its suffix names. `int16` is for RPC III.

        >>> result.save("drive2.drv", int16=True)
        """
        write(self.drive, path, self.inputs, int16=int16)

    def headline(self) -> str:
        """What to do next."""
        best, last = self.best_run, len(self.runs)
        if not (best and self.best):
            return "Play this first drive, and record the responses. It aims below the target on purpose."
        scores = "an error of {:.1%} and damage ratios of {:.2f} to {:.2f}".format(
            best.error, *best.damage_range
        )
        back = f"It goes back to run {self.best}, with {self.step:.0%} of the full step."
        if self.stop:
            return f"Stop: {self.reason_to_stop}. Test with {best.drive}, whose run {self.best} had {scores}."
        if not self.runs[-1].used:
            return (
                f"Run {last} disagrees with those before it. Find out why before you play this drive. {back}"
            )
        if self.best < last:
            return f"Run {last} was no better than run {self.best}. Play this drive next. {back}"
        return f"Run {last} had {scores}. Play this drive next."

    def as_table(self) -> Table:
        """Each channel's error and damage ratio in each run, and as expected of the next."""
        runs = [*enumerate(self.runs, 1), ("expected", self.outlook)]
        rows = [(k, c.name, Percent(c.error), c.damage_ratio) for k, run in runs for c in run.channels]
        return Table(("run", "channel", "error", "damage ratio"), rows)

    def by_run(self) -> Table:
        """A row for each run, with its files, its mean error and the range of its damage ratios."""
        rows = [
            (
                k,
                run.drive,
                run.response,
                run.delay,
                Percent(run.recorded),
                Percent(run.error),
                *run.damage_range,
            )
            for k, run in enumerate(self.runs, 1)
        ]
        header = ("run", "drive", "response", "delay [s]", "recorded", "error", "damage ratio from", "to")
        return Table(header, rows)

    def shortfalls(self) -> Table:
        """The `unreachable` parts of the target, the largest first."""
        rows = [
            (
                s.channel,
                Exact(round(s.start, 2)),
                Exact(round(s.end, 2)),
                round(s.low, 2),
                round(s.high, 2),
                Percent(s.error),
                s.cause,
            )
            for s in self.unreachable
        ]
        return Table(("channel", "from [s]", "to [s]", "from [Hz]", "to [Hz]", "error there", "cause"), rows)

    def usage(self) -> Table:
        """Each drive channel's extremes and highest rate, beside its limits."""
        channels = self._channels()
        return Table([key.replace("_", " ") for key in channels[0]], [[*own.values()] for own in channels])

    def as_dict(self) -> dict[str, Any]:
        """What `strainwise drive --json` prints."""
        return {
            "advice": self.headline(),
            "stop": self.stop,
            "best_run": self.best,
            "step": self.step,
            "runs": [asdict(run) for run in self.runs],
            "expected": {key: asdict(self.outlook)[key] for key in ("error", "channels")},
            "unreachable": [asdict(part) for part in self.unreachable],
            "cautions": list(self.cautions),
            "rate": self.drive.rate,
            "samples": len(self.drive.channels[0].values),
            "drives": self._channels(),
        }

    def plot(self) -> go.Figure:
        """Each channel's error and damage ratio from run to run, as in `result.plot().show()`."""
        from strainwise.drive.charts import convergence

        return convergence(self)

    def _channels(self) -> list[dict[str, Any]]:
        limits = self.limits
        return [
            {
                "name": channel.name,
                "unit": channel.unit,
                "rest": float(limits.rest[k]),
                "lowest": float(channel.values.min()),
                "lowest_allowed": float(limits.lowest[k]),
                "highest": float(channel.values.max()),
                "highest_allowed": float(limits.highest[k]),
                "rate": float(np.abs(np.diff(channel.values)).max() * channel.rate),
                "rate_allowed": float(limits.fastest[k]),
                "band_from": float(limits.band[k, 0]),
                "band_to": float(limits.band[k, 1]),
            }
            for k, channel in enumerate(self.drive.channels)
        ]
