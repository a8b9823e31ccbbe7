"""What weighing needs to know of one lane, from the runs of known vehicles in it."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, ndimage

from strainwise.recording import Floats
from strainwise.wim import traffic
from strainwise.wim.lanes import STEP, Influence, Lane
from strainwise.wim.training import timing
from strainwise.wim.training.runs import KnownRun, Lines, fit_lines

_FARTHEST = 100.0  # m on either side of the detectors to which an influence line may reach
_SHORT = 6.5  # m of area over peak: gauges with lines this short also show the axles
_LIGHTEST = 2.0  # kN on an axle
_UNEVEN = 0.3  # the deviation of the gauges' sensitivities
_TILT = 0.05  # the least deviation of the response across the deck that wander is taken to cause


def learn(
    lane: Lane, runs: Sequence[KnownRun], detectors: Sequence[int], gauges: int, alone: bool
) -> Influence:
    """A lane's influence. `detectors` are its two channels, and it is `alone` if no other is declared."""
    pair = timing.detector_pair(runs, detectors)
    runs = timing.timed(lane, runs, pair)
    low, high = _extent(runs, gauges)
    fit, load = fit_lines(runs, low, high, STEP), float(np.mean([run.loads.mean() for run in runs]))
    lines = fit.values
    peaks = lines[np.arange(len(lines)), np.abs(lines).argmax(axis=1)]
    clear = (load * peaks[:gauges] / fit.noise[:gauges]) ** 2
    summing = np.sign(peaks[:gauges]) * clear / (1 + clear)
    probes = np.sign(pair) / np.abs(peaks[detectors, None])
    under = np.pad(summing * np.abs(summing * peaks[:gauges]), (0, len(lines) - gauges))
    if STEP * np.abs(under @ lines).sum() < _SHORT * (peak := np.abs(under @ lines).max()):
        probes = np.vstack([probes, under / peak])
    shares, wander = _across(
        np.abs(summing * (lines[:gauges] @ _shape(fit, gauges))), fit.gains[:, :gauges], alone
    )
    axle, errors = load * probes @ lines, [probes @ residual for residual in fit.residuals]
    mixing = _mixing(errors)
    flicker = np.median([np.median(np.abs(np.diff(probes[0] @ run.values))) for run in runs])
    return Influence(
        lines=lines,
        start=low,
        probes=probes,
        mixing=mixing,
        whitening=_whitening(mixing @ axle, [mixing @ error for error in errors]),
        lag=float(np.median([_lag(run, pair, lane.distance) for run in runs])),
        floor=max(_LIGHTEST, 4 * float(flicker)),
        summing=summing,
        shares=shares,
        wander=wander,
    )


def _shape(fit: Lines, gauges: int) -> Floats:
    """The shape that the gauges' lines share, of either sign."""
    return np.asarray(linalg.svd(fit.values[:gauges] / fit.noise[:gauges, None], full_matrices=False)[2][0])


