import numpy as np
import pytest

import strainwise as sw
from strainwise.simulate import bridge


@pytest.fixture(scope="session")
def traffic():
    """Ten minutes that no model was fitted on."""
    return bridge.traffic(600, seed=2, name="monday.parquet", vehicles_per_hour=1200)


@pytest.fixture(scope="session")
def vehicles():
    recording, labels = bridge.traffic(2400, seed=1, vehicles_per_hour=1500)
    return sw.Classifier.fit([recording], labels, bridge.INPUTS, features="waveform", layers=1, steps=700)


@pytest.fixture(scope="session")
def bursts():
    """Make a recording of one channel in which each class is a shape, given as a function of time."""

    def make(shapes, count=40, seed=0, rate=100.0, duration=0.5, gap=1.0, name="run.csv"):
        random = np.random.default_rng(seed)
        time = np.arange(round((count * (1.2 * duration + 1.5 * gap) + 1) * rate)) / rate
        values, labels, end = random.normal(0, 0.05, len(time)), [], 0.5
        for number in random.permutation(count):
            label = list(shapes)[number % len(shapes)]
            start = end + gap * random.uniform(0.5, 1.5)
            end = start + duration * random.uniform(0.8, 1.2)
            inside = (time >= start) & (time < end)
            values[inside] += shapes[label](time[inside] - start, end - start)
            labels.append(sw.Event(name, start, end, label))
        values = values[: round((end + gap + 0.1) * rate)]
        return sw.Recording.from_arrays({"x": values}, rate, name=name), sw.Events(labels)

    return make


@pytest.fixture(scope="session")
def humps():
    return {
        "up": lambda time, duration: np.sin(np.pi * time / duration),
        "down": lambda time, duration: -np.sin(np.pi * time / duration),
    }
