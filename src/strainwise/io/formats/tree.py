"""Channels and rates in a tree of named arrays, which is what MATLAB and HDF5 files are."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from strainwise import units
from strainwise.errors import StrainwiseError
from strainwise.io.clock import stated_rate
from strainwise.io.columns.group import MAX_CHANNELS, TIME, Array, Group, sliced
from strainwise.io.columns.headings import Column, clean_unit, find_clocks

Place = tuple[str, ...]
"""The names of the groups round an item, and its own."""

MAX_DEPTH = 32
_RATE = re.compile(r"(fs|sr|srate|fsamp|(sample|sampling)(rate|freq|frequency)|abtastrate)(hz)?|ratehz|rate")
_STEP = re.compile(r"dt|ts|deltat|timestep|(sample|sampling)(time|period|interval)|wfincrement")


@dataclass(frozen=True, eq=False)
class Leaf:
    """A numeric array that can be sliced, in memory or on disk."""

    place: Place
    data: Any
    facts: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class _Series:
    leaf: Leaf
    name: str
    axis: int = 0
    index: int | str | None = None

    @property
    def length(self) -> int:
        return int(self.leaf.data.shape[self.axis])

    def take(self, rows: slice) -> Array:
        data, own = self.leaf.data, self.leaf.facts
        where = (
            rows if axis == self.axis else (self.index or 0) if size > 1 else 0
            for axis, size in enumerate(data.shape)
        )
        values = np.asarray(data[rows][self.index] if isinstance(self.index, str) else data[tuple(where)])
        for key in own.keys() & {"_FillValue", "missing_value"}:
            values = np.where(values == own[key], np.nan, values)
        if "scale_factor" in own or "add_offset" in own:
            values = values * float(own.get("scale_factor", 1)) + float(own.get("add_offset", 0))
        return values


@dataclass
class Tree:
    """A file's arrays, each group's single numbers and texts, and the class of each MATLAB object."""

    leaves: list[Leaf] = field(default_factory=list)
    facts: dict[Place, dict[str, Any]] = field(default_factory=dict)
    objects: dict[Place, str] = field(default_factory=dict)
    skipped: dict[Place, str] = field(default_factory=dict)

    def groups(self, joint: str) -> list[Group]:
        """The channels, named by their places joined by `joint`."""
        skipped = {joint.join(place): f"is a MATLAB {kind}" for place, kind in self.objects.items()}
        skipped |= {joint.join(place): why for place, why in self.skipped.items()}
        return _groups(self.leaves, self.facts, joint, skipped)


def _groups(
    leaves: list[Leaf], facts: Mapping[Place, Mapping[str, Any]], joint: str, skipped: dict[str, str]
) -> list[Group]:
    series = [each for leaf in leaves for each in _series(leaf, joint, skipped)]
    if len(series) > MAX_CHANNELS:
        raise StrainwiseError(
            f"The file holds over {MAX_CHANNELS} arrays. Export the channels that you need."
        )
    alike: dict[tuple[Place, int], list[_Series]] = {}
    for each in series:
        alike.setdefault((each.leaf.place[:-1], each.length), []).append(each)
    clocks = {key: _clock(members) for key, members in alike.items()}
    skipped |= {clock[0].name: "is a clock" for clock in clocks.values() if clock}
    skipped |= {each.name: "is a clock" for each in series if each.leaf.data.dtype.kind == "M"}

    # A rate that a group states is for the group's longest arrays. Others may be summaries or settings.
    longest: Counter[Place] = Counter()
    for group, length in alike:
        for outer in _outward(group):
            longest[outer] = max(longest[outer], length)
    groups: dict[tuple[Any, ...], list[_Series]] = {}
    for each in (each for each in series if each.name not in skipped):
        rate, clock = _rate(each.leaf.facts), None
        for outer in _outward(each.leaf.place[:-1]):
            clock = clocks.get((outer, each.length))
            stated = _rate(facts.get(outer, {})) if rate is None else None
            rate = stated if stated and longest[outer] == each.length else rate
            if clock or rate or stated:
                break
        if clock and clock[1].bare and not rate:
            # Under a stated rate that is not theirs, a column named `t` may count anything.
            clock = (
                None
                if any(_rate(facts.get(outer, {})) for outer in _outward(each.leaf.place[:-1]))
                else clock
            )
        groups.setdefault((clock, rate, each.length), []).append(each)

    most = max((length for _, _, length in groups), default=0)
    any_clock = any(clock or rate for clock, rate, _ in groups)
    found = []
    for (clock, rate, length), members in groups.items():
        minor = not (clock or rate) and length < most and (any_clock or length < most / 100)
        found.append(replace(_group(members, clock, rate, facts), minor=minor))
    return [*found, Group({}, skipped=skipped)]


def _group(
    members: list[_Series], clock: tuple[_Series, Column] | None, rate: float | None, facts: Mapping[Any, Any]
) -> Group:
    named = {each.name: each for each in members}

    def take(name: str, rows: slice) -> Array:
        if name == TIME and clock:
            ticks = clock[0].take(rows)
            return ticks if clock[1].seconds == 1 else ticks / (1 / clock[1].seconds)
        return named[name].take(rows)

    found = {}
    for name, each in named.items():
        outer = each.leaf.place[:-1]
        alone = sum(other.leaf.place[:-1] == outer for other in members[:50]) == 1
        found[name] = unit_of(each.leaf.facts) or (unit_of(facts.get(outer, {})) if alone and outer else None)
    group = Group(found, sliced(members[0].length, take), rate)
    if clock is None:
        return group
    utc = clock[1].kind == "stamp" and clock[0].leaf.facts.get("utc") is True
    return replace(
        group, timed=True, bare=clock[1].bare, start=datetime(1970, 1, 2, tzinfo=UTC) if utc else None
    )


def _series(leaf: Leaf, joint: str, skipped: dict[str, str]) -> Iterator[_Series]:
    """A vector is a channel. A matrix holds one in each of its columns, or rows if those are longer."""
    name, shape, dtype = joint.join(leaf.place), leaf.data.shape, leaf.data.dtype
    sizes = [size for size in shape if size != 1]
    if dtype.names and len(shape) == 1 and sizes and sizes[0]:
        for key in (key for key in dtype.names if dtype[key].kind in "fiu"):
            yield _Series(replace(leaf, place=(*leaf.place, key)), f"{name}{joint}{key}", 0, key)
    elif dtype.kind not in "fiubM":
        skipped[name] = "is not numeric"
    elif len(sizes) == 1 and sizes[0]:
        yield _Series(leaf, name, shape.index(sizes[0]))
    elif len(sizes) == 2 and 0 < min(sizes) < max(sizes) and min(sizes) <= 1024:
        yield from (
            _Series(leaf, f"{name}{joint}{i + 1}", shape.index(max(sizes)), i) for i in range(min(sizes))
        )
    elif 0 not in sizes:
        skipped[name] = "is not a time history"


def _clock(members: list[_Series]) -> tuple[_Series, Column] | None:
    vectors = [each for each in members if not isinstance(each.index, int)]
    columns = [
        Column(i, leaf.place[-1], unit_of(leaf.facts), "stamp" if leaf.data.dtype.kind == "M" else "number")
        for i, leaf in enumerate(each.leaf for each in vectors)
    ]
    found = find_clocks(columns, lambda column: vectors[column.index].take(slice(0, 150)).astype(float))
    return (vectors[found[0].index], found[0]) if len(found) == 1 else None


def _outward(group: Place) -> Iterator[Place]:
    return (group[:depth] for depth in range(len(group), -1, -1))


def unit_of(facts: Mapping[str, Any]) -> str | None:
    told = (value for key, value in facts.items() if key.lower() in ("unit", "units", "unit_string"))
    return next((clean_unit(value) for value in told if isinstance(value, str | bytes)), None)


def _rate(facts: Mapping[str, Any]) -> float | None:
    """The rate, if all that names one agrees. Ts = 4 and fs = 100 together leave a doubt."""
    rates = []
    for key, value in facts.items():
        word = re.sub(r"[^a-z]", "", key.lower())
        if isinstance(value, int | float) and 0 < value < 1e12:
            unit = str(facts.get(f"{key}_unit") or facts.get(f"{key}_units") or "")
            if _RATE.fullmatch(word):
                rates.append(value * (units.factor(unit or "Hz", "Hz") or np.nan))
            elif _STEP.fullmatch(word):
                rates.append(stated_rate(f"{value:.7g}", units.factor(unit or "s", "s") or np.nan) or np.nan)
    return float(rates[0]) if rates and np.allclose(rates, rates[0], rtol=1e-3, atol=0) else None
