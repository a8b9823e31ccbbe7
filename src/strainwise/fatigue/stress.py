"""From a channel's cycles to damage: the scale to stress, the correction for mean stress, and the curve."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from strainwise import units
from strainwise.errors import StrainwiseError, option
from strainwise.fatigue.curves import SNCurve
from strainwise.fatigue.kernel import Values


@dataclass(frozen=True)
class Scale:
    """What a channel's values are multiplied by before they meet the curve, their unit then, and why."""

    factor: float
    unit: str | None
    reason: str

    @classmethod
    def of(cls, channel: str, unit: str | None, curve: SNCurve, given: float | None = None) -> Scale:
        conversion = units.factor(unit, "MPa") if unit else None
        if given is not None:
            if not (isinstance(given, Real) and math.isfinite(given) and given):
                raise StrainwiseError(f"The scale must be a number other than 0, not {given!r}.")
            replaced = f", in place of the unit's own {conversion:g}" if conversion else ""
            return cls(given, "MPa", f"{given:g} MPa per {unit or 'unit'}, as given{replaced}")
        if conversion:
            return cls(conversion, "MPa", "in MPa" if conversion == 1 else f"converted from {unit} to MPa")
        if curve.standard:
            raise _needs_stress(channel, unit, str(curve))
        return cls(1.0, unit, f"not scaled, so the curve's range is in {unit or 'the unit of the channel'}")


def _needs_stress(channel: str, unit: str | None, user: str) -> StrainwiseError:
    return StrainwiseError(
        f"Channel {channel!r} {f'is in {unit}' if unit else 'has no unit'}, and {user} needs stress. Give "
        f"the MPa for one {unit or 'unit'} with {option('scale')}, or with scale in a site file: 0.21 for "
        "steel in µm/m, or 1 for values in MPa."
    )


@dataclass(frozen=True)
class MeanStress:
    """Turns each range into the one that does the same damage about a mean of zero.

    Goodman's and Gerber's rules need the tensile `strength`, and give no credit for a compressive mean.
    """

    rule: str = "none"
    strength: float = math.inf

    @classmethod
    def parse(cls, text: str) -> MeanStress:
        rule, _, number = "".join(str(text).split()).lower().partition(":")
        try:
            strength = float(number or "inf")
        except ValueError:
            strength = math.nan
        if (rule in ("none", "swt") and not number) or (
            rule in ("goodman", "gerber") and 0 < strength < math.inf
        ):
            return cls(rule, strength)
        raise StrainwiseError(
            f"Cannot read the mean-stress correction {text!r}. Write none, swt, or goodman:510 or gerber:510 "
            "with the tensile strength in MPa."
        )

    def __str__(self) -> str:
        return self.rule if math.isinf(self.strength) else f"{self.rule}:{self.strength:g}"

    def correct(self, ranges: Values, means: Values, strict: bool = True) -> Values:
        """A mean that reaches the strength is an error, or else counts as just below it."""
        if self.rule == "none":
            return ranges
        if self.rule == "swt":
            return np.sqrt(2 * ranges * np.maximum(means + ranges / 2, 0))
        if strict and (means >= self.strength).any():
            raise StrainwiseError(
                f"A cycle's mean stress of {means.max():.4g} reaches the tensile strength of "
                f"{self.strength:g}. Check the scale, the channel's zero and the strength."
            )
        used = np.clip(means / self.strength, 0, 1 - 1e-9)
        return ranges / (1 - (used if self.rule == "goodman" else used**2))


@dataclass(frozen=True)
class Detail:
    """All that turns a channel's cycles into damage."""

    curve: SNCurve
    scale: Scale
    mean_stress: MeanStress

    @classmethod
    def of(
        cls, channel: str, unit: str | None, curve: SNCurve, scale: float | None, mean_stress: str
    ) -> Detail:
        scaled, correction = Scale.of(channel, unit, curve, scale), MeanStress.parse(mean_stress)
        if math.isfinite(correction.strength) and scaled.unit != "MPa":
            raise _needs_stress(channel, unit, f"{correction}, whose strength is in MPa,")
        return cls(curve, scaled, correction)

    def stress(self, ranges: Values, means: Values, strict: bool = True) -> Values:
        """The ranges that meet the curve."""
        return self.mean_stress.correct(ranges * abs(self.scale.factor), means * self.scale.factor, strict)

    def damage(self, ranges: Values, means: Values, strict: bool = True) -> Values:
        """The damage of one full cycle of each."""
        return self.curve.damage_of_ranges(self.stress(ranges, means, strict))
