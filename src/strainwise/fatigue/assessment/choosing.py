"""Which channels can be counted, and what turns the cycles of each into damage."""

from collections.abc import Sequence

from strainwise import units
from strainwise.errors import StrainwiseError, option
from strainwise.fatigue.curves import SNCurve
from strainwise.fatigue.stress import Detail, MeanStress
from strainwise.recording import Channel, Recording


def choose(
    heads: Sequence[Recording], named: bool, curve: SNCurve, scale: float | None, mean_stress: str
) -> tuple[dict[Channel, Detail], dict[str, str]]:
    """Each channel as the first file has it, with its detail, and the reasons why others cannot be counted.

    Such a reason is an error if the user has `named` the channels.
    """
    MeanStress.parse(mean_stress)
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
    if scale is not None and not named:
        for channel in _in_other_units([*details]):
            del details[channel]
            skipped[channel.name] = (
                f"{channel.name!r} is in {channel.unit or 'no unit'}, and the scale is taken to be for the "
                f"strain gauges. Count it alone with {option('channels')}."
            )
    return details, skipped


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
    if any(units.factor(c.unit, scaled[0].unit) != 1 for c in scaled):
        found = ", ".join(dict.fromkeys(c.unit or "no unit" for c in scaled))
        raise StrainwiseError(
            f"The channels are in {found}, and {option('scale')} can be right for only one of these. Name "
            f"the channels with {option('channels')}."
        )
    return [c for c in channels if c not in scaled]
