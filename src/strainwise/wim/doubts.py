"""What speaks against a weight. Each doubt is a figure over its limit, so 1 is where a weight is marked."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from strainwise.events import Event
from strainwise.recording import Floats
from strainwise.wim.lanes import GROUP, AxleTrain, Influence, groups
from strainwise.wim.loads import Weighed

DOUBTFUL = 0.5
"""A vehicle whose confidence is below this has a doubtful weight."""

HEAVY = 75.0
"""Lorries and buses weigh more than so many kN."""

CERTAIN = 3.0
"""The size of a doubt that is a fact, such as missing data."""

_HEAVIEST_AXLE = 400.0  # kN, three times the most that a road allows
_QUEUE = 8.0  # m/s, below which the gap between two vehicles can be as short as a spacing within one
_FEWEST, _NEAREST = 5, 15  # lorries that together show a change of scale
_STEERING, _STEERING_FACTOR = 60.0, 1.6  # kN on a long lorry's first axle, which its payload hardly changes


def is_doubtful(vehicle: Event) -> bool:
    """Whether a weighed `vehicle` is marked. Example: `[v for v in vehicles if not is_doubtful(v)]`."""
    if (cause := dict(vehicle.other).get("doubt")) is not None:  # The confidence may be a classifier's.
        return bool(cause)
    return vehicle.confidence is not None and vehicle.confidence < DOUBTFUL


def confidence(doubt: float) -> float:
    return round(1 / (1 + float(doubt) ** 2), 4)


def gauges_over_detectors(vehicle: AxleTrain, weighed: Weighed) -> float:
    """The logarithm of the ratio of the two weights."""
    return math.log(max(weighed.loads.sum(), 0.1) / vehicle.loads.sum())


def is_imagined(vehicle: AxleTrain, weighed: Weighed, floor: float) -> bool:
    """Whether the detectors saw only a vehicle in another lane, or the bridge's vibration."""
    seen, weight = vehicle.loads.sum(), weighed.loads.sum()
    elsewhere = weighed.astray > 0.3 and (weight > 1.6 * seen or seen < HEAVY)
    return bool(elsewhere or (seen < HEAVY and weight < max(0.4 * seen, floor * len(vehicle.loads))))


def of_fit(vehicle: AxleTrain, weighed: Weighed, usual: Influence) -> dict[str, float]:
    """The doubts that the fits raise, by cause. A loose calibration widens the limits."""
    weight, (front, second, *_), rear = max(weighed.loads.sum(), 0.1), vehicle.places, vehicle.places[-1]
    apart = abs(gauges_over_detectors(vehicle, weighed))
    misfits = {
        "the axles do not explain the gauges": weighed.misfit / max(0.08, 4 * usual.gauge_misfit),
        "the axles do not explain the detectors": vehicle.misfit / max(0.25, 2.3 * usual.probe_misfit),
        "the vehicle is off its lane, or has another beside it": weighed.astray / 0.12,
        "the gauges and the detectors disagree on the weight": apart / max(0.3, 5 * usual.weight_scatter),
    }
    # A car's signal is small beside the noise, and its weight need not be known to a few percent.
    lenient = 1 / (1 + 0.2 * HEAVY / max(weight, vehicle.loads.sum()))
    odd = weight > HEAVY and (second - front < 1.45 or rear - front > 26)
    crushing = weighed.loads.max() > _HEAVIEST_AXLE
    queued = vehicle.speed < _QUEUE and len(groups(np.diff(vehicle.places).tolist())) > 3
    return {
        **{cause: lenient * size for cause, size in misfits.items()},
        "other traffic or noise hides the vehicle": weighed.deviation / (0.06 * weight + 2),
        "the axles are not those of one whole vehicle": CERTAIN if odd else 0,
        "in slow traffic these axles may be two vehicles": CERTAIN if queued else 0,
        "no axle is so heavy, so check the channels' unit": CERTAIN if crushing else 0,
        "the speed changes": abs(vehicle.speed_at(rear) - vehicle.speed_at(front)) / vehicle.speed / 0.2,
    }


def with_scale_checked(
    vehicles: Sequence[Event], ratios: Sequence[float], usual: Mapping[str, Influence]
) -> list[Event]:
    """The vehicles, marked where the lorries before and after them show a changed scale.

    That hides in the scatter of a single lorry. `ratios` are those of `gauges_over_detectors`.
    """
    checked, lanes = list(vehicles), [vehicle.lane or "" for vehicle in vehicles]
    shifts = np.array(ratios) - [usual[lane].weight_shift for lane in lanes]
    # A gauge may matter to one lane only, and a lane may have too few lorries of its own.
    for names in (*([name] for name in usual), [*usual]):
        own = [n for n, lane in enumerate(lanes) if lane in names]
        scatter = max(usual[name].weight_scatter for name in names)
        for cause, sizes in _of_scale([vehicles[n] for n in own], shifts[own], scatter).items():
            for k in np.flatnonzero(sizes > 1):
                checked[own[k]] = _marked(checked[own[k]], cause, sizes[k])
    return checked


def _of_scale(vehicles: Sequence[Event], shifts: Floats, usual_scatter: float) -> dict[str, Floats]:
    heavy = np.array([sum(v.axle_loads) > HEAVY for v in vehicles], bool)
    long = heavy & np.array([len(v.axle_loads) > 4 and v.spacings[0] > GROUP for v in vehicles], bool)
    shift, scatter = _round_each(shifts, heavy)
    steering, _ = _round_each(np.log([v.axle_loads[0] / _STEERING for v in vehicles]), long)
    return {
        "the gauges' scale has changed against the detectors'": (
            np.abs(shift) / np.maximum(0.12, 1.5 * np.maximum(scatter, usual_scatter))
        ),
        "the lorries' steering axles show a wrong scale": np.abs(steering) / math.log(_STEERING_FACTOR),
    }


def _round_each(values: Floats, chosen: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """The median and the deviation of the chosen values nearest to each value, or 0 if they are too few."""
    if chosen.sum() < _FEWEST:
        return np.zeros(len(values)), np.zeros(len(values))
    windows = sliding_window_view(values[chosen], min(_NEAREST, int(chosen.sum())))
    medians = np.median(windows, axis=1)
    deviations = np.median(np.abs(np.diff(windows)), axis=1)  # A step in the values does not widen this.
    nearest = (chosen.cumsum() - 1 - _NEAREST // 2).clip(0, len(windows) - 1)
    return medians[nearest], deviations[nearest]


def _marked(vehicle: Event, cause: str, doubt: float) -> Event:
    """The vehicle with a doubt that is over its limit, unless it has a greater one."""
    if not confidence(doubt) < min(DOUBTFUL, vehicle.confidence or 0):
        return vehicle
    other = tuple((dict(vehicle.other) | {"doubt": cause}).items())
    return replace(vehicle, confidence=confidence(doubt), other=other)
