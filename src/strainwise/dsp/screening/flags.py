"""The one screening that every command applies: which samples are load, and which are a logger's faults."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from strainwise import units
from strainwise.channel import Channel, Floats, same_rate
from strainwise.dsp.screening import flaws
from strainwise.dsp.spans import lengths, plateaus, runs
from strainwise.errors import StrainwiseError, nearest, on_command_line, option, warn
from strainwise.events import Event

Flags = NDArray[np.uint8]
# A sample's flags, which ledgers store. `OUTSIDE` is beyond a sensor's training range, and is set there.
MISSING, DEAD, OUTSIDE, CLIPPED, SPIKE, MARKER, STEP, FLAT = (1 << bit for bit in range(8))
KINDS = {"missing": MISSING, "marker": MARKER, "spike": SPIKE, "dead": DEAD}
KINDS |= {"clipped": CLIPPED, "step": STEP, "flat": FLAT}
GAP, BACKWARDS = "gap", "clock runs backwards"
LISTED = 1000  # spans that are listed one by one

_CHOICES = ("marker", "spike", "dead", "clipped", "step")
_LONGEST_HOLD = 20  # times the shortest dead span
_BLOCK = 64
# Times the usual step. A hammer's force can last a single sample, but a structure cannot move so fast.
_LEAST_LEAP = dict.fromkeys(("strain", "stress", "length"), flaws.LEAP) | {"force": 100, "acceleration": 100}


@dataclass(frozen=True)
class Screening:
    """Where a user overrules the screening: the kinds to `keep` as load, and those to `exclude`.

    `missing_values` are a logger's own markers. With `holds`, noise is no evidence against a held value.
    """

    keep: frozenset[str] = frozenset()
    exclude: frozenset[str] = frozenset()
    missing_values: tuple[float, ...] = ()
    holds: bool = False

    @classmethod
    def of(
        cls, keep: Collection[str] = (), exclude: Collection[str] = (), missing_values: Collection[float] = ()
    ) -> Screening:
        kept, excluded = (
            frozenset(map(_kind, k.split(",") if isinstance(k, str) else k)) for k in (keep, exclude)
        )
        for kind in kept & excluded:
            raise StrainwiseError(f"The kind {kind!r} is both kept and excluded. Name it once.")
        return cls(kept, excluded, tuple(missing_values))

    @property
    def left_out(self) -> int:
        """The flags of the samples that no result uses."""
        return MISSING | sum(KINDS[kind] for kind in ({"marker", "spike", "dead"} - self.keep) | self.exclude)

    def keeping(self, *kinds: str) -> Screening:
        return replace(self, keep=self.keep | {*kinds})

    def of_inputs(self, count: int) -> Screening:
        """For a sensor with so many inputs. Nothing speaks against a dwell of its only one."""
        return replace(self, holds=count == 1)

    def flags(self, values: Floats, rate: float, unit: str | None) -> Flags:
        """Judge a run of unbroken clock."""
        flags = np.isnan(values).view(np.uint8)
        for value in self.missing_values:
            flags[values == value] = MISSING
        with np.errstate(over="ignore", invalid="ignore"):
            flags[flaws.markers(blanked(values, flags))] = MARKER
            self._flag_plateaus(blanked(values, flags), rate, flags)
            gone = flags & (MISSING | MARKER | DEAD)
            pieces: list[slice | NDArray[np.intp]] = [slice(None)]
            if gone.any():  # A short hole is closed up, so that it cannot hide a spike or a step.
                present = np.flatnonzero(gone == 0)
                pieces = [*np.split(present, np.flatnonzero(np.diff(present) > flaws.AROUND) + 1)]
            for rows in pieces:
                if (found := _leap_flags(values[rows], unit)).any():
                    flags[rows] = np.where(found == SPIKE, SPIKE, flags[rows] | found)
            _flag_limits(values, flags)
        return flags

    def _flag_plateaus(self, values: Floats, rate: float, flags: Flags) -> None:
        spans, shortest, flat = plateaus(values), _shortest_dead(rate), max(50, math.ceil(rate))
        if not len(spans):
            return
        for first, end in flaws.flat_tops(values, spans):
            if end - first < flat:  # A longer one may be held.
                flags[first:end] = CLIPPED
        spans = spans[lengths(spans) > flaws.WIDEST_SPIKE]
        # Only a plateau that the signal leaps to can lie far outside it.
        entry = np.abs(np.diff(values[np.maximum(spans[:, :1] - np.arange(32), 0)]))
        sudden = ~(entry[:, 0] <= np.fmax.reduce(entry[:, 1:], axis=1)) | (spans[:, 0] == 0)
        wide = min(flat, flaws.AROUND)  # Shorter tops have been judged above.
        for first, end in spans[sudden | (lengths(spans) >= wide)]:
            long = end - first >= shortest
            dead, no_load = flaws.is_dead(values, first, end, long)
            held = self.holds and long and end - first < len(values)
            cut = end - first >= wide and not held and flaws.at_limit(values, first, end)
            if end - first >= _LONGEST_HOLD * shortest or (dead and not held):
                # The end samples of what may be a held peak stay, so that its cycle counts.
                flags[first:end] = CLIPPED * cut
                flags[first + (first > 0 and not no_load) : end - (end < len(flags) and not no_load)] = DEAD
            elif cut:
                flags[first:end] = CLIPPED
            elif end - first >= flat:
                flags[first:end] = FLAT


DEFAULT = Screening()


def _leap_flags(values: Floats, unit: str | None, again: int = 2) -> Flags:
    flags = np.zeros(len(values), np.uint8)
    if len(values) < flaws.FEWEST:
        return flags
    at, usual = flaws.leaps(moves := flaws.Moves(values))
    spikes = [*flaws.spikes(moves, at, usual, _LEAST_LEAP.get(units.quantity(unit) or "", 30))]
    for first, end in spikes:
        flags[first:end] = SPIKE
    if spikes and again:  # Spikes hide their neighbours, and a new zero may come with one.
        flags[flags == 0] = _leap_flags(values[flags == 0], unit, again - 1)
    else:
        flags[list(flaws.steps(values, at))] = STEP
    return flags


def _flag_limits(values: Floats, flags: Flags) -> None:
    """A range limit that no single peak shows."""
    if flags.any():
        holes = flags & (MISSING | MARKER) > 0
        values = blanked(values, flags & (MARKER | MISSING | SPIKE | DEAD | FLAT))
        if holes.any():
            edges = flaws.lost_peaks(values, runs(holes))
            flags[edges[flags[edges] == 0]] = CLIPPED
    for at in flaws.cut_peaks(values):
        flags[at] |= CLIPPED


def dead_if_flat(flags: Flags) -> Flags:
    """A site logger's recording of one value is no measurement. On a rig it may be a held load."""
    return np.full_like(flags, DEAD) if flags[0] == FLAT and (flags == FLAT).all() else flags


