"""A sensor's channels on its clock, and what it says of the samples that it cannot use."""

from collections.abc import Collection, Mapping

from strainwise.dsp.alignment.segments import Wanted, align
from strainwise.dsp.screening import flags as screening
from strainwise.dsp.screening.flags import Findings
from strainwise.errors import option, warn
from strainwise.recording import Recording


def aligned(recording: Recording, channels: Wanted, rate: float, keep_flat: Collection[str]) -> Recording:
    """`align`, with a warning that names all that is left out."""
    found: dict[str, Findings] = {}
    result = align(recording, channels, rate, keep_flat=keep_flat, found=found)
    if words := left_out_in_words(found):
        warn(f"{recording.name}: {words}")
    return result


def left_out_in_words(found: Mapping[str, Findings]) -> str:
    held = any("dead" in findings.counts for findings in found.values())
    advice = f" If a dead span is a held level, fit with {option('keep_flat')}." * held
    return screening.left_out_in_words(found) + advice
