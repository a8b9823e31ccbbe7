"""The parts of a recording that the classifier can look at, and a word about the rest."""

from collections.abc import Iterable, Iterator, Sequence

from strainwise.dsp.segments import align_pieces, split
from strainwise.errors import StrainwiseError, warn
from strainwise.recording import ChannelSpec, Recording, Segment


def usable_segments(
    pieces: Iterable[Recording], inputs: Sequence[ChannelSpec], rate: float, labelled: bool = False
) -> Iterator[Segment]:
    """The segments of each aligned piece in turn. `labelled` recordings need a clock that runs forwards."""
    name, due, end = "", 0.0, 0.0
    holes = []
    for aligned in align_pieces(pieces, inputs, rate):
        first, last, time = aligned.channels[0].stretches()[-1]
        name, end = aligned.name, time + (last - first) / aligned.rate
        for segment in split(aligned):
            if segment.time < due - 1 / rate:
                fault = (
                    f"The clock of {name} runs back to {segment.time:.6g} s, so a time can mean two moments."
                )
                if labelled:
                    raise StrainwiseError(f"{fault} Split the file there, and label the parts.")
                warn(fault)
            holes.append((due, segment.time - due))
            due = segment.time + len(segment.values) / segment.rate
            yield segment
    if lost := [(start, length) for start, length in [*holes, (due, end - due)] if length > 0.5 / rate]:
        warn(
            f"{name}: {sum(length for _, length in lost):.6g} s are left out, first at {lost[0][0]:.6g} s, "
            "as the clock has a gap or an input is missing or dead. No passage is found there. "
            "See: strainwise info"
        )
