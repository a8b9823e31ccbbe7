"""How close a prediction is to the measurement, and whether that will do for a fatigue assessment."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from strainwise.channel import Verdict
from strainwise.dsp.frf import power_spectra
from strainwise.fatigue.multirain import direction_ratios, pseudo_damage
from strainwise.recording import ChannelSpec, Floats
from strainwise.results import Result, Table
from strainwise.sensor.settings import Method

Interval = tuple[float, float]

LIMITS: dict[Verdict, tuple[float, float, float]] = {
    "fit for fatigue": (0.25, 1.25, 2.0),
    "marginal": (0.6, 2.0, 8.0),
}
"""The largest NRMSE, and how far the damage ratio and the ends of the interval may be from 1, as factors."""


@dataclass(frozen=True)
class ChannelScores:
    """One output's scores. Ratios are predicted over measured, so a damage ratio below 1 is unsafe."""

    name: str
    unit: str | None
    rmse: float
    nrmse: float
    """RMSE over the measurement's standard deviation."""
    peak_error: float
    """The worse of the errors in the highest and the lowest value, over half the span. Negative is short."""
    spectral_error: float
    """The RMS difference of the amplitude spectra, over the measured one's RMS."""
    damage_ratio: float
    damage_ratio_unfiltered: float
    """Against the measurement as it is, where `damage_ratio` leaves out drift or what is outside the band."""

    def verdict(self, interval: Interval) -> Verdict:
        """The best verdict whose limits these scores and the sensor's damage `interval` keep."""
        for verdict, (error, ratio, reach) in LIMITS.items():
            ratios = (self.damage_ratio, self.damage_ratio_unfiltered)
            if self.nrmse <= error and _within(ratios, ratio) and _within(interval, reach):
                return verdict
        return "unfit"


@dataclass(frozen=True, repr=False)
class SensorScores(Result):
    """The scores of each output in `channels`, and those of all outputs together.

    >>> sensor.validation.channels[0].damage_ratio
    >>> sensor.validation.to_pandas()
    """

    channels: tuple[ChannelScores, ...]
    multi_rain_ratio: float
    """As published: the ratio of the two signals' damages, each in its own most damaging direction."""
    multi_rain_ratio_unfiltered: float
    worst_direction_ratio: float
    """The damage ratio of the output, or the direction across outputs, in which it is furthest from 1."""

    @classmethod
    def of(
        cls,
        specs: Sequence[ChannelSpec],
        predicted: Sequence[Floats],
        measured: Sequence[Floats],
        unfiltered: Sequence[Floats] | None,
        slope: float,
    ) -> SensorScores:
        """Score runs of `[sample, output]`. `unfiltered` is None where nothing was filtered."""
        guess, truth = (np.concatenate(runs, dtype=np.float64) for runs in (predicted, measured))
        rmse = np.sqrt(np.square(guess - truth).mean(0))
        top, bottom = guess.max(0) - truth.max(0), truth.min(0) - guess.min(0)
        length, mean = int(np.clip(max(map(len, measured)) // 4, 2, 1024)), truth.mean(0)
        ours, theirs = (
            np.sqrt(power_spectra([run - mean for run in runs], length)) for runs in (predicted, measured)
        )
        ratios = damage_ratios(predicted, measured, slope)
        columns = (
            rmse,
            _ratio(rmse, truth.std(0)),
            _ratio(np.where(np.abs(top) > np.abs(bottom), top, bottom), np.ptp(truth, axis=0) / 2),
            _ratio(np.linalg.norm(ours - theirs, axis=0), np.linalg.norm(theirs, axis=0)),
            ratios,
            damage_ratios(predicted, unfiltered, slope) if unfiltered else ratios,
        )
        rows = np.stack(columns, axis=1).tolist()
        units = [spec.unit for spec in specs]
        multi, worst = direction_ratios(list(predicted), list(measured), units, slope)
        return cls(
            tuple(ChannelScores(spec.name, spec.unit, *row) for spec, row in zip(specs, rows, strict=True)),
            multi,
            direction_ratios(list(predicted), list(unfiltered), units, slope)[0] if unfiltered else multi,
            worst,
        )

    @property
    def nrmse(self) -> float:
        """The mean over the outputs."""
        return sum(channel.nrmse for channel in self.channels) / len(self.channels)

    def verdicts(self, intervals: Mapping[str, Interval]) -> dict[str, Verdict]:
        return {channel.name: channel.verdict(intervals[channel.name]) for channel in self.channels}

    def headline(self) -> str:
        unfiltered = f" ({self.multi_rain_ratio_unfiltered:.3g} unfiltered)" * self._filtered
        worst = f", worst direction {self.worst_direction_ratio:.3g}" * (len(self.channels) > 1)
        return f"NRMSE {self.nrmse:.3g}, Multi-Rain ratio {self.multi_rain_ratio:.3g}{unfiltered}{worst}"

    def as_table(self) -> Table:
        header = ["channel", "RMSE", "unit", "NRMSE", "peak error", "spectral error", "damage ratio"]
        rows = [
            [c.name, c.rmse, c.unit, c.nrmse, c.peak_error, c.spectral_error, c.damage_ratio]
            + [c.damage_ratio_unfiltered] * self._filtered
            for c in self.channels
        ]
        return Table(header + ["unfiltered"] * self._filtered, rows)

    def beside(self, frf: SensorScores, method: Method, verdicts: Mapping[str, Verdict]) -> Table:
        """Each output's row with its verdict, and under it that of the plain FRF."""
        ours, rows = self.as_table(), []
        for (name, *own), (_, *linear) in zip(ours.rows, frf.as_table().rows, strict=True):
            rows.append([name, method, *own, verdicts[str(name)]])
            rows += [[name, "plain FRF", *linear, None]] * (frf != self)
        return Table(["channel", "method", *ours.header[1:], "verdict"], rows)

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def _filtered(self) -> bool:
        return any(abs(c.damage_ratio - c.damage_ratio_unfiltered) > 0 for c in self.channels)


@dataclass(frozen=True)
class Standing:
    """How a method's least-squares prediction did on validation data, when its training ended."""

    method: Method
    steps: int
    error: float
    damage_ratio: float
    """That of the output which is furthest from 1."""
    score: float
    """The error, plus half the amplitude error that the damage ratio implies (all of it, if too low)."""
    curve: tuple[tuple[int, float, float], ...] = ()
    """Step, training loss and validation error."""


def standings(race: Sequence[Standing]) -> Table:
    rows = [(entry.method, entry.steps, entry.error, entry.damage_ratio) for entry in race]
    return Table(("method", "steps", "validation error", "worst damage ratio"), rows)


def damages(runs: Sequence[Floats], slope: float) -> Floats:
    """The pseudo-damage of each channel, with each run counted alone."""
    return np.asarray(np.sum([[pseudo_damage(column, slope) for column in run.T] for run in runs], axis=0))


def damage_ratios(predicted: Sequence[Floats], measured: Sequence[Floats], slope: float) -> Floats:
    return _ratio(damages(predicted, slope), damages(measured, slope))


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.asarray(np.divide(above, below, out=np.full(len(above), math.nan), where=below > 0))


def _within(values: Sequence[float], factor: float) -> bool:
    return all(1 / factor <= value <= factor for value in values)
