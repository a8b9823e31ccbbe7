"""Simulated monitoring sites with random parameters, for `field_faults.py`.

Traffic varies by hour, weekday and holiday, and the temperature by day and season. The temperature moves each
gauge's zero, and changes its response by a few per cent.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
from scipy import signal

KINDS = ("girders", "deck", "pair", "single", "rural", "triggered", "machine", "sensor")
RATE, HOUR = 20.0, 3600


@dataclass
class Site:
    kind: str
    seed: int

    def __post_init__(self):
        r = np.random.default_rng([self.seed, KINDS.index(self.kind)])
        count = {"pair": 2, "single": 1, "deck": 4, "sensor": 4}.get(self.kind) or r.integers(3, 6)
        self.names = [f"g{number}" for number in range(count)]
        self.start = datetime(2026, 1, 5) + timedelta(weeks=int(r.integers(48)))
        self.holidays = 7 + r.choice(21, 2, replace=False)
        self.lorries = r.uniform(4, 12) if self.kind == "rural" else r.uniform(60, 160)
        self.two_way, self.span = r.random() < 0.5, r.uniform(18, 40)
        self.across = np.linspace(0, 1, count) if count > 1 else np.array([0.2])
        self.along, self.local = np.full(count, 0.5), np.zeros(count)
        if self.kind in ("deck", "sensor"):  # A weld between two deck gauges, and the girder.
            self.across[:], self.along[1:3], self.local[:] = 0.25, (0.4, 0.6), (0.5, 0.9, 0.9, 0)
        self.size = r.uniform(0.7, 1.2, count) * r.choice([1, 1, 1, -1], count)
        self.noise, self.per_kelvin = r.uniform(0.1, 0.6), r.uniform(-6, 6, count)
        self.softening = r.uniform(0, 0.003, count)
        self.minutes = 60 if self.kind in ("rural", "triggered") or r.random() < 0.25 else r.choice([6, 10])
        self.modes = r.uniform(0.5, 4, 2), r.normal(size=(count, 2))

    def hour(self, number, minutes=60):
        """The gauges in µm/m, a row for each, over the first minutes of an hour."""
        r = np.random.default_rng([self.seed, number])
        day, length = number // 24, int(minutes * 60 * RATE)
        busy = 0.53 - 0.47 * np.cos(2 * np.pi * (number - 2) / 24)
        heavy = 0.03 if day in self.holidays or day % 7 == 6 else 0.3 if day % 7 == 5 else 1
        if self.kind == "machine":
            load = self._vibration(r, length) * (0.3 + busy * max(heavy, 0.2))
        else:
            load = self._traffic(
                r, length, self.lorries * busy * heavy * minutes / 60, 5 * self.lorries * busy * minutes / 60
            )
        days = self.start.timetuple().tm_yday + (number + np.arange(length) / RATE / HOUR) / 24
        warmth = (
            5 * np.sin(2 * np.pi * (days - 0.4)) + 3 * np.sin(days + self.seed) - 12 * np.cos(days / 58.1)
        )
        load *= self.size[:, None] * (1 + self.softening[:, None] * warmth[0])
        noise = self.noise * r.standard_normal(load.shape, np.float32)
        return (load + self.per_kelvin[:, None] * warmth + noise).astype(np.float32)

    def _traffic(self, r, length, lorries, cars):
        axles = []
        for count, behind, loads in (
            (lorries, (0, 3.7, 9.4, 10.7, 12), (70, 110, 75, 75, 75)),
            (cars, (0, 2.7), (9, 8)),
        ):
            n = r.poisson(count)
            lane = r.random(n) < (0.5 if self.two_way else 0.08 if len(loads) > 2 else 0.45)
            way = np.where(lane & self.two_way, -1, 1)
            columns = (
                r.uniform(3, length / RATE - 4, n),
                r.uniform(18, 26, n) * way,
                0.25 + 0.5 * lane + r.normal(0, 0.03, n),
            )
            laden = r.uniform(0.35, 1.1, n)
            axles += [
                np.column_stack([columns[0] + b / abs(columns[1]), *columns[1:], laden * kn])
                for b, kn in zip(behind, loads, strict=True)
            ]
        time, speed, track, load = np.concatenate(axles).T[:, :, None]
        rows = (time * RATE).astype(int) + np.arange(-25, 26)
        place = 0.5 + speed * (rows / RATE - time) / self.span
        bending = load * np.maximum(1 - np.abs(2 * place - 1), 0)
        found = []
        for across, along, local in zip(self.across, self.along, self.local, strict=True):
            wheel = (
                2.5
                * load
                * np.exp(-0.5 * ((place - along) * self.span / 1.5) ** 2 - ((track - across) / 0.25) ** 2)
            )
            effect = (1 - local) * bending * (1.2 - np.abs(track - across)) + local * wheel
            found.append(np.bincount(rows.ravel(), effect.ravel(), length)[:length])
        return np.array(found, float)

    def _vibration(self, r, length):
        modes = [signal.lfilter(*signal.iirpeak(f, 8, RATE), r.normal(size=length)) for f in self.modes[0]]
        return 130 * (np.sign(self.modes[1]) * 0.3 + 0.5 * self.modes[1]) @ np.array(modes)

    def recorded(self, values):
        """The spans of an hour's samples that the logger keeps."""
        if self.kind != "triggered":
            return [(0, int(self.minutes * 60 * RATE))]
        loud = np.abs(values[0] - np.median(values[0])) > 35
        kept = np.convolve(loud, np.ones(int(3 * RATE)), "same") > 0
        return np.flatnonzero(np.diff(kept, prepend=False, append=False)).reshape(-1, 2).tolist()
