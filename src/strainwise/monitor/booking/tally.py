"""Count one hot spot in one part, and reduce its cycles to what the ledger keeps."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from strainwise.dsp.screening.flags import (
    DEAD,
    MISSING,
    OUTSIDE,
    SPIKE,
    Findings,
    Screened,
    Screening,
    blanked,
)
from strainwise.dsp.spans import runs
from strainwise.events import Event
from strainwise.fatigue.assessment import counting
from strainwise.fatigue.assessment.attribution import NO_PASSAGE, POINT, Points
from strainwise.fatigue.assessment.counting import Booked
from strainwise.fatigue.assessment.joining import united
from strainwise.fatigue.kernel import Values
from strainwise.fatigue.multirain import pseudo_damage
from strainwise.fatigue.spectrum import condense
from strainwise.fatigue.stress import Detail
from strainwise.monitor.booking.records import OUTLINE, SHARE, SPECTRUM, Evidence, Tally, Waveform, group
from strainwise.monitor.site import HotSpot

_WAVEFORMS = 30  # of a part's passages, which is more than a report shows
_LISTED = 10  # spans of a part that are left out
_OUTLINED, _SMALLEST = 8, 0.05  # cycles for each passage at most, and their share of the largest range
_NEAR = 2.0  # seconds from a passage, within which the next span or the ringing still answers to it
_SLOTS = 8  # in the profile of a burst


def tally(
    blocks: Sequence[Screened],
    sources: Sequence[Screened],
    screening: Screening,
    zero: float,
    spot: HotSpot,
    unit: str | None,
    passages: Sequence[Event],
    classes: Sequence[str],
) -> Tally:
    """`blocks` are the hot spot's signal, and `sources` what it rests on. Times count from `zero`."""
    spans, detail = np.array([(p.start, p.end) for p in passages]), spot.detail(unit)
    counted = [counting.count(block, screening.left_out, spans) for block in blocks]
    cycles = Booked.join([closed for closed, _ in counted])
    residue = np.concatenate([np.empty(0, POINT), *(points for _, points in counted)])
    residue["time"] += zero

    stress = detail.stress(cycles.range, cycles.mean)
    damage, ranges = detail.curve.damage_of_ranges(stress), stress / abs(detail.scale.factor)
    numbers = np.array([*(classes.index(p.label) for p in passages), NO_PASSAGE])
    groups = group(numbers[cycles.passage], cycles.flags)
    spectrum = np.rec.fromarrays(condense(ranges, cycles.count, groups), dtype=SPECTRUM)
    sums, largest = np.zeros((2, len(passages) + 1))  # The last entry is for no passage.
    np.add.at(sums, cycles.passage, damage)
    np.maximum.at(largest, cycles.passage, ranges)
    shares = np.rec.fromarrays([sums[:-1], largest[:-1]], dtype=SHARE)
    by_group = np.bincount(groups, damage).astype(np.float64)
    seconds = sum(np.count_nonzero(b.flags[b.core] & screening.left_out == 0) / b.rate for b in blocks)
    evidence = _evidence(blocks, sources, screening.left_out, detail, by_group, residue, zero)
    # A heavy passage's largest cycle is often still open.
    np.maximum.at(largest, residue["passage"], np.abs(residue["value"] - residue["rest"]))
    waveforms = _waveforms(blocks, screening.left_out, passages, largest[:-1])
    outline = _outline(blocks, cycles, residue["time"] - zero, spans)
    return Tally(
        seconds, unit, spot.assessment, by_group, spectrum, shares, residue, waveforms, evidence, outline
    )


def _outline(blocks: Sequence[Screened], cycles: Booked, open_at: Values, spans: Values) -> NDArray[np.void]:
    """The turning points of the larger cycles in their order, each with the passage that is nearest."""
    if not (len(spans) and len(open_at)):
        return np.empty(0, OUTLINE)
    large = np.flatnonzero(cycles.range > _SMALLEST * cycles.range.max(initial=0))
    large = large[np.argsort(-cycles.range[large], kind="stable")[: _OUTLINED * len(spans)]]
    times = np.sort(np.concatenate([cycles.start[large], cycles.end[large], open_at]))
    outline = np.empty(len(times), OUTLINE)
    firsts = np.searchsorted(times, [block.time - 0.5 / block.rate for block in blocks])
    for block, rows in zip(blocks, map(slice, firsts, [*firsts[1:], None]), strict=True):
        at = np.round((times[rows] - block.time) * block.rate).astype(int)
        outline["value"][rows] = block.values.take(at, mode="clip")
    nearby = (np.searchsorted(spans[:, 0], times)[:, None] + np.arange(-3, 1)).clip(0, len(spans) - 1)
    apart = np.maximum(spans[nearby, 0] - times[:, None], times[:, None] - spans[nearby, 1])
    nearest = nearby[np.arange(len(times)), apart.argmin(axis=1)]
    outline["passage"] = np.where(apart.min(axis=1) < _NEAR, nearest, NO_PASSAGE)
    return np.compress(np.isfinite(outline["value"]), outline)


