"""The report of `strainwise fatigue`."""

from collections.abc import Iterable, Iterator

from strainwise.fatigue.assessment.results import Assessment, ChannelDamage
from strainwise.fatigue.charts import class_chart, outline_chart, spectrum_chart
from strainwise.plumbing.files import PathLike
from strainwise.report.page import Grid, Section, write_page
from strainwise.report.record import spell_seconds
from strainwise.results import Exact, Table

_LISTED = 30


def write_report(result: Assessment, path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Write one offline page: `write_report(assess("run.rsp", curve="en1993:71"), "run.html")`."""
    curve = result.curve
    basis = (
        f"Damage is Miner's sum on the curve {curve}, with γMf {curve.gamma_mf:g} and γFf "
        f"{curve.gamma_ff:g}. The detail is used up at 1."
    )
    sections = [
        Section("Damage", [basis, *result.tables()]),
        *(Section(channel.name, [*_channel(result, channel)]) for channel in result.channels),
        Section("Conventions", [Table(("", ""), [*result.settings()])]),
    ]
    used_up = [
        f"{c.name}: the damage is {c.damage:.3g}, so on this curve the detail is used up."
        for c in result.channels
        if c.damage >= 1
    ]
    times = {c.name: spell_seconds(c.seconds) for c in result.channels}
    alike = len(set(times.values())) == 1
    counted = next(iter(times.values())) if alike else "; ".join(map(": ".join, times.items()))
    write_page(
        path,
        "Fatigue assessment",
        sections,
        inputs,
        alerts=[*used_up, *result.notes()],
        provenance=result.provenance,
        counted=counted + ", with all repeats" * bool(result.channels[0].duty),
    )


def _channel(result: Assessment, channel: ChannelDamage) -> Iterator[object]:
    title = "Each event once, as counted" if channel.duty else "The signal as counted"
    yield outline_chart(title, channel.outline, channel.starts, channel.scale.unit)
    yield "A long signal is drawn by its highest and lowest samples. The plot command shows every sample."
    spectra = {channel.name: channel.spectrum}
    if result.against and channel.name in result.relative_damage():
        spectra[f"{channel.name}, against"] = result.against.channel(channel.name).spectrum
    yield spectrum_chart(spectra, result.curve, channel.scale.unit)
    if channel.duty:
        yield class_chart({name: damage for name, _, damage, _ in channel.duty.shares()})
    if channel.by_class:
        yield class_chart(channel.by_class)
    if channel.cycles:
        yield Grid([channel.matrix.plot(), channel.crossings.plot()])
    if channel.damage:
        unit = f" Ranges and means are in {channel.scale.unit}." * bool(channel.scale.unit)
        yield f"The cycles that do the most damage. Start and end are seconds in their files.{unit}"
        yield channel.worst_cycles
    if spans := channel.spans:
        heading = "left out" + f", the first {_LISTED} spans" * (len(spans) > _LISTED)
        rows = [(span.label, span.file, Exact(span.start), Exact(span.end)) for span in spans[:_LISTED]]
        yield Table((heading, "file", "from [s]", "to [s]"), rows)
