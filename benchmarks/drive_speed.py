"""Time three rounds of `drive`, as a call and as a command, on a simulated rig with eight drives.

python benchmarks/drive_speed.py [--model FILE] [--seconds 30 300]

The sensor is a default fit from the eight drives to eight forces, on five minutes of noise at 204.8 Hz.
`--model` keeps it for another time.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import strainwise as sw
from strainwise.simulate.posters import Poster


def timed(job: Callable[[], object]) -> tuple[object, str]:
    before, result, after = os.times(), job(), os.times()
    return result, f"{after.elapsed - before.elapsed:.1f} s ({sum(after[:4]) - sum(before[:4]):.1f} s of CPU)"


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", type=Path)
parser.add_argument("--seconds", type=float, nargs="+", default=[30, 300])
options, rig = parser.parse_args(), Poster.draw(0, 8)
warnings.simplefilter("ignore", sw.StrainwiseWarning)
with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    if not (path := options.model or folder / "rig.model").exists():
        sw.VirtualSensor.fit(rig.noise(300), rig.drives, ["strut_*"]).save(path)
    model = sw.load(path)
    print(model.reason)
    for seconds in options.seconds:
        sw.write(target := rig.target(seconds), folder / "target.rsp")
        drives, responses = [], []
        command = [
            sys.executable,
            "-m",
            "strainwise",
            "drive",
            path.absolute(),
            "target.rsp",
            "-o",
            "next.drv",
        ]
        for run in (1, 2, 3):
            result, took = timed(partial(sw.next_drive, model, target, drives=drives, responses=responses))
            print(f"{seconds:g} s, round {run}: {took}. {result.headline()}", flush=True)
            if run < 3:
                drives.append(result.drive)
                responses.append(rig.play(result.drive))
                sw.write(drives[-1], folder / f"{run}.drv")
                sw.write(responses[-1], folder / f"{run}.rsp")
                command += ["--drives", f"{run}.drv", "--responses", f"{run}.rsp"]
        _, took = timed(partial(subprocess.run, command, cwd=folder, check=True, capture_output=True))
        print(f"{seconds:g} s, round 3 as a command: {took}", flush=True)
