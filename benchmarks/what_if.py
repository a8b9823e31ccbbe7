"""Compare the predicted gain of a ban or a weight limit with a simulation in which those vehicles stay away.

Usage: what_if.py [BRIDGES]. Each bridge is simulated, with two lanes, a classifier and a weighing model.
"""

import sys
import tempfile
import warnings
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

import strainwise as sw
from strainwise.monitor import monitor, summarise
from strainwise.simulate.weighing import Bridge

SECONDS, BANNED, TONNES = 300, "articulated", 36
SITE = """files = "*.parquet"
classifier = "../vehicles.model"
weighing = "../weights.model"
hot_spot = [{name = "weld", channel = "weld", scale = 0.21, curve = "m=3,range=71,cycles=2e6"}]
"""


def week(bridge, folder, stays):
    folder.mkdir()
    for hour in range(0, 7 * 24, 5):
        random = np.random.default_rng([bridge.seed, hour])
        slots = [
            (lane, time + random.uniform(0, 4))
            for lane in (0, 1)
            for time in range(5, SECONDS - 10, 7 + 6 * lane)
        ]
        crossings = sorted((bridge.vehicle(random, *slot) for slot in slots), key=lambda each: each.time)
        start = datetime(2026, 3, 2) + timedelta(hours=hour)
        recording, _ = bridge.record([*filter(stays, crossings)], SECONDS, hour, name="run", start=start)
        sw.write(recording, folder / f"{hour}.parquet")
    (folder / "site.toml").write_text(SITE)
    monitor(folder / "site.toml")
    return folder / "site.toml"


def main():
    warnings.simplefilter("ignore", sw.StrainwiseWarning)
    print("bridge  measure            years gained  in the simulation  ratio  damage shared")
    for seed in range(int(sys.argv[1]) if len(sys.argv) > 1 else 3):
        bridge = Bridge.random(seed) if seed else Bridge()
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            sw.Weigher.fit(*bridge.calibration(), bridge.gauges, bridge.lanes).save(folder / "weights.model")
            classifier = sw.Classifier.fit(
                *bridge.traffic(3600, 1, vehicles_per_hour=900), features="waveform"
            )
            classifier.save(folder / "vehicles.model")
            site = week(bridge, folder / "all", lambda _: True)
            for number, (measure, stays) in enumerate(
                [
                    ({"ban": [BANNED]}, lambda each: each.label != BANNED),
                    ({"weight_limit": TONNES}, lambda each: sum(each.loads) <= TONNES * 9.80665),
                ]
            ):
                spot = summarise(site, **measure).hot_spots[0]
                gain = (
                    summarise(week(bridge, folder / str(number), stays)).hot_spots[0].life.years
                    - spot.life.years
                )
                print(
                    f"{seed:6}  {spot.what_if.measure:24} {spot.years_gained:8.3g}  {gain:8.3g}  "
                    f"{spot.years_gained / gain:6.3f}  {spot.detail.shared / spot.damage:6.1%}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
