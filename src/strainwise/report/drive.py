"""The page of `drive --report`."""

import numpy as np

from strainwise.charts import COLOURS
from strainwise.drive import NextDrive, charts
from strainwise.dsp.traces import Trace
from strainwise.files import PathLike
from strainwise.report.page import Alert, Headlines, Section, write_page
from strainwise.report.signals import Line, Panel, Shade, signal_figure
from strainwise.results import Percent, Table

_MOST_ROWS = 200
_MOST_SAMPLES = 600_000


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
        *map(Alert, result.cautions),
        result.plot(),
        "The error is the RMS difference from the target, over the target's standard deviation. A damage "
        "ratio above 1 uses up the specimen faster than the target does.",
        *[result.by_run()] * bool(result.runs),
        result.as_table(),
    ]
    reach = [
        "By the model, no allowed drive gives these parts.",
        Table(missed.header, missed.rows[:_MOST_ROWS]),
    ]
    some = f" These are the {charts.MOST_CHANNELS} channels with the largest error."
    time = "The error is drawn about the target's mean." + some * (len(run.channels) > charts.MOST_CHANNELS)
    drives = [
        Panel(charts.titled(own), [Line("drive", Trace(own), COLOURS[0])]) for own in result.drive.channels
    ]
    sections = [
        Section("Result", summary),
        *[Section("Out of reach", reach)] * bool(missed.rows),
        Section("Time", [time, signal_figure(_panels(result), most_samples=_MOST_SAMPLES)]),
        Section("Spectra", ["Amplitude density, per √Hz.", charts.spectra(result)]),
        Section("The next drive", [result.usage(), signal_figure(drives, most_samples=_MOST_SAMPLES)]),
    ]
    write_page(path, f"Drive for {result.target.name}", sections, result.inputs)


def _panels(result: NextDrive) -> list[Panel]:
    signals, panels = charts.compared(result), []
    for channels in zip(*signals.values(), strict=True):
        lines = [*map(Line, signals, map(Trace, channels), charts.LINES)]
        spans = [(part.start, part.end) for part in result.unreachable if part.channel == channels[0].name]
        shades = [Shade("out of reach", np.array(spans), COLOURS[4])] if spans else []
        panels.append(Panel(charts.titled(channels[0]), lines, shades))
    return panels
