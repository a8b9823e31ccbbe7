"""Prediction against PyTorch and ONNX Runtime, H1 against `scipy.signal.csd`, and a long fit's memory."""

import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from scipy.signal import csd, lfilter
from timing import best_seconds

import strainwise as sw
from strainwise.dsp.frf import h1
from strainwise.export import export_onnx
from strainwise.simulate import rig

THREADS = range(1, (os.cpu_count() or 1) + 1)


def prediction(layers: int, cells: int, samples: int) -> None:
    options = {"method": "lstm", "layers": layers, "cells": cells, "steps": 20}
    sensor = sw.VirtualSensor.fit(rig.noise(200), rig.DRIVES, rig.FORCES, **options)
    x = np.random.default_rng(0).standard_normal((samples, len(rig.DRIVES)))
    members = len(sensor.predictor.members)
    width = len(sensor.predictor.members[0].network.readout[0])
    lstm, readout = torch.nn.LSTM(width, cells, layers), torch.nn.Linear(cells, len(rig.FORCES))
    seen, pytorch, runtime = torch.randn(samples, 1, width), [], []
    with tempfile.TemporaryDirectory() as folder:
        export_onnx(sensor, path := Path(folder) / "sensor.onnx")
        for threads in THREADS:
            torch.set_num_threads(threads)
            with torch.inference_mode():
                pytorch.append(members * best_seconds(lambda: readout(lstm(seen)[0]), 3))
            settings = onnxruntime.SessionOptions()
            settings.intra_op_num_threads = threads
            session = onnxruntime.InferenceSession(path, settings)
            feed = {"x": x, "state": np.zeros(session.get_inputs()[1].shape)}
            runtime.append(best_seconds(lambda s=session, f=feed: s.run(None, f), 3))
    ours = best_seconds(lambda: sensor.predictor(x))
    print(
        f"predict {members} networks of {layers} x {cells:3}, {samples:6} samples: "
        f"{ours / samples * 1e6:.2f} µs a sample, "
        f"{min(pytorch) / ours:.1f}x PyTorch, {min(runtime) / ours:.1f}x ONNX Runtime"
    )


def fitting(inputs: int, outputs: int, samples: int, length: int) -> None:
    run = np.random.default_rng(0).standard_normal((samples, inputs + outputs))

    def loop() -> np.ndarray:
        spectra = np.array([[csd(a, b, nperseg=length)[1] for b in run.T] for a in run.T[:inputs]])
        spectra = spectra.transpose(2, 0, 1)
        return np.linalg.solve(spectra[:, :, :inputs], spectra[:, :, inputs:])

    ours, theirs = best_seconds(lambda: h1([run], inputs, length)), best_seconds(loop, 2)
    recording = sw.Recording.from_arrays({str(k): column for k, column in enumerate(run.T)}, 100)
    names = recording.names[:inputs], recording.names[inputs:]
    whole = best_seconds(lambda: sw.VirtualSensor.fit(recording, *names, method="frf"), 1)
    print(
        f"H1 {inputs} x {outputs}, {samples:6} samples: {ours * 1e3:.1f} ms, {theirs / ours:.1f}x csd; "
        f"a whole fit with its search and validation takes {whole:.2f} s"
    )


def memory(samples: int = 2_400_000) -> None:
    """A default fit on two minutes of three channels at 20 kHz, in a process of its own."""
    x, z = lfilter([0.3], [1, -0.9], np.random.default_rng(0).standard_normal((2, samples)))
    arrays = {"x": x, "z": z, "y": lfilter([0.1], [1, -1.8, 0.9], np.tanh(x) + z)}
    with tempfile.TemporaryDirectory() as folder:
        sw.write(sw.Recording.from_arrays(arrays, 20_000), path := Path(folder) / "long.parquet")
        fit = f"import strainwise as sw; sw.VirtualSensor.fit([sw.read({str(path)!r})], ['x', 'z'], ['y'])"
        peak = "print(*(line for line in open('/proc/self/status') if line.startswith('VmHWM')))"
        shown = subprocess.run([sys.executable, "-c", f"{fit}; {peak}"], check=True, capture_output=True)
    print(
        f"fit on {24 * samples / 1e6:.0f} MB of samples: {int(shown.stdout.split()[1]) / 977:.0f} MB at most"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", sw.StrainwiseWarning)
    if sys.argv[1:] == ["memory"]:
        sys.exit(memory())
    for shape in ((2, 16, 200_000), (1, 32, 200_000), (2, 32, 2_000), (2, 32, 200_000), (2, 128, 50_000)):
        prediction(*shape)
    for shape in ((1, 1, 100_000, 1024), (3, 3, 50_000, 256), (3, 3, 500_000, 1024)):
        fitting(*shape)
