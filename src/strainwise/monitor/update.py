"""The monitor's loop: look at the folder, plan, work, and book."""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from threading import Event
from time import monotonic
from typing import Any

from strainwise.errors import StrainwiseError, warn
from strainwise.monitor.booking.book import Bookkeeper
from strainwise.monitor.booking.plan import Job, Rules, Source, plan
from strainwise.monitor.booking.scan import Reading, Scan, lacking, look, stamp
from strainwise.monitor.database import FORMAT_VERSION, for_writing
from strainwise.monitor.doubts import Doubts
from strainwise.monitor.health import Alarm, Health
from strainwise.monitor.ledger import Ledger
from strainwise.monitor.period import Models, Period, derived_as_usual
from strainwise.monitor.site import Site
from strainwise.plumbing import parallel, progress
from strainwise.plumbing.files import PathLike

_ROUNDS = 5  # Plans are made again when a file fails or changes under them, but not for ever.
_WARNINGS = 5
_THREADS = 2  # The models' kernels run side by side, but the rest soon waits for the interpreter.


@dataclass(frozen=True)
class Outcome:
    """Of the `files` in the folder, `booked` were worked on in this run. `set_aside` gives reasons.

    `alarms` are the gauges' faults. `withheld` says for which hot spots a doubt allows no life, and why.
    """

    files: int
    booked: int
    set_aside: dict[str, str]
    period: str
    alarms: tuple[Alarm, ...] = ()
    withheld: dict[str, str] = field(default_factory=dict)

    @property
    def needs_attention(self) -> bool:
        """Whether the command exits with status 3."""
        return bool(self.set_aside or self.withheld or not all(alarm.acknowledged for alarm in self.alarms))

    def as_dict(self) -> dict[str, Any]:
        return {
            **vars(self),
            "set_aside": [{"file": file, "reason": reason} for file, reason in self.set_aside.items()],
            "alarms": [alarm.as_dict() for alarm in self.alarms],
            "withheld": [{"hot_spot": name, "reason": reason} for name, reason in self.withheld.items()],
        }


def monitor(
    site: PathLike | Site, *, workers: int | None = None, scheduler: str | None = None, rebook: bool = False
) -> Outcome:
    """Book what is new in a site's folder, and check its gauges.

    Args:
        site: The site file.
        workers: Run on this many local Dask processes.
        scheduler: Run on the Dask scheduler at this address.
        rebook: Apply the present models to the files of earlier periods too.

    Example:
        for alarm in monitor("bridge/site.toml").alarms: print(alarm)
    """
    site = Site.load(site)
    found = site.recordings()
    if not found and not site.locate(site.ledger).exists():
        raise StrainwiseError(
            f"No file matches {site.locate(site.files)}. Correct `files` in {site.path.name}."
        )
    with _started(site, workers, scheduler, rebook, Event()) as run:
        return run.update({path: stamp(path) for path in found})


def withdraw(site: PathLike | Site, files: Sequence[str]) -> None:
    """Take wrongly booked files out of the ledger.

    Args:
        site: The site file.
        files: Files that have left the folder, or that have changed since they were booked.

    Example:
        withdraw("bridge/site.toml", ["wrong_clock.parquet"])
    """
    site = Site.load(site)
    with for_writing(site.locate(site.ledger)) as database:
        Ledger(database, site).withdraw([files] if isinstance(files, str) else files)


def watch(
    site: PathLike | Site,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    rebook: bool = False,
    every: float = 1.0,
    stop: Event | None = None,
) -> Iterator[Outcome]:
    """Follow the folder until `stop` is set, and yield after each change.

    A file is left alone until it has stayed the same for `every` seconds. The other arguments are those of
    `monitor`.

    Example:
        for outcome in watch("bridge/site.toml"): print(outcome.booked, outcome.alarms)
    """
    site, stop = Site.load(site), stop or Event()
    with _started(site, workers, scheduler, rebook, stop) as run:
        earlier, done, pause = None, None, 0.0
        while not stop.wait(pause):
            began = monotonic()
            now = {path: stamp(path) for path in site.recordings()}
            pause = max(every, 10 * (monotonic() - began))  # A large archive is slow to list.
            if earlier is not None:
                settled = {path: mark if earlier.get(path) == mark else None for path, mark in now.items()}
                if settled != done:
                    yield run.update(settled)
                done = settled
            earlier = now


@contextmanager
def _started(
    site: Site, workers: int | None, scheduler: str | None, rebook: bool, stop: Event
) -> Iterator[_Run]:
    models = Models.of(site)
    with for_writing(site.locate(site.ledger)) as database, ExitStack() as stack:
        ledger = Ledger(database, site)
        latest = [*ledger.periods().values()][-1:]
        if not latest or not latest[0].serves(site, models):
            ledger.open_period(Period.open(site, models))
        # What was wrong may have been put right, so every run gives the files set aside another try.
        ledger.forget([row[0] for row in database.execute("SELECT path FROM files WHERE fault IS NOT NULL")])
        # Local workers take seconds to start, so they wait until there is work.
        pool = cache(lambda: stack.enter_context(parallel.pool(workers, scheduler)))
        if scheduler:
            pool()
        yield _Run(ledger, pool, rebook, stop)