def _extent(runs: Sequence[KnownRun], gauges: int) -> tuple[float, float]:
    """The part of the road on which an axle moves the gauges, in metres from the first detector."""
    before = np.median([run.time * run.speed for run in runs])
    after = np.median([(r.values.shape[1] / r.rate - r.time) * r.speed - r.places[-1] for r in runs])
    step, low = 0.5, -float(np.clip(before // 1, 4, _FARTHEST))
    line = _shape(fit_lines(runs, low, float(np.clip(after, 10, _FARTHEST)), step), gauges)
    blur = max(1 / step, np.square(line / np.abs(line).max()).sum() / 4)  # against vibration
    line = ndimage.gaussian_filter1d(line, blur, mode="nearest")
    slopes = ndimage.maximum_filter1d(np.abs(np.gradient(line)), 9)
    line -= np.median(line[slopes <= np.quantile(slopes, 0.2)])  # The runs' zeros leave its level open.
    peak = int(np.abs(line).argmax())
    # The line passes through zero at each support.
    loaded = ndimage.binary_closing(np.pad(np.abs(line) > 0.02 * abs(line[peak]), 12), np.ones(9))[12:-12]
    back, on = (step * int(np.argmin(np.append(side, False))) for side in (loaded[peak::-1], loaded[peak:]))
    middle, spare = low + step * peak, 0.05 * (back + on)
    return min((middle - back - spare) // 1, -2), max(-(-(middle + on + spare) // 1), 6)


def _lag(run: KnownRun, pair: Floats, distance: float) -> float:
    """The metres between the two detectors' signals, as weighing will first measure them."""
    sample = int(np.clip((run.time + run.places[1] / run.speed) * run.rate, 0, run.values.shape[1] - 1))
    lags = [run.speed * delay for delay in traffic.delays(pair @ run.values, run.rate, sample, distance)]
    return min((lag for lag in lags if lag > 0), key=lambda lag: abs(lag - distance), default=distance)


def _mixing(residuals: Sequence[Floats]) -> Floats:
    """An axle reaches the probes in turn, but the bridge's vibration moves them all at once."""
    errors = ndimage.gaussian_filter1d(np.concatenate(residuals, axis=1), 0.25 / STEP, order=1)
    covariance = errors @ errors.T
    root = linalg.cholesky((covariance + 0.05 * np.diag(np.diag(covariance)))[::-1, ::-1], lower=True)
    return np.ascontiguousarray(linalg.inv(root / np.diag(root))[::-1, ::-1])


def _whitening(axle: Floats, residuals: Sequence[Floats]) -> Floats:
    """Filters that weigh each wavelength by how well it was explained, and that ignore the zero.

    `axle` is each probe's response to a usual axle. Wavelengths too short to hold any of it are left out.
    """
    size, half = 2048, round(4 / STEP)
    signal = np.abs(np.fft.rfft(axle, size)) ** 2
    errors = np.mean([np.abs(np.fft.rfft(r, size)) ** 2 / r.shape[1] for r in residuals], axis=0)
    # Other vehicles fit worse than those that the lines were fitted to: by some 3 % of an axle in each 4 m.
    errors = ndimage.gaussian_filter1d(errors, 8, mode="mirror") + 0.03**2 * signal * STEP / 4
    errors = np.maximum(errors, 0.3 * errors[:, size // 16 : size // 8].mean(axis=1, keepdims=True))
    useful = (signal / errors).sum(axis=0).cumsum()
    band = 1 / (1 + (np.arange(len(useful)) / (1.4 * np.searchsorted(useful, 0.98 * useful[-1]) + 1)) ** 6)
    window = np.hanning(2 * half + 3)[1:-1]
    taps = np.roll(np.fft.irfft(band / np.sqrt(errors)), half, axis=1)[:, : 2 * half + 1] * window
    return np.asarray(taps - taps.sum(axis=1, keepdims=True) * window / window.sum())


def _across(sizes: Floats, gains: Floats, alone: bool) -> tuple[Floats, Floats]:
    """The gauges' shares in a weight, and how wander moves their responses against each other.

    The sum of even gauges across a deck does not change with wander. The runs correct that for uneven ones.
    """
    # Beside a lane that is alone, the far gauges tell mostly of traffic that nothing accounts for.
    shares = sizes * (np.minimum(sizes / (0.7 * sizes.max()), 1) if alone else 1)
    shares /= shares.sum()
    totals = gains @ shares
    moves, errors = gains / totals[:, None], totals - totals.mean()
    moves -= moves.mean(axis=0)
    spread = (_UNEVEN * shares[:, None]) ** 2 * moves.T
    shares -= spread @ linalg.solve(moves @ spread + max(errors.var(), 0.01**2) * np.eye(len(gains)), errors)
    shares /= shares.sum()
    own = 0.02**2 + (0.002 / (sizes / sizes.sum() + 0.001)) ** 2
    wander = 2 * moves.T @ moves / (len(gains) - 1) + np.diag(own)
    # Test drivers keep their line better than traffic does. Wander tilts the response across the deck.
    for tilt in (np.arange(len(sizes), dtype=float), np.log(sizes / sizes.max() + 0.1)):
        tilt -= shares @ tilt
        wander += _TILT**2 * np.outer(tilt, tilt) / (np.abs(shares) @ tilt**2 + 1e-12)
    keep = np.eye(len(shares)) - shares
    return shares, keep @ wander @ keep.T
