"""From a channel's unit to stress, and the correction for mean stress."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from strainwise import units
from strainwise.errors import StrainwiseError
from strainwise.fatigue.curves import SNCurve
from strainwise.fatigue.kernel import Values


@dataclass(frozen=True)
class Scale:
    """What a channel's values are multiplied by before they meet the curve, their unit then, and why."""

    factor: float
    unit: str
    reason: str

    @classmethod
    def of(cls, channel: str, unit: str | None, curve: SNCurve, given: float | None = None) -> Scale:
        conversion = units.factor(unit, "MPa") if unit else None
        if given is not None:
            if not math.isfinite(given) or given == 0:
                raise StrainwiseError(f"The scale must be a number other than 0, not {given}.")
            replaced = f", in place of the unit's own {conversion:g}" if conversion else ""
            return cls(given, "MPa", f"{given:g} MPa per {unit or 'unit'}, as given{replaced}")
        if not unit:
            return cls(1.0, "MPa", "no unit, so taken as MPa")
        if conversion:
            return cls(conversion, "MPa", "in MPa" if conversion == 1 else f"converted from {unit} to MPa")
        if curve.standard:
            raise StrainwiseError(
                f"Channel {channel!r} is in {unit}, and {curve} needs stress. Give a scale in MPa per {unit} "
                "(--scale, or scale in a site file); for steel in µm/m that is 0.21."
            )
        return cls(1.0, unit, f"not scaled, so the curve's range is in {unit}")


@dataclass(frozen=True)
class MeanStress:
    """Turns each range into the one that does the same damage about a mean of zero.

    Goodman's and Gerber's rules need the tensile `strength`, and give no credit for a compressive mean.
    """

    rule: str = "none"
    strength: float = math.inf

    @classmethod
    def parse(cls, text: str) -> MeanStress:
        rule, _, number = "".join(text.split()).lower().partition(":")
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

    def correct(self, ranges: Values, means: Values) -> Values:
        if self.rule == "none":
            return ranges
        if self.rule == "swt":
            return np.sqrt(2 * ranges * np.maximum(means + ranges / 2, 0))
        if (means >= self.strength).any():
            raise StrainwiseError(
                f"A cycle's mean stress of {means.max():.4g} reaches the tensile strength of "
                f"{self.strength:g}. Check the scale, the channel's zero and the strength."
            )
        used = np.maximum(means, 0) / self.strength
        return ranges / (1 - (used if self.rule == "goodman" else used**2))