def blanked(values: Floats, flags: NDArray[np.integer]) -> Floats:
    """NaN wherever a flag is set, without a copy if none is."""
    return np.where(flags, np.nan, values) if flags.any() else values


def context(rate: float, values: Floats | None = None) -> int:
    """How many samples on either side decide about a sample. It is more near a long run of one value."""
    shortest = _shortest_dead(rate)
    if values is not None:
        stride = shortest // 2  # A long run covers two neighbouring probes.
        suspects = np.flatnonzero(np.diff(values[::stride]) == 0) * stride
        if any((values[i : i + stride] == values[i]).all() for i in suspects):
            shortest *= _LONGEST_HOLD
    return shortest + 2 * flaws.AROUND


def _shortest_dead(rate: float) -> int:
    return max(math.ceil(30 * rate - 0.5), 500)


def _kind(word: str) -> str:
    if (kind := word.strip().lower().removesuffix("s")) not in _CHOICES:
        raise StrainwiseError(f"Cannot keep or exclude {word!r}. {nearest(word, _CHOICES)}")
    return kind


@dataclass(frozen=True, eq=False)
class Screened:
    """Samples on an unbroken clock from `time`, with their flags. Those outside `core` are only context."""

    values: Floats
    flags: Flags
    rate: float
    time: float
    core: slice
    unit: str | None

    @property
    def start(self) -> float:
        return float(self.time + self.core.start / self.rate)

    @property
    def end(self) -> float:
        return float(self.time + self.core.stop / self.rate)

    def converted(self, unit: str | None) -> Screened:
        """In a unit that the caller knows to be convertible. A marker is only known in the file's own."""
        factor = units.factor(self.unit, unit) or 1.0
        values = self.values if factor == 1 else self.values.astype(np.float64) * factor
        return replace(self, values=values, unit=unit)

    def usable(self, left_out: int) -> Floats:
        """The core, with NaN in place of what is left out."""
        return blanked(self.values[self.core], self.flags[self.core] & left_out)


