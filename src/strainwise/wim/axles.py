"""Fit one vehicle's axles to the probes of its lane. Blurred axles show no peaks, so builds are tried."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from strainwise.recording import Floats
from strainwise.wim import kernels
from strainwise.wim.lanes import STEP, AxleTrain, Influence, groups

REACH = 32.0
"""Metres on either side of an axle in which the rest of its vehicle is sought."""

MOST_AXLES = 16
T = {"alike": 4.0, "axle": 6.0, "err": 0.02, "light": 0.1, "inner": 0.25}
_LONGEST = 12.5  # m between two axles of a lorry
_LIGHT = 22.0  # kN on an axle of a van
_USUAL = 1.32  # m between the axles of a group
_ACCELERATION = 0.3  # m/s², the deviation in free traffic

Build = list[tuple[float, float]]
"""The place and the load of each axle."""


def _one_vehicle(build: Build) -> Build:
    """The part of a build that lies round place 0, without the cars close ahead or behind."""
    spacings = [b - a for (a, _), (b, _) in pairwise(build)]
    parts = [build[group] for group in groups(spacings)]
    loads, first = [sum(load for _, load in part) for part in parts], 0
    for n in range(1, len(parts)):
        (ahead, _), (behind, _) = parts[n - 1][-1], parts[n][0]
        light = min(loads[n - 1 : n + 1]) < _LIGHT or (
            len(parts[n]) == 1 and loads[n] < 2 * _LIGHT < loads[n - 1] / 2
        )
        heavier = max(loads[first:n]) < _LIGHT and loads[n] > 3 * max(loads[first:n])
        if heavier or behind - ahead > (7.0 if light else _LONGEST):
            if ahead + behind > 0:
                return [axle for part in parts[first:n] for axle in part]
            first = n
    return [axle for part in parts[first:] for axle in part]


@dataclass(frozen=True, eq=False)
class _Attempt:
    build: Build
    rest: list[float]  # the stretch, the bend and the gains
    residual: Floats
    squares: float
    variance: float
    prior: float
    misfit: float


class AxleFitter:
    """Finds vehicles in the probes of one lane."""

    def __init__(self, lane: int, influence: Influence) -> None:
        self._lane, self._influence, taps = lane, influence, influence.whitening.shape[1] - 1
        lines = np.pad(influence.probes @ influence.lines, ((0, 0), (taps, taps)))
        shapes = kernels.correlate(lines, influence.whitening)
        power = np.square(shapes).sum(axis=0)
        first, last = np.searchsorted(power.cumsum() / power.sum(), [0.001, 0.999])
        origin = round(-influence.start / STEP) + taps // 2
        first, last = min(first, origin - 4), max(last, origin + round(influence.lag / STEP) + 4)
        self._shapes, self._origin = shapes[:, first : last + 1].copy(), int(origin - first)
        self._power = float(np.square(self._shapes).sum())

    def fit(self, probes: Floats, rate: float, sample: int, speed: float) -> AxleTrain | None:
        """The vehicle that has an axle near the first detector at `sample`, from a rough `speed`."""
        fit, taps = None, self._influence.whitening.shape[1]
        half = round(REACH / STEP) + taps // 2
        for _ in range(3):
            step = rate * STEP / speed
            signals = kernels.along(probes, sample - half * step, step, 2 * half + 1)
            signals = kernels.correlate(signals, self._influence.whitening)
            fit = self._search(signals, _ACCELERATION / (2 * speed**2), fit.build if fit else None)
            if fit is None or not 0.5 < fit.rest[0] < 2:
                return None
            speed, acceleration = speed * fit.rest[0], 2 * fit.rest[1] * speed**2
            if abs(fit.rest[0] - 1) < 0.03:
                break
        assert fit
        places, loads = np.array(fit.build).T.copy()
        return AxleTrain(self._lane, sample / rate, speed, acceleration, places, loads, fit.misfit)

    def _search(self, signals: Floats, swing: float, build: Build | None) -> _Attempt | None:
        def refined(build: Build, like: _Attempt) -> _Attempt:
            x = np.array([*(place for place, _ in build), *(load for _, load in build), *like.rest])
            x, residual, prior = kernels.refine(
                signals, self._shapes, self._origin, x, like.variance, swing, 12
            )
            values, axles = x.tolist(), len(build)
            build = list(zip(values[:axles], values[axles : 2 * axles], strict=True))
            low = max(middle + round((values[0] - 1.5) / STEP), 0)
            own = slice(
                low, max(middle + round((values[axles - 1] + self._influence.lag + 1.5) / STEP), low + 1)
            )
            left, whole = residual[:, own].ravel(), signals[:, own].ravel()
            squares, power = float(left @ left), float(whole @ whole) + 1e-30
            variance = T["alike"] * (squares + T["err"] ** 2 * power) / max(len(left), 1)
            prior += T["axle"] * axles
            misfit = (squares / power) ** 0.5
            return _Attempt(
                build,
                values[2 * axles :],
                residual,
                float(np.vdot(residual, residual)),
                variance,
                prior,
                misfit,
            )

        def gain(new: _Attempt, old: _Attempt) -> float:
            if not self._is_vehicle(new.build):
                return -np.inf
            return (old.squares - new.squares) / min(old.variance, new.variance) + old.prior - new.prior

        middle = signals.shape[1] // 2
        build = build or self._further(signals, [], 1.0, 0.0)
        if not build:
            return None
        variance = 0.01 * self._power * max(load for _, load in build) ** 2
        best = _Attempt(build, [1.0, 0.0, *[1.0] * len(signals)], signals, 0.0, variance, 0.0, 1.0)
        best = refined(build, best)
        if len(build) > 1:
            best = refined(best.build, best)
        for _ in range(2 * MOST_AXLES):
            more = self._further(best.residual, best.build, *best.rest[:2])
            if more and gain(grown := refined(more, best), best) > 0:
                best = grown
                continue
            best = refined(best.build, best)
            other = max((refined(b, best) for b in _regrouped(best.build)), key=lambda fit: gain(fit, best))
            if (not gain(other, best) > 1 and self._is_vehicle(best.build)) or gain(other, best) == -np.inf:
                break
            best = other
        own = _one_vehicle(best.build)
        return refined(own, best) if len(own) < len(best.build) else best

    def _further(self, residual: Floats, build: Build, stretch: float, bend: float) -> Build:
        """The build with the heaviest axle added that the residual still shows, or nothing."""
        middle, width = residual.shape[1] // 2, self._shapes.shape[1]
        reach = 1.5 if not build else _LONGEST if max(load for _, load in build) > _LIGHT else 7.0
        ends = (build[0][0] - reach, build[-1][0] + reach) if build else (-reach, reach)
        low, high = (middle - self._origin + round(end / stretch / STEP) for end in ends)
        low, high = max(low, 0), min(high + width, residual.shape[1])
        if high - low < width:
            return []
        loads = kernels.correlate(residual[:, low:high].copy(), self._shapes).sum(axis=0) / self._power
        for _ in range(3):
            k = int(loads.argmax())
            if not loads[k] > self._influence.floor / 2:
                break
            u = (low + k + self._origin - middle) * STEP
            more = sorted([*build, ((stretch + bend * u) * u, float(loads[k]))])
            if self._is_vehicle(more, 0.3):
                return more
            loads[max(k - 8, 0) : k + 9] = 0
        return []

    def _is_vehicle(self, build: Build, strictness: float = 1.0) -> bool:
        loads = [load for _, load in build]
        return (
            len(build) <= MOST_AXLES
            and min(loads) >= strictness * max(self._influence.floor, T["light"] * max(loads))
            and all(
                loads[k] > strictness * T["inner"] * min(max(loads[:k]), max(loads[k:]))
                for k in range(1, len(loads) - 1)
            )
            and all(0.3 < b - a < _LONGEST for (a, _), (b, _) in pairwise(build))
        )


def _regrouped(build: Build) -> Iterator[Build]:
    """The builds in which one group has an axle more or fewer."""
    for group in groups([b - a for (a, _), (b, _) in pairwise(build)]):
        axles = build[group]
        total = sum(load for _, load in axles)
        centre = sum(place * load for place, load in axles) / total
        for count in (len(axles) + 1, len(axles) - 1):
            spacing = _USUAL if count > len(axles) else _USUAL * (count + 1) / max(count, 1)
            even = [(centre + spacing * (k - (count - 1) / 2), total / count) for k in range(count)]
            if other := sorted([*build[: group.start], *even, *build[group.stop :]]):
                yield other
