"""Seconds for whole commands, start-up included, on a minute and on ten hours of a simulated bridge."""

import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import best_seconds

import strainwise as sw
from strainwise.simulate import bridge

COMMANDS = (
    "--help",
    "info FILE",
    "convert FILE out.csv",
    "fatigue FILE --channels weld --curve en1993:71 --scale 0.21",
    "sensor predict weld.model FILE -o out.parquet",
    "sensor evaluate weld.model FILE",
    "classifier predict vehicles.model FILE -o passages.csv",
    "export weld.model -o weld.onnx",
)


def main(folder: Path) -> None:
    hour, labels = bridge.traffic(3600, 0)
    sw.VirtualSensor.fit(hour, bridge.INPUTS, ["weld"], method="hybrid-input", steps=300).save(
        folder / "weld.model"
    )
    sw.Classifier.fit([hour], labels, bridge.INPUTS, features="waveform", steps=300).save(
        folder / "vehicles.model"
    )
    for name, samples in (("minute", 6_000), ("hours", 3_600_000)):
        channels = tuple(replace(c, values=np.resize(c.values, samples)) for c in hour.channels)
        sw.write(replace(hour, channels=channels), folder / f"{name}.parquet")

    def seconds(command: str, file: str) -> float:
        words = [sys.executable, "-m", "strainwise", *command.replace("FILE", file).split()]
        return best_seconds(lambda: subprocess.run(words, cwd=folder, check=True, capture_output=True), 1)

    print(f"{'':62}minute  ten hours")
    for command in COMMANDS:
        long = f"{seconds(command, 'hours.parquet'):11.2f}" if "FILE" in command else ""
        print(f"{command:62}{seconds(command, 'minute.parquet'):6.2f}{long}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
