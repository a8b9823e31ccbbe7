"""What is to be counted: the recordings, and the channels with what turns their cycles into damage."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from strainwise import io, units
from strainwise.channel import ChannelSpec, Derivation
from strainwise.derive.formulas import bound, computed
from strainwise.derive.planes import Damage
from strainwise.derive.preparation import Preparation, PreparedFile
from strainwise.dsp.alignment.feed import unit_factor
from strainwise.dsp.screening.flags import Screening
from strainwise.errors import StrainwiseError, option
from strainwise.fatigue.assessment.inputs import Input
from strainwise.fatigue.assessment.schedule import Schedule
from strainwise.fatigue.curves import SNCurve
from strainwise.fatigue.stress import Detail
from strainwise.io.preparing import preparation_for
from strainwise.io.reading import preparation_of
from strainwise.io.schedules import is_schedule
from strainwise.plumbing import progress
from strainwise.recording import Channel, Recording


@dataclass(frozen=True)
class Side:
    """The recordings of an assessment, or those that it is compared against. The files are raw."""

    sources: list[io.Source]
    schedule: Schedule | None
    preparation: Preparation

    @classmethod
    def of(
        cls,
        given: io.Sources | Schedule,
        derive: str | Sequence[str],
        screening: Screening | None,
        rate: float | None,
        damage: Damage,
    ) -> Side:
        schedule = given if isinstance(given, Schedule) else None
        sources = [*given.events] if isinstance(given, Schedule) else io.as_sources(given)
        if not sources:
            raise StrainwiseError("Give at least one recording.")
        own = [_preparation(source) for source in sources]
        if any(each != own[0] for each in own) or (own[0] != Preparation() and (derive or screening)):
            raise StrainwiseError(
                "Give the formulas and the screening once, for all the recordings together."
            )
        sources = [each if isinstance(each, Recording) else Path(each) for each in sources]
        for table in (
            each for each in sources if not schedule and isinstance(each, Path) and is_schedule(each)
        ):
            if len(sources) > 1:
                raise StrainwiseError(
                    f"{table} is a schedule. Give it alone, and list the other files in it."
                )
            schedule = Schedule(table)
            sources = [*schedule.events]
        repeats = schedule.repeats if schedule else None
        prepared = own[0] != Preparation()
        return cls(
            sources,
            schedule,
            own[0] if prepared else preparation_for(sources, derive, screening, rate, repeats, damage),
        )

    def names(self, channels: Sequence[str]) -> list[str]:
        """With wildcards filled in."""
        first = self.sources[0]
        if isinstance(first, Recording):
            derived = (Channel(name, np.empty(0), 1.0) for name in self.preparation.derived)
            first = replace(first, channels=(*first.channels, *derived))
        else:
            first = PreparedFile(Path(first), self.preparation)
        if not (names := [*dict.fromkeys(io.match_channels(channels, first))]):
            raise StrainwiseError("Name at least one channel, or none at all to count them all.")
        return names

    def inputs(self, names: Sequence[str] | None, rate: float | None) -> list[Input]:
        raw = None if names is None else self.preparation.raw(names)
        return [Input.of(source, raw, rate) for source in progress.track(self.sources, "Reading")]


def _preparation(source: io.Source) -> Preparation:
    """A recording's channels are derived again where that is possible, for the flags of their sources."""
    if not isinstance(source, Recording):
        return preparation_of(source)
    derived = {c.name: c.derivation for c in source.channels if c.derivation}
    whole = {name: each for name, each in derived.items() if {*each.names} <= {*source}}
    return Preparation(whole, source.screening)


def choose(
    heads: Sequence[Recording], named: bool, curve: SNCurve, scale: float | None, mean_stress: str
) -> tuple[dict[Channel, Detail], dict[str, str]]:
    """Each channel as the first file has it, with its detail, and the reasons why others cannot be counted.

    Such a reason is an error if the user has `named` the channels.
    """
    files = [{channel.name: channel for channel in head.channels} for head in heads]
    details, skipped = {}, {}
    for name in dict.fromkeys(name for channels in files for name in channels):
        try:
            channel = _in_all(name, heads, files)
            details[channel] = Detail.of(name, channel.unit, curve, scale, mean_stress)
        except StrainwiseError as error:
            if named:
                raise
            skipped[name] = str(error)
    if scale is not None and named:
        _check_one_unit([channel for channel in details if channel.unit])
    elif scale is not None:
        for channel in _in_other_units([*details]):
            del details[channel]
            skipped[channel.name] = (
                f"{channel.name!r} is in {channel.unit or 'no unit'}, and the scale is taken to be for the "
                f"strain gauges. Count it alone with {option('channels')}."
            )
    return details, skipped


def with_derived(
    head: Recording, derived: Mapping[str, Derivation], names: Sequence[str] | None
) -> Recording:
    """A file's channels without samples, as they are counted. Only the derived ones have a derivation."""
    found = {c.name: replace(c, derivation=None) for c in head.channels}
    for name, derivation in derived.items():
        if names is None or name in names:
            bound(derivation, dict.fromkeys(found), head.name)
            for source, unit in derivation.sources:
                unit_factor(found[source], ChannelSpec(source, unit, 1.0), head.name)
            rate = max(found[source].rate for source in derivation.names)
            found[name] = Channel(
                name, np.empty(0), rate, computed(derivation, rate).unit, derivation=derivation
            )
    return replace(head, channels=tuple(found[name] for name in names or found))


def _in_all(name: str, heads: Sequence[Recording], files: list[dict[str, Channel]]) -> Channel:
    for head, channels in zip(heads, files, strict=True):
        if name not in channels:
            raise StrainwiseError(f"{name!r} is not in {head.name}.")
        own, usual = channels[name].unit, files[0][name].unit
        if units.factor(own, usual) is None:
            raise StrainwiseError(
                f"{name!r} is in {usual or 'no unit'} in {heads[0].name}, but in {own or 'no unit'} in "
                f"{head.name}. Give both the same unit."
            )
    return files[0][name]


def _in_other_units(channels: list[Channel]) -> list[Channel]:
    """A scale belongs to one unit. Among several, only that of strain gauges can be told."""
    scaled = [c for c in channels if units.quantity(c.unit) == "strain"] or channels
    _check_one_unit(scaled)
    return [c for c in channels if c not in scaled]


def _check_one_unit(scaled: list[Channel]) -> None:
    if any(units.factor(c.unit, scaled[0].unit) != 1 for c in scaled):
        found = ", ".join(dict.fromkeys(c.unit or "no unit" for c in scaled))
        raise StrainwiseError(
            f"The channels are in {found}, and {option('scale')} can be right for only one of these. Name "
            f"the channels of one unit with {option('channels')}."
        )
