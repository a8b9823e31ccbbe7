"""A few numbers that say how gauges behave over a stretch of time, alone and against each other."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from strainwise.dsp.screening.flags import CLIPPED, DEAD, Flags
from strainwise.recording import ChannelSpec, Floats

LEVEL = np.dtype(
    [(name, "<f4") for name in ("live", "dead", "clipped", "events", "loads", "noise", "up", "down")]
)
"""A gauge alone: its seconds with values, with a dead value and at a clipped peak; how many times it left
its noise, and how many equal loads would say as much as its own; the swing of its quiet seconds; and its
largest excursions from the resting level."""

Spectra = NDArray[np.complexfloating]
LOWEST = 0.125  # Hz, where the first octave begins. Temperature acts below it.
MOST_COMPARED = 32
_STRETCHES = 10
_RESTING = 32  # frames of a second that give a resting level
_LOUD = 4  # times the swing of a quiet frame


def level(values: Floats, flags: Flags, rate: float) -> tuple[float, ...]:
    """The `LEVEL` of samples that are NaN where they are left out."""
    missing = np.isnan(values)
    live = values[~missing] if missing.any() else values
    seconds = (
        len(live) / rate,
        np.count_nonzero(flags[missing] & DEAD) / rate,
        np.count_nonzero(flags & CLIPPED) / rate,
    )
    width = max(round(rate), 16)
    frames = live[: len(live) // width * width].reshape(-1, width)
    if not len(frames):
        return *seconds, 0, 0, 0, 0, 0
    high, low = frames.max(axis=1), frames.min(axis=1)
    swing, groups = high - low, -(-len(frames) // _RESTING)
    middles = np.pad(frames[:, width // 2], (0, groups * _RESTING - len(frames)), "reflect")
    rest = np.median(middles.reshape(groups, _RESTING), axis=1).repeat(_RESTING)[: len(frames)]
    noise = np.partition(swing, len(swing) // 30)[len(swing) // 30]
    events = np.count_nonzero(np.diff(swing > _LOUD * noise, prepend=False)) / 2
    return *seconds, events, _loads(swing), noise, (high - rest).max(), (rest - low).max()


def _loads(swing: Floats) -> float:
    """From the swing in each second. A load lasts about two."""
    energy = np.square(swing / (swing.max() or 1), dtype=np.float64)
    return float(energy.sum() ** 2 / (energy @ energy or 1) / 2)


def increments(values: Floats, rate: float) -> Floats:
    """The step to each sample of a run. Steps have no offset and next to no drift.

    A load that is cut off would drown the low octaves. So holes are bridged, and the ends fade to rest.
    """
    present = ~np.isnan(values)
    if np.count_nonzero(present) < 8:
        return np.zeros(len(values), np.float32)
    if not present.all():
        values = np.interp(np.arange(len(values)), np.flatnonzero(present), values[present])
    length = max(min(round(10 * rate), len(values) // 7), 2)
    steps, fade = np.diff(values, prepend=values[0]), np.sin(np.linspace(0, np.pi / 2, length)) ** 2
    head, tail = values[:length], values[-length:]
    steps[1:length] = np.diff((head - np.partition(head, length // 2)[length // 2]) * fade)
    steps[1 - length :] = np.diff((tail - np.partition(tail, length // 2)[length // 2]) * fade[::-1])
    return steps.astype(np.float32, copy=False)


def cross_spectra(steps: Floats, rate: float) -> Spectra:
    """The energy `[octave, channel, channel]` that channels have in common, from their `increments`."""
    from scipy import fft

    length = fft.next_fast_len(max(steps.shape[1], 2), real=True)
    spectra = fft.rfft(steps, length)
    gain = 2 * np.sin(np.pi / length * np.maximum(np.arange(spectra.shape[1], dtype=np.float32), 1))
    spectra *= np.float32((length * rate) ** -0.5) / gain
    edges = np.ceil(LOWEST * 2.0 ** np.arange(octaves(rate) + 1) * length / rate).astype(int)
    bands = np.split(spectra, edges, axis=1)[1:-1]
    return np.array([band @ band.conj().T for band in bands]).reshape(-1, len(steps), len(steps))


def octaves(rate: float) -> int:
    return max(int(np.ceil(np.log2(rate / 2 / LOWEST))), 0)


def packed(spectra: Spectra) -> NDArray[np.float32]:
    """Hermitian matrices in half the room."""
    return np.asarray(spectra.real + spectra.imag, "<f4")


def unpacked(both: Floats) -> Spectra:
    mirrored = both.swapaxes(-1, -2)
    return np.asarray((both + mirrored) / 2 + 0.5j * (both - mirrored))


@dataclass(frozen=True)
class Behaviour:
    """How gauges with these `units` behaved: their noise, and packed cross spectra of several stretches."""

    units: dict[str, str | None]
    noise: list[float]
    seconds: list[float]
    loads: list[float]
    spectra: list[list[list[list[float]]]]

    @classmethod
    def of(cls, runs: Sequence[Floats], specs: Sequence[ChannelSpec], rate: float) -> Behaviour | None:
        """`runs` have a column for each gauge, and are sound. None if there is nothing to compare."""
        if len(specs) > MOST_COMPARED or not octaves(rate):
            return None
        share = sum(map(len, runs)) / _STRETCHES
        pieces = [piece for run in runs for piece in np.array_split(run, math.ceil(len(run) / share))]
        groups = np.array_split(np.arange(len(pieces)), _STRETCHES)
        rows = (
            np.hstack([[increments(column, rate) for column in pieces[i].T] for i in group])
            for group in groups
        )
        spectra = [packed(cross_spectra(steps, rate)) for steps in rows]
        seconds = [sum(len(pieces[i]) for i in group) / rate for group in groups]
        levels = [
            [level(column, np.zeros(len(column), np.uint8), rate) for column in piece.T] for piece in pieces
        ]
        table = np.array(levels, LEVEL)
        each, noise = np.median(table["loads"], axis=1), np.median(table["noise"], axis=0).tolist()
        loads = [float(each[group].sum()) for group in groups]
        return cls(
            {spec.name: spec.unit for spec in specs}, noise, seconds, loads, np.array(spectra).tolist()
        )
