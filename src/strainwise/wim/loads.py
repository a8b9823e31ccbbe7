"""Axle loads from the gauges, for all vehicles that share the bridge, by Moses's method with priors.

First the sum of the gauges shares each weight among the axles. Then each gauge gives its own reading of each
vehicle. Wander cancels in the sum of these readings, and their pattern across the deck parts vehicles side by
side, shows traffic in an undeclared lane, and shows a gauge that no longer agrees with the others.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from strainwise.recording import Floats
from strainwise.wim import kernels
from strainwise.wim.lanes import AxleTrain, Influence

T = {"alike": 8, "err": 0.03, "axle": 0.06, "whole": 0.2, "alike2": 8, "load": 0.05, "rogue": 5}
_STEP = 0.5  # m between the samples that are weighed
_MOST = 1500  # samples


@dataclass(frozen=True, eq=False)
class Weighed:
    """A vehicle's axle `loads` and the `deviation` of their sum, in kN, and what speaks against them."""

    loads: Floats
    deviation: float
    misfit: float
    """What the fit leaves of the summed gauges, as a share of the vehicle's own signal."""
    astray: float
    """The share of the response that lies elsewhere across the deck than the lane would have it."""
    rogue: int | None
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
    pace = max(_STEP / max(vehicle.speed for vehicle in vehicles), (span[1] - span[0]) / _MOST)
    times = np.arange(span[0], span[1], pace)
    signals = kernels.along(gauges, span[0] * rate, pace * rate, len(times))
    alive = np.ones(len(gauges), bool)
    alive[list(skip)] = False
    if np.isnan(signals).any():
        present = np.isfinite(signals)
        rows = 2 * present[present.any(axis=1)].sum(axis=0) > present.any(axis=1).sum()
        alive &= present[:, rows].all(axis=1)
        times, signals = times[rows], signals[:, rows]
    if len(times) < 8 or not alive.any():
        return []
    own = [lanes[vehicle.lane] for vehicle in vehicles]
    ends = np.cumsum([0, *(len(vehicle.places) for vehicle in vehicles)]).tolist()
    axles = [slice(a, b) for a, b in pairwise(ends)]
    lines = np.zeros((ends[-1], len(gauges), len(times)))
    for vehicle, lane, part in zip(vehicles, own, axles, strict=True):
        kernels.each_axle(lines[part], lane.lines, vehicle.gone(times) - lane.start, vehicle.places)
    lines, signals = lines[:, alive], signals[alive]
    loaded = np.abs(lines).sum(axis=1)
    lines -= lines.mean(axis=2, keepdims=True)
    signals = signals - signals.mean(axis=1, keepdims=True)
    summing = own[0].summing[alive]
    loads = _shared_out(summing @ lines, summing @ signals, vehicles, axles)
    shapes = np.add.reduceat(lines * loads[:, None, None], ends[:-1])
    weights = np.add.reduceat(loads, ends[:-1])
    expected = np.array([vehicle.loads.sum() for vehicle in vehicles]) / weights
    readings, covariance, residual, noise = _readings(shapes, signals, expected, own, alive)

    left, results = np.convolve(summing @ residual, np.hanning(11) / 5, "full")[5:-5], []
    for n, (lane, part) in enumerate(zip(own, axles, strict=True)):
        shape, shares = shapes[n], lane.shares
        near = loads[part] @ loaded[part]
        near /= near.sum() + 1e-300
        total = summing @ shape
        misfit = np.sqrt((left**2 @ near) / (np.ptp(total) ** 2 / 2 + 1e-300))
        power = np.square(shape).sum(axis=1) + 1e-100
        alone = readings[n, alive] + (shape * residual).sum(axis=1) / power
        pattern = alone / (alone @ shares[alive] / shares[alive].sum())
        astray = float(np.abs(pattern - 1) @ np.abs(shares[alive])) / 2
        inverse = np.linalg.inv(
            lane.wander[alive][:, alive] + 1 + noise * (shape @ shape.T) / np.outer(power, power)
        )
        odd = np.abs(inverse @ (pattern - 1)) / np.sqrt(inverse.diagonal())
        rogue = int(np.flatnonzero(alive)[odd.argmax()]) if odd.max() > T["rogue"] else None
        deviation = weights[n] * abs(shares @ covariance[n] @ shares) ** 0.5
        results.append(
            Weighed(loads[part] * (shares @ readings[n]), float(deviation), float(misfit), astray, rogue)
        )
    return results


def _shared_out(
    lines: Floats, signal: Floats, vehicles: Sequence[AxleTrain], axles: Sequence[slice]
) -> Floats:
    """The gauges of a long span hardly tell close axles apart, so the detectors' loads are the prior."""
    prior = np.concatenate([vehicle.loads for vehicle in vehicles])
    covariance = np.diag((T["axle"] * prior) ** 2)
    for part in axles:
        covariance[part, part] += T["whole"] ** 2 * np.outer(prior[part], prior[part])
    variance = T["alike"] * T["err"] ** 2 * (signal @ signal) / len(signal) + 1e-300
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
    noise = T["alike2"] * (free @ free.T) / samples
    noise += np.diag(T["load"] * noise.diagonal() + 1e-5 * np.square(signals).mean() + 1e-300)
    precision = np.linalg.inv(noise)
    prior = np.zeros((count * gauges, count * gauges))
    for n, lane in enumerate(lanes):
        own = slice(n * gauges, (n + 1) * gauges)
        prior[own, own] = lane.wander + (T["whole"] * expected[n]) ** 2
    seen, mean = np.tile(alive, count), np.repeat(expected, gauges)
    normal = products * np.tile(precision, (count, count))
    slope = (matches * precision).sum(axis=2).ravel() - normal @ mean[seen]
    across = prior[seen]
    gain = np.linalg.solve(np.eye(len(normal)) + across[:, seen] @ normal, across).T
    readings = (mean + gain @ slope).reshape(count, gauges)
    covariance = prior - gain @ normal @ across
    blocks = [covariance[n * gauges : (n + 1) * gauges, n * gauges : (n + 1) * gauges] for n in range(count)]
    return readings, blocks, signals - (shapes * readings[:, alive, None]).sum(axis=0), noise
