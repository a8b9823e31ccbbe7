"""The report of `strainwise fatigue`."""

from collections.abc import Iterable
from typing import Any

import plotly.graph_objects as go

from strainwise.charts import plain
from strainwise.fatigue.assessment.results import Assessment, ChannelDamage
from strainwise.fatigue.charts import class_chart, spectrum_chart
from strainwise.files import PathLike
from strainwise.report.page import Alert, Section, write_page
from strainwise.results import Table

_LISTED = 30


def write_report(result: Assessment, path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    read = [("Read", _listed(result.files))]
    read += [("Compared against", _listed(result.against.files))] if result.against else []
    sections = [
        Section("Damage", [*map(Alert, result.notes()), *result.tables()]),
        *(_channel(result, channel) for channel in result.channels),
        Section("Conventions", [Table(("", ""), [*result.settings(), *read])]),
    ]
    write_page(path, "Fatigue assessment", sections, inputs)


def _listed(files: list[str]) -> str:
    return ", ".join(files[:_LISTED]) + f" and {len(files) - _LISTED} more" * (len(files) > _LISTED)


def _channel(result: Assessment, channel: ChannelDamage) -> Section:
    signal = go.Figure(go.Scatter(x=channel.outline[0], y=channel.outline[1], mode="lines", line_width=1))
    signal.update_layout(
        title="Each event once, as counted" if channel.duty else "The signal as counted",
        xaxis_title="seconds",
        yaxis_title=plain(channel.scale.unit or ""),
        height=300,
    )
    spectra = {channel.name: channel.spectrum}
    if result.against and channel.name in result.relative_damage():
        spectra[f"{channel.name}, against"] = result.against.channel(channel.name).spectrum
    parts: list[Any] = [signal, spectrum_chart(spectra, result.curve, channel.scale.unit)]
    if channel.duty:
        parts.append(class_chart({name: damage for name, _, damage, _ in channel.duty.shares()}))
    if channel.cycles:
        parts += [channel.matrix.plot(), channel.crossings.plot()]
    if channel.damage:
        parts += ["The cycles that do the most damage, with the times of their turning points in seconds:"]
        parts += [channel.worst_cycles]
    if channel.by_class:
        parts.append(class_chart(channel.by_class))
    if channel.spans:
        rows = [
            (span.label, span.file, f"{span.start:.10g}", f"{span.end:.10g}")
            for span in channel.spans[:_LISTED]
        ]
        parts.append(
            Table(
                (
                    "left out" + ", the first spans" * (len(channel.spans) > _LISTED),
                    "file",
                    "from, s",
                    "to, s",
                ),
                rows,
            )
        )
    return Section(channel.name, parts)
