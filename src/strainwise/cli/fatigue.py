"""`strainwise fatigue`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from strainwise.cli.app import Files, Json, Rate, Report, app, names
from strainwise.cli.output import print_json, print_table, say

if TYPE_CHECKING:
    from strainwise.fatigue.results import Assessment


@app.command()
def fatigue(
    files: Files,
    channels: Annotated[str, typer.Option(metavar="A,B", help="The channels to count.")],
    curve: Annotated[
        str, typer.Option(help="en1993:71, en1993-shear:80, or m=3,range=100,cycles=2e6 (a stress range).")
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
    exclude: Annotated[
        str, typer.Option(metavar="KINDS", help="Leave out any of: clipped,spike,marker.")
    ] = "",
    rate: Rate = None,
    report: Report = None,
    json: Json = False,
) -> None:
    """Count cycles by rainflow, and sum their damage on an S-N curve."""
    from strainwise import io
    from strainwise.fatigue import SNCurve
    from strainwise.fatigue.assessment import assess

    paths = io.expand(files)
    if report:
        io.spare_recordings(report, [*paths, events], ".html")
    result = assess(
        paths,
        io.match_channels(names(channels), paths),
        SNCurve.parse(curve, gamma_mf=gamma_mf, gamma_ff=gamma_ff),
        scale=scale,
        events=io.read_events(events) if events else None,
        separate=separate,
        in_order=in_order,
        mean_stress=mean_stress,
        residue=residue,
        exclude=names(exclude),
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
    for header, rows in result.tables():
        print_table(header, rows)
        print()
    for topic, words in result.settings():
        print(f"{topic}: {words}")
