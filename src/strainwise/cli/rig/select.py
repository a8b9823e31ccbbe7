"""`strainwise sensor select`."""

from pathlib import Path
from typing import Annotated

import typer

from strainwise.cli.app import Files, Json, Prepare, Rate, Report, Validate, names, preparing, sensor
from strainwise.cli.output import print_json
from strainwise.cli.rig.sensor import Band, MaxLatency, Outputs


@sensor.command()
@preparing
def select(
    files: Files,
    outputs: Outputs,
    inputs: Annotated[str, typer.Option(metavar="A,B", help="The candidates. * takes all channels.")] = "*",
    always: Annotated[str, typer.Option(metavar="A,B", help="Inputs that stay in any case.")] = "",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Also write the sensor of the chosen set.")
    ] = None,
    validate: Validate = None,
    band: Band = None,
    max_latency: MaxLatency = None,
    keep_flat: Annotated[str, typer.Option(metavar="A,B", help="As for fit.")] = "",
    slope: Annotated[float, typer.Option(help="The S-N slope of damage ratios.")] = 5.0,
    steps: Annotated[int, typer.Option(help="The most training steps for each network.")] = 1000,
    seed: Annotated[int, typer.Option(min=0, help="The same seed repeats a selection.")] = 0,
    *,
    prepare: Prepare,
    rate: Rate = None,
    report: Report = None,
    json: Json = False,
) -> None:
    """Rank sets of inputs, and name the smallest that is fit for fatigue."""
    from strainwise.io import spare_recordings
    from strainwise.study import select_inputs

    training, held = prepare(files, rate), prepare(validate, rate)
    if output:
        spare_recordings(output, training + held, ".model")
    if report:
        spare_recordings(report, [*training, *held, output], ".html")
    result = select_inputs(
        training,
        names(inputs),
        names(outputs),
        always=names(always),
        validate=held,
        band=band,
        max_latency=max_latency,
        keep_flat=names(keep_flat),
        slope=slope,
        steps=steps,
        seed=seed,
        rate=rate,
    )
    if output:
        result.model.save(output)
    if report:
        from strainwise.report.selection import write_selection_report

        write_selection_report(report, result)
    if json:
        print_json({"output": output, **result.as_dict()})
        return
    print(f"On validation data:\n{result.as_table()}\n{result.headline()}")
    if output:
        which = "that sensor" if result.smallest else "the best sensor, which is not fit for fatigue,"
        print(f"Saved {which} as {output}. `sensor fit` trains for longer, and may give a closer one.")
