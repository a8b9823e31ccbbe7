"""What an assessment finds, as figures, as tables and in words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from strainwise.dsp.quality import COARSE
from strainwise.events import Event
from strainwise.fatigue.curves import SNCurve
from strainwise.fatigue.kernel import Values
from strainwise.fatigue.stress import Scale

_SUSPECTS = {
    "clipped": "clipped spans",
    "spike": "spikes",
    "marker": "values that look like no-value markers",
}


@dataclass(frozen=True, eq=False)
class ChannelDamage:
    """Ranges are scaled, and corrected for mean stress if that was asked for.

    `shares` is the part of the damage whose cycles turn in suspect spans. `left_out` has seconds by reason,
    and `spans` the first of those spans. `peak_loss` is the share by which sampling shortens the large
    ranges.
    """

    name: str
    scale: Scale
    cycles: float
    damage: float
    largest_range: float
    equivalent_range: float
    by_class: dict[str, float] | None
    by_file: list[tuple[str, float, float]] | None
    shares: dict[str, float]
    seconds: float
    segments: int
    left_out: dict[str, float]
    spans: list[Event]
    peak_loss: float
    spectrum: tuple[Values, Values]
    outline: Values

    def as_dict(self) -> dict[str, Any]:
        plain = (
            "name",
            "cycles",
            "damage",
            "largest_range",
            "equivalent_range",
            "seconds",
            "segments",
            "peak_loss",
        )
        result = {key: getattr(self, key) for key in plain} | {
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


@dataclass(frozen=True)
class Assessment:
    """`conventions` says in words how the channels' figures came about."""

    curve: SNCurve
    files: list[str]
    conventions: dict[str, str]
    channels: list[ChannelDamage]

    def notes(self) -> Iterator[str]:
        """What a reader must know before trusting the figures."""
        for c in self.channels:
            if c.spans:
                lost = ", ".join(f"{reason} ({seconds:.6g} s)" for reason, seconds in c.left_out.items())
                yield (
                    f"{c.name}: left out: {lost}, first at {c.spans[0].start:.6g} s of {c.spans[0].file}. "
                    "The count carries on across these spans, and nothing is filled in."
                )
            for kind, share in c.shares.items():
                if share >= 0.001:
                    yield (
                        f"{c.name}: {share:.1%} of the damage comes from {_SUSPECTS[kind]}. If they are not "
                        f"real load, leave them out with --exclude {kind}."
                    )
            if c.peak_loss > COARSE:
                yield (
                    f"{c.name}: the sampling is too coarse for the peaks. Large ranges come out about "
                    f"{c.peak_loss:.0%} short, and damage {1 - (1 - c.peak_loss) ** self.curve.slope:.0%} or "
                    "more. Record at ten times the highest frequency of the load."
                )
            if not c.damage:
                cause = "No cycle passes the curve's cut-off" if c.cycles else "There are no cycles"
                yield f"{c.name}: {cause} in these recordings. That is no proof of infinite life."

    def tables(self) -> Iterator[tuple[Sequence[str], list[Sequence[object]]]]:
        """The figures as headers and rows."""
        header = ("channel", "cycles", "damage", "largest range", "equivalent range", "unit")
        yield (
            header,
            [
                (c.name, f"{c.cycles:.12g}", c.damage, c.largest_range, c.equivalent_range, c.scale.unit)
                for c in self.channels
            ],
        )
        if self.channels[0].by_file:
            yield (
                ("channel", "file", "cycles", "damage"),
                [
                    (c.name, file, f"{cycles:.12g}", damage)
                    for c in self.channels
                    for file, cycles, damage in c.by_file or ()
                ],
            )
        if self.channels[0].by_class:
            yield (
                ("channel", "class", "damage", "share"),
                [
                    (c.name, label, damage, f"{damage / (c.damage or 1):.1%}")
                    for c in self.channels
                    for label, damage in (c.by_class or {}).items()
                ],
            )

    def settings(self) -> Iterator[tuple[str, str]]:
        """The curve, factors, scales and conventions, each with its topic."""
        curve = self.curve
        yield "Curve", f"{curve}, gamma_mf {curve.gamma_mf:g}, gamma_ff {curve.gamma_ff:g}"
        for channel in self.channels:
            yield f"Scale of {channel.name}", channel.scale.reason
        yield (
            "Equivalent range",
            f"at {curve.cycles:g} cycles on slope {curve.slope:g}, with no cut-off or factors",
        )
        yield from ((topic.capitalize(), words) for topic, words in self.conventions.items())

    def as_dict(self) -> dict[str, Any]:
        return {
            "channels": [channel.as_dict() for channel in self.channels],
            "files": self.files,
            "curve": str(self.curve),
            "gamma_mf": self.curve.gamma_mf,
            "gamma_ff": self.curve.gamma_ff,
            "conventions": self.conventions,
            "notes": [*self.notes()],
        }
