"""`strainwise drive`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from strainwise.cli.app import Json, Model, Output, Prepare, Rate, Report, app, preparing
from strainwise.cli.output import print_json
from strainwise.errors import StrainwiseError

_LISTED = 10


def _settings(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=f"{help} Repeat it for each channel.")


@app.command()
@preparing
def drive(
    model: Model,
    target: Annotated[Path, typer.Argument(metavar="TARGET", help="The responses to reproduce.")],
    output: Output,
    drives: Annotated[
        list[str] | None, typer.Option(metavar="FILE...", help="The drives played so far, in order.")
    ] = None,
    responses: Annotated[
        list[str] | None, typer.Option(metavar="FILE...", help="What was recorded for each of them.")
    ] = None,
    band: Annotated[
        tuple[float, float] | None, typer.Option(metavar="LOW HIGH", help="Drive only this band, in Hz.")
    ] = None,
    weight: Annotated[
        list[str] | None, _settings("NAME=WEIGHT", "How much a response counts. 0 leaves it out.")
    ] = None,
    limit: Annotated[
        list[str] | None, _settings("NAME=PEAK", "A drive's largest value, or NAME=LOW:HIGH.")
    ] = None,
    max_rate: Annotated[
        list[str] | None, _settings("NAME=RATE", "A drive's largest change in a second.")
    ] = None,
    first_level: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Aim the first drive at this share of the target.")
    ] = None,
    int16: Annotated[bool, typer.Option("--int16", help="Write RPC III as 16-bit integers.")] = False,
    rate: Rate = None,
    report: Report = None,
    json: Json = False,
    *,
    prepare: Prepare,
) -> None:
    """Write the drive with which a rig reproduces a target. Given the runs so far, write the next.

    MODEL is a sensor from the rig's drives to its responses. The limits are those of its training drives.
    """
    from strainwise.drive import next_drive
    from strainwise.io import check_writable, expand, spare_recordings

    wanted, played = prepare.file(target, rate), [path for own in drives or () for path in expand(own)]
    # One at a time, as a drive that was played twice is named twice.
    recorded = [path for own in responses or () for path in prepare([own], rate)]
    read = [model, target, *played, *recorded]
    check_writable(output, read)
    if report:
        spare_recordings(report, [*read, output], ".html")
    result = next_drive(
        model,
        wanted,
        drives=played,
        responses=recorded,
        band=band,
        weight=_by_name("--weight", weight),
        limit=_by_name("--limit", limit, ranges=True),
        max_rate=_by_name("--max-rate", max_rate),
        first_level=first_level,
        rate=rate,
    )
    result.save(output, int16=int16)
    if report:
        from strainwise.report.drive import write_drive_report

        write_drive_report(report, result)
    if json:
        print_json({"output": output, **result.as_dict()})
        return
    print(f"{result.as_table()}\n\n{result.usage()}\n")
    if result.runs:
        print(f"{result.by_run()}\n")
    if result.unreachable:
        more = len(result.unreachable) - _LISTED
        print("Out of reach:", *str(result.shortfalls()).splitlines()[: _LISTED + 1], sep="\n")
        print(f"and {more} smaller parts, which --report and --json list.\n" if more > 0 else "")
    print(f"Wrote {output}. {result.headline()}")


def _by_name(setting: str, given: list[str] | None, ranges: bool = False) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for text in given or ():
        name, _, value = (part.strip() for part in text.rpartition("="))
        try:
            numbers = tuple(map(float, value.split(":")))
        except ValueError:
            numbers = ()
        if not name or name in found or not 1 <= len(numbers) <= 1 + ranges:
            forms = "NAME=NUMBER" + " or NAME=LOW:HIGH" * ranges
            raise StrainwiseError(f"Cannot use {setting} {text}. Give it as {forms}, once for each channel.")
        found[name] = numbers if len(numbers) > 1 else numbers[0]
    return found
