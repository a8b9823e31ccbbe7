"""Event F1 on the labelled test sets: the default fit, and the paper's recipe given the same time.

Usage: python classifier_accuracy.py DATA_FOLDER [SET...]. All three sets take about ten minutes.
"""

import sys
import time
import warnings
from pathlib import Path

import strainwise as sw
from strainwise.io import expand

INPUTS = {
    "simulated_bridge": ["girder", "deck_a", "deck_b", "acceleration"],
    "hapt": None,
    "waterloo_bridge": None,
}
ROW = "{:17} {:6} {:8} {:>6} {:>8} {:>8} {:>9} {:>6} {:>5} {:>7}"


def fit_and_score(folder: Path, **settings: object) -> float:
    train, test = ([sw.read(path) for path in expand([str(folder / part)])] for part in ("train", "test"))
    began = time.perf_counter()
    model = sw.Classifier.fit(
        train, sw.read_events(folder / "train_labels.csv"), INPUTS[folder.name], **settings
    )
    seconds = time.perf_counter() - began
    scores = model.evaluate(test, sw.read_events(folder / "test_labels.csv"))
    right = f"{sum(score.found for score in scores.per_class)}/{len(scores.labels)}"
    worst = min(score.f1 for score in scores.per_class if score.labelled)
    cells = (
        f"{seconds:.0f}",
        f"{scores.macro_f1:.4f}",
        f"{worst:.3f}",
        right,
        scores.missed,
        scores.false_alarms,
    )
    names = (folder.name, model.description.settings.recipe, model.features.kind)
    print(ROW.format(*names, *cells, f"{scores.sample_accuracy:.2%}"), flush=True)
    return seconds


def main(data: str, *sets: str) -> None:
    warnings.simplefilter("ignore", sw.StrainwiseWarning)
    header = (
        "set",
        "recipe",
        "features",
        "fit, s",
        "macro F1",
        "worst F1",
        "right",
        "missed",
        "false",
        "samples",
    )
    print(ROW.format(*header))
    for name in sets or INPUTS:
        seconds = fit_and_score(Path(data) / "events" / name)
        fit_and_score(Path(data) / "events" / name, recipe="paper", minutes=seconds / 60)


if __name__ == "__main__":
    main(*sys.argv[1:])
