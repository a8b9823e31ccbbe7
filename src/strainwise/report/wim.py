"""The report of `wim evaluate`."""

from collections.abc import Iterable
from typing import Any

from strainwise.plumbing.files import PathLike
from strainwise.report.page import Grid, Headlines, Section, write_page
from strainwise.results import Exact, Percent, Table
from strainwise.wim import Weigher, WeighingScores, charts

_WORST = 15


def write_report(
    path: PathLike, model: Weigher, scores: WeighingScores, inputs: Iterable[PathLike] = ()
) -> None:
    figures = scores.as_dict()
    headlines = [
        ("known vehicles", figures["vehicles"]),
        ("within 5 % of their weight", Percent(figures["within_5_percent"])),
        ("bias of gross weight", scores.figures("gross_weight")["bias"]),
        ("right number of axles", Percent(figures["right_axles"])),
    ]
    accuracy = [
        Headlines(headlines),
        "Bias is the mean error, and scatter its standard deviation. Groups and single axles count where the "
        f"number of axles is right. Weights marked as doubtful: {figures['doubtful']}.",
        scores.as_table(),
        Grid(charts.against_static(scores)),
    ]
    alerts = [f"Known vehicles that were not found: {figures['missed']}."] * bool(figures["missed"])
    sections = [
        Section("Accuracy", accuracy),
        Section("Largest errors", [_worst(scores)]),
        Section(
            "Influence lines",
            [model.headline() + ".", model.as_table(), Grid(charts.influence_lines(model), 330)],
        ),
    ]
    write_page(path, "Weigh-in-motion", sections, inputs, alerts=alerts, provenance=scores.provenance)


def _worst(scores: WeighingScores) -> Table:
    rows: list[list[Any]] = []
    for known, weighed in scores.pairs:
        static, loads = sum(known.axle_loads), weighed.axle_loads if weighed else ()
        doubt = dict(weighed.other).get("doubt", "") if weighed else "not found"
        axles, error = f"{len(loads)} of {len(known.axle_loads)}", Percent(sum(loads) / static - 1)
        rows.append([known.file, Exact(known.start), known.lane, static, sum(loads), error, axles, doubt])
    header = ["file", "start [s]", "lane", "static [kN]", "weighed [kN]", "error", "axles", "doubt"]
    return Table(header, sorted(rows, key=lambda row: -abs(row[5]))[:_WORST])
