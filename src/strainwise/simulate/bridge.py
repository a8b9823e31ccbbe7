"""A simulated two-lane road bridge under traffic, with a label for each vehicle in the slow lane.

A simply supported span has a strain gauge on the girder, two on the deck under the slow lane, and an
accelerometer. `weld` is the hot spot at a cross beam between the deck gauges. Vehicles in the fast lane move
the girder but have no labels. All gauges carry noise and follow the temperature.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from scipy import signal

from strainwise.errors import StrainwiseError, nearest
from strainwise.events import Event, Events
from strainwise.recording import Floats, Recording

INPUTS = ("girder", "deck_a", "deck_b", "acceleration")
FAST_LANE_INPUTS = ("deck_c", "deck_d")
HOT_SPOT = "weld"
MPA_PER_UNIT = 0.21
"""Stress for each µm/m of strain in steel."""

SPAN = 24.0  # m
_DECK_A, _CROSS_BEAM, _DECK_B = 10.0, 12.0, 14.0  # m from the entry; on any span they stay round the middle
_MODES = ((3.4, 0.02, 1), (12.9, 0.025, 3))  # Hz at that span, damping ratio, half waves along the span
_HEADWAY = 0.5  # s from one vehicle leaving the gauges to the next reaching them, at least
_DAY = 86_400.0


@dataclass(frozen=True)
class _Kind:
    share: float
    speed: float  # m/s
    gaps: tuple[float, ...]  # m from each axle to the next
    loads: tuple[float, ...]  # kN on each axle, fully laden
    empty: float  # the lightest vehicle's share of those loads


_KINDS = {
    "motorcycle": _Kind(0.05, 27, (1.45,), (1.6, 2.2), 0.75),
    "car": _Kind(0.34, 27, (2.65,), (9.5, 8), 0.7),
    "van": _Kind(0.13, 26, (3.6,), (16, 18), 0.7),
    "car_trailer": _Kind(0.07, 23, (2.7, 4.2), (9.5, 9.5, 11), 0.7),
    "bus": _Kind(0.05, 24, (6.3,), (65, 110), 0.75),
    "lorry": _Kind(0.11, 23, (4.2, 1.35), (70, 100, 80), 0.45),
    "lorry_trailer": _Kind(0.08, 22, (4.6, 1.35, 4.8, 5.0), (70, 95, 70, 80, 80), 0.45),
    "articulated": _Kind(0.17, 22, (3.7, 5.7, 1.3, 1.3), (70, 112, 75, 75, 75), 0.4),
}
CLASSES = tuple(_KINDS)
_KINDS |= {
    "tipper": _Kind(0, 22, (1.8, 2.6, 1.35), (70, 70, 95, 95), 0.5),
    "tractor": _Kind(0, 11, (2.7, 4.5, 1.3), (30, 55, 70, 70), 0.5),
    "mobile_crane": _Kind(0, 20, (1.7, 2.0, 1.65, 2.4, 1.65), (118,) * 6, 0.95),
    "heavy_haulage": _Kind(0, 20, (3.3, 1.4, 7.5, 1.4, 1.4, 1.4, 1.4), (75, 120, 120, *(105,) * 5), 0.8),
}
RARE_CLASSES = tuple(_KINDS)[len(CLASSES) :]
"""These pass only if `shares` names them."""


@dataclass(frozen=True)
class _Vehicle:
    label: str
    speed: float
    behind: Floats  # m from the first axle to each axle
    loads: Floats
    track: float  # how squarely the wheels meet the deck gauges
    arrival: float  # s at which the first axle reaches the first deck gauge

    @property
    def departure(self) -> float:
        return float(self.arrival + (self.behind[-1] + _DECK_B - _DECK_A) / self.speed)


def traffic(
    seconds: float = 600.0,
    seed: int = 0,
    *,
    name: str = "bridge",
    start: datetime | None = None,
    vehicles_per_hour: float = 700.0,
    rate: float = 100.0,
    span: float = SPAN,
    noise: float = 1.0,
    speed: float = 1.0,
    weight: float = 1.0,
    variety: float = 1.0,
    shares: Mapping[str, float] | None = None,
    lanes: int = 1,
) -> tuple[Recording, Events]:
    """Simulate a recording and its labels.

    Args:
        seconds, seed, name, rate: The recording's length, random seed, name and rate in Hz.
        start: Its time of day sets the temperature, so that stretches from one week drift alike.
        vehicles_per_hour: In the slow lane. The fast lane has half as many.
        span: In m. A longer span carries more vehicles at once, and vibrates more slowly.
        noise, speed, weight: Factors on the sensors' noise, and on all vehicles' speeds and axle loads.
        variety: A factor on how much axle spacings and loads differ within a class.
        shares: Other shares of the traffic for some of `CLASSES` and `RARE_CLASSES`. The usual ones sum to 1.
        lanes: With 2, the fast lane has deck gauges and labels too, and each label has its lane.

    Example:
        recording, labels = bridge.traffic(600, seed=1, span=40, shares={"bus": 0, "mobile_crane": 0.01})
    """
    if not (seconds * rate >= 1 and rate >= 40 and 0 <= vehicles_per_hour <= 3000):
        raise StrainwiseError(
            "Simulate at least one sample, at 40 Hz or more, and 0 to 3000 vehicles an hour."
        )
    if not (8 <= span <= 200 and min(noise, variety) >= 0 and speed > 0 and weight > 0 and lanes in (1, 2)):
        raise StrainwiseError("Simulate a span of 8 to 200 m with 1 or 2 lanes, and give factors above 0.")
    mix = {label: _KINDS[label].share for label in CLASSES} | dict(shares or {})
    for label in mix.keys() - _KINDS:
        raise StrainwiseError(f"There is no simulated class {label!r}. {nearest(label, _KINDS)}")
    if min(mix.values()) < 0 or not sum(mix.values()) > 0:
        raise StrainwiseError("Give no share below 0, and at least one above.")
    random = np.random.default_rng(seed)
    time = np.arange(round(seconds * rate)) / rate
    slow = _lane(random, seconds, vehicles_per_hour, mix, speed, variety, fast=False)
    fast = _lane(random, seconds, vehicles_per_hour / 2, mix, speed, variety, fast=True)
    near, far = (weight * _effects(vehicles, time, rate, span) for vehicles in (slow, fast))
    bending, deck_a, beam, deck_b = near[:4] + np.array([[0.55], [0.03], [0.05], [0.03]]) * far[:4]
    sway, acceleration = _vibration(near[4:] + 0.8 * far[4:], rate, span)

    girder = 0.42 * bending + 1.5 * sway
    strains = {
        "girder": girder,
        "deck_a": 1.1 * deck_a + 0.06 * girder,
        "deck_b": 1.0 * deck_b + 0.06 * girder,
        HOT_SPOT: 1.5 * beam * (1 + beam / 900) + 0.8 * girder,
    }
    warmth = _temperature(time + (start.timestamp() if start else random.uniform(0, 7 * _DAY)))
    channels = {
        gauge: strain + per_kelvin * warmth + random.normal(0, 0.25 * noise, len(time))
        for (gauge, strain), per_kelvin in zip(strains.items(), (-3.0, 2.0, 1.6, 0.8), strict=True)
    }
    channels["acceleration"] = acceleration + random.normal(0, 0.004 * noise, len(time))
    ordered = {channel: channels[channel] for channel in (*INPUTS, HOT_SPOT)}
    for gauge, row, gain in zip(FAST_LANE_INPUTS, (1, 3), (0.8, 1.2), strict=True) if lanes == 2 else ():
        strain = gain * (far[row] + 0.03 * near[row]) + 0.04 * girder
        ordered[gauge] = strain + 1.8 * warmth + random.normal(0, 0.25 * noise, len(time))
    units = dict.fromkeys(ordered, "µm/m") | {"acceleration": "m/s²"}
    labels = (
        Event(name, round(v.arrival - 0.03, 3), round(v.departure + 0.03, 3), v.label, lane=lane)
        for lane, vehicles in ([(None, slow)] if lanes == 1 else [("slow", slow), ("fast", fast)])
        for v in vehicles
    )
    recording = Recording.from_arrays(ordered, rate, units=units, name=name, start=start)
    return recording, Events(sorted(labels, key=lambda event: event.start))


def _lane(
    random: np.random.Generator,
    seconds: float,
    per_hour: float,
    mix: Mapping[str, float],
    speed: float,
    variety: float,
    fast: bool,
) -> list[_Vehicle]:
    """Vehicles that cross wholly within the recording. Heavy ones rarely overtake."""
    shares = np.array([mix[label] / (20 if fast and _KINDS[label].loads[0] > 30 else 1) for label in mix])
    vehicles: list[_Vehicle] = []
    clock = 0.5
    while per_hour:
        label = list(mix)[random.choice(len(mix), p=shares / shares.sum())]
        kind = _KINDS[label]
        gaps = np.array(kind.gaps) * random.uniform(0.93, 1.07, len(kind.gaps)) ** variety
        vehicle = _Vehicle(
            label,
            speed=kind.speed * random.uniform(0.85, 1.15) * (1.2 if fast else 1) * speed,
            behind=np.concatenate([[0], np.cumsum(gaps)]),
            loads=kind.loads
            * random.uniform(0.94, 1.06, len(kind.loads)) ** variety
            * random.uniform(kind.empty, 1),
            track=random.uniform(0.85, 1),
            arrival=clock + _HEADWAY + random.exponential(3600 / per_hour - 2 * _HEADWAY),
        )
        clock = vehicle.departure
        if clock > seconds - 1:
            break
        vehicles.append(vehicle)
    return vehicles


def _effects(vehicles: list[_Vehicle], time: Floats, rate: float, span: float) -> Floats:
    """Axle loads in kN through the influence lines of the girder, the three deck points and each mode."""
    effects = np.zeros((4 + len(_MODES), len(time)))
    for v in vehicles:
        reach = max(span / 2 / v.speed, 1)
        during = slice(max(int((v.arrival - reach) * rate), 0), int((v.departure + reach) * rate))
        place = _DECK_A + v.speed * (time[during, None] - v.arrival) - v.behind
        along = np.clip((place + (span - SPAN) / 2) / span, 0, 1)
        lines = [1 - np.abs(2 * along - 1)]
        for spot, width in ((_DECK_A, 0.35), (_CROSS_BEAM, 0.9), (_DECK_B, 0.35)):
            lines.append(v.track * np.exp(-0.5 * ((place - spot) / width) ** 2))
        lines += [np.sin(np.pi * waves * along) for _, _, waves in _MODES]
        effects[:, during] += np.array(lines) @ v.loads
    return effects


def _vibration(forces: Floats, rate: float, span: float) -> tuple[Floats, Floats]:
    """The first mode's motion beyond its static deflection (as a force in kN), and the acceleration."""
    motions = []
    for force, (frequency, damping, _) in zip(forces, _MODES, strict=True):
        turn = 2 * rate * np.tan(np.pi * min(frequency * (SPAN / span), 0.45 * rate) / rate)
        motions.append(
            signal.lfilter(*signal.bilinear([1, 0, 0], [1, 2 * damping * turn, turn**2], rate), force)
        )
    return -0.3 * motions[0], 0.012 * np.sum(motions, axis=0)


def _temperature(clock: Floats) -> Floats:
    """Kelvin above the mean: a daily swing, and weather that changes over five days."""
    turn = 2 * np.pi * clock / _DAY
    return np.asarray(5 * np.sin(turn - 0.75 * np.pi) + 3 * np.sin(turn / 5.3))
