"""What an assessment finds, as figures, as tables and in words."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from strainwise.channel import Estimate
from strainwise.dsp.screening.quality import COARSE
from strainwise.errors import StrainwiseError, nearest, option
from strainwise.events import Event
from strainwise.fatigue.assessment.counting import MATERIAL
from strainwise.fatigue.assessment.schedule import BETWEEN
from strainwise.fatigue.curves import SNCurve
from strainwise.fatigue.histograms import LevelCrossings, RainflowMatrix
from strainwise.fatigue.kernel import Values
from strainwise.fatigue.stress import Scale
from strainwise.results import AtLeast, Exact, Percent, Result, Table

if TYPE_CHECKING:
    import plotly.graph_objects as go

_PLAIN = ["name", "cycles", "damage", "lower_bound", "damage_with_left_out", "largest_range"]
_PLAIN += ["equivalent_range", "seconds", "segments", "peak_loss", "step_share", "shared_share"]


@dataclass(frozen=True)
class Duty:
    """A channel's damage under a schedule.

    `events` has each event's name, its repeats and the damage that these do alone. Joining the events adds
    `between_events`. `damage_per_pass` is that of a pass among many, which takes `seconds_per_pass`.

    Example: `assess("duty.csv", ["force_z"], "m=5,range=10,cycles=1e6").channels[0].duty.life_passes`
    """

    events: list[tuple[str, int, float]]
    between_events: float
    damage_per_pass: float
    seconds_per_pass: float

    @property
    def life_passes(self) -> float | None:
        """The passes of the schedule that use the detail up. None if a pass does no damage."""
        return 1 / self.damage_per_pass if self.damage_per_pass else None

    @property
    def life_hours(self) -> float | None:
        """The time that `life_passes` take."""
        return self.life_passes and self.life_passes * self.seconds_per_pass / 3600

    def shares(self) -> list[tuple[str, int | None, float, Percent]]:
        """Each event's name, repeats, damage and share. The last row is for the cycles between events."""
        rows = [*self.events, (BETWEEN, None, self.between_events)]
        total = sum(damage for *_, damage in rows) or 1
        return [(name, repeats, damage, Percent(damage / total)) for name, repeats, damage in rows]

    def as_dict(self) -> dict[str, Any]:
        """What `--json` adds to a channel."""
        keys = ("between_events", "damage_per_pass", "seconds_per_pass", "life_passes", "life_hours")
        rows = [dict(zip(("file", "repeats", "damage", "share"), r, strict=True)) for r in self.shares()[:-1]]
        return {"by_event": rows} | {key: getattr(self, key) for key in keys}


