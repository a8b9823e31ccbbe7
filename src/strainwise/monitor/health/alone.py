"""What can be known of a gauge from its own levels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from strainwise.dsp.spans import runs
from strainwise.fatigue.kernel import Indices
from strainwise.monitor.health.alarms import UNUSABLE, Fault, Finding, History, Training
from strainwise.monitor.health.changes import RECENT, Series, voted
from strainwise.monitor.life import weekday
from strainwise.recording import Floats

_DEAD_SECONDS = 600.0
_EXPECTED = 100  # events that should have come before a silence is a fault: a holiday may have a tenth
_WITNESSED = 20  # the same, where other gauges did see them
_LEAST = np.array([0.07])  # change of the noise that is looked into
_SINCE_TRAINING = 0.14  # the same against a sensor's training data, as a logarithm
_FEWEST_LOADS = 20
_HOLIDAY = 4  # working days
_INTERMITTENT = 20  # peak over noise, from which the quiet seconds are noise and not load


def can_rest(history: History, gauge: int) -> bool:
    """Whether the gauge is so coarse, or so free of noise, that one value can be its true rest."""
    levels = history.levels[history.era[:, gauge] != UNUSABLE, gauge]
    return bool(len(levels) and np.quantile(levels["noise"], 0.25) == 0 and levels["events"].any())


def flat(history: History, gauge: int) -> Iterator[Finding]:
    """Hours in which the gauge holds one value, or has no values although the logger runs."""
    levels = history.levels
    live, dead = (levels[name][:, gauge] for name in ("live", "dead"))
    running = (levels["live"] + levels["dead"]).max(axis=1)
    lost = running - live - dead * can_rest(history, gauge)
    present = np.flatnonzero(running > 0)
    present = present[present >= (live + dead > 0).argmax()]  # A gauge may be fitted later than the others.
    for first, end in runs(lost[present] > running[present] / 2):
        rows = present[first:end]
        if lost[rows].sum() >= _DEAD_SECONDS or not live[rows].all():
            yield Finding("flat", (gauge,), rows, end == len(present))


def silent(history: History, gauge: int, rows: Indices, strained: bool) -> Iterator[Finding]:
    """Hours with nothing but noise, although other gauges saw traffic or there has always been some."""
    events = history.levels["events"]
    for first, end in runs(events[rows, gauge] == 0):
        earlier, quiet, lasts = rows[max(first - RECENT, 0) : first], rows[first:end], end == len(rows)
        witnesses = (np.arange(events.shape[1]) != gauge) & events[earlier if first else quiet].any(axis=0)
        seen = events[quiet][:, witnesses].sum(axis=0)
        if not first:  # It never saw traffic. That is no fault of a thermometer, or of a gauge that vibrates.
            loose = strained and lasts and seen.max(initial=0) > _EXPECTED and _white(history, gauge, rows)
        else:
            loose = _witnessed(events[earlier, gauge], events[earlier][:, witnesses], seen)
            # Traffic that comes back was only away.
            loose = loose or (lasts and _overdue(history, gauge, earlier, quiet, bool(witnesses.any())))
        if loose:
            yield Finding("loose", (gauge,), quiet, lasts)


def _white(history: History, gauge: int, rows: Indices) -> bool:
    energy = history.spectra[rows, :, gauge, gauge].real.sum(axis=0)
    return bool(energy[-3:].sum() > 0.6 * energy.sum())


def _witnessed(own: Floats, others: Floats, seen: Floats) -> bool:
    """Whether the events that other gauges have `seen` have always come with many of the gauge's own."""
    if own.sum() <= _WITNESSED or not seen.any():
        return False
    fewest = np.nanquantile((own[:, None] + 1) / np.where(others, others + 1, np.nan), 0.1, axis=0)
    return bool((seen * fewest).max() > _WITNESSED)


def _overdue(history: History, gauge: int, earlier: Indices, quiet: Indices, shared: bool) -> bool:
    """Whether a silence has lasted too long. One that other gauges have `shared` is likely a closed road."""
    rates = history.levels["events"][earlier, gauge] / history.seconds[earlier]
    hours, seconds = history.hours[quiet], history.seconds[quiet]
    least = np.full(24, np.inf)
    np.minimum.at(least, history.hours[earlier] % 24, rates)
    working = weekday(hours) < 5
    usual = np.where(working & np.isfinite(least[hours % 24]), least[hours % 24], rates.min())
    long = np.ptp(hours) > (96 if shared else 30) and rates.mean() * seconds[working].sum() > _EXPECTED / 2
    return bool(long or (not shared and usual @ seconds > _EXPECTED))


