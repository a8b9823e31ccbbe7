"""What speaks against a weight. Each doubt is a figure over its limit, so 1 is where a weight is marked."""

import math

from strainwise.events import Event
from strainwise.wim.lanes import AxleTrain, Influence
from strainwise.wim.loads import Weighed

DOUBTFUL = 0.5
"""A vehicle whose confidence is below this has a doubtful weight."""

HEAVY = 75.0
"""Lorries and buses weigh more than so many kN."""

CERTAIN = 3.0
"""The size of a doubt that is a fact, such as missing data."""


def is_doubtful(vehicle: Event) -> bool:
    """Whether a weighed `vehicle` is marked. Example: `[v for v in vehicles if not is_doubtful(v)]`."""
    if (cause := dict(vehicle.other).get("doubt")) is not None:  # The confidence may be a classifier's.
        return bool(cause)
    return vehicle.confidence is not None and vehicle.confidence < DOUBTFUL


def confidence(doubt: float) -> float:
    return round(1 / (1 + float(doubt) ** 2), 4)


def is_imagined(vehicle: AxleTrain, weighed: Weighed, floor: float) -> bool:
    """Whether the detectors saw only a vehicle in another lane, or the bridge's vibration."""
    seen, weight = vehicle.loads.sum(), weighed.loads.sum()
    elsewhere = weighed.astray > 0.3 and (weight > 1.6 * seen or seen < HEAVY)
    return bool(elsewhere or (seen < HEAVY and weight < max(0.4 * seen, floor * len(vehicle.loads))))


def of_fit(vehicle: AxleTrain, weighed: Weighed, usual: Influence) -> dict[str, float]:
    """The doubts that the fits raise, by cause. A loose calibration widens the limits."""
    weight, (front, second, *_), rear = max(weighed.loads.sum(), 0.1), vehicle.places, vehicle.places[-1]
    apart = abs(math.log(weight / vehicle.loads.sum()))
    misfits = {
        "the axles do not explain the gauges": weighed.misfit / max(0.08, 4 * usual.gauge_misfit),
        "the axles do not explain the detectors": vehicle.misfit / max(0.25, 2.3 * usual.probe_misfit),
        "the vehicle is off its lane, or has another beside it": weighed.astray / 0.12,
        "the gauges and the detectors disagree on the weight": apart / max(0.3, 5 * usual.weight_scatter),
    }
    # A car's signal is small beside the noise, and its weight need not be known to a few percent.
    lenient = weight / (weight + 0.2 * HEAVY)
    odd = weight > HEAVY and (second - front < 1.45 or rear - front > 26)
    return {
        **{cause: lenient * size for cause, size in misfits.items()},
        "other traffic or noise hides the vehicle": weighed.deviation / (0.06 * weight + 2),
        "the axles are not those of one whole vehicle": CERTAIN if odd else 0,
        "the speed changes": abs(vehicle.speed_at(rear) - vehicle.speed_at(front)) / vehicle.speed / 0.2,
    }
