"""The parts of a target that, by the model, no allowed drive reaches."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from strainwise.drive.limits import Limits
from strainwise.drive.step import Step
from strainwise.drive.target import MOVING, Target
from strainwise.dsp.spans import runs
from strainwise.recording import Floats

_SMALL = 0.05  # of a channel's deviation: a shortfall that is not worth naming, even for a moment
_AT_LIMIT = 0.97


@dataclass(frozen=True)
class Shortfall:
    """A `channel` falls short from `start` to `end` seconds, between `low` and `high` Hz.

    `error` is the RMS of the shortfall in that time, over the channel's deviation in the whole target.
    """

    channel: str
    start: float
    end: float
    low: float
    high: float
    error: float
    cause: str

    def __str__(self) -> str:
        where = f"from {self.start:.2f} to {self.end:.2f} s and {self.low:.3g} to {self.high:.3g} Hz"
        return f"{self.error:.0%} of {self.channel!r} {where} ({self.cause})"


def shortfalls(
    target: Target, limits: Limits, step: Step, drive: Floats, wanted: Floats, left: Floats
) -> tuple[Shortfall, ...]:
    """What `drive` has `left` of the `wanted` change of the response, the largest parts first."""
    length, ramp = len(drive), limits.ramp
    wanted, left, offsets = target.relative(wanted), target.relative(left), np.nanmean(left, axis=0)
    # Less than the model's own error proves nothing, for as long as the drive still changes the response.
    doubt: Floats = target.doubt
    if step.best is not None:
        changing = target.envelope(wanted - left, ramp).max(1, keepdims=True)
        doubt = np.minimum(target.envelope(target.relative(step.correction), ramp), 3 * changing)
    causes, found = _causes(target, limits, drive), []
    limited = np.any([own for cause, own in causes.items() if "limit" in cause], axis=0)[:, None]
    hertz, spectra = fft.rfftfreq(length, 1 / target.rate), fft.rfft(np.nan_to_num([wanted, left]), axis=1)
    below, above = hertz < limits.band.min(), hertz > limits.band.max()
    for outside, lines in (("below", below), ("above", above), (None, ~(below | above))):
        asked, short = fft.irfft(spectra * lines[:, None], length, axis=1) / step.share
        size = target.envelope(short, ramp)
        stays = size > 0.7 * target.envelope(asked, ramp)
        flagged = stays & (size > doubt) if outside else stays & (size > 2 * doubt) | limited
        flagged |= (size > 3 * target.doubt) & (step.best is None)
        for column, spec in enumerate(target.specs):
            for first, end in _joined(flagged[:, column] & (size[:, column] > _SMALL), 16 * ramp):
                part = short[first:end, column]
                shares = {cause: np.sum(part[own[first:end]] ** 2) for cause, own in causes.items()}
                cause = "no drive gives this together with the other channels"
                if outside:
                    cause = f"{outside} the drives' band"
                elif sum(shares.values()) > 0.4 * (part @ part):
                    cause = max(shares, key=shares.__getitem__)
                times, error = (first / target.rate, end / target.rate), float(np.sqrt(np.mean(part**2)))
                if error > 2 * _SMALL or error**2 * len(part) > _SMALL**2 / 10 * length:
                    found.append(Shortfall(spec.name, *times, *_band(part, target.rate), error, cause))
    offsets = np.abs(offsets) / target.scale / step.share * ~target.static
    for column in np.flatnonzero(offsets > 2 * np.maximum(target.doubt, _SMALL)).tolist():
        whole = target.specs[column].name, 0, length / target.rate
        found.append(Shortfall(*whole, 0, 0, float(offsets[column]), "an offset that no drive holds"))
    return tuple(sorted(found, key=lambda own: -(own.error**2) * (own.end - own.start)))


def _causes(target: Target, limits: Limits, drive: Floats) -> dict[str, NDArray[np.bool_]]:
    """The samples at which each limit holds the drive back."""
    rows, causes = np.arange(len(drive)), {}
    for cause, distance in (("the drive starts at rest", rows), ("the drive ends at rest", rows[::-1])):
        near = distance < 2 * limits.ramp
        if (np.nanstd(target.values[near], axis=0) > MOVING * target.scale).any():
            causes[cause] = distance < 8 * limits.ramp
    for kind, usage in zip(("amplitude", "rate"), limits.usage(drive), strict=True):
        held = ndimage.maximum_filter1d(usage > _AT_LIMIT, 8 * limits.ramp + 1, axis=0)
        causes |= {f"{kind} limit of {name}": own for name, own in zip(limits.names, held.T, strict=True)}
    return causes


def _joined(mask: np.ndarray, gap: int) -> list[list[int]]:
    """The mask's runs, with those that are less than `gap` apart as one."""
    edges = runs(mask).ravel()
    apart = np.repeat(edges[2::2] - edges[1:-1:2] >= gap, 2)
    return [*np.concatenate([edges[:1], edges[1:-1][apart], edges[-1:]]).reshape(-1, 2).tolist()]


def _band(signal: Floats, rate: float) -> tuple[float, float]:
    """Where four fifths of the power lie."""
    size = max(len(signal), 256)
    shares = np.cumsum(np.abs(fft.rfft(signal, size)) ** 2)
    low, high = np.searchsorted(shares, np.array([0.1, 0.9]) * shares[-1]) * rate / size
    return float(low), float(high)
