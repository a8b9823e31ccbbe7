"""S-N curves and Miner's sum. Stresses are always ranges, never amplitudes."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from strainwise import units
from strainwise.errors import StrainwiseError
from strainwise.fatigue.cycles import Cycles
from strainwise.fatigue.kernel import Values
from strainwise.fatigue.standards import FAMILIES, Line, by_intercept

_KEYS = {
    "m": "slope",
    "range": "range",
    "cycles": "cycles",
    "knee": "knee",
    "m2": "slope2",
    "cutoff": "cutoff",
    "limit": "limit",
}
_FORMS = (
    "Name one, such as en1993:71, aashto:C, dnv:D, iiw:90 or en1992:straight. Or write "
    "m=3,range=100,cycles=2e6 or m=3,loga=12.164; these may add knee=5e6,m2=5 and cutoff=1e8, both in cycles."
)


@dataclass(frozen=True)
class SNCurve:
    """Basquin's line: `range` is endured `cycles` times.

    Beyond `knee` cycles the slope is `slope2`, and ranges endured more than `cutoff` times do no damage.
    The partial factors multiply the load's ranges (`gamma_ff`) and divide the strength (`gamma_mf`).
    `limit` is the constant-amplitude limit, as a range. It changes no damage: see `explain_limit`.

    >>> round(SNCurve.parse("dnv:D").limit, 1)
    52.6
    """

    slope: float
    range: float
    cycles: float = 2e6
    knee: float | None = None
    slope2: float | None = None
    cutoff: float | None = None
    gamma_mf: float = 1.0
    gamma_ff: float = 1.0
    limit: float | None = field(default=None, kw_only=True)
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
        name = f"en1993{'-shear' if shear else ''}:{category}"
        return cls.parse(name, gamma_mf=gamma_mf, gamma_ff=gamma_ff)

    @classmethod
    def parse(cls, text: str, *, gamma_mf: float = 1.0, gamma_ff: float = 1.0) -> SNCurve:
        """Read a standard's curve, such as `en1993:71`, `aashto:C'`, `dnv:D`, `iiw:90` or `en1992:welded`.

        Your own is `m=3,range=100,cycles=2e6`, or by its intercept `m=3,loga=12.164` or `m=3,a=1.46e12`.
        It may add `knee=5e6,m2=5` and `cutoff=1e8`, in cycles, and `limit=52`, a range.
        """
        spelt = "".join(str(text).split()).lower()
        family, _, category = spelt.partition(":")
        try:
            name, line = _named(family, category) if family in FAMILIES else (None, _own(spelt))
            return cls(**line, gamma_mf=gamma_mf, gamma_ff=gamma_ff, standard=name)
        except StrainwiseError:
            raise
        except (ArithmeticError, KeyError, TypeError, ValueError):
            raise StrainwiseError(f"Cannot read the S-N curve {text!r}. {_FORMS}") from None

    def passes_limit(self, largest: float) -> bool | None:
        """Whether a range, times both partial factors, is above the constant-amplitude limit, if any."""
        return None if self.limit is None else bool(largest * self.gamma_ff * self.gamma_mf > self.limit)

    def explain_limit(self, largest: float) -> str:
        """One sentence: whether the `largest` range passes the limit, and what the standard makes of that.

        >>> SNCurve.parse("m=3,loga=12,limit=50").explain_limit(60)
        'The largest range, 60, passes the constant-amplitude limit of 50.'
        """
        if self.limit is None:
            return f"The curve {self} has no constant-amplitude limit."
        family = FAMILIES.get((self.standard or "").partition(":")[0])
        unit, factor = " MPa" if family else "", self.gamma_ff * self.gamma_mf
        passes = self.passes_limit(largest)
        factored = "" if factor == 1 else f" ({largest * factor:.4g}{unit} with the partial factors)"
        verdict = f", so {family.title} {family.above if passes else family.below}" if family else ""
        return (
            f"The largest range, {largest:.4g}{unit}{factored}, {'passes' if passes else 'does not pass'} "
            f"the constant-amplitude limit of {self.limit:.4g}{unit}{verdict}."
        )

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
        if not (factor := units.factor(cycles.unit, "MPa") if self.standard and cycles.unit else 1):
            raise StrainwiseError(
                f"The cycles are in {cycles.unit}, and {self} needs stress. Count the values times the MPa "
                "for one unit, as in rainflow(0.21 * channel.values)."
            )
        return cycles.count * self.damage_of_ranges(cycles.range if factor == 1 else cycles.range * factor)

    def damage(self, cycles: Cycles) -> float:
        """Miner's sum. The detail is used up at 1."""
        return float(self.damage_per_cycle(cycles).sum())


def _named(family: str, category: str) -> tuple[str, Line]:
    curves = FAMILIES[family].curves
    category = re.sub("[\u2019\u2032]|-?prime", "'", category.removeprefix("fat"))
    number = re.fullmatch(r"\+?[\d.]+(e\d)?", category)
    category = f"{float(category):.12g}" if number else category
    for name, line in curves.items():
        if name.lower() == category:
            return f"{family}:{name}", line
    shape = str(SNCurve(**{**next(iter(curves.values())), "limit": None}))  # type: ignore[arg-type]
    own = re.sub("range=[^,]*", f"range={category}", shape)
    raise StrainwiseError(
        f"There is no S-N curve {family}:{category}. Choose from: {', '.join(curves)}."
        + (f" For a strength of your own on this shape, write {own}" if number and "en1993" in family else "")
    )


def _own(spelt: str) -> Line:
    items = [item.split("=") for item in spelt.split(",")]
    given = {key: float(value) for key, value in items}
    intercepts = [math.log10(given.pop(k)) if k == "a" else given.pop(k) for k in ("a", "loga") if k in given]
    line = {_KEYS[key]: value for key, value in given.items()}
    point = line.keys() & {"range", "cycles"}
    if len(line) + len(intercepts) < len(items) or len(point) + 2 * len(intercepts) != 2:
        raise ValueError
    return by_intercept(log_a=intercepts[0], **line) if intercepts else line
