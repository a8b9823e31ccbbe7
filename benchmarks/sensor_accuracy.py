"""Test error, damage and time of the sensors, on the public sets or on those that sensor_systems.py writes.

    python benchmarks/sensor_accuracy.py DATA/sensing [--seeds 0 1 2] [--fits default paper frf 10min]

Each set is a folder with train/, test/ and task.json. Errors are those of the least-squares prediction, and
the figures are medians over the seeds. `--predict` also times the command on five million rows. To compare
with another version of Strainwise, run this again with its source on PYTHONPATH.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import warnings
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from timing import best_seconds

import strainwise as sw

FITS: dict[str, dict[str, Any]] = {
    "default": {},
    "frf": {"method": "frf"},
    "paper": {"recipe": "paper", "method": "lstm"},
    "10min": {"minutes": 10},
}
LONG = 5_000_000


def scores(sensor: sw.VirtualSensor, test: list[sw.Recording], task: dict[str, Any]) -> dict[str, Any]:
    """For each group of test files: error, damage ratio, share flagged, cases in the interval, and cases."""
    delivered = sensor.evaluate(test, skip=task["skip"]).files
    restores = getattr(sensor.predictor, "restoration", None)
    plain = sensor.evaluate(test, skip=task["skip"], least_squares=True).files if restores else delivered
    relative, groups = task["unit"] == "as recorded", defaultdict(list)
    for file, fitted in zip(delivered, plain, strict=True):
        rmse = np.mean([c.rmse for c in fitted.scores.channels]) * task["scale"]
        ratios = np.array([c.damage_ratio for c in file.scores.channels])
        low, high = np.array(list(sensor.damage_interval.values())).T
        inside = np.count_nonzero((low <= 1 / ratios) & (1 / ratios <= high))
        row = (np.log(ratios).mean(), file.account.outside_time_share, inside, len(ratios))
        group = "relative" if relative else Path(file.name).stem.rstrip("_0123456789")
        groups[group].append((fitted.scores.nrmse if relative else rmse, *row))
    return {
        group: [error.mean(), np.exp(logs.mean()), flagged.max(), inside.sum(), cases.sum()]
        for group, rows in groups.items()
        for error, logs, flagged, inside, cases in [np.array(rows).T]
    }


def predict_seconds(sensor: sw.VirtualSensor, recording: sw.Recording) -> float:
    arrays = {spec.name: np.resize(recording[spec.name], LONG) for spec in sensor.inputs}
    with tempfile.TemporaryDirectory() as folder:
        model, source, target = (Path(folder) / name for name in ("a.model", "in.parquet", "out.parquet"))
        sensor.save(model)
        sw.write(sw.Recording.from_arrays(arrays, sensor.rate), source)
        command = [sys.executable, "-m", "strainwise", "sensor", "predict", model, source, "-o", target]
        return best_seconds(lambda: subprocess.run(command, check=True, capture_output=True), 1)


def measure(folder: Path, fit: str, seeds: list[int], predict: bool) -> dict[str, float]:
    """Print a set's rows, and give the figures that are averaged over the sets."""
    task = json.loads((folder / "task.json").read_text())
    train, test = ([*map(sw.read, sorted((folder / part).iterdir()))] for part in ("train", "test"))
    results, seconds = [], []
    for seed in seeds:
        began = time.perf_counter()
        sensor = sw.VirtualSensor.fit(train, task["inputs"], task["outputs"], seed=seed, **FITS[fit])
        seconds.append(time.perf_counter() - began)
        results.append(scores(sensor, test, task))
    figures = {"fit, s": float(np.median(seconds))}
    if predict:
        figures["predict, s"] = predict_seconds(sensor, train[0])
    shown = "  ".join(f"{name} {value:.1f}" for name, value in figures.items())
    print(f"{fit:8}{folder.name:21}{sensor.method:14}{shown}")
    errors = []
    for group in results[0]:
        error, ratio, flagged, inside, cases = np.median([result[group] for result in results], axis=0)
        errors.append(error)
        print(
            f"{'':8}{group:21}RMSE {error:<9.4g}damage ratio {ratio:.3f}  flagged {flagged:.1%}  "
            f"in interval {inside:.0f}/{cases:.0f}",
            flush=True,
        )
    return figures | {"RMSE": geometric_mean(errors)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--fits", nargs="+", choices=FITS, default=list(FITS))
    parser.add_argument("--predict", action="store_true")
    given = parser.parse_args()
    warnings.simplefilter("ignore", sw.StrainwiseWarning)
    x = np.random.default_rng(0).standard_normal(2000)  # A first fit loads or compiles the kernels.
    sw.VirtualSensor.fit([sw.Recording.from_arrays({"x": x, "y": x**3}, 1)], ["x"], ["y"], steps=10)
    names = given.sets or sorted(path.parent.name for path in given.folder.glob("*/task.json"))
    for fit in given.fits:
        found = [measure(given.folder / name, fit, given.seeds, given.predict) for name in names]
        means = (f"{key} {geometric_mean(own[key] for own in found):.4g}" for key in found[0])
        print(f"{fit:8}geometric means: {'  '.join(means)}")


if __name__ == "__main__":
    main()
