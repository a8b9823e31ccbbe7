"""Find the vehicles of all lanes. The strongest is fitted and taken out of the signals, and then the next."""

from bisect import bisect, insort
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from strainwise.dsp.spans import runs
from strainwise.recording import Floats
from strainwise.wim import kernels
from strainwise.wim.axles import AxleFitter
from strainwise.wim.lanes import FASTEST, SLOWEST, AxleTrain, Influence

_ALIKE = 0.5  # the least correlation of the two detectors under a vehicle
_NO_VEHICLE = 0.8  # a misfit from which the axles explain nothing
_CLEAR = 0.3  # a misfit below which no other speed is tried
_PER_AXLE = 1.03  # Too high a speed fits with more axles, so each must lower the misfit by this factor.
_BLOCK = 4096  # samples that stay in the cache
_LEFT_OVER = 0.2  # of what was taken out of a probe may be left by a poor match, and is no new vehicle


def rise(probe: Floats, rate: float, first: int, end: int) -> Floats:
    """How far a probe stands above its surroundings: about the load of a passing axle, and 0 at any rest."""
    return kernels.rise(probe, first, end, round(0.008 * rate), round(0.5 * rate))


def delays(probes: Floats, rate: float, sample: int, distance: float) -> list[float]:
    """The seconds that a vehicle near `sample` may take between the detectors, the likeliest first."""
    found = kernels.delays(probes[:2], sample, rate * distance / FASTEST, rate * distance / SLOWEST)
    found.sort(reverse=True)
    return [d / rate for score, d, likeness in found[:3] if likeness > _ALIKE and score > found[0][0] / 5]


def _best_fit(
    fitter: AxleFitter, lane: Influence, probes: Floats, rate: float, sample: int
) -> AxleTrain | None:
    """Blurred detectors give only a rough speed, so others are tried while a lorry fits worse than usual."""
    speeds = [lane.lag / d for d in takewhile(lambda d: d > 0, delays(probes, rate, sample, lane.lag))]
    best, least = None, _NO_VEHICLE
    spares = [speed * off for speed in speeds[:1] for off in (0.8, 1.25)]
    for tried, speed in enumerate(speeds + spares, 1):
        vehicle = fitter.fit(probes, rate, sample, speed)
        if vehicle and len(vehicle.places) > 1 and vehicle.misfit * _PER_AXLE ** len(vehicle.places) < least:
            best, least = vehicle, vehicle.misfit * _PER_AXLE ** len(vehicle.places)
        heavy = best is not None and best.loads.sum() > 50
        if best and best.misfit < (1.5 * lane.probe_misfit if heavy else _CLEAR):
            break
        if tried == len(speeds) and not heavy:
            break
    return best


def mixed(weights: Floats, values: Floats) -> Floats:
    """Weighted sums of channels. Through a hole a channel keeps its level, and goes on from there."""
    if np.isnan(values.sum()):
        values = np.nancumsum(np.diff(values.astype(np.float64), prepend=0.0), axis=1)
    result = np.empty((len(weights), values.shape[1]))
    for first in range(0, values.shape[1], _BLOCK):
        result[:, first : first + _BLOCK] = weights @ values[:, first : first + _BLOCK]
    return result


def vehicles(values: Floats, rate: float, lanes: Sequence[Influence]) -> list[AxleTrain]:
    """The vehicles in `values[channel, sample]`, timed from the first sample."""
    weights = np.concatenate([lane.probes for lane in lanes])
    signals, seen = mixed(weights, values), [weights @ lane.lines for lane in lanes]
    probes = np.split(signals, np.cumsum([len(lane.probes) for lane in lanes])[:-1])
    fitters = [AxleFitter(n, lane) for n, lane in enumerate(lanes)]
    samples, near = values.shape[1], round(0.1 * rate)
    seeds = []
    for n, lane in enumerate(lanes):
        heights = rise(probes[n][0], rate, 0, samples)
        for a, b in runs(heights > lane.floor / 2).tolist():
            peak = a + int(heights[a:b].round(4).argmax())  # Rounding errors must not break ties.
            seeds.append((-round(heights.item(peak), 4), peak, n))
    found: list[AxleTrain] = []
    settled: list[list[tuple[float, float]]] = [[] for _ in lanes]
    for height, peak, n in sorted(seeds):
        spans = settled[n]
        at = bisect(spans, (peak / rate, np.inf))
        if any(peak / rate <= end for _, end in spans[max(at - 3, 0) : at]):
            continue
        first = max(peak - near, 0)
        heights = rise(probes[n][0], rate, first, min(peak + near, samples)).round(4)
        if heights.max() < max(lanes[n].floor / 2, -_LEFT_OVER * height):
            continue
        peak = first + int(heights.argmax())
        vehicle = _best_fit(fitters[n], lanes[n], probes[n], rate, peak)
        if vehicle is None:
            continue
        front, rear = vehicle.places[[0, -1]].tolist()
        span = vehicle.reaches(front - 2), vehicle.reaches(rear + 2)
        if any(start < span[1] and span[0] < end for start, end in spans[max(at - 3, 0) : at + 3]):
            continue
        found.append(vehicle)
        insort(spans, span)
        first = max(int(vehicle.reaches(front + lanes[n].start) * rate), 0)
        end = min(int(vehicle.reaches(rear + lanes[n].end) * rate) + 1, samples)
        if first >= end:
            continue
        response = np.zeros((len(vehicle.places), len(signals), end - first))
        gone = vehicle.gone(np.arange(first, end) / rate) - lanes[n].start
        kernels.each_axle(response, seen[n], gone, vehicle.places)
        signals[:, first:end] -= np.einsum("a,act->ct", vehicle.loads, response)
    return sorted(found, key=lambda vehicle: (vehicle.reaches(vehicle.places[0]), vehicle.lane))
