"""What a drive may do: its level at rest, amplitude, rate and band."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from strainwise.errors import StrainwiseError, nearest, option
from strainwise.recording import Floats
from strainwise.sensor import VirtualSensor
from strainwise.sensor.training_range import Excitation

Amplitude = float | tuple[float, float]
Value = TypeVar("Value")

_OUTSIDE = 1e-5  # of a channel's power in training, which the excited band leaves out at either end
_LEAKAGE = 0.02  # of a drive's power, which its ramps may spread beyond the band
_ROUNDING = 1 / 32752  # of a channel's peak: one step of a 16-bit file


@dataclass(frozen=True, eq=False)
class Limits:
    """For each drive channel, in its unit. `fastest` is per second, and `band[channel]` in Hz.

    A drive fades in from `rest`, and out to it, within `ramp` samples. In training it swung about `middle`.
    """

    names: Sequence[str]
    rest: Floats
    middle: Floats
    lowest: Floats
    highest: Floats
    fastest: Floats
    band: Floats
    chosen_band: tuple[float, float] | None
    ramp: int
    rate: float

    @classmethod
    def of(
        cls,
        sensor: VirtualSensor,
        band: tuple[float, float] | None,
        limit: Mapping[str, Amplitude],
        max_rate: Mapping[str, float],
    ) -> Limits:
        """Those of the sensor's training drives, where the user has set none."""
        trained, predictor = excitation(sensor), sensor.predictor
        names = [spec.name for spec in sensor.inputs]
        lowest, highest, fastest = np.array([trained.lowest, trained.highest, trained.fastest], float)
        through_zero = (lowest <= 0) & (highest >= 0)
        if sensor.band and sensor.band[0]:  # The sensor's own mean is that after its high-pass filter.
            middle = np.where(through_zero, 0, (lowest + highest) / 2)
        else:
            middle = np.linalg.solve(predictor.mixed(np.eye(len(names))).T, predictor.inputs.mean)
        rest = np.where(through_zero, 0, middle)
        for column, value in by_column(limit, names, "limit"):
            low, high = value if isinstance(value, Sequence) else (-value, value)
            lowest[column], highest[column] = low, high
            if not (low <= rest[column] <= high and 0 < high - low < math.inf):
                raise StrainwiseError(
                    f"{option('limit')} must enclose the level at which {names[column]!r} rests, "
                    f"{rest[column]:.4g}. Give a peak above 0, or the lowest and the highest value."
                )
        for column, speed in by_column(max_rate, names, "max_rate"):
            if not 0 < speed < math.inf:
                raise StrainwiseError(
                    f"{option('max_rate')} of {names[column]!r} must be above 0, not {speed}."
                )
            fastest[column] = speed
        edges, middle = _band(sensor, band), middle.clip(lowest, highest)
        hertz = np.linspace(0, sensor.rate / 2, len(trained.spectrum))[:, None]
        power = trained.spectrum * (hertz <= edges[:, 1])
        usual = np.sqrt((power * hertz**2).sum(0) / power.sum(0)).clip(hertz[1])
        # Half a period of the training drives' mean frequency, unless that would pass the band or the rate.
        seconds = np.max([0.5 / usual, 2 / np.ptp(edges, axis=1), np.pi * abs(middle - rest) / fastest])
        ramp = math.ceil(seconds * sensor.rate)
        return cls(names, rest, middle, lowest, highest, fastest, edges, band, ramp, sensor.rate)

    def window(self, length: int) -> Floats:
        """A column that is 0 at both ends, and 1 beyond the ramps."""
        rows = np.arange(length)
        share: Floats = (np.minimum(rows, rows[::-1]) / self.ramp).clip(0, 1)[:, None]
        return np.asarray(np.sin(np.pi / 2 * share) ** 2)

    def inside(self, length: int) -> NDArray[np.bool_]:
        """`[frequency, channel]`: the lines of a transform of this length that lie in the band."""
        hertz = fft.rfftfreq(length, 1 / self.rate)[:, None]
        return np.asarray((hertz >= self.band[:, 0]) & (hertz <= self.band[:, 1]))

    def idle(self, length: int, level: Floats) -> Floats:
        """A drive that only goes from rest to `level`, and back."""
        return self.rest + self.window(length) * (level - self.rest)

    def allow(self, drive: Floats) -> bool:
        """Whether a played drive keeps the limits. It may come from another program, or from wider ones."""
        return self._in_band(drive) is drive and float(np.max(self.usage(drive))) < 1.01

    def adopted(self, drive: Floats) -> Floats:
        """A played drive within the band, and from rest to rest."""
        drive, idle = self._in_band(drive), self.idle(len(drive), self.middle)
        moving = (abs(drive[[0, -1]] - self.rest) > _ROUNDING * abs(drive).max(0)).any()
        drive = idle + self.window(len(drive)) * (drive - idle) if moving else drive.copy()
        drive[[0, -1]] = self.rest
        return drive

    def _in_band(self, drive: Floats) -> Floats:
        swing = drive - (idle := self.idle(len(drive), self.middle))
        passed = fft.irfft(fft.rfft(swing, axis=0) * self.inside(len(drive)), len(drive), axis=0)
        return (
            idle + passed if (((passed - swing) ** 2).sum(0) > _LEAKAGE * (swing**2).sum(0)).any() else drive
        )

    def usage(self, drive: Floats) -> tuple[Floats, Floats]:
        """The share of the amplitude limit and of the rate limit that each sample takes up.

        It includes what rounding to 16 bits could add.
        """
        rounding, swing = _ROUNDING * np.abs(drive).max(0), drive - self.rest
        room = np.where(swing > 0, self.highest - self.rest, self.rest - self.lowest) - rounding
        steps = np.abs(np.diff(drive, axis=0, append=drive[-1:]))
        return np.abs(swing) / room.clip(1e-30), steps / (self.fastest / self.rate - 2 * rounding).clip(1e-30)

    def enforced(self, drive: Floats) -> Floats:
        """All channels turned down smoothly wherever one passes a limit. Clipping would leave the band."""
        # A limit at the level of rest, as on a cylinder that only pushes, cannot be met by turning down.
        low, high = self.lowest == self.rest, self.highest == self.rest
        drive = drive.clip(np.where(low, self.rest, -np.inf), np.where(high, self.rest, np.inf))
        for reach in (2 * self.ramp, 4 * self.ramp, 8 * self.ramp, 0):
            usage = np.maximum(*self.usage(drive)).max(1, keepdims=True)
            if usage.max() <= 1:
                break
            gain = np.where(usage > 1, 0.998 / usage.clip(1), 1)
            if reach:
                gain = ndimage.minimum_filter1d(gain, 2 * reach + 3, axis=0)
                gain = ndimage.gaussian_filter1d(gain, reach / 3, axis=0, radius=reach)
            drive = self.rest + (gain if reach else gain.min(0)) * (drive - self.rest)
        return drive


