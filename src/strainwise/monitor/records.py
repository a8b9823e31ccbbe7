"""What the work on a file hands to the ledger."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from strainwise.fatigue.attribution import OUTSIDE, SUSPECT, Flags, Points
from strainwise.fatigue.kernel import Indices, Values
from strainwise.monitor.plan import Job

SPECTRUM = np.dtype([("range", "<f4"), ("count", "<u4"), ("group", "<u2")])
SHARE = np.dtype([("damage", "<f8"), ("largest", "<f4")])


def group(classes: Indices, flags: Flags) -> Indices:
    """One number for a cycle's class (-1 for none), for being outside a sensor's range, and for suspect."""
    return 4 * (classes + 1) + (flags & OUTSIDE > 0) + 2 * (flags & sum(SUSPECT.values()) > 0)


@dataclass(frozen=True)
class Passage:
    """`cut` says that the data ended within it, so that the next file may hold the rest."""

    start: float
    end: float
    label: str
    confidence: float | None
    cut: bool


@dataclass(frozen=True, eq=False)
class Waveform:
    """Samples from `lead` seconds after a passage's start. Those of greatest `weight` are kept."""

    weight: float
    lead: float
    rate: float
    values: NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Tally:
    """A hot spot's cycles in one part.

    Those that close within it make up `spectrum`, and their exact `damage` under `assessment` is kept for
    each group and in each passage's share. The rest are in `residue`.
    """

    seconds: float
    unit: str | None
    assessment: str
    damage: Values
    spectrum: NDArray[np.void]
    shares: NDArray[np.void]
    residue: Points
    waveforms: dict[int, Waveform] = field(default_factory=dict)


@dataclass(frozen=True)
class Entry:
    start: float
    end: float
    classified: float
    passages: tuple[Passage, ...]
    tallies: dict[str, Tally]


@dataclass(frozen=True)
class Booking:
    """With no entries, the file is either at fault or has changed since it was scanned."""

    job: Job
    entries: tuple[Entry, ...] | None
    fault: str | None = None
