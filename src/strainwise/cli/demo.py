"""`strainwise demo`."""

import contextlib
import io
import json as codec
from pathlib import Path
from typing import Annotated, Any

import typer

from strainwise.cli.app import Json, app
from strainwise.cli.output import print_json, print_table, say
from strainwise.plumbing.provenance import Provenance, tracing


@app.command()
def demo(
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="If it holds files, a new folder is made inside it.")
    ] = Path("strainwise-demo"),
    json: Json = False,
) -> None:
    """Try everything on a simulated rig and a simulated bridge, in a minute or two."""
    from dataclasses import asdict

    from strainwise.demo import fresh_folder, tour

    folder, parts = fresh_folder(folder), []
    say(f"Working in {folder}. All data are simulated.")
    for part in tour(folder, _run):
        parts.append(asdict(part) | {"report": folder / part.report})
        if not json:
            print(f"\n{part.title}")
            print_table(part.header, part.rows)
            print(f"{part.remark}\nReport: {folder / part.report}\n", flush=True)
    if json:
        print_json({"folder": folder, "commands": folder / "commands.txt", "parts": parts})
    else:
        print(f"The commands are in {folder / 'commands.txt'}")


def _run(command: str) -> Any:
    say(f"$ strainwise {command}")
    with contextlib.redirect_stdout(io.StringIO()) as printed, tracing(Provenance(command.split())):
        status = app([*command.split(), "--json"], prog_name="strainwise", standalone_mode=False)
    if status:
        raise typer.Exit(status)
    return codec.loads(printed.getvalue())
