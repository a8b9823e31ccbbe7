"""Count one hot spot in one part, and reduce its cycles to what the ledger keeps."""

from collections.abc import Sequence

import numpy as np

from strainwise.fatigue import attribution as rule
from strainwise.fatigue.kernel import Values
from strainwise.fatigue.multirain import pseudo_damage
from strainwise.fatigue.spectrum import condense
from strainwise.fatigue.stress import Scale
from strainwise.monitor.plan import Slice
from strainwise.monitor.records import SHARE, SPECTRUM, Passage, Tally, Waveform, group
from strainwise.monitor.site import HotSpot
from strainwise.monitor.window import within
from strainwise.recording import Channel


def tally(
    channel: Channel,
    marks: rule.Marks,
    own: Slice,
    spot: HotSpot,
    passages: list[Passage],
    classes: Sequence[str],
) -> Tally:
    """All times count from the start of `own`, and the channel reaches beyond it on both sides."""
    spans, rate = np.array([(p.start, p.end) for p in passages]), channel.rate
    closed, residues, samples = [], [], 0
    waveforms: dict[int, Waveform] = {}
    for first, end, time in channel.stretches():
        values, grid = np.asarray(channel.values[first:end], np.float64), (time, rate, end - first)
        # A prediction may rest at one value. Its inputs have been searched for dead spans instead.
        unusable = np.isnan(values) * np.uint8(rule.MISSING) if spot.sensor else rule.unusable(values, rate)
        a, b = within(own, *grid)
        samples += int(np.count_nonzero(unusable[a:b] == 0))
        flags = unusable | rule.marked(marks, *grid)
        trace = rule.Trace(values, rate, own.start + time, rule.span_of_samples(spans, *grid), flags)
        counted, residue = trace.count(a, b)
        closed.append(counted)
        residues.append(residue)
        waveforms |= _waveforms(values, time, rate, passages)
    across, residue = rule.merge(residues)
    cycles = rule.Booked.join([*closed, across])

    curve = spot.sn_curve
    scale = Scale.of(spot.channel, channel.unit, curve, spot.scale)
    damage = curve.damage_of_ranges(cycles.range * abs(scale.factor))
    numbers = np.array([*(classes.index(p.label) for p in passages), rule.NO_PASSAGE])
    groups = group(numbers[cycles.passage], cycles.flags)
    spectrum = np.rec.fromarrays(condense(cycles.range, cycles.count, groups), dtype=SPECTRUM)
    sums, largest = np.zeros((2, len(passages) + 1))  # The last entry is for no passage.
    np.add.at(sums, cycles.passage, damage)
    np.maximum.at(largest, cycles.passage, cycles.range)
    shares = np.rec.fromarrays([sums[:-1], largest[:-1]], dtype=SHARE)
    by_group = np.bincount(groups, damage).astype(np.float64)
    return Tally(
        samples / rate, channel.unit, spot.assessment, by_group, spectrum, shares, residue, waveforms
    )


def _waveforms(values: Values, time: float, rate: float, passages: list[Passage]) -> dict[int, Waveform]:
    found = {}
    for number, passage in enumerate(passages):
        spare = (passage.end - passage.start) / 4
        first, end = (max(round((t - time) * rate), 0) for t in (passage.start - spare, passage.end + spare))
        if len(shown := values[first:end]) > 1:
            weight = pseudo_damage(shown[~np.isnan(shown)], 3)
            found[number] = Waveform(
                weight, time + first / rate - passage.start, rate, shown.astype(np.float32)
            )
    return found
