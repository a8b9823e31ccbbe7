"""Axle loads from the gauges, for all vehicles that share the bridge, by Moses's method with priors.

First the sum of the gauges shares each weight among the axles. Then each gauge gives its own reading of each
vehicle. Wander cancels in the sum of these readings, and their pattern across the deck parts vehicles side by
side, shows traffic in an undeclared lane, and shows a gauge that no longer agrees with the others.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from strainwise.recording import Floats
from strainwise.wim import kernels
from strainwise.wim.lanes import AxleTrain, Influence

_ERROR = 0.03  # of the summed gauges, for sharing a weight among its axles
_ALIKE = 6.0  # neighbouring samples whose errors are alike, so that they count as one
_WHOLE = 0.2  # the deviation of the weight that the detectors give
_ROGUE = 5.0  # deviations by which a gauge must differ from what the others expect of it
_STEP = 0.5  # m between the samples that are weighed
_MOST = 1500  # samples


@dataclass(frozen=True, eq=False)
class Weighed:
    """A vehicle's axle `loads` and the `deviation` of their sum, in kN, and what speaks against them."""

    loads: Floats
    deviation: float = 0.0
    misfit: float = 0.0
    """What the fit leaves of the summed gauges, as a share of the vehicle's own signal."""
    astray: float = 0.0
    """The share of the response that lies elsewhere across the deck than the lane would have it."""
    rogue: int | None = None
    """A gauge that disagrees with the others."""


def weigh(
    gauges: Floats,
    rate: float,
    span: tuple[float, float],
    vehicles: Sequence[AxleTrain],
    lanes: Sequence[Influence],
    skip: Sequence[int] = (),
) -> list[Weighed]:
    """Weigh `vehicles` from `gauges[gauge, sample]` within a `span` of seconds, without the gauges `skip`."""
    own = [lanes[vehicle.lane] for vehicle in vehicles]
    ends = [0, *accumulate(len(vehicle.places) for vehicle in vehicles)]
    axles, starts = [slice(a, b) for a, b in pairwise(ends)], ends[:-1]
    pace = max(_STEP / max(vehicle.speed for vehicle in vehicles), (span[1] - span[0]) / _MOST)
    times, signals, alive = _sampled(gauges, rate, span, pace, skip)
    if len(times) < 8 or not alive.any():
        return []
    lines = np.zeros((ends[-1], len(gauges), len(times)))
    for vehicle, lane, part in zip(vehicles, own, axles, strict=True):
        kernels.each_axle(lines[part], lane.lines, vehicle.gone(times) - lane.start, vehicle.places)
    # Detail that is much finer than the influence lines is vibration, so both sides are smoothed alike.
    stride = max(min(own[0].breadth / 2.5 / _STEP, len(times) / 20), 1.0)
    both = np.concatenate([signals[None], lines]).compress(alive, axis=1)
    count = int((len(times) - 1) / stride) + 1
    both = kernels.along(both.reshape(-1, len(times)), 0.0, stride, count).reshape(len(both), -1, count)
    summing = own[0].summing[alive]
    loaded = np.abs(summing @ both[1:])
    both -= both.sum(axis=2, keepdims=True) / count  # Each gauge has a zero of its own.

    summed = summing @ both
    loads = _shared_out(summed[1:], summed[0], vehicles, own, axles)
    shapes, weights = np.add.reduceat(both[1:] * loads[:, None, None], starts), np.add.reduceat(loads, starts)
    expected = np.array([vehicle.loads.sum() for vehicle in vehicles]) / weights
    readings, covariances, residual, noise = _readings(shapes, both[0], expected, own, alive)

    loaded, totals = np.add.reduceat(loaded * loads[:, None], starts), summing @ shapes
    left = loaded @ np.square(summing @ residual) / (loaded.sum(axis=1) + 1e-100)
    misfits = (np.sqrt(2 * left) / (totals.max(axis=1) - totals.min(axis=1) + 1e-100)).tolist()
    wander = np.array([lane.wander for lane in own]).compress(alive, axis=1).compress(alive, axis=2)
    astray, odd = _patterns(shapes, readings[:, alive], residual, noise, wander, summing)
    rogues = np.where(odd.max(axis=1) > _ROGUE, alive.nonzero()[0][odd.argmax(axis=1)], -1).tolist()
    return [
        Weighed(
            loads[axles[n]] * (lane.shares @ readings[n]),
            float(weights[n] * abs(lane.shares @ covariances[n] @ lane.shares) ** 0.5),
            misfits[n],
            float(astray[n]),
            None if rogues[n] < 0 else rogues[n],
        )
        for n, lane in enumerate(own)
    ]


