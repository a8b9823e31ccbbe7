"""`strainwise fatigue`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from strainwise.cli.app import Exclude, Files, Json, Keep, MissingValues, Rate, Report, app, names
from strainwise.cli.output import print_json, say

if TYPE_CHECKING:
    from strainwise.fatigue.assessment import Assessment


@app.command()
def fatigue(
    files: Files,
    channels: Annotated[str, typer.Option(metavar="A,B", help="The channels to count.")],
    curve: Annotated[
        str, typer.Option(help="As en1993:71, aashto:C, dnv:D, iiw:90 or m=3,range=100,cycles=2e6.")
    ],
    scale: Annotated[float | None, typer.Option(metavar="MPA_PER_UNIT", help="Stress for one unit.")] = None,
    gamma_mf: Annotated[float, typer.Option(help="Partial factor on the strength.")] = 1.0,
    gamma_ff: Annotated[float, typer.Option(help="Partial factor on the load.")] = 1.0,
    mean_stress: Annotated[
        str,
        typer.Option(metavar="RULE", help="none, swt, goodman:510 or gerber:510 (tensile strength, MPa)."),
    ] = "none",
    residue: Annotated[
        Literal["half", "repeat"], typer.Option(help="Count it as half cycles, or as if the record repeated.")
    ] = "half",
    events: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Share the damage among these passages.")
    ] = None,
    separate: Annotated[bool, typer.Option("--separate", help="Count each file alone.")] = False,
    in_order: Annotated[
        bool, typer.Option("--in-order", help="Join files as given, whatever their clocks.")
    ] = False,
    keep: Keep = "",
    exclude: Exclude = "",
    missing_values: MissingValues = None,
    rate: Rate = None,
    report: Report = None,
    json: Json = False,
) -> None:
    """Count cycles by rainflow, and sum their damage on an S-N curve."""
    from strainwise import io
    from strainwise.fatigue import SNCurve
    from strainwise.fatigue.assessment import assess

    paths = [path for pattern in files for path in io.expand(pattern)]
    if report:
        io.spare_recordings(report, [*paths, events], ".html")
    result = assess(
        paths,
        names(channels),
        SNCurve.parse(curve, gamma_mf=gamma_mf, gamma_ff=gamma_ff),
        scale=scale,
        events=events,
        separate=separate,
        in_order=in_order,
        mean_stress=mean_stress,
        residue=residue,
        keep=names(keep),
        exclude=names(exclude),
        missing_values=missing_values or (),
        rate=rate,
    )
    if report:
        from strainwise.report.fatigue import write_report

        write_report(result, report, [*paths, events])
        say(f"Wrote {report}")
    if json:
        print_json(result.as_dict())
    else:
        _print(result)
    for note in result.notes():
        say(f"Warning: {note}")


def _print(result: Assessment) -> None:
    for table in result.tables():
        print(table, end="\n\n")
    for topic, words in result.settings():
        print(f"{topic}: {words}")