class Screener:
    """Screens a channel as its pieces arrive. A sample waits until its context has come."""

    def __init__(self, screening: Screening) -> None:
        self.screening = screening
        self._held: Floats = np.empty(0)
        self._rate, self._time = 1.0, math.nan
        self._unit: str | None = None
        self._done = 0  # samples of `_held` that only serve as context

    def push(self, channel: Channel, final: bool = False) -> Iterator[Screened]:
        for first, end, time in channel.stretches():
            if first < end:
                late = (time - self._time) * self._rate - len(self._held)
                if not (
                    abs(late) < 0.5 and same_rate(channel.rate, self._rate) and channel.unit == self._unit
                ):
                    yield from self.flush()
                self._rate, self._time = channel.rate, time - len(self._held) / channel.rate
                self._unit, values = channel.unit, channel.values[first:end]
                self._held = np.concatenate([self._held, values]) if len(self._held) else values
        if final:
            yield from self.flush()
            return
        margin = context(self._rate, self._held)
        end = self._done + (len(self._held) - margin - self._done) // _BLOCK * _BLOCK
        if end - self._done > margin:
            yield self._screened(end)
            self._held, self._done = self._held[end - margin :], margin
            self._time += (end - margin) / self._rate

    def flush(self) -> Iterator[Screened]:
        """End the run. Whatever is pushed next begins a new one."""
        if len(self._held):
            yield self._screened(len(self._held))
        self._held, self._done = self._held[:0], 0

    def _screened(self, end: int) -> Screened:
        flags = self.screening.flags(self._held, self._rate, self._unit)
        return Screened(self._held, flags, self._rate, self._time, slice(self._done, end), self._unit)


@dataclass
class Findings:
    """What the screening found in a channel: how often and for how long by kind, and the first spans."""

    counts: Counter[str] = field(default_factory=Counter)
    seconds: dict[str, float] = field(default_factory=dict)
    spans: list[Event] = field(default_factory=list)
    clipped: float = 0.0
    """Seconds at a range limit that stay in the signal, and that the user has not vouched for."""
    _ends: dict[str, tuple[float, int]] = field(default_factory=dict, compare=False)
    _due: float = field(default=math.nan, compare=False)

    def add(self, block: Screened, kinds: int = 0xFF, breaks: bool = True) -> None:
        """Note the clock's breaks, and the flags among `kinds`. Blocks come in the order of their samples."""
        if breaks and abs(block.start - self._due) * block.rate >= 0.5:
            self._note(GAP if block.start > self._due else BACKWARDS, self._due, max(self._due, block.start))
        self._due, flags = block.end, block.flags[block.core]
        present = int(np.bitwise_or.reduce(flags)) & kinds
        for kind, flag in KINDS.items():
            if present & flag:
                for start, end in (block.start + runs(flags & flag > 0) / block.rate).tolist():
                    self._note(kind, start, end)

    def add_left_out(self, block: Screened, screening: Screening, breaks: bool = True) -> None:
        self.add(block, screening.left_out, breaks)
        if "clipped" not in screening.keep | screening.exclude:
            self.clipped += np.count_nonzero(block.flags[block.core] & CLIPPED) / block.rate

    def _note(self, kind: str, start: float, end: float) -> None:
        self.seconds[kind] = self.seconds.get(kind, 0.0) + end - start
        reached, row = self._ends.get(kind, (math.nan, 0))
        if not abs(reached - start) < 1e-6 or kind == BACKWARDS:
            self.counts[kind] += 1
            row = len(self.spans)
            if self.counts[kind] <= LISTED:
                self.spans.append(Event("", round(start, 7), end, kind))
        if self.counts[kind] <= LISTED:
            self.spans[row] = replace(self.spans[row], end=round(end, 7))
        self._ends[kind] = end, row

    def in_order(self) -> list[Event]:
        return sorted(self.spans, key=lambda span: (span.start, span.label))

    def __str__(self) -> str:
        told = []
        for kind, count in self.counts.items():
            start = next(span.start for span in self.spans if span.label == kind)
            instant = kind in ("spike", "step", BACKWARDS)
            length = "" if instant else f" for {self.seconds[kind]:.4g} s"
            name = "no-value marker" if kind == "marker" else kind
            told.append(
                f"{name}{f' {count} times' * (count > 1)}{length} ({'first ' * (count > 1)}at {start:.7g} s)"
            )
        return "; ".join(told)


def left_out_in_words(found: Mapping[str, Findings]) -> str:
    """What has been left out of each channel, by kind, and how to keep what could be load."""
    told = [f"{name!r}: {each}" for name, each in found.items() if each.counts and name.isprintable()]
    more = f", and {len(told) - 3} more channels" * (len(told) > 3)
    doubted = ",".join(k for k in ("spike", "dead") if any(k in each.counts for each in found.values()))
    advice = f" If that is load, give {option('keep', doubted)}{where_to_give()}." * bool(doubted)
    return f"Left out of {', and of '.join(told[:3])}{more}. Nothing is filled in.{advice}" if told else ""


def where_to_give() -> str:
    return "" if on_command_line() else " to sw.prepare"


def tell_left_out(file: str, found: Mapping[str, Findings]) -> None:
    if words := left_out_in_words(found):
        warn(f"{file}: {words}")
