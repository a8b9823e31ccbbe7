"""Default classifiers on simulated bridges whose span, rate, noise, speeds, traffic and gauges are drawn.

Usage: python classifier_bridges.py choose|score [NAME=VALUE...]. It takes about three minutes.

`choose` and `score` are different bridges: try changes on the first, and only report the second. A NAME is
an argument of `Classifier.fit`, such as `layers=1`, or a constant in `classifier/training`, such as
`batches._WITH_NEIGHBOUR=0`. A constant or special case stays only if the error rises without it.
"""

import ast
import sys
import time
import warnings
from dataclasses import replace
from importlib import import_module

import numpy as np

import strainwise as sw
from strainwise.simulate import bridge

SEEDS = {"choose": range(100, 108), "score": range(200, 208)}
GAUGES = (bridge.INPUTS, ("girder", "deck_a"), ("girder", "deck_a", "deck_b"), ("deck_a", "deck_b"))
ROW = "{:>4} {:>4} {:>5} {:>5} {:>10} {:>6} {:>5} {:>6} {:>6} {:>6} {:>8} {:>7}"


def drawn(seed):
    """A bridge's settings, the speeds of its recordings, its gauges and the number of labels."""
    random = np.random.default_rng(seed)
    site = {
        "span": round(np.exp(random.uniform(np.log(10), np.log(60)))),
        "rate": (100, 50, 400, 200, 1000, 100, 250, 64)[seed % 8],
        "noise": round(np.exp(random.uniform(np.log(1.5), np.log(6))), 1),
        "vehicles_per_hour": round(random.uniform(500, 1800)),
        "variety": random.uniform(3, 4.5),
        "lanes": 2 if seed % 4 == 2 else 1,
    }
    speeds = random.uniform(0.65, 1.1) * np.geomspace(0.5 if seed % 3 == 0 else 1, 1, 3)
    gauges = GAUGES[seed // 2 % 4] + bridge.FAST_LANE_INPUTS * (site["lanes"] - 1)
    return site, speeds, gauges, int(random.uniform(120, 350))


def recorded(site, speeds, vehicles, seed):
    seconds = 3600 * vehicles / site["vehicles_per_hour"] / (0.5 + site["lanes"] / 2) / len(speeds)
    runs = [
        bridge.traffic(seconds, 10 * seed + n, name=f"{seed}-{n}", speed=s, **site)
        for n, s in enumerate(speeds)
    ]
    return [recording for recording, _ in runs], [event for _, labels in runs for event in labels]


def in_service(site, speeds, seed):
    """Traffic as in training, and as much that is denser and slower, on gauges whose gains have moved."""
    usual, labels = recorded(site, speeds, 750, seed + 1000)
    busier = site | {"vehicles_per_hour": 1.5 * site["vehicles_per_hour"]}
    later, more = recorded(busier, 0.85 * speeds, 750, seed + 2000)
    random = np.random.default_rng(seed)
    for recording in later:
        aged = (replace(c, values=c.values * random.normal(1, 0.05)) for c in recording.channels)
        usual.append(replace(recording, channels=tuple(aged)))
    return usual, labels + more


def main(part, *changes):
    warnings.simplefilter("ignore", sw.StrainwiseWarning)
    settings = {}
    for name, value in (change.split("=") for change in changes):
        module, _, constant = name.rpartition(".")
        if module:
            home = import_module(f"strainwise.classifier.training.{module}")
            getattr(home, constant)  # A mistyped name must not pass for a change without effect.
            setattr(home, constant, ast.literal_eval(value))
        else:
            settings[name] = value if value.isalpha() else ast.literal_eval(value)
    header = "span rate noise lanes speeds gauges labels steps fit,s F1 mistakes unknown"
    print(ROW.format(*header.split()))
    errors, times = [], []
    for seed in SEEDS[part]:
        site, speeds, gauges, count = drawn(seed)
        recordings, labels = recorded(site, speeds, count, seed)
        began = time.process_time()
        model = sw.Classifier.fit(recordings, labels, gauges, **settings)
        times.append(time.process_time() - began)
        scores = model.evaluate(*in_service(site, speeds, seed))
        errors.append(1 - scores.macro_f1)
        shares = (len(scores.mistakes), scores.predictions.counts().get("unknown", 0))
        row = (
            *(site[name] for name in ("span", "rate", "noise", "lanes")),
            f"{speeds[0]:.2f}-{speeds[-1]:.2f}",
        )
        row += (
            len(gauges),
            len(labels),
            model.description.steps,
            f"{times[-1]:.0f}",
            f"{scores.macro_f1:.4f}",
        )
        print(ROW.format(*row, *(f"{share / len(scores.labels):.2%}" for share in shares)), flush=True)
    # The floor keeps a bridge with one mistake in place of two from deciding the mean.
    error = np.exp(np.log(np.add(errors, 0.005)).mean()) - 0.005
    print(f"1 - macro F1 is {error:.4f} as a geometric mean. The fits took {sum(times):.0f} s of CPU.")


if __name__ == "__main__":
    main(*sys.argv[1:])
