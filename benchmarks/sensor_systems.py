"""Sensors on simulated systems with randomly drawn parameters.

    python benchmarks/sensor_systems.py write FOLDER      # 24 sets for sensor_accuracy.py
    python benchmarks/sensor_systems.py damage [METHOD]   # 20 systems with an unmeasured input

Seeds below 100 are for choosing settings. Those from 100 on, which are the default, only ever score.
"""

import argparse
import json
import warnings
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import strainwise as sw
from strainwise.simulate import systems

UNMEASURED, SKIP = "unmeasured input", 1000


def write(folder: Path, seeds: range) -> None:
    for kind in systems.KINDS.keys() - {UNMEASURED}:
        for seed in seeds:
            system, own = systems.draw(kind, seed), folder / f"{kind.replace(' ', '_')}_{seed}"
            for part, recording in (("train", system.train), ("test", system.test)):
                (own / part).mkdir(parents=True, exist_ok=True)
                sw.write(recording, own / part / "run.parquet")
            task = {"inputs": system.inputs, "outputs": system.outputs, "skip": SKIP}
            (own / "task.json").write_text(json.dumps(task | {"scale": 1, "unit": "as recorded"}))


def damage(method: str, seeds: range) -> None:
    rows = []
    print("seed  method        NRMSE  least squares  restored  90 % interval  verdict")
    for seed in seeds:
        system = systems.draw(UNMEASURED, seed)
        sensor = sw.VirtualSensor.fit(system.train, system.inputs, system.outputs, method=method)
        plain, ours = (
            sensor.evaluate(system.test, skip=SKIP, least_squares=choice).scores.channels[0]
            for choice in (True, False)
        )
        ratio, (low, high) = ours.damage_ratio, sensor.damage_interval["y0"]
        rows.append((plain.damage_ratio, ratio, 0.8 <= ratio <= 1.5, low <= 1 / ratio <= high))
        print(
            f"{seed:<6}{sensor.method:14}{plain.nrmse:<7.2f}{plain.damage_ratio:<15.2f}{ratio:<10.2f}"
            f"{low:.2f} to {high:<7.2f}{sensor.verdict['y0']}",
            flush=True,
        )
    before, after, near, inside = np.array(rows).T
    print(
        f"Geometric mean {geometric_mean(after):.2f}, by least squares {geometric_mean(before):.2f}. "
        f"Of {len(rows)}, {near.sum():.0f} lie within 0.8 to 1.5, and {inside.sum():.0f} in their interval."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=("write", "damage"))
    parser.add_argument("argument", nargs="?", metavar="FOLDER or METHOD")
    parser.add_argument("--seeds", nargs=2, type=int, metavar=("FIRST", "END"))
    given = parser.parse_args()
    warnings.simplefilter("ignore", sw.StrainwiseWarning)
    if given.job == "write":
        write(Path(given.argument or "systems"), range(*given.seeds or (100, 102)))
    else:
        damage(given.argument or "auto", range(*given.seeds or (100, 120)))
