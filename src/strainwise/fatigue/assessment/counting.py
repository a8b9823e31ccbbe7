"""Count screened samples block by block, and close the cycles that span blocks, files and gaps at the end."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from strainwise.dsp.screening.flags import MISSING, STEP, Flags, Screened, Screening, blanked
from strainwise.dsp.screening.flaws import AROUND
from strainwise.fatigue.assessment import attribution
from strainwise.fatigue.assessment.attribution import POINT, Points
from strainwise.fatigue.cycles import pairs, residue_pairs
from strainwise.fatigue.kernel import Indices, Values

MATERIAL = 0.05
"""The share of the damage from which a doubt matters."""
_AFTER_GAP = MISSING  # No turning point is missing, so there the flag marks the first one after a gap.
_SHORTEST = 64  # samples after a gap that show the signal's level


@dataclass(frozen=True, eq=False)
class Booked:
    """Cycles, each with its passage, its time and the flags of both its turning points.

    Those lie at `start` and `end`. `rises` is how often an entry passes upwards through its range.
    """

    range: Values
    mean: Values
    count: Values
    time: Values
    passage: Indices
    flags: Flags
    start: Values
    end: Values
    rises: Values

    @classmethod
    def between(cls, a: Points, b: Points, count: float = 1.0) -> Booked:
        size, mean = np.abs(a["value"] - b["value"]), (a["value"] + b["value"]) / 2
        passage, time = attribution.owners(a, b)
        counts, flags = np.full(len(a), count), a["flags"] | b["flags"]
        rises = (b["value"] > a["value"]).astype(np.float64) if count == 0.5 else counts
        return cls(size, mean, counts, time, passage, flags, a["time"], b["time"], rises)

    @classmethod
    def join(cls, parts: Sequence[Booked]) -> Booked:
        if len(parts) == 1:
            return parts[0]
        parts = parts or [cls.between(*np.empty((2, 0), POINT))]
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def count(block: Screened, left_out: int, passages: ArrayLike = ()) -> tuple[Booked, Points]:
    """The cycles that close within a block's core, and the turning points that stay open.

    Samples with a flag in `left_out` are passed over. `passages` are (start, end) rows on the block's clock.
    No cycle closes across a step or a long hole, since only the whole record shows whether that was load.
    """
    skipped = block.flags & (left_out & ~STEP)
    values = np.asarray(blanked(block.values, skipped), np.float64)
    owner = attribution.passage_of_samples(passages, block.time, block.rate, len(values))

    def points(at: Indices) -> Points:
        found = np.empty(len(at), POINT)
        found["value"], found["time"] = values[at], block.time + at / block.rate
        found["passage"], found["flags"] = owner[at], block.flags[at] & ~np.uint8(STEP)
        found["rest"] = attribution.resting_levels(values, block.rate, at)
        return found

    closed, residues = [], [np.empty(0, POINT)]
    for rows, mark in _pieces(block, skipped):
        a, b, left = (at + rows.start if isinstance(rows, slice) else rows[at] for at in pairs(values[rows]))
        passage = owner[a]
        shared = np.flatnonzero(passage != owner[b])
        passage[shared] = attribution.owners(points(a[shared]), points(b[shared]))[0]
        one, other = values[a], values[b]
        time, flags = block.time + a / block.rate, block.flags[a] | block.flags[b]
        ones, end = np.ones(len(a)), block.time + b / block.rate
        closed.append(
            Booked(np.abs(one - other), (one + other) / 2, ones, time, passage, flags, time, end, ones)
        )
        residues.append(points(left))
        residues[-1]["flags"][0] |= mark
    return Booked.join(closed), np.concatenate(residues)


def _pieces(block: Screened, skipped: NDArray[np.integer]) -> Iterator[tuple[slice | Indices, int]]:
    """The core's counted samples between steps and long holes, each with the mark for its first point."""
    first, end = block.core.start, block.core.stop
    earlier = np.flatnonzero(skipped[max(first - AROUND, 0) : first][::-1] == 0)
    if not (skipped[first:end].any() or (block.flags[first:end] & STEP).any()):
        if first < end:
            yield block.core, _AFTER_GAP * (not len(earlier) and end - first >= _SHORTEST)
        return
    rows = first + np.flatnonzero(skipped[first:end] == 0)
    after_gap = np.diff(rows, prepend=first - 1 - earlier[0] if len(earlier) else -2 * AROUND) > AROUND
    stepped = block.flags[rows] & STEP > 0
    for a, b in pairwise(np.unique([0, *np.flatnonzero(after_gap | stepped), len(rows)])):
        yield rows[a:b], STEP if stepped[a] else _AFTER_GAP * int(after_gap[a] and b - a >= _SHORTEST)


