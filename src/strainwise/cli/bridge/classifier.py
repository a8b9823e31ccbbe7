"""`strainwise classifier fit | predict | evaluate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import strainwise
from strainwise.cli.app import (
    Cells,
    Device,
    Files,
    Json,
    Layers,
    Minutes,
    Model,
    Output,
    Prepare,
    Rate,
    Recipe,
    Report,
    Seed,
    Validate,
    classifier,
    names,
    preparing,
)
from strainwise.cli.output import print_json, print_table
from strainwise.errors import warn

if TYPE_CHECKING:
    from strainwise.classifier.evaluation import PassageScores

Labels = Annotated[Path, typer.Option(metavar="CSV", help="Labelled passages: file,start,end,label.")]
Inputs = Annotated[str | None, typer.Option(metavar="A,B", help="Channels to use. [default: all]")]
_TRIAL_STEPS = 200


@classifier.command()
@preparing
def fit(
    files: Files,
    labels: Labels,
    output: Output,
    inputs: Inputs = None,
    features: Annotated[
        Literal["auto", "fsst", "waveform", "both"], typer.Option(help="What the network sees.")
    ] = "auto",
    recipe: Recipe = "tuned",
    level: Annotated[
        Literal["auto", "remove", "keep"], typer.Option(help="What to do with each channel's static level.")
    ] = "auto",
    validate: Validate = None,
    layers: Layers = None,
    cells: Cells = None,
    dropout: Annotated[float | None, typer.Option(help="Share of outputs dropped in training.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="The optimiser's highest rate.")] = None,
    fsst_window: Annotated[int | None, typer.Option(help="Samples in the FSST's window.")] = None,
    hours: Annotated[float | None, typer.Option(help="Train on at most this much signal.")] = None,
    steps: Annotated[int | None, typer.Option(help="Training steps. [default: from the data]")] = None,
    minutes: Minutes = None,
    seed: Seed = 0,
    device: Device = "cpu",
    *,
    prepare: Prepare,
    rate: Rate = None,
    json: Json = False,
) -> None:
    """Learn the classes of labelled passages."""
    from strainwise import io
    from strainwise.classifier import Classifier

    paths, held_out = prepare(files, rate), prepare(validate, rate)
    io.spare_recordings(output, [*paths, *held_out, labels], ".model")
    model = Classifier.fit(
        paths,
        labels,
        None if inputs is None else names(inputs),
        held_out,
        recipe=recipe,
        features=features,
        level=level,
        layers=layers,
        cells=cells,
        dropout=dropout,
        learning_rate=learning_rate,
        fsst_window=fsst_window,
        hours=hours,
        steps=steps,
        minutes=minutes,
        seed=seed,
        device=device,
        rate=rate,
    )
    model.save(output)
    if json:
        print_json({"model": output, **model.as_dict()})
    else:
        print(model.description.explain())
        if model.validation:
            print("\nOn the validation data:")
            _print_scores(model.validation)
        print(f"\nWrote {output}" + (", but it is NOT FIT FOR USE." if model.description.fault else ""))
    # Whoever asks for a few steps is trying the command out, and expects no good model.
    if model.description.fault and (steps or _TRIAL_STEPS) >= _TRIAL_STEPS:
        raise typer.Exit(3)


@classifier.command()
@preparing
def predict(
    model: Model,
    files: Files,
    output: Output,
    *,
    prepare: Prepare,
    rate: Rate = None,
    json: Json = False,
) -> None:
    """List the passages in recordings, with time, class and confidence."""
    from strainwise import io
    from strainwise.io import check_table

    paths = prepare(files, rate)
    check_table(output, [*paths, model])
    fitted = _loaded(model)
    events = fitted.predict_files(paths, rate=rate)
    io.write_events(events, output, [*paths, model])
    counts = dict.fromkeys(fitted.classes, 0) | events.counts()
    if json:
        return print_json({"output": output, "events": len(events), "counts": counts})
    print_table(["class", "passages"], counts.items())
    return print(f"\nWrote {len(events)} passages to {output}")


@classifier.command()
@preparing
def evaluate(
    model: Model,
    files: Files,
    labels: Labels,
    report: Report = None,
    *,
    prepare: Prepare,
    rate: Rate = None,
    json: Json = False,
) -> None:
    """Compare a classifier's passages with labelled ones."""
    from strainwise import io

    paths = prepare(files, rate)
    sources = [*paths, model, labels]
    if report:
        io.spare_recordings(report, sources, ".html")
    fitted, table = _loaded(model), io.read_events(labels)
    recordings = [io.read(path, fitted.inputs, rate=rate) for path in paths]
    evaluation = fitted.evaluate(recordings, table)
    if report:
        from strainwise.report.classifier import write_report

        write_report(report, fitted, recordings, evaluation, sources)
    if json:
        return print_json(evaluation.as_dict())
    _print_scores(evaluation)
    print("\nRows are labels and columns predictions:")
    print(evaluation.confusion_table())
    return print(f"\nWrote {report}") if report else None


def _loaded(path: Path) -> strainwise.Classifier:
    model = strainwise.Classifier.load(path)
    if model.description.fault:
        warn(model.description.fault)
    return model


def _print_scores(scores: PassageScores) -> None:
    print(f"{scores.as_table()}\n\n{scores.explain()}")
