"""The runs played so far: each response on its drive's clock, and whether it can be believed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from strainwise.drive.target import Target, first_step, on_one_clock
from strainwise.dsp.alignment.resample import resample
from strainwise.errors import StrainwiseError, option, warn
from strainwise.io import Source, as_recording
from strainwise.recording import Floats, Recording
from strainwise.sensor import VirtualSensor
from strainwise.sensor.prediction import check_rates

_CLEARLY = 0.8  # of the unexplained power, which a shift must get under
_WORST_GAIN = 3.0  # of a channel against the model, either way
_DRIFT = 100  # samples that two clocks may drift apart in a run


@dataclass(frozen=True, eq=False)
class Played:
    """A run. `measured` has NaN where nothing was recorded, and `predicted` is the model's for `drive`."""

    drive_file: str
    response_file: str
    drive: Floats
    measured: Floats
    predicted: Floats
    delay: float
    """Seconds into the response file at which the drive begins."""
    errors: Floats
    damage_ratios: Floats

    @property
    def recorded(self) -> float:
        return float(np.isfinite(self.measured).mean())

    @property
    def unexplained(self) -> Floats:
        return self.measured - self.predicted


def read_runs(
    drives: Sequence[Source],
    responses: Sequence[Source],
    sensor: VirtualSensor,
    target: Target,
    predict: Callable[[Floats], Floats],
    rate: float | None,
) -> list[Played]:
    if len(drives) != len(responses):
        raise StrainwiseError(
            f"{option('drives')} has {len(drives)} and {option('responses')} has {len(responses)}. Give one "
            "response for each drive that was played, in the same order."
        )
    played: list[Played] = []
    for drive_source, response_source in zip(drives, responses, strict=True):
        drive_file, drive = _drive(as_recording(drive_source, sensor.inputs, rate), sensor, target)
        recording = as_recording(response_source, target.specs, rate)
        recorded, _ = on_one_clock(recording, target.specs, sensor.rate, [spec.name for spec in target.specs])
        predicted = predict(drive)
        # The model with the last run's correction knows this response several times better than alone.
        expected = predicted + np.nan_to_num(played[-1].unexplained) if played else predicted
        measured, lag = _lined_up(recorded, expected, target.scale)
        _check_match(f"{recording.name} as the response to {drive_file}", measured, predicted, target)
        measured -= _re_zero(recording.name, measured - expected, target)
        scores = target.size(measured - target.values), target.damage_ratios(measured)
        played.append(
            Played(drive_file, recording.name, drive, measured, predicted, lag / target.rate, *scores)
        )
    for one, other in combinations(played, 2):
        _check_pair(one, other, target)
    return played


def surprise(earlier: Played, later: Played, target: Target) -> str | None:
    """In words, if the change of the drive cannot account for the change of the response."""
    asked, got = later.predicted - earlier.predicted, later.measured - earlier.measured
    step, moved, unasked = (target.size(own) for own in (asked, got, got - asked))
    noise = np.min([earlier.errors, later.errors, target.doubt], axis=0)
    excess = unasked - 2 * np.maximum(step, step.mean()) - 2 * noise - 0.02
    if excess.max() > 0:
        worst = int(excess.argmax())
        return (
            f"{target.specs[worst].name!r} has changed by {moved[worst]:.0%}, where the drive accounts for "
            f"{step[worst]:.0%}. Inspect the specimen, its fixtures and the gauges"
        )
    if step.mean() > 0.03 and moved.mean() < 0.25 * step.mean():
        return (
            f"the response has changed by {moved.mean():.1%}, where the drive should change it by "
            f"{step.mean():.1%}. Check that the right drive was played, and that the rig is not at a limit"
        )
    return None


def _drive(recording: Recording, sensor: VirtualSensor, target: Target) -> tuple[str, Floats]:
    recording, length = check_rates(recording, sensor.inputs), len(target.values)
    # The rig played every sample, whatever the screening might think of it.
    played = replace(recording, channels=tuple(replace(own, screened=True) for own in recording.channels))
    drive, _ = on_one_clock(played, sensor.inputs, sensor.rate, ())
    # Some programs fill up the last frame with one value.
    if len(drive) < length or (drive[length:] != drive[-1]).any() or np.isnan(drive).any():
        raise StrainwiseError(
            f"{recording.name} is no drive for {target.name}: it has {np.isfinite(drive).all(1).sum()} "
            f"whole samples, and the target has {length}. Give each drive as it was written."
        )
    return recording.name, drive[:length]