@dataclass(frozen=True, eq=False, repr=False)
class ChannelDamage:
    """Ranges are scaled, and corrected for mean stress if that was asked for.

    `left_out` has seconds by reason, and `spans` the first of those spans. `damage_with_left_out` counts the
    spikes, dead spans and steps among them as load. `shares` is the part of the damage whose cycles turn in
    flagged spans, `step_share` that from lasting changes of level, and `shared_share` that from vehicles
    on the span together. `peak_loss` is the share by which sampling shortens the large ranges. `outline` has
    the times and values of the signal's peaks, and `starts` each file's start on that time axis.

    With `lower_bound`, the true damage is higher, because peaks are cut off.

    `matrix`, `crossings`, `worst_cycles` and `cycle_list` are scaled, but not corrected for mean stress. The
    list is None unless `list_cycles` was given, and `duty` is None without a schedule.

    Example: `assess("bridge/train", ["weld"], "en1993:71", scale=0.21).channels[0].matrix.plot()`
    """

    name: str
    scale: Scale
    cycles: float
    damage: float
    damage_with_left_out: float
    largest_range: float
    equivalent_range: float
    by_class: dict[str, float] | None
    by_file: list[tuple[str, float, float]] | None
    shares: dict[str, float]
    lower_bound: bool
    step_share: float
    shared_share: float
    seconds: float
    segments: int
    left_out: dict[str, float]
    spans: list[Event]
    peak_loss: float
    spectrum: tuple[Values, Values]
    outline: Values
    starts: list[tuple[str, float]]
    matrix: RainflowMatrix
    crossings: LevelCrossings
    worst_cycles: Table
    cycle_list: Table | None
    duty: Duty | None

    def __repr__(self) -> str:
        return f"<ChannelDamage {self.name}: {'at least ' * self.lower_bound}{self.damage:.4g}>"

    def as_dict(self) -> dict[str, Any]:
        result = {key: getattr(self, key) for key in _PLAIN} | {
            "unit": self.scale.unit,
            "scale": self.scale.factor,
            "scale_note": self.scale.reason,
            "damage_shares": self.shares,
            "seconds_left_out": self.left_out,
            "left_out": [
                {"file": e.file, "start": e.start, "end": e.end, "reason": e.label} for e in self.spans
            ],
        }
        if self.by_class is not None:
            result["by_class"] = self.by_class
        if self.by_file is not None:
            result["by_file"] = [
                dict(zip(("file", "cycles", "damage"), row, strict=True)) for row in self.by_file
            ]
        return result | (self.duty.as_dict() if self.duty else {})

    def notes(self, curve: SNCurve) -> Iterator[str]:
        if self.spans:
            lost = ", ".join(
                kind + f" ({seconds:.6g} s)" * (seconds > 0) for kind, seconds in self.left_out.items()
            )
            yield (
                f"left out: {lost}, first at {self.spans[0].start:.6g} s of {self.spans[0].file}. Nothing is "
                "filled in."
            )
        if self.damage_with_left_out > 1.001 * self.damage:
            kinds = ",".join(kind for kind in ("spike", "dead", "step") if kind in self.left_out)
            yield (
                f"If that was load, the damage is {self.damage_with_left_out:.4g}. {option('keep', kinds)} "
                "counts it."
            )
        if self.lower_bound:
            yield (
                "the signal is clipped, so the damage is a lower bound. Record again with a wider range. If "
                f"the load itself stops there, give {option('keep', 'clipped')}."
            )
        if self.step_share > MATERIAL:
            yield (
                f"{self.step_share:.0%} of the damage comes from a change of level between two files. If the "
                f"gauge was re-zeroed there, give {option('exclude', 'step')}."
            )
        if self.peak_loss > COARSE:
            yield (
                f"the sampling is too coarse for the peaks. Large ranges come out about {self.peak_loss:.0%} "
                f"short, and damage {1 - (1 - self.peak_loss) ** curve.slope:.0%} or more. If the logger "
                "had an anti-aliasing filter, upsample to four times the rate with `strainwise convert "
                "--resample HZ`. Otherwise record faster."
            )
        if not self.damage:
            cause = "No cycle passes the curve's cut-off" if self.cycles else "There are no cycles"
            yield f"{cause} in these recordings. That is no proof of infinite life."