def _sampled(
    gauges: Floats, rate: float, span: tuple[float, float], pace: float, skip: Sequence[int]
) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """The times at which most gauges have data, the gauges then, and which of them have all of it."""
    times, first = np.arange(*span, pace), max(int((span[0] - pace) * rate), 0)
    part = gauges[:, first : int((span[1] + pace) * rate) + 2].astype(np.float64)
    signals = kernels.along(part, span[0] * rate - first, pace * rate, len(times))
    alive = np.array([gauge not in skip for gauge in range(len(gauges))])
    if np.isnan(signals.sum()):
        present = np.isfinite(signals)
        kept = 2 * present.sum(axis=0) > present.any(axis=1).sum()
        return times[kept], signals[:, kept], alive & present[:, kept].all(axis=1)
    return times, signals, alive


def _patterns(
    shapes: Floats, readings: Floats, residual: Floats, noise: Floats, wander: Floats, summing: Floats
) -> tuple[Floats, Floats]:
    """For each vehicle, the share of its response that is astray, and each gauge's oddness in deviations."""
    products = shapes @ shapes.transpose(0, 2, 1)
    power = products.diagonal(axis1=1, axis2=2) + 1e-100
    sizes = np.abs(summing) * np.sqrt(power)
    sizes /= sizes.sum(axis=1, keepdims=True)
    alone = readings + (shapes * residual).sum(axis=2) / power  # each gauge's reading, without the prior
    pattern = alone / ((alone * sizes).sum(axis=1, keepdims=True) + 1e-100) - 1
    inverse = np.linalg.inv(wander + 1 + noise * products / (power[:, None] * power[..., None]))
    odd = np.abs(inverse @ pattern[..., None])[..., 0] / np.sqrt(np.abs(inverse.diagonal(axis1=1, axis2=2)))
    return (np.abs(pattern) * sizes).sum(axis=1) / 2, odd


def _shared_out(
    lines: Floats,
    signal: Floats,
    vehicles: Sequence[AxleTrain],
    lanes: Sequence[Influence],
    axles: Sequence[slice],
) -> Floats:
    """The gauges of a long span hardly tell close axles apart, so the detectors' loads are the prior."""
    prior = np.concatenate([vehicle.loads for vehicle in vehicles])
    covariance = np.diag(prior**2)
    for part, lane in zip(axles, lanes, strict=True):
        covariance[part, part] *= lane.axle_scatter**2
        covariance[part, part] += _WHOLE**2 * np.outer(prior[part], prior[part])
    variance = _ALIKE * _ERROR**2 * (signal @ signal) / len(signal) + 1e-300
    normal = covariance @ (lines @ lines.T) / variance + np.eye(len(prior))
    loads = prior + np.linalg.solve(normal, covariance @ (lines @ (signal - prior @ lines)) / variance)
    return np.asarray(np.maximum(loads, prior / 10))


def _readings(
    shapes: Floats, signals: Floats, expected: Floats, lanes: Sequence[Influence], alive: NDArray[np.bool_]
) -> tuple[Floats, list[Floats], Floats, Floats]:
    """Each gauge's reading of each vehicle over `shapes`, their covariances, the residual, and the noise.

    The noise between gauges is taken from what no reading can explain. So traffic in an undeclared lane,
    which moves the far gauges together, is kept out. The prior stands in for a gauge that is not alive.
    """
    count, live, samples = shapes.shape
    flat, gauges = shapes.reshape(-1, samples), len(alive)
    products, matches = flat @ flat.T, (flat @ signals.T).reshape(count, live, live)
    each = shapes.transpose(1, 0, 2)
    normal = each @ each.transpose(0, 2, 1)
    normal += (1e-6 * normal.max() + 1e-300) * np.eye(count)
    free = signals - (np.linalg.solve(normal, each @ signals[..., None]) * each).sum(axis=1)
    noise = _ALIKE * (free @ free.T) / samples
    noise += np.diag(0.05 * noise.diagonal() + 1e-5 * np.vdot(signals, signals) / signals.size + 1e-300)
    precision = np.linalg.inv(noise)
    prior = np.zeros((count * gauges, count * gauges))
    for n, lane in enumerate(lanes):
        own = slice(n * gauges, (n + 1) * gauges)
        prior[own, own] = lane.wander + (_WHOLE * expected[n]) ** 2
    seen, mean = np.concatenate([alive] * count), expected.repeat(gauges)
    normal = (products.reshape(count, live, count, live) * precision[:, None]).reshape(products.shape)
    slope = (matches * precision).sum(axis=2).ravel() - normal @ mean[seen]
    across = prior[seen]
    gain = np.linalg.solve(np.eye(len(normal)) + across[:, seen] @ normal, across).T
    readings = (mean + gain @ slope).reshape(count, gauges)
    covariance = prior - gain @ normal @ across
    blocks = [covariance[n * gauges : (n + 1) * gauges, n * gauges : (n + 1) * gauges] for n in range(count)]
    return readings, blocks, signals - (shapes * readings[:, alive, None]).sum(axis=0), noise
