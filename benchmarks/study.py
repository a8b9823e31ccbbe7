"""How soon the default search reaches the validation F1 of the paper's plan, on the simulated bridge.

The paper's 33 fits share a time budget here. They run twice: with the paper's recipe, and with ours, which
tells the gain of the search from that of the recipe. The paper's recipe learns almost nothing in the few
seconds that the default budget leaves each fit: for a fair figure on that row, give --minutes 60.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import strainwise as sw
from strainwise.study import classifier_study

INPUTS = ["girder", "deck_a", "deck_b", "acceleration"]


def main(data: Path, minutes: float, hours: int) -> None:
    folder = data / "events" / "simulated_bridge"
    recordings = [sw.read(path, INPUTS) for path in sorted((folder / "train").iterdir())[:hours]]
    labels = sw.read_events(folder / "train_labels.csv")
    labels = sw.Events(event for recording in recordings for event in labels.of(recording))
    sw.Classifier.fit(recordings[:1], labels, features="both", steps=2)  # Compiles the kernels.

    def run(**options):
        with tempfile.TemporaryDirectory() as store:
            return classifier_study(recordings, labels, store=store, **options)

    search = run(minutes=minutes / 2)
    studies = {
        "default search": search,
        "paper's plan": run(plan="paper", minutes=minutes),
        "paper's plan, our recipe": run(plan="paper", minutes=minutes, recipe="tuned", features="waveform"),
    }
    print(f"{'':<26}{'fits':>5}{'seconds':>9}{'F1':>7}{'the search had that F1 after':>31}")
    for name, study in studies.items():
        f1, seconds = study.best.scores["f1"], study.fits[-1].elapsed
        reached = next((fit.elapsed for fit in search.fits if fit.scores["f1"] >= f1), None)
        when = "never" if reached is None else f"{reached:.0f} s ({reached / seconds:.0%})"
        print(f"{name:<26}{len(study.fits):>5}{seconds:>9.0f}{f1:>7.3f}{when:>31}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds events/simulated_bridge")
    parser.add_argument("--minutes", type=float, default=2.0, help="for each paper plan; the search has half")
    parser.add_argument("--hours", type=int, default=2, help="of recordings, from 1 to 6")
    warnings.simplefilter("ignore", sw.StrainwiseWarning)
    main(**vars(parser.parse_args()))
