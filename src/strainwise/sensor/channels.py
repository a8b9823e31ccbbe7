"""What a sensor says of the samples that it cannot use."""

from dataclasses import replace

import numpy as np

from strainwise.dsp.quality import survey
from strainwise.dsp.segments import left_out
from strainwise.errors import option, warn
from strainwise.recording import Recording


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
        advice = f" Values are lacking in {', '.join(holed)}; for a held level use {option('keep_flat')}."
        warn(f"{aligned.name}: {'; '.join(shown)}{more}. Nothing is filled in.{advice if holed else ''}")
    return aligned
