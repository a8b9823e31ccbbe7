"""The ledger as plain tables, with the cycles that span files already merged in."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from strainwise.errors import StrainwiseError
from strainwise.io import as_text
from strainwise.monitor.booking.plan import HOUR
from strainwise.monitor.summary.results import Summary
from strainwise.monitor.summary.traffic import KN_PER_TONNE
from strainwise.plumbing.files import PathLike, atomic
from strainwise.recording import Floats


def tables(summary: Summary) -> dict[str, pl.DataFrame]:
    """A row for each vehicle; for each hot spot, hour and class; and for each hot spot and range."""
    traffic, rows = summary.traffic, summary.traffic.counted

    def clock(seconds: Floats) -> pl.Series:
        return pl.Series(np.round(seconds * 1e6).astype("datetime64[us]") if summary.dated else seconds)

    found = traffic.passages[rows]
    passages: dict[str, Any] = {
        "start": clock(found["start"]),
        "seconds": np.round(found["end"] - found["start"], 5),
        "label": pl.Series(traffic.classes).gather(found["class"]),
        "confidence": found["confidence"],
        "file": pl.Series(traffic.files).gather(traffic.part_of(rows)),
    }
    if found["lane"].any():
        passages["lane"] = pl.Series(traffic.lanes).gather(found["lane"])
    if not np.isnan(found["weight"]).all():
        passages |= {name: pl.Series(found[name]).fill_nan(None) for name in ("speed", "weight")}
        passages |= {name: found[name] for name in ("axles", "doubtful")}
        passages["overloaded"] = found["weight"] > summary.site.legal_weight * KN_PER_TONNE
    hours, hour = np.unique(traffic.hours, return_inverse=True)
    hourly, spectra = [], []
    for spot in summary.hot_spots:
        passages[f"damage: {spot.name}"] = spot.detail.by_passage[rows]
        passages[f"range: {spot.name}"] = spot.detail.largest_by_passage[rows]
        seconds = np.bincount(hour, spot.detail.seconds)
        for label, damage in zip(traffic.classes, spot.detail.by_part_and_class.T, strict=True):
            columns = {"hot_spot": spot.name, "hour": clock(hours * HOUR), "seconds": seconds, "label": label}
            hourly.append(pl.DataFrame({**columns, "damage": np.bincount(hour, damage)}))
        spectrum = pl.DataFrame({"range": spot.detail.ranges, "count": spot.detail.counts})
        spectra.append(spectrum.insert_column(0, pl.lit(spot.name).alias("hot_spot")))
    return {"passages": pl.DataFrame(passages), "damage": pl.concat(hourly), "spectrum": pl.concat(spectra)}


def export(summary: Summary, path: PathLike) -> list[Path]:
    """For `x.csv`, write `x-passages.csv`, `x-damage.csv` and `x-spectrum.csv`. Likewise for Parquet."""
    given = Path(path)
    if given.suffix.lower() not in (".csv", ".parquet"):
        raise StrainwiseError(f"Cannot tell a format from the name {path}. End it in .csv or .parquet.")
    inputs, written = summary.inputs(), []
    for name, table in tables(summary).items():
        written.append(given.with_stem(f"{given.stem}-{name}"))
        with atomic(written[-1], inputs) as scratch:
            if given.suffix.lower() == ".parquet":
                table.write_parquet(scratch)
            else:  # A spreadsheet would run a name that begins like a formula.
                texts = (column for column in table if column.dtype == pl.String)
                safe = (column.replace({text: as_text(text) for text in column.unique()}) for column in texts)
                table.with_columns(safe).write_csv(scratch)
    return written
