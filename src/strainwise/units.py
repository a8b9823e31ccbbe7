"""Units as engineers spell them, and the factors between them."""

import math
import re
import unicodedata

_PREFIXES = {"G": 1e9, "M": 1e6, "k": 1e3, "K": 1e3, "": 1.0, "c": 1e-2, "m": 1e-3, "u": 1e-6, "n": 1e-9}
_LETTERS = str.maketrans("μ\u039c\\\u025b", "uu/ε")
_INCH, _FOOT, _POUND = 0.0254, 0.3048, 4.4482216152605


def _prefixed(*symbols: str) -> dict[str, float]:
    return {prefix + symbol: size for prefix, size in _PREFIXES.items() for symbol in symbols}


# Letter case tells these apart: mV is not MV.
_SYMBOLS = {
    "acceleration": {**_prefixed("m/s2"), "g": 9.80665, "G": 9.80665, "mg": 9.80665e-3},
    "current": _prefixed("A"),
    "force": _prefixed("N"),
    "length": {name: size for name, size in _prefixed("m").items() if size <= 1e3},
    "moment": {**_prefixed("Nm"), "N-m": 1.0, "kN-m": 1e3, "Nmm": 1e-3, "kNmm": 1.0},
    "stress": _prefixed("Pa"),
    "time": {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "h": 3600.0},
    "velocity": _prefixed("m/s"),
    "voltage": _prefixed("V"),
    "bridge output": _prefixed("V/V"),
}

# These mean the same in any letter case.
_WORDS = {
    "acceleration": {"m/s2": 1.0, "m/s/s": 1.0, "m/sec2": 1.0, "ms-2": 1.0, "in/s2": _INCH, "ft/s2": _FOOT},
    "angle": {"rad": 1.0, "mrad": 1e-3, "urad": 1e-6}
    | dict.fromkeys(("deg", "°", "degree", "degrees"), math.pi / 180),
    "celsius": dict.fromkeys(("°c", "degc", "celsius"), 1.0),
    "fahrenheit": dict.fromkeys(("°f", "degf", "fahrenheit"), 1.0),
    "force": {"newton": 1.0, "newtons": 1.0, "kn": 1e3, "dan": 10.0, "kgf": 9.80665, "tf": 9806.65}
    | {"lbf": _POUND, "kip": 1e3 * _POUND, "kips": 1e3 * _POUND},
    "frequency": {"hz": 1.0, "khz": 1e3},
    "length": {"in": _INCH, "inch": _INCH, "ft": _FOOT, "micron": 1e-6, "microns": 1e-6},
    "moment": {"knm": 1e3, "lbfft": _POUND * _FOOT, "ftlbf": _POUND * _FOOT}
    | {"lbfin": _POUND * _INCH, "inlbf": _POUND * _INCH},
    "rotation": {"rpm": 1.0, "1/min": 1.0},
    "strain": dict.fromkeys(("m/m", "mm/mm", "in/in", "strain", "ε"), 1.0)
    | dict.fromkeys(("mm/m", "millistrain", "mε"), 1e-3)
    | dict.fromkeys(("um/m", "microstrain", "microstrains", "ustrain", "ustr", "uε", "ue", "uin/in"), 1e-6)
    | dict.fromkeys(
        ("micro-strain", "ustrains", "ust", "ueps", "umm-1", "microinch/inch", "uinch/inch"), 1e-6
    ),
    "stress": {"n/m2": 1.0, "kn/m2": 1e3, "n/mm2": 1e6, "kn/cm2": 1e7, "kn/mm2": 1e9, "mpa": 1e6}
    | {"hpa": 100.0, "kpa": 1e3, "gpa": 1e9, "bar": 1e5, "mbar": 100.0}
    | {"psi": _POUND / _INCH**2, "ksi": 1e3 * _POUND / _INCH**2},
    "time": dict.fromkeys(("sec", "secs", "second", "seconds", "sek", "sekunden"), 1.0)
    | dict.fromkeys(("msec", "millis", "millisecond", "milliseconds"), 1e-3)
    | dict.fromkeys(("usec", "micros", "microseconds"), 1e-6)
    | dict.fromkeys(("min", "minute", "minutes"), 60.0)
    | dict.fromkeys(("hr", "hour", "hours"), 3600.0)
    | dict.fromkeys(("d", "day", "days"), 86_400.0),
    "velocity": dict.fromkeys(("km/h", "kmh", "kph"), 1 / 3.6)
    | {"mph": 0.44704, "in/s": _INCH, "ft/s": _FOOT},
    "voltage": {"volt": 1.0, "volts": 1.0, "millivolt": 1e-3, "millivolts": 1e-3},
}


def factor(from_unit: str | None, to_unit: str | None) -> float | None:
    """What to multiply values by to change their unit, or None if no factor does that."""
    if from_unit is None or to_unit is None:
        return 1.0 if from_unit == to_unit else None
    if _plain(from_unit) == _plain(to_unit):
        return 1.0
    source, target = _meaning(from_unit), _meaning(to_unit)
    if source is None or target is None or source[0] != target[0]:
        return None
    return float(f"{source[1] / target[1]:.15g}")


def quantity(unit: str | None) -> str | None:
    """What a unit measures, such as "stress" or "strain". None if the unit is unknown."""
    meaning = _meaning(unit) if unit else None
    return meaning[0] if meaning else None


def _plain(unit: str) -> str:
    """NFKC makes one letter of the two kinds of µ, and a digit of a superscript."""
    return re.sub(r"[\s^*·.]", "", unicodedata.normalize("NFKC", unit).translate(_LETTERS))


def _meaning(unit: str) -> tuple[str, float] | None:
    plain = _plain(unit)
    for table, key in ((_SYMBOLS, plain), (_WORDS, plain.lower())):
        for name, sizes in table.items():
            if key in sizes:
                return name, sizes[key]
    return None
