"""`strainwise plot`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from strainwise.cli.app import Files, Json, Prepare, Rate, app, names, preparing
from strainwise.cli.files import Channels
from strainwise.cli.output import print_json, say

if TYPE_CHECKING:
    from strainwise.viewer.server import Page

Port = Annotated[int, typer.Option(min=0, max=65535, help="Default: any free port.")]
Browser = Annotated[bool, typer.Option(help="From a terminal, open the page in a browser.")]


@app.command()
@preparing
def plot(
    files: Files,
    *,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Write an offline .html page, or a .png, .svg or .pdf picture."),
    ] = None,
    channels: Channels = None,
    start: Annotated[float, typer.Option(metavar="SECONDS", help="Begin at this time.")] = 0,
    end: Annotated[float | None, typer.Option(metavar="SECONDS", help="End at this time.")] = None,
    prepare: Prepare,
    screened: Annotated[bool, typer.Option(help="Draw markers, spikes and dead spans too.")] = True,
    rate: Rate = None,
    port: Port = 0,
    browser: Browser = True,
    json: Json = False,
) -> None:
    """Look at recordings and their spectra, on a local web page or as a file."""
    from strainwise.viewer.writing import within, write_plot

    chosen, paths = None if channels is None else names(channels), prepare(files, rate)
    if output:
        write_plot(paths, output, chosen, rate=rate, start=start, end=end, screened=screened)
        return print_json({"output": output}) if json else say(f"Wrote {output}")
    from strainwise.viewer.folder import Folder
    from strainwise.viewer.live import Viewer

    folder = Folder(paths, chosen, rate)
    first = folder.first_readable(lambda file: folder.overlay([file]))
    if len(folder.names) == 1:
        within(start, end, first)
    return serve(
        Viewer(folder, (start, end), screened), port, browser, json, "Stop with Ctrl-C. The page is at:"
    )


def serve(page: "Page", port: int, browser: bool, json: bool, message: str) -> None:
    import contextlib
    import sys
    import threading
    import webbrowser

    from strainwise.viewer.server import Server

    server = Server(page, port)
    say(message)
    if json:
        print_json({"address": server.address})
    else:
        print(server.address)
    sys.stdout.flush()
    if browser and sys.stdout.isatty():
        threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
    with contextlib.suppress(KeyboardInterrupt):
        server.run()
