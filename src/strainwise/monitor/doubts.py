"""The reasons to give a hot spot no life. They are quick to find, so every run of the monitor does."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from strainwise.channel import MOSTLY_OUTSIDE
from strainwise.errors import option
from strainwise.fatigue.assessment.counting import MATERIAL, spikes_in_doubt
from strainwise.fatigue.kernel import Values
from strainwise.monitor.booking.records import Evidence
from strainwise.monitor.health import Alarm, Health
from strainwise.monitor.ledger import Ledger, Parts
from strainwise.monitor.logger import seems_part_time, seems_triggered
from strainwise.monitor.site import HotSpot, Site


@dataclass(frozen=True, eq=False)
class Doubts:
    """A hot spot's `channels`, their `alarms`, and for each part its `seconds`, `evidence` and `faulty`."""

    channels: tuple[str, ...]
    alarms: list[Alarm]
    seconds: Values
    evidence: list[Evidence]
    faulty: NDArray[np.bool_]
    reasons: list[str]

    @classmethod
    def read(cls, ledger: Ledger, parts: Parts, health: Health, spot: HotSpot) -> Doubts:
        periods = {n: period for n, period in ledger.periods().items() if spot.name in period.models.signals}
        seconds, evidence = ledger.evidence(parts, spot.name)
        channels, faulty = set[str](), np.zeros(len(parts), bool)
        # A period of format 1 has no verdict, but a later one may have the same sensor's.
        verdicts = {
            p.models.signals[spot.name]: p.predictions[spot.name].verdict
            for p in periods.values()
            if spot.name in p.predictions
        }
        unfit = np.zeros(len(parts), bool)
        for number, period in periods.items():
            if (own := parts["period"] == number).any():
                channels.update(period.sources(spot))
                faulty |= own & health.faulty(period.sources(spot), parts)
                unfit |= own & (verdicts.get(period.models.signals[spot.name]) == "unfit")
        alarms = health.concerning(channels)
        sound = [part for part, bad in zip(evidence, faulty, strict=True) if not bad]
        reasons = [
            f"{alarm} Check the gauge. Then acknowledge the alarm, or declare the gauge replaced, in the "
            "site file."
            for alarm in alarms
            if alarm.end is None and not alarm.acknowledged
        ]
        if seconds[unfit].sum() > MATERIAL * seconds.sum():
            reasons.append(
                "Its sensor is unfit for fatigue. Fit a better one, and run the monitor with "
                f"{option('rebook', True)}."
            )
        reasons += _from_evidence(ledger.site, sound, float(seconds[~faulty].sum()))
        return cls(tuple(sorted(channels)), alarms, np.where(faulty, 0, seconds), evidence, faulty, reasons)


def _from_evidence(site: Site, sound: list[Evidence], seconds: float) -> Iterator[str]:
    def total(name: str) -> float:
        return float(sum(getattr(part, name) for part in sound))

    damage = total("damage")
    for share, what in (
        (total("outside") / (damage or 1), "damage"),
        (total("outside_seconds") / (seconds or 1), "time"),
    ):
        if share > MOSTLY_OUTSIDE:
            yield (
                f"For {share:.0%} of the {what}, the sensor's inputs are outside its training range. Check "
                f"the gauges, or fit it on such loads too and run the monitor with {option('rebook', True)}."
            )
            break
    if total("clipped") > MATERIAL * damage and "clipped" not in site.screening.keep:
        yield (
            f"{total('clipped') / damage:.0%} of the damage comes from clipped peaks, or from suspect values "
            "in a ledger of format 1, so the true damage is not known. Widen the logger's range. If the flat "
            "peaks "
            'are the real load, add keep = ["clipped"] to the site file.'
        )
    spikes = sum(part.left_out.get("spike", (0,))[0] for part in sound)
    if spikes_in_doubt(
        site.screening, spikes, max((part.rate for part in sound), default=0), damage, total("more")
    ):
        yield (
            f"{spikes} spikes are left out, and at this rate a real load can be as short. Add exclude = "
            '["spike"] to the site file if they are faults, or keep = ["spike"] if they are load.'
        )
    if site.logger is None and seems_triggered(sound):
        yield (
            'The logger seems to record only when a load triggers it. If so, add logger = "triggered" to the '
            'site file. If the time between the recordings had traffic too, add logger = "scheduled".'
        )
    if site.logger == "triggered" and site.armed_share is None and seems_part_time(sound):
        yield (
            "The triggers come in groups with long silences between them, so the logger may be switched on "
            "for only a part of the time. Add that share to the site file: armed_share = 0.05 for three "
            "minutes in each hour, or armed_share = 1 if the logger is always on."
        )
