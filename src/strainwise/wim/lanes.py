"""A lane as its user declares it, what the calibration learns about it, and a vehicle in it."""

from __future__ import annotations

import csv
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from strainwise.errors import StrainwiseError
from strainwise.modelfile import Schema, StoredArray
from strainwise.recording import Floats

STEP = 0.125
"""Metres between the points of an influence line."""

GROUP = 2.0
"""Axles up to so many metres apart form a group."""

SLOWEST, FASTEST = 2.0, 50.0  # m/s


@dataclass(frozen=True)
class Lane:
    """A lane's `name`, its axle detectors as a vehicle meets them, and their `distance` in m.

    Example: `Lane("east", "a", "b", 4.0) == Lane.parse("east:a,b,4.0")`
    """

    name: str
    first: str
    second: str
    distance: float

    def __post_init__(self) -> None:
        if not (self.name and self.first != self.second and 0.5 <= self.distance <= 20):
            raise StrainwiseError(
                f"Lane {self.name!r} needs a name, two different detectors, and their distance in metres "
                f"(0.5 to 20). It has {self.first!r}, {self.second!r} and {self.distance:g}."
            )

    @classmethod
    def parse(cls, text: str) -> Lane:
        """Read `NAME:FIRST,SECOND,METRES`. Double quotes keep a comma inside a channel's name."""
        name, _, rest = text.partition(":")
        try:
            first, second, metres = (cell.strip() for cell in next(csv.reader([rest], skipinitialspace=True)))
            distance = float(metres.removesuffix("m"))
        except (ValueError, csv.Error):
            raise StrainwiseError(
                f"Cannot read the lane {text!r}. Write NAME:FIRST,SECOND,METRES, such as 1:axle_a,axle_b,4.0"
            ) from None
        return cls(name.strip(), first, second, distance)


class Influence(Schema):
    """How the channels respond to the axles of one lane. The gauges come first among the channels.

    The lane's probes are the signals in which its axles are sought: the two detectors, and on a short span
    the gauges under the lane. Each is scaled to read kN under a single axle.
    """

    lines: StoredArray
    """[channel, point]: the response to 1 kN, from `start` metres past the first detector."""
    start: float
    probes: StoredArray
    """[probe, channel]: the channels' weights in each probe."""
    mixing: StoredArray
    """[probe, probe]: takes out of each probe the error that it shares with those after it: vibration."""
    whitening: StoredArray
    """[probe, tap]: filters that make the errors of the probes even along the road."""
    lag: float
    """Metres that a vehicle goes between the signals of the two detectors."""
    floor: float
    """The lightest axle that stands out of the noise, in kN."""
    summing: StoredArray
    """[gauge]: the gauges' weights in their sum: about 1 or -1, and 0 for one that is only noise."""
    shares: StoredArray
    """[gauge]: each gauge's part in a weight."""
    wander: StoredArray
    """[gauge, gauge]: the covariance of the gauges' relative responses from one vehicle to the next."""
    # What was usual on the calibration runs. Misfits are shares of the signal, and scatters of a load.
    probe_misfit: float = 0.0
    gauge_misfit: float = 0.0
    weight_shift: float = 0.0
    """The logarithm of the gauges' weight over the weight that the probes give."""
    weight_scatter: float = 0.0
    """The deviation of that logarithm."""
    axle_scatter: float = 0.06
    """Of the axles' shares in the weight, as the probes give them."""

    @cached_property
    def breadth(self) -> float:
        """The area under the summed gauges' line over its peak, in m: about half of the span."""
        line = np.maximum(self.summing @ self.lines[: len(self.summing)], 0)
        return float(STEP * line.sum() / line.max())

    @property
    def end(self) -> float:
        return self.start + STEP * (len(self.lines[0]) - 1)


@dataclass(frozen=True, eq=False)
class AxleTrain:
    """Axles that meet the first detector of a lane when the vehicle has gone `places` metres from `time`."""

    lane: int
    time: float
    speed: float
    acceleration: float
    places: Floats
    loads: Floats
    misfit: float = 0.0

    def speed_at(self, metres: float) -> float:
        """A change of speed is measured near the detectors only, so it is not followed far."""
        squared = self.speed**2 + 2 * self.acceleration * metres
        return math.sqrt(min(max(squared, self.speed**2 / 4), 4 * self.speed**2))

    def reaches(self, metres: float) -> float:
        """The time at which the vehicle has gone so far."""
        return self.time + 2 * metres / (self.speed + self.speed_at(metres))

    def gone(self, times: Floats) -> Floats:
        """The inverse of `reaches`."""
        since = times - self.time
        speeds = self.speed + self.acceleration * since / 2
        return np.asarray(since * np.minimum(np.maximum(speeds, 0.75 * self.speed), 1.5 * self.speed))


def groups(spacings: Sequence[float]) -> list[slice]:
    """The single axles and the groups of a vehicle."""
    ends = [0, *(i + 1 for i, spacing in enumerate(spacings) if spacing > GROUP), len(spacings) + 1]
    return [slice(a, b) for a, b in pairwise(ends)]