def close(points: Points, cuts: ArrayLike = (), rule: str = "half") -> Booked:
    """Count open points in time order. The count ends before each index in `cuts`, and begins anew."""
    parts = []
    for chain in np.split(points, np.unique(np.asarray(cuts, np.int64))):
        a, b, left = pairs(chain["value"])
        first, second, weight = residue_pairs(chain["value"][left], rule)
        parts += [
            Booked.between(chain[a], chain[b]),
            Booked.between(chain[left[first]], chain[left[second]], weight),
        ]
    return Booked.join(parts)


def rezeros(points: Points, screening: Screening, declared: ArrayLike = ()) -> Indices:
    """The open points before which the gauge seems to have got a new zero, apart from those `declared`.

    A load that is put on is taken off again. So a re-zero is a step, or an outsized jump across a gap, to a
    level that the record has on one side only.
    """
    known = {0, *np.asarray(declared, np.int64).tolist()}
    marks = np.setdiff1d(np.flatnonzero(points["flags"] & (STEP | _AFTER_GAP)), list(known))
    if "step" in screening.keep or not len(marks):
        return marks[:0]
    stepped, values = points["flags"][marks] & STEP > 0, points["value"]
    old, new = (np.where(stepped, values[at], points["rest"][at]) for at in (marks - 1, marks))
    jumps = new - old
    gaps = np.sort(np.abs(jumps[~stepped]))[::-1]  # The temperature changes in every gap.
    usual = gaps[max(2, len(gaps) // 10)] if len(gaps) > 2 else 0.0
    suspect = stepped | (np.abs(jumps) > 3 * usual)
    marks, stepped, jumps, middles = (each[suspect] for each in (marks, stepped, jumps, (old + new) / 2))
    offsets = np.cumsum([0, *jumps])

    found = marks[stepped].tolist() if "step" in screening.exclude else []
    chains = list(pairwise(sorted({*known, *found, len(points)})))
    while chains:
        first, end = chains.pop()
        own, chain = np.flatnonzero((first < marks) & (marks < end)), values[first:end]
        at, rises = marks[own] - first, jumps[own] > 0
        high, low = (pick.accumulate(chain)[at - 1] for pick in (np.maximum, np.minimum))
        later_high, later_low = (pick.accumulate(chain[::-1])[::-1][at] for pick in (np.maximum, np.minimum))
        one_sided = (np.where(rises, high, later_high) < middles[own]) | (
            np.where(rises, later_low, low) > middles[own]
        )
        # Across a gap, the level may also have wandered as far as it does within a stretch.
        one_sided &= stepped[own] | (np.abs(jumps[own]) > np.minimum(high - low, later_high - later_low))
        for k in own[one_sided]:
            # A staircase of loads comes back to a level that it has had.
            if np.abs(offsets[: k + 1, None] - offsets[k + 1 :]).min() > abs(jumps[k]) / 5:
                found.append(marks[k])
                chains += [(first, marks[k]), (marks[k], end)]
                break
    return np.sort(np.array(found, np.int64))


def spikes_in_doubt(screening: Screening, spikes: int, rate: float, damage: float, more: float) -> bool:
    """Whether only the user can know: at a low rate, many spikes may be the passages themselves."""
    return "spike" not in screening.exclude and rate < 50 and spikes >= 10 and more > MATERIAL * damage