def reversal(history: History, gauge: int, rows: Indices) -> Iterator[Finding]:
    """Loads that have always moved the gauge one way now move it the other."""
    levels, peaks = history.levels[rows, gauge], history.peaks[rows, gauge]
    loaded = (peaks > 0.3 * np.quantile(peaks, 0.8)) & (peaks > _INTERMITTENT / 4 * levels["noise"])
    rows, levels = rows[loaded & (levels["events"] > 0)], levels[loaded & (levels["events"] > 0)]
    if len(rows) < 4:
        return
    lean = (
        (levels["up"] - levels["down"])
        / (levels["up"] + levels["down"])
        * np.sign(levels["up"][0] - levels["down"][0])
    )
    first = int((lean < 0.3).argmax())
    if first >= 3 and lean[first:].min() < -0.3:
        # One hour may hold a single blow from the other side. A reversed gauge has none from the usual one.
        turned = (lean < -0.7 * np.median(lean[:first])) & (levels["events"] >= 3)
        for row in np.flatnonzero(turned[first : first + 2])[:1] + first:
            span = voted(-lean, row + 1, 1.0)
            yield Finding("reversed", (gauge,), rows[span], span.stop == len(rows), -1.0)


def rescaling(history: History, gauge: int, rows: Indices) -> Iterator[Finding]:
    """The noise and the peaks have changed by one factor, as when a logger's range or calibration does."""
    noise, peaks = history.levels["noise"][rows, gauge].astype(np.float64), history.peaks[rows, gauge]
    begin = 0
    while len(rows) - begin > 2 and noise.all():
        series = Series.of(np.log(noise[begin:, None] / noise[begin]))
        if not (change := series.first_change(np.arange(len(rows) - begin) + 1, _LEAST)):
            return
        span = series.extent(change, np.array([0]), _LEAST)
        before, after = slice(begin, begin + span.start), slice(begin + span.start, begin + span.stop)
        begin += span.stop if span.stop < len(series.values) else max(span.start, 1)
        if span.start:
            gain = float(np.median(noise[after]) / np.median(noise[before]))
            usual, now = (np.quantile(peaks[part], 0.9) for part in (before, after))
            followed = np.log(now / usual) / np.log(gain)
            steady = usual > _INTERMITTENT * np.median(noise[before]) and np.log(noise[before]).std() < 0.1
            brief = after.stop < len(rows) and span.stop - span.start < 6
            if steady and not brief and 0.3 < followed < 1 + 0.4 / abs(np.log(gain)):
                yield Finding(
                    "rescaled" if gain < 1 else "grown", (gauge,), rows[after], after.stop == len(rows), gain
                )


def unlike_training(history: History, training: Training, strained: Sequence[bool]) -> list[Finding]:
    """All of a sensor's strain gauges have another scale than in training, so they still agree."""
    own = [column for column, gauge in enumerate(training.gauges) if strained[gauge]]
    found = [finding for column in own if (finding := _rescaled_input(history, training, column))]
    return found if len(found) == len(own) else []


def _rescaled_input(history: History, training: Training, column: int) -> Finding | None:
    """The noise and the loads differ from the training's by one factor, from the first hour on."""
    gauge, octaves = int(training.gauges[column]), min(training.spectra.shape[1], history.spectra.shape[1])
    rows = training.rows(history, training.gauges[[column]])
    noise = history.levels["noise"][rows, gauge]
    if not (len(rows) and noise.all() and training.noise[column]):
        return None
    shifts = np.log(noise / training.noise[column])
    if abs(shift := float(np.median(shifts[:24]))) < _SINCE_TRAINING:
        return None
    span = voted(0.5 - np.abs(shifts / shift - 1).clip(max=1), 1, 3.0)
    loads = np.median(history.loads(rows[span], training.gauges), axis=1)
    now = _load_size(history.spectra[rows[span], :octaves, gauge, gauge].real, loads)
    then = _load_size(training.spectra[:, :octaves, column, column].real, np.array(training.loads))
    rests = history.peaks[rows[span], gauge].max() > _INTERMITTENT * np.median(noise[span])
    if not (rests and loads.sum() > _FEWEST_LOADS and abs(np.log(now / then) / shift - 1) < 0.6):
        return None
    fault: Fault = "rescaled" if shift < 0 else "grown"
    return Finding(fault, (gauge,), rows[span], span.stop == len(rows), float(np.exp(shift)))


def _load_size(energy: Floats, loads: Floats) -> float:
    """That of the heavy loads, however many there are. `energy` has a row for each stretch of time."""
    total = energy.sum(axis=1)
    return float(np.sqrt(total @ (total / np.maximum(loads, 0.5)) / total.sum())) if total.any() else np.nan


def heavy_loads(history: History, gauge: int, rows: Indices) -> Iterator[Finding]:
    """The highest response of each working day has changed for longer than a holiday lasts."""
    working = rows[weekday(history.hours[rows]) < 5]
    days, first = np.unique(history.hours[working] // 24, return_index=True)
    if len(days) <= 2 * _HOLIDAY:
        return
    daily = np.split(history.peaks[working, gauge], first[1:])[:-1]  # The last day may still be under way.
    highest = np.array([np.quantile(own, 0.9) for own in daily])
    for day in range(_HOLIDAY - 1, len(highest) - _HOLIDAY + 1):
        (low, usual, high), later = np.quantile(highest[:day], [0.25, 0.5, 0.75]), highest[day:]
        grown = later[0] > 1.15 * high and np.quantile(later, 0.3) > 1.15 * high
        if grown or later.max() < 0.85 * low:
            own = rows[rows >= working[first[day]]]
            yield Finding(
                "grown" if grown else "rescaled", (gauge,), own, True, float(np.median(later) / usual)
            )
            return
