"""What the monitor reads from the ledger and writes to it. Each method that writes is one transaction."""

from __future__ import annotations

import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

import strainwise
from strainwise.dsp.gauges import LEVEL
from strainwise.envelope import peak_indices
from strainwise.errors import StrainwiseError
from strainwise.fatigue.assessment.attribution import POINT
from strainwise.fatigue.kernel import Values
from strainwise.monitor.booking.plan import HOUR, Source
from strainwise.monitor.booking.records import (
    OUTLINE,
    SHARE,
    SPECTRUM,
    Booking,
    Entry,
    Evidence,
    Gauges,
    Passage,
    Tally,
    Waveform,
)
from strainwise.monitor.booking.scan import Scan, Seen
from strainwise.monitor.period import Period
from strainwise.monitor.site import Site
from strainwise.plumbing.provenance import sha256

WAVEFORMS_KEPT = 100
_WAVEFORM_POINTS = 200
_SCAN, _PERIOD, _EVIDENCE = TypeAdapter(Scan), TypeAdapter(Period), TypeAdapter(Evidence)
_PART = np.dtype(
    [("id", "i8"), ("start", "f8"), ("end", "f8"), ("classified", "f8"), ("period", "i8"), ("hour", "i8")]
)
Parts = NDArray[np.void]
"""The booked parts in time order. `hour` counts from 1970."""


