"""How often vehicles of no known class are `unknown`, how often others are, and what slow traffic gives.

Usage: python classifier_unknown.py DATA_FOLDER [CLASS...]. Each class that is left out of the simulated
bridge's training takes a default fit, and all of them about ten minutes.
"""

import sys
import warnings
from dataclasses import replace
from pathlib import Path

import strainwise as sw
from strainwise.simulate import bridge

ROW = "{:32} {:>14} {:>16} {:>9}"


def show(name, scores):
    unseen = [score for score in scores.per_class if score.label in scores.unseen]
    known = [label for label in scores.labels if label.label not in scores.unseen]
    doubted = [m for m in scores.mistakes if m.label and m.prediction and m.prediction.label == "unknown"]
    right = f"{sum(score.found for score in unseen)}/{sum(score.labelled for score in unseen)}"
    print(ROW.format(name, right, f"{len(doubted)}/{len(known)}", f"{scores.known_macro_f1:.4f}"), flush=True)


def main(data, *classes):
    warnings.simplefilter("ignore", sw.StrainwiseWarning)
    print(ROW.format("", "unseen: unknown", "others: unknown", "known F1"))
    folder = Path(data) / "weighing" / "two_lane_bridge"
    model = sw.Classifier.fit(folder / "train", folder / "train_labels.csv")
    show("two lanes, cranes, low loaders", model.evaluate(folder / "test", folder / "test_labels.csv"))

    model = sw.Classifier.fit(*bridge.traffic(7200, seed=301), bridge.INPUTS)
    rare = dict.fromkeys(bridge.RARE_CLASSES, 0.01)
    show("our simulator's rare classes", model.evaluate(*bridge.traffic(7200, seed=302, shares=rare)))
    for speed in (0.7, 0.5, 0.25, 0.125):
        for per_hour in (150, 1500):
            recording, labels = bridge.traffic(1800, seed=303, speed=speed, vehicles_per_hour=per_hour)
            found = model.predict(recording)
            counts = (
                f"{len(labels)} vehicles, {len(found)} passages, {found.counts().get('unknown', 0)} unknown"
            )
            print(f"  speed x {speed}: {counts}", flush=True)

    folder = Path(data) / "events" / "simulated_bridge"
    for name in classes or bridge.CLASSES:
        labels = sw.read_events(folder / "train_labels.csv")
        left = [replace(event, label="unknown") if event.label == name else event for event in labels]
        model = sw.Classifier.fit(folder / "train", left, bridge.INPUTS)
        show(f"simulated bridge, no {name}", model.evaluate(folder / "test", folder / "test_labels.csv"))


if __name__ == "__main__":
    main(*sys.argv[1:])
