"""`info` and `convert`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from strainwise.cli.app import Files, Json, Rate, app, names
from strainwise.cli.output import print_json, print_table, say

if TYPE_CHECKING:
    from strainwise.io.overview import Overview

Channels = Annotated[str | None, typer.Option(metavar="A,B", help='Only these channels, such as "gauge_*".')]


@app.command()
def info(files: Files, channels: Channels = None, rate: Rate = None, json: Json = False) -> None:
    """List the channels of recordings, with their units, rates and quality, or describe a model."""
    import strainwise
    from strainwise.io import expand
    from strainwise.io.overview import Overview, overview
    from strainwise.progress import track

    wanted = None if channels is None else names(channels)
    found = [
        (path, strainwise.load(path) if _is_model(path) else overview(path, wanted, rate=rate))
        for path in track(expand(files), "Reading")
    ]
    if json:
        print_json([{"file": str(path)} | each.as_dict() for path, each in found])
        return
    for number, (path, each) in enumerate(found):
        print(end="\n" if number else "")
        if isinstance(each, Overview):
            _show(each)
        else:
            print(f"{path}: {each!r}")


@app.command()
def convert(
    source: Annotated[Path, typer.Argument(metavar="IN", help="A recording.")],
    target: Annotated[Path, typer.Argument(metavar="OUT", help="A .csv, .parquet, .rsp, .drv or .tim file.")],
    channels: Channels = None,
    resample: Annotated[
        float | None, typer.Option(metavar="HZ", help="Filter, and write at this rate.")
    ] = None,
    int16: Annotated[bool, typer.Option("--int16", help="Write RPC III as 16-bit integers.")] = False,
    rate: Rate = None,
    json: Json = False,
) -> None:
    """Write a recording as CSV, Parquet or RPC III."""
    from strainwise.io.overview import convert

    convert(
        source,
        target,
        None if channels is None else names(channels),
        rate=rate,
        resample=resample,
        int16=int16,
    )
    if json:
        print_json({"file": str(target)})
    else:
        say(f"Wrote {target}")


def _is_model(path: Path) -> bool:
    """A model is a safetensors file: the length of its header in eight bytes, then JSON."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(10)[4:] == b'\0\0\0\0{"'


def _show(file: "Overview") -> None:
    print(f"{file.path}: {file.duration:.10g} s" + (f" from {file.start}" if file.start else ""))
    print_table(
        ["channel", "unit", "rate (Hz)", "samples", "missing", "min", "max", "mean", "quality"],
        (
            [
                c.name,
                c.unit,
                f"{c.rate:.7g}",
                c.samples,
                c.missing,
                c.min,
                c.max,
                c.mean,
                str(c.findings) or "ok",
            ]
            for c in file.channels
        ),
    )
    reasons: dict[str, list[str]] = {}
    for name, why in file.skipped.items():
        reasons.setdefault(why, []).append(name)
    for why, skipped in reasons.items():
        if why != "is a clock":
            more = f" and {len(skipped) - 3} more" if len(skipped) > 3 else ""
            print(f"Skipped {', '.join(map(repr, skipped[:3]))}{more}: {'each ' * (len(skipped) > 1)}{why}.")
