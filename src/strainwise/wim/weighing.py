"""From a portion of the channels to rows of the passage table, each with what speaks against its weight."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from strainwise.dsp.alignment.portions import Portion
from strainwise.dsp.screening import flaws
from strainwise.dsp.spans import plateaus, runs
from strainwise.events import UNKNOWN, Event
from strainwise.recording import Floats
from strainwise.wim import doubts, kernels, traffic
from strainwise.wim.doubts import CERTAIN, DOUBTFUL, HEAVY
from strainwise.wim.lanes import AxleTrain, Influence, Lane, groups
from strainwise.wim.loads import Weighed, weigh

_MARGIN = 4.0  # m of signal beyond the influence lines, for the zero
_NEIGHBOURS = 8.0  # s by which the signal that is weighed may grow, to hold a neighbour in full
_UNSEEN = 8.0  # m: data must reach this far beyond a vehicle's ends to show that no axle is missing
_HOLE = 0.02  # s: a line is drawn across a hole up to this long


@dataclass(frozen=True, eq=False)
class Weighing:
    """A row of the table, and the fits behind it."""

    event: Event
    vehicle: AxleTrain
    weighed: Weighed


class Scene:
    """The vehicles in a portion whose channels are `names`, of which the first `gauges` weigh."""

    def __init__(
        self,
        portion: Portion,
        names: Sequence[str],
        gauges: int,
        lanes: Sequence[Lane],
        influences: Sequence[Influence],
    ) -> None:
        self._portion, self._names, self._lanes, self._influences = portion, names, lanes, influences
        self._values, self._rate = _bridged(portion.values, round(_HOLE * portion.rate)), portion.rate
        self._gauges, self._seconds = self._values[:gauges], (portion.values.shape[1] - 1) / portion.rate
        self._vehicles = traffic.vehicles(self._values, self._rate, influences)
        self._spans = np.array([self._on_bridge(vehicle) for vehicle in self._vehicles]).reshape(-1, 2)
        self._solved: dict[tuple[float, float, tuple[int, ...]], dict[int, Weighed]] = {}
        self._detectors = [[names.index(lane.first), names.index(lane.second)] for lane in lanes]

    @cached_property
    def rows(self) -> list[Weighing]:
        """The vehicles that are the portion's own, in time order."""
        return [row for n in range(len(self._vehicles)) if (row := self._row(n))]

    def unweighed(self) -> Iterator[float]:
        """The times at which the gauges carry a lorry that no row accounts for."""
        lane, rate = self._influences[0], self._rate
        total = traffic.mixed(lane.summing[None], self._gauges)[0]
        heights = kernels.rise(total, 0, len(total), round(0.15 * rate), round(10 * rate))
        heights /= np.abs(lane.summing @ lane.lines[: len(self._gauges)]).max()
        weighed = [self._on_bridge(row.vehicle) for row in self.rows if row.weighed.loads.sum() > HEAVY / 2]
        starts, ends = np.array(weighed).reshape(-1, 2).T
        last = -np.inf
        for a, b in runs(heights > 0.8 * HEAVY).tolist():
            time = (a + int(heights[a:b].argmax())) / rate
            if self._owns(time) and time > last + 1 and not ((starts < time) & (time < ends)).any():
                yield self._portion.time + time
            last = b / rate

    def holes(self) -> Iterator[tuple[str, float]]:
        """Each channel that lacks more than a few samples, and when it first does."""
        for name, signal in zip(self._names, self._values, strict=True):
            if np.isnan(signal.sum()):
                yield name, self._portion.time + int(np.isnan(signal).argmax()) / self._rate

    def _owns(self, time: float) -> bool:
        return self._portion.own[0] <= self._portion.time + time < self._portion.own[1]

    def _on_bridge(self, vehicle: AxleTrain) -> tuple[float, float]:
        lane, places = self._influences[vehicle.lane], vehicle.places
        first, last = (
            vehicle.reaches(places[0] + lane.start - _MARGIN),
            vehicle.reaches(places[-1] + lane.end + _MARGIN),
        )
        return max(first, 0), min(last, self._seconds)

    def _during(self, first: float, last: float) -> list[int]:
        return [*np.flatnonzero((self._spans[:, 0] < last) & (self._spans[:, 1] > first)).tolist()]

    def _samples(self, first: float, last: float) -> slice:
        return slice(max(round(first * self._rate), 0), max(round(last * self._rate) + 1, 0))

    def _weigh(self, first: float, last: float, skip: tuple[int, ...]) -> dict[int, Weighed]:
        """All vehicles on the bridge between two times. Close ones ask for the same times."""
        if (first, last, skip) not in self._solved:
            members = self._during(first, last)
            vehicles = [self._vehicles[n] for n in members]
            found = weigh(self._gauges, self._rate, (first, last), vehicles, self._influences, skip)
            self._solved[first, last, skip] = dict(zip(members, found, strict=False))
        return self._solved[first, last, skip]

    def _row(self, n: int) -> Weighing | None:
        vehicle, (first, last) = self._vehicles[n], self._spans[n].tolist()
        lane, influence = self._lanes[vehicle.lane], self._influences[vehicle.lane]
        front, rear = vehicle.places[0].item(), vehicle.places[-1].item() + lane.distance
        start, end = max(vehicle.reaches(front - 1), 0), min(vehicle.reaches(rear + 1), self._seconds)
        if not (self._owns(start) and start < end):
            return None
        weighed, found = self._weighed(n, first, last)
        if doubts.is_imagined(vehicle, weighed, influence.floor):
            return None
        whole = self._is_whole(vehicle, front + lane.distance, rear - lane.distance, start, end)
        found |= {} if whole else {"the data end or have a gap, so axles may be missing": 1.1 * CERTAIN}
        cause, doubt = max((found | doubts.of_fit(vehicle, weighed, influence)).items(), key=lambda d: d[1])
        confidence, spacings = doubts.confidence(doubt), np.diff(vehicle.places).round(2).tolist()
        loads = np.maximum(weighed.loads, 0.1).round(1).tolist()
        event = Event(
            self._portion.file,
            round(self._portion.time + start, 3),
            round(self._portion.time + end, 3),
            "+".join(str(group.stop - group.start) for group in groups(spacings)) if whole else UNKNOWN,
            confidence,
            lane=lane.name,
            speed=round(3.6 * vehicle.speed_at((front + rear) / 2), 1),
            weight=round(sum(loads), 1),
            axle_loads=tuple(loads),
            spacings=tuple(spacings),
            other=(("misfit", f"{weighed.misfit:.3f}"), ("doubt", cause if confidence < DOUBTFUL else "")),
        )
        return Weighing(event, vehicle, weighed)

    def _weighed(self, n: int, first: float, last: float) -> tuple[Weighed, dict[str, float]]:
        """A vehicle's loads from the gauges that are sound, and the doubts about the others."""
        vehicle, near = self._vehicles[n], self._spans[self._during(first, last)].T.tolist()
        span = max(min(near[0]), first - _NEIGHBOURS), min(max(near[1]), last + _NEIGHBOURS)
        clipped = self._clipped(first, last) if vehicle.loads.sum() > HEAVY / 2 else ()
        too_many = 2 * len(clipped) > len(self._gauges)
        weighed = self._weigh(*span, () if too_many else clipped).get(n)
        if weighed is None:
            return Weighed(vehicle.loads), {
                "the gauges have no data, so the detectors give the weight": CERTAIN
            }
        if too_many:
            return weighed, {"the gauges are clipped, so the weight is a lower bound": CERTAIN}
        if weighed.rogue is not None and (others := self._weigh(*span, (*clipped, weighed.rogue)).get(n)):
            change = abs(weighed.loads.sum() / others.loads.sum() - 1)
            return others, {f"{self._names[weighed.rogue]} disagrees with the other gauges": change / 0.04}
        return weighed, {}

    def _is_whole(self, vehicle: AxleTrain, front: float, rear: float, start: float, end: float) -> bool:
        """Whether an axle ahead would have shown at the second detector, and one behind at the first."""
        first, last = min(vehicle.reaches(front - _UNSEEN), start), max(vehicle.reaches(rear + _UNSEEN), end)
        seen = self._values[self._detectors[vehicle.lane], self._samples(first, last)]
        return first > 0 and last < self._seconds and not np.isnan(seen).any()

    def _clipped(self, first: float, last: float) -> tuple[int, ...]:
        signs = np.sign(self._influences[0].summing)[:, None]
        return clipped_at_top(self._gauges[:, self._samples(first, last)] * signs, self._rate)


def clipped_at_top(gauges: Floats, rate: float) -> tuple[int, ...]:
    """The rows of `gauges[gauge, sample]` that are cut off at their highest value."""
    at_top = (gauges == gauges.max(axis=1, keepdims=True)).sum(axis=1)
    suspects = np.flatnonzero(at_top > max(0.03 * rate, 3)).tolist()
    return tuple(g for g in suspects if len(flaws.flat_tops(gauges[g], plateaus(gauges[g]))))


def _bridged(values: Floats, longest: int) -> Floats:
    """The values with a line across each short hole. It serves the fit alone."""
    if not np.isnan(values.sum()):
        return values
    result = values.copy()
    for signal in result:
        for a, b in runs(np.isnan(signal)).tolist():
            if b - a <= max(longest, 1) and a > 0 and b < len(signal):
                signal[a - 1 : b + 1] = np.linspace(signal[a - 1], signal[b], b - a + 2)
    return result
