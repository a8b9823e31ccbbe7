"""`strainwise label`."""

from pathlib import Path
from typing import Annotated

import typer

from strainwise.cli.app import Files, Json, Rate, app, names
from strainwise.cli.plot import Browser, Port, serve


@app.command()
def label(
    files: Files,
    labels: Annotated[Path, typer.Option(metavar="CSV", help="The table to create or to add to.")],
    model: Annotated[Path | None, typer.Option(help="A classifier that proposes the passages.")] = None,
    inputs: Annotated[str | None, typer.Option(metavar="A,B", help="Channels to show. Default: all.")] = None,
    rate: Rate = None,
    port: Port = 0,
    browser: Browser = True,
    json: Json = False,
) -> None:
    """Label passages on a local web page."""
    import strainwise
    from strainwise.labelling import Workbench

    classifier = strainwise.Classifier.load(model) if model else None
    page = Workbench(files, labels, model=classifier, inputs=names(inputs) if inputs else None, rate=rate)
    serve(page, port, browser, json, f"Each change is saved to {labels}. Stop with Ctrl-C. The page is at:")
