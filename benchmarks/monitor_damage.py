"""The monitor's damage on simulated_bridge: `weld` predicted from the other channels, and measured.

Usage: monitor_damage.py DATA_FOLDER [MODEL_FOLDER]. Models that the second folder lacks are fitted with
default settings, which takes minutes, and kept there.
"""

import sys
import tempfile
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import strainwise as sw
from strainwise.io import read_pieces
from strainwise.monitor import monitor, summarise

INPUTS = ["girder", "deck_a", "deck_b", "acceleration"]
SPOT = '[[hot_spot]]\nname = "{}"\nchannel = "weld"\nscale = 0.21\ncurve = "en1993:71"\n'


def fit_models(data, models):
    train = [sw.read(path) for path in sorted((data / "train").iterdir())]
    if not (models / "vehicles.model").exists():
        labels = sw.read_events(data / "train_labels.csv")
        sw.Classifier.fit(train, labels, INPUTS).save(models / "vehicles.model")
    if not (models / "weld.model").exists():
        sw.VirtualSensor.fit(train, INPUTS, ["weld"]).save(models / "weld.model")


def booked(data, models, folder, samples):
    """The summary with the test files following each other, cut into files of so many samples."""
    folder.mkdir()
    start = datetime(2026, 3, 2, 9)
    for path in sorted((data / "test").iterdir()):
        for piece in read_pieces(path, rows=samples):
            channels = tuple(replace(channel, starts=((0, 0.0),)) for channel in piece.channels)
            sw.write(sw.Recording(channels, start=start), folder / f"{start:%H%M%S}.parquet")
            start += timedelta(seconds=len(channels[0].values) / piece.rate)
    (folder / "site.toml").write_text(
        f"files = '*.parquet'\nclassifier = '{models / 'vehicles.model'}'\n"
        f"{SPOT.format('measured')}{SPOT.format('predicted')}sensor = '{models / 'weld.model'}'\n"
    )
    assert not monitor(folder / "site.toml").set_aside
    return summarise(folder / "site.toml")


def main():
    data = Path(sys.argv[1]) / "events" / "simulated_bridge"
    with tempfile.TemporaryDirectory() as scratch:
        models = Path(sys.argv[2] if len(sys.argv) > 2 else scratch).resolve()
        models.mkdir(exist_ok=True)
        fit_models(data, models)
        whole, cut = (booked(data, models, Path(scratch, str(n)), n) for n in (360_000, 23_457))
    measured, predicted = whole.hot_spots
    print(f"{'':14} {'measured':>10} {'predicted':>10} {'off by':>8}")
    error = predicted.damage / measured.damage - 1
    print(f"{'damage':14} {measured.damage:10.3e} {predicted.damage:10.3e} {error:+8.1%}")
    for name in measured.by_class:
        one, other = (spot.by_class[name] / spot.damage for spot in whole.hot_spots)
        print(f"{name:14} {one:10.1%} {other:10.1%} {100 * (other - one):+8.2f} points")
    print("The sensor's interval on damage: {:.2f} to {:.2f} times the predicted.".format(*predicted.factors))
    changes = (abs(b.damage / a.damage - 1) for a, b in zip(whole.hot_spots, cut.hot_spots, strict=True))
    print("Cut into 32 files, not 2, the two damages change by {:.0e} and {:.0e},".format(*changes), end=" ")
    print(f"and the counts by {sum(abs(n - cut.vehicles[c]) for c, n in whole.vehicles.items())} vehicles.")


if __name__ == "__main__":
    main()