def _evidence(
    blocks: Sequence[Screened],
    sources: Sequence[Screened],
    left_out: int,
    detail: Detail,
    by_group: Values,
    residue: Points,
    zero: float,
) -> Evidence:
    halves = counting.close(residue)
    damage = np.append(by_group, detail.damage(halves.range, halves.mean) * halves.count)
    groups = np.append(np.arange(len(by_group)), group(0 * halves.passage, halves.flags))
    doubted, findings = [], Findings()
    for block in blocks:
        if (block.flags[block.core] & left_out & (SPIKE | DEAD)).any():
            closed, points = counting.count(block, left_out & ~(SPIKE | DEAD))
            doubted += [closed, counting.close(points)]
    cycles = Booked.join(doubted)
    own = cycles.flags & left_out & (SPIKE | DEAD) > 0
    ranges, counts, _ = condense(cycles.range[own], cycles.count[own])
    for block in sources:
        findings.add(block, left_out, breaks=False)
    bursts, profile = _bursts(blocks, left_out)
    return Evidence(
        damage=float(damage.sum()),
        outside=float(damage[groups & 1 > 0].sum()),
        clipped=float(damage[groups & 2 > 0].sum()),
        outside_seconds=sum(np.count_nonzero(b.flags[b.core] & OUTSIDE) / b.rate for b in blocks),
        more=float(detail.curve.damage_of_ranges(ranges * abs(detail.scale.factor)) @ counts),
        doubted=(ranges.tolist(), counts.tolist()),
        left_out={kind: (count, findings.seconds[kind]) for kind, count in findings.counts.items()},
        spans=[(span.label, zero + span.start, zero + span.end) for span in findings.in_order()[:_LISTED]],
        rate=blocks[0].rate if blocks else 0.0,
        bursts=[(zero + start, zero + end) for start, end in bursts],
        profile=profile,
    )


def _bursts(blocks: Sequence[Screened], left_out: int) -> tuple[list[tuple[float, float]], list[float]]:
    """The runs of recorded time, and the share of their swing in each eighth of their length, summed."""
    bursts, profile = [], np.zeros(_SLOTS)
    for block in blocks:
        values = block.usable(left_out)
        spans = runs(block.flags[block.core] != MISSING)
        for first, end in united(map(tuple, spans.tolist()), block.rate):
            bursts.append((block.start + first / block.rate, block.start + end / block.rate))
            if end - first >= 2 * _SLOTS:
                edges = np.linspace(0, end - first, _SLOTS, endpoint=False).astype(int)
                own = values[int(first) : int(end)]
                swing = (
                    np.nan_to_num(np.fmax.reduceat(own, edges) - np.fmin.reduceat(own, edges)).astype(float)
                    ** 2
                )
                profile += swing / (swing.sum() or 1)
    return bursts, profile.tolist()


def _waveforms(
    blocks: Sequence[Screened], left_out: int, passages: Sequence[Event], largest: Values
) -> dict[int, Waveform]:
    found = {}
    for block in blocks:
        values = blanked(block.values, block.flags & left_out)
        for number in np.argsort(-largest, kind="stable")[:_WAVEFORMS].tolist():
            passage = passages[number]
            spare = (passage.end - passage.start) / 4
            first, end = (
                max(round((t - block.time) * block.rate), 0)
                for t in (passage.start - spare, passage.end + spare)
            )
            if len(shown := values[first:end]) > 1:
                weight = pseudo_damage(shown[~np.isnan(shown)], 3)
                lead = block.time + first / block.rate - passage.start
                found[number] = Waveform(weight, lead, block.rate, shown.astype(np.float32))
    return found
