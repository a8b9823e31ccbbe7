"""The `strainwise` command. Modules here import the library inside commands, to keep `--help` quick."""

import io
import sys
import warnings
from importlib import import_module

from strainwise.cli.app import app
from strainwise.cli.output import say
from strainwise.errors import StrainwiseError, StrainwiseWarning, command_line
from strainwise.plumbing.provenance import Provenance, tracing

# Each module adds its commands as it is imported, and `--help` lists them in this order.
for _module in (
    "demo",
    "files",
    "plot",
    "fatigue",
    "rig.sensor",
    "rig.select",
    "rig.drive",
    "bridge.classifier",
    "bridge.passages",
    "bridge.wim",
    "study",
    "export",
    "bridge.label",
    "bridge.monitor",
):
    import_module(f"{__name__}.{_module}")


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every console can print µ
    arguments = sys.argv[1:] if arguments is None else arguments
    provenance = Provenance(arguments)

    def show(message: Warning | str, *_: object, **__: object) -> None:
        provenance.warnings[str(message)] = None  # Also those of other threads and other libraries.
        say(f"Warning: {message}")

    with warnings.catch_warnings(), command_line(), tracing(provenance):
        warnings.simplefilter("default", StrainwiseWarning)
        warnings.showwarning = show
        try:
            app(_spread(arguments), prog_name="strainwise")
        except (StrainwiseError, OSError) as error:
            say(f"Error: {error}")
            sys.exit(1)
        except MemoryError:
            say("Error: out of memory. Use fewer files or channels at a time.")
            sys.exit(1)


def _spread(arguments: list[str]) -> list[str]:
    """Let these options take all the files that follow them, as a shell's glob gives them.

    The parser would take one, and quietly train on the others.
    """
    spread: list[str] = []
    for argument in arguments:
        before = {"".join(spread[-2:-1]), *(w.partition("=")[0] for w in spread[-1:] if "=" in w)}
        follows = before & {"--validate", "--drives", "--responses", "--against"}
        spread += [follows.pop(), argument] if follows and not argument.startswith("-") else [argument]
    return spread
