"""S-N curves and Miner's sum. Stresses are always ranges, never amplitudes."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from strainwise.errors import StrainwiseError
from strainwise.fatigue.cycles import Cycles
from strainwise.fatigue.kernel import Values

_KEYS = {
    "m": "slope",
    "range": "range",
    "cycles": "cycles",
    "knee": "knee",
    "m2": "slope2",
    "cutoff": "cutoff",
}
_FORMS = (
    "Write en1993:71, en1993-shear:80 or m=3,range=100,cycles=2e6; the last may add knee=5e6,m2=5 "
    "and cutoff=1e8, both in cycles."
)


@dataclass(frozen=True)
class SNCurve:
    """Basquin's line: `range` is endured `cycles` times.

    Beyond `knee` cycles the slope is `slope2`, and ranges endured more than `cutoff` times do no damage.
    The partial factors multiply the load's ranges (`gamma_ff`) and divide the strength (`gamma_mf`).
    """

    slope: float
    range: float
    cycles: float = 2e6
    knee: float | None = None
    slope2: float | None = None
    cutoff: float | None = None
    gamma_mf: float = 1.0
    gamma_ff: float = 1.0
    standard: str | None = field(default=None, kw_only=True)
    """The name of a standard's curve, whose ranges are in MPa."""

    def __post_init__(self) -> None:
        for name in (*_KEYS.values(), "gamma_mf", "gamma_ff"):
            value = getattr(self, name)
            if value is not None and not (math.isfinite(value) and value > 0):
                raise StrainwiseError(f"The S-N curve's {name} must be a number above 0, not {value}.")
        if (self.knee is None) != (self.slope2 is None):
            raise StrainwiseError("Give an S-N curve's knee and its second slope m2 together.")
        corners = [n for n in (self.cycles, self.knee, self.cutoff) if n is not None]
        if corners != sorted(corners):
            raise StrainwiseError(
                "An S-N curve's knee and cut-off are numbers of cycles, and need cycles <= knee <= cutoff."
            )

    @classmethod
    def en1993(
        cls, category: float, *, shear: bool = False, gamma_mf: float = 1.0, gamma_ff: float = 1.0
    ) -> SNCurve:
        """The EN 1993-1-9:2005 curve whose detail category is the range in MPa at 2e6 cycles."""
        if shear:
            name = f"en1993-shear:{category:.12g}"
            return cls(5, category, 2e6, None, None, 1e8, gamma_mf, gamma_ff, standard=name)
        return cls(3, category, 2e6, 5e6, 5, 1e8, gamma_mf, gamma_ff, standard=f"en1993:{category:.12g}")

    @classmethod
    def parse(cls, text: str, *, gamma_mf: float = 1.0, gamma_ff: float = 1.0) -> SNCurve:
        """Read `en1993:71`, `en1993-shear:80` or `m=3,range=100,cycles=2e6[,knee=5e6,m2=5][,cutoff=1e8]`."""
        spelt = "".join(text.split()).lower()
        family, _, category = spelt.partition(":")
        try:
            if family in ("en1993", "en1993-shear"):
                curve = cls.en1993(float(category), shear=family != "en1993")
            else:
                items = [item.split("=") for item in spelt.split(",")]
                given = {_KEYS[key]: float(value) for key, value in items}
                if len(given) < len(items) or "cycles" not in given:
                    raise ValueError
                curve = cls(**given)  # type: ignore[arg-type]
        except StrainwiseError:
            raise
        except (KeyError, TypeError, ValueError):
            raise StrainwiseError(f"Cannot read the S-N curve {text!r}. {_FORMS}") from None
        return replace(curve, gamma_mf=gamma_mf, gamma_ff=gamma_ff)

    def __str__(self) -> str:
        given = ((key, getattr(self, name)) for key, name in _KEYS.items())
        return self.standard or ",".join(f"{key}={value:.12g}" for key, value in given if value is not None)

    def range_at(self, cycles: float) -> float:
        """The range that is endured `cycles` times, before partial factors."""
        cycles = min(cycles, self.cutoff or math.inf)
        if self.knee and self.slope2 and cycles > self.knee:
            return float(self.range_at(self.knee) * (self.knee / cycles) ** (1 / self.slope2))
        return float(self.range * (self.cycles / cycles) ** (1 / self.slope))

    def damage_of_ranges(self, ranges: ArrayLike) -> Values:
        """The damage of one full cycle of each range."""
        design = np.asarray(ranges, np.float64) * (self.gamma_ff * self.gamma_mf)
        damage = np.zeros(design.shape)
        harmful = ~(design < (self.range_at(self.cutoff) if self.cutoff else 0.0))
        design = design[harmful]
        each = (design / self.range) ** self.slope / self.cycles
        if self.knee and self.slope2:
            knee = self.range_at(self.knee)
            each = np.where(design < knee, (design / knee) ** self.slope2 / self.knee, each)
        damage[harmful] = each
        return damage

    def damage_per_cycle(self, cycles: Cycles) -> Values:
        """Each entry's part of Miner's sum, so a half cycle has half."""
        if not isinstance(cycles, Cycles):
            raise StrainwiseError("A curve takes counted cycles: use curve.damage(rainflow(signal)).")
        return cycles.count * self.damage_of_ranges(cycles.range)

    def damage(self, cycles: Cycles) -> float:
        """Miner's sum. The detail is used up at 1."""
        return float(self.damage_per_cycle(cycles).sum())
