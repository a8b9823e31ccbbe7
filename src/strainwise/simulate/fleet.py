"""The vehicles that cross the simulated weighing bridges."""

from dataclasses import dataclass

import numpy as np

# A class's share, and its builds: the spacings in m, and the axle loads in kN when fully laden.
FLEET: dict[str, tuple[float, list[tuple[tuple[float, ...], tuple[float, ...]]]]] = {
    "car": (0.48, [((2.65,), (10, 8.5))]),
    "van": (0.14, [((3.5,), (17, 20))]),
    "car_trailer": (0.03, [((2.7, 4.0), (10, 10, 11))]),
    "bus": (0.03, [((6.1,), (65, 115)), ((6.3, 1.45), (70, 110, 60))]),
    "lorry": (
        0.11,
        [((4.4,), (65, 110)), ((4.0, 1.35), (72, 105, 85)), ((1.8, 2.7, 1.35), (72, 72, 95, 95))],
    ),
    "lorry_trailer": (
        0.05,
        [((4.7, 1.35, 4.7, 5.0), (70, 100, 70, 80, 80)), ((5.1, 6.0, 1.75), (70, 112, 88, 88))],
    ),
    "articulated": (
        0.16,
        [
            ((3.7, 5.7, 1.31, 1.31), (72, 112, 75, 75, 75)),
            ((3.8, 5.4, 1.31, 1.31), (72, 115, 80, 80, 80)),
            ((3.7, 6.8, 1.35), (70, 110, 90, 90)),
            ((3.1, 1.35, 5.2, 1.31, 1.31), (68, 85, 85, 72, 72, 72)),
        ],
    ),
}
LORRIES = ("lorry", "lorry_trailer", "articulated")


@dataclass(frozen=True)
class Crossing:
    """A vehicle whose first axle meets its lane's first detector at `time`, at `speed` m/s."""

    label: str
    lane: int
    time: float
    speed: float
    spacings: tuple[float, ...]
    loads: tuple[float, ...]
    offset: float = 0.0  # m from the middle of the lane
    acceleration: float = 0.0  # m/s²

    def reaches(self, metres: float) -> float:
        """When the vehicle has gone so far from the first detector."""
        speed = np.sqrt(max(self.speed**2 + 2 * self.acceleration * metres, 0))
        return float(self.time + 2 * metres / (self.speed + speed))


def draw(
    random: np.random.Generator,
    label: str,
    lane: int,
    time: float,
    speed: float,
    wander: float,
    overtaking: bool,
) -> Crossing:
    """A vehicle of the class `label`, or of any, where lorries go at `speed`. Few of them overtake."""
    shares = np.array([share / (5 if overtaking and k in LORRIES else 1) for k, (share, _) in FLEET.items()])
    label = label or str(random.choice(list(FLEET), p=shares / shares.sum()))
    builds = FLEET[label][1]
    spacings, laden = map(np.array, builds[random.integers(len(builds))])
    light = laden[0] < 30
    # The payload rests on the rear axles. The axles of a group keep their spacing within centimetres.
    payload = random.uniform(0.7 if light else 0.3, 1.05) ** np.where(np.arange(len(laden)), 1, 0.3)
    spacings = spacings * (1 + random.uniform(-1, 1, len(spacings)) * np.where(spacings < 2, 0.04, 0.1))
    return Crossing(
        label,
        lane,
        time,
        speed * random.uniform(0.85, 1.15) * (1.2 if light else 1) * (1.1 if overtaking else 1),
        tuple(spacings.round(2).tolist()),
        tuple((laden * payload * random.uniform(0.92, 1.08, len(laden))).round(1).tolist()),
        random.normal(0, wander),
        random.normal(0, 0.15 * min(speed / 15, 1) ** 2),
    )
