"""Test error of the sensors on the public benchmark sets.

    python benchmarks/sensor_accuracy.py DATA/sensing [--seeds 0 1 2] [--fits default paper frf 10min]

Each set is a folder with train/, test/ and task.json. The figures are medians over the seeds.
"""

import argparse
import json
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

import strainwise as sw

FITS: dict[str, dict[str, Any]] = {
    "default": {},
    "frf": {"method": "frf"},
    "paper": {"recipe": "paper", "method": "lstm"},
    "10min": {"minutes": 10},
}


def measure(folder: Path, settings: dict[str, Any]) -> tuple[str, dict[str, list[float]]]:
    """The method, and for each group of test files the row of the table."""
    task = json.loads((folder / "task.json").read_text())
    train, test = (
        [sw.read(path) for path in sorted((folder / part).iterdir())] for part in ("train", "test")
    )
    began = time.perf_counter()
    sensor = sw.VirtualSensor.fit(train, task["inputs"], task["outputs"], **settings)
    seconds, groups = time.perf_counter() - began, defaultdict(list)
    relative = task["unit"] == "as recorded"
    for file in sensor.evaluate(test, skip=task["skip"]).files:
        channels = file.scores.channels
        error = file.scores.nrmse if relative else np.mean([c.rmse for c in channels]) * task["scale"]
        bounds = [sensor.damage_interval[c.name] for c in channels]
        covered = [low <= 1 / c.damage_ratio <= high for c, (low, high) in zip(channels, bounds, strict=True)]
        row = (
            error,
            file.scores.multi_rain_ratio,
            file.account.outside_time_share,
            sum(covered),
            len(covered),
        )
        groups["relative" if relative else Path(file.name).stem.rstrip("_0123456789")].append(row)
    rows = {}
    for name, files in groups.items():
        errors, ratios, flagged, covered, cases = np.array(files).T
        rows[name] = [
            errors.mean(),
            ratios.min(),
            ratios.max(),
            flagged.max(),
            covered.sum(),
            cases.sum(),
            seconds,
        ]
    return sensor.method, rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--fits", nargs="+", choices=FITS, default=list(FITS))
    given = parser.parse_args()
    for fit in given.fits:
        for name in given.sets or sorted(path.parent.name for path in given.folder.glob("*/task.json")):
            results = [measure(given.folder / name, FITS[fit] | {"seed": seed}) for seed in given.seeds]
            methods = "/".join(dict.fromkeys(method for method, _ in results))
            for group in results[0][1]:
                rows = np.array([result[group] for _, result in results])
                error, low, high, flagged, covered, cases, seconds = np.median(rows, axis=0)
                each = " ".join(f"{e:.3g}" for e in rows[:, 0])
                print(
                    f"{fit:8}{name:21}{group:13} RMSE {error:<7.3g}({each})  "
                    f"Multi-Rain {low:.2f} to {high:.2f}  flagged {flagged:.1%}  "
                    f"in interval {covered:.0f}/{cases:.0f}  {seconds:.0f} s  {methods}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
