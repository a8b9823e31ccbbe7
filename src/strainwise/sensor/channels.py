"""A sensor's channels on its clock, and what it says of the samples that it cannot use or trust."""

from collections.abc import Collection, Mapping

from strainwise.dsp.alignment.segments import Wanted, align
from strainwise.dsp.screening import flags as screening
from strainwise.dsp.screening.flags import Findings
from strainwise.errors import option, warn
from strainwise.recording import Recording


def aligned(
    recording: Recording,
    channels: Wanted,
    rate: float,
    keep_flat: Collection[str],
    found: dict[str, Findings] | None = None,
) -> Recording:
    """`align`, with a warning that names all that is left out or clipped."""
    found = {} if found is None else found
    result = align(recording, channels, rate, keep_flat=keep_flat, found=found)
    if words := faults_in_words(found):
        warn(f"{recording.name}: {words}")
    return result


def faults_in_words(found: Mapping[str, Findings]) -> str:
    told = [screening.left_out_in_words(found)]
    if any("dead" in findings.counts for findings in found.values()):
        told.append(f"If a dead span is a held level, fit with {option('keep_flat')}.")
    if cut := [f"{name!r} for {each.clipped:.3g} s" for name, each in found.items() if each.clipped]:
        told.append(
            f"Clipped at a range limit: {', '.join(cut)}. The real peaks, and their damage, are larger. If "
            f"the signal itself stops there, give {option('keep', 'clipped')}{screening.where_to_give()}."
        )
    return " ".join(filter(None, told))
