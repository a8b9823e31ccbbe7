"""Units as engineers spell them, and the factors between them."""

import math
import re
import unicodedata
from collections import defaultdict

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
    | dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0)
    | dict.fromkeys(("hr", "hrs", "hour", "hours"), 3600.0)
    | dict.fromkeys(("d", "day", "days"), 86_400.0),
    "velocity": dict.fromkeys(("km/h", "kmh", "kph"), 1 / 3.6)
    | {"mph": 0.44704, "in/s": _INCH, "ft/s": _FOOT},
    "voltage": {"volt": 1.0, "volts": 1.0, "millivolt": 1e-3, "millivolts": 1e-3},
}

# The powers of kg, m and s. Any other quantity, and any unknown symbol, is a dimension of its own.
_DIMENSIONS = {"length": (0, 1, 0), "velocity": (0, 1, -1), "acceleration": (0, 1, -2), "time": (0, 0, 1)}
_DIMENSIONS |= {"force": (1, 1, -2), "moment": (1, 2, -2), "stress": (1, -1, -2), "frequency": (0, 0, -1)}
_DIMENSIONS |= {"strain": (0, 0, 0), "ratio": (0, 0, 0), "mass": (1, 0, 0), "power": (1, 2, -3)}
_IN_PRODUCTS = {"kg": ("mass", 1.0), "t": ("mass", 1e3), "%": ("ratio", 0.01)}
_IN_PRODUCTS |= {"W": ("power", 1.0), "kW": ("power", 1e3), "J": ("moment", 1.0), "kJ": ("moment", 1e3)}
_USUAL = ("m", "m/s", "m/s^2", "s", "N", "Nm", "MPa")
_SYMBOL = r"[^/*·\s^()\d-]+"
_TERM = re.compile(rf"([/*·\s]*)(?:\(([^()]+)\)|({_SYMBOL}|1))(?:\^(-?\d(?:\.\d+)?)|(-?[1-4]))?")


def factor(from_unit: str | None, to_unit: str | None) -> float | None:
    """What to multiply values by to change their unit, or None if no factor does that."""
    if from_unit is None or to_unit is None:
        return 1.0 if from_unit == to_unit else None
    if _plain(from_unit) == _plain(to_unit):
        return 1.0
    source, target = _meaning(from_unit), _meaning(to_unit)
    if source and target:
        return float(f"{source[1] / target[1]:.15g}") if source[0] == target[0] else None
    (size, dimension), (other_size, other) = (_measure(_terms(unit)) for unit in (from_unit, to_unit))
    return float(f"{size / other_size:.15g}") if dimension == other else None


def product(*powers: tuple[str | None, float]) -> tuple[float, str | None]:
    """The unit of a product of (unit, exponent) pairs, and the factor that brings its values to that unit.

    None is a plain number, and "1" a ratio. Mixed units such as GPa times µm/m give the usual one, here MPa.
    """
    known = [(unit, power) for unit, power in powers if unit]
    if not known or (len(known) == 1 and known[0][1] == 1):
        return 1.0, known[0][0] if known else None
    terms: dict[str, float] = defaultdict(float)
    for unit, power in known:
        for symbol, own in _terms(unit).items():
            terms[symbol] += own * power
    label, (size, dimension) = _spelt(terms), _measure(terms)
    alone = sum(bool(round(power, 4)) for power in terms.values()) == 1
    for usual in () if alone or _meaning(label) else ("1", *_USUAL):
        if (found := _measure(_terms(usual)))[1] == dimension:
            return float(f"{size / found[0]:.15g}"), usual
    return 1.0, label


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


def _terms(unit: str) -> dict[str, float]:
    """The symbols of a unit such as kN/(mV/V) or mm/s², each with its exponent."""
    text = unicodedata.normalize("NFKC", unit).replace("\u2212", "-").strip()
    found = [*_TERM.finditer(text)]
    # A strain stays whole, so that it does not cancel against a length.
    whole = quantity(unit) in ("strain", "bridge output", "rotation")
    if whole or "".join(m[0] for m in found) != text or not found or found[0][3] == text:
        return {} if text == "1" else {unit: 1}
    terms: dict[str, float] = defaultdict(float)
    for joint, group, symbol, power, digit in (match.groups() for match in found):
        for name, own in _terms((group or symbol).replace("μ", "µ")).items():
            terms[name] += own * float(power or digit or 1) * (-1 if "/" in joint else 1)
    # A known spelling such as ms-2 need not mean what its parts do.
    return {unit: 1} if quantity(unit) and _measure(terms)[1] != _measure({unit: 1})[1] else terms


def _measure(terms: dict[str, float]) -> tuple[float, dict[str, float]]:
    """The size in SI units, and the dimension."""
    size, dimension = 1.0, defaultdict[str, float](float)
    for symbol, power in terms.items():
        kind, own = _meaning(symbol) or _IN_PRODUCTS.get(symbol) or (f"[{_plain(symbol)}]", 1.0)
        size *= own ** min(max(power, -16), 16)
        bases = zip(("kg", "m", "s"), _DIMENSIONS[kind], strict=True) if kind in _DIMENSIONS else [(kind, 1)]
        for base, times in bases:
            dimension[base] += times * power
    return size, {base: round(power, 4) for base, power in dimension.items() if round(power, 4)}


def _spelt(terms: dict[str, float]) -> str:
    """Metres come last, so that they cannot be read as a prefix."""
    used = sorted(((s, p) for s, p in terms.items() if round(p, 4)), key=lambda term: term[0] == "m")
    if [power for _, power in used] == [1]:
        return used[0][0]

    def spelt(symbol: str, power: float) -> str:
        return (symbol if re.fullmatch(_SYMBOL, symbol) else f"({symbol})") + f"^{power:.6g}" * (power != 1)

    above, below = ([spelt(s, abs(p)) for s, p in used if sign * p > 0] for sign in (1, -1))
    return "/".join(["·".join(above) or "1", *below])
