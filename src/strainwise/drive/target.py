"""The response that a rig is to reproduce, and how far another response is from it."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from strainwise.drive.limits import Limits, by_column, excitation
from strainwise.dsp.screening.flags import DEFAULT, STEP
from strainwise.dsp.spans import lengths, runs
from strainwise.errors import StrainwiseError, option
from strainwise.fatigue import pseudo_damage
from strainwise.io import Source, as_recording
from strainwise.recording import ChannelSpec, Floats, Recording
from strainwise.sensor import VirtualSensor
from strainwise.sensor.channels import aligned
from strainwise.sensor.prediction import check_rates

MOVING = 0.2  # deviations at an end of the target, above which it is not at rest there
_QUIET = 0.2  # of the level that the other channels would lead one to expect
_STATIC = 0.2  # deviations of a response, for a steady drive of one deviation


@dataclass(frozen=True, eq=False)
class Target:
    """`values[sample, channel]` for those of the sensor's outputs, its `columns`, that have a weight.

    Errors are measured in `scale`: a channel's deviation, unless it is `quiet`. No drive can move the mean
    of a channel that is not `static`, such as an acceleration, so its mean is no error.
    """

    name: str
    specs: tuple[ChannelSpec, ...]
    columns: list[int]
    values: Floats
    weights: Floats
    scale: Floats
    quiet: NDArray[np.bool_]
    static: NDArray[np.bool_]
    doubt: Floats
    """The model's error in validation."""
    least_ratio: float
    """The lowest of its damage ratios there."""
    rate: float
    slope: float

    @classmethod
    def of(
        cls,
        source: Source,
        sensor: VirtualSensor,
        limits: Limits,
        weight: Mapping[str, float],
        rate: float | None,
    ) -> Target:
        weights = np.ones(len(sensor.outputs))
        for column, value in by_column(weight, [spec.name for spec in sensor.outputs], "weight"):
            weights[column] = value
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise StrainwiseError(f"Each {option('weight')} must be 0 or more, and one must be above 0.")
        columns = np.flatnonzero(weights).tolist()
        specs = tuple(sensor.outputs[column] for column in columns)
        recording = check_rates(as_recording(source, specs, rate), specs)
        values, rate = on_one_clock(recording, specs, sensor.rate, [*sensor.settings.keep_flat, *weight])
        _check(recording.name, specs, values, limits, weight)
        trained, deviation = sensor.predictor.outputs.deviation[columns], np.nanstd(values, axis=0)
        floor = _QUIET * trained * (np.median(deviation / trained) or np.max(deviation / trained) or 1)
        steady = np.abs(sensor.frequency_response()[1][0, columns]) * (limits.band[:, 0] == 0)
        return cls(
            recording.name,
            specs,
            columns,
            values,
            weights[columns] / weights[columns].mean(),
            np.maximum(deviation, floor),
            deviation < floor,
            steady @ np.sqrt(excitation(sensor).spectrum.mean(0)) > _STATIC * trained,
            np.array([sensor.validation.channels[column].nrmse for column in columns]),
            float(np.fmin.reduce([1, *(sensor.validation.channels[k].damage_ratio for k in columns)])),
            rate,
            sensor.settings.slope,
        )

    @property
    def swing(self) -> Floats:
        return np.asarray(self.values - np.nanmean(self.values, axis=0))

    def relative(self, difference: Floats) -> Floats:
        """A difference of two responses in units of `scale`, without the means that do not count."""
        return np.asarray((difference - np.nanmean(difference, axis=0) * ~self.static) / self.scale)

    def size(self, difference: Floats) -> Floats:
        """The RMS of `relative` for each channel, over the samples that are there."""
        return np.asarray(np.sqrt(np.nanmean(self.relative(difference) ** 2, axis=0)))

    def overall(self, sizes: Floats) -> float:
        """The weighted mean over the channels."""
        return float(np.mean(self.weights * sizes))

    def damage_ratios(self, response: Floats) -> Floats:
        """Over the samples that both have. A quiet channel has no damage to compare with."""
        ratios = np.full(len(self.specs), math.nan)
        for column in np.flatnonzero(~self.quiet):
            pair = np.stack([response[:, column], self.values[:, column]])
            ours, theirs = (pseudo_damage(own, self.slope) for own in pair[:, np.isfinite(pair).all(0)])
            ratios[column] = ours / theirs if theirs else math.nan
        return ratios

    def envelope(self, relative: Floats, ramp: int) -> Floats:
        """The RMS near each sample, over a few periods of the drives."""
        power = np.nan_to_num(relative) ** 2
        for _ in range(2):
            power = ndimage.uniform_filter1d(power, 8 * ramp + 1, axis=0)
        return np.asarray(np.sqrt(power.clip(0)))


def on_one_clock(
    recording: Recording, specs: Sequence[ChannelSpec], rate: float, keep_flat: Collection[str]
) -> tuple[Floats, float]:
    """`[sample, channel]` in the sensor's units, with NaN in gaps and for faults, and the true rate."""
    channels = aligned(recording, specs, rate, keep_flat).channels
    times = channels[0].times()
    rows = np.round((times - times[0]) * channels[0].rate).astype(int)
    if (np.diff(rows) < 1).any() or rows[-1] > 2 * len(rows):
        raise StrainwiseError(f"{recording.name} is not one run: its clock jumps. See `strainwise info`.")
    values = np.full((rows[-1] + 1, len(channels)), np.nan)
    values[rows] = np.stack([channel.values for channel in channels], axis=1)
    return values, channels[0].rate


def first_step(values: Floats, specs: Sequence[ChannelSpec], rate: float) -> str | None:
    """In words, the first jump that the screening takes for a re-zero. A rig would try to follow it."""
    for spec, column in zip(specs, values.T, strict=True):
        for row in np.flatnonzero(DEFAULT.flags(np.ascontiguousarray(column), rate, spec.unit) & STEP)[:1]:
            return f"{spec.name!r} jumps at {row / rate:.2f} s, as when a gauge is zeroed or slips"
    return None


def _check(
    name: str, specs: Sequence[ChannelSpec], values: Floats, limits: Limits, told: Collection[str]
) -> None:
    if len(values) < 4 * limits.ramp:
        raise StrainwiseError(
            f"{name} is too short: a drive needs {limits.ramp / limits.rate:.3g} s to leave rest. Give a "
            "target of at least four times that."
        )
    for spec, column in zip(specs, values.T, strict=True):
        holes, fault = runs(np.isnan(column)), None
        for first, end in holes[lengths(holes) > 2 * limits.ramp][:1] / limits.rate:
            fault = f"{spec.name!r} is missing or dead from {first:g} to {end:g} s"
        if not fault and spec.name not in told:
            still = not np.nanstd(column) > 1e-12 * np.nanmax(np.abs(column))
            fault = (
                f"{spec.name!r} never changes" if still else first_step(column[:, None], [spec], limits.rate)
            )
        if fault:
            raise StrainwiseError(
                f"{name}: {fault}. If its gauge had failed, cut that part from the target, or leave the "
                f"channel out: give it 0 with {option('weight')}. If it is meant as it is, give it 1."
            )
