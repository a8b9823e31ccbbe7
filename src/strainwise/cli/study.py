"""`strainwise sensor study` and `strainwise classifier study`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from strainwise.cli.app import (
    Cells,
    Device,
    Files,
    Json,
    Layers,
    Output,
    Prepare,
    Rate,
    Scheduler,
    Validate,
    Workers,
    classifier,
    names,
    preparing,
    sensor,
)
from strainwise.cli.bridge.classifier import Inputs, Labels
from strainwise.cli.output import print_json, print_table
from strainwise.cli.rig.sensor import MaxLatency

if TYPE_CHECKING:
    from strainwise.study import Study

Store = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Where the study is kept and resumed. [default: OUTPUT.study]"),
]
Page = Annotated[
    Path | None, typer.Option(metavar="HTML", help="The plots. [default: report.html in the store]")
]
Budget = Annotated[float | None, typer.Option(help="Time for the whole study. [default: 10 for a search]")]
Steps = Annotated[int | None, typer.Option(help="Steps of each fit, in plans without a time budget.")]
StudySeed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="For the fits and the choice of trials.")]
_SHOWN = 15


@sensor.command("study")
@preparing
def sensor_study(
    files: Files,
    inputs: Annotated[str, typer.Option(metavar="A,B", help="Channels that the sensor reads.")],
    outputs: Annotated[str, typer.Option(metavar="C,D", help="Channels that it predicts.")],
    output: Output,
    plan: Annotated[
        Literal["search", "paper"], typer.Option(help="A pruned search, or the published grid.")
    ] = "search",
    minutes: Budget = None,
    method: Annotated[
        Literal["lstm", "hybrid-residual", "hybrid-input"] | None, typer.Option(help="Fix the method.")
    ] = None,
    band: Annotated[tuple[float, float] | None, typer.Option(metavar="LOW HIGH", help="In Hz.")] = None,
    max_latency: MaxLatency = None,
    keep_flat: Annotated[str | None, typer.Option(metavar="A,B", help="As for fit.")] = None,
    validate: Validate = None,
    layers: Layers = None,
    cells: Cells = None,
    steps: Steps = None,
    seed: StudySeed = 0,
    device: Device = "cpu",
    store: Store = None,
    report: Page = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    *,
    prepare: Prepare,
    rate: Rate = None,
    json: Json = False,
) -> None:
    """Try many settings, and keep the best sensor. Settings that are given stay fixed."""
    from strainwise import study

    paths, held_out = prepare(files, rate), prepare(validate, rate)
    options = _given(method=method, band=band, max_latency=max_latency)
    options |= _given(keep_flat=keep_flat and tuple(names(keep_flat)))
    options |= _given(layers=layers, cells=cells, steps=steps, seed=seed, device=device)
    options |= _given(plan=plan, minutes=minutes, workers=workers, scheduler=scheduler, rate=rate)

    def run(folder: Path) -> Study:
        return study.sensor_study(paths, names(inputs), names(outputs), held_out, store=folder, **options)

    _conduct(run, [*paths, *held_out], output, store, report, json)


@classifier.command("study")
@preparing
def classifier_study(
    files: Files,
    labels: Labels,
    output: Output,
    inputs: Inputs = None,
    plan: Annotated[
        Literal["search", "paper", "learning-curve"],
        typer.Option(help="A pruned search, the published grid, or the score against hours of labels."),
    ] = "search",
    minutes: Budget = None,
    features: Annotated[
        Literal["fsst", "waveform", "both"] | None, typer.Option(help="Fix the features.")
    ] = None,
    validate: Validate = None,
    layers: Layers = None,
    cells: Cells = None,
    steps: Steps = None,
    seed: StudySeed = 0,
    device: Device = "cpu",
    store: Store = None,
    report: Page = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    *,
    prepare: Prepare,
    rate: Rate = None,
    json: Json = False,
) -> None:
    """Try many settings, and keep the best classifier. Settings that are given stay fixed."""
    from strainwise import study

    paths, held_out = prepare(files, rate), prepare(validate, rate)
    channels = None if inputs is None else names(inputs)
    options = _given(features=features, layers=layers, cells=cells, steps=steps, seed=seed, device=device)
    options |= _given(plan=plan, minutes=minutes, workers=workers, scheduler=scheduler, rate=rate)

    def run(folder: Path) -> Study:
        return study.classifier_study(paths, labels, channels, held_out, store=folder, **options)

    _conduct(run, [*paths, *held_out, labels], output, store, report, json)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _conduct(
    run: Callable[[Path], Study],
    sources: Sequence[Path],
    output: Path,
    store: Path | None,
    report: Path | None,
    json: bool,
) -> None:
    from strainwise.io import spare_recordings
    from strainwise.report.study import write_study_report

    spare_recordings(output, sources, ".model")
    if report:
        spare_recordings(report, sources, ".html")
    store = store or output.with_name(f"{output.name}.study")
    report = report or store / "report.html"
    study = run(store)
    study.model.save(output)
    write_study_report(report, study, [*sources, output])
    if json:
        print_json({"model": output, "report": report, "store": store, **study.as_dict()})
    else:
        table = study.as_table()
        print_table(table.header, table.rows[:_SHOWN])
        print(f"\n{study.headline()}")
        print(f"Wrote its model to {output}, and the plots and the whole table to {report}")
    if not study.finished:
        raise typer.Exit(130)
