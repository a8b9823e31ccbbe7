"""`strainwise monitor` and `strainwise report`."""

from __future__ import annotations

import signal
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from strainwise.cli.app import Json, Scheduler, Workers, app, names
from strainwise.cli.output import print_json, say
from strainwise.plumbing.stopping import stoppable

if TYPE_CHECKING:
    from strainwise.monitor import Outcome, Summary

SiteFile = Annotated[Path, typer.Argument(metavar="SITE_TOML", help="The site file.")]
ATTENTION = 3  # the exit status if files are set aside, an alarm is open or a life is withheld


@app.command()
def monitor(
    site: SiteFile,
    watch: Annotated[bool, typer.Option("--watch", help="Follow the folder until Ctrl-C.")] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    rebook: Annotated[
        bool, typer.Option("--rebook", help="Apply the present models to files booked with earlier ones.")
    ] = False,
    withdraw: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="First unbook this removed or changed file.")
    ] = None,
    json: Json = False,
) -> None:
    """Classify, predict and count a site's new files, and book their damage to its ledger."""
    from strainwise import monitor as library

    if withdraw:
        library.withdraw(site, withdraw)
    if watch:
        outcome, booked = library.Outcome(0, 0, {}, ""), 0
        with stoppable(signal.SIGINT, signal.SIGTERM) as stop:
            say("Watching. Stop with Ctrl-C.")
            for latest in library.watch(site, workers=workers, scheduler=scheduler, rebook=rebook, stop=stop):
                _say_news(latest, outcome)
                if latest.booked:
                    say(f"Booked {latest.booked} of {latest.files} files.")
                outcome, booked = latest, booked + latest.booked
        outcome = replace(outcome, booked=booked)
    else:
        outcome = library.monitor(site, workers=workers, scheduler=scheduler, rebook=rebook)
        _say_news(outcome)
    if json:
        print_json(outcome.as_dict())
    else:
        counts = f"Set aside: {len(outcome.set_aside)}. Alarms: {len(outcome.alarms)}."
        print(f"Files: {outcome.files}. Booked now: {outcome.booked}. {counts}")
    if outcome.needs_attention:
        raise typer.Exit(ATTENTION)


def _say_news(outcome: Outcome, earlier: Outcome | None = None) -> None:
    known = {(alarm.fault, alarm.gauges, alarm.end) for alarm in earlier.alarms} if earlier else set()
    for alarm in outcome.alarms:
        if not alarm.acknowledged and (alarm.fault, alarm.gauges, alarm.end) not in known:
            say(f"Alarm: {alarm}")
    for name, reason in outcome.withheld.items():
        if not earlier or name not in earlier.withheld:
            say(f"No life for {name}: {reason}")
    fresh = [
        item for item in outcome.set_aside.items() if not earlier or item not in earlier.set_aside.items()
    ]
    for file, reason in fresh[:20]:
        say(f"Set aside {file}: {reason}")
    if len(fresh) > 20:
        say(f"And {len(fresh) - 20} more, which --json and the report list.")


@app.command()
def report(
    site: SiteFile,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="HTML", help="Also write an offline HTML report.")
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="NAME.csv|.parquet", help="Also write the ledger as three tables.")
    ] = None,
    prior_damage: Annotated[float | None, typer.Option(help="Damage before the first recording.")] = None,
    traffic_growth: Annotated[float | None, typer.Option(help="Yearly growth: 0.02 is 2 %.")] = None,
    ban: Annotated[
        list[str] | None, typer.Option(metavar="CLASS", help="Also give the life if this class stayed away.")
    ] = None,
    weight_limit: Annotated[
        float | None,
        typer.Option(metavar="TONNES", help="Also give the life if heavier vehicles stayed away."),
    ] = None,
    json: Json = False,
) -> None:
    """Say how much life is left at a site's hot spots, and what is using it."""
    from strainwise.monitor import summarise

    banned = [name for given in ban or () for name in names(given)]
    summary = summarise(
        site, prior_damage=prior_damage, traffic_growth=traffic_growth, ban=banned, weight_limit=weight_limit
    )
    if output:
        from strainwise.report.monitor import write_report

        write_report(summary, output)
        say(f"Wrote {output}")
    if export:
        from strainwise.monitor.summary.export import export as write_tables

        say(f"Wrote {', '.join(map(str, write_tables(summary, export)))}")
    for alarm in summary.alarms:
        say(f"Alarm{', acknowledged' * alarm.acknowledged}: {alarm}")
    for note in summary.warnings():
        say(f"Warning: {note}")
    if json:
        print_json(summary.as_dict())
    else:
        _print(summary)


def _print(summary: Summary) -> None:
    from strainwise.results import shown

    for spot in summary.hot_spots:
        print(
            f"{spot.name}: damage {shown(spot.shown_damage())}, with data for {spot.availability:.1%} of the "
            "time"
        )
        print(f"Remaining life: {spot.life}")
        for line in summary.explanations(spot):
            print(line)
        for table in (summary.class_table(spot), *summary.vehicle_tables(spot).values()):
            print(table, end="\n\n")
    if weighing := summary.weighing_in_words():
        print(weighing)
    if summary.unknown:
        print(f"The heaviest vehicles of no known class:\n{summary.unknown_table()}")
