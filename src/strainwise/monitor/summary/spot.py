"""What the ledger says of one hot spot."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from strainwise.fatigue.kernel import Values
from strainwise.monitor.life import Life
from strainwise.monitor.site import HotSpot
from strainwise.monitor.summary.damage import Damage
from strainwise.results import AtLeast


@dataclass(frozen=True)
class WhatIf:
    """The `life` under a `measure` that would have kept so many of the counted `vehicles` away."""

    measure: str
    vehicles: int
    life: Life


@dataclass(frozen=True, eq=False)
class Worst:
    """A passage with its damage, largest cycle and weight. `waveform` has rows of seconds and of stress."""

    start: float
    end: float
    label: str
    file: str
    damage: float
    range: float
    tonnes: float
    waveform: Values | None

    @property
    def own_range(self) -> float | None:
        """The range within the passage. Its largest cycle may close later, and be larger."""
        return (
            None
            if self.waveform is None
            else float(np.nanmax(self.waveform[1]) - np.nanmin(self.waveform[1]))
        )


@dataclass(frozen=True, eq=False, repr=False)
class SpotSummary:
    """`factors` bound the true damage over the booked, and are (1, 1) for a measured channel.

    The life is `withheld` if a doubt, and not just a lack of data, allows none. `left_out` has seconds by
    kind, and `spans` the kind, start and end of the first few in each part.
    """

    settings: HotSpot
    detail: Damage
    damage: float
    by_class: dict[str, float]
    availability: float
    factors: tuple[float, float]
    life: Life
    withheld: bool
    what_if: WhatIf | None
    left_out: dict[str, float]
    spans: list[tuple[str, float, float]]
    worst: list[Worst]

    def __repr__(self) -> str:
        return f"<SpotSummary {self.name}: damage {self.damage:.4g}, life {self.life}>"

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def outside_share(self) -> float:
        return self.detail.outside / self.damage if self.damage else 0.0

    @property
    def suspect_share(self) -> float:
        return self.detail.suspect / self.damage if self.damage else 0.0

    @property
    def lower_bound(self) -> bool:
        return self.suspect_share >= 0.01

    @property
    def largest_range(self) -> float:
        return float(self.detail.ranges.max(initial=0))

    @property
    def years_gained(self) -> float | None:
        if self.what_if is None or self.what_if.life.years is None or self.life.years is None:
            return None
        return self.what_if.life.years - self.life.years

    def shown_damage(self) -> float:
        return AtLeast(self.damage) if self.lower_bound else self.damage
