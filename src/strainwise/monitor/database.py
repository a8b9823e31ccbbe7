"""Open the ledger's SQLite file: for the one monitor that writes it, or for any number of readers."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path

from filelock import FileLock, Timeout

from strainwise.errors import StrainwiseError
from strainwise.plumbing.files import check_output

FORMAT_VERSION = 2
_APPLICATION = int.from_bytes(b"STRW")
_PATIENCE = 600  # seconds that the monitor waits for a report to finish reading


@contextmanager
def for_writing(path: Path) -> Iterator[sqlite3.Connection]:
    check_output(path)
    try:
        # The system frees this lock when its process dies, however that happens.
        lock = FileLock(f"{path.resolve()}.lock").acquire(timeout=0)
    except Timeout:
        raise StrainwiseError(f"Another monitor is writing to {path}. Let it finish, or stop it.") from None
    with lock, _connected(path) as database:
        if (version := _version(database, path)) < FORMAT_VERSION:
            marks = f"PRAGMA application_id = {_APPLICATION}; PRAGMA user_version = {FORMAT_VERSION};"
            database.executescript(f"BEGIN; {_additions(version)} {marks} COMMIT;")
        yield database


@contextmanager
def for_reading(path: Path) -> Iterator[sqlite3.Connection]:
    """All queries see the ledger as it was at one moment."""
    absent = StrainwiseError(f"There is no ledger at {path} yet. Run strainwise monitor first.")
    if not path.is_file():
        raise absent
    with _connected(path) as database:
        if not (version := _version(database, path)):
            raise absent
        # Each format only adds tables, so an older ledger is read with empty ones, and is left as it is.
        database.executescript(_additions(version).replace("CREATE TABLE", "CREATE TEMP TABLE"))
        database.execute("BEGIN")
        yield database


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, timeout=_PATIENCE)) as database:
            database.execute("PRAGMA foreign_keys = ON")
            yield database
    except sqlite3.OperationalError as error:
        raise StrainwiseError(
            f"Cannot use the ledger {path}: {error}. Check that its disk has room and can be written to, and "
            "run the command again. What was booked is intact."
        ) from error
    except sqlite3.DatabaseError as error:
        raise StrainwiseError(
            f"{path} is damaged or is not a ledger: {error}. Restore it from a copy, or name another ledger."
        ) from error


def _additions(version: int) -> str:
    """The statements that bring a ledger of this format up to date."""
    scripts = (files("strainwise.monitor") / f"schema-{n + 1}.sql" for n in range(version, FORMAT_VERSION))
    return "".join(script.read_text(encoding="utf-8") for script in scripts)


def _version(database: sqlite3.Connection, path: Path) -> int:
    """0 for an empty file."""
    if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
        return 0
    if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
        raise StrainwiseError(f"{path} is another program's database. Name another ledger in the site file.")
    if (version := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
        raise StrainwiseError(
            f"{path} has ledger format {version}, which is newer than this Strainwise reads "
            f"({FORMAT_VERSION}). Upgrade Strainwise."
        )
    return int(version)
