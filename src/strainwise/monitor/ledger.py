"""What the monitor reads from the ledger and writes to it. Each method that writes is one transaction."""

from __future__ import annotations

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

import strainwise
from strainwise.dsp.envelope import peak_indices
from strainwise.errors import StrainwiseError
from strainwise.fatigue.attribution import POINT
from strainwise.fatigue.kernel import Values
from strainwise.monitor.period import Period
from strainwise.monitor.plan import Source
from strainwise.monitor.records import SHARE, SPECTRUM, Booking, Entry, Tally, Waveform
from strainwise.monitor.scan import Scan, Seen
from strainwise.monitor.site import Site

WAVEFORMS_KEPT = 100
_WAVEFORM_POINTS = 200
_SCAN, _PERIOD = TypeAdapter(Scan), TypeAdapter(Period)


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

    def waveform(self, part: int, number: int, spot: str) -> Values | None:
        query = "SELECT points FROM waveforms WHERE part = ? AND number = ? AND hot_spot = ?"
        row = self.database.execute(query, (part, number, spot)).fetchone()
        return np.frombuffer(row[0], "<f4").reshape(2, -1).astype(np.float64) if row else None

    def forget(self, paths: Collection[str]) -> None:
        """Drop files from the view of the folder. What was booked from them stays."""
        with self.database:
            self.database.executemany("DELETE FROM files WHERE path = ?", [(path,) for path in paths])

    def withdraw(self, names: Collection[str]) -> None:
        """Take out what was booked from files that have gone, each given by its path or its name."""
        with self.database:
            for name in names:
                found = [s for s in self.sources() if name in (self.key(s.path), s.path.name, str(s.path))]
                if len({source.path for source in found}) != 1:
                    raise StrainwiseError(f"The ledger holds no one file {name}. Name it as the report does.")
                if found[0].path.exists():
                    raise StrainwiseError(f"{found[0].path} would be booked again. Move it away first.")
                rows = [(source.id,) for source in found]
                self.database.executemany("DELETE FROM files WHERE recording = ?", rows)
                self.database.executemany("DELETE FROM recordings WHERE id = ?", rows)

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
                    ((recording,),) = self.database.execute(
                        "INSERT INTO recordings (path, sha256, start, scan) VALUES (?, ?, ?, ?) "
                        "ON CONFLICT DO UPDATE SET scan = excluded.scan RETURNING id",
                        (path, scan.sha256, scan.start, _SCAN.dump_json(scan).decode()),
                    )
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
            "SELECT id, recordings.path, stamp, scan, basis, period FROM recordings "
            "LEFT JOIN files ON files.path = recordings.path AND recording = id"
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

    def book(self, booking: Booking, period: int, classes: tuple[str, ...]) -> None:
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
                self._add(entry, job.source.id, classes)

    def _add(self, entry: Entry, recording: int, classes: tuple[str, ...]) -> None:
        run = self.database.execute
        row = (recording, entry.start, entry.end, entry.classified)
        ((part,),) = run("INSERT INTO parts VALUES (NULL, ?, ?, ?, ?) RETURNING id", row)
        for number, p in enumerate(entry.passages):
            passage = (part, number, p.start, p.end, classes.index(p.label), p.confidence, int(p.cut))
            run("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?)", passage)
        for spot, t in entry.tallies.items():
            arrays = (array.tobytes() for array in (t.damage.astype("<f8"), t.spectrum, t.shares, t.residue))
            run(
                "INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (part, spot, t.seconds, t.unit, t.assessment, *arrays),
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
