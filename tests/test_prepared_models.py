"""Models and sites with derived channels take raw files, and the user can overrule their screening."""

import json
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
from scipy import signal

import strainwise as sw
from strainwise.export import export_onnx
from strainwise.simulate import bridge
from strainwise.simulate.weighing import Bridge

NET, TWICE = "net [kN] = left - 0.5 * right + 3", "twice [N] = 2 * y"


def rig(seed, right="N", **faults):
    rng = np.random.default_rng(seed)
    left, other, z = signal.lfilter([1], [1, -0.7], rng.normal(size=(3, 6000)))
    y = signal.lfilter([1, 0.5], 1, left - 0.5 * other) + z
    arrays = {"left": left, "right": other * (1e3 if right == "N" else 1), "z": z, "y": y}
    for name, value in faults.items():
        arrays[name] = np.where(np.arange(6000) == 1000, value, arrays[name])
    return sw.Recording.from_arrays(arrays, 100, units=dict.fromkeys(arrays, "kN") | {"right": right})


@pytest.fixture
def files(tmp_path):
    for name, run in {"a": rig(0), "b": rig(1, "kN"), "c": rig(2, left=500)}.items():
        sw.write(run, tmp_path / f"{name}.parquet")
    return [tmp_path / f"{name}.parquet" for name in "abc"]


def test_a_sensor_stores_its_formulas(cli, files, tmp_path):
    model, out = tmp_path / "m.model", tmp_path / "out.parquet"
    words = ("--derive", NET, "--derive", TWICE, "--inputs", "net,z", "--outputs", "twice", "--method", "frf")
    fitted = cli("sensor", "fit", files[0], "--validate", files[1], *words, "-o", model, "--json").json
    assert fitted["inputs"][0]["derivation"]["formulas"] == [NET]
    assert cli("sensor", "evaluate", model, files[1], "--json").json["channels"][0]["nrmse"] < 0.01

    result = cli("sensor", "predict", model, files[2], "-o", out)
    assert all(words in result.err for words in ("'net': spike (at 10 s)", "--keep spike"))
    assert np.flatnonzero(np.isnan(sw.read(out)["twice"])).tolist() == [1000]
    assert cli("sensor", "predict", model, files[2], "-o", out, "--keep", "spike").code == 0
    assert sw.read(out)["twice"][1000] == pytest.approx(1e6, rel=0.02)
    words = ("--keep", "spike", "--missing-value", 500)
    assert "'net': missing" in cli("sensor", "predict", model, files[2], "-o", out, *words).err

    sensor, raw = sw.load(model), rig(1, "kN")
    sw.io.convert(files[1], tmp_path / "net.parquet", ["net", "z"], derive=NET)
    for given in (sw.prepare(raw, NET), tmp_path / "net.parquet", sw.prepare(files[1], NET)):
        assert np.allclose(sensor.assess(given)[0]["twice"], sensor.assess(raw)[0]["twice"])
    with pytest.raises(sw.StrainwiseError, match="no channel 'right'"):
        sensor.predict(raw.select(["left", "z"]))
    other = sw.prepare(raw, "net = left")
    for given in (other.select(["net", "z"]), other, sw.prepare(files[1], "net = left")):
        with pytest.raises(sw.StrainwiseError, match="is needed"):
            sensor.predict(given)


def test_streams_and_onnx_files_take_the_raw_channels(tmp_path):
    sensor, run = sw.VirtualSensor.fit(sw.prepare(rig(0), NET), ["z", "net"], ["y"], method="frf"), rig(1)
    assert [(s.name, s.unit) for s in sensor.raw_inputs] == [("z", "kN"), ("left", "kN"), ("right", "N")]
    x, expected = np.column_stack([run[s.name] for s in sensor.raw_inputs]), sensor.assess(run)[0]["y"]
    stream = sensor.stream()
    assert np.allclose(
        np.vstack([*map(stream.push, np.array_split(x, 7)), stream.finish()])[:, 0], expected, 0, 1e-4
    )
    facts = export_onnx(sensor, tmp_path / "m.onnx")
    assert [spec["name"] for spec in facts["inputs"]] == ["z", "left", "right"]
    state = np.eye(1, facts["state_size"], 1)[0]
    y, _ = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"x": x, "state": state})
    assert np.allclose(y[-len(x) :, 0], expected, 0, 1e-4)


def test_a_filtered_input_looks_ahead_and_has_no_stream(tmp_path):
    prepared = sw.prepare(rig(0), "net = lowpass(left - 0.5 * right, 40)")
    sensor = sw.VirtualSensor.fit(prepared, ["z", "net"], ["y"], method="frf")
    assert sensor.latency >= 0.18
    for call in (sensor.stream, lambda: export_onnx(sensor, tmp_path / "m.onnx")):
        with pytest.raises(sw.StrainwiseError, match="only weighted sums"):
            call()
    with pytest.raises(sw.StrainwiseError, match=r"looks 0\.18 s ahead"):
        sw.VirtualSensor.fit(prepared, ["z", "net"], ["y"], method="frf", max_latency=0)


def marked(run, name, value=-5555):
    values = np.where(np.arange(len(run[name])) == 1000, value, run[name])
    return replace(run, channels=[replace(c, values=values) if c.name == name else c for c in run.channels])


@pytest.mark.slow
def test_a_classifier_and_passages_take_raw_files(cli, tmp_path):
    run, labels = bridge.traffic(300, seed=1, name="a.parquet", vehicles_per_hour=1200)
    sw.write(marked(run, "deck_a"), file := tmp_path / "a.parquet")
    sw.write_events([replace(event, label="vehicle") for event in labels], table := tmp_path / "labels.csv")
    deck, model, out = ("--derive", "deck = deck_a + deck_b"), tmp_path / "m.model", tmp_path / "out.csv"
    words = ("--labels", table, "--inputs", "deck", "--features", "waveform", "--steps", 5, "--layers", 1)
    assert "'deck': spike" in cli("classifier", "fit", file, *deck, *words, "-o", model).err
    assert sw.load(model).inputs[0].derivation.names == ("deck_a", "deck_b")
    for command in (
        ("classifier", "predict", model, file, "-o", out),
        ("classifier", "evaluate", model, file, "--labels", table, "--report", tmp_path / "r.html"),
        ("passages", file, *deck, "--channels", "deck", "-o", out),
    ):
        results = [cli(*command, *more) for more in ((), ("--missing-value", -5555), ("--keep", "spike"))]
        assert [result.code for result in results] == [0, 0, 0]
        assert [("spike" in r.err, "'deck': missing" in r.err) for r in results] == [(1, 0), (0, 1), (0, 0)]


@pytest.mark.slow
def test_a_weigher_takes_raw_files(cli, tmp_path):
    site = Bridge()
    (runs, known), (run, _), first = site.calibration(), site.traffic(100, seed=7), site.gauges[0]
    gauges = ["mean", *site.gauges[1:]]
    fitted = sw.Weigher.fit(sw.prepare(runs, f"mean = 2 * {first}"), known, gauges, site.lanes)
    fitted.save(model := tmp_path / "m.model")
    sw.write(marked(run, first), file := tmp_path / "a.parquet")
    result = cli(
        "wim", "predict", model, file, "-o", tmp_path / "out.csv", "--missing-value", -5555, "--json"
    )
    assert "'mean': missing" in result.err
    assert json.loads(result.out)["events"] > 3
