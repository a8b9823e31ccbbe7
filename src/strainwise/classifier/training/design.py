"""What a fit derives from the labels and the signal before it trains: features, prices and length."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
from scipy.optimize import linear_sum_assignment

from strainwise.classifier import baseline
from strainwise.classifier.decoding import Decoder
from strainwise.classifier.description import ClassifierSettings
from strainwise.classifier.features import Features
from strainwise.classifier.labels import UNLABELLED, LabelledExcerpt, passages_of
from strainwise.recording import Floats

_MOST_TAPS = _MOST_BANDS = 16
_WIDEST = 128  # values in a step, for each kind of feature
_LONGEST_SEQUENCE = 512  # for the paper, whose steps are samples
_PRICE = 0.4  # nats for each step of a short passage of the class
_MOST_MILLISECONDS = 75_000


def features_for(
    excerpts: Sequence[LabelledExcerpt], settings: ClassifierSettings, strains: Sequence[bool]
) -> Features:
    """Lengths from the labels' durations, and levels and scales from the signal."""
    passages = passages_of(excerpts)
    durations = [np.diff(passages[passages[:, 2] == s, :2]) for s in np.unique(passages[:, 2])]
    short = min(np.quantile(own, 0.1) for own in durations)
    long = max(np.quantile(own, 0.75) for own in durations)
    budget = max(_WIDEST // len(strains), 2)
    # A short passage gets five steps, or four if a long one would need too many.
    frame = max(round(np.clip(long / 40, short / 5, short / 4)), 1)
    tap = -(-frame // min(_MOST_TAPS, budget))
    frame = round(frame / tap) * tap
    fsst_window = settings.fsst_window or int(np.clip(2 ** round(np.log2(6 * frame)), 32, 512))
    block = max(round(20 * long / baseline.BLOCKS), 1)
    levels, scales = [], []
    for channel, strain in enumerate(strains):
        keep = settings.level == "keep" or (
            settings.level == "auto" and not strain and _level_tells_class(excerpts, channel, block)
        )
        columns = [excerpt.signal[channel] for excerpt in excerpts]
        level = float(np.median(np.concatenate(columns))) if keep else None
        levels.append(level)
        scales.append(_scale(np.concatenate([baseline.removed(c, level, block, np.inf) for c in columns])))
    window = int(np.clip(2 * long / frame, 32, 384))
    bands = min(_MOST_BANDS, budget, fsst_window // 2 + 1)
    tuned = Features("waveform", frame, frame // tap, fsst_window, bands, True, window, block, levels, scales)
    if not settings.paper:
        if settings.features != "auto":
            return replace(tuned, kind=settings.features)
        return replace(tuned, kind="both") if _share_averaged_away(tuned, excerpts) > 0.5 else tuned
    bins, samples = fsst_window // 2 + 1, min(window * frame, _LONGEST_SEQUENCE)
    return replace(tuned, kind="fsst", compressed=False, frame=1, taps=1, bands=bins, window=samples)


def _share_averaged_away(features: Features, excerpts: Sequence[LabelledExcerpt]) -> float:
    """How much of the passages' power is too fast for the waveform's means. Only the FSST can show that."""
    if features.frame == features.taps:
        return 0
    lost = kept = 0.0
    for excerpt in excerpts:
        frames = features.frames(features.levelled(excerpt.signal), len(excerpt) // features.frame)
        power = frames[excerpt.states[features.frame // 2 :: features.frame][: len(frames)] > 0] ** 2
        lost, kept = lost + power[..., -1].sum(), kept + power[..., :-1].sum() / features.taps
    return lost / (lost + kept or 1)


def with_lanes(features: Features, levelled: Sequence[LabelledExcerpt], lanes: int) -> Features:
    """Order and scale each lane's channels so that its vehicles look like those of the busiest lane.

    One network then serves all lanes, and learns a class that is rare in one lane from the others.
    """
    if lanes < 2:
        return features
    shapes: list[dict[int, list[Floats]]] = [{} for _ in range(lanes)]
    for excerpt in levelled:
        for first, end, state in excerpt.passages:
            power = excerpt.signal[:, np.linspace(first, end - 1, 64).astype(int)] ** 2
            shapes[excerpt.lane].setdefault(state, []).append(power.reshape(-1, 4, 16).mean(axis=2) ** 0.5)
    busiest = max(shapes, key=lambda own: sum(map(len, own.values())))
    orders, gains = [], []
    for own in shapes:
        # Lanes without a class in common are compared over all their vehicles.
        pairs = [(own[s], busiest[s]) for s in own.keys() & busiest.keys()]
        pairs = pairs or [(list(chain(*own.values())), list(chain(*busiest.values())))]
        weights = np.repeat([min(map(len, pair)) for pair in pairs], 4)
        ours, theirs = (
            np.hstack([np.median(one, axis=0) for one in side]) for side in zip(*pairs, strict=True)
        )
        order = linear_sum_assignment((np.arcsinh(theirs)[:, None] - np.arcsinh(ours)) ** 2 @ weights)[1]
        orders.append(order.tolist())
        gains.append(((theirs + 1) @ weights / ((ours[order] + 1) @ weights)).tolist())
    return replace(features, orders=orders, gains=gains)


def decoder_for(excerpts: Sequence[LabelledExcerpt], classes: int, frame: int) -> Decoder:
    """The price follows a class's shorter durations: neighbouring steps are not independent evidence."""
    first, end, states = passages_of(excerpts).T
    durations = [(end - first)[states == state + 1] for state in range(classes)]
    return Decoder([_PRICE * np.quantile(own if len(own) else end - first, 0.1) / frame for own in durations])


def default_steps(passages: int, features: Features, windows: int, weights: int) -> int:
    """As many as the passages can feed, within a cap on the work. No clock is read, so a fit repeats."""
    steps, channels = windows * features.window, len(features.scales)
    # Rough milliseconds for one batch on one core: the optimiser, the network, and then the features.
    cost = 3 + weights * (2e-5 + 5e-8 * steps)
    cost += 0.06 * windows + steps * (1e-5 * features.width + 5e-6 * features.frame * channels)
    if features.kind != "waveform":
        cost += 0.08 * windows + 6e-6 * steps * channels * features.fsst_window
    return round(max(min(900 + 2.5 * passages, _MOST_MILLISECONDS / cost), 50))


def _scale(levelled: Floats) -> float:
    """Where compression sets in: at the usual size, which on a bridge is the noise between vehicles."""
    usual, peak = np.quantile(np.abs(levelled), [0.5, 0.999])
    return float(max(1.5 * usual, peak / 200) or np.abs(levelled).max() or 1)


def _level_tells_class(excerpts: Sequence[LabelledExcerpt], channel: int, block: int) -> bool:
    """Whether some class holds a level of its own, which the baseline would take for drift.

    On a bridge none does: each passage rises from rest and returns, wherever the temperature has put that.
    """
    spans = np.concatenate([_spans(excerpt, channel, block) for excerpt in excerpts])
    states, sizes, raw, risen, bow = spans[spans[:, 0] != UNLABELLED].T
    states = states.astype(int)

    def unexplained(levels: Floats) -> float:
        means = np.bincount(states, levels) / np.maximum(np.bincount(states), 1)
        return float(np.var(levels - means[states]) / np.var(levels)) if np.ptp(levels) else 1.0

    flat = bow < 0.1 * np.abs(raw - np.median(raw))
    held = any(flat[states == state].mean() > 0.75 for state in set(states) - {0})
    # Where the signal seldom rests its median is no baseline, so the raw level wins a tie.
    restless = sizes[states > 0].sum() > sizes[states == 0].sum()
    bar = 1.3 * unexplained(risen) + 0.05 if restless else 0.7 * unexplained(risen) - 0.05
    return held and unexplained(raw) < min(0.6, bar)


def _spans(excerpt: LabelledExcerpt, channel: int, block: int) -> Floats:
    """For each span: its state, length, mean level and rise, and how far its middle stands out."""
    values = excerpt.signal[channel].astype(np.float64)
    firsts = np.flatnonzero(np.diff(excerpt.states, prepend=UNLABELLED - 1))
    sizes = np.diff(firsts, append=len(values))
    raw = np.add.reduceat(values, firsts) / sizes
    risen = np.add.reduceat(baseline.removed(values, None, block, np.inf), firsts, dtype=float) / sizes
    middles = [
        values[a + size // 4 : a + size - size // 4].mean() for a, size in zip(firsts, sizes, strict=True)
    ]
    return np.stack([excerpt.states[firsts], sizes, raw, risen, np.abs(middles - raw)], axis=1)
