"""Recordings of any length as overlapping portions, for work that looks only so far to either side."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from strainwise import io
from strainwise.dsp.alignment.segments import Wanted, align_pieces
from strainwise.dsp.screening.flags import Findings, left_out_in_words
from strainwise.errors import StrainwiseError, warn
from strainwise.plumbing import progress
from strainwise.recording import Floats, Recording

_VALUES = 1 << 23  # in a portion, unless its context needs more


@dataclass(frozen=True, eq=False)
class Portion:
    """Aligned `values[channel, sample]` on an unbroken clock from `time`, with NaN where one is missing.

    Results between the two times of `own` are this portion's. The rest is context.
    """

    file: str
    values: Floats
    rate: float
    time: float
    own: tuple[float, float]


def portions(
    recordings: io.Sources,
    channels: Wanted | None,
    context: float,
    *,
    rate: float | None = None,
    resample: float | None = None,
    tell: Callable[[str], None] = warn,
) -> Iterator[Portion]:
    """Portions with `context` seconds on either side, file by file. `rate` serves files without a clock.

    `tell` is given a sentence on what the screening has left out of each file.
    """
    sources = io.as_sources(recordings)
    for name, count in Counter(s.name if isinstance(s, Recording) else Path(s).name for s in sources).items():
        if count > 1:
            raise StrainwiseError(
                f"Two recordings are named {name!r}, so a table of passages cannot tell them apart. "
                "Give each file once, under a name of its own."
            )
    channels = [channels] if isinstance(channels, str) else channels
    if channels is not None and all(isinstance(channel, str) for channel in channels):
        channels = io.match_channels(map(str, channels), sources)
    for source in progress.track(sources, "Finding passages") if len(sources) > 1 else sources:
        pieces = (
            iter([source]) if isinstance(source, Recording) else io.read_pieces(source, channels, rate=rate)
        )
        first = next(pieces)
        wanted = first.names if channels is None else channels
        found: dict[str, Findings] = {}
        yield from _overlapping(align_pieces(chain([first], pieces), wanted, resample, found=found), context)
        if words := left_out_in_words(found):
            tell(f"{first.name}: {words}")


def _overlapping(pieces: Iterable[Recording], context: float) -> Iterator[Portion]:
    held: Floats = np.empty((0, 0))
    file, rate, time, begins = "", 1.0, math.nan, -math.inf
    for piece in pieces:
        margin = math.ceil(context * piece.rate)
        size = max(_VALUES // len(piece.channels), 4 * margin)
        for first, end, starts in piece.channels[0].stretches():
            if not abs((starts - time) * rate - held.shape[1]) < 0.1:
                if held.size:
                    yield Portion(file, held, rate, time, (begins, math.inf))
                held, file, rate, time, begins = held[:, :0], piece.name, piece.rate, starts, -math.inf
            for low in range(first, end, size):
                if held.shape[1] >= size:
                    ends = time + (held.shape[1] - margin) / rate
                    yield Portion(file, held, rate, time, (begins, ends))
                    held, time, begins = held[:, -2 * margin :], ends - margin / rate, ends
                more = np.stack([c.values[low : min(low + size, end)] for c in piece.channels])
                held = np.concatenate([held, more], axis=1) if held.size else more
    if held.size:
        yield Portion(file, held, rate, time, (begins, math.inf))
