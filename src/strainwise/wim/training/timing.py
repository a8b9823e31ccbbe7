"""Find the time and the speed of each known vehicle. The table gives only rough times, and no speed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import linalg, ndimage, sparse

from strainwise.errors import StrainwiseError
from strainwise.recording import Floats
from strainwise.wim import kernels
from strainwise.wim.lanes import FASTEST, SLOWEST, Lane
from strainwise.wim.training.runs import KnownRun, fit_lines

_NEAR, _STEP = 7.0, 0.25  # m on either side of the detectors in which runs are timed, and between samples


def detector_pair(runs: Sequence[KnownRun], detectors: Sequence[int]) -> Floats:
    """The weights `[detector, channel]` that pick the two detectors, each rising under an axle by about 1."""
    pair = np.zeros((2, len(runs[0].values)))
    pair[[0, 1], detectors] = np.where(sum(_polarities(run)[detectors] for run in runs) < 0, -1, 1)
    ranges = np.median([np.ptp(pair @ run.values, axis=1) for run in runs], axis=0)
    return np.asarray(pair / (ranges[:, None] + 1e-100))


def timed(lane: Lane, runs: Sequence[KnownRun], pair: Floats) -> list[KnownRun]:
    """The runs with their times and speeds: first by a bump at each detector, and then by the lines found."""
    places = np.arange(-_NEAR, lane.distance + _NEAR, _STEP)
    bumps = np.exp(-np.abs(places - np.array([[0], [lane.distance]])))
    located = [_located(run, pair, bumps) for run in runs]
    likeness = float(np.median([like for _, like in located]))
    backwards = np.median([_located(run, pair[::-1], bumps)[1] for run in runs]) if likeness < 0.8 else 0
    if backwards > max(likeness, 0.5):
        raise StrainwiseError(
            f"The vehicles of lane {lane.name} meet {lane.second!r} before {lane.first!r}. "
            f"If both are in this lane, write {lane.name}:{lane.second},{lane.first},{lane.distance:g}"
        )
    if likeness < 0.3:
        raise StrainwiseError(
            f"{lane.first!r} and {lane.second!r} do not show the vehicles listed for lane {lane.name}. "
            "Check the table's times, lanes and spacings, and the lane's detectors and their distance."
        )
    surest = _aligned([run for run, like in located if like >= 0.9 * likeness], pair, places[-1])
    lines = pair @ fit_lines(surest, places[0], places[-1], _STEP).values
    return _aligned([_located(run, pair, lines)[0] for run in runs], pair, places[-1])


def _polarities(run: KnownRun) -> Floats:
    """For each channel, 1 if it rises under the vehicle and -1 if it falls. The zero is at its quietest."""
    part, width = run.values[:, slice(*run.rough(1.0))], max(round(0.15 * run.rate), 2)
    blocks = part[:, : part.shape[1] // width * width].reshape(len(part), -1, width)
    zero = blocks.mean(axis=2)[np.arange(len(part)), blocks.std(axis=2).argmin(axis=1)]
    return np.asarray(np.sign(((part - zero[:, None]) ** 3).sum(axis=1)))


def _located(run: KnownRun, pair: Floats, lines: Floats) -> tuple[KnownRun, float]:
    """The time and speed at which `lines` under the known axles are most like the detectors, and how like."""
    (first, end), best, probes = run.rough(0.3), (run, 0.0), pair @ run.values
    width = lines.shape[1] + round(run.places[-1] / _STEP)
    model = _peaks((run.matrix(np.arange(width), lines.shape[1], _STEP) @ lines.T).T)
    lead = width - round(_NEAR / _STEP)
    for speed in np.geomspace(SLOWEST, FASTEST, 110).tolist():
        pace = run.rate * _STEP / speed
        listed = round((end - first) / pace)
        signals = _peaks(kernels.along(probes, first - lead * pace, pace, listed + 2 * lead))
        matches = kernels.correlate(signals, model, 1).sum(axis=0)
        # What the listed times hold counts as unexplained where the vehicle does not reach.
        power, at = np.append(0, np.square(signals).sum(axis=0).cumsum()), np.arange(len(matches))
        within = power[np.maximum(at + width, lead + listed)] - power[np.minimum(at, lead)]
        likeness = matches / np.sqrt(within * np.vdot(model, model) + 1e-300)
        if likeness.max() > best[1]:
            time = (first + pace * (int(likeness.argmax()) + width - 2 * lead)) / run.rate
            best = replace(run, time=time, speed=speed), likeness.max()
    return best


def _peaks(signals: Floats) -> Floats:
    return np.ascontiguousarray(ndimage.gaussian_filter1d(signals, 0.6 / _STEP, order=2, mode="nearest"))


def _aligned(runs: list[KnownRun], pair: Floats, high: float) -> list[KnownRun]:
    """Gauss-Newton for the times and speeds at which one pair of lines explains all runs.

    The known spacings fix the speeds, so the detectors' distance need not be exact. Slopes are fitted, which
    leaves out the zero and the far tails. The lines are linear unknowns, and are projected out.
    """
    for _ in range(12):
        parts = [run.along(-_NEAR, high, _STEP) for run in runs]
        design = sparse.vstack([matrix for _, matrix in parts]).toarray()
        normal = design.T @ design
        hat = linalg.solve(normal + 0.003 * np.diag(normal).mean() * np.eye(len(normal)), design.T)
        ends, columns, errors = np.cumsum([0, *(z.shape[1] for z, _ in parts)]), [], []
        for c in range(2):
            slopes = [ndimage.gaussian_filter1d(pair[c] @ z, 1.2, order=1, mode="nearest") for z, _ in parts]
            sizes = [linalg.norm(r.loads) / linalg.norm(s) for s, r in zip(slopes, runs, strict=True)]
            signal = np.concatenate(slopes) * np.repeat(sizes, np.diff(ends))
            model = design @ (hat @ signal)
            change = np.zeros((len(signal), len(runs), 4))  # by a run's shift, its stretch and its two gains
            for n, run in enumerate(runs):
                own, gone = slice(ends[n], ends[n + 1]), _STEP * run.rows(-_NEAR, high, _STEP) - _NEAR
                tilt = np.gradient(model[own], _STEP)
                change[own, n, 0], change[own, n, 1], change[own, n, 2 + c] = tilt, tilt * gone, model[own]
            flat = change.reshape(len(signal), -1)
            columns.append(flat - design @ (hat @ flat))
            errors.append(signal - model)
        matrix, error = np.concatenate(columns), np.concatenate(errors)
        normal = matrix.T @ matrix
        moves = np.linalg.solve(normal + 1e-3 * np.diag(np.diag(normal)), matrix.T @ error).reshape(-1, 4)
        shifts = np.clip(moves[:, 0] - moves[:, 0].mean(), -0.4, 0.4)
        runs = [
            replace(run, time=run.time - shift / run.speed, speed=run.speed * (1 + stretch))
            for run, shift, stretch in zip(runs, shifts, moves[:, 1].clip(-0.04, 0.04), strict=True)
        ]
    return runs