@dataclass(frozen=True, repr=False)
class Assessment(Result):
    """The result of `assess`. `conventions` says in words how the channels' figures came about.

    If no channels were named, `skipped` says why some have no result. Those `in_doubt` get one when the user
    has settled a question. `against` is the assessment that this one is compared with. `estimates` has the
    channels that a sensor predicted.

    Example: `assess("bridge/train", ["weld"], "en1993:71", scale=0.21).to_pandas()`
    """

    curve: SNCurve
    files: list[str]
    conventions: dict[str, str]
    channels: list[ChannelDamage]
    skipped: dict[str, str] = field(default_factory=dict)
    in_doubt: tuple[str, ...] = ()
    against: Assessment | None = None
    estimates: dict[str, Estimate] = field(default_factory=dict)

    def channel(self, name: str) -> ChannelDamage:
        """The result for the channel of this `name`, as in `result.channel("weld").damage`."""
        found = {channel.name: channel for channel in self.channels}
        if name not in found:
            raise StrainwiseError(
                self.skipped.get(name) or f"{name!r} was not counted. {nearest(name, found)}"
            )
        return found[name]

    def relative_damage(self) -> dict[str, float]:
        """Each channel's damage over its damage in `against`. NaN where that is zero.

        Example: `assess("rig.csv", curve=curve, against="track.csv").relative_damage()["force"]`
        """
        theirs = {c.name: c.damage for c in self.against.channels} if self.against else {}
        return {c.name: c.damage / (theirs[c.name] or math.nan) for c in self.channels if c.name in theirs}

    def headline(self) -> str:
        return f"Damage on {self.curve}"

    def notes(self) -> Iterator[str]:
        """What a reader must know before trusting the figures."""
        yield from (f"{c.name}: {note}" for c in self.channels for note in c.notes(self.curve))
        yield from (
            f"{name}: the prediction is {own.verdict} ({own.doubt}), and its interval does not hold."
            if own.doubt
            else f"{name}: the sensor that predicted it is {own.verdict}, so the damage may be far off."
            for name, own in self.estimates.items()
            if own.verdict != "fit for fatigue"
        )
        yield from (f"not counted: {reason}" for reason in dict.fromkeys(self.skipped.values()))
        if self.against:
            own = {name: why for name, why in self.against.skipped.items() if why != self.skipped.get(name)}
            theirs = replace(self.against, skipped=own).notes()
            yield from (f"in what it is compared against, {note}" for note in theirs)

    def as_table(self) -> Table:
        rows = [
            (c.name, Exact(c.cycles), damage, c.largest_range, c.equivalent_range, c.scale.unit)
            for c in self.channels
            for damage in [AtLeast(c.damage) if c.lower_bound else c.damage]
        ]
        return Table(("channel", "cycles", "damage", "largest range", "equivalent range", "unit"), rows)

    def tables(self) -> Iterator[Table]:
        """The main table, and those of the comparison, the life, the events, the files and the classes."""
        yield self.as_table()
        if predicted := [(name, *self._predicted(name).values()) for name in self.estimates]:
            yield Table(("predicted channel", "verdict", "real damage, 90 % from", "to"), predicted)
        if self.against:
            yield Table(("channel", "damage", "damage against", "relative damage"), [*self._compared()])
        if duties := [(c, c.duty) for c in self.channels if c.duty]:
            lives = [
                [c.name, AtLeast(d.damage_per_pass), *map(_at_most, (d.life_passes, d.life_hours))]
                if c.lower_bound
                else [c.name, d.damage_per_pass, d.life_passes, d.life_hours]
                for c, d in duties
            ]
            yield Table(("channel", "damage per pass", "life in passes", "life in hours"), lives)
            shares = [(c.name, *row) for c, duty in duties for row in duty.shares()]
            yield Table(("channel", "event", "repeats", "damage", "share"), shares)
        if files := [
            (c.name, f, Exact(n), damage) for c in self.channels for f, n, damage in c.by_file or ()
        ]:
            yield Table(("channel", "file", "cycles", "damage"), files)
        classes = [
            (c.name, label, damage, Percent(damage / (c.damage or 1)))
            for c in self.channels
            for label, damage in (c.by_class or {}).items()
        ]
        if classes:
            yield Table(("channel", "class", "damage", "share"), classes)

    def _predicted(self, name: str) -> dict[str, object]:
        own, damage = self.estimates[name], self.channel(name).damage
        return {"verdict": own.verdict, "low": own.low * damage, "high": own.high * damage}

    def _compared(self) -> Iterator[tuple[object, ...]]:
        assert self.against
        for name, ratio in self.relative_damage().items():
            ours, theirs = self.channel(name), self.against.channel(name)
            shown = {(False, False): ratio, (True, False): AtLeast(ratio), (False, True): _at_most(ratio)}
            damage = (AtLeast(c.damage) if c.lower_bound else c.damage for c in (ours, theirs))
            yield (
                name,
                *damage,
                shown.get((ours.lower_bound, theirs.lower_bound), "unknown: both are clipped"),
            )

    def matrix(self) -> Table:
        """All channels' rainflow matrices, with a row for each bin in use: `result.matrix().to_pandas()`."""
        return self._stacked([c.matrix.as_table() for c in self.channels])

    def crossings(self) -> Table:
        """The upward level crossings of all channels, as in `result.crossings().to_pandas()`."""
        return self._stacked([c.crossings.as_table() for c in self.channels])

    def cycle_list(self) -> Table:
        """Every cycle of all channels, if `assess` was given `list_cycles=True`.

        Example: `result.cycle_list().to_pandas().nlargest(5, "damage")`
        """
        if not (tables := [c.cycle_list for c in self.channels if c.cycle_list]):
            raise StrainwiseError("The cycles were not kept. Count again with list_cycles=True.")
        return self._stacked(tables)

    def _stacked(self, tables: list[Table]) -> Table:
        labels = np.array([(c.name, c.scale.unit or "") for c in self.channels], object)
        names, units = labels.T.repeat([len(table.rows) for table in tables], axis=1)
        columns = {key: np.concatenate([t.as_dict()[key] for t in tables]) for key in tables[0].header}
        return Table.of_columns({"channel": names, "unit": units} | columns)

    def settings(self) -> Iterator[tuple[str, str]]:
        """The curve, factors, scales and conventions, each with its topic."""
        curve = self.curve
        yield "Curve", f"{curve}, gamma_mf {curve.gamma_mf:g}, gamma_ff {curve.gamma_ff:g}"
        for channel in self.channels:
            yield f"Scale of {channel.name}", channel.scale.reason
            if curve.limit is not None:
                yield f"Limit at {channel.name}", curve.explain_limit(channel.largest_range)
            if "sharing" in self.conventions:
                yield f"Damage of {channel.name} that vehicles share", f"{channel.shared_share:.1%}"
        yield (
            "Equivalent range",
            f"at {curve.cycles:g} cycles on slope {curve.slope:g}, with no cut-off or factors",
        )
        yield from ((topic.capitalize(), words) for topic, words in self.conventions.items())
        for topic, words in self.against.conventions.items() if self.against else ():
            if topic in ("derived", "files") and words != self.conventions.get(topic):
                yield f"{topic.capitalize()}, against", words

    def plot(self) -> go.Figure:
        """Each channel's range spectrum beside the S-N curve, as in `result.plot().show()`."""
        from strainwise.fatigue.charts import spectrum_chart

        spectra = {channel.name: channel.spectrum for channel in self.channels}
        spectra |= {f"{c.name}, against": c.spectrum for c in (self.against.channels if self.against else ())}
        units = dict.fromkeys(channel.scale.unit or "" for channel in self.channels)
        return spectrum_chart(spectra, self.curve, " or ".join(filter(None, units)))

    def as_dict(self) -> dict[str, Any]:
        """What `strainwise fatigue --json` prints."""
        ratios = self.relative_damage()
        return {
            "channels": [
                c.as_dict()
                | {"passes_limit": self.curve.passes_limit(c.largest_range)}
                | ({"predicted": self._predicted(c.name)} if c.name in self.estimates else {})
                | ({"relative_damage": ratios.get(c.name)} if self.against else {})
                for c in self.channels
            ],
            "skipped": self.skipped,
            "files": self.files,
            "curve": str(self.curve),
            "gamma_mf": self.curve.gamma_mf,
            "gamma_ff": self.curve.gamma_ff,
            "conventions": self.conventions,
            "notes": [*self.notes()],
        } | ({"against": self.against.as_dict()} if self.against else {})


def _at_most(value: float | None) -> str | None:
    return None if value is None or math.isnan(value) else f"at most {value:.4g}"
