"""The `strainwise` command. Modules here import the library inside commands, to keep `--help` quick."""

import pkgutil
import sys
import warnings
from importlib import import_module

from strainwise.cli.app import app
from strainwise.cli.output import say
from strainwise.errors import StrainwiseError, StrainwiseWarning

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")


def main(arguments: list[str] | None = None) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("default", StrainwiseWarning)
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
        try:
            app(arguments, prog_name="strainwise")
        except (StrainwiseError, OSError) as error:
            say(f"Error: {error}")
            sys.exit(1)
        except MemoryError:
            say("Error: out of memory. Use fewer files or channels at a time.")
            sys.exit(1)
