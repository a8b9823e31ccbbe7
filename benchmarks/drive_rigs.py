"""`drive` against the best-tuned classical iteration, on simulated rigs with random parameters.

python benchmarks/drive_rigs.py [--models FOLDER] [--first 0] [--rigs 12] [--data ../shared/data]

Seeds from 100 on chose the settings, and those from 0 on only score. Each rig gets a default `sensor fit` on
two minutes of noise, and a target of 30 s. `--models` keeps the fits for another time. With `--data`, it also
recovers the input of the Silverbox's multisine test from its output.
"""

import argparse
import itertools
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from scipy import signal

import strainwise as sw
from strainwise.results import Percent, Table
from strainwise.simulate.posters import RATE, Poster

POSTS = (2, 1, 2, 4)
RUNS, MOST_RUNS, GOAL = 8, 30, 0.05
# Gain, regularisation and top frequency. The best for each rig is found with hindsight, which no user has.
SETTINGS = list(itertools.product((0.3, 0.5, 0.7, 0.85, 1.0), (1e-4, 1e-3, 1e-2, 1e-1), (25, 40)))


def table(recording: sw.Recording, names: list[str]) -> np.ndarray:
    return np.stack([recording[name] for name in names], axis=1)


def error(response: np.ndarray, target: np.ndarray) -> float:
    return float(np.mean(np.sqrt(np.mean((response - target) ** 2, axis=0)) / target.std(0)))


def damage_ratios(response: np.ndarray, target: np.ndarray) -> np.ndarray:
    ours, theirs = (np.apply_along_axis(sw.fatigue.pseudo_damage, 0, own) for own in (response, target))
    return ours / theirs


def fitted(path: Path, fit: Callable[[], sw.VirtualSensor]) -> sw.VirtualSensor:
    if not path.exists():
        fit().save(path)
    return sw.VirtualSensor.load(path)


def ours(rig: Poster, model: sw.VirtualSensor, target: sw.Recording) -> Iterator[np.ndarray]:
    drives, responses = [], []
    for _ in range(RUNS):
        drives.append(sw.next_drive(model, target, drives=drives, responses=responses).drive)
        responses.append(rig.play(drives[-1]))
        yield table(responses[-1], rig.responses)


def classical(rig: Poster, target: np.ndarray) -> float:
    """The fewest runs to `GOAL` with any setting of the inverse FRF."""
    noise, size = rig.noise(), 2 * len(target)
    x, y = table(noise, rig.drives).T, table(noise, rig.responses).T / target.std(0)[:, None]
    (grid, inputs), (_, cross) = (signal.csd(x[None], own[:, None], RATE, nperseg=1024) for own in (x, y))
    h1 = cross.transpose(2, 0, 1) @ np.linalg.inv(inputs.transpose(2, 0, 1))
    hertz = np.fft.rfftfreq(size, 1 / RATE)
    frf = np.apply_along_axis(lambda line: np.interp(hertz, grid, line), 0, h1)
    normal, fewest = frf.conj().swapaxes(1, 2) @ frf, np.inf
    for gain, ridge, top in SETTINGS:
        band = (hertz > 0.25) & (hertz < top)
        floor = ridge * np.median(np.abs(normal[band, 0, 0])) * np.eye(len(x))
        inverse = np.linalg.solve(normal + floor, frf.conj().swapaxes(1, 2)) * band[:, None, None]
        drive, response = np.zeros((len(target), len(x))), np.zeros(target.shape)
        for run in range(1, MOST_RUNS + 1):
            lines = np.fft.rfft((target - response) / target.std(0), size, axis=0)
            drive += gain * np.fft.irfft(np.einsum("fdr,fr->fd", inverse, lines), axis=0)[: len(target)]
            played = rig.play(sw.Recording.from_arrays(dict(zip(rig.drives, drive.T, strict=True)), RATE))
            now = error(response := table(played, rig.responses), target)
            fewest = min(fewest, run if now < GOAL else np.inf)
            if now > 1 or run >= fewest:
                break
    return fewest


def silverbox(data: Path, models: Path) -> None:
    folder = data / "sensing" / "silverbox"
    model = fitted(models / "silverbox.model", lambda: sw.VirtualSensor.fit(folder / "train", ["u"], ["y"]))
    test, began = sw.read(folder / "test" / "multisine.parquet"), time.perf_counter()
    found, inner = sw.next_drive(model, test.select(["y"])).drive["u"], slice(50, -50)
    print(
        f"Silverbox: the input to {error(found[inner], test['u'][inner]):.2%} without 50 samples at each "
        f"end, and {error(found, test['u']):.2%} with them, in {time.perf_counter() - began:.0f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--rigs", type=int, default=12)
    parser.add_argument("--data", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore", sw.StrainwiseWarning)
    with tempfile.TemporaryDirectory() as scratch:
        models, rows = options.models or Path(scratch), []
        for seed in range(options.first, options.first + options.rigs):
            rig = Poster.draw(seed, POSTS[seed % len(POSTS)])
            model = fitted(
                models / f"rig{seed}.model",
                lambda rig=rig: sw.VirtualSensor.fit(rig.noise(), rig.drives, rig.responses),
            )
            target = table(rig.target(), rig.responses)
            responses = list(ours(rig, model, rig.target()))
            errors = np.array([error(response, target) for response in responses])
            ratios = np.array([damage_ratios(response, target) for response in responses])
            needed = 1 + np.argmax(errors < GOAL) if errors.min() < GOAL else np.inf
            own = error(table(model.predict(rig.road(), least_squares=True), rig.responses), target)
            shares = map(Percent, (own, *errors[[0, 1, 2, -1]], np.abs(ratios[2] - 1).max()))
            rows.append(
                [
                    seed,
                    len(rig.drives),
                    *shares,
                    ratios[0].max(),
                    ratios.max(),
                    needed,
                    classical(rig, target),
                ]
            )
            print(*rows[-1], file=sys.stderr)
        if rows:
            medians = np.median(np.array(rows)[:, 2:], axis=0)
            rows.append(["median", None, *map(Percent, medians[:6]), *medians[6:]])
            header = [
                "rig",
                "posts",
                "model",
                "run 1",
                "run 2",
                "run 3",
                f"run {RUNS}",
                "damage off in run 3",
            ]
            print(Table([*header, "damage in run 1", "in any run", "runs to 5 %", "inverse FRF"], rows))
        if options.data:
            silverbox(options.data, models)


if __name__ == "__main__":
    main()
