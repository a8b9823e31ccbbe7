"""What a sensor asks of a recording's channels, and what it says of the samples that it cannot use."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from strainwise.dsp.quality import survey
from strainwise.dsp.segments import left_out
from strainwise.errors import StrainwiseError, warn
from strainwise.recording import ChannelSpec, Recording, same_rate


def check_rates(recording: Recording, specs: Sequence[ChannelSpec]) -> Recording:
    """Thinning a faster channel would drop the fastest loads unseen, so that is left to the user."""
    for spec in specs:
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


def screened(aligned: Recording) -> Recording:
    """The recording without a logger's no-value markers, and a warning that names all that is left out."""
    channels = []
    for channel, quality in zip(aligned.channels, survey(aligned), strict=True):
        if markers := [span.start for span in quality.spans if span.label == "marker"]:
            times = channel.times()
            values = np.unique([channel.values[np.abs(times - start).argmin()] for start in markers[:20]])
            warn(
                f"{aligned.name}: {values[0]:g} in {channel.name!r} is taken for a logger's no-value marker."
            )
            channel = replace(
                channel, values=np.where(np.isin(channel.values, values), np.nan, channel.values)
            )
        channels.append(channel)
    aligned = replace(aligned, channels=tuple(channels))
    if spans := left_out(aligned):
        shown = [f"{span.label} from {span.start:g} s to {span.end:g} s" for span in spans.rows[:3]]
        more = f"; and {len(spans) - 3} more" if len(spans) > 3 else ""
        holed = [repr(channel.name) for channel in aligned.channels if np.isnan(channel.values).any()]
        advice = f" Values are lacking in {', '.join(holed)}; if one only holds its level, use --keep-flat."
        warn(f"{aligned.name}: {'; '.join(shown)}{more}. Nothing is filled in.{advice if holed else ''}")
    return aligned
