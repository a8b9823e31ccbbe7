"""`info` and `convert`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from strainwise.cli.app import Derive, Files, Json, Prepare, Rate, app, names, preparing
from strainwise.cli.output import print_json, print_table, say

if TYPE_CHECKING:
    from strainwise.io.overview import Overview

Channels = Annotated[str | None, typer.Option(metavar="A,B", help='Only these channels, such as "gauge_*".')]


@app.command()
def info(
    files: Files, channels: Channels = None, derive: Derive = None, rate: Rate = None, json: Json = False
) -> None:
    """List the channels of recordings, with their units, rates and quality, or describe a model."""
    import strainwise
    from strainwise.io import expand
    from strainwise.io.overview import Overview, overview
    from strainwise.plumbing.progress import track

    wanted = None if channels is None else names(channels)

    def described(path: Path) -> Any:
        if _is_model(path):
            return strainwise.load(path)
        return overview(strainwise.prepare(path, derive, rate=rate) if derive else path, wanted, rate=rate)

    found = [(path, described(path)) for path in track(expand(files), "Reading")]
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
@preparing
def convert(
    source: Annotated[Path, typer.Argument(metavar="IN", help="A recording.")],
    target: Annotated[Path, typer.Argument(metavar="OUT", help="A .csv, .parquet, .rsp, .drv or .tim file.")],
    *,
    channels: Channels = None,
    start: Annotated[
        float, typer.Option(metavar="SECONDS", help="Begin this long after the first sample.")
    ] = 0,
    end: Annotated[float | None, typer.Option(metavar="SECONDS", help="End before this time.")] = None,
    unit: Annotated[
        list[str] | None, typer.Option(metavar="NAME=UNIT", help="Set a missing unit. Repeatable.")
    ] = None,
    merge: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Add another logger, by its clock. Repeatable.")
    ] = None,
    resample: Annotated[
        float | None, typer.Option(metavar="HZ", help="Write at this lower or higher rate.")
    ] = None,
    prepare: Prepare,
    int16: Annotated[bool, typer.Option("--int16", help="Write RPC III as 16-bit integers.")] = False,
    rate: Rate = None,
    json: Json = False,
) -> None:
    """Write a recording as CSV, Parquet or RPC III, and trim, merge, derive or resample on the way."""
    from strainwise import io

    units = [[part.strip() for part in each.rpartition("=")[::2]] for each in unit or ()]
    if not all(map(all, units)):
        raise typer.BadParameter("Write NAME=UNIT, as in 'gauge_*=um/m'.", param_hint="--unit")
    io.convert(
        source,
        target,
        None if channels is None else names(channels),
        start=start,
        end=math.inf if end is None else end,
        units={name: given for pattern, given in units for name in names(pattern)},
        merge=merge or (),
        resample=resample,
        int16=int16,
        rate=rate,
        **prepare.as_dict(),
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