def _lined_up(recorded: Floats, expected: Floats, scale: Floats) -> tuple[Floats, float]:
    """The recording on the drive's clock, and the row of it at which the drive begins."""
    length, size = len(expected), fft.next_fast_len(len(recorded) + len(expected), real=True)
    # Quick changes fix the time, and neither an offset nor a drift has any. No channel can outvote the rest.
    steps = (np.nan_to_num(np.diff(own, axis=0)) for own in (recorded, expected))
    theirs, ours = (fft.rfft(own / (own.std(0) + 1e-9 * scale), size, axis=0) for own in steps)
    lag = int(fft.irfft(theirs * ours.conj(), size, axis=0).clip(0).sum(1).argmax())
    lag -= size * (lag >= len(recorded))
    if lag == 0 and len(recorded) == length:  # The rig's controller recorded it, on the drive's own clock.
        return recorded, 0
    rows = np.arange(length, dtype=float)

    def at(positions: NDArray[np.float64]) -> Floats:
        return np.stack([resample(np.ascontiguousarray(own), positions) for own in recorded.T], axis=1)

    def unexplained(measured: Floats) -> float:
        return float(
            np.sum((_centred(measured - expected) / spread) ** 2) / (np.isfinite(measured).sum() or 1)
        )

    # A separate logger starts between two samples, and its clock runs a little fast or slow.
    whole = shifted = at(rows + lag)
    spread = np.sqrt(np.mean(_centred(whole - expected) ** 2, axis=0)) + 1e-3 * scale
    speed, line = np.gradient(expected, axis=0) / spread, np.stack([np.ones(length), rows / length], axis=1)
    shift = np.zeros(2)
    for _ in range(6):
        known = (speed**2 * np.isfinite(shifted)).sum(1, keepdims=True)
        left = (_centred(shifted - expected) / spread * speed).sum(1)
        shift = (shift - np.linalg.lstsq(line.T @ (known * line), line.T @ left)[0]).clip(-_DRIFT, _DRIFT)
        shifted = at(rows + lag + line @ shift)
    # The model's own error may look like a small shift, so the plainest reading that fits is taken.
    readings = [(recorded, 0.0)] * (len(recorded) == length) + [(whole, lag), (shifted, lag + shift[0])]
    return next(own for own in readings if _CLEARLY * unexplained(own[0]) <= unexplained(shifted))


def _centred(values: Floats) -> Floats:
    """Less each channel's mean, and zero where a value is missing."""
    there = np.isfinite(values)
    return np.where(there, values - np.nansum(values, axis=0) / there.sum(0).clip(1), 0)


def _check_match(pair: str, measured: Floats, predicted: Floats, target: Target) -> None:
    there = np.isfinite(measured)
    ours, theirs = _centred(np.where(there, predicted, np.nan)), _centred(measured)
    power = (ours**2).sum(0) + 1e-300
    gains, levels = (ours * theirs).sum(0) / power, np.sqrt((theirs**2).sum(0) / power)
    # The model's word counts only for channels that it explains, and that this drive moves.
    judged = (target.doubt < 0.7) & ~target.quiet & (predicted.std(0) > 0.05 * target.scale)
    off = judged & ~((gains > 1 / _WORST_GAIN) & (gains < _WORST_GAIN))
    names, shares = [repr(spec.name) for spec in target.specs], there.mean(0)
    if step := first_step(measured - predicted, target.specs, target.rate):
        cause = f"{step}. Play the drive again"
    elif off.any() and (abs(gains) < 0.5 * levels)[judged].all():
        cause = "it does not follow that drive at any delay. Check the files and their order"
    elif shares.min() < 0.5:
        cause = f"{names[shares.argmin()]} covers only {shares.min():.0%} of the drive. Record the whole run"
    elif off.any():
        cause = (
            f"{names[off.argmax()]} follows the model's prediction with a gain of {gains[off.argmax()]:.2g}. "
            f"Check its gauge, polarity, cable and unit, or leave it out: give it 0 with {option('weight')}"
        )
    else:
        return
    raise StrainwiseError(f"Cannot use {pair}: {cause}.")


def _re_zero(name: str, unexpected: Floats, target: Target) -> Floats:
    """The offsets that are there from the start, when the rig is still at rest. No drive caused those."""
    offsets, start = np.nanmean(unexpected, axis=0), unexpected[0]
    large = abs(offsets) > 0.5 * np.nanstd(unexpected, axis=0) + 0.005 * target.scale
    offsets *= large & ~(start * offsets < 0.5 * offsets**2)
    if told := [
        f"{spec.name!r} by {offset:+.3g} {spec.unit or ''}".rstrip()
        for spec, offset, scale in zip(target.specs, offsets, target.scale, strict=True)
        if abs(offset) > 0.1 * scale
    ]:
        warn(f"{name} is offset from the start, as after a re-zero: {', '.join(told)}. That is taken out.")
    return np.asarray(offsets)


def _check_pair(one: Played, other: Played, target: Target) -> None:
    asked, got = other.predicted - one.predicted, other.measured - one.measured
    if np.isnan(got).all(0).any():
        raise StrainwiseError(f"{one.response_file} and {other.response_file} share no part of the run.")
    step, names = target.size(asked).mean(), f"{one.response_file} and {other.response_file}"
    if step > 1e-3 and target.size(got).max() < 1e-6:
        raise StrainwiseError(
            f"{names} hold the same response, but {one.drive_file} and {other.drive_file} differ. Give each "
            "drive's own response."
        )
    if step > 0.02 and target.size(got + asked).mean() < 0.5 * step:
        raise StrainwiseError(
            f"{names} seem to be swapped: each fits the other's drive. Give {option('responses')} in the "
            f"order of {option('drives')}."
        )
