"""Accuracy and speed of weigh-in-motion, and of passages without labels. All traffic is simulated.

Usage: python weighing.py DATA_FOLDER. Settings were chosen on two_lane_bridge's train folder and on simulated
bridges with seeds below 100. Its test folder and the seeds here only score.
"""

import json
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import best_seconds

import strainwise as sw
from strainwise.results import Percent, Table
from strainwise.simulate.weighing import Bridge
from strainwise.wim import WeighingScores, is_doubtful

HEADER = ["site", "lorries", "within 5 %", "within 8 %", "median error", "bias", "right axles"]
HEADER += ["speed within 2 %", "doubtful", "over 10 %, unmarked"]


def row(site: str, scores: WeighingScores) -> list[object]:
    """A missed vehicle counts as wrong."""
    errors = np.array([abs(w.weight / sum(k.axle_loads) - 1) if w else np.inf for k, w in scores.pairs])
    marked = np.array([not w or is_doubtful(w) for _, w in scores.pairs])
    speeds = [bool(w) and abs(w.speed / k.speed - 1) <= 0.02 for k, w in scores.pairs]
    figures = scores.as_dict()
    shares = [
        np.mean(errors <= 0.05),
        np.mean(errors <= 0.08),
        np.median(errors),
        figures["gross_weight"]["bias"],
    ]
    shares += [figures["right_axles"], np.mean(speeds)]
    return [site, len(errors), *map(Percent, shares), figures["doubtful"], np.sum((errors > 0.1) & ~marked)]


def found_without_labels(recordings: object, vehicles: sw.Events) -> str:
    """One to one, by an overlap of at least half of the union."""
    left, lorries = list(sw.passages(recordings)), [v for v in vehicles if sum(v.axle_loads) > 75]
    before = len(left)
    for v in lorries:
        shares = [
            (min(p.end, v.end) - max(p.start, v.start)) / (max(p.end, v.end) - min(p.start, v.start))
            if p.file == v.file
            else 0
            for p in left
        ]
        if max(shares) >= 0.5:
            del left[int(np.argmax(shares))]
    return f"{before - len(left)} of {len(lorries)}"


def as_weighed_on_site(vehicles: sw.Events, seed: int) -> list[sw.Event]:
    """Rough times, and errors of 2 % in a weight, 4 % in an axle load and 3 cm in a spacing."""
    random = np.random.default_rng(seed)
    return [
        replace(
            v,
            start=max(v.start + random.uniform(-0.4, 0.2), 0),
            end=v.end + random.uniform(-0.2, 0.4),
            speed=None,
            weight=None,
            axle_loads=tuple(
                random.normal(1, 0.02) * random.normal(v.axle_loads, 0.04 * np.array(v.axle_loads))
            ),
            spacings=tuple(random.normal(v.spacings, 0.03)),
        )
        for v in vehicles
    ]


def main(data: str) -> None:
    warnings.simplefilter("ignore", sw.StrainwiseWarning)  # Lorries pass in the slabs' undeclared lane.
    folder = Path(data) / "weighing" / "two_lane_bridge"
    task, truth = json.loads((folder / "task.json").read_text()), sw.read_events(folder / "test_labels.csv")
    model = sw.Weigher.fit(folder / "calibration", folder / "calibration_labels.csv", **task)
    scores = model.evaluate(folder / "test", truth)
    print(
        f"{scores!r}\n\nPassages without labels find {found_without_labels(folder / 'test', truth)} lorries."
    )
    seconds = sum(recording.duration for recording in sw.io.as_recordings(folder / "test"))
    for name, work in (("Weighing", model.predict), ("Passages", sw.passages)):
        pace = seconds / best_seconds(lambda work=work: work(folder / "test"))
        print(f"{name}, from the files: {pace:,.0f} times real time")

    rows = [row("two_lane_bridge", scores)]
    for seed in range(101, 106):
        bridge = Bridge.random(seed)
        model = sw.Weigher.fit(*bridge.calibration(seed), bridge.gauges, bridge.lanes)
        traffic = bridge.traffic(1800, seed)
        spans, ways = "+".join(f"{span:.0f}" for span in bridge.spans), len(set(bridge.directions))
        rows.append(row(f"{spans} m, {bridge.rate:.0f} Hz, {ways}-way", model.evaluate(*traffic)))
        print(f"{rows[-1][0]}: passages without labels find {found_without_labels(*traffic)} lorries.")
    pairs = []
    for seed in range(201, 211):
        slab = Bridge.random(seed, slab=True)
        files, known = slab.triggered(8, 2 * seed)
        model = sw.Weigher.fit(files, as_weighed_on_site(known, seed), slab.gauges, slab.lanes[:1])
        scores = model.evaluate(*slab.triggered(100, 2 * seed + 1))
        rows.append(row(f"slab of {slab.spans[0]:.1f} m, triggered", scores))
        pairs += scores.pairs
    print(f"\n{Table(HEADER, [*rows, row('all slabs', WeighingScores(pairs))])}")


if __name__ == "__main__":
    main(*sys.argv[1:])
