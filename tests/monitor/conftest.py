from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import strainwise as sw
from strainwise.monitor import monitor, summarise

CURVE = "m=3,range=100,cycles=2e6"


@dataclass
class Archive:
    """A site in a folder of its own. Sample 0 is five minutes before a full hour."""

    folder: Path
    rate: float = 20.0
    start: datetime = datetime(2026, 3, 2, 9, 55)

    @property
    def site(self):
        return self.folder / "site.toml"

    def describe(self, top="", spot="", curve=CURVE, channel="weld"):
        (self.folder / "in").mkdir(parents=True, exist_ok=True)
        self.site.write_text(
            f'files = "in/*"\nledger = "ledger.sqlite"\n{top}\n'
            f'[[hot_spot]]\nname = "toe"\nchannel = "{channel}"\ncurve = "{curve}"\n{spot}\n'
        )
        return self

    def put(self, signal, first=0, end=None, name=None, unit="MPa", late=0.0):
        """Write samples `first` to `end` as a file."""
        arrays = signal if isinstance(signal, dict) else {"weld": signal}
        recording = sw.Recording.from_arrays(
            {channel: values[first:end] for channel, values in arrays.items()},
            self.rate,
            units=unit if isinstance(unit, dict) else dict.fromkeys(arrays, unit),
            start=self.start + timedelta(seconds=first / self.rate + late),
        )
        path = self.folder / "in" / (name or f"from{first}.parquet")
        sw.write(recording, path)
        return path

    def cut(self, signal, cuts, **options):
        return [self.put(signal, first, end, **options) for first, end in pairwise([0, *cuts, None])]

    def run(self, **options):
        return monitor(self.site, **options)

    def summary(self):
        return summarise(self.site)

    def damage(self):
        """Book what is new, which must all be sound, and return the total."""
        assert self.run().set_aside == {}
        return self.summary().hot_spots[0].damage


@pytest.fixture
def archives(tmp_path):
    return lambda name, **options: Archive(tmp_path / name, **options).describe()


@pytest.fixture
def archive(archives):
    return archives("site [1]")


@pytest.fixture(scope="session")
def signal():
    """Twenty minutes whose slow swing does much of the damage, rounded to give ties and plateaus."""
    noise = np.random.default_rng(0).normal(size=24_000)
    return np.round(3 * noise + 90 * np.sin(np.arange(len(noise)) / 2000))


@pytest.fixture(scope="session")
def exactly():
    """The damage of signals that are each counted in one piece."""

    def damage(*signals, curve=CURVE):
        total = sum(sw.SNCurve.parse(curve).damage(sw.rainflow(x, missing="skip")) for x in signals)
        return pytest.approx(total, rel=1e-12, abs=0)

    return damage
