"""Propose passages where the channels leave their quiet level."""

import numpy as np
from scipy import ndimage

from strainwise.dsp.segments import align
from strainwise.events import Event
from strainwise.recording import Floats, Recording

_FRAME = 0.04  # Seconds.
_BASELINE = 60.0  # Seconds of running median: twice the longest passage, far shorter than thermal drift.
_BEGINS, _LASTS = 8.0, 2.5  # Times the quiet deviation: to count at all, and to go on.
_TAIL = 0.08  # Of a passage's peak. The ringing below it is not part of the passage.
_PAUSE = 0.2  # Seconds between axles that do not end a passage.


def active_spans(recording: Recording) -> list[Event]:
    """Spans without a class, in time order."""
    aligned = align(recording, recording.names)
    width = max(round(_FRAME * aligned.rate), 2)
    frame = width / aligned.rate
    spans = []
    for first, end, time in aligned.channels[0].stretches():
        frames = (end - first) // width
        if frames < 2:
            continue
        each = [c.values[first : first + frames * width].reshape(frames, width) for c in aligned.channels]
        activity = np.mean([_activity(values, frame) for values in each], axis=0)
        for begin, past in _bursts(activity, round(_PAUSE / frame)):
            spans.append(Event(recording.name, time + begin * frame, time + past * frame, ""))
    return spans


def _activity(frames: Floats, frame: float) -> Floats:
    """Each frame's deviation from the baseline, over that of a quiet frame. Missing frames are 0."""
    activity = np.zeros(len(frames))
    usable = np.isfinite(frames).all(axis=1)
    if usable.any():
        means = frames[usable].mean(axis=1)
        baseline = ndimage.median_filter(means, min(round(_BASELINE / frame), len(means)))
        power = ndimage.uniform_filter1d(frames[usable].var(axis=1) + (means - baseline) ** 2, 3)
        deviation = np.sqrt(np.maximum(power, 0))
        quiet = max(np.quantile(deviation, 0.25), 1e-3 * deviation.max())
        activity[usable] = deviation / (quiet or 1.0)
    return activity


def _bursts(activity: Floats, pause: int) -> list[tuple[int, int]]:
    bursts = []
    for begin, end in _runs(activity > _LASTS, pause):
        part = activity[begin:end]
        for low, high in _runs(part > max(_LASTS, _TAIL * part.max()), pause):
            if part[low:high].max() > _BEGINS:
                bursts.append((begin + low, begin + high))
    return bursts


def _runs(mask: np.ndarray, pause: int) -> list[tuple[int, int]]:
    """First and past-the-end index of each run of true values, joined across short pauses."""
    where = np.flatnonzero(mask)
    groups = np.split(where, np.flatnonzero(np.diff(where) > pause + 1) + 1)
    return [(int(group[0]), int(group[-1]) + 1) for group in groups if len(group)]
