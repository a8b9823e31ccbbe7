"""How close a prediction is to the measurement."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from strainwise.dsp.frf import power_spectra
from strainwise.fatigue import multi_rain_ratio, pseudo_damage
from strainwise.recording import ChannelSpec, Floats


@dataclass(frozen=True)
class ChannelScores:
    """Ratios are predicted over measured, so a damage ratio below 1 errs on the unsafe side."""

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
    """Against the measurement as it is, where `damage_ratio` is against its part in the sensor's band."""


@dataclass(frozen=True)
class Scores:
    channels: tuple[ChannelScores, ...]
    multi_rain_ratio: float
    multi_rain_ratio_unfiltered: float

    @classmethod
    def of(
        cls,
        specs: Sequence[ChannelSpec],
        predicted: Sequence[Floats],
        measured: Sequence[Floats],
        unfiltered: Sequence[Floats] | None,
        slope: float,
    ) -> Scores:
        """Score runs of `[sample, output]`. `unfiltered` is None where there is no band."""
        guess, truth = (np.concatenate(runs, dtype=np.float64) for runs in (predicted, measured))
        rmse = np.sqrt(np.square(guess - truth).mean(0))
        top, bottom = guess.max(0) - truth.max(0), truth.min(0) - guess.min(0)
        length = int(np.clip(max(map(len, measured)) // 4, 2, 1024))
        ours, theirs = (
            np.sqrt(power_spectra([run - truth.mean(0) for run in runs], length))
            for runs in (predicted, measured)
        )
        columns = (
            rmse,
            _ratio(rmse, truth.std(0)),
            _ratio(np.where(np.abs(top) > np.abs(bottom), top, bottom), np.ptp(truth, axis=0) / 2),
            _ratio(np.linalg.norm(ours - theirs, axis=0), np.linalg.norm(theirs, axis=0)),
            damage_ratios(predicted, measured, slope),
            damage_ratios(predicted, unfiltered or measured, slope),
        )
        rows = np.stack(columns, axis=1).tolist()
        units = [spec.unit for spec in specs]
        multi = multi_rain_ratio(list(predicted), list(measured), units, slope)
        return cls(
            tuple(ChannelScores(spec.name, spec.unit, *row) for spec, row in zip(specs, rows, strict=True)),
            multi,
            multi_rain_ratio(list(predicted), list(unfiltered), units, slope) if unfiltered else multi,
        )

    @property
    def nrmse(self) -> float:
        return sum(channel.nrmse for channel in self.channels) / len(self.channels)


def damage_ratios(predicted: Sequence[Floats], measured: Sequence[Floats], slope: float) -> Floats:
    """For each channel, with each run counted alone."""
    guess, truth = (
        np.sum([[pseudo_damage(column, slope) for column in run.T] for run in runs], axis=0)
        for runs in (predicted, measured)
    )
    return _ratio(guess, truth)


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.asarray(np.divide(above, below, out=np.full(len(above), math.nan), where=below > 0))
