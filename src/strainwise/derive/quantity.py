"""Samples or a number with a unit, and the arithmetic that keeps the unit right."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from strainwise import units
from strainwise.errors import StrainwiseError


@dataclass(frozen=True, eq=False)
class Quantity:
    """`unit` is None where it is not known, and "1" for a ratio. `rate` is 0 for a number.

    A value depends on `reach` samples on either side. It is `linear` if it is a weighted sum of samples of
    one moment, and `assumed` if a number without a unit was added in the unit of a channel.
    """

    values: Any
    unit: str | None = None
    rate: float = 0.0
    reach: int = 0
    linear: bool = True
    assumed: bool = False

    @classmethod
    def of(cls, values: Any, unit: str | None, *parts: Quantity, linear: bool = False) -> Quantity:
        """What was computed from `parts`, sample by sample."""
        rate, reach = max(part.rate for part in parts), max(part.reach for part in parts)
        linear = not rate or (linear and all(part.linear for part in parts))
        return cls(values, unit, rate, reach, linear, any(part.assumed for part in parts))

    def to(self, unit: str | None) -> Quantity | None:
        """In another unit, if a factor does that."""
        factor = units.factor(self.unit, unit)
        if factor is None:
            return None
        return replace(self, values=self.values if factor == 1 else self.values * factor, unit=unit)

    def number(self, what: str, unit: str | None = None) -> float:
        """A setting of a function. Without a unit of its own it is in `unit`."""
        given = self if self.unit is None else self.to(unit or "1")
        if self.rate or given is None or not np.isfinite(given.values):
            raise StrainwiseError(f"give {what} as a number{f' in {unit}' * bool(unit)}.")
        return float(given.values)


def add(a: Quantity, b: Quantity) -> Quantity:
    return _alike(np.add, a, b, linear=True)


def subtract(a: Quantity, b: Quantity) -> Quantity:
    return _alike(np.subtract, a, b, linear=True)


def lowest(*values: Quantity) -> Quantity:
    return _alike(np.minimum, *values)


def highest(*values: Quantity) -> Quantity:
    return _alike(np.maximum, *values)


def multiply(a: Quantity, b: Quantity) -> Quantity:
    factor, unit = units.product((a.unit, 1), (b.unit, 1))
    return Quantity.of(_scaled(a.values * b.values, factor), unit, a, b, linear=not (a.rate and b.rate))


def divide(a: Quantity, b: Quantity) -> Quantity:
    if not (b.rate or b.values):
        raise StrainwiseError("it divides by zero.")
    factor, unit = units.product((a.unit, 1), (b.unit, -1))
    return Quantity.of(_scaled(a.values / b.values, factor), unit, a, b, linear=not b.rate)


def power(x: Quantity, exponent: Quantity) -> Quantity:
    if abs(number := exponent.number("a power")) > 9:
        raise StrainwiseError("give a power from -9 to 9.")
    factor, unit = units.product((x.unit, number))
    return Quantity.of(_scaled(x.values**number + 0 * x.values, factor), unit, x)  # NaN ** 0 is 1.


def root(x: Quantity) -> Quantity:
    return power(x, Quantity(0.5))


def magnitude(x: Quantity) -> Quantity:
    return Quantity.of(np.abs(x.values), x.unit, x)


def _scaled(values: Any, factor: float) -> Any:
    return values if factor == 1 else values * factor


def _alike(join: Callable[[Any, Any], Any], *parts: Quantity, linear: bool = False) -> Quantity:
    """Join quantities of one kind, in the unit of the first."""
    unit = next((part.unit for part in parts if part.unit), None)
    converted = []
    for part in parts:
        if part.unit is None and (not part.rate or unit == "1"):
            converted.append(replace(part, assumed=part.assumed or bool(unit and np.any(part.values))))
        elif own := part.to(unit):
            converted.append(own)
        elif part.unit is None:
            raise StrainwiseError(
                f"it joins {unit} with a channel that has no unit. Give that one its unit first, as in: "
                f"known [{unit}] = channel"
            )
        else:
            raise StrainwiseError(f"it joins {unit} with {part.unit}, and these do not convert.")
    return Quantity.of(reduce(join, (part.values for part in converted)), unit, *converted, linear=linear)
