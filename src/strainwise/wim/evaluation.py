"""Weighed vehicles beside their static loads."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from strainwise.errors import StrainwiseError
from strainwise.events import Event
from strainwise.results import Percent, Result, Table, plain
from strainwise.wim.doubts import is_doubtful
from strainwise.wim.lanes import Lane, groups

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

QUANTITIES = {
    "gross_weight": "gross weight",
    "gross_weight_sound": "gross weight, not doubtful",
    "groups": "axle groups",
    "single_axles": "single axles",
    "speed": "speed",
}


@dataclass(frozen=True, repr=False)
class WeighingScores(Result):
    """Each known vehicle in `pairs` beside its weighing, or `None` if it was missed.

    `extra` are the weighed vehicles that the table does not list. Errors are shares of the known value.

    Example: `model.evaluate("test", "vehicles.csv").as_dict()["gross_weight"]["bias"]`
    """

    pairs: Sequence[tuple[Event, Event | None]]
    extra: Sequence[Event] = ()

    @property
    def found(self) -> list[tuple[Event, Event]]:
        """The pairs whose vehicle was weighed."""
        return [(known, weighed) for known, weighed in self.pairs if weighed]

    def compared(self, quantity: str) -> list[tuple[float, float]]:
        """Known and measured values of one of `QUANTITIES`. Axles count where their number is right."""
        if quantity == "speed":
            return [(k.speed, w.speed) for k, w in self.found if k.speed and w.speed]
        if quantity.startswith("gross_weight"):
            own = (pair for pair in self.found if quantity == "gross_weight" or not is_doubtful(pair[1]))
            return [(sum(k.axle_loads), sum(w.axle_loads)) for k, w in own]
        return [
            (sum(k.axle_loads[group]), sum(w.axle_loads[group]))
            for k, w in self.found
            if len(k.axle_loads) == len(w.axle_loads)
            for group in groups(k.spacings)
            if (group.stop - group.start > 1) == (quantity == "groups")
        ]

    def figures(self, quantity: str) -> dict[str, Any]:
        """The `count`, `bias` (mean error), `scatter` (its deviation), and the error that 95 % keep to."""
        errors = np.array([measured / known - 1 for known, measured in self.compared(quantity)])
        return {
            "count": len(errors),
            "bias": Percent(errors.mean()) if len(errors) else None,
            "scatter": Percent(errors.std(ddof=1)) if len(errors) > 1 else None,
            "within_95": Percent(np.quantile(np.abs(errors), 0.95)) if len(errors) else None,
        }

    def as_dict(self) -> dict[str, Any]:
        """All figures. In `within_5_percent` and `right_axles`, a missed vehicle counts as wrong."""
        found, count = self.found, len(self.pairs)
        close = sum(abs(w / k - 1) <= 0.05 for k, w in self.compared("gross_weight"))
        return {
            "vehicles": count,
            "missed": count - len(found),
            "doubtful": sum(is_doubtful(weighed) for _, weighed in found),
            "extra": len(self.extra),
            "within_5_percent": close / count,
            "right_axles": sum(len(k.axle_loads) == len(w.axle_loads) for k, w in found) / count,
            **{quantity: plain(self.figures(quantity)) for quantity in QUANTITIES},
        }

    def headline(self) -> str:
        return (
            "{vehicles} known vehicles: {within_5_percent:.1%} within 5 % of their weight, "
            "{right_axles:.1%} with the right number of axles. "
            "{missed} missed, {doubtful} doubtful, {extra} weighed but not listed."
        ).format(**self.as_dict())

    def as_table(self) -> Table:
        rows = [[title, *self.figures(quantity).values()] for quantity, title in QUANTITIES.items()]
        return Table(["quantity", "count", "bias", "scatter", "95 % within"], [row for row in rows if row[1]])

    def plot(self) -> Figure:
        """Weighed against static gross weight, and the errors of vehicles, groups and single axles."""
        from strainwise.charts import joined
        from strainwise.wim.charts import against_static

        return joined(against_static(self), 2)


def known_vehicles(rows: Iterable[Event], lanes: Sequence[Lane]) -> list[Event]:
    """The rows of the declared lanes, each checked."""
    names, known = {lane.name for lane in lanes}, []
    for row in rows:
        loads, spacings = row.axle_loads, row.spacings
        if row.lane is None or len(loads) < 2 or len(spacings) != len(loads) - 1:
            fault = "needs a lane, axle_loads for two or more axles, and spacings with one entry fewer"
        elif not (min(loads) > 0 and max(loads) < 1000):
            fault = f"has an axle load of {max(loads) if min(loads) > 0 else min(loads):g}. Give loads in kN"
        elif not (min(spacings) > 0.3 and max(spacings) < 40):
            fault = (
                f"has the spacings {' '.join(f'{s:g}' for s in spacings)}. Give them in m, from axle to axle"
            )
        else:
            known += [row] if row.lane in names else []
            continue
        raise StrainwiseError(f"{row.file}: the vehicle at {row.start:g} s {fault}.")
    return known


def matched(known: Sequence[Event], weighed: Sequence[Event]) -> list[tuple[int, int]]:
    """Pairs of indices, one to one, in one file and lane. Known times are rough, so the best overlap wins."""
    places = defaultdict(list)
    for j, event in enumerate(weighed):
        places[event.file, event.lane].append((event.start, event.end, j))
    tables, offers = {key: np.array(rows) for key, rows in places.items()}, []
    for i, event in enumerate(known):
        starts, ends, numbers = tables.get((event.file, event.lane), np.empty((0, 3))).T
        shared = np.minimum(ends, event.end + 0.3) - np.maximum(starts, event.start - 0.3)
        union = np.maximum(ends, event.end) - np.minimum(starts, event.start)
        offers += [(-shared[k] / union[k], i, int(numbers[k])) for k in np.flatnonzero(shared > 0)]
    pairs: dict[int, int] = {}
    taken = set()
    for _, i, j in sorted(offers):
        if i not in pairs and j not in taken:
            pairs[i] = j
            taken.add(j)
    return sorted(pairs.items())
