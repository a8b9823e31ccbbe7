"""The parts of a recording that the classifier can look at, and a word about the rest."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from strainwise.dsp.segments import align_pieces, split
from strainwise.errors import StrainwiseError, warn
from strainwise.recording import ChannelSpec, Recording, Segment


def usable_pieces(
    pieces: Iterable[Recording], inputs: Sequence[ChannelSpec], rate: float
) -> Iterator[Segment]:
    """The segments of each aligned piece in turn."""
    name, due, lost, first = "", 0.0, 0.0, None
    end = used = 0.0
    for aligned in align_pieces(pieces, inputs, rate):
        name, end = aligned.name, aligned.duration
        for segment in split(aligned):
            if segment.time - due > 0.5 / rate:
                lost, first = lost + segment.time - due, due if first is None else first
            due = segment.time + len(segment.values) / segment.rate
            used += len(segment.values)
            yield segment
    if end - due > 0.5 / rate:
        lost, first = lost + end - due, due if first is None else first
    if first is not None:
        warn(
            f"{name}: {lost:.6g} s{'' if used else ' (all of it)'} are left out, first at {first:.6g} s, as the "
            "clock has a gap or an input is missing or dead. No passage is found there. "
            "See: strainwise info"
        )


def segments_of(
    recording: Recording, inputs: Sequence[ChannelSpec], rate: float, labelled: bool = False
) -> list[Segment]:
    segments = list(usable_pieces([recording], inputs, rate))
    for one, following in pairwise(segments if labelled else ()):
        if following.time < one.time + (len(one.values) - 1) / one.rate:
            raise StrainwiseError(
                f"The clock of {recording.name} runs back to {following.time:.6g} s, so a label's time could "
                "mean two moments. Split the file there."
            )
    return segments
