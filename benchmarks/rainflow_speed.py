"""Rainflow and Multi-Rain against typhoon-rainflow, pyLife and rfcnt.

Each library gets the type of array that it works in, and returns its own form of result.
"""

import numpy as np
import rfcnt
import typhoon
from pylife.stress import rainflow as pylife
from scipy import signal
from timing import best_seconds

from strainwise.fatigue import multi_rain, rainflow
from strainwise.fatigue.multirain import unit_directions

SAMPLES = 2_000_000


def signals():
    noise = np.random.default_rng(0).normal(size=SAMPLES)
    road = signal.lfilter(*signal.butter(2, 0.1), noise)
    arrivals = np.random.default_rng(1).exponential(size=SAMPLES) * (np.abs(noise) > 3.1)
    return {
        "white noise": noise,
        "broad band": road,
        "narrow band": signal.lfilter(*signal.butter(2, [0.04, 0.05], "bandpass"), noise),
        "smooth": signal.sosfilt(signal.butter(4, 0.005, output="sos"), noise),
        "8-bit, plateaus": np.round(road / road.std() * 25),
        "traffic": signal.oaconvolve(arrivals, np.hanning(200), "same") + 0.01 * noise,
    }


def with_pylife(x):
    return pylife.FourPointDetector(recorder=pylife.LoopValueRecorder()).process(x)


def with_rfcnt(x):
    width = np.ptp(x) / 99
    return rfcnt.rfc(x, width, class_offset=x.min() - width / 2, spread_damage=rfcnt.SDMethod.NONE)


def pylife_damage(x):
    counted = with_pylife(x)
    closed = np.abs(counted.recorder.values_from - counted.recorder.values_to)
    return (closed**5).sum() + (np.abs(np.diff(counted.residuals)) ** 5).sum() / 2


def typhoon_damage(x):
    cycles, residue = typhoon.rainflow(x.astype(np.float32))
    closed = sum(count * abs(a - b) ** 5 for (a, b), count in cycles.items())
    return closed + (np.abs(np.diff(residue)) ** 5).sum() / 2


def main():
    print(f"Rainflow of {SAMPLES:,} samples, ms (typhoon: exact, and in 100 bins; rfcnt: 100 bins)")
    print(f"{'signal':16} {'ours':>7} {'typhoon':>8} {'binned':>7} {'pyLife':>7} {'rfcnt':>7} {'ratio':>6}")
    for name, x in signals().items():
        single, width = x.astype(np.float32), np.ptp(x) / 100
        ours = best_seconds(lambda x=x: rainflow(x))
        peers = [
            best_seconds(lambda x=single: typhoon.rainflow(x), 2),
            best_seconds(lambda x=single, width=width: typhoon.rainflow(x, bin_size=width)),
            best_seconds(lambda x=x: with_pylife(x)),
            best_seconds(lambda x=x: with_rfcnt(x), 2),
        ]
        times = " ".join(f"{1e3 * seconds:7.1f}" for seconds in peers)
        print(f"{name:16} {1e3 * ours:7.1f}  {times} {min(peers) / ours:6.1f}")

    print("\nMulti-Rain of 50,000 samples in 500 directions, ms")
    print(f"{'channels':16} {'ours':>7} {'typhoon':>8} {'pyLife':>7} {'ratio':>6}")
    for channels in (2, 3, 6):
        noise = np.random.default_rng(channels).normal(size=(channels, 50_000))
        rows = signal.lfilter(*signal.butter(2, 0.1), noise)
        directions = unit_directions(channels, 500)

        def loop(damage, rows=rows, directions=directions):
            return max(damage(direction @ rows) for direction in directions)

        assert np.isclose(multi_rain(rows.T), loop(pylife_damage))
        ours = best_seconds(lambda rows=rows: multi_rain(rows.T), 3)
        peers = [best_seconds(lambda d=d, loop=loop: loop(d), 1) for d in (typhoon_damage, pylife_damage)]
        print(
            f"{channels:<16} {1e3 * ours:7.1f} {1e3 * peers[0]:8.1f} {1e3 * peers[1]:7.1f} "
            f"{min(peers) / ours:6.1f}"
        )


if __name__ == "__main__":
    main()
