"""Damage that is right on average, and how far it scatters.

Least squares leaves out whatever the inputs do not explain, so its prediction does too little damage. A
filter after it brings back the measured spectrum, and its gain is then set so that the damage agrees.
"""

from collections.abc import Sequence

import numpy as np
from scipy import fft, special

from strainwise.dsp.fir import Fir
from strainwise.dsp.frf import power_spectra
from strainwise.dsp.screening.flags import CLIPPED, DEFAULT
from strainwise.recording import Floats
from strainwise.sensor.scores import damage_ratios, damages
from strainwise.sensor.stages.conditioning import in_band
from strainwise.sensor.stages.predictor import Predictor
from strainwise.sensor.training.measured import Measured

CONFIDENCE = 0.9
_MOST_GAIN = 4.0
_CLOSE = 0.02  # a relative error in damage, or a change of shape, that is not worth a filter
_CHANCE = 1.25  # how far the damage of one record is commonly off, as a factor
_LONGEST_LEAD = 512


def restoration(
    predicted: Sequence[Floats], measured: Sequence[Floats], slope: float, band: Fir | None, most_ahead: int
) -> Fir | None:
    """The filter for each standardised output, or None if all are right as they are."""
    lead = min(_lead(predicted), max(map(len, measured)) // 8)
    length = max(4 * lead, 8)
    residuals = [truth - guess for guess, truth in zip(predicted, measured, strict=True)]
    ours, theirs, left = (
        power_spectra([run - run.mean(0) for run in runs], length)
        for runs in (predicted, measured, residuals)
    )
    passed = np.abs(band.response(fft.rfftfreq(length))) ** 2 if band else np.ones(len(left))
    floor = _noise_floor(left[passed > 0.5 * passed.max()])
    gains = np.sqrt(np.clip((theirs - floor * passed[:, None]) / (ours + 1e-30), 1, _MOST_GAIN**2))
    taps = _zero_phase(gains, ours, min(lead, most_ahead))

    # Gauge noise adds to the measured damage but is no load. So we compare with as much noise on our side.
    random = np.random.default_rng(0)
    noise = [in_band(random.standard_normal(run.shape), band) * np.sqrt(floor) for run in measured]

    def ratios(runs: Sequence[Floats], gain: Floats | float, slope: float) -> Floats:
        noisy = [gain * run + hiss for run, hiss in zip(runs, noise, strict=True)]
        return np.nan_to_num(damage_ratios(noisy, measured, slope), nan=1).clip(1e-30)

    off = np.abs(np.log(ratios(predicted, 1, slope))) > _CLOSE + floor / 4
    if not off.any():
        return None
    shaped, slopes = [in_band(run, Fir(taps, len(taps) // 2)) for run in predicted], (slope, 0.6 * slope)
    found = np.ones((2, len(off)))
    for _ in range(3):
        found *= [ratios(shaped, own, m) ** (-1 / m) for own, m in zip(found, slopes, strict=True)]
        found = found.clip(1 / _MOST_GAIN, _MOST_GAIN)
    # At a steep slope a few cycles decide, and chance may leave the gain too low. A gentler slope shows that.
    gain = found[1].clip(found[0], found[0] * _CHANCE ** (1 / slope))
    unchanged = np.arange(len(taps))[:, None] == len(taps) // 2
    return Fir(np.where(off, taps * gain, unchanged), len(taps) // 2)


def damage_interval(predicted: Sequence[Floats], measured: Sequence[Floats], slope: float) -> Floats:
    """Factors `[output, (low, high)]` on predicted damage, between which the measured one should lie.

    A Student's t prediction interval for the logarithm of the ratio in a new block. Blocks count by the
    amplitude of their load, so that quiet ones, whose ratio is mostly noise, do not widen it.
    """
    pairs = [
        pair
        for guess, truth in zip(predicted, measured, strict=True)
        for parts in [max(-(-8 // len(measured)), len(truth) // 2048)]
        for pair in zip(np.array_split(guess, parts), np.array_split(truth, parts), strict=True)
    ]
    damage = np.array([[damages([y], slope) for y in pair] for pair in pairs])
    guess, truth = np.maximum(damage, 1e-30 * damage.max() + 1e-300).transpose(1, 0, 2)
    weight = np.maximum(guess, truth) ** (2 / slope)
    weight /= weight.sum(0)
    errors, count = np.log(truth / guess), np.maximum(1 / np.square(weight).sum(0), 3)
    centre = (weight * errors).sum(0)
    spread = np.sqrt((weight * np.square(errors - centre)).sum(0) * (count + 1) / (count - 1))
    reach = special.stdtrit(count - 1, (1 + CONFIDENCE) / 2) * spread
    return np.asarray(
        np.exp(np.stack([np.minimum(centre - reach, 0), np.maximum(centre + reach, 0)], axis=1))
    )


def clipping_loss(measured: Measured, frf: Predictor, slope: float) -> Floats:
    """For each output, the real damage over that which a clipped gauge has shown.

    A sensor learns the gauge's limit, and validation cannot see that. An FRF has no limit, so it shows how
    far the peaks went.
    """
    if not (cut := [k for k, spec in enumerate(measured.outputs) if spec.name in measured.clipped]):
        return np.ones(len(measured.outputs))
    shown, whole = measured.taken(measured.y), []
    for x, y in zip(measured.taken(measured.x), shown, strict=True):
        flags = np.zeros(y.shape, np.uint8)
        for k in cut:
            flags[:, k] = DEFAULT.flags(y[:, k], measured.rate, measured.outputs[k].unit)
        guess, mean = frf(x), y.mean(0)
        guess += mean - guess.mean(0)
        whole.append(np.where((flags & CLIPPED > 0) & ((guess - y) * (y - mean) > 0), guess, y))
    return np.fmax(damage_ratios(whole, shown, slope), 1)


def _lead(runs: Sequence[Floats]) -> int:
    """Two typical cycles of the slowest output, in samples."""
    power = sum(np.square(run - run.mean(0)).sum(0) for run in runs)
    steps = sum(np.square(np.diff(run, axis=0)).sum(0) for run in runs)
    return int(min(4 * np.pi * np.sqrt(power / (steps + 1e-30)).max(), _LONGEST_LEAD))


def _noise_floor(residual: Floats) -> Floats:
    """The level of the flat, low part of each spectrum. Load has a shape, and gauge noise has none."""
    low = residual <= 1.5 * np.quantile(residual, 0.25, axis=0)
    return np.asarray(np.mean(residual, axis=0, where=low))


def _zero_phase(gains: Floats, power: Floats, lead: int) -> Floats:
    """Taps from `-lead` to `lead` for `gains[frequency, output]`, or a single one where they are flat."""
    mean, square = (np.average(gains**k, axis=0, weights=power + 1e-30) for k in (1, 2))
    if not lead or np.all(square < (1 + _CLOSE**2) * mean**2):
        return np.asarray(mean[None])
    taps = np.roll(fft.irfft(gains, axis=0), lead, axis=0)[: 2 * lead + 1]
    return np.asarray(taps * np.hanning(2 * lead + 3)[1:-1, None])
