"""What a sensor asks of a recording's channels, and what it says of the samples that it cannot use."""

from collections.abc import Sequence

from strainwise.dsp.segments import left_out
from strainwise.errors import StrainwiseError, warn
from strainwise.recording import ChannelSpec, Recording, same_rate


def check_rates(recording: Recording, inputs: Sequence[ChannelSpec]) -> Recording:
    """Thinning a faster input would drop the fastest loads unseen, so that is left to the user."""
    for spec in inputs:
        found = recording.channel(spec.name).rate
        if not same_rate(found, spec.rate):
            remedy = (
                f"Resample it with `strainwise convert --resample {spec.rate:g}`"
                if found > spec.rate
                else f"Fit on recordings at {found:g} Hz"
            )
            raise StrainwiseError(
                f"{recording.name}: channel {spec.name!r} has a rate of {found:g} Hz, and the sensor's is "
                f"{spec.rate:g} Hz. {remedy}."
            )
    return recording


def warn_left_out(aligned: Recording) -> None:
    if spans := left_out(aligned):
        shown = [f"{span.label} from {span.start:g} s to {span.end:g} s" for span in spans.rows[:3]]
        more = f"; and {len(spans) - 3} more" if len(spans) > 3 else ""
        warn(
            f"{aligned.name}: {'; '.join(shown)}{more}. Those spans are left out, and nothing is "
            "filled in. If a channel only holds its level there, fit with --keep-flat."
        )
