"""`auto` against the FRF on simulated systems that are unlike the benchmark sets.

python benchmarks/sensor_systems.py [STEPS]
"""

import sys
import warnings
from collections.abc import Callable

import numpy as np
from scipy.signal import lfilter

import strainwise as sw

SAMPLES = 20_000
Signals = tuple[np.ndarray, np.ndarray]


def coloured(random: np.random.Generator, channels: int = 1) -> np.ndarray:
    return lfilter([0.44], [1, -0.9], random.standard_normal((channels, SAMPLES)))


def resonant(x: np.ndarray) -> np.ndarray:
    return lfilter([0, 0.1], [1, -1.8, 0.9], x)


def hysteresis(random: np.random.Generator) -> Signals:
    x, z = coloured(random), np.zeros(SAMPLES)
    for t, step in enumerate(np.diff(x[0]), 1):
        z[t] = np.clip(z[t - 1] + 2 * step - abs(step) * z[t - 1], -1.5, 1.5)
    return x, 0.3 * x[0] + z


def backlash(random: np.random.Generator) -> Signals:
    x, z = coloured(random), np.zeros(SAMPLES)
    for t in range(1, SAMPLES):
        z[t] = np.clip(z[t - 1], x[0, t] - 0.4, x[0, t] + 0.4)
    return x, resonant(z)


def integrator(random: np.random.Generator) -> Signals:
    x = lfilter([1, -1], [1, -0.995], coloured(random))
    return x, np.cumsum(x[0])


def heavy_noise(random: np.random.Generator) -> Signals:
    y = resonant((x := coloured(random))[0])
    return x, y + y.std() * random.standard_normal(SAMPLES)


def correlated_inputs(random: np.random.Generator) -> Signals:
    sources = coloured(random, 2)
    x = np.random.default_rng(0).standard_normal((16, 2)) @ sources + 0.02 * coloured(random, 16)
    return x, resonant(sources[0]) + sources[1] + 0.05 * random.standard_normal(SAMPLES)


def transients(random: np.random.Generator) -> Signals:
    blows = (random.random(SAMPLES) < 0.002) * 10 ** random.uniform(-2, 0, SAMPLES)
    x = np.convolve(blows, np.hanning(12), "same") + 1e-3 * random.standard_normal(SAMPLES)
    return x[None], resonant(x + 0.2 * x**2)


def recording(system: Callable[[np.random.Generator], Signals], seed: int) -> sw.Recording:
    random = np.random.default_rng(seed)
    x, y = system(random)
    y = y + 0.005 * y.std() * random.standard_normal(SAMPLES)
    return sw.Recording.from_arrays({f"x{k}": row for k, row in enumerate(x)} | {"y": y}, 100)


def main() -> None:
    warnings.simplefilter("ignore", sw.StrainwiseWarning)
    steps = int(sys.argv[1]) if sys.argv[1:] else None
    print("system             method           NRMSE    FRF's    ratio  damage ratio")
    for system in (hysteresis, backlash, integrator, heavy_noise, correlated_inputs, transients):
        train = recording(system, 0)
        sensor = sw.VirtualSensor.fit(train, train.names[:-1], ["y"], steps=steps)
        result = sensor.evaluate(recording(system, 1))
        ours, frf = result.scores.nrmse, result.frf.nrmse
        print(
            f"{system.__name__:19}{sensor.method:17}{ours:<9.4f}{frf:<9.4f}{ours / frf:<7.2f}"
            f"{result.scores.multi_rain_ratio:.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
