"""Fit one vehicle's axles to the probes of its lane. Blurred axles show no peaks, so builds are tried."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from strainwise.recording import Floats
from strainwise.wim import builds, kernels
from strainwise.wim.builds import Build
from strainwise.wim.lanes import STEP, AxleTrain, Influence

_REACH = 32.0  # m on either side of an axle in which the rest of its vehicle is sought
_PACE = 2 * STEP  # m between the samples that are fitted
_ALIKE = 2.0  # neighbouring samples whose errors are alike, so that they count as one
_LEAST_ERROR = 0.02  # of the signal: no fit is trusted further
_AXLE = 6.0  # the evidence that a further axle must bring, in -2 log of the likelihood
_ACCELERATION = 0.3  # m/s², the deviation in free traffic


class _Hypothesis(NamedTuple):
    """A fitted build. `squares` covers all of the residual, and `own` the part under the vehicle."""

    build: Build
    rest: list[float]  # the stretch, the bend and the gains, as `kernels.refine` has them
    residual: Floats
    variance: float
    squares: float = 0.0
    own: float = 0.0
    prior: float = 0.0
    misfit: float = 1.0
    possible: bool = False

    def gain(self, old: _Hypothesis) -> float:
        """By how much this is the likelier."""
        if not self.possible:
            return -np.inf
        return (old.squares - self.squares) / min(old.variance, self.variance) + old.prior - self.prior


class AxleFitter:
    """Finds vehicles in the probes of the lane with the number `lane`."""

    def __init__(self, lane: int, influence: Influence) -> None:
        self._lane, self._influence, taps = lane, influence, influence.whitening.shape[1] - 1
        lines = np.pad(influence.mixing @ influence.probes @ influence.lines, ((0, 0), (taps, taps)))
        shapes = kernels.correlate(lines, influence.whitening, 1)
        power = np.square(shapes).sum(axis=0)
        first, last = np.searchsorted(power.cumsum() / power.sum(), [0.001, 0.999])
        origin = round(-influence.start / STEP) + taps // 2
        second, most = origin + round(influence.lag / STEP), round(8 / STEP)
        first, last = np.clip([first, last], [origin - most, second + 4], [origin - 4, second + most])
        first += (origin - first) % 2
        self._shapes, self._origin = shapes[:, first : last + 1].copy(), int(origin - first)
        self._taps = self._shapes[:, ::2].copy()
        self._power = float(np.square(self._taps).sum())
        # What a tandem, at its best load, leaves unexplained of a single axle of 1 kN.
        tandem = sum(np.roll(shapes, way * round(builds.USUAL / 2 / STEP), axis=1) for way in (-1, 1))
        self._contrast = float(power.sum() - np.vdot(shapes, tandem) ** 2 / np.vdot(tandem, tandem)) / 2

    def fit(self, probes: Floats, rate: float, sample: int, speed: float) -> AxleTrain | None:
        """The vehicle that has an axle near the first detector at `sample`, from a rough `speed`."""
        half, misfit = round(_REACH / STEP) + self._influence.whitening.shape[1] // 2, 1.0
        build: Build = []
        for _ in range(3):
            step = rate * STEP / speed
            signals = kernels.along(probes, sample - half * step, step, 2 * half + 1)
            signals = kernels.correlate(self._influence.mixing @ signals, self._influence.whitening, 2)
            best = self._search(signals, _ACCELERATION / (2 * speed**2), build)
            if best is None or not 0.5 < best.rest[0] < 2:
                return None
            build, misfit = best.build, best.misfit
            speed, acceleration = speed * best.rest[0], 2 * best.rest[1] * speed**2
            if abs(best.rest[0] - 1) < 0.03:
                break
        places, loads = np.array(build).T.copy()
        return AxleTrain(self._lane, sample / rate, speed, acceleration, places, loads, misfit)

    def _search(self, signals: Floats, swing: float, build: Build) -> _Hypothesis | None:
        """Add axles while the residual shows them, and regroup them while that explains more."""

        def refined(build: Build, like: _Hypothesis) -> _Hypothesis:
            return self._refined(signals, swing, build, like)

        best = _Hypothesis([], [1.0, 0.0, *[1.0] * len(signals)], signals, 0.0)
        if not (build := build or next(self._further(best), [])):
            return None
        used = 0.01 * self._power * max(load for _, load in build) ** 2
        best = refined(build, best._replace(variance=used))
        for _ in range(2 * builds.MOST_AXLES):
            grown = (refined(more, best) for more in self._further(best))
            better = next((each for each in grown if each.gain(best) > 0), None)
            if better is None:
                if best.variance < used / 2:  # The priors weighed too much in that fit.
                    used, best = best.variance, refined(best.build, best)
                # Where the probes are sharp, another grouping would differ by more than there is to explain.
                limit = (3 * best.own / self._contrast) ** 0.5 if best.possible else np.inf
                others = [refined(other, best) for other in builds.regrouped(best.build, limit)]
                gains = [other.gain(best) for other in others]
                if max(gains, default=-np.inf) <= (1 if best.possible else -np.inf):
                    break
                better = others[gains.index(max(gains))]
            used, best = best.variance, better
        own = builds.one_vehicle(best.build)
        return refined(own, best) if len(own) < len(best.build) else best

    def _refined(self, signals: Floats, swing: float, build: Build, like: _Hypothesis) -> _Hypothesis:
        places, loads = zip(*build, strict=True)
        x = np.array([*places, *loads, *like.rest])
        x, residual, prior = kernels.refine(signals, self._shapes, self._origin, x, like.variance, swing)
        values, axles, middle = x.tolist(), len(build), signals.shape[1] // 2
        build = list(zip(values[:axles], values[axles : 2 * axles], strict=True))
        low, high = values[0] - 1.5, values[axles - 1] + self._influence.lag + 1.5
        squares, own, power = kernels.powers(signals, residual, middle + low / _PACE, middle + high / _PACE)
        variance = _ALIKE * (own + _LEAST_ERROR**2 * power) / (len(signals) * max(high - low, 3) / _PACE)
        possible = builds.is_vehicle(build, self._influence.floor)
        figures = (variance, squares, own, prior + _AXLE * axles, (own / power) ** 0.5)
        return _Hypothesis(build, values[2 * axles :], residual, *figures, possible)

    def _further(self, hypothesis: _Hypothesis) -> Iterator[Build]:
        """The build with one more axle where the residual shows one, the heaviest first."""
        build, (stretch, bend, *_), residual = hypothesis[:3]
        middle, width, floor = residual.shape[1] // 2, self._taps.shape[1], self._influence.floor
        reach = builds.reach(build) if build else 0
        ends = (build[0][0] - reach, build[-1][0] + reach) if build else (-1.5, 1.5)
        low, high = (middle - self._origin // 2 + round(end / stretch / _PACE) for end in ends)
        low, high = max(low, 0), min(high + width, residual.shape[1])
        if high - low < width:
            return
        matches = kernels.correlate(residual[:, low:high].copy(), self._taps, 1).sum(axis=0)
        least = floor / 2
        for _ in range(4):
            k = int(matches.argmax())
            load, u = matches.item(k) / self._power, (low + k + self._origin // 2 - middle) * _PACE
            if not load > least:
                return
            # Off the shapes' points, where rounding would choose between two slopes.
            more = sorted([*build, ((stretch + bend * u) * u + 0.001, load)])
            if builds.is_vehicle(more, floor, 0.3):
                yield more
                least = max(least, 0.15 * max(load for _, load in more))
            matches[max(k - 4, 0) : k + 5] = 0
