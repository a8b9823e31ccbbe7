"""Channels on one clock, and the runs of it in which all of them can be used."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from strainwise.dsp.feed import Feed
from strainwise.dsp.grid import Grid, common_rate, if_filtered
from strainwise.dsp.screening import DEFAULT, Findings, Screening
from strainwise.dsp.spans import runs
from strainwise.errors import StrainwiseError
from strainwise.events import Event, Events
from strainwise.recording import Channel, ChannelSpec, Recording, Segment

Wanted = Sequence[str | ChannelSpec]


def align(
    recording: Recording,
    channels: Wanted,
    rate: float | None = None,
    *,
    keep_flat: bool | Collection[str] = False,
    screening: Screening = DEFAULT,
    found: dict[str, Findings] | None = None,
) -> Recording:
    """The channels on one clock, by default the fastest's, with NaN where the screening leaves a sample out.

    A `ChannelSpec` also fixes a channel's unit and its lowest rate. A faster channel is filtered before it is
    thinned. A rate within 0.1 % of the recording's own leaves samples and times as they are. `keep_flat`
    turns the search for dead spans off, for all channels or for those named. `found` takes what is left out
    of each channel, and why.
    """
    for aligned in align_pieces(
        [recording], channels, rate, keep_flat=keep_flat, screening=screening, found=found
    ):
        return aligned
    raise StrainwiseError(f"{recording.name} holds no samples.")


def align_pieces(
    pieces: Iterable[Recording],
    channels: Wanted,
    rate: float | None = None,
    *,
    keep_flat: bool | Collection[str] = False,
    screening: Screening = DEFAULT,
    found: dict[str, Findings] | None = None,
) -> Iterator[Recording]:
    """`align` for the consecutive pieces of a recording. The samples do not depend on where the cuts fall."""
    pieces = iter(pieces)
    piece = next(pieces, None)
    if piece is None:
        return
    grid = Grid(_feeds(piece, channels, rate, keep_flat, screening))
    if found is not None:
        found.update({feed.name: feed.findings for feed in grid.feeds})
    while piece is not None:
        following = next(pieces, None)
        for feed in grid.feeds:
            feed.push(piece.channel(feed.name), final=following is None)
        if aligned := grid.advance(final=following is None):
            yield replace(piece, channels=aligned)
        piece = following


def split(aligned: Recording) -> list[Segment]:
    """The runs of unbroken clock in which every channel has a value."""
    lead, usable = aligned.channels[0], _usable(aligned)
    columns = [channel.values for channel in aligned.channels]
    values = columns[0][:, None] if len(columns) == 1 else np.stack(columns, axis=1)
    return [
        Segment(values[first + a : first + b], lead.rate, time + a / lead.rate, first + a)
        for first, end, time in lead.stretches()
        for a, b in runs(usable[first:end]).tolist()
    ]


def left_out(aligned: Recording) -> Events:
    """What `split` drops ("missing or dead"), and where it cuts the clock ("gap", "clock runs backwards")."""
    lead, usable = aligned.channels[0], _usable(aligned)
    dropped = [
        Event(aligned.name, time + a / lead.rate, time + b / lead.rate, "missing or dead")
        for first, end, time in lead.stretches()
        for a, b in runs(~usable[first:end]).tolist()
    ]
    return Events(sorted([*dropped, *clock_breaks(lead, aligned.name)], key=lambda event: event.start))


def clock_breaks(channel: Channel, file: str) -> Iterator[Event]:
    """A gap lasts while samples are due. A step backwards loses nothing, so it has no length."""
    for (first, end, time), (_, _, resumed) in pairwise(channel.stretches()):
        due = time + (end - first) / channel.rate
        yield Event(file, due, max(due, resumed), "gap" if resumed > due else "clock runs backwards")


def _usable(aligned: Recording) -> NDArray[np.bool_]:
    lead = aligned.channels[0]
    if any(
        (len(c.values), c.rate, c.starts) != (len(lead.values), lead.rate, lead.starts)
        for c in aligned.channels
    ):
        raise StrainwiseError(f"The channels of {aligned.name} are on different clocks. Align them first.")
    usable = np.isfinite(lead.values)
    for channel in aligned.channels[1:]:
        usable &= np.isfinite(channel.values)
    return usable


def _feeds(
    piece: Recording,
    wanted: Wanted,
    rate: float | None,
    keep_flat: bool | Collection[str],
    screening: Screening,
) -> list[Feed]:
    if not wanted:
        raise StrainwiseError(f"Name at least one channel of {piece.name}.")
    if rate is not None and not (math.isfinite(rate) and rate > 0):
        raise StrainwiseError(f"The rate must be above 0 Hz, not {rate}.")
    specs = [ChannelSpec.of(piece.channel(w)) if isinstance(w, str) else w for w in wanted]
    found = [piece.channel(spec.name) for spec in specs]
    target = common_rate(found, rate or max(spec.rate for spec in specs))

    def own(channel: Channel) -> Screening | None:
        if keep_flat is True:
            return if_filtered(channel, target, screening)
        return screening.keeping("dead") if channel.name in (keep_flat or ()) else screening

    return [Feed(c, spec, target, own(c), piece.name) for c, spec in zip(found, specs, strict=True)]
