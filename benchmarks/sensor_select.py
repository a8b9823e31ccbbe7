"""`sensor select` on 32 candidates: simulated structures whose smallest set is known, and a measured bridge.

python benchmarks/sensor_select.py [../shared/data]
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

import strainwise as sw
from strainwise.simulate.posters import Poster

SAMPLES, CANDIDATES = 60_000, 32


def structure(kind: str, seed: int = 0) -> tuple[sw.Recording, object]:
    """Gauges that see mixtures of six loads, and the fewest of them that give the hot spot."""
    random = np.random.default_rng([seed, *kind.encode()])
    loads = lfilter([0.6], [1, -0.8], random.standard_normal((10, SAMPLES)))
    gauges = random.standard_normal((CANDIDATES, 6)) @ loads[:6]
    gauges += 0.3 * random.standard_normal(gauges.shape) * (kind != "six loads")
    spot, fewest = 0.4 * loads[0], None
    if kind == "six loads":
        # Five gauges leave an error of about a quarter, which may or may not pass.
        spot, fewest = lfilter([0.3], [1, -1.2, 0.6], loads[:6], axis=1), "5 or 6"
        spot = sum(np.roll(own, 3 * k) for k, own in enumerate(spot))
    elif kind == "difference":
        gauges[7], gauges[21] = 200 * loads[6] + loads[7], 200 * loads[6]
        spot, fewest = 0.15 * loads[0] + loads[7], 2
    elif kind == "product":
        gauges[4], gauges[30] = loads[6], loads[7]
        spot, fewest = np.tanh(loads[6]) * np.tanh(loads[7]), 2
    elif kind == "unmeasured load":
        spot = loads[0] + loads[9]
    arrays = {f"gauge_{k}": own + 0.003 * random.standard_normal(SAMPLES) for k, own in enumerate(gauges)}
    return sw.Recording.from_arrays(arrays | {"spot": spot}, 200), fewest


def timed(title: str, recordings: object, output: str) -> None:
    began = time.perf_counter()
    result = sw.select_inputs(recordings, ["*"], [output])
    networks = sum(own.network_tried for own in result.sets)
    seconds = time.perf_counter() - began
    print(f"{title}: {seconds:.0f} s, {len(result.sets)} sets, {networks} with networks. {result.headline()}")


def main() -> None:
    warnings.simplefilter("ignore", sw.StrainwiseWarning)
    for kind in ("six loads", "difference", "product", "unmeasured load"):
        recording, fewest = structure(kind)
        timed(f"{kind} (the fewest: {fewest})", recording, "spot")
    timed("a rig with eight posts", Poster.draw(0, 8).noise(), "strut_1")
    for data in sys.argv[1:]:
        folder = Path(data) / "events" / "waterloo_bridge" / "train"
        timed("waterloo_bridge", folder, sw.read(sw.io.expand(folder)[0]).names[0])


if __name__ == "__main__":
    main()
