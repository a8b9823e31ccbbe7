"""The stress under a rosette of three strain gauges, on the free surface of an elastic, isotropic part."""

from collections.abc import Callable
from typing import Any

import numpy as np

from strainwise.derive.quantity import Quantity
from strainwise.errors import StrainwiseError, warn

_RECTANGULAR = Quantity(45.0)


def _circle(
    gauges: tuple[Quantity, ...], modulus: Quantity, nu: Quantity, spacing: Quantity
) -> tuple[Any, Any, Any]:
    """Mohr's circle in MPa. At θ from the first gauge, the normal stress is centre + p cos 2θ + q sin 2θ."""
    strains = [gauge.to("m/m") for gauge in gauges]
    if not all(strains):
        found = ", ".join(gauge.unit or "no unit" for gauge in gauges)
        raise StrainwiseError(
            f"a rosette takes three strains, not {found}. Give a gauge its unit first: a [µm/m] = channel"
        )
    if modulus.unit is None:
        raise StrainwiseError("give E with its unit, as in E=210 [GPa].")
    young, poisson = modulus.number("E", "MPa"), nu.number("nu")
    turns = 2 * np.radians(spacing.number("the spacing", "deg")) * np.arange(3)
    if not (young > 0 and 0 <= poisson <= 0.5 and abs(np.sin(turns[1])) > 0.1):
        raise StrainwiseError(
            "give E above 0, nu from 0 to 0.5, and a spacing such as 45, 60 or 120 degrees."
        )
    weights = np.linalg.inv(np.column_stack([np.ones(3), np.cos(turns), np.sin(turns)]))
    weights *= young / np.array([[1 - poisson], [1 + poisson], [1 + poisson]])
    a, b, c = (strain.values for strain in strains if strain)
    centre, p, q = (u * a + v * b + w * c for u, v, w in weights)
    return centre, p, q


def _of_circle(stress: Callable[[Any, Any], Any]) -> Callable[..., Quantity]:
    """A function for formulas, from one of the circle's centre and radius."""

    def function(
        a: Quantity, b: Quantity, c: Quantity, E: Quantity, nu: Quantity, spacing: Quantity = _RECTANGULAR
    ) -> Quantity:
        centre, p, q = _circle((a, b, c), E, nu, spacing)
        return Quantity.of(stress(centre, np.hypot(p, q)), "MPa", a, b, c)

    return function


def _signed(size: Any, centre: Any) -> Any:
    """With the sign of the principal stress that is larger in size."""
    stress = np.atleast_1d(np.where(centre < 0, -size, size))
    shear = (size > 4 * np.abs(centre)) & (size > np.fmax.reduce(np.abs(stress), initial=0) / 2)
    if np.size(shear) > 1 and (shear[1:] & shear[:-1] & (stress[1:] * stress[:-1] < 0)).any():
        warn(
            "A rosette is in almost pure shear. There a signed stress jumps between its two signs, and the "
            "jumps count as cycles. For damage, use critical_plane."
        )
    return stress.reshape(np.shape(size))


max_principal = _of_circle(lambda centre, radius: centre + radius)
min_principal = _of_circle(lambda centre, radius: centre - radius)
principal = _of_circle(lambda centre, radius: _signed(np.abs(centre) + radius, centre))
signed_von_mises = _of_circle(lambda centre, radius: _signed(np.sqrt(centre**2 + 3 * radius**2), centre))


def normal_stress(
    a: Quantity,
    b: Quantity,
    c: Quantity,
    E: Quantity,
    nu: Quantity,
    spacing: Quantity = _RECTANGULAR,
    *,
    angle: Quantity,
) -> Quantity:
    centre, p, q = _circle((a, b, c), E, nu, spacing)
    turn = 2 * np.radians(angle.number("the angle", "deg"))
    return Quantity.of(centre + p * np.cos(turn) + q * np.sin(turn), "MPa", a, b, c, linear=True)


def critical_plane(
    a: Quantity, b: Quantity, c: Quantity, E: Quantity, nu: Quantity, spacing: Quantity = _RECTANGULAR
) -> Quantity:
    """Only for checking a formula: before any sample is derived, `planes` puts the plane's angle in."""
    assert not np.ndim(a.values) or not len(a.values)
    return normal_stress(a, b, c, E, nu, spacing, angle=Quantity(0.0))
