"""`strainwise fatigue`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from strainwise.cli.app import Json, Prepare, Rate, Report, app, names, preparing
from strainwise.cli.output import print_json, say
from strainwise.errors import StrainwiseError

if TYPE_CHECKING:
    from strainwise.fatigue.assessment import Assessment


@app.command()
@preparing
def fatigue(
    *,
    files: Annotated[
        list[str] | None, typer.Argument(metavar="FILE...", help="Files, folders or glob patterns.")
    ] = None,
    channels: Annotated[
        str | None, typer.Option(metavar="A,B", help="The channels to count. [default: all]")
    ] = None,
    curve: Annotated[
        str, typer.Option(help="As en1993:71, aashto:C, dnv:D, iiw:90 or m=3,range=100,cycles=2e6.")
    ],
    schedule: Annotated[
        Path | None,
        typer.Option(metavar="CSV", help="In place of FILE: a duty cycle, as rows of file,repeats."),
    ] = None,
    against: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE...", help="Give the damage relative to these files, or to this schedule."),
    ] = None,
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
    prepare: Prepare,
    rate: Rate = None,
    matrix: Annotated[Path | None, typer.Option(metavar="CSV", help="Write the rainflow matrix.")] = None,
    crossings: Annotated[Path | None, typer.Option(metavar="CSV", help="Write the level crossings.")] = None,
    cycles: Annotated[Path | None, typer.Option(metavar="CSV", help="Write the list of cycles.")] = None,
    bins: Annotated[
        int, typer.Option(help="The most bins across the signal, for matrix and crossings.")
    ] = 64,
    report: Report = None,
    json: Json = False,
) -> None:
    """Count cycles by rainflow, and sum their damage on an S-N curve."""
    from strainwise import io
    from strainwise.fatigue import SNCurve
    from strainwise.fatigue.assessment import Schedule, assess
    from strainwise.io.schedules import is_schedule

    if bool(files) == bool(schedule):
        raise typer.BadParameter("Give either files, or a duty cycle with --schedule.", param_hint="FILE...")
    paths, others = ([path for each in own or () for path in io.expand(each)] for own in (files, against))
    inputs = [*paths, *others, events, schedule]
    for table in filter(None, [schedule, *filter(is_schedule, paths + others)]):
        inputs += [file for file, _ in io.read_schedule(table)]
    if report:
        io.spare_recordings(report, inputs, ".html")
    tables = [io.check_results(path, inputs).resolve() for path in (matrix, crossings, cycles) if path]
    if len(set(tables)) < len(tables):
        raise StrainwiseError("Give --matrix, --crossings and --cycles each a file of its own.")
    result = assess(
        Schedule(schedule) if schedule else paths,
        None if channels is None else names(channels),
        SNCurve.parse(curve, gamma_mf=gamma_mf, gamma_ff=gamma_ff),
        against=others or None,
        scale=scale,
        events=events,
        separate=separate,
        in_order=in_order,
        mean_stress=mean_stress,
        residue=residue,
        bins=bins,
        list_cycles=bool(cycles),
        rate=rate,
        **prepare.as_dict(),
    )
    for path, made in ((matrix, result.matrix), (crossings, result.crossings), (cycles, result.cycle_list)):
        if path:
            io.write_results(made(), path, inputs)
            say(f"Wrote {path}")
    if report:
        from strainwise.report.fatigue import write_report

        write_report(result, report, inputs)
        say(f"Wrote {report}")
    if json:
        print_json(result.as_dict())
    else:
        _print(result)
    for note in result.notes():
        say(f"Warning: {note}")
    if result.in_doubt or (result.against and result.against.in_doubt):
        raise typer.Exit(3)


def _print(result: Assessment) -> None:
    for table in result.tables():
        print(table, end="\n\n")
    for topic, words in result.settings():
        print(f"{topic}: {words}")
