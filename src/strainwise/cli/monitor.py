"""`strainwise monitor` and `strainwise report`."""

from __future__ import annotations

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING, Annotated

import typer

from strainwise.cli.app import Json, Scheduler, Workers, app
from strainwise.cli.output import print_json, print_table, say

if TYPE_CHECKING:
    from strainwise.monitor import Outcome, Summary

SiteFile = Annotated[Path, typer.Argument(metavar="SITE_TOML", help="The site file.")]
SET_ASIDE = 3  # the exit status of a run that went on past bad files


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
        list[str] | None, typer.Option(metavar="FILE", help="First unbook this file, which you have removed.")
    ] = None,
    json: Json = False,
) -> None:
    """Classify, predict and count a site's new files, and book their damage to its ledger."""
    from strainwise import monitor as library

    if withdraw:
        library.withdraw(site, withdraw)
    if watch:
        outcome, booked = library.Outcome(0, 0, {}, ""), 0
        with _stopped_by_signals() as stop:
            say("Watching. Stop with Ctrl-C.")
            for latest in library.watch(site, workers=workers, scheduler=scheduler, rebook=rebook, stop=stop):
                _say_set_aside(latest, outcome)
                if latest.booked:
                    say(f"Booked {latest.booked} of {latest.files} files.")
                outcome, booked = latest, booked + latest.booked
        outcome = library.Outcome(outcome.files, booked, outcome.set_aside, outcome.period)
    else:
        outcome = library.monitor(site, workers=workers, scheduler=scheduler, rebook=rebook)
        _say_set_aside(outcome)
    if json:
        print_json(
            asdict(outcome) | {"set_aside": [{"file": f, "reason": r} for f, r in outcome.set_aside.items()]}
        )
    else:
        print(f"Files: {outcome.files}. Booked now: {outcome.booked}. Set aside: {len(outcome.set_aside)}.")
    if outcome.set_aside:
        raise typer.Exit(SET_ASIDE)


def _say_set_aside(outcome: Outcome, earlier: Outcome | None = None) -> None:
    fresh = [
        item for item in outcome.set_aside.items() if not earlier or item not in earlier.set_aside.items()
    ]
    for file, reason in fresh[:20]:
        say(f"Set aside {file}: {reason}")
    if len(fresh) > 20:
        say(f"And {len(fresh) - 20} more, which --json and the report list.")


@contextmanager
def _stopped_by_signals() -> Iterator[Event]:
    """The first signal lets the present file be finished. A second one does not wait."""
    stop = Event()

    def restore() -> None:
        for number, handler in earlier.items():
            signal.signal(number, handler)

    def ask(*_: object) -> None:
        restore()
        Thread(target=stop.set).start()  # This thread may have been interrupted with the event's lock held.

    earlier = {number: signal.signal(number, ask) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        restore()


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
    json: Json = False,
) -> None:
    """Say how much life is left at a site's hot spots, and what is using it."""
    from strainwise.monitor import summarise

    summary = summarise(site, prior_damage=prior_damage, traffic_growth=traffic_growth)
    if output:
        from strainwise.report.monitor import write_report

        write_report(summary, output)
        say(f"Wrote {output}")
    if export:
        from strainwise.monitor.export import export as write_tables

        say(f"Wrote {', '.join(map(str, write_tables(summary, export)))}")
    for note in summary.notes:
        say(f"Warning: {note}")
    if summary.set_aside:
        say(f"Warning: files set aside: {len(summary.set_aside)}. {next(iter(summary.set_aside.values()))}")
    if json:
        print_json(summary.as_dict())
    else:
        _print(summary)


def _print(summary: Summary) -> None:
    vehicles = summary.vehicles
    for spot in summary.hot_spots:
        given = spot.settings
        print(f"{spot.name}: damage {spot.damage:.4g}, with data for {spot.availability:.1%} of the time")
        print(f"Curve {given.sn_curve}, gamma_mf {given.gamma_mf:g}, gamma_ff {given.gamma_ff:g}")
        print(f"Scale: {spot.detail.scale.reason}")
        if given.sensor:
            print(f"Damage from outside the sensor's training range: {spot.outside_share:.1%}")
        print(f"Remaining life: {spot.life}")
        if not spot.life.why_none:
            print(
                f"Prior damage {given.prior_damage:g}, traffic growth {summary.site.traffic_growth:.1%} a "
                "year"
            )
        total = spot.damage or 1.0
        rows = (
            (name, vehicles.get(name), damage, f"{damage / total:.1%}")
            for name, damage in spot.by_class.items()
        )
        print_table(("class", "vehicles", "damage", "share"), rows)
        print()
