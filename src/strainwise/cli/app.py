"""The command tree, and the arguments that several commands share."""

import functools
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import strainwise


def _group(help: str) -> typer.Typer:
    return typer.Typer(
        help=help,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


app = _group("Virtual sensors, vehicle classification and fatigue life from raw recordings.")
sensor = _group("Predict channels where no sensor sits.")
classifier = _group("Find and classify vehicle passages.")
wim = _group("Weigh vehicles in motion, from the strain of a bridge.")
app.add_typer(sensor, name="sensor")
app.add_typer(classifier, name="classifier")
app.add_typer(wim, name="wim")


@app.callback(invoke_without_command=True)
def _root(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    if version:
        print(strainwise.__version__)
        raise typer.Exit


Files = Annotated[list[str], typer.Argument(metavar="FILE...", help="Files, folders or glob patterns.")]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="The file to write.")]
Rate = Annotated[float | None, typer.Option(metavar="HZ", help="Sampling rate of files without a clock.")]
Derive = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FORMULA", help="Make a channel, as in 'net [kN] = left - 0.5 * right'. Repeatable."
    ),
]
Keep = Annotated[
    str, typer.Option(metavar="KINDS", help="Take as load any of: marker,spike,dead,step,clipped.")
]
Exclude = Annotated[str, typer.Option(metavar="KINDS", help="Also leave out any of: clipped,step,spike.")]
MissingValues = Annotated[
    list[float] | None,
    typer.Option("--missing-value", metavar="VALUE", help="A logger's own no-value marker."),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Report = Annotated[Path | None, typer.Option(metavar="HTML", help="Also write an offline HTML report.")]
Recipe = Annotated[Literal["tuned", "paper"], typer.Option(help="Our recipe, or the published one.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed repeats a fit, unless --minutes is given.")]
Minutes = Annotated[float | None, typer.Option(help="Train for up to this long, in place of --steps.")]
Validate = Annotated[
    list[str] | None, typer.Option(metavar="FILE...", help="Validate on these files, not on held-out parts.")
]
Device = Annotated[str, typer.Option(help="Where to train: cpu, cuda, cuda:1, mps.")]
Layers = Annotated[int | None, typer.Option(help="LSTM layers.")]
Cells = Annotated[int | None, typer.Option(help="Cells in each LSTM layer.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Run on this many local Dask processes.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]


def names(text: str) -> list[str]:
    """Split a comma-separated list of channels. Double quotes keep a comma inside a name."""
    import csv

    return [name.strip() for row in csv.reader([text], skipinitialspace=True) for name in row if name.strip()]


@dataclass
class Prepare:
    """The options that say how channels are read. `preparing` adds them to a command."""

    derive: Derive = None
    keep: Keep = ""
    exclude: Exclude = ""
    missing_values: MissingValues = None

    def __post_init__(self) -> None:
        self._preparation: Any = None

    def as_dict(self) -> dict[str, Any]:
        """As the library's keywords."""
        lists = {"derive": self.derive or (), "missing_values": self.missing_values or ()}
        return {**lists, "keep": names(self.keep), "exclude": names(self.exclude)}

    def __call__(self, files: Iterable[str | Path] | None, rate: float | None) -> list[Any]:
        """The prepared files. Those of later calls, such as for validation, are prepared as the first."""
        from strainwise import io
        from strainwise.io.preparing import applied, overruling, preparation_for

        paths, given = io.expand(files or ()), self.as_dict()
        if not any(given.values()):
            return paths
        screening = overruling(given["keep"], given["exclude"], given["missing_values"])
        self._preparation = self._preparation or preparation_for(paths, given["derive"], screening, rate)
        return [*applied(self._preparation, paths)]

    def file(self, path: Path, rate: float | None) -> Any:
        """One prepared file."""
        return self([path], rate)[0] if path.is_file() else path


def preparing(command: Callable[..., Any]) -> Callable[..., Any]:
    """Show the options of `Prepare` in place of a command's parameter `prepare`."""
    shared, parameters = inspect.signature(Prepare).parameters, list[inspect.Parameter]()
    for own in inspect.signature(command, eval_str=True).parameters.values():
        parameters += shared.values() if own.name == "prepare" else [own]

    @functools.wraps(command)
    def wrapped(**given: Any) -> Any:
        return command(prepare=Prepare(**{name: given.pop(name) for name in shared}), **given)

    signature = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in parameters])
    wrapped.__signature__ = signature  # type: ignore[attr-defined]
    wrapped.__annotations__ = {each.name: each.annotation for each in parameters}
    return wrapped