class _Run:
    def __init__(self, ledger: Ledger, pool: Callable[[], parallel.Pool], rebook: bool, stop: Event) -> None:
        self.ledger, self.site, self.pool, self.rebook, self.stop = ledger, ledger.site, pool, rebook, stop
        self.periods = ledger.periods()
        self.number, self.period = max(self.periods.items())
        self.reading = Reading(self.period.channels, self.site.rate, self.site.time_pattern)

    def update(self, found: Mapping[Path, str | None]) -> Outcome:
        """`found` has each file's stamp, or None while it is being written."""
        booked: set[int] = set()
        unsettled = True
        with parallel.collected_warnings() as messages:
            for _ in range(_ROUNDS):
                self._scan(found)
                if self.stop.is_set() or not (unsettled := self._book(booked)):
                    break
                found = {path: mark and now for path, mark in found.items() if (now := stamp(path))}
        distinct = sorted({*messages})  # What is odd about one file is mostly so for thousands.
        for message in distinct[:_WARNINGS]:
            warn(message)
        if len(distinct) > _WARNINGS:
            warn(f"There are {len(distinct) - _WARNINGS} more warnings.")
        problems = self.ledger.problems()
        if unsettled and not self.stop.is_set():
            problems[self.site.files] = "Files kept changing, and some are not booked. Run the monitor again."
        parts, _ = self.ledger.parts()
        health = Health.read(self.ledger, parts)
        doubts = {spot.name: Doubts.read(self.ledger, parts, health, spot) for spot in self.site.hot_spot}
        withheld = {name: " ".join(own.reasons) for name, own in doubts.items() if own.reasons}
        label = self.period.label or f"period {self.number}"
        return Outcome(len(found), len(booked), problems, label, health.alarms, withheld)

    def _scan(self, found: Mapping[Path, str | None]) -> None:
        known, reading = (
            self.ledger.files(),
            hashlib.sha256(repr((FORMAT_VERSION, self.reading)).encode()).hexdigest()[:16],
        )
        keys = {path: self.ledger.key(path) for path in found}
        due = [path for path, mark in found.items() if mark and known.get(keys[path]) != (mark, reading)]
        current = {keys[path] for path, mark in found.items() if known.get(keys[path]) == (mark, reading)}
        self.ledger.forget(known.keys() - current)
        if due:
            earlier = defaultdict[Path, list[Scan]](list)
            for source in self.ledger.sources():
                earlier[source.path] += [source.scan] if source.booked else []
            # A name that a logger uses over and over has thousands of versions, and only the last ones grow.
            files = progress.track([(path, earlier[path][-4:]) for path in due], "Scanning")
            results = self.pool().map(partial(look, self.reading), files, threads=_THREADS)
            while not self.stop.is_set() and (batch := list(islice(results, 32))):
                self.ledger.record(batch, reading)
        self.ledger.tidy()

    def _book(self, booked: set[int]) -> bool:
        """Work through a plan, and say whether another is needed."""
        jobs, sources = self._plan()
        if not jobs:
            return False
        work, again, contested = (
            Bookkeeper(self.site, self._reaching(sources), self._units(sources)),
            False,
            False,
        )
        for booking in self.pool().map(work, progress.track(jobs, "Booking"), threads=_THREADS):
            if booking.rivals:
                self.ledger.outrank(booking.rivals)
                contested = True
            elif contested:  # The plan has given away time that stays booked.
                if not booking.job.source.booked:
                    break
            elif booking.entries is not None:
                self.ledger.book(booking, self.number)
                booked.add(booking.job.source.id)
            elif booking.fault:
                self.ledger.set_aside({booking.job.source.id: booking.fault})
            again |= booking.entries is None
            if self.stop.is_set():
                break
        return again

    def _plan(self) -> tuple[list[Job], list[Source]]:
        sources = self.ledger.sources()
        dated = any(source.scan.dated for source in sources if source.stamp or source.booked)
        opened, stale, faults = [], set(), {}
        for source in sources:
            earlier = self.periods[source.period or self.number]
            if not source.stamp or not (self.rebook or earlier.models.agree(self.period.models)):
                continue
            if absent := [name for name in self.period.channels if name not in source.scan.units]:
                if not source.period:  # Otherwise it is older than a gauge, and keeps what it has.
                    faults[source.id] = lacking(source.path.name, absent[0], [*source.scan.units])
            elif dated and not source.scan.dated:
                faults[source.id] = f"{source.path.name} has no date, unlike other files. Give it timestamps."
            else:
                opened.append(source)
                if not earlier.covers(self.period):
                    stale.add(source.id)
        self.ledger.set_aside(faults)
        rules = Rules(self.site.new_zeros(), self._reaching(opened).reach, bool(self.site.time_pattern))
        return plan(sources, {source.id for source in opened}, stale, rules), opened

    def _reaching(self, sources: list[Source]) -> Period:
        """The period, with room for the filters of derived channels. Only the files tell their rate."""
        more = derived_as_usual(self.site, (source.scan for source in sources))[1]
        return replace(self.period, reach=self.period.reach + more)

    def _units(self, sources: list[Source]) -> dict[str, str | None]:
        """A hot spot keeps the unit that it was first booked in: its sensor's, or that of most files."""
        units, derived = self.ledger.units(), derived_as_usual(self.site, (s.scan for s in sources))[0]
        for spot in self.site.hot_spot:
            if spot.sensor:
                units.setdefault(spot.name, self.period.predictions[spot.name].unit)
            elif spot.channel in derived:
                units.setdefault(spot.name, derived[spot.channel])
            else:
                in_order = sorted(sources, key=lambda source: source.scan.start)
                units.setdefault(
                    spot.name, Counter(s.scan.units[spot.channel] for s in in_order).most_common()[0][0]
                )
            spot.detail(units[spot.name])
        return units
