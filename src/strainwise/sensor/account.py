"""The damage of a prediction, and how far to trust it."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from strainwise.channel import MOSTLY_OUTSIDE, Doubt, Verdict, worst
from strainwise.events import Events
from strainwise.fatigue import rainflow
from strainwise.recording import Floats
from strainwise.results import Percent, Result, Table
from strainwise.sensor.training_range import Watch

_NOTABLE = 0.1  # a share of the damage or the time


@dataclass(frozen=True)
class PredictedDamage:
    """An output's predicted pseudo-damage, a 90 % interval for the real one, and the flagged share.

    `verdict` is the sensor's, or a worse one if there is a `doubt` about this recording's inputs.
    """

    name: str
    pseudo_damage: float
    low: float
    high: float
    outside_share: float
    verdict: Verdict
    doubt: Doubt | None = None


def judged(verdict: Verdict, outside: float, clipped: bool, unsettled: float) -> tuple[Verdict, Doubt | None]:
    """The verdict on a recording, by the shares of flagged damage and of time soon after a gap."""
    if outside > _NOTABLE:
        return worst([verdict, "unfit" if outside > MOSTLY_OUTSIDE else "marginal"]), "outside training"
    if clipped or unsettled > _NOTABLE:
        return worst([verdict, "marginal"]), "input clipped" if clipped else "many gaps"
    return verdict, None


@dataclass(frozen=True, repr=False)
class Account(Result):
    """How far to trust the prediction of one recording.

    >>> predicted, account = sensor.assess("service.rsp")
    >>> account.outside.counts(), account.damage[0].low, account.cautions()
    """

    rows: int
    missing_rows: int
    segments: int
    outside: Events
    """Spans outside the training range, labelled "amplitude", "slow", "combination" or "frequency"."""
    outside_time_share: float
    damage: tuple[PredictedDamage, ...]
    screening: str = ""
    """What the screening has left out of the inputs or found clipped, in words."""
    unsettled_share: float = 0.0
    """The share of the time that lies within the sensor's `settling` of a segment's start."""

    def headline(self) -> str:
        return f"{self.rows} rows, {self.outside_time_share:.1%} of the time outside the training range"

    def as_table(self) -> Table:
        rows = [
            (d.name, d.pseudo_damage, d.low, d.high, Percent(d.outside_share), verdict)
            for d in self.damage
            for verdict in [f"{d.verdict} ({d.doubt})" if d.doubt else d.verdict]
        ]
        return Table(("channel", "pseudo-damage", "90 % from", "to", "outside training", "verdict"), rows)

    def as_dict(self) -> dict[str, Any]:
        spans = [{"start": e.start, "end": e.end, "cause": e.label} for e in self.outside]
        return {**vars(self), "outside": spans, "damage": [asdict(damage) for damage in self.damage]}

    def cautions(self) -> list[str]:
        """What a reader of the prediction must be told."""
        notes = []
        if self.missing_rows:
            notes.append(
                f"{self.missing_rows} of {self.rows} rows have a missing or dead input, and no prediction."
            )
        notes += filter(None, [self.screening])
        if self.segments > 1:
            notes.append(
                f"There are {self.segments} unbroken segments, and the sensor starts anew in each. It is not "
                f"yet settled for {self.unsettled_share:.1%} of the time, so the damage may be too low."
            )
        if self.outside:
            shares = ", ".join(f"{d.outside_share:.1%} of the damage of {d.name!r}" for d in self.damage)
            notes.append(
                f"The inputs leave the training range {self.outside_time_share:.1%} of the time, first at "
                f"{self.outside[0].start:g} s. That gives {shares}, and the sensor is not validated there."
            )
        if "slow" in self.outside.counts():
            notes.append(
                "An input has a slow swing or a step, which the sensor takes for drift. If it is load, fit "
                "again on recordings that hold such loads, and widen the band if there is one."
            )
        return notes


class DamageCount:
    """A predicted channel's pseudo-damage, and the part from cycles that turn outside the training range."""

    def __init__(self, slope: float, watch: Watch) -> None:
        self._slope, self._watch, self._rows = slope, watch, 0
        self._open, self._open_at = np.empty(0), np.empty(0, np.int64)
        self._sums = np.zeros(2)
        # Start, end and damage of the open half cycles, and of whole ones in rows not yet decided.
        self._halves = self._waiting = np.empty((3, 0))

    def push(self, y: Floats) -> None:
        at = np.concatenate([self._open_at, self._rows + np.arange(len(y))])
        cycles = rainflow(np.concatenate([self._open, y]))
        self._open, self._open_at, self._rows = cycles.residue, at[cycles.residue_at], self._rows + len(y)
        new = np.stack([at[cycles.start], at[cycles.end], cycles.count * cycles.range**self._slope])
        whole = np.hstack([self._waiting, new[:, cycles.count == 1]])
        ready = whole[1] < self._watch.decided
        self._sums += self._added(whole[:, ready])
        self._halves, self._waiting = new[:, cycles.count != 1], whole[:, ~ready]

    def totals(self) -> tuple[float, float]:
        """All damage so far, and the flagged part."""
        damage, flagged = self._sums + self._added(np.hstack([self._waiting, self._halves]))
        return float(damage), float(flagged)

    def _added(self, cycles: Floats) -> Floats:
        edges = [edge for span in self._watch.spans for edge in span[:2]]
        flagged = (np.searchsorted(edges, cycles[:2], "right") % 2).any(0)
        return np.array([cycles[2].sum(), cycles[2, flagged].sum()])
