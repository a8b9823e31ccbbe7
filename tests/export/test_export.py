"""Exported models in ONNX Runtime, against our own predictions."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import strainwise as sw
from strainwise.export import export_onnx
from strainwise.simulate import bridge, rig, systems

OFFSET = 1e6  # Leaves a float32 one digit of the signal.


def shifted(run):
    return replace(run, channels=tuple(replace(c, values=c.values + OFFSET) for c in run.channels))


@cache
def fitted(method, inputs=rig.DRIVES, outputs=rig.FORCES[:2], seconds=20, **more):
    steps = {} if method == "frf" else {"steps": 60, "cells": 10}
    return sw.VirtualSensor.fit(
        [shifted(rig.noise(seconds))], inputs, outputs, method=method, **steps, **more
    )


def session(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def both_ways(sensor, path, sizes, run=None, flag=True):
    """Our prediction and the file's, in deviations. The file is run from what its metadata says alone."""
    export_onnx(sensor, path)
    runner, run = session(path), run or shifted(rig.service(10))
    facts = {name: json.loads(text) for name, text in runner.get_modelmeta().custom_metadata_map.items()}
    x, late = np.column_stack([run[spec["name"]] for spec in facts["inputs"]]), facts["latency_samples"]
    x = x if flag else np.vstack([x, *[facts["rest"] or x[-1]] * late])
    state, rows = np.zeros(facts["state_size"]), []
    chunks = list(filter(len, np.split(x, np.cumsum(sizes))))
    for chunk in chunks:
        state[1] = flag and chunk is chunks[-1]
        y, state = runner.run(["y", "next_state"], {"x": chunk, "state": state})
        assert len(y) == len(chunk) or chunk is chunks[-1]
        rows.append(y)
    predicted = sensor.assess(run)[0]
    ours = np.column_stack([predicted[spec["name"]] for spec in facts["outputs"]])
    return np.abs(np.concatenate(rows)[late:] - ours) / sensor.predictor.outputs.deviation, facts


pytestmark = pytest.mark.filterwarnings("ignore:(The sensor is unfit|The band removes)")


@pytest.mark.slow
@pytest.mark.parametrize("method", ["frf", "lstm", "hybrid-residual", "hybrid-input"])
@settings(max_examples=5)
@given(sizes=st.lists(st.integers(1, 300), max_size=12), flag=st.booleans())
def test_any_chunks_give_our_prediction(tmp_path_factory, method, sizes, flag):
    errors, _ = both_ways(fitted(method), tmp_path_factory.mktemp("onnx") / "sensor.onnx", sizes, flag=flag)
    assert errors.max() < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("method", ["frf", "lstm", "hybrid-input"])
def test_a_sensor_that_looks_ahead_is_as_late_as_stated(tmp_path, method):
    sensor = fitted(method, inputs=rig.DISPLACEMENTS, outputs=("drive_x",), seconds=8)
    errors, facts = both_ways(sensor, tmp_path / "sensor.onnx", [1] * 200)
    assert facts["latency_samples"] > 0
    assert errors.max() < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seconds", "sizes"), [(10, [1, 64, 7]), (10, [1] * 400), (0.3, [5, 1]), (0.005, [])]
)
def test_with_a_band_it_agrees_from_the_first_sample_to_the_last(tmp_path, seconds, sizes):
    run = shifted(rig.service(10))
    run = replace(
        run, channels=tuple(replace(c, values=c.values[: round(200 * seconds)]) for c in run.channels)
    )
    assert (
        both_ways(fitted("hybrid-input", band=(3, 30)), tmp_path / "sensor.onnx", sizes, run)[0].max() < 1e-4
    )


def test_a_stored_sensor_of_format_1_agrees_too(tmp_path):
    stored = Path(__file__).parents[1] / "stored"
    run = sw.read(stored / "recording.parquet")
    run = replace(run, channels=tuple(replace(c, values=c.values.astype(float)) for c in run.channels))
    assert both_ways(sw.load(stored / "sensor-1.model"), tmp_path / "a.onnx", [3000], run)[0].max() < 1e-3


