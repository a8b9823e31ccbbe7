"""Simulated bridges that weigh: gauges across the deck, two axle detectors in each lane, and the truth.

A girder bridge is a beam of one or more spans, whose detectors sit on the deck between the girders. A slab is
a wide plate, whose detectors are gauges like the others. Vehicles wander, bounce and change speed, the bridge
vibrates, and all channels drift and carry noise.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
from scipy import signal

from strainwise.errors import StrainwiseError
from strainwise.events import Event, Events
from strainwise.recording import Floats, Recording
from strainwise.simulate.fleet import FLEET, LORRIES, draw
from strainwise.simulate.fleet import Crossing as Crossing

HOT_SPOT = "weld"
_LANE_WIDTH = 3.5  # m
_WAVES = np.arange(1, 31)  # half waves along a slab


@dataclass(frozen=True)
class Bridge:
    """A simulated site with two lanes. The default is a two-span girder bridge.

    Args:
        spans: Their lengths in m. The sensors are in the first.
        slab: A plate of one span, in place of girders.
        directions: For each lane, 1 if its traffic meets the first span first, and else -1.
        across: The number of gauges across the deck.
        distance: Metres between a lane's two detectors.
        blur: How far a wheel's load has spread at a sensor, as a deviation in m.
        frequency: Of the first mode, in Hz.
        wander: The deviation of vehicles from the middle of their lane, in m.
        bounce: The amplitude of the dynamic wheel load, as a share of the static one.
        noise: In µm/m. An axle of 100 kN gives about 20.
        speed: Of lorries, in m/s.
        volts: Raw channels with large offsets, uneven gains and either polarity, in place of µm/m.
        seed: Fixes those gains and offsets.

    Example:
        bridge = Bridge()
        runs, vehicles = bridge.calibration()
        model = sw.Weigher.fit(runs, vehicles, bridge.gauges, bridge.lanes)
        model.evaluate(*bridge.traffic(600))
    """

    spans: tuple[float, ...] = (18.0, 18.0)
    slab: bool = False
    directions: tuple[int, int] = (1, -1)
    rate: float = 200.0
    across: int = 4
    distance: float = 4.0
    blur: float = 0.35
    frequency: float = 6.0
    wander: float = 0.2
    bounce: float = 0.04
    noise: float = 0.2
    speed: float = 22.0
    volts: bool = False
    seed: int = 0

    @classmethod
    def random(cls, seed: int, *, slab: bool = False) -> Bridge:
        """A girder bridge of 10 to 35 m with 1 to 3 spans, or a slab of 5 to 10 m with twelve raw gauges."""
        random = np.random.default_rng(seed)
        span = random.uniform(5, 10) if slab else random.uniform(10, 35)
        bridge = cls(
            spans=(span, *(span * random.uniform(0.8, 1.25, 0 if slab else random.integers(3))).tolist()),
            directions=((1, 1), (1, -1), (-1, 1), (-1, -1))[random.integers(4)],
            rate=float(random.choice([100, 200, 250, 400, 500])),
            across=int(random.integers(3, 7)),
            distance=round(min(random.uniform(3, 5), 0.55 * span), 1),
            blur=random.uniform(0.25, 0.5),
            frequency=110 / span * random.uniform(0.8, 1.3),
            wander=random.uniform(0.15, 0.3),
            bounce=random.uniform(0.03, 0.06),
            noise=random.uniform(0.1, 0.35),
            speed=random.uniform(15, 24),
            seed=seed,
        )
        raw = replace(bridge, slab=True, rate=512.0, across=12, blur=1.2 * bridge.blur, volts=True)
        return raw if slab else bridge

    @property
    def gauges(self) -> list[str]:
        """The names of the weighing gauges."""
        return [f"{'slab' if self.slab else 'girder'}{n + 1}" for n in range(self.across)]

    @property
    def lanes(self) -> list[str]:
        """Each lane as `NAME:FIRST,SECOND,METRES`."""
        return [f"{n}:lane{n}_first,lane{n}_second,{self.distance:g}" for n in (1, 2)]

    def traffic(
        self,
        seconds: float = 600.0,
        seed: int = 0,
        *,
        name: str = "traffic",
        start: datetime | None = None,
        vehicles_per_hour: float = 600.0,
    ) -> tuple[Recording, Events]:
        """A recording of both lanes, and the truth about its vehicles.

        `vehicles_per_hour` counts lane 1. Lane 2 has half as many, and few lorries if it runs the same way.
        The temperature follows the time of day at `start`.
        """
        if not (seconds * self.rate >= 1 and 0 < vehicles_per_hour <= 2000):
            raise StrainwiseError("Simulate at least one sample, and 1 to 2000 vehicles an hour.")
        random, crossings = np.random.default_rng([seed, 1]), []
        for lane in (0, 1):
            clock, ahead = 2.0, np.inf
            while True:
                headway = 0.5 + random.exponential(3600 * (lane + 1) / vehicles_per_hour - 1.3)
                crossing = self.vehicle(random, lane, clock + headway)
                if headway < 3:  # It must not run into the vehicle ahead.
                    crossing = replace(crossing, speed=min(crossing.speed, ahead * (1 + 0.1 * headway)))
                clock, ahead = crossing.reaches(sum(crossing.spacings) + self.distance), crossing.speed
                if clock > seconds - 2:
                    break
                crossings.append(crossing)
        return self.record(sorted(crossings, key=lambda c: c.time), seconds, seed, name=name, start=start)

    def calibration(self, seed: int = 0) -> tuple[list[Recording], Events]:
        """Sixteen runs on the empty bridge: two known lorries, in each lane, at four speeds."""
        random, runs = np.random.default_rng([seed, 2]), []
        for n in range(16):
            label, lane = ("lorry", "articulated")[n // 4 % 2], n // 8
            spacings, loads = FLEET[label][1][1]
            speed = self.speed * (0.65 + 0.15 * (n % 4)) * random.uniform(0.97, 1.03)
            margin = 2 + sum(self.spans) / speed
            run = Crossing(label, lane, margin, speed, spacings, loads, random.normal(0, self.wander))
            runs.append(
                self.record([run], 2 * margin + 2, 100 * seed + n, name=f"calibration{n + 1}.parquet")
            )
        return [recording for recording, _ in runs], Events(e for _, truth in runs for e in truth)

    def triggered(self, count: int, seed: int = 0) -> tuple[list[Recording], Events]:
        """Files of 2 to 4 s, each round a lorry in lane 1, and the truth about it. Others pass in lane 2."""
        random, files = np.random.default_rng([seed, 3]), []
        for n in range(count):
            lorry = self.vehicle(
                random, 0, random.uniform(0.5, 1.2), str(random.choice(LORRIES, p=[0.3, 0.1, 0.6]))
            )
            seconds = max(lorry.reaches(sum(lorry.spacings) + self.distance) + random.uniform(0.4, 1.5), 2)
            others = [self.vehicle(random, 1, random.uniform(0, seconds))] if random.random() < 0.4 else []
            files.append(
                self.record([lorry, *others], seconds, 10_000 * seed + n, name=f"event{seed}_{n}.parquet")
            )
        return [recording for recording, _ in files], Events(truth[0] for _, truth in files)

    def vehicle(self, random: np.random.Generator, lane: int, time: float, label: str = "") -> Crossing:
        """A random vehicle of the class `label`, or of any, in lane 0 or 1."""
        overtaking = lane == 1 and self.directions[0] == self.directions[1]
        return draw(random, label, lane, time, self.speed, self.wander, overtaking)

    def record(
        self,
        crossings: list[Crossing],
        seconds: float,
        seed: int = 0,
        *,
        name: str = "traffic",
        start: datetime | None = None,
    ) -> tuple[Recording, Events]:
        """What the sensors give while these vehicles cross, and the vehicles as a passage table."""
        lead = round(5 * self.rate)  # The bridge may vibrate when the recording begins.
        time = np.arange(-lead, round(seconds * self.rate)) / self.rate
        random, site = np.random.default_rng([seed, 4]), np.random.default_rng([self.seed, 5])
        detectors = [f"lane{n}_{which}" for n in (1, 2) for which in ("first", "second")]
        names = [*self.gauges, *detectors, HOT_SPOT]
        grid = np.linspace(0, sum(self.spans), round(sum(self.spans) / 0.04))
        effects = np.zeros((len(names) + 1, len(time)))
        for crossing in crossings:
            self._load(effects, time, grid, crossing, random)
        turn = 2 * self.rate * np.tan(np.pi * min(self.frequency / self.rate, 0.4))
        mode = signal.bilinear([-1, 0, 0], [1, (0.08 if self.slab else 0.04) * turn, turn**2], self.rate)
        shape = sum(self._lines(grid, y) for y in (-2.7, -0.8, 0.8, 2.7)) @ (grid < self.spans[0])
        strains = effects[:-1] + np.outer(shape[:-1] / shape[-1], signal.lfilter(*mode, effects[-1]))

        clock = 2 * np.pi * (time + (start.timestamp() if start else random.uniform(0, 86_400))) / 86_400
        strains += np.outer(site.uniform(-12, 12, len(names)), np.sin(clock))
        strains += site.normal(0, 25, (len(names), 1))
        strains += random.normal(0, self.noise, strains.shape)
        if self.volts:
            strains += self.noise * np.sin(100 * np.pi * time + random.uniform(0, 7))  # mains hum
            gains = 2e-3 * site.normal(1, 0.12, len(names)) * site.choice([1, -1], len(names))
            strains = gains[:, None] * strains + site.uniform(-4, 4, (len(names), 1))
        units = dict.fromkeys(names, "V" if self.volts else "µm/m")
        arrays = dict(zip(names, strains[:, lead:], strict=True))
        recording = Recording.from_arrays(arrays, self.rate, units=units, name=name, start=start)
        return recording, Events(self._event(name, crossing) for crossing in crossings)

    def _event(self, file: str, c: Crossing) -> Event:
        length = sum(c.spacings) + self.distance
        return Event(
            file,
            round(c.reaches(-1), 3),
            round(c.reaches(length + 1), 3),
            c.label,
            lane=str(c.lane + 1),
            speed=round(3.6 * length / (c.reaches(length) - c.time), 1),
            weight=round(sum(c.loads), 1),
            axle_loads=c.loads,
            spacings=c.spacings,
        )

    def _load(
        self, effects: Floats, time: Floats, grid: Floats, c: Crossing, random: np.random.Generator
    ) -> None:
        reach = grid[-1] + sum(c.spacings)
        during = slice(*np.searchsorted(time, [c.reaches(-grid[-1]), c.reaches(reach)]))
        since, way = time[during] - c.time, self.directions[c.lane]
        gone = c.speed * since + c.acceleration * since**2 / 2
        front = self.spans[0] / 2 + way * (gone - self.distance / 2)
        middle = (c.lane - 0.5) * _LANE_WIDTH + c.offset
        body, hop = random.uniform(1.5, 3.5), random.uniform(9, 13)  # Hz
        phase, pitch, lines = random.uniform(0, 7), random.uniform(0, 0.3), {}
        for behind, load in zip(np.cumsum([0, *c.spacings]), c.loads, strict=True):
            # The twin tyres of a drive axle run inside the others.
            track = 0.75 if c.loads[0] < 30 else 0.9 if 3 < behind < 7 else 1.02
            if track not in lines:
                lines[track] = (self._lines(grid, middle - track) + self._lines(grid, middle + track)) / 2
            swing = np.sin(2 * np.pi * body * since + phase + pitch * behind)
            swing += 0.4 * np.sin(2 * np.pi * hop * since + random.uniform(0, 7))
            place = (front - way * behind) / grid[1]
            index = np.clip(place, 0, len(grid) - 1.001).astype(int)
            part = np.clip(place - index, 0, 1)
            line = lines[track][:, index] * (1 - part) + lines[track][:, index + 1] * part
            effects[:, during] += load * (1 + self.bounce * swing) * line

    def _lines(self, grid: Floats, y: float) -> Floats:
        """µm/m at each sensor for 1 kN along a track `y` m from the deck's middle. Last is the first mode."""
        span, half = self.spans[0], self.distance / 2
        width = 5.5 if self.slab else 4.0
        along = [span / 2 + side * way * half for way in self.directions for side in (-1, 1)]
        xs = np.array([span / 2] * self.across + along + [span / 2])
        ys = np.array([*np.linspace(-width, width, self.across), -2.6, -2.6, 2.6, 2.6, -2.2])
        ends = np.cumsum([0, *self.spans])
        mode = np.sin(np.pi * np.interp(grid, ends, np.arange(len(ends))))
        if self.slab:  # Lévy's series for a wide plate on two supports, less stiff across than along
            waves = np.pi * _WAVES / span
            aside = np.hypot(1.6 * (ys - y), self.blur)[:, None] * waves
            terms = (
                (1 + aside)
                * np.exp(-aside - (waves * self.blur) ** 2 / 2)
                / _WAVES
                * np.sin(xs[:, None] * waves)
            )
            return np.vstack([0.3 * terms @ np.sin(waves[:, None] * grid), mode])
        shares = np.exp(-0.5 * ((ys - y) / 3.2) ** 2)
        shares /= shares[: self.across].sum()
        lines = shares[:, None] * 2.4 / span * _moments(self.spans, xs, grid)
        near = (grid - xs[self.across :, None]) / self.blur
        bump = (np.exp(-(near**2) / 2) - 0.15 * np.exp(-(near**2) / 12)) / (
            1 + (ys[self.across :, None] - y) ** 2
        )
        lines[self.across :] = np.array([[0.1]] * 4 + [[2.5]]) * lines[self.across :] + 0.9 * bump
        return np.vstack([lines, mode])


def _moments(spans: tuple[float, ...], places: Floats, grid: Floats) -> Floats:
    """The bending moment at `places` in the first span, for a unit load on `grid`, by the force method."""
    length, supports = sum(spans), np.cumsum(spans)[:-1]

    def ends(one: Floats, other: Floats) -> tuple[Floats, Floats]:
        return np.minimum.outer(one, other), length - np.maximum.outer(one, other)

    def moment(one: Floats, other: Floats) -> Floats:
        left, right = ends(one, other)
        return left * right / length

    def deflection(one: Floats, other: Floats) -> Floats:
        left, right = ends(one, other)
        return left * right * (length**2 - left**2 - right**2)

    reactions = np.linalg.solve(deflection(supports, supports), deflection(supports, grid))
    return moment(places, grid) - moment(places, supports) @ reactions
