"""`strainwise label`."""

from pathlib import Path
from typing import Annotated

import typer

from strainwise.cli.app import Files, Json, Rate, app, names
from strainwise.cli.output import print_json, say


@app.command()
def label(
    files: Files,
    labels: Annotated[Path, typer.Option(metavar="CSV", help="The table to create or to add to.")],
    model: Annotated[Path | None, typer.Option(help="A classifier that proposes the passages.")] = None,
    inputs: Annotated[str | None, typer.Option(metavar="A,B", help="Channels to show. Default: all.")] = None,
    rate: Rate = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Default: any free port.")] = 0,
    browser: Annotated[bool, typer.Option(help="From a terminal, open the page in a browser.")] = True,
    json: Json = False,
) -> None:
    """Label passages on a local web page."""
    import contextlib
    import sys
    import threading
    import webbrowser

    import strainwise
    from strainwise.labelling import Server, Workbench

    classifier = strainwise.Classifier.load(model) if model else None
    chosen = names(inputs) if inputs else None
    server = Server(Workbench(files, labels, model=classifier, inputs=chosen, rate=rate), port)
    say(f"Each change is saved to {labels}. Stop with Ctrl-C. The page is at:")
    if json:
        print_json({"address": server.address})
    else:
        print(server.address)
    sys.stdout.flush()
    if browser and sys.stdout.isatty():
        threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
    with contextlib.suppress(KeyboardInterrupt):
        server.run()
