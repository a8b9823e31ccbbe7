"""What a stretch of the ledger was booked with. A new model opens a new period."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from strainwise.channel import source_names
from strainwise.derive import formulas
from strainwise.derive.preparation import Preparation
from strainwise.dsp.gauges import Behaviour
from strainwise.dsp.screening.flags import STEP
from strainwise.errors import StrainwiseError, nearest, option
from strainwise.events import UNKNOWN
from strainwise.fatigue.assessment.attribution import REST_SECONDS, UNATTRIBUTED, VEHICLE
from strainwise.monitor.booking.scan import Scan
from strainwise.monitor.site import HotSpot, Site
from strainwise.plumbing.provenance import sha256

if TYPE_CHECKING:
    from strainwise.sensor import VirtualSensor

BAND_LOSS_LIMIT = 0.10


@dataclass(frozen=True)
class Models:
    """The models' hashes. `signals` has each hot spot's channel with the hash of its sensor."""

    classifier: str | None
    signals: dict[str, tuple[str, str | None]]
    weighing: str | None = None

    @classmethod
    def of(cls, site: Site) -> Models:
        def digest(model: Path | None) -> str | None:
            if model and not site.locate(model).is_file():
                raise StrainwiseError(
                    f"There is no model file {site.locate(model)}. Correct {site.path.name}."
                )
            return sha256(site.locate(model)) if model else None

        signals = {spot.name: (spot.channel, digest(spot.sensor)) for spot in site.hot_spot}
        return cls(digest(site.classifier), signals, digest(site.weighing))

    def agree(self, other: Models) -> bool:
        """Whether both give the same results for the hot spots that they share."""
        shared = self.signals.keys() & other.signals.keys()
        return (self.classifier, self.weighing) == (other.classifier, other.weighing) and all(
            self.signals[n] == other.signals[n] for n in shared
        )


@dataclass(frozen=True)
class Prediction:
    """What the ledger keeps of a hot spot's sensor: its unit, and how far its damage can be trusted."""

    unit: str | None
    interval: tuple[float, float]
    band_loss: float
    inputs: tuple[str, ...] = ()
    verdict: str | None = None
    training: Behaviour | None = None


@dataclass(frozen=True)
class Period:
    """All that planning and reporting need to know of the models, so that neither has to load them.

    `counting` stands for the settings that shape the cycles, and is empty in a period of format 1.
    `traffic` are the channels that the passages come from, and `f1` is the classifier's validation score.
    All these channels are raw ones, and `derived` has those of each channel that the site derives.
    """

    label: str | None
    models: Models
    classes: tuple[str, ...]
    channels: tuple[str, ...]
    reach: float
    predictions: dict[str, Prediction]
    counting: str = ""
    traffic: tuple[str, ...] = ()
    f1: float | None = None
    derived: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def serves(self, site: Site, models: Models) -> bool:
        return (self.label, self.models, self.counting) == (site.period, models, _counting(site))

    def covers(self, later: Period) -> bool:
        """Whether a recording that was booked in this period has all that the later one would give it."""
        complete = self.models.signals.keys() >= later.models.signals.keys()
        return complete and self.models.agree(later.models) and self.counting == later.counting

    def sources(self, spot: HotSpot) -> tuple[str, ...]:
        """The channels that a hot spot's damage rests on."""
        names = self.predictions[spot.name].inputs if spot.name in self.predictions else (spot.channel,)
        return tuple(dict.fromkeys(raw for name in names for raw in self.derived.get(name, (name,))))

    @classmethod
    def open(cls, site: Site, models: Models) -> Period:
        channels, traffic, reach, predictions = list[str](), list[str](), [0.0], {}
        classes: tuple[str, ...] = ()
        f1 = None
        for spot in site.hot_spot:
            if spot.sensor:
                sensor = load(site, spot.sensor, models.signals[spot.name][1], "sensor")
                reach.append(sensor_reach(sensor))
                predictions[spot.name] = _prediction(sensor, spot)
            channels += predictions[spot.name].inputs if spot.sensor else [spot.channel]
        if site.classifier:
            classifier = load(site, site.classifier, models.classifier, "classifier")
            classes = (*classifier.classes, *[UNKNOWN] * bool(classifier.familiar))
            f1 = classifier.validation and classifier.validation.macro_f1
            if UNATTRIBUTED in classes:
                raise StrainwiseError(f"{site.classifier} has a class named {UNATTRIBUTED!r}. Rename it.")
            traffic += source_names(classifier.inputs)
            reach.append(classifier.context + formulas.reach(classifier.inputs))
        if site.weighing:
            weighing = load(site, site.weighing, models.weighing, "weighing model")
            traffic += source_names(weighing.inputs)
            reach.append(weighing.context + formulas.reach(weighing.inputs))
        if not traffic:
            from strainwise.dsp.passages import CONTEXT

            classes, traffic = (VEHICLE,), channels
            reach.append(CONTEXT)
        raw, derived = (
            Preparation(site.derived).raw,
            {name: each.names for name, each in site.derived.items()},
        )
        used, sources = (tuple(sorted(raw(names))) for names in (channels + traffic, traffic))
        return cls(
            site.period, models, classes, used, max(reach), predictions, _counting(site), sources, f1, derived
        )


def _counting(site: Site) -> str:
    screening, corrections = site.screening, {s.name: s.correction for s in site.hot_spot if s.correction}
    settings = screening.left_out & ~STEP, screening.missing_values, site.witnesses, corrections
    # A filter stops at a step, unless steps are kept.
    return repr((*settings, site.derive, "step" in screening.keep) if site.derive else settings)


def derived_as_usual(site: Site, scans: Iterable[Scan]) -> tuple[dict[str, str | None], float]:
    """The units of the site's derived channels in most files, and the seconds that their filters reach."""
    kinds = Counter((tuple((s.units | s.others).items()), s.fastest) for s in scans if site.derive)
    units, reach = {}, 0.0
    for (channels, rate), _ in kinds.most_common(1):
        for name, each in formulas.checked(site.derived, dict(channels), "The site's data").items():
            found = formulas.computed(each, rate)
            units[name], reach = found.unit, max(reach, found.reach / rate)
    return units, reach and reach + REST_SECONDS + 1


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
            f"accepts {BAND_LOSS_LIMIT:.0%} at most. Fit the sensor with a wider {option('band')}, or with "
            "none."
        )
    low, high = sensor.damage_interval[spot.channel]
    unit, inputs = sensor.outputs[names.index(spot.channel)].unit, source_names(sensor.inputs)
    return Prediction(
        unit, (float(low), float(high)), loss, inputs, sensor.verdict[spot.channel], sensor.behaviour
    )


def sensor_reach(sensor: VirtualSensor) -> float:
    """Seconds on either side of a part. The resting level needs a prediction there, though a rougher one."""
    return max(sensor.settling, sensor.latency, REST_SECONDS + 1) + formulas.reach(sensor.inputs)


class ModelChangedError(OSError):
    """Unlike a fault in one recording, this ends the run."""


def load(site: Site, model: Path, expected: str | None, kind: str) -> Any:
    return _loaded(site.locate(model), expected, kind)


@lru_cache(maxsize=64)
def _loaded(path: Path, expected: str, kind: str) -> Any:
    from strainwise import modelfile, models

    if not path.is_file() or sha256(path) != expected:
        raise ModelChangedError(
            f"{path} changed while the monitor ran, or a worker cannot see it. Start the monitor again."
        )
    modelfile.read(path, kind)
    return models.load(path)
