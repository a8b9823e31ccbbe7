"""How the site was recorded: whether the time between recordings is missing, or was only without load."""

from collections.abc import Sequence

import numpy as np

from strainwise.dsp.spans import runs
from strainwise.fatigue.assessment.joining import JITTER, united
from strainwise.fatigue.kernel import Indices, Values
from strainwise.monitor.booking.plan import HOUR
from strainwise.monitor.booking.records import Evidence
from strainwise.monitor.life import weekday

_SHORT = 30.0  # seconds
_EXPECTED = 30  # triggers that should have come before a silence is an outage
_LONGEST_SILENCE = 96  # hours


def seems_triggered(evidence: Sequence[Evidence]) -> bool:
    """Two of three signs: the bursts are short, they come at odd times, and their load is in one place."""
    bursts = _bursts(evidence)
    lengths, waits = np.diff(bursts).ravel(), np.diff(bursts[:, 0])
    if len(bursts) < 20 or np.median(lengths) > HOUR / 2 or lengths.sum() > 0.95 * np.ptp(bursts):
        return False
    # A schedule repeats a few intervals, whatever files have been lost.
    ordered = np.sort(waits)
    alike = np.searchsorted(ordered, waits * 1.005 + 0.1) - np.searchsorted(ordered, waits * 0.995 - 0.1)
    irregular = np.median(alike) < max(3, len(waits) / 15)
    profile = np.sum([part.profile for part in evidence if part.profile], axis=0)
    placed = profile.max() - profile.mean() > 0.5 * profile.mean() + 3 * np.sqrt(profile.mean())
    return int(np.median(lengths) < _SHORT) + int(irregular) + int(placed) >= 2


def seems_part_time(evidence: Sequence[Evidence]) -> bool:
    """Whether triggers come in groups, with silences between them that fill most of the time.

    Night and closing hours bring silences too, but those do not begin at all times of the day.
    """
    starts = _bursts(evidence)[:, 0]
    if len(starts) < 20:
        return False
    waits = np.diff(starts)
    silent = waits > _EXPECTED * np.median(waits)
    hours = np.unique(starts[:-1][silent] // HOUR % 24)
    return bool(waits[silent].sum() > waits.sum() / 2 and len(hours) > 18)


def _bursts(evidence: Sequence[Evidence]) -> Values:
    return np.array(united((burst for part in evidence for burst in part.bursts), JITTER)).reshape(-1, 2)


def watched_hours(
    evidence: Sequence[Evidence], hours: Indices, start: float, end: float
) -> tuple[Indices, Values]:
    """Every hour from `start` to `end`, and its seconds in which a triggered logger was ready.

    `hours` are those of the parts. A silence is an outage if such hours usually bring many triggers.
    """
    every = np.arange(hours[0], hours[-1] + 1)
    seconds = np.minimum((every + 1) * HOUR, end) - np.maximum(every * HOUR, start)
    triggers = np.bincount(hours - hours[0], [len(part.bursts) for part in evidence])
    kind = every % 24 + 24 * (weekday(every) > 4)
    usual = np.array(
        [np.quantile(own, 0.5, method="lower") if len(own := triggers[kind == k]) else 0 for k in range(48)]
    )
    for first, last in runs(triggers == 0):
        if usual[kind[first:last]].sum() > _EXPECTED or last - first > _LONGEST_SILENCE:
            seconds[first:last] = 0
    return every, seconds
