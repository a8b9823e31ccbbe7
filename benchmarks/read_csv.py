"""Reading a 500 MB CSV file, against Polars alone and pandas.read_csv, which leaves timestamps as text.

python benchmarks/read_csv.py [MEGABYTES]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from timing import best_seconds

import strainwise as sw

CHANNELS, ROWS = 8, 50_000


def make(path: Path, megabytes: float, separator: str, decimal: str, stamps: bool) -> None:
    """Simulated noise at 1 kHz with six decimals, as a logger prints it."""
    noise = pl.DataFrame(np.random.default_rng(0).normal(0, 100, (ROWS, CHANNELS)))
    form = {"separator": separator, "decimal_comma": decimal == ",", "float_precision": 6}
    with path.open("wb") as file:
        rows = 0
        while file.tell() < megabytes * 1e6:
            ticks = pl.int_range(rows, rows + ROWS)
            time = pl.datetime(2024, 3, 15) + pl.duration(milliseconds=ticks) if stamps else ticks / 1000
            part = noise.select(time.alias("time"), pl.all())
            part.write_csv(file, include_header=not rows, **form)
            rows += ROWS


def compare(path: Path, separator: str, decimal: str) -> tuple[float, float, float]:
    ours = best_seconds(lambda: sw.read(path), repeats=3)
    form = {"separator": separator, "decimal_comma": decimal == ",", "try_parse_dates": True}
    polars = best_seconds(lambda: [column.to_numpy() for column in pl.read_csv(path, **form)], repeats=3)
    theirs = best_seconds(lambda: pd.read_csv(path, sep=separator, decimal=decimal), repeats=3)
    head = pd.read_csv(path, sep=separator, decimal=decimal, nrows=1000)
    np.testing.assert_allclose(sw.read(path, ["column_3"])["column_3"][:1000], head["column_3"])
    return ours, polars, theirs


def main() -> None:
    megabytes = float(sys.argv[1]) if len(sys.argv) > 1 else 500
    print(f"{'file':16}{'MB':>6}{'strainwise, s':>15}{'Polars, s':>11}{'pandas, s':>11}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "run.csv"
        for title, size, separator, decimal, stamps in (
            ("seconds", megabytes, ",", ".", False),
            ("decimal commas", megabytes / 2, ";", ",", False),
            ("timestamps", megabytes / 2, ",", ".", True),
        ):
            make(path, size, separator, decimal, stamps)
            ours, polars, theirs = compare(path, separator, decimal)
            print(f"{title:16}{path.stat().st_size / 1e6:6.0f}{ours:15.2f}{polars:11.2f}{theirs:11.2f}")


if __name__ == "__main__":
    main()
