"""Passages without labels: where the channels leave their quiet level, and come back to it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from strainwise import io
from strainwise.dsp.alignment.portions import Portion, portions
from strainwise.dsp.alignment.segments import Wanted
from strainwise.dsp.spans import Spans, runs
from strainwise.events import Event, Events
from strainwise.plumbing.jit import jit
from strainwise.recording import Floats

CONTEXT = 120.0
"""Seconds of signal on either side of a passage that it depends on."""

_FRAME = 0.04  # s
_BLOCK, _CHUNK = 5, 50  # frames. Each chunk gives the level of its quietest block.
_CHUNKS = 15  # on either side, for the running level: longer than a passage, far shorter than thermal drift
_LONGEST = 500  # frames from a passage's peak to either end
_PAUSE = 7  # frames between two axles that do not end a passage
_BEGINS = 4.0  # times the noise
_VALLEY = 0.5  # of the lower of two peaks: a deeper valley between them may part two vehicles
_HELD = 0.6  # of its lower peak: a channel that stays above this in the valley shows one slow vehicle
_NEIGHBOURS = 1000  # frames on either side whose passages show how each lane moves the channels
_LOPSIDED = 3  # A load moves a channel this much further one way than the other. A vibration does not.
_TAIL = 0.2  # of a passage's peak. The approach and the ringing below it are not part of the passage.


def passages(
    recordings: io.Sources, channels: Wanted | None = None, *, rate: float | None = None, zero: float = 0.0
) -> Events:
    """The passages in recordings, without a class, in time order. Nothing is fitted or set.

    Args:
        recordings: Recordings, files, folders or patterns. Files are read in pieces.
        channels: The channels that respond to traffic. The default is all of them.
        rate: The rate in Hz of files without a clock.
        zero: For a part of a longer record, the reading of the record's clock at the part's time 0. With
            `CONTEXT` seconds on either side, the passages then do not depend on where the record was cut.

    Example:
        sw.passages("march/*.parquet").to_pandas()
    """
    return Events(e for each in portions(recordings, channels, CONTEXT, rate=rate) for e in _find(each, zero))


def _find(portion: Portion, zero: float) -> Sequence[Event]:
    rate, samples = portion.rate, portion.values.shape[1]
    width = max(round(_FRAME * rate), 2)
    # Frames and chunks lie on the record's clock, wherever the portion begins.
    lead = int(np.floor((zero + portion.time) * rate + 0.25)) % (width * _CHUNK)
    means, variances, steps = _frames(portion.values, width, lead)
    level, noise = _quiet(means, variances, steps)
    signals = _above_quiet(means, variances, level, noise)
    activity = np.sqrt(np.square(signals).mean(axis=0))
    data = slice(-(-lead // width), (lead + samples) // width)
    spans = _spans(activity[data], signals[:, data]) + data.start
    spans = _by_lane(spans[~_rings(spans, activity, means, level, noise)], activity, signals)
    if len(signals) > 1:
        spans = _with_faint(spans, data, signals, means, variances, level, noise)
    times = portion.time + (spans * width - lead) / rate
    low, high = portion.own
    return [Event(portion.file, a, b) for a, b in times.round(6).tolist() if low <= a < high]


def _with_faint(
    clear: Spans, data: slice, signals: Floats, means: Floats, variances: Floats, level: Floats, noise: Floats
) -> Spans:
    """Add the passages that single channels show between the `clear` ones.

    Behind a lorry, the ringing of the span hides a light vehicle from all but the gauges under its wheels.
    """
    taken, faint = np.zeros((2, signals.shape[1]), bool)
    for first, end in clear.tolist():
        taken[first:end] = True
    for c, signal in enumerate(signals):
        own = _spans(signal[data], signal[None, data]) + data.start
        rings = _rings(own, signal, means[None, c], level[None, c], noise[None, c])
        for first, end in own[~rings & (_over(np.add, taken, own) == 0)].tolist():
            # A wheel gives a sharp peak. What a gauge keeps of a lorry's load fades slowly.
            peak = first + int(signal[first:end].argmax())
            sides = signal[max(peak - _PAUSE, data.start) : peak + 1], signal[peak : data.stop][: _PAUSE + 1]
            if signal[peak] < 2 * max(side.min() for side in sides) + _BEGINS:
                continue
            near = slice(max(first - _PAUSE, 0), end + _PAUSE)
            rise, swing = means[c, near] - level[c, first // _CHUNK], np.sqrt(2 * variances[c, near].clip(0))
            smaller, larger = sorted((np.nanmax(swing + rise), np.nanmax(swing - rise)))
            faint[first:end] |= larger > _LOPSIDED * smaller
    for first, end in runs(~faint).tolist():  # The gauges of one lane respond to a vehicle in turn.
        faint[first:end] = first > 0 and end < min(first + _PAUSE, len(faint)) and not taken[first:end].any()
    spans = np.concatenate([clear, runs(faint)])
    return spans[np.argsort(spans[:, 0], kind="stable")]


def _rings(spans: Spans, activity: Floats, means: Floats, level: Floats, noise: Floats) -> NDArray[np.bool_]:
    """Which spans are only the vibration after a far heavier passage: no channel is loaded on average."""
    peaks, before = (
        _over(np.maximum, activity, np.maximum(spans - [back, 0], 0)) for back in (0, 4 * _CHUNK)
    )
    chunks = spans[:, 0] // _CHUNK
    loads = (_over(np.add, means, spans) / np.diff(spans).T - level[:, chunks]) / noise[:, chunks]
    return np.asarray((peaks < _TAIL * before) & ~(loads > 0.4 * peaks).any(axis=0))


def _over(how: np.ufunc, values: NDArray[Any], spans: Spans) -> Floats:
    """The sum or the maximum of the frames in each span."""
    return np.asarray(how.reduceat(values, spans.ravel(), axis=-1)[..., ::2])


def _by_lane(spans: Spans, activity: Floats, signals: Floats) -> Spans:
    """Part vehicles side by side: a passage that moves the channels as two unlike neighbours do together."""
    if len(spans) < 3 or len(signals) < 2:
        return spans
    areas = _over(np.add, signals, spans).T - np.diff(spans)  # Noise adds 1 to each frame.
    strong = _over(np.maximum, activity, spans) > 4 * _BEGINS
    lows, highs = np.searchsorted(spans[:, 0], [spans[:, 0] - _NEIGHBOURS, spans[:, 0] + _NEIGHBOURS])
    parted = [[span] for span in spans.tolist()]
    for n in np.flatnonzero(strong & (highs - lows > 2)).tolist():
        if lanes := _two_lanes(areas[lows[n] : highs[n]], n - lows[n]):
            first, end = spans[n]
            # Each is where the channels move that the other's lane hardly does.
            each = [np.square(signals[own, first:end]).sum(axis=0) for own in lanes]
            found = [np.flatnonzero(power >= (1.5 * _TAIL) ** 2 * power.max())[[0, -1]] for power in each]
            if np.abs(found[0] - found[1]).max() > 0.12 * (end - first):
                parted[n] = sorted([first + a, first + b + 1] for a, b in found)
    return np.array(sorted(span for both in parted for span in both))


def _two_lanes(areas: Floats, own: int) -> list[NDArray[np.bool_]]:
    """The channels of each of two lanes, if the passage `own` is a mixture of two of the most unlike."""
    shapes = np.maximum(areas, 0) + 0.01 * areas.max(axis=1, keepdims=True)
    shapes /= shapes.sum(axis=1, keepdims=True)
    shapes /= shapes.max(axis=0)  # Each channel counts alike.
    shapes /= np.sqrt(np.square(shapes).sum(axis=1, keepdims=True))
    likes = shapes @ shapes[own]
    between = np.minimum(shapes @ shapes.T, 0.999)
    parts = (likes[:, None] - between * likes) / (1 - between**2)  # of one neighbour, beside another
    left = 1 - parts * likes[:, None] - parts.T * likes
    left[between > min(between.min() + 0.08, 0.8)] = np.inf
    one, other = divmod(int(left.argmin()), len(left))
    lanes = [shapes[one] > 3 * shapes[other], shapes[other] > 3 * shapes[one]]
    mixed = left[one, other] < 0.02 and min(parts[one, other], parts[other, one]) > 0.25
    return lanes if mixed and all(lane.any() for lane in lanes) else []


@jit()
def _frames(values: Floats, width: int, lead: int) -> tuple[Floats, Floats, Floats]:
    """Each frame's mean and variance, or NaN, and each chunk's smallest step: the logger's resolution."""
    chunks = (lead + values.shape[1]) // (width * _CHUNK) + 1
    means = np.full((len(values), chunks * _CHUNK), np.nan)
    variances, steps = means.copy(), np.full((len(values), chunks), np.nan)
    for c in range(len(values)):
        for frame in range((lead + width - 1) // width, (lead + values.shape[1]) // width):
            part = values[c, frame * width - lead : (frame + 1) * width - lead]
            total, power, step = 0.0, 0.0, np.inf
            for i in range(1, width):
                rise, change = np.float64(part[i] - part[0]), abs(part[i] - part[i - 1])
                total, power = total + rise, power + rise * rise
                step = min(step, change if change > 0 else np.inf)
            means[c, frame] = part[0] + total / width
            variances[c, frame] = power / width - (total / width) ** 2
            if step < np.inf and not step >= steps[c, frame // _CHUNK]:
                steps[c, frame // _CHUNK] = step
    return means, variances, steps


def _quiet(means: Floats, variances: Floats, steps: Floats) -> tuple[Floats, Floats]:
    """For each channel and chunk, the unloaded level, and the noise with the sign of the response.

    A triggered file is loaded for most of its length, so the level comes from the quietest moments.
    """
    levels, spreads = _quietest(means, variances)
    level, noise = _running_median(levels), _running_median(spreads)
    # Slow noise, or a channel such as a temperature, shows as a level that keeps moving.
    moves = np.abs(levels - _around(levels, 3)[..., 0])
    known = np.isfinite(_around(moves, _CHUNKS)).sum(-1) > 9
    noise = np.fmax(noise, np.where(known, _running_median(moves), 0))
    chunks = means.reshape(len(means), -1, _CHUNK)
    up = np.fmax.reduce(_around(np.fmax.reduce(chunks, -1) - level, _CHUNKS), -1)
    down = np.fmax.reduce(_around(level - np.fmin.reduce(chunks, -1), _CHUNKS), -1)
    noise = np.fmax(np.fmax(noise, 1e-3 * np.fmax(up, down)), np.fmin.reduce(_around(steps, _CHUNKS), -1) / 2)
    return level, np.where(up >= down, 1, -1) * np.where(noise > 0, noise, np.nan)  # A constant has no say.


def _around(values: Floats, reach: int) -> Floats:
    padded = np.pad(values, ((0, 0), (reach, reach)), constant_values=np.nan)
    return sliding_window_view(padded, 2 * reach + 1, axis=1)


def _running_median(values: Floats) -> Floats:
    ordered = np.sort(_around(values, _CHUNKS))  # NaN sorts last.
    return np.take_along_axis(ordered, np.isfinite(ordered).sum(-1, keepdims=True) // 2, -1)[..., 0]


@jit()
def _quietest(means: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """The mean and the deviation of the quietest block in each chunk and its two neighbours."""
    chunks = means.shape[1] // _CHUNK
    levels, spreads = np.full((len(means), chunks), np.nan), np.full((len(means), chunks), np.nan)
    for c in range(len(means)):
        for first in range(0, means.shape[1], _BLOCK):
            level, power = means[c, first : first + _BLOCK].sum() / _BLOCK, 0.0
            for i in range(first, first + _BLOCK):
                power += variances[c, i] + (means[c, i] - level) ** 2
            spread = np.sqrt(power / _BLOCK)
            for k in range(max(first // _CHUNK - 1, 0), min(first // _CHUNK + 2, chunks)):
                if spread >= 0 and not spread >= spreads[c, k]:
                    levels[c, k], spreads[c, k] = level, spread
    return levels, spreads


@jit()
def _above_quiet(means: Floats, variances: Floats, level: Floats, noise: Floats) -> Floats:
    """Each frame's response over the noise. The swing the other way, from the next span, does not count."""
    signals = np.zeros(means.shape, np.float32)
    for c in range(len(means)):
        for i in range(means.shape[1]):
            scale = 1 / noise[c, i // _CHUNK]
            power = max((means[c, i] - level[c, i // _CHUNK]) * scale, 0) ** 2 + variances[c, i] * scale**2
            if 0 < power < np.inf:
                signals[c, i] = np.sqrt(power)
    return signals


@jit()
def _spans(activity: Floats, signals: Floats) -> Spans:
    """The first frame of each passage, and the one past its end."""
    peaks = [i for i in range(len(activity)) if activity[i] > _BEGINS and _tops(activity, i)]
    spans = np.empty((len(peaks), 2), np.int64)
    count = low = 0
    for k, peak in enumerate(peaks):
        following = peaks[k + 1] if k + 1 < len(peaks) else len(activity)
        high = peak + int(np.argmin(activity[peak:following])) + 1 if following < len(activity) else following
        floor = max(_TAIL * activity[peak], _BEGINS / 2)
        first, last = _reach(activity, peak, low, floor), _reach(activity, peak, high - 1, floor)
        if k and _one_vehicle(signals, spans[count - 1], first, last + 1):
            spans[count - 1, 1] = last + 1
        else:
            spans[count, 0], spans[count, 1] = first, last + 1
            count += 1
        low = high
    return spans[:count]


@jit()
def _tops(activity: Floats, peak: int) -> bool:
    """Whether a frame is the highest between two valleys, each longer than the pause between axles."""
    cut = False
    for way in (-1, 1):
        i, below = peak + way, 0
        while 0 <= i < len(activity) and below <= _PAUSE:
            if activity[i] > activity[peak] or (activity[i] == activity[peak] and way < 0):
                return False
            if abs(i - peak) > _LONGEST:
                return False
            i, below = i + way, below + 1 if activity[i] < _VALLEY * activity[peak] else 0
        cut |= below <= _PAUSE
    # A low level at an end of the data is no vehicle: gauges drift, and keep a little of each load.
    nearby = activity[max(peak - _LONGEST, 0) : peak + _LONGEST]
    return not cut or activity[peak] > max(_TAIL * nearby.max(), 3 * _BEGINS)


@jit()
def _reach(activity: Floats, peak: int, limit: int, floor: float) -> int:
    """The last frame above `floor` on the way from `peak` to `limit`."""
    way, last, i = (1 if limit > peak else -1), peak, peak
    while i != limit and abs(i - last) <= _PAUSE and abs(i - peak) < _LONGEST:
        i += way
        last = i if activity[i] > floor else last
    return last


@jit()
def _one_vehicle(signals: Floats, before: Spans, first: int, end: int) -> bool:
    """Whether some channel stays loaded from the peak of one span to that of the next."""
    if end - before[0] > _LONGEST:
        return False
    for signal in signals:
        one, other = (
            before[0] + np.argmax(signal[before[0] : before[1]]),
            first + np.argmax(signal[first:end]),
        )
        lower, higher = min(signal[one], signal[other]), max(signal[one], signal[other])
        if lower > max(_TAIL * higher, 2 * _BEGINS) and signal[one : other + 1].min() > _HELD * lower:
            return True
    return False
