"""What the page offers for labelling.

A needless proposal costs one key. A vehicle without one may be overlooked, and is then learnt as empty road.
"""

from typing import TYPE_CHECKING

from strainwise.channel import source_names
from strainwise.dsp.alignment.segments import clock_breaks
from strainwise.dsp.passages import passages
from strainwise.dsp.screening.flags import BACKWARDS
from strainwise.errors import StrainwiseError, collected_warnings
from strainwise.events import Event
from strainwise.labelling.answers import rests_of
from strainwise.recording import Recording

if TYPE_CHECKING:
    from strainwise.classifier import Classifier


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


def _activity(recording: Recording) -> list[Event]:
    with collected_warnings():  # The page itself marks what the screening leaves out.
        return list(passages(recording))
