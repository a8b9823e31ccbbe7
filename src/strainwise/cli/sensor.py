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
    Rate,
    Recipe,
    Report,
    Seed,
    Validate,
    names,
    sensor,
)
from strainwise.cli.output import print_json, print_table
from strainwise.errors import warn
from strainwise.files import check_output

if TYPE_CHECKING:
    from strainwise.sensor.prediction import Account
    from strainwise.sensor.scores import Scores

Inputs = Annotated[str, typer.Option(metavar="A,B", help="The channels to predict from.")]
Outputs = Annotated[str, typer.Option(metavar="C,D", help="The channels to predict.")]
Band = Annotated[
    tuple[float, float] | None,
    typer.Option(metavar="LOW HIGH", help="Fit and predict only this band, in Hz."),
]


@sensor.command()
def fit(
    files: Files,
    inputs: Inputs,
    outputs: Outputs,
    output: Output,
    method: Annotated[
        Literal["auto", "frf", "lstm", "hybrid-residual", "hybrid-input"],
        typer.Option(help="auto races the other four on validation data."),
    ] = "auto",
    band: Band = None,
    recipe: Recipe = "tuned",
    validate: Validate = None,
    keep_flat: Annotated[
        str, typer.Option(metavar="A,B", help="Channels that may hold one value for long without being dead.")
    ] = "",
    slope: Annotated[float, typer.Option(help="The S-N slope of damage ratios.")] = 5.0,
    layers: Layers = None,
    cells: Cells = None,
    learning_rate: Annotated[float | None, typer.Option(help="The optimiser's peak rate.")] = None,
    steps: Annotated[int | None, typer.Option(help="Training steps for the winning network.")] = None,
    minutes: Minutes = None,
    length: Annotated[int, typer.Option(help="Paper recipe: samples in a subsequence, L.")] = 256,
    overlap: Annotated[float, typer.Option(help="Paper recipe: overlap of subsequences.")] = 0.5,
    epochs: Annotated[int | None, typer.Option(help="Paper recipe: passes over the data.")] = None,
    seed: Seed = 0,
    device: Device = "cpu",
    rate: Rate = None,
    json: Json = False,
) -> None:
    """Fit a sensor on recordings that hold its inputs and outputs. Ctrl-C keeps the best so far."""
    from strainwise.io import expand, read, spare_recordings
    from strainwise.sensor import VirtualSensor

    training, held = expand(files), expand(validate) if validate else []
    spare_recordings(output, training + held)
    channels = list(dict.fromkeys(names(inputs) + names(outputs)))
    model = VirtualSensor.fit(
        (read(path, channels, rate=rate) for path in training),
        names(inputs),
        names(outputs),
        validate=(read(path, channels, rate=rate) for path in held),
        method=method,
        band=band,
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
    )
    model.save(output)
    if json:
        print_json(model.summary())
        return
    if method == "auto":
        rows = [(entry.method, entry.steps, entry.error, entry.damage_ratio) for entry in model.race]
        print_table(("method", "steps", "validation error", "worst damage ratio"), rows)
        print(f"{model.reason}\n")
    print("On validation data:")
    _print_scores(model.method, model.validation, model.frf_validation, bool(model.band), slope)
    if model.band:
        lost = ", ".join(f"{name} {share:.1%}" for name, share in model.band_loss.items())
        print(f"Damage lost outside {model.band[0]:.3g} to {model.band[1]:.3g} Hz: {lost}")
    ahead = f"looks {model.latency:.3g} s ahead" if model.latency else "uses no later inputs"
    print(f"Saved {output}. It {ahead}, and settles in {model.settling:.3g} s.")


@sensor.command()
def predict(
    model: Model,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A recording that holds the inputs.")],
    output: Output,
    rate: Rate = None,
    json: Json = False,
) -> None:
    """Write the time and the predicted channels, with a row for each input row."""
    from strainwise.sensor import VirtualSensor

    check_output(output, [model])
    loaded = VirtualSensor.load(model)
    account = loaded.predict_file(file, output, rate=rate)
    _caution(file.name, account)
    if json:
        print_json({"output": output, **account.as_dict()})
        return
    header = (
        "channel",
        f"pseudo-damage (slope {loaded.settings.slope:g})",
        "90 % from",
        "to",
        "outside training",
    )
    print_table(
        header, [(d.name, d.pseudo_damage, d.low, d.high, f"{d.outside_share:.1%}") for d in account.damage]
    )
    print(f"Wrote {account.rows} rows to {output}.")


@sensor.command()
def evaluate(
    model: Model,
    files: Files,
    report: Report = None,
    skip: Annotated[int, typer.Option(min=0, help="Rows at each file's start to leave unscored.")] = 0,
    rate: Rate = None,
    json: Json = False,
) -> None:
    """Compare a sensor's predictions, and the plain FRF's, with measurements."""
    from strainwise.io import expand, read, spare_recordings
    from strainwise.sensor import VirtualSensor

    loaded, paths = VirtualSensor.load(model), expand(files)
    if report:
        spare_recordings(report, [model, *paths])
    channels = [spec.name for spec in loaded.inputs + loaded.outputs]
    result = loaded.evaluate((read(path, channels, rate=rate) for path in paths), skip=skip)
    for file in result.files:
        _caution(file.name, file.account)
    if report:
        from strainwise.report.sensor import write_sensor_report

        write_sensor_report(report, loaded, result)
    if json:
        print_json(result.as_dict())
        return
    _print_scores(result.method, result.scores, result.frf, bool(loaded.band), loaded.settings.slope)
    if len(result.files) > 1:
        print()
        rows = [
            (f.name, f.scores.nrmse, f.scores.multi_rain_ratio, f.frf.nrmse, f.frf.multi_rain_ratio)
            for f in result.files
        ]
        print_table(("file", "NRMSE", "Multi-Rain ratio", "FRF's NRMSE", "FRF's ratio"), rows)


def _caution(name: str, account: "Account") -> None:
    for caution in account.cautions():
        warn(f"{name}: {caution}")


def _print_scores(method: str, ours: "Scores", frf: "Scores", band: bool, slope: float) -> None:
    both = {method: ours, "frf": frf}
    header = ["channel", "method", "RMSE", "unit", "NRMSE", "peak error", "spectral error", "damage ratio"]
    rows = [
        (c.name, name, c.rmse, c.unit, c.nrmse, c.peak_error, c.spectral_error, c.damage_ratio)
        + ((c.damage_ratio_unfiltered,) if band else ())
        for index in range(len(ours.channels))
        for name, scores in both.items()
        for c in [scores.channels[index]]
    ]
    print_table(header + (["unfiltered"] if band else []), rows)
    for name, scores in both.items():
        unfiltered = f" ({scores.multi_rain_ratio_unfiltered:.3g} unfiltered)" if band else ""
        print(
            f"Multi-Rain ratio of {name}: {scores.multi_rain_ratio:.3g}{unfiltered}, NRMSE {scores.nrmse:.3g}"
        )
    print(f"Ratios are predicted over measured damage at slope {slope:g}; below 1 is unsafe.")
