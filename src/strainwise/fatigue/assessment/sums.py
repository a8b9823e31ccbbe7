"""What is kept of a channel's cycles: sums, histograms and the worst few, or all of them on request."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from strainwise.dsp.screening.flags import KINDS
from strainwise.fatigue.assessment.counting import Booked
from strainwise.fatigue.assessment.inputs import Record
from strainwise.fatigue.histograms import Histograms
from strainwise.fatigue.kernel import Values
from strainwise.fatigue.spectrum import condense
from strainwise.fatigue.stress import Detail
from strainwise.results import Table

_WORST = 10


class Sums:
    """`by_passage` has a last entry for no passage. With `listed`, every cycle is kept."""

    def __init__(self, detail: Detail, passages: int, bins: int, listed: bool) -> None:
        self.detail, self.histograms = detail, Histograms(bins)
        self.cycles = self.damage = self.largest = self.power = 0.0
        self.by_passage = np.zeros(passages + 1)
        self.by_kind: dict[str, float] = defaultdict(float)
        self.spectrum: tuple[Values, Values] = np.empty(0), np.empty(0)
        self._worst: Values = np.empty((6, 0))
        self._listed = [self._worst] if listed else None

    def add(self, cycles: Booked) -> float:
        """Return the damage of these cycles."""
        ranges, curve = self.detail.stress(cycles.range, cycles.mean), self.detail.curve
        damage = curve.damage_of_ranges(ranges) * cycles.count
        self.cycles, self.damage = self.cycles + float(cycles.count.sum()), self.damage + float(damage.sum())
        self.largest = max(self.largest, float(ranges.max(initial=0)))
        self.power += float((cycles.count * ranges**curve.slope).sum())
        np.add.at(self.by_passage, cycles.passage, damage)
        for kind in ("clipped", "spike", "marker"):
            self.by_kind[kind] += float(damage[cycles.flags & KINDS[kind] > 0].sum())
        self.spectrum = condense(
            np.append(self.spectrum[0], ranges), np.append(self.spectrum[1], cycles.count)
        )[:2]

        factor = self.detail.scale.factor
        ranges, means = cycles.range * abs(factor), cycles.mean * factor
        rises = cycles.rises if factor > 0 else 2 * cycles.count - cycles.rises
        self.histograms.add(ranges, means, cycles.count, rises, damage)
        columns = ranges, means, cycles.count, damage, cycles.start, cycles.end
        if self._listed is not None:
            self._listed.append(np.array(columns))
        rivals = np.flatnonzero(damage > (self._worst[3, -1] if self._worst.shape[1] == _WORST else 0))
        if len(rivals) > _WORST:
            rivals = rivals[np.argpartition(-damage[rivals], _WORST)[:_WORST]]
        both = np.hstack([self._worst, [column[rivals] for column in columns]])
        self._worst = both[:, np.argsort(-both[3], kind="stable")[:_WORST]]
        return float(damage.sum())

    def worst(self, record: Record) -> Table:
        return _located(self._worst, record)

    def listed(self, record: Record) -> Table | None:
        if self._listed is None:
            return None
        cycles = np.hstack(self._listed)
        return _located(cycles[:, np.lexsort((cycles[5], cycles[4]))], record)


def _located(cycles: Values, record: Record) -> Table:
    """Each turning point is timed from the first sample of its own file."""
    columns = dict(zip(("range", "mean", "count", "damage"), cycles, strict=False))
    for key, times in zip(("start", "end"), cycles[4:], strict=True):
        columns[f"{key}_file"], offsets = record.locate(times + 1e-7)
        columns[key] = np.round(times - offsets, 7) + 0.0
    return Table.of_columns(columns)
