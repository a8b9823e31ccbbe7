"""What a stretch of the ledger was booked with. A new model opens a new period."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from strainwise.errors import StrainwiseError, nearest
from strainwise.events import UNKNOWN
from strainwise.fatigue.attribution import REST_SECONDS, UNATTRIBUTED
from strainwise.monitor.scan import sha256
from strainwise.monitor.site import HotSpot, Site

if TYPE_CHECKING:
    from strainwise.classifier import Classifier
    from strainwise.sensor import VirtualSensor

BAND_LOSS_LIMIT = 0.10


@dataclass(frozen=True)
class Models:
    """The hash of the classifier, and each hot spot's channel with the hash of its sensor."""

    classifier: str | None
    signals: dict[str, tuple[str, str | None]]

    @classmethod
    def of(cls, site: Site) -> Models:
        def digest(model: Path | None) -> str | None:
            if model and not site.locate(model).is_file():
                raise StrainwiseError(
                    f"There is no model file {site.locate(model)}. Correct {site.path.name}."
                )
            return sha256(site.locate(model)) if model else None

        return cls(digest(site.classifier), {s.name: (s.channel, digest(s.sensor)) for s in site.hot_spot})

    def agree(self, other: Models) -> bool:
        """Whether both give the same results for the hot spots that they share."""
        shared = self.signals.keys() & other.signals.keys()
        return self.classifier == other.classifier and all(
            self.signals[n] == other.signals[n] for n in shared
        )


@dataclass(frozen=True)
class Prediction:
    """What the ledger keeps of a hot spot's sensor: its unit, and how far its damage can be trusted."""

    unit: str | None
    interval: tuple[float, float]
    band_loss: float


@dataclass(frozen=True)
class Period:
    """All that planning and reporting need to know of the models, so that neither has to load them."""

    label: str | None
    models: Models
    missing_values: tuple[float, ...]
    classes: tuple[str, ...]
    channels: tuple[str, ...]
    reach: float
    predictions: dict[str, Prediction]

    def serves(self, site: Site, models: Models) -> bool:
        return (self.label, self.models, self.missing_values) == (site.period, models, site.missing_values)

    def covers(self, later: Period) -> bool:
        """Whether a recording that was booked in this period has all that the later one would give it."""
        complete = self.models.signals.keys() >= later.models.signals.keys()
        return complete and self.models.agree(later.models) and self.missing_values == later.missing_values

    @classmethod
    def open(cls, site: Site, models: Models) -> Period:
        channels, reach, predictions = [], [0.0], {}
        classes: tuple[str, ...] = ()
        if site.classifier:
            classifier = load_classifier(site.locate(site.classifier), models.classifier)
            classes = (*classifier.classes, *[UNKNOWN] * bool(classifier.familiar))
            if UNATTRIBUTED in classes:
                raise StrainwiseError(f"{site.classifier} has a class named {UNATTRIBUTED!r}. Rename it.")
            channels += [spec.name for spec in classifier.inputs]
            reach.append(classifier.context)
        for spot in site.hot_spot:
            if spot.sensor:
                sensor = load_sensor(site.locate(spot.sensor), models.signals[spot.name][1])
                channels += [spec.name for spec in sensor.inputs]
                reach += sensor_reach(sensor)
                predictions[spot.name] = _prediction(sensor, spot)
            else:
                channels.append(spot.channel)
        return cls(
            site.period,
            models,
            site.missing_values,
            classes,
            tuple(sorted({*channels})),
            max(reach),
            predictions,
        )


def _prediction(sensor: VirtualSensor, spot: HotSpot) -> Prediction:
    names = [spec.name for spec in sensor.outputs]
    if spot.channel not in names:
        raise StrainwiseError(
            f"{spot.sensor} does not predict {spot.channel!r}. {nearest(spot.channel, names)}"
        )
    loss = float(sensor.band_loss[spot.channel])
    if loss > BAND_LOSS_LIMIT:
        raise StrainwiseError(
            f"The band of {spot.sensor} loses {loss:.0%} of the damage at {spot.channel!r}, and the monitor "
            f"accepts {BAND_LOSS_LIMIT:.0%} at most. Fit the sensor with a wider --band, or with none."
        )
    low, high = sensor.damage_interval[spot.channel]
    return Prediction(sensor.outputs[names.index(spot.channel)].unit, (float(low), float(high)), loss)


def sensor_reach(sensor: VirtualSensor) -> tuple[float, float]:
    """Seconds before and after a part. The resting level needs a prediction there, though a rougher one."""
    return max(sensor.settling, REST_SECONDS + 1), max(sensor.latency, REST_SECONDS + 1)


@lru_cache(maxsize=2)
def load_classifier(path: Path, expected: str) -> Classifier:
    from strainwise.classifier import Classifier

    return Classifier.load(_unchanged(path, expected))


@lru_cache(maxsize=64)
def load_sensor(path: Path, expected: str) -> VirtualSensor:
    from strainwise.sensor import VirtualSensor

    return VirtualSensor.load(_unchanged(path, expected))


class ModelChangedError(OSError):
    """Unlike a fault in one recording, this ends the run."""


def _unchanged(path: Path, expected: str) -> Path:
    if not path.is_file() or sha256(path) != expected:
        raise ModelChangedError(
            f"{path} changed while the monitor ran, or a worker cannot see it. Start the monitor again."
        )
    return path
