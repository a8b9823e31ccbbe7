import warnings

import numpy as np
import pytest
from scipy.signal import lfilter

import strainwise as sw

RATE = 100.0


class Bench:
    """A simulated rig with two drives and three responses. It is linear unless it has a `cubic` part."""

    drives, responses = ("left", "right"), ("force", "strain", "speed")

    def __init__(self, cubic=0.0, preload=0.0):
        self.cubic, self.preload = cubic, preload

    def table(self, recording, names=None):
        return np.stack([recording[name] for name in names or recording.names], axis=1)

    def drive(self, seed=1, samples=1500, level=0.7, band=(0, 20), faded=True):
        random, hertz = np.random.default_rng(seed), np.fft.rfftfreq(samples, 1 / RATE)[:, None]
        lines = np.fft.rfft(random.standard_normal((samples, 2)), axis=0)
        noise = np.fft.irfft(lines * (hertz >= band[0]) * (hertz < band[1]), samples, axis=0)
        rows = np.arange(samples)
        fade = np.sin(np.pi / 2 * (np.minimum(rows, rows[::-1]) / 50).clip(0, 1))[:, None] ** 2
        values = self.preload + level * noise / noise.std(0) * (fade if faded else 1)
        arrays = dict(zip(self.drives, values.T, strict=True))
        return sw.Recording.from_arrays(arrays, RATE, units=dict.fromkeys(arrays, "mm"), name="drive")

    def play(self, drive, gain=1.0, name="response"):
        left, right = (gain * (drive[own] - self.preload) for own in self.drives)
        one = lfilter([0, 0.5], [1, -1.1, 0.6], left + 0.3 * right)
        other = lfilter([0, 0.6], [1, -0.4], right - 0.2 * left)
        one = one + self.cubic * one**3
        arrays = {"force": 5 + one, "strain": 100 * (other - 0.5 * one), "speed": np.diff(other, prepend=0)}
        random = np.random.default_rng(int(1e6 * np.abs(left).sum()))
        noisy = {key: a + 0.002 * a.std() * random.standard_normal(len(a)) for key, a in arrays.items()}
        return self.recording(noisy, name)

    def recording(self, arrays, name="response"):
        units = {"force": "kN", "strain": "µm/m", "speed": "m/s"}
        return sw.Recording.from_arrays(arrays, RATE, units={key: units[key] for key in arrays}, name=name)

    def fit(self, drive=None, **settings):
        drive = drive or self.drive(0, 8200, 1.0, faded=False)
        run = sw.Recording(drive.channels + self.play(drive).channels)
        with warnings.catch_warnings(action="ignore", category=sw.StrainwiseWarning):
            return sw.VirtualSensor.fit(run, self.drives, self.responses, **{"method": "frf"} | settings)

    def error(self, response, target):
        ours, theirs = (self.table(own, self.responses) for own in (response, target))
        return float((np.sqrt(np.mean((ours - theirs) ** 2, axis=0)) / theirs.std(0)).mean())

    def iterate(self, model, target, runs, play=None, **settings):
        """The drives, the responses and the result that follows them."""
        drives, responses = [], []
        while True:
            result = sw.next_drive(model, target, drives=drives, responses=responses, **settings)
            if len(drives) == runs:
                return drives, responses, result
            drives.append(result.drive)
            responses.append((play or self.play)(result.drive))


@pytest.fixture(scope="session")
def linear():
    return Bench()


@pytest.fixture(scope="session")
def frf(linear):
    return linear.fit()


@pytest.fixture(scope="session")
def bench():
    return Bench(cubic=0.02)


@pytest.fixture(scope="session")
def model(bench):
    """An FRF that misses the rig's cubic part."""
    return bench.fit()


@pytest.fixture(scope="session")
def target(bench):
    return bench.play(bench.drive(), name="target")


@pytest.fixture(scope="session")
def played(bench, model, target):
    return bench.iterate(model, target, 2)
