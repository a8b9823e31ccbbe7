"""What an assessment finds, as figures, as tables and in words."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from strainwise.dsp.quality import COARSE
from strainwise.errors import option
from strainwise.events import Event
from strainwise.fatigue.assessment.counting import MATERIAL
from strainwise.fatigue.curves import SNCurve
from strainwise.fatigue.kernel import Values
from strainwise.fatigue.stress import Scale
from strainwise.results import AtLeast, Exact, Percent, Result, Table

if TYPE_CHECKING:
    import plotly.graph_objects as go

_PLAIN = ["name", "cycles", "damage", "lower_bound", "damage_with_left_out", "largest_range"]
_PLAIN += ["equivalent_range", "seconds", "segments", "peak_loss", "step_share", "shared_share"]


@dataclass(frozen=True, eq=False, repr=False)
class ChannelDamage:
    """Ranges are scaled, and corrected for mean stress if that was asked for.

    `left_out` has seconds by reason, and `spans` the first of those spans. `damage_with_left_out` counts the
    spikes, dead spans and steps among them as load. `shares` is the part of the damage whose cycles turn in
    flagged spans, `step_share` that from lasting changes of level, and `shared_share` that from vehicles
    on the span together. `peak_loss` is the share by which sampling shortens the large ranges.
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
    step_share: float
    shared_share: float
    seconds: float
    segments: int
    left_out: dict[str, float]
    spans: list[Event]
    peak_loss: float
    spectrum: tuple[Values, Values]
    outline: Values

    @property
    def lower_bound(self) -> bool:
        """Whether the true damage is higher, because peaks are cut off."""
        return self.shares["clipped"] >= 0.01 or "clipped" in self.left_out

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
        return result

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
            yield "the signal is clipped, so the damage is a lower bound. Record again with a wider range."
        if self.step_share > MATERIAL:
            yield (
                f"{self.step_share:.0%} of the damage comes from a change of level between two files. If the "
                f"gauge was re-zeroed there, give {option('exclude', 'step')}."
            )
        if self.peak_loss > COARSE:
            yield (
                f"the sampling is too coarse for the peaks. Large ranges come out about {self.peak_loss:.0%} "
                f"short, and damage {1 - (1 - self.peak_loss) ** curve.slope:.0%} or more. Record at ten "
                "times the highest frequency of the load."
            )
        if not self.damage:
            cause = "No cycle passes the curve's cut-off" if self.cycles else "There are no cycles"
            yield f"{cause} in these recordings. That is no proof of infinite life."


@dataclass(frozen=True, repr=False)
class Assessment(Result):
    """The result of `assess`. `conventions` says in words how the channels' figures came about."""

    curve: SNCurve
    files: list[str]
    conventions: dict[str, str]
    channels: list[ChannelDamage]

    def headline(self) -> str:
        return f"Damage on {self.curve}"

    def notes(self) -> Iterator[str]:
        """What a reader must know before trusting the figures."""
        return (f"{c.name}: {note}" for c in self.channels for note in c.notes(self.curve))

    def as_table(self) -> Table:
        rows = [
            (c.name, Exact(c.cycles), damage, c.largest_range, c.equivalent_range, c.scale.unit)
            for c in self.channels
            for damage in [AtLeast(c.damage) if c.lower_bound else c.damage]
        ]
        return Table(("channel", "cycles", "damage", "largest range", "equivalent range", "unit"), rows)

    def tables(self) -> Iterator[Table]:
        """The main table, and those by file and by class."""
        yield self.as_table()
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

    def plot(self) -> go.Figure:
        """Each channel's range spectrum beside the S-N curve."""
        from strainwise.fatigue.charts import spectrum_chart

        spectra = {channel.name: channel.spectrum for channel in self.channels}
        return spectrum_chart(spectra, self.curve, self.channels[0].scale.unit)

    def as_dict(self) -> dict[str, Any]:
        return {
            "channels": [
                c.as_dict() | {"passes_limit": self.curve.passes_limit(c.largest_range)}
                for c in self.channels
            ],
            "files": self.files,
            "curve": str(self.curve),
            "gamma_mf": self.curve.gamma_mf,
            "gamma_ff": self.curve.gamma_ff,
            "conventions": self.conventions,
            "notes": [*self.notes()],
        }
