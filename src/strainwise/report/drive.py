"""The page of `drive --report`."""

from strainwise.drive import NextDrive, charts
from strainwise.plumbing.files import PathLike
from strainwise.report.page import Grid, Headlines, Section, write_page
from strainwise.report.record import spell_seconds
from strainwise.results import Percent, Table

_MOST_ROWS = 200


def write_drive_report(path: PathLike, result: NextDrive) -> None:
    """Write one offline page about the `result` to `path`: `write_drive_report("run3.html", result)`."""
    run, missed = result.best_run or result.outlook, result.shortfalls()
    headlines = [
        ("runs played", len(result.runs)),
        (f"error in run {result.best}" if result.best else "expected error", Percent(run.error)),
        *zip(("lowest damage ratio", "highest damage ratio"), run.damage_range, strict=True),
    ]
    summary = [
        Headlines(headlines),
        result.headline(),
        Grid(charts.by_run(result)),
        "The error is the RMS difference from the target, over the target's standard deviation. A damage "
        "ratio above 1 uses up the specimen faster than the target does. The open point is what the model "
        "expects of the next run.",
        *[result.by_run()] * bool(result.runs),
        result.as_table(),
    ]
    reach = [
        "By the model, no allowed drive gives these parts.",
        Table(missed.header, missed.rows[:_MOST_ROWS]),
    ]
    some = f" These are the {charts.MOST_CHANNELS} channels with the largest error."
    time = "Drag to zoom, and double-click to go back. The error is the response less the target."
    time += some * (len(run.channels) > charts.MOST_CHANNELS)
    sections = [
        Section("Result", summary),
        *[Section("Out of reach", reach)] * bool(missed.rows),
        Section("Time", [time, *charts.responses(result)]),
        Section("Spectra", [Grid(charts.spectra(result))]),
        Section("The next drive", [result.usage(), *charts.drives(result)]),
    ]
    write_page(
        path,
        f"Drive for {result.target.name}",
        sections,
        result.inputs,
        alerts=result.cautions,
        provenance=result.provenance,
        counted=f"{spell_seconds(result.target.duration)} in each run",
    )
