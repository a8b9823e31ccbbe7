"""`strainwise passages`."""

from typing import Annotated

import typer

from strainwise.cli.app import Files, Json, Output, Prepare, Rate, app, names, preparing
from strainwise.cli.output import print_json

Channels = Annotated[
    str | None,
    typer.Option("--channels", "--inputs", metavar="A,B", help="Channels to look at. [default: all]"),
]


@app.command()
@preparing
def passages(
    files: Files,
    output: Output,
    channels: Channels = None,
    *,
    prepare: Prepare,
    rate: Rate = None,
    json: Json = False,
) -> None:
    """List the passages in recordings, without labels or a model."""
    import strainwise as sw

    paths = prepare(files, rate)
    sw.io.check_table(output, paths)
    found = sw.passages(paths, None if channels is None else names(channels), rate=rate)
    sw.write_events(found, output, paths)
    if json:
        return print_json({"output": output, "events": len(found)})
    return print(f"Wrote {found.headline()} to {output}")