def excitation(sensor: VirtualSensor) -> Excitation:
    """The training drives of a sensor that can be inverted."""
    if sensor.excitation is None:
        raise StrainwiseError(
            "This model is of format 1, which does not store the rate and band of its training drives, so "
            "no drive can be kept within them. Fit it again with `strainwise sensor fit`."
        )
    if (mixing := sensor.predictor.mixing) and mixing.rising.any():
        raise StrainwiseError(
            f"The model's input {sensor.inputs[mixing.rising.argmax()].name!r} goes one way only, so it is "
            "no drive that could return to rest. Fit a model whose inputs are the rig's drives alone."
        )
    for spec in sensor.inputs:
        if spec.derivation:
            raise StrainwiseError(
                f"The model's input {spec.name!r} is derived, and a rig cannot play that. Fit a model whose "
                "inputs are the rig's own drives."
            )
    return sensor.excitation


def by_column(given: Mapping[str, Value], names: Sequence[str], setting: str) -> list[tuple[int, Value]]:
    for name in given.keys() - names:
        raise StrainwiseError(
            f"{option(setting)} names {name!r}, which it cannot apply to. {nearest(name, names)}"
        )
    return [(names.index(name), value) for name, value in given.items()]


def _band(sensor: VirtualSensor, asked: tuple[float, float] | None) -> Floats:
    """Where each training drive had power, or gave it to a response, within the band that was asked for."""
    (hertz, response), spectrum = sensor.frequency_response(), excitation(sensor).spectrum
    caused = np.abs(response) ** 2 * spectrum[:, None] / sensor.predictor.outputs.deviation[:, None] ** 2
    power = np.concatenate([(spectrum / spectrum.mean(0))[:, None], caused], axis=1) / len(hertz)
    below, above = ((own.cumsum(0).max(1) < _OUTSIDE).sum(0) for own in (power, power[::-1]))
    excited = np.stack([hertz[below], hertz[-1 - above]], axis=1).clip(*sensor.band or (0, None))
    if asked and not 0 <= asked[0] < asked[1]:
        raise StrainwiseError(f"Give {option('band')} as LOW HIGH in Hz, with 0 <= LOW < HIGH.")
    edges = excited.clip(*asked) if asked else excited
    for spec, (low, high), own in zip(sensor.inputs, excited, edges, strict=True):
        if own[0] >= own[1]:
            raise StrainwiseError(
                f"In training, {spec.name!r} was excited from {low:.3g} to {high:.3g} Hz, and the model "
                f"knows nothing else. Give {option('band')} within that, or train on broader noise."
            )
    return np.asarray(edges)
