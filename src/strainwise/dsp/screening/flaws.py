"""The rules that tell a logger's faults from load. `screening` applies them.

A rule that leaves samples out looks at no more than `AROUND` samples on either side of what it judges, so
the count does not depend on how a record is cut into pieces. `cut_peaks` and `lost_peaks` need many peaks,
and judge all that they are given. Most rules begin with a cheap test that clears sound signal.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from strainwise.channel import Floats
from strainwise.dsp.spans import Spans, lengths, runs

AROUND = 512
WIDEST_SPIKE = 3
_WIDEST_BURST = 128
_NINES = (99.99, 999, 999.9, 999.99, 6999, 7999, 9999, 9999.9, 9999.99, 99999, 999999, 9999999)
MARKERS = (*_NINES, *(-value for value in _NINES), -1e6, 32767, -32767, -32768, 65535, 2**31 - 1, -(2**31))
_OVERFLOW = 1e30  # Instruments write 9.9e37 or the largest float.
LEAP = 6  # times the large steps on either side
_GROSS, _WILD = 50, 1000
_SIDE = 32  # steps on either side of a leap that it is compared with
FEWEST = 64  # samples from which the nature of a signal can be told
_RECURS = 5  # peaks that are no coincidence


def markers(values: Floats) -> NDArray[np.bool_]:
    """The samples with a usual no-value marker, which lies clear of the signal round it."""
    found = np.zeros(len(values), bool)
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    for marker in np.array(MARKERS, values.dtype):
        if low <= marker <= high:
            found |= values == marker
    if max(-low, high) > _OVERFLOW:
        found |= np.abs(values) > _OVERFLOW
    if found.any():
        others = np.where(found, np.nan, values)
        for first, end in runs(found):
            near = _finite(others[max(first - AROUND, 0) : first], others[end : end + AROUND])
            # A load that switches between two levels may happen to have a marker's value.
            switched = end - first > WIDEST_SPIKE and len(near) and not np.ptp(near)
            if len(near) and (switched or _distance(values[first], near) <= 0.1):
                found[first:end] = False
    return found


def is_dead(values: Floats, first: int, end: int, long: bool) -> tuple[bool, bool]:
    """Whether a run of one value is no measurement, and whether the value itself cannot be load.

    A channel with noise cannot repeat a value exactly. A drive signal or a coarse channel can, and its
    held load is load. A run that is not `long` is dead only if it lies far outside the signal.
    """
    sides = _sides(values, first, end)
    near = np.concatenate(sides)
    if not len(near):
        return long, long
    distance = _distance(values[first], near)
    if long and 100 < distance < math.inf:
        return True, True
    # Vibration can hide the floor of the noise. The further out the value is, the less of it must show.
    dead = (long or distance > 1) and any(has_noise(side, 1 / max(distance, 1)) for side in sides)
    return dead, dead and distance > 1


def has_noise(values: Floats, evenness: float = 1.0) -> bool:
    """Whether the spectrum ends in a floor above the signal's resolution. A white floor has `evenness` 1."""
    # A triggered logger leaves few samples. They are enough where little must show.
    orders = (8, 32) if len(values) >= FEWEST else (2, 8)
    if len(values) < (FEWEST if evenness == 1 else FEWEST // 4) or not np.ptp(values):
        return False
    x = values.astype(np.float64)
    # A difference of high order passes only the top of the spectrum, and these are scaled to white noise.
    bend, wide, top = (
        np.median(np.abs(np.diff(x, n))) / 0.6745 / math.comb(2 * n, n) ** 0.5 for n in (2, *orders)
    )
    resolution = max(np.diff(np.unique(x)).min(), 1e-6 * np.abs(x).max())
    # The corners of straight ramps fill the spectrum too, but between them the signal does not bend.
    return bool(4 * bend > top > 0.5 * max(wide * evenness, resolution))


class Moves:
    """Values without NaN, the `size` of each step between them, and the `largest` of each eight steps."""

    def __init__(self, values: Floats) -> None:
        self.values, self.size = values, np.abs(np.diff(values))
        self.largest = _block_extremes(self.size, 8, np.maximum)


def leaps(moves: Moves) -> tuple[NDArray[np.intp], Floats]:
    """Each i whose step to i + 1 dwarfs the steps on both sides, and the size of those."""
    size, largest = moves.size, moves.largest
    padded = np.pad(largest, 3, "reflect")
    calm = np.minimum(np.minimum(padded[:-2], padded[1:-1]), padded[2:])
    # A loose connector gives spikes in every block, but the steps between them stay small.
    between = _block_extremes(np.minimum(size, np.roll(size, 2)), 8, np.maximum)
    blocks = np.flatnonzero(
        (largest > LEAP / 2 * np.maximum(calm[:-4], calm[4:])) | (largest > _GROSS * between)
    )
    if not len(blocks):
        return blocks, size[:0]
    at = (8 * blocks[:, None] + np.arange(8)).ravel()
    at = at[at < len(size)]
    at = at[size[at] > LEAP * _resolution(size)]
    around = sliding_window_view(np.pad(size, _SIDE, "reflect"), 2 * _SIDE + 1)[at]
    sides = np.stack([around[:, :_SIDE], around[:, -_SIDE:]])
    # The sixth largest step leaves room for other leaps. A gross leap may have more of them beside it.
    middle, usual = np.sort(sides, axis=2)[..., [_SIDE // 2, _SIDE - 6]].max(axis=0).T
    usual = np.where((middle > 0) & (size[at] > 4 * _GROSS * middle), np.minimum(usual, 4 * middle), usual)
    found = size[at] > LEAP * usual
    return at[found], usual[found]


def spikes(moves: Moves, at: NDArray[np.intp], usual: Floats, least: float) -> Iterator[tuple[int, int]]:
    """Up to three samples, or a burst, that leap out of the signal's range and back and leave it undisturbed.

    A real impact has flanks or rings on, and a pulse on a signal that never moves has nothing against it.
    A spike is at least `least` times the usual step.
    """
    values, last = moves.values, len(moves.size)
    shaped = []
    for a, b, step, flank in _excursions(values, at, usual):
        if b - a == 1 and min(a, last - b) < WIDEST_SPIKE:  # The first or last samples have only one side.
            first, end = (0, b) if a < WIDEST_SPIKE else (b, last + 1)
            height = abs(values[b] - values[a])
            plain = has_noise(values[-AROUND:first] if first else values[end:AROUND])
        elif 1 < b - a <= WIDEST_SPIKE + 1:
            heights = np.abs(values[a + 1 : b] - (values[a] + values[b]) / 2)
            first, end, height = a + 1, b, heights.max()
            square = min(heights[0], heights[-1]) >= (0.75 if len(heights) > 2 else 0.25) * height
            plain = (
                square and flank <= max(3 * step, height / 100) and abs(values[b] - values[a]) < height / 3
            )
        else:
            continue
        if plain and height > least * step:
            shaped.append((first, end, height, step))
    others = values.copy() if shaped else values
    for first, end, height, step in shaped:
        if height > _GROSS * step:  # Lesser ones vouch for each other, as a car's axles do on a coarse clock.
            others[first:end] = np.nan
    for first, end, height in [*(own[:3] for own in shaped), *_bursts(moves)]:
        near = _finite(others[max(first - AROUND, 0) : first], others[end : end + AROUND])
        span = float(np.ptp(near))
        if span and height > max(1.5 * span, LEAP * _resolution(np.abs(np.diff(near)))):
            yield first, end


def _bursts(moves: Moves) -> Iterator[tuple[int, int, float]]:
    """The first sample, end and height of each run of wild values, as a corrupt packet gives.

    It ends at once, where ringing dies away. It jumps about, where a pulse is smooth. It lies on both sides
    of the signal and never rests, unlike a vehicle's axles on a coarse clock.
    """
    values, size, largest = moves.values, moves.size, moves.largest
    before = np.maximum(np.maximum(largest[:-4], largest[1:-3]), largest[2:-2])
    onsets = np.flatnonzero(
        (largest[3:-1] > LEAP * before) & (np.maximum(largest[3:-1], largest[4:]) > _GROSS * before)
    )
    for block in onsets.tolist():
        begin = 8 * (block + 3)
        ahead = size[begin : begin + 8 + _WIDEST_BURST + _SIDE]
        step = max(before[block].item(), _resolution(size[begin - 24 : begin + len(ahead)]))
        wild = np.flatnonzero(ahead > LEAP * step)
        ends = wild[np.diff(wild, append=len(ahead)) > _SIDE // 2]
        if not len(ends) or ends[0] - wild[0] <= WIDEST_SPIKE:
            continue
        a, b = begin + wild[0], begin + ends[0] + 1
        own = values[a + 1 : b] - (values[a] + values[b]) / 2
        height, turns = np.abs(own).max(), np.count_nonzero(np.diff(np.diff(values[a : b + 1]) > 0))
        abrupt = size[b - 1] > _GROSS * max(size[b : b + _SIDE // 2].max(), step)
        scattered = min(own.max(), -own.min()) > height / 3 and np.quantile(np.abs(own), 0.3) > height / 15
        jagged = turns >= max(3, len(own) / 2)
        outsized = height > max(_WILD * step, 10 * abs(values[b] - values[a]))
        if abrupt and scattered and jagged and outsized:
            yield a + 1, b, height


def _excursions(
    values: Floats, at: NDArray[np.intp], usual: Floats
) -> Iterator[tuple[int, int, float, float]]:
    """The sound samples on either side of each, the usual step, and the larger step beside its group.

    A group is parted wherever the signal is back where it was, unless its leaps die away as ringing does.
    """
    for group in _together(at):
        own, step = at[group], usual[group].max()
        a, b = own[0], own[-1] + 1
        flank = max(
            abs(values[a] - values[max(a - 1, 0)]), abs(values[min(b + 1, len(values) - 1)] - values[b])
        )
        back = np.abs(values[own[:-1] + 1] - values[a]) <= LEAP * step
        gross = np.abs(values[own + 1] - values[own]).min() > _GROSS / 2 * step
        for part in np.split(own, np.flatnonzero(back & gross) + 1):
            yield part[0], part[-1] + 1, step, flank


def steps(values: Floats, at: NDArray[np.intp]) -> Iterator[int]:
    """The sample after each leap on the way of a moving signal to a level that is new, and lasts."""
    for group in _together(at):
        first, last = at[group[0]] + 1, at[group[-1]] + 1
        before, after = values[max(first - AROUND, 0) : first], values[last : last + AROUND]
        leap = abs(after[0] - before[-1])
        clear = all(len(side) > WIDEST_SPIKE and np.ptp(side) < leap for side in (before, after))
        if not (clear and abs(np.median(after) - np.median(before)) > leap / 2):
            continue
        # A computed load may leap to a hold. A gauge's logger may freeze while it takes the new zero.
        if (np.ptp(before) and np.ptp(after)) or has_noise(before) or has_noise(after):
            yield from at[group] + 1


def _together(at: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    """The rows of leaps that belong to one event."""
    return np.split(np.arange(len(at)), np.flatnonzero(np.diff(at) > WIDEST_SPIKE) + 1) if len(at) else []


def flat_tops(values: Floats, spans: Spans) -> Spans:
    """The plateaus at the highest or lowest value round them that a rounded peak does not explain."""
    # A load often rests at zero.
    spans = np.compress((values[spans[:, 0]] != 0) & (lengths(spans) < AROUND), spans, axis=0)
    if not len(spans):
        return spans
    block, level = spans[:, 0] // (AROUND // 2), values[spans[:, 0]]
    high, low = (
        pick.reduce(sliding_window_view(np.pad(_block_extremes(values, AROUND // 2, pick), 1, "edge"), 3), 1)
        for pick in (np.fmax, np.fmin)
    )
    extreme = (level == high[block]) | (level == low[block])
    if extreme.any():
        extreme &= (high - low)[block] > 16 * _resolution(np.abs(np.diff(values)))
    spans, sign = np.compress(extreme, spans, axis=0), np.where(level == high[block], 1, -1)[extreme]
    if not len(spans):
        return spans
    windows = sliding_window_view(np.pad(values, AROUND, constant_values=np.nan), 2 * AROUND + 1)
    batches = (slice(first, first + 1000) for first in range(0, len(spans), 1000))
    found = [_cut_off(windows[spans[b, 0]] * sign[b, None], lengths(spans[b])) for b in batches]
    return np.compress(np.concatenate(found), spans, axis=0)


def at_limit(values: Floats, first: int, end: int) -> bool:
    """Whether a long plateau is a range limit: nothing near lies beyond it, and the noise stops there."""
    level, (before, after) = values[first], _sides(values, first, end)
    near = np.concatenate([before, after])
    if not (level and len(near)) or near.min() < level < near.max():
        return False
    # The signal may also stop at the opposite limit, which would hide its noise.
    flanks = (side[(near.min() < side) & (side < near.max())][: 2 * FEWEST] for side in (before[::-1], after))
    # Rounding alone bends a ramp by one digit.
    return any(
        has_noise(x) and np.median(np.abs(np.diff(x, 2))) > 1.5 * np.diff(np.unique(x)).min() for x in flanks
    )


def cut_peaks(values: Floats) -> Iterator[NDArray[np.intp]]:
    """The samples at an extreme that many peaks of different shapes reach exactly, however briefly."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    for level in filter(None, (low, high)):  # A load often rests at zero.
        if len(at := np.flatnonzero(values == level)) < _RECURS:
            continue
        # A limit cuts the last step at any point. A sine or a ramp ends alike each time.
        firsts = at[np.diff(at, prepend=-1) > 2]
        shares = _finite((values[firsts - 1] - level) / (values[firsts - 2] - level))
        if len(shares) >= _RECURS and shares.min() < np.median(shares) / 2:
            apart = np.abs(values - level)
            nearest = _resolution(apart)
            if 16 * nearest < high - low and len(at) > 4 * np.count_nonzero(apart == nearest):
                yield at


def lost_peaks(values: Floats, holes: Spans) -> NDArray[np.intp]:
    """The samples beside the holes, if most of these lie on peaks: many loggers write no value over range."""
    holes = holes[(holes[:, 0] > 0) & (holes[:, 1] < len(values))]
    edges: Spans = holes - np.array([1, 0])
    if len(edges) >= _RECURS:
        low, high = np.quantile(_finite(values[edges[0, 0] :: len(values) // 4096 + 1]), [0.05, 0.95])
        on_peak = (values[edges].max(axis=1) > high) | (values[edges].min(axis=1) < low)
        if on_peak.mean() > 0.75:
            return np.compress(on_peak, edges, axis=0).ravel()
    return edges[:0, 0]


def _cut_off(near: Floats, length: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Each row has a plateau from its middle on. Too many samples lie at it, or it begins too abruptly."""
    level, size = near[:, AROUND, None], np.abs(np.diff(near))
    below = np.where(near < level, near, -np.inf)
    at_level, next_level = (near == level).sum(1), below.max(1, keepdims=True)
    # A computed sine has rounding errors.
    at_next = (below >= next_level - 1e-6 * (level - next_level)).sum(1)
    resolution = np.where(size > 0, size, np.inf).min(1)
    edge = np.fmax(size[:, AROUND - 1], size[np.arange(len(near)), AROUND + length - 1])
    repeats = (size == 0).sum(1) - at_level > AROUND / 2  # as in a channel that a faster clock samples
    abrupt = (length >= 3) & (edge > np.where(at_level > 4, 12, 300) * resolution) & ~repeats
    top = ~(near > level).any(1) & (level[:, 0] - np.fmin.reduce(near, 1) > 16 * resolution)
    return np.asarray(top & (at_level < AROUND) & (abrupt | (at_level > 5 * at_next + 4)))


def _block_extremes(values: Floats, width: int, pick: np.ufunc) -> Floats:
    """`width` is a power of two. NumPy is slow along short rows, so those are halved step by step."""
    if width > 16:
        return np.asarray(pick.reduceat(values, np.arange(0, len(values), width)))
    while width > 1:
        odd = values[len(values) - len(values) % 2 :]
        values, width = pick(values[:-1:2], values[1::2]), width // 2
        values = np.append(values, odd) if len(odd) else values
    return values


def _resolution(sizes: Floats) -> float:
    """The smallest size above zero. As unsigned integers, floats keep their order and 0 - 1 comes last."""
    bits = sizes.view(f"u{sizes.itemsize}")
    return float(sizes[(bits - bits.dtype.type(1)).argmin()]) or math.inf


def _sides(values: Floats, first: int, end: int) -> list[Floats]:
    """The other values before and after a run of one value."""
    return [
        side[np.isfinite(side) & (side != values[first])]
        for side in (values[max(first - AROUND, 0) : first], values[end : end + AROUND])
    ]


def _finite(*parts: Floats) -> Floats:
    joined = np.concatenate(parts)
    return np.extract(np.isfinite(joined), joined)


def _distance(value: float, near: Floats) -> float:
    """How far a value lies beyond these, in units of their range."""
    beyond, span = max(value - near.max(), near.min() - value), np.ptp(near)
    return float(beyond / span) if span else math.inf
