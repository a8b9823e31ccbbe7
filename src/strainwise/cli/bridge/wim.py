"""`strainwise wim fit | predict | evaluate`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from strainwise.cli.app import Files, Json, Model, Output, Prepare, Rate, Report, names, preparing, wim
from strainwise.cli.output import print_json, print_table

Vehicles = Annotated[
    Path, typer.Option(metavar="CSV", help="Known vehicles: file,start,end,lane,axle_loads,spacings.")
]


@wim.command()
@preparing
def fit(
    files: Files,
    vehicles: Vehicles,
    gauges: Annotated[str, typer.Option(metavar="A,B", help="The gauges across the deck that weigh.")],
    lane: Annotated[
        list[str],
        typer.Option(
            metavar="NAME:FIRST,SECOND,METRES",
            help="A lane, its two axle detectors as a vehicle meets them, and their distance. Repeatable.",
        ),
    ],
    output: Output,
    *,
    prepare: Prepare,
    rate: Rate = None,
    json: Json = False,
) -> None:
    """Learn influence lines from runs of known lorries."""
    from strainwise import io
    from strainwise.wim import Weigher

    paths = prepare(files, rate)
    io.spare_recordings(output, [*paths, vehicles], ".model")
    model = Weigher.fit(paths, vehicles, names(gauges), lane, rate=rate)
    model.save(output)
    if json:
        return print_json({"model": output, **model.as_dict()})
    return print(f"{model.headline()}\n\n{model.as_table()}\n\nWrote {output}")


@wim.command()
@preparing
def predict(
    model: Model, files: Files, output: Output, *, prepare: Prepare, rate: Rate = None, json: Json = False
) -> None:
    """List each vehicle's lane, speed, axles and weight."""
    from strainwise import io
    from strainwise.wim import Weigher, is_doubtful

    paths = prepare(files, rate)
    io.check_table(output, [*paths, model])
    found = Weigher.load(model).predict(paths, rate=rate)
    io.write_events(found, output, [*paths, model])
    doubts = Counter(dict(vehicle.other)["doubt"] for vehicle in found if is_doubtful(vehicle))
    if json:
        counts = {
            "events": len(found),
            "counts": found.counts(),
            "doubtful": doubts.total(),
            "doubts": doubts,
        }
        return print_json({"output": output, **counts})
    print_table(["axles", "vehicles"], found.counts().items())
    if doubts:
        print()
        print_table(["doubtful weights", "cause"], [(count, cause) for cause, count in doubts.most_common()])
    return print(f"\nWrote {len(found)} vehicles to {output}")


@wim.command()
@preparing
def evaluate(
    model: Model,
    files: Files,
    vehicles: Vehicles,
    heavier_than: Annotated[float, typer.Option(metavar="KN", help="Score only heavier vehicles.")] = 75.0,
    report: Report = None,
    *,
    prepare: Prepare,
    rate: Rate = None,
    json: Json = False,
) -> None:
    """Compare weights with static ones: gross, groups and single axles."""
    from strainwise import io
    from strainwise.wim import Weigher

    paths = prepare(files, rate)
    sources = [*paths, model, vehicles]
    if report:
        io.spare_recordings(report, sources, ".html")
    fitted = Weigher.load(model)
    scores = fitted.evaluate(paths, vehicles, heavier_than=heavier_than, rate=rate)
    if report:
        from strainwise.report.wim import write_report

        write_report(report, fitted, scores, sources)
    if json:
        return print_json(scores.as_dict())
    print(f"{scores.as_table()}\n\n{scores.headline()}")
    return print(f"\nWrote {report}") if report else None
