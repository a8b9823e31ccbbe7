"""Speed and memory of `classifier predict` on an hour and on a day of simulated traffic.

Usage: python classifier_predict.py DATA_FOLDER [MODEL]. Without a model, briefly trained ones of the default
size stand in, one for each kind of features: training changes the weights, not the work.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import strainwise as sw

INPUTS = ["girder", "deck_a", "deck_b", "acceleration"]


def measure(model: str, warm_up: str, file: str) -> None:
    """Runs in a process of its own. A first, short file takes the start-up."""
    from strainwise.cli import app

    for path in (warm_up, file):
        began = time.perf_counter()
        app(["classifier", "predict", model, path, "-o", f"{path}.csv"], standalone_mode=False)
    print(time.perf_counter() - began, _peak_megabytes())


def _peak_megabytes() -> float:
    status = Path("/proc/self/status")  # On Linux, getrusage would report the parent's peak.
    if status.exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main(data: str, model: str | None = None) -> None:
    folder = Path(data) / "events" / "simulated_bridge"
    hours = [sw.read(path, INPUTS) for path in sorted((folder / "train").iterdir())]
    with tempfile.TemporaryDirectory() as scratch:
        files = {}
        for count in (0.01, 1, 24):
            arrays = {
                n: np.resize(np.concatenate([h[n] for h in hours]), round(count * 360_000)) for n in INPUTS
            }
            units = {channel.name: channel.unit for channel in hours[0].channels}
            files[count] = f"{scratch}/{count}.parquet"
            sw.write(sw.Recording.from_arrays(arrays, 100, units=units), files[count])
        models = [model] if model else [f"{scratch}/{kind}" for kind in ("waveform", "both")]
        for path in [] if model else models:
            labels = sw.read_events(folder / "train_labels.csv")
            sw.Classifier.fit(hours, labels, features=Path(path).name, steps=200).save(path)
        print(f"{'features':9} {'hours':>5} {'seconds':>8} {'x real time':>12} {'peak MB':>8}")
        for path in models:
            for count in (1, 24):
                command = [sys.executable, __file__, "--measure", path, files[0.01], files[count]]
                output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
                seconds, peak = map(float, output.split()[-2:])
                kind = sw.load(path).features.kind
                print(f"{kind:9} {count:5} {seconds:8.2f} {count * 3600 / seconds:12.0f} {peak:8.0f}")


if __name__ == "__main__":
    if sys.argv[1] == "--measure":
        measure(*sys.argv[2:])
    else:
        main(*sys.argv[1:])