def test_restored_damage_is_in_the_file(tmp_path):
    system = systems.draw("unmeasured input", 1)
    sensor = sw.VirtualSensor.fit(system.train, system.inputs, system.outputs, method="frf")
    assert sensor.latency > sensor.as_least_squares().latency
    assert both_ways(sensor, tmp_path / "a.onnx", [1, 2, 99], system.test)[0].max() < 1e-4
    plain = export_onnx(sensor, tmp_path / "b.onnx", least_squares=True)
    assert plain["latency_samples"] == sensor.stream(least_squares=True).latency


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [[], [1, 1, 1, 30]])
@pytest.mark.parametrize("lead", [0, 2])
def test_encoder_angles_are_taken_as_they_are_measured(tmp_path, sizes, lead):
    speed, twist = np.random.default_rng(0).standard_normal((2, 9000))
    angle, load = 1e5 + np.cumsum(10 + speed), np.roll(speed + twist, -lead)
    run = sw.Recording.from_arrays({"a": angle, "b": angle + 1e-3 * twist, "load": load}, 100)
    sensor = sw.VirtualSensor.fit(run, ["a", "b"], ["load"], method="frf")
    errors, facts = both_ways(sensor, tmp_path / "a.onnx", sizes, run)
    assert (facts["latency_samples"] > 0) == (lead > 0)
    assert sensor.validation.nrmse < 0.02
    assert errors.max() < 1e-3


@pytest.mark.filterwarnings("ignore:Too few passages")
@pytest.mark.parametrize("options", [{"features": "both"}, {"recipe": "paper", "layers": 1}])
@pytest.mark.filterwarnings("ignore:This classifier is not fit")
def test_a_classifier_gives_the_logits_of_its_network(cli, tmp_path, options):
    run, labels = bridge.traffic(120, 0)
    model = sw.Classifier.fit([run], labels, bridge.INPUTS[:2], steps=3, cells=6, **options)
    model.save(tmp_path / "vehicles.model")
    facts = cli("export", tmp_path / "vehicles.model", "-o", tmp_path / "vehicles.onnx", "--json").json
    windows = np.stack(np.split(model.network_inputs(run)[0][:300], 3), axis=1)
    logits, late = session(tmp_path / "vehicles.onnx").run(["logits", "late"], {"features": windows})
    with torch.no_grad():
        ours = model.network()(torch.tensor(windows)).numpy()
    assert facts["classes"] == model.probabilities(run).names
    assert np.concatenate([logits, late], axis=2) == pytest.approx(ours, abs=1e-4)


def test_the_command_names_the_columns_and_refuses_what_it_cannot_do(cli, tmp_path):
    model, output = tmp_path / "force.model", tmp_path / "force.onnx"
    fitted("lstm", recipe="paper").save(model)
    assert "tuned recipe" in cli("export", model, "-o", output).err
    assert not output.exists()
    fitted("frf").save(model)
    assert "also an input" in cli("export", model, "-o", model).err
    (recording := tmp_path / "run.csv").write_text("time,force\n0,1\n")
    assert "named like a recording" in cli("export", model, "-o", recording).err
    assert recording.read_text() == "time,force\n0,1\n"
    assert "y[:, 1]  force_y  kN" in cli("export", model, "-o", output).out


@pytest.mark.parametrize("method", ["frf", "hybrid-input"])
def test_a_sensor_that_starts_from_the_mean_does_so_in_the_file(tmp_path, method):
    sensor = fitted(method, inputs=rig.DISPLACEMENTS, outputs=("drive_x",), seconds=8)
    members = tuple(replace(member, held=False) for member in sensor.predictor.members)
    sensor = replace(sensor, predictor=replace(sensor.predictor, members=members))
    assert both_ways(sensor, tmp_path / "sensor.onnx", [1, 50], flag=False)[0].max() < 1e-4


@pytest.mark.parametrize("sizes", [[], [1] * 150])
def test_a_network_that_takes_no_warm_up_agrees_from_the_first_sample(tmp_path, sizes):
    sensor = fitted("lstm", inputs=rig.DISPLACEMENTS, outputs=("drive_x",), seconds=8)
    members = tuple(replace(m, network=replace(m.network, warms=False)) for m in sensor.predictor.members)
    replace(sensor, predictor=replace(sensor.predictor, members=members)).save(tmp_path / "cold.model")
    cold = sw.load(tmp_path / "cold.model")
    assert not cold.predictor.members[0].network.warms
    assert both_ways(cold, tmp_path / "sensor.onnx", sizes)[0].max() < 1e-4
