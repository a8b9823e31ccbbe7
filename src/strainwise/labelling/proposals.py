"""What the page offers for labelling.

A needless proposal costs one key. A vehicle without one may be overlooked, and is then learnt as empty road.
"""

from typing import TYPE_CHECKING

import numpy as np

from strainwise.channel import source_names
from strainwise.dsp.passages import passages
from strainwise.dsp.screening import BACKWARDS
from strainwise.dsp.segments import clock_breaks
from strainwise.dsp.traces import Trace
from strainwise.errors import StrainwiseError, collected_warnings
from strainwise.events import Event
from strainwise.labelling.answers import Cover, rests_of, union
from strainwise.recording import Recording

if TYPE_CHECKING:
    from strainwise.classifier import Classifier

_NEAR, _AROUND = (
    0.3,
    10.0,
)  # seconds beside a span: that show whether it swings, and that give the quiet level
_LOPSIDED = 3  # A load moves a channel this much further one way than the other. A vibration does not.
_PAUSE = 0.2  # seconds between two gauges' responses to one vehicle


def propose(recording: Recording, model: "Classifier | None") -> list[Event]:
    """Activity in time order. A model's passages come first, least certain first, and then what it missed."""
    for event in (e for channel in recording.channels for e in clock_breaks(channel, recording.name)):
        if event.label == BACKWARDS:
            raise StrainwiseError(
                f"{recording.name}: the clock runs backwards at {event.start:g} s, so a label's time would "
                "be ambiguous. Split the file there."
            )
    if model is None:
        return _activity(recording)
    found = sorted(model.predict(recording), key=lambda event: event.confidence or 0)
    activity = _activity(recording.select(source_names(model.inputs)))
    return found + [event for _, event in rests_of(activity, found)]


@collected_warnings()  # The page itself marks what the screening leaves out.
def _activity(recording: Recording) -> list[Event]:
    """The passages of all channels together, and the faint ones that single channels show between them.

    Behind a lorry, the ringing of the span hides a light vehicle from all but the gauges under its wheels.
    """
    clear = list(passages(recording))
    covered, faint = Cover(clear), []
    for channel in recording.channels if len(recording.channels) > 1 else ():
        if own := [event for event in passages(recording, [channel.name]) if not covered.meets(event)]:
            trace = Trace(channel)
            faint += [(event.start, event.end) for event in own if _is_load(trace, event)]
    joined = (Event(recording.name, start, end) for start, end in union(faint, _PAUSE))
    return sorted([*clear, *(e for e in joined if not covered.meets(e))], key=lambda event: event.start)


def _is_load(trace: Trace, event: Event) -> bool:
    near, around = (trace.whole(event.start - more, event.end + more).values for more in (_NEAR, _AROUND))
    level = np.nanmedian(around)
    smaller, larger = sorted((np.nanmax(near) - level, level - np.nanmin(near)))
    return bool(larger > _LOPSIDED * smaller)
