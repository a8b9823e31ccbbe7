"""Time duty cycles, derived channels and upsampling, each beside the plain way with NumPy or SciPy.

python benchmarks/preparing.py [MILLIONS_OF_SAMPLES]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import signal
from timing import best_seconds

import strainwise as sw
from strainwise.fatigue.assessment import Schedule, assess

CURVE, RATE, STEEL = "m=5,range=400,cycles=1e6", 200, "E=210 [GPa], nu=0.3"
samples = round(1e6 * float(sys.argv[1] if len(sys.argv) > 1 else 2))
noise = np.random.default_rng(0).normal(size=(3, samples))
a, b, c = 300 * signal.lfilter(*signal.butter(4, 0.15), noise) + noise[::-1]
run = sw.Recording.from_arrays({"a": a, "b": b, "c": c}, RATE, units=dict.fromkeys("abc", "µm/m"))
events = [sw.Recording.from_arrays({"a": x}, RATE, name=str(n)) for n, x in enumerate(np.array_split(a, 10))]


def show(job, ours, plain=None, peer=""):
    beside = f"{best_seconds(plain, 2):8.3f} s  {peer}" if plain else ""
    print(f"{job:44}{best_seconds(ours, 2):8.3f} s{beside}", flush=True)


print(f"{samples} samples a channel")
show("fatigue, one channel", lambda: assess(run, ["a"], CURVE))
show("  with the list of cycles", lambda: assess(run, ["a"], CURVE, list_cycles=True).cycle_list())
for repeats in (1, 10**9):
    schedule = Schedule((event, repeats) for event in events)
    show(f"schedule of 10 events x {repeats:g}", lambda own=schedule: assess(own, curve=CURVE))
rows = Schedule((events[n], 3) for n in np.random.default_rng(0).integers(10, size=10_000))
show("schedule of 10,000 rows", lambda: assess(rows, curve=CURVE))
show("fatigue of 1.5 a - 0.5 b", lambda: assess(run, ["y"], CURVE, derive="y = 1.5 * a - 0.5 * b"))
band = signal.butter(4, [0.5, 40], "band", fs=RATE, output="sos")
for formula, plain, peer in (
    ("1.5 * a - 0.5 * b", lambda: 1.5 * a - 0.5 * b, "NumPy, unscreened"),
    ("band(a, 0.5, 40)", lambda: signal.sosfiltfilt(band, a), "sosfiltfilt, unscreened"),
    ("integral(a, 0.5)", None, ""),
    (f"signed_von_mises(a, b, c, {STEEL})", None, ""),
    (f"critical_plane(a, b, c, {STEEL})", None, ""),
):
    with sw.errors.collected_warnings():
        show(f"derive {formula[:25]}", lambda own=formula: sw.prepare(run, f"y = {own}"), plain, peer)
with tempfile.TemporaryDirectory() as folder:
    source, target = Path(folder, "a.rsp"), Path(folder, "b.rsp")
    sw.write(run.select(["a"]), source)

    def with_scipy():
        finer = signal.resample_poly(sw.read(source)["a"], 4, 1)
        sw.write(sw.Recording.from_arrays({"a": finer}, 4 * RATE), target)

    show(
        "convert --resample x 4",
        lambda: sw.io.convert(source, target, resample=4 * RATE),
        with_scipy,
        "SciPy",
    )
