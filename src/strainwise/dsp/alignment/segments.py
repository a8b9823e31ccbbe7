"""Channels on one clock, and the runs of it in which all of them can be used."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from strainwise.channel import Derivation
from strainwise.channel import Wanted as Wanted
from strainwise.derive.preparation import with_derived
from strainwise.dsp.alignment.feed import Feed
from strainwise.dsp.alignment.grid import Grid, common_rate, if_filtered
from strainwise.dsp.screening.flags import DEFAULT, Findings, Screening
from strainwise.dsp.spans import runs
from strainwise.errors import StrainwiseError
from strainwise.events import Event, Events
from strainwise.recording import Channel, ChannelSpec, Recording, Segment

LONGEST_HOLE = 128
"""Rows across which a sensor runs on. After a longer hole, little is gained from what came before it."""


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

    A `ChannelSpec` also fixes a channel's unit and its lowest rate, and derives it if it was derived. A
    faster channel is filtered before it is thinned. A rate within 0.1 % of the recording's own leaves samples
    and times as they are. `keep_flat` turns the search for dead spans off, for all channels or for those
    named. The recording's own screening overrules `screening`. `found` takes what is left out, and why.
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
    pieces, found = iter(pieces), {} if found is None else found
    piece = next(pieces, None)
    if piece is None:
        return

    def own(name: str, usual: Screening) -> Screening:
        chosen = screening if usual is DEFAULT else replace(usual, holds=screening.holds)
        return chosen.keeping("dead") if keep_flat is True or name in (keep_flat or ()) else chosen

    if derived := _derivations(piece, channels):
        pieces = with_derived(chain([piece], pieces), derived, own, found)
        piece = next(pieces)
    grid = Grid(_feeds(piece, channels, rate, own, keep_flat is True))
    found.update({feed.name: feed.findings for feed in grid.feeds if feed.name not in derived})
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


def _derivations(piece: Recording, wanted: Wanted) -> dict[str, Derivation]:
    """Those of a model's channels that are still to be derived."""
    found = {}
    for spec in wanted:
        if isinstance(spec, ChannelSpec) and spec.derivation:
            own = piece.channel(spec.name).derivation if spec.name in piece else None
            spec.check_formula(own, piece.name)
            if not own and spec.sources(piece) != (spec.name,):
                found[spec.name] = spec.derivation
    return found


def _feeds(
    piece: Recording,
    wanted: Wanted,
    rate: float | None,
    screening: Callable[[str, Screening], Screening],
    faults: bool,
) -> list[Feed]:
    """With `faults`, only a channel that is filtered is screened."""
    if not wanted:
        raise StrainwiseError(f"Name at least one channel of {piece.name}.")
    if rate is not None and not (math.isfinite(rate) and rate > 0):
        raise StrainwiseError(f"The rate must be above 0 Hz, not {rate}.")
    specs = [ChannelSpec.of(piece.channel(w)) if isinstance(w, str) else w for w in wanted]
    found, usual = [piece.channel(spec.name) for spec in specs], piece.screening or DEFAULT
    target = common_rate(found, rate or max(spec.rate for spec in specs))
    own = if_filtered(found, target, usual) if faults else [screening(c.name, usual) for c in found]
    return [Feed(c, spec, target, each, piece.name) for c, spec, each in zip(found, specs, own, strict=True)]
