"""Learn a lane's influence lines from runs of known vehicles, whose speeds and exact times are not given."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, ndimage, sparse

from strainwise.errors import StrainwiseError
from strainwise.events import Event
from strainwise.recording import Floats
from strainwise.wim import kernels, traffic
from strainwise.wim.lanes import STEP, Influence, Lane

FARTHEST = 100.0
"""Metres on either side of the detectors to which an influence line may reach."""

_SHORT = 14.0  # m: on a span up to this long the gauges also show the axles
T = {"smooth": 0.1, "edge": 1.3, "werr": 0.01}


@dataclass(frozen=True, eq=False)
class KnownRun:
    """A `known` vehicle in `values[channel, sample]`, which lie from `begins` seconds into its file.

    Its first axle meets the first detector `time` seconds after the first sample.
    """

    known: Event
    values: Floats
    rate: float
    begins: float
    time: float = 0.0
    speed: float = 0.0
    delay: float = 0.0

    @property
    def places(self) -> Floats:
        return np.cumsum([0.0, *self.known.spacings])

    @property
    def loads(self) -> Floats:
        return np.array(self.known.axle_loads)

    def rough(self, spare: float) -> tuple[int, int]:
        """The samples between the listed times, with `spare` seconds on either side."""
        first, end = self.known.start - self.begins - spare, self.known.end - self.begins + spare
        return max(round(first * self.rate), 0), min(round(end * self.rate), self.values.shape[1])

    def along(self, low: float, high: float, step: float) -> tuple[Floats, sparse.csr_array]:
        """The channels while an axle is between two places, and the matrix that predicts them from lines."""
        points, pace = round((high - low) / step) + 1, self.rate / self.speed
        rows = np.arange(-round(4 / step), points + round((self.places[-1] + 4) / step))
        at = self.time * self.rate + (low + step * rows) * pace
        inside = (at >= 0) & (at <= self.values.shape[1] - 1)
        rows, signals = rows[inside], kernels.along(self.values, at[inside][0], step * pace, inside.sum())
        exact = rows[:, None] - self.places / step
        columns = np.floor(exact).astype(int)[..., None] + [0, 1]
        weights = self.loads[:, None] * (1 - np.abs(exact[..., None] - columns))
        on = (columns >= 0) & (columns < points)
        return signals, sparse.csr_array((weights[on], (np.nonzero(on)[0], columns[on])), (len(rows), points))


def learn(lane: Lane, runs: Sequence[KnownRun], detectors: Sequence[int], gauges: int) -> Influence:
    """A lane's influence. `detectors` are the lane's two channels."""
    pair = np.zeros((2, len(runs[0].values)))
    pair[[0, 1], detectors] = np.where(sum(_lopsided(run)[detectors] for run in runs) < 0, -1, 1)
    runs = _located(lane, runs, pair)
    runs = _aligned(runs, pair, lane.distance)
    low, high = _extent(runs, pair, gauges)
    lines, gains, residuals = _lines(runs, low, high, STEP)
    peaks = np.take_along_axis(lines, np.abs(lines).argmax(axis=1)[:, None], axis=1)[:, 0]
    noise = np.median([np.median(np.abs(r), axis=1) for r in residuals], axis=0) / 0.6745 + 1e-30
    probes = pair / np.abs(peaks[detectors, None])
    if high - low < _SHORT + 4:
        under = np.where(np.arange(len(peaks)) < gauges, peaks / noise**2, 0)
        probes = np.vstack([probes, under / np.abs(under @ lines).max()])
    whitening = _whitening(
        probes @ lines, [probes @ r for r in residuals], np.mean([r.loads.mean() for r in runs])
    )
    quiet = np.median([np.median(np.abs(np.diff(probes[0] @ run.values))) for run in runs])
    summing, shares, wander = _across(lines[:gauges], gains[:, :gauges], noise[:gauges], runs)
    lag = float(np.median([run.speed * run.delay for run in runs]))
    return Influence(
        lines=lines,
        start=low,
        probes=probes,
        whitening=whitening,
        lag=lag,
        floor=max(2.0, 4 * quiet),
        summing=summing,
        shares=shares,
        wander=wander,
    )


def _lopsided(run: KnownRun) -> Floats:
    """For each channel, 1 if it rises under the vehicle and -1 if it falls. The zero is at its quietest."""
    first, end = run.rough(1.0)
    part, width = run.values[:, first:end], max(round(0.15 * run.rate), 2)
    blocks = part[:, : part.shape[1] // width * width].reshape(len(part), -1, width)
    zero = blocks.mean(axis=2)[np.arange(len(part)), blocks.std(axis=2).argmin(axis=1)]
    return np.asarray(np.sign(((part - zero[:, None]) ** 3).sum(axis=1)))


def _located(lane: Lane, runs: Sequence[KnownRun], pair: Floats) -> list[KnownRun]:
    """First times and speeds: those at which the known axles best meet the peaks of both detectors."""
    located, backwards = [], 0
    for run in runs:
        probes, (first, last) = pair @ run.values, run.rough(0.3)
        peak = first + int(traffic.rise(probes[0], run.rate, first, last).argmax())
        delay = [*traffic.delays(probes, run.rate, peak, lane.distance), 0][0]
        if delay <= 0:
            backwards += delay < 0
            continue
        speed, reach = lane.distance / delay, round(1.5 * (run.places[-1] + lane.distance + 6) / STEP)
        pace = run.rate * STEP / speed
        signals = kernels.along(probes, peak - reach * pace, pace, 2 * reach + 1)
        signals = -ndimage.gaussian_filter1d(signals, 0.7 / STEP, order=2, mode="nearest")
        signals /= np.abs(signals).max(axis=1, keepdims=True)
        stretches, fronts = np.geomspace(0.6, 1.4, 85), np.arange(-run.places[-1] - 1.5, 1.5, 0.1)
        at = (fronts[:, None] + run.places) / stretches[:, None, None] / STEP + reach
        shifts = (0, lane.distance / stretches[:, None, None] / STEP)
        met = sum(
            np.interp(at + s, np.arange(2 * reach + 1), z) for s, z in zip(shifts, signals, strict=True)
        )
        i, j = np.unravel_index(np.argmax(met @ run.loads), (len(stretches), len(fronts)))
        speed *= stretches[i]
        located.append(replace(run, time=peak / run.rate + fronts[j] / speed, speed=speed, delay=delay))
    if backwards > len(located):
        raise StrainwiseError(
            f"The vehicles of lane {lane.name} meet {lane.second!r} before {lane.first!r}. "
            f"Write the lane as {lane.name}:{lane.second},{lane.first},{lane.distance:g}"
        )
    if not located:
        raise StrainwiseError(
            f"{lane.first!r} and {lane.second!r} show no vehicle at the times listed for lane {lane.name}. "
            "Check the times, the lanes in the table and the names of the detectors."
        )
    return located


def _aligned(runs: list[KnownRun], pair: Floats, distance: float) -> list[KnownRun]:
    """Gauss-Newton for the times and speeds at which one pair of lines explains all runs.

    The known spacings fix the speeds, so the detectors' distance need not be exact. Slopes are fitted, which
    leaves out the zero and the far tails.
    """
    step, low, high = 2 * STEP, -7.0, distance + 7
    for _ in range(12):
        parts = [run.along(low, high, step) for run in runs]
        slopes = [ndimage.gaussian_filter1d(pair @ z, 1.2, order=1, mode="nearest") for z, _ in parts]
        sizes = [
            np.linalg.norm(s, axis=1, keepdims=True) / np.linalg.norm(r.loads)
            for s, r in zip(slopes, runs, strict=True)
        ]
        design = sparse.vstack([matrix for _, matrix in parts]).toarray()
        normal = design.T @ design
        hat = linalg.solve(
            normal + 0.003 * normal.diagonal().mean() * np.eye(len(normal)), design.T, assume_a="pos"
        )
        ends = np.cumsum([0, *(s.shape[1] for s in slopes)])
        columns, errors = [], []
        for c in range(2):
            signal = np.concatenate([s[c] / size[c] for s, size in zip(slopes, sizes, strict=True)])
            change = np.zeros((len(signal), len(runs), 4))
            model = design @ (hat @ signal)
            for n, (run, (_, matrix)) in enumerate(zip(runs, parts, strict=True)):
                own = slice(ends[n], ends[n + 1])
                tilt = np.gradient(model[own], step)
                gone = low + step * (np.arange(matrix.shape[0]) + _first_row(run, low, step))
                change[own, n, 0], change[own, n, 1], change[own, n, 2 + c] = tilt, tilt * gone, model[own]
            flat = change.reshape(len(signal), -1)
            columns.append(flat - design @ (hat @ flat))
            errors.append(signal - model)
        matrix, error = np.concatenate(columns), np.concatenate(errors)
        normal = matrix.T @ matrix
        moves = linalg.solve(normal + 1e-3 * np.diag(normal.diagonal()), matrix.T @ error).reshape(-1, 4)
        shifts, stretches = (
            np.clip(moves[:, 0] - moves[:, 0].mean(), -0.4, 0.4),
            np.clip(moves[:, 1], -0.04, 0.04),
        )
        runs = [
            replace(run, time=run.time - shift / run.speed, speed=run.speed * (1 + stretch))
            for run, shift, stretch in zip(runs, shifts, stretches, strict=True)
        ]
    return runs


def _first_row(run: KnownRun, low: float, step: float) -> int:
    return max(-round(4 / step), int(np.ceil((-run.time * run.speed - low) / step)))


def _lines(
    runs: Sequence[KnownRun], low: float, high: float, step: float
) -> tuple[Floats, Floats, list[Floats]]:
    """Smoothed least squares: the lines, each run's gain on each channel, and its residual.

    Each run has a zero of its own. Stretches that fit badly, as under another vehicle, lose their weight.
    """
    parts = [run.along(low, high, step) for run in runs]
    points, channels = parts[0][1].shape[1], len(runs[0].values)
    weights, gains = [np.ones(z.shape[1]) for z, _ in parts], np.ones((len(runs), channels))
    bends = np.diff(np.eye(points + 4), 2, axis=0)[:, 2:-2]  # The lines end at zero.
    penalty = sum(run.loads @ run.loads for run in runs) * (
        (T["smooth"] / step) ** 4 * bends.T @ bends + 1e-4 * np.eye(points)
    )
    for _ in range(5):
        normal, right = penalty.copy(), np.zeros((points, channels))
        for (signals, matrix), weight, gain in zip(parts, weights, gains, strict=True):
            weighted, sums = matrix.T * weight, matrix.T @ weight
            normal += (weighted @ matrix).toarray() - np.outer(sums, sums) / weight.sum()
            right += weighted @ _centred(signals, weight).T / gain.clip(0.7, 1.4)
        lines = linalg.solve(normal, right, assume_a="pos").T
        residuals: list[Floats] = []
        for n, ((signals, matrix), weight) in enumerate(zip(parts, weights, strict=True)):
            model, signal = _centred((matrix @ lines.T).T, weight), _centred(signals, weight)
            gains[n] = (model * signal) @ weight / (model**2 @ weight + 1e-300)
            residuals.append(signal - gains[n, :, None] * model)
        lines *= (mean := gains.clip(0.7, 1.4).mean(axis=0))[:, None]
        gains /= mean
        usual = np.median([np.square(r).mean(axis=1) for r in residuals], axis=0)[:, None] + 1e-300
        sizes = [ndimage.uniform_filter1d((r**2 / usual).mean(axis=0), round(3 / step)) for r in residuals]
        limit = 4 * np.quantile(np.concatenate(sizes), 0.7) + 1e-300
        weights = [1 / (1 + (size / limit) ** 2) for size in sizes]
    return np.ascontiguousarray(lines), gains, list(residuals)


def _centred(signals: Floats, weight: Floats) -> Floats:
    return np.asarray(signals - (signals @ weight / weight.sum())[:, None])


def _extent(runs: Sequence[KnownRun], pair: Floats, gauges: int) -> tuple[float, float]:
    """The part of the road on which an axle moves the gauges, in metres from the first detector."""
    step = 0.5
    low = max(-FARTHEST, np.ceil(np.median([-run.time * run.speed for run in runs])))
    high = min(
        FARTHEST, np.median([(r.values.shape[1] / r.rate - r.time) * r.speed - r.places[-1] for r in runs])
    )
    low, high = min(low, -4), max(high, 10)
    lines = _lines(runs, low, high, step)[0][:gauges]
    line = linalg.svd(lines, full_matrices=False)[2][0]
    line = ndimage.gaussian_filter1d(line, 1 / step, mode="nearest")
    peak = int(np.abs(line).argmax())
    loaded = ndimage.binary_closing(np.pad(np.abs(line) > 0.02 * abs(line[peak]), 12), np.ones(9))[12:-12]
    first = peak - int(np.argmin(np.append(loaded[peak::-1], False)))
    last = peak + int(np.argmin(np.append(loaded[peak:], False)))
    spare = 0.05 * (last - first) * step
    return float(np.floor(min(low + first * step - spare, -2))), float(
        np.ceil(max(low + last * step + spare, 6))
    )


def _whitening(lines: Floats, residuals: Sequence[Floats], load: float) -> Floats:
    """Filters that weigh each wavelength by how well it was explained, and that ignore the zero."""
    size, half = 2048, round(4 / STEP)
    spectra = [np.abs(np.fft.rfft(r, size)) ** 2 / r.shape[1] for r in residuals]
    power = ndimage.gaussian_filter1d(np.mean(spectra, axis=0), 8, mode="mirror")
    power += np.abs(np.fft.rfft(T["werr"] * load * lines, size)) ** 2 / 30
    power = np.maximum(power, power[:, size // 16 : size // 8].mean(axis=1, keepdims=True) * 0.3)
    window = np.hanning(2 * half + 3)[1:-1]
    useful = (np.abs(np.fft.rfft(lines, size)) ** 2 / power).sum(axis=0).cumsum()
    edge = np.searchsorted(useful, 0.98 * useful[-1])
    band = 1 / (1 + (np.arange(len(useful)) / (T["edge"] * edge)) ** 6)
    taps = np.roll(np.fft.irfft(band * power**-0.5), half, axis=1)[:, : 2 * half + 1] * window
    return np.asarray(taps - taps.sum(axis=1, keepdims=True) * window / window.sum())


def _across(
    lines: Floats, gains: Floats, noise: Floats, runs: Sequence[KnownRun]
) -> tuple[Floats, Floats, Floats]:
    """The gauges' shares in a weight, and how wander moves their responses against each other.

    The sum of even gauges across a deck does not change with wander. The runs correct that for uneven ones.
    """
    main = linalg.svd(lines, full_matrices=False)[2][0]
    sizes = np.abs(lines @ main)
    clear = (np.abs(lines).max(axis=1) * np.mean([run.loads.mean() for run in runs]) / noise) ** 2
    shares = sizes * clear / (1 + clear)
    shares /= shares.sum()
    totals = gains @ shares
    moves = gains / totals[:, None] - 1
    moves -= moves.mean(axis=0)
    spread = np.diag((0.2 * shares) ** 2)
    errors = totals - totals.mean()
    blur = moves @ spread @ moves.T + max(errors.var(), 0.01**2) * np.eye(len(runs))
    shares = shares - spread @ moves.T @ linalg.solve(blur, errors)
    shares /= shares.sum()
    wander = 2 * moves.T @ moves / max(len(runs) - 1, 1) + np.diag(
        0.02**2 + (0.002 * sizes.sum() / (sizes + 1e-30)) ** 2
    )
    keep = np.eye(len(shares)) - shares
    signs = np.sign(np.take_along_axis(lines, np.abs(lines).argmax(axis=1)[:, None], axis=1)[:, 0])
    return signs * clear / (1 + clear), shares, keep @ wander @ keep.T
