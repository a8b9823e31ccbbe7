"""`strainwise export`."""

from strainwise.cli.app import Json, Model, Output, app
from strainwise.cli.output import print_json, print_table
from strainwise.cli.rig.sensor import LeastSquares


@app.command()
def export(model: Model, output: Output, least_squares: LeastSquares = False, json: Json = False) -> None:
    """Write a sensor, or a classifier's network, as ONNX."""
    from strainwise.export import export_onnx

    facts = export_onnx(model, output, least_squares=least_squares)
    if json:
        return print_json({"output": output, **facts})
    if facts["kind"] == "classifier":
        print(f"features -> logits of {', '.join(facts['classes'])}")
        print(
            f"The features ({facts['features']['kind']}) are computed outside the file: see docs/export.md."
        )
    else:
        sides = (("x", facts["inputs"]), ("y", facts["outputs"]))
        rows = [
            (f"{tensor}[:, {i}]", c["name"], c["unit"]) for tensor, own in sides for i, c in enumerate(own)
        ]
        print_table(("tensor", "channel", "unit"), rows)
        print(f"Feed x at {facts['rate']:g} Hz. The state starts as {facts['state_size']} zeros.")
        print(f"Latency of y, in samples: {facts['latency_samples']}")
    return print(f"Wrote {output}")
