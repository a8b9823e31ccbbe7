"""Virtual sensors, vehicle classification and fatigue life from raw recordings."""

from typing import TYPE_CHECKING

from strainwise.plumbing.lazy import on_first_use

if TYPE_CHECKING:
    from strainwise.classifier import Classifier as Classifier
    from strainwise.drive import next_drive as next_drive
    from strainwise.dsp.fsst import fsst as fsst
    from strainwise.dsp.passages import passages as passages
    from strainwise.errors import StrainwiseError as StrainwiseError
    from strainwise.errors import StrainwiseWarning as StrainwiseWarning
    from strainwise.events import Event as Event
    from strainwise.events import Events as Events
    from strainwise.fatigue import SNCurve as SNCurve
    from strainwise.fatigue import multi_rain as multi_rain
    from strainwise.fatigue import rainflow as rainflow
    from strainwise.io import read as read
    from strainwise.io import read_events as read_events
    from strainwise.io import write as write
    from strainwise.io import write_events as write_events
    from strainwise.io.preparing import prepare as prepare
    from strainwise.models import load as load
    from strainwise.recording import Channel as Channel
    from strainwise.recording import Recording as Recording
    from strainwise.sensor import VirtualSensor as VirtualSensor
    from strainwise.study import select_inputs as select_inputs
    from strainwise.wim import Weigher as Weigher

__version__ = "0.1.0"

# Imported on first use, so that `--help` and `info` do not wait for Numba or PyTorch.
_HOMES = {
    "Channel": "recording",
    "Classifier": "classifier",
    "Event": "events",
    "Events": "events",
    "Recording": "recording",
    "SNCurve": "fatigue",
    "StrainwiseError": "errors",
    "StrainwiseWarning": "errors",
    "VirtualSensor": "sensor",
    "Weigher": "wim",
    "fsst": "dsp.fsst",
    "load": "models",
    "multi_rain": "fatigue",
    "next_drive": "drive",
    "passages": "dsp.passages",
    "prepare": "io.preparing",
    "rainflow": "fatigue",
    "read": "io",
    "read_events": "io",
    "select_inputs": "study",
    "write": "io",
    "write_events": "io",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = on_first_use(__name__, _HOMES)
