"""`strainwise sensor fit`, `predict` and `evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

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
    names,
    preparing,
    sensor,
)
from strainwise.cli.output import print_json
from strainwise.errors import warn
from strainwise.plumbing.files import check_output

if TYPE_CHECKING:
    from strainwise.sensor import VirtualSensor
    from strainwise.sensor.scores import SensorScores

Inputs = Annotated[str, typer.Option(metavar="A,B", help="The channels to predict from.")]
Outputs = Annotated[str, typer.Option(metavar="C,D", help="The channels to predict.")]
Band = Annotated[
    tuple[float, float] | None,
    typer.Option(metavar="LOW HIGH", help="Fit and predict only this band, in Hz."),
]
MaxLatency = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", help="Look at most this far ahead. 0 gives a causal sensor."),
]
LeastSquares = Annotated[
    bool, typer.Option("--least-squares", help="Give the smallest RMSE in place of unbiased damage.")
]


@sensor.command()
@preparing
def fit(
    files: Files,
    inputs: Inputs,
    outputs: Outputs,
    output: Output,
    method: Annotated[
        Literal["auto", "frf", "lstm", "hybrid-residual", "hybrid-input"],
        typer.Option(help="auto takes what validates best."),
    ] = "auto",
    band: Band = None,
    max_latency: MaxLatency = None,
    recipe: Recipe = "tuned",
    validate: Validate = None,
    keep_flat: Annotated[
        str, typer.Option(metavar="A,B", help="Channels that may hold one value for long without being dead.")
    ] = "",
    slope: Annotated[float, typer.Option(help="The S-N slope of damage ratios.")] = 5.0,
    layers: Layers = None,
    cells: Cells = None,
    learning_rate: Annotated[float | None, typer.Option(help="The optimiser's peak rate.")] = None,
    steps: Annotated[int | None, typer.Option(help="The most training steps for a network.")] = None,
    minutes: Minutes = None,
    length: Annotated[int, typer.Option(help="Paper recipe: samples in a subsequence, L.")] = 256,
    overlap: Annotated[float, typer.Option(help="Paper recipe: overlap of subsequences.")] = 0.5,
    epochs: Annotated[int | None, typer.Option(help="Paper recipe: passes over the data.")] = None,
    seed: Seed = 0,
    device: Device = "cpu",
    *,
    prepare: Prepare,
    rate: Rate = None,
    json: Json = False,
) -> None:
    """Fit a sensor on recordings that hold its inputs and outputs. Ctrl-C keeps the best so far."""
    from strainwise.io import spare_recordings
    from strainwise.sensor import VirtualSensor
    from strainwise.sensor.scores import standings

    training, held = prepare(files, rate), prepare(validate, rate)
    spare_recordings(output, training + held, ".model")
    model = VirtualSensor.fit(
        training,
        names(inputs),
        names(outputs),
        validate=held,
        method=method,
        band=band,
        max_latency=max_latency,
        recipe=recipe,
        keep_flat=names(keep_flat),
        slope=slope,
        layers=layers,
        cells=cells,
        learning_rate=learning_rate,
        steps=steps,
        minutes=minutes,
        length=length,
        overlap=overlap,
        epochs=epochs,
        seed=seed,
        device=device,
        rate=rate,
    )
    model.save(output)
    if json:
        print_json(model.as_dict())
        return
    if method == "auto":
        print(f"{standings(model.race)}\n{model.reason}\n")
    print(f"On validation data:\n{model.as_table()}")
    _print_ratios(model, model.validation, model.frf_validation)
    if model.band:
        lost = ", ".join(f"{name} {share:.1%}" for name, share in model.band_loss.items())
        print(f"Damage lost outside {model.band[0]:.3g} to {model.band[1]:.3g} Hz: {lost}")
    ahead = f"looks {model.latency:.3g} s ahead" if model.latency else "uses no later inputs"
    print(f"Saved {output}. It {ahead}, and settles in {model.settling:.3g} s.")


@sensor.command()
@preparing
def predict(
    model: Model,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A recording that holds the inputs.")],
    output: Output,
    least_squares: LeastSquares = False,
    *,
    prepare: Prepare,
    rate: Rate = None,
    json: Json = False,
) -> None:
    """Write the time and the predicted channels, with a row for each input row."""
    from strainwise.sensor import VirtualSensor

    check_output(output, [model])
    loaded = VirtualSensor.load(model)
    account = loaded.predict_file(prepare.file(file, rate), output, least_squares=least_squares, rate=rate)
    for caution in account.cautions():
        warn(f"{file.name}: {caution}")
    if json:
        print_json({"output": output, **account.as_dict()})
        return
    print(f"{account.as_table()}\nPseudo-damage is at slope {loaded.settings.slope:g}.")
    print(f"Wrote {account.rows} rows to {output}.")


@sensor.command()
@preparing
def evaluate(
    model: Model,
    files: Files,
    report: Report = None,
    skip: Annotated[int, typer.Option(min=0, help="Rows at each file's start to leave unscored.")] = 0,
    least_squares: LeastSquares = False,
    *,
    prepare: Prepare,
    rate: Rate = None,
    json: Json = False,
) -> None:
    """Compare a sensor's predictions, and the plain FRF's, with measurements."""
    from strainwise.io import spare_recordings
    from strainwise.sensor import VirtualSensor

    loaded, paths = VirtualSensor.load(model), prepare(files, rate)
    if report:
        spare_recordings(report, [model, *paths], ".html")
    result = loaded.evaluate(paths, skip=skip, least_squares=least_squares, rate=rate)
    for caution in result.cautions():
        warn(caution)
    if report:
        from strainwise.report.sensor import write_sensor_report

        write_sensor_report(report, result)
    if json:
        print_json(result.as_dict())
        return
    print(result.as_table())
    _print_ratios(loaded, result.scores, result.frf)
    if len(result.files) > 1:
        print(f"\n{result.by_file()}")


def _print_ratios(model: "VirtualSensor", ours: "SensorScores", frf: "SensorScores") -> None:
    print(f"{model.method}: {ours.headline()}")
    if frf != ours:
        print(f"plain FRF: {frf.headline()}")
    print(f"Ratios are predicted over measured damage at slope {model.settings.slope:g}; below 1 is unsafe.")