@dataclass(frozen=True)
class Ledger:
    database: sqlite3.Connection
    site: Site

    def key(self, path: Path) -> str:
        """Paths are kept relative to the site file, so that the whole folder can be moved."""
        return path.as_posix().removeprefix(self.site.path.parent.as_posix() + "/")

    def periods(self) -> dict[int, Period]:
        rows = self.database.execute("SELECT id, models FROM periods ORDER BY id")
        return {number: _PERIOD.validate_json(models) for number, models in rows}

    def open_period(self, period: Period) -> None:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        row = (now, strainwise.__version__, self.site.model_dump_json(), _PERIOD.dump_json(period).decode())
        with self.database:
            self.database.execute("INSERT INTO periods VALUES (NULL, ?, ?, ?, ?)", row)

    def dated(self) -> bool:
        """Whether times are dates, and not a logger's own seconds."""
        row = self.database.execute(
            "SELECT scan FROM recordings WHERE period IS NOT NULL ORDER BY start DESC LIMIT 1"
        ).fetchone()
        return bool(row and _SCAN.validate_json(row[0]).dated)

    def parts(self) -> tuple[Parts, list[str]]:
        """The parts, and the file of each."""
        rows = self.database.execute(
            "SELECT parts.id, parts.start, end, classified, period, 0, path FROM parts "
            "JOIN recordings ON recordings.id = recording ORDER BY parts.start, end"
        ).fetchall()
        parts = np.array([row[:-1] for row in rows], _PART)
        parts["hour"] = (parts["start"] + parts["end"]) / 2 // HOUR
        return parts, [row[-1] for row in rows]

    def gauges(self, parts: Parts) -> Iterator[Gauges | None]:
        """None for a part of format 1."""
        rows = {
            row[0]: row[1:]
            for row in self.database.execute("SELECT part, units, levels, spectra FROM gauges")
        }
        parsed = {text: json.loads(text) for text in {row[0] for row in rows.values()}}
        for row in map(rows.get, parts["id"].tolist()):
            units = parsed[row[0]] if row else {}
            yield row and Gauges(
                units,
                np.frombuffer(row[1], LEVEL),
                np.frombuffer(row[2], "<f4").reshape(-1, len(units), len(units)),
            )

    def evidence(self, parts: Parts, spot: str) -> tuple[Values, list[Evidence]]:
        """Each part's counted seconds and evidence. Format 1 has only the damage of its groups."""
        query = (
            "SELECT part, seconds, damage, facts FROM tallies LEFT JOIN evidence USING (part, hot_spot) "
            "WHERE hot_spot = ?"
        )
        rows, seconds, found = {row[0]: row[1:] for row in self.database.execute(query, (spot,))}, [], []
        for counted, blob, facts in (rows.get(part, (0.0, b"", None)) for part in parts["id"].tolist()):
            seconds.append(counted)
            if facts:
                found.append(_EVIDENCE.validate_json(facts))
            else:
                damage = np.frombuffer(blob, "<f8")
                found.append(
                    Evidence(
                        damage.sum(), *(damage[np.arange(len(damage)) & bit > 0].sum() for bit in (1, 2))
                    )
                )
        return np.array(seconds), found

    def files(self) -> dict[str, tuple[str, str]]:
        """The stamp of each file when it was scanned, and the settings that it was scanned with."""
        return {row[0]: row[1:] for row in self.database.execute("SELECT path, stamp, reading FROM files")}

    def problems(self) -> dict[str, str]:
        """The files that are set aside, wholly or in part, with the reasons."""
        return dict(
            self.database.execute(
                "SELECT files.path, coalesce(fault, conflict) AS reason FROM files "
                "LEFT JOIN recordings ON id = recording WHERE reason IS NOT NULL ORDER BY files.path"
            )
        )

    def repeated(self) -> dict[str, float]:
        """The seconds of each duplicate or overlapping file that are booked from another one."""
        return dict(
            self.database.execute(
                "SELECT path, repeated FROM recordings WHERE repeated > 0 UNION ALL "
                "SELECT files.path, repeated + (SELECT total(p.end - p.start) FROM parts AS p WHERE "
                "p.recording = r.id) FROM files JOIN recordings AS r ON r.id = recording WHERE files.path "
                "!= r.path"
            )
        )

    def tally(self, part: int, spot: str) -> Tally | None:
        columns = "seconds, unit, assessment, damage, spectrum, shares, residue"
        query = f"SELECT {columns} FROM tallies WHERE part = ? AND hot_spot = ?"
        if not (row := self.database.execute(query, (part, spot)).fetchone()):
            return None
        arrays: list[Any] = [*map(np.frombuffer, row[3:], (np.dtype("<f8"), SPECTRUM, SHARE, POINT))]
        return Tally(row[0], row[1], row[2], *arrays)

    def outline(self, part: int, spot: str) -> NDArray[np.void]:
        query = "SELECT outline FROM evidence WHERE part = ? AND hot_spot = ?"
        return np.frombuffer((self.database.execute(query, (part, spot)).fetchone() or [b""])[0], OUTLINE)

    def waveform(self, part: int, number: int, spot: str) -> Values | None:
        query = "SELECT points FROM waveforms WHERE part = ? AND number = ? AND hot_spot = ?"
        row = self.database.execute(query, (part, number, spot)).fetchone()
        return np.frombuffer(row[0], "<f4").reshape(2, -1).astype(np.float64) if row else None

    def forget(self, paths: Collection[str]) -> None:
        """Drop files from the view of the folder. What was booked from them stays."""
        with self.database:
            self.database.executemany("DELETE FROM files WHERE path = ?", [(path,) for path in paths])

    def withdraw(self, names: Collection[str]) -> None:
        """Take out what was booked from files, each given by its path or its name.

        Of a file that is still there, only the booking of its last earlier version can be taken out.
        """
        with self.database:
            for name in names:
                found = [s for s in self.sources() if name in (self.key(s.path), s.path.name, str(s.path))]
                if len({source.path for source in found}) != 1:
                    raise StrainwiseError(f"The ledger holds no one file {name}. Name it as the report does.")
                if (path := found[0].path).exists():
                    present = sha256(path)
                    found = sorted(
                        (s for s in found if s.booked and s.scan.sha256 != present), key=lambda s: s.id
                    )[-1:]
                    if not found:
                        raise StrainwiseError(f"{path} would be booked again. Move it away first.")
                rows = [(source.id,) for source in found]
                self.database.executemany("DELETE FROM files WHERE recording = ?", rows)
                self.database.executemany("DELETE FROM recordings WHERE id = ?", rows)

    def outrank(self, recordings: Collection[int]) -> None:
        with self.database:
            self.database.executemany("REPLACE INTO yielding VALUES (?)", [(each,) for each in recordings])

    def set_aside(self, faults: Mapping[int, str]) -> None:
        with self.database:
            rows = [(fault, recording) for recording, fault in faults.items()]
            self.database.executemany(
                "UPDATE files SET fault = ?, recording = NULL WHERE recording = ?", rows
            )

    def record(self, files: Iterable[Seen], reading: str) -> None:
        with self.database:
            for seen in files:
                path, recording = self.key(seen.path), None
                if scan := seen.scan:
                    run, text, key = (
                        self.database.execute,
                        _SCAN.dump_json(scan).decode(),
                        (scan.sha256, scan.start),
                    )
                    run(
                        "INSERT OR IGNORE INTO recordings (path, scan, sha256, start) VALUES (?, ?, ?, ?)",
                        (path, text, *key),
                    )
                    ((recording,),) = run("SELECT id FROM recordings WHERE sha256 = ? AND start = ?", key)
                    run("UPDATE recordings SET scan = ? WHERE id = ?", (text, recording))
                row = (path, seen.stamp, reading, recording, seen.fault)
                self.database.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?)", row)

    def tidy(self) -> None:
        """Follow renamed files, and drop recordings that went before anything was booked from them."""
        with self.database:
            self.database.execute(
                "UPDATE recordings SET path = (SELECT min(path) FROM files WHERE recording = id) "
                "WHERE id IN (SELECT recording FROM files) "
                "AND path NOT IN (SELECT path FROM files WHERE recording = id)"
            )
            self.database.execute(
                "DELETE FROM recordings WHERE period IS NULL "
                "AND NOT EXISTS (SELECT 1 FROM files WHERE recording = id)"
            )

    def sources(self) -> list[Source]:
        booked = defaultdict(list)
        for recording, *span in self.database.execute(
            "SELECT recording, start, end FROM parts ORDER BY start"
        ):
            booked[recording].append(tuple(span))
        rows = self.database.execute(
            "SELECT id, recordings.path, stamp, scan, basis, period, id IN (SELECT recording FROM yielding) "
            "FROM recordings LEFT JOIN files ON files.path = recordings.path AND recording = id"
        )
        return [
            Source(
                n,
                self.site.path.parent / path,
                stamp or "",
                _SCAN.validate_json(scan),
                tuple(booked[n]),
                *rest,
            )
            for n, path, stamp, scan, *rest in rows
        ]

    def units(self) -> dict[str, str | None]:
        """The unit of each of the site's hot spots that has been booked."""
        query = "SELECT hot_spot, unit FROM tallies WHERE hot_spot = ? LIMIT 1"
        return dict(row for spot in self.site.hot_spot for row in self.database.execute(query, (spot.name,)))

    def book(self, booking: Booking, period: int) -> None:
        """Put a recording's results in place of any that it, or its file's earlier versions, had."""
        job, run = booking.job, self.database.execute
        with self.database:
            self.database.executemany("DELETE FROM recordings WHERE id = ?", [(old,) for old in job.replaces])
            run("DELETE FROM parts WHERE recording = ?", (job.source.id,))
            run(
                "UPDATE recordings SET period = ?, basis = ?, repeated = ?, conflict = ? WHERE id = ?",
                (period, job.basis, sum(r.end - r.start for r in job.repeats), booking.fault, job.source.id),
            )
            for entry in booking.entries or ():
                self._add(entry, job.source.id)

    def _add(self, entry: Entry, recording: int) -> None:
        run = self.database.execute
        row = (recording, entry.start, entry.end, entry.classified)
        part, gauges = run("INSERT INTO parts VALUES (NULL, ?, ?, ?, ?)", row).lastrowid or 0, entry.gauges
        self.database.executemany(
            "INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?)",
            (
                (
                    part,
                    number,
                    p.event.start,
                    p.event.end,
                    entry.classes.index(p.event.label),
                    p.event.confidence,
                    int(p.cut),
                )
                for number, p in enumerate(entry.passages)
            ),
        )
        details = [_details(passage) for passage in entry.passages]
        known = json.dumps(details) if any(map(any, details)) else None
        run("INSERT INTO vehicles VALUES (?, ?, ?)", (part, json.dumps(entry.classes), known))
        arrays = (array.tobytes() for array in (gauges.levels, gauges.spectra))
        run("INSERT INTO gauges VALUES (?, ?, ?, ?)", (part, json.dumps(gauges.units), *arrays))
        for spot, t in entry.tallies.items():
            arrays = (array.tobytes() for array in (t.damage.astype("<f8"), t.spectrum, t.shares, t.residue))
            run(
                "INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (part, spot, t.seconds, t.unit, t.assessment, *arrays),
            )
            if t.evidence:
                run(
                    "INSERT INTO evidence VALUES (?, ?, ?, ?)",
                    (part, spot, _EVIDENCE.dump_json(t.evidence).decode(), t.outline.tobytes()),
                )
            self._keep_heaviest(part, spot, t.waveforms)

    def _keep_heaviest(self, part: int, spot: str, waveforms: Mapping[int, Waveform]) -> None:
        run = self.database.execute
        ranked = "FROM waveforms WHERE hot_spot = ? ORDER BY weight DESC"
        (lightest,) = run(
            f"SELECT weight {ranked} LIMIT 1 OFFSET ?", (spot, WAVEFORMS_KEPT - 1)
        ).fetchone() or (0,)
        for number, wave in waveforms.items():
            if wave.weight > lightest:
                at = peak_indices(wave.values, _WAVEFORM_POINTS)
                points = np.array([wave.lead + at / wave.rate, wave.values[at]], "<f4")
                run(
                    "INSERT INTO waveforms VALUES (?, ?, ?, ?, ?)",
                    (part, number, spot, wave.weight, points.tobytes()),
                )
        run(
            f"DELETE FROM waveforms WHERE rowid IN (SELECT rowid {ranked} LIMIT -1 OFFSET ?)",
            (spot, WAVEFORMS_KEPT),
        )


def _details(passage: Passage) -> list[Any]:
    event = passage.event
    return [event.lane, event.speed, event.weight, event.axle_loads, event.spacings, dict(event.other)]
