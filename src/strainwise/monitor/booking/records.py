"""What the work on a file hands to the ledger."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from strainwise.dsp.screening.flags import CLIPPED, OUTSIDE, Flags
from strainwise.events import Event
from strainwise.fatigue.assessment.attribution import Points
from strainwise.fatigue.kernel import Indices, Values
from strainwise.monitor.booking.plan import Job

SPECTRUM = np.dtype([("range", "<f4"), ("count", "<u4"), ("group", "<u2")])
SHARE = np.dtype([("damage", "<f8"), ("largest", "<f4")])
OUTLINE = np.dtype([("value", "<f4"), ("passage", "<i4")])


def group(classes: Indices, flags: Flags) -> Indices:
    """One number for a cycle's class (-1 for none), for being outside a sensor's range, and for clipped."""
    return 4 * (classes + 1) + (flags & OUTSIDE > 0) + 2 * (flags & CLIPPED > 0)


@dataclass(frozen=True)
class Passage:
    """`cut` says that the data ended within it, so that the next file may hold the rest."""

    event: Event
    cut: bool


@dataclass(frozen=True, eq=False)
class Waveform:
    """Samples from `lead` seconds after a passage's start. Those of greatest `weight` are kept."""

    weight: float
    lead: float
    rate: float
    values: NDArray[np.float32]


@dataclass(frozen=True)
class Evidence:
    """What a part says on whether a hot spot's life can be trusted.

    `damage` is the part's if it is counted alone, and `outside` and `clipped` are parts of that. `doubted`
    are the ranges and counts of cycles that were left out but could have been load, and `more` their damage.
    `left_out` has the count and seconds of each kind, and `spans` the first of them. `bursts` are the runs
    of recorded time, and `profile` says where in them the load came.
    """

    damage: float
    outside: float
    clipped: float
    outside_seconds: float = 0.0
    more: float = 0.0
    doubted: tuple[list[float], list[float]] = field(default_factory=lambda: ([], []))
    left_out: dict[str, tuple[int, float]] = field(default_factory=dict)
    spans: list[tuple[str, float, float]] = field(default_factory=list)
    rate: float = 0.0
    bursts: list[tuple[float, float]] = field(default_factory=list)
    profile: list[float] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Gauges:
    """The `dsp.gauges` levels and packed cross spectra of the channels in `units`."""

    units: dict[str, str | None]
    levels: NDArray[np.void]
    spectra: NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Tally:
    """A hot spot's cycles in one part.

    Those that close within it make up `spectrum`, and their exact `damage` under `assessment` is kept for
    each group and in each passage's share. The rest are in `residue`. `outline` has the turning points of the
    larger cycles, so that they can be counted again without some passages.
    """

    seconds: float
    unit: str | None
    assessment: str
    damage: Values
    spectrum: NDArray[np.void]
    shares: NDArray[np.void]
    residue: Points
    waveforms: dict[int, Waveform] = field(default_factory=dict)
    evidence: Evidence | None = None
    outline: NDArray[np.void] = field(default_factory=lambda: np.empty(0, OUTLINE))


@dataclass(frozen=True)
class Entry:
    """A part. Its passages and tallies number their classes by `classes`."""

    start: float
    end: float
    classified: float
    passages: tuple[Passage, ...]
    classes: list[str]
    tallies: dict[str, Tally]
    gauges: Gauges


@dataclass(frozen=True)
class Booking:
    """With no entries, the file is at fault, has changed since it was scanned, or must not give up its time.

    `rivals` are then the recordings that claim that time with other values.
    """

    job: Job
    entries: tuple[Entry, ...] | None
    fault: str | None = None
    rivals: tuple[int, ...] = ()
