"""The S-N curves that standards name. All ranges are in MPa. docs/fatigue.md gives the sources."""

from dataclasses import dataclass

_KSI = 6.894757293168  # MPa

Line = dict[str, float]
"""The fields of an `SNCurve`."""


@dataclass(frozen=True)
class Family:
    """A standard's curves by category, and what it says when no range passes the limit, or when one does."""

    title: str
    curves: dict[str, Line]
    below: str
    above: str


def by_intercept(slope: float, log_a: float, **rest: float) -> Line:
    """The line log N = log a - m log(range), with its reference point on the first slope."""
    cycles = min(2e6, rest.get("knee", 2e6), rest.get("cutoff", 2e6))
    return {"slope": slope, "range": 10 ** (log_a / slope) / cycles ** (1 / slope), "cycles": cycles, **rest}


def _at_2e6(slope: float, category: float, limit_at: float, **rest: float) -> Line:
    limit = category * (2e6 / limit_at) ** (1 / slope)
    return {"slope": slope, "range": category, "limit": limit, **rest}


def _dnv(slope: float, log_a: float, knee: float) -> Line:
    """The fatigue limit is the range at 1e7 cycles, wherever the knee lies."""
    at_knee = (10**log_a / knee) ** (1 / slope)
    return by_intercept(slope, log_a, knee=knee, slope2=5, limit=at_knee * (knee / 1e7) ** 0.2)


_CATEGORIES = (160, 140, 125, 112, 100, 90, 80, 71, 63, 56, 50, 45, 40, 36)
# The constant A in 1e8 ksi³, and the constant-amplitude threshold in ksi.
_AASHTO = {
    "A": (250, 24),
    "B": (120, 16),
    "B'": (61, 12),
    "C": (44, 10),
    "C'": (44, 12),
    "D": (22, 7),
    "E": (11, 4.5),
    "E'": (3.9, 2.6),
}
# The first slope, and log a in air, with cathodic protection and in free corrosion (always on slope 3).
_DNV = {
    "B1": (4, 15.117, 14.917, 12.436),
    "B2": (4, 14.885, 14.685, 12.262),
    "C": (3, 12.592, 12.192, 12.115),
    "C1": (3, 12.449, 12.049, 11.972),
    "C2": (3, 12.301, 11.901, 11.824),
    "D": (3, 12.164, 11.764, 11.687),
    "E": (3, 12.010, 11.610, 11.533),
    "F": (3, 11.855, 11.455, 11.378),
    "F1": (3, 11.699, 11.299, 11.222),
    "F3": (3, 11.546, 11.146, 11.068),
    "G": (3, 11.398, 10.998, 10.921),
    "W1": (3, 11.261, 10.861, 10.784),
    "W2": (3, 11.107, 10.707, 10.630),
    "W3": (3, 10.970, 10.570, 10.493),
}
_NO_DAMAGE = "expects no fatigue damage for as long as that holds"
_SLOPE_5 = "counts the smaller ranges too, on slope 5"

FAMILIES = {
    "en1993": Family(
        "EN 1993-1-9",
        {str(c): _at_2e6(3, c, 5e6, knee=5e6, slope2=5, cutoff=1e8) for c in _CATEGORIES},
        _NO_DAMAGE,
        f"{_SLOPE_5} down to the cut-off",
    ),
    "en1993-shear": Family(
        "EN 1993-1-9",
        {str(c): _at_2e6(5, c, 1e8, cutoff=1e8) for c in (100, 80)},
        _NO_DAMAGE,
        "counts every range above it",
    ),
    "aashto": Family(
        "AASHTO LRFD",
        {
            name: {"slope": 3, "range": _KSI * (a * 1e8 / 2e6) ** (1 / 3), "limit": _KSI * threshold}
            for name, (a, threshold) in _AASHTO.items()
        },
        "gives the detail infinite life (Fatigue I) for as long as that holds",
        "gives the detail a finite life (Fatigue II), to which every range counts on slope 3",
    ),
    "dnv": Family("DNV-RP-C203", {n: _dnv(r[0], r[1], 1e7) for n, r in _DNV.items()}, _NO_DAMAGE, _SLOPE_5),
    "dnv-cathodic": Family(
        "DNV-RP-C203", {n: _dnv(r[0], r[2], 1e6) for n, r in _DNV.items()}, _NO_DAMAGE, _SLOPE_5
    ),
    "dnv-corrosion": Family("DNV-RP-C203", {n: by_intercept(3, r[3]) for n, r in _DNV.items()}, "", ""),
    "iiw": Family(
        "IIW",
        {str(c): _at_2e6(3, c, 1e7, knee=1e7, slope2=5) for c in (225, *_CATEGORIES[1:])},
        "still sums the damage of a spectrum, on slope 5",
        _SLOPE_5,
    ),
    "en1992": Family(
        "EN 1992-1-1",
        {
            "straight": {"slope": 5, "range": 162.5, "cycles": 1e6, "knee": 1e6, "slope2": 9, "limit": 70},
            "welded": {"slope": 3, "range": 58.5, "cycles": 1e7, "knee": 1e7, "slope2": 5, "limit": 35},
            "coupler": {"slope": 3, "range": 35, "cycles": 1e7, "knee": 1e7, "slope2": 5},
        },
        "takes the bar's fatigue resistance as adequate (6.8.6) for as long as that holds",
        "asks for the damage sum, to which every range counts",
    ),
}
