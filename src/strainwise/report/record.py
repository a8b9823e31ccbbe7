"""The end of every page: what a written assessment must say of where its figures come from."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from strainwise.plumbing.provenance import Provenance
from strainwise.results import Exact, Table

_UNFOLDED = 60  # recordings


@dataclass(frozen=True)
class Folded:
    """A long table that shows only its `summary` until it is opened."""

    summary: str
    table: Table


def record(provenance: Provenance, counted: str | None) -> Iterator[object]:
    recordings = provenance.recordings.values()
    facts = [("command", shlex.join(["strainwise", *provenance.command]))] if provenance.command else []
    if provenance.call and not facts:
        function, arguments = provenance.call
        facts.append(("Python call", f"{function}({', '.join(f'{k}={v!r}' for k, v in arguments.items())})"))
    if spans := [(r.start, r.start + timedelta(seconds=r.seconds)) for r in recordings if r.start]:
        first, last = (pick((t for span in spans for t in span), key=_comparable) for pick in (min, max))
        facts.append(("recorded", f"from {_date(first)} to {_date(last)}"))
    if recordings:
        facts.append(("length of the recordings", spell_seconds(sum(r.seconds for r in recordings))))
    facts += [("time counted", counted)] if counted else []
    yield Table(("", ""), facts)
    if files := [(_name(file.path), file.kind, file.sha256) for file in provenance.files.values()]:
        yield Table(("file", "holds", "SHA-256"), files)
    if rows := [
        (_name(r.source), _date(r.start) if r.start else "no date", Exact(round(r.seconds, 3)))
        for r in recordings
    ]:
        table = Table(("recording", "start", "length [s]"), rows)
        summary = (
            f"All {len(rows):,} recordings, from {rows[0][0]} to {rows[-1][0]}. Open this list to print it."
        )
        yield table if len(rows) <= _UNFOLDED else Folded(summary, table)


def spell_seconds(seconds: float) -> str:
    """As "45 s", or "7,200 s (2 h)"."""
    exact = f"{seconds:.4g} s" if seconds < 1000 else f"{seconds:,.0f} s"
    return exact if seconds < 3600 else f"{exact} ({round(seconds / 3600, 1):,g} h)"


def _comparable(moment: datetime) -> datetime:
    return moment.replace(tzinfo=None) - (moment.utcoffset() or timedelta())


def _date(moment: datetime) -> str:
    return moment.isoformat(" ", "seconds")


def _name(source: Path | str) -> str:
    """A file below the working folder is named from there, as in the command."""
    here = isinstance(source, Path) and source.is_relative_to(Path.cwd())
    return str(Path(source).relative_to(Path.cwd()) if here else source)
